//! Checks what must hold for any policy, on small generated clusters, for `berth policy test`.
//!
//! [`sample`] makes the clusters, [`checks`] tries one, and a cluster that fails is cut down until nothing can go.

mod checks;
mod retire;
mod sample;

use std::collections::{BTreeMap, BTreeSet};

pub use retire::retirement;
pub use sample::{Sample, SampleIngress, Vocabulary};

use crate::policy::Policy;

/// Bounds the calls that a smaller counter-example may cost.
const SHRINK_ATTEMPTS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    Answers,
    Names,
    Order,
    Newcomer,
    Stable,
}

impl Check {
    pub const ALL: [Self; 5] = [Self::Answers, Self::Names, Self::Order, Self::Newcomer, Self::Stable];

    /// What the command line calls it.
    pub fn id(self) -> &'static str {
        match self {
            Self::Answers => "answers",
            Self::Names => "names",
            Self::Order => "order",
            Self::Newcomer => "newcomer",
            Self::Stable => "stable",
        }
    }

    pub fn promise(self) -> &'static str {
        match self {
            Self::Answers => "every claim and empty load balancer is answered for",
            Self::Names => "names are legal, and one that is taken gives way",
            Self::Order => "the order of the claims does not matter",
            Self::Newcomer => "one more claim moves no other",
            Self::Stable => "asking again moves nothing",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Holds,
    Broken {
        fault: String,
        example: Sample,
    },
    /// No cluster got far enough, as when the policy never answers or refuses every claim.
    Untried,
}

/// Tries the policy on `rounds` clusters. Equal arguments give equal findings.
pub fn check(
    policy: &dyn Policy,
    wanted: &BTreeSet<Check>,
    vocabulary: &Vocabulary,
    seed: u64,
    rounds: usize,
) -> BTreeMap<Check, Finding> {
    let mut findings: BTreeMap<_, _> = wanted.iter().map(|check| (*check, Finding::Untried)).collect();
    let mut random = fastrand::Rng::with_seed(seed);
    for _ in 0..rounds {
        let sample = vocabulary.sample(&mut random);
        for (check, result) in checks::run(policy, &sample) {
            if let Some(finding @ (Finding::Holds | Finding::Untried)) = findings.get_mut(&check) {
                *finding =
                    result.map_or_else(|fault| shrink(policy, check, sample.clone(), fault), |()| Finding::Holds);
            }
        }
    }
    findings
}

fn shrink(policy: &dyn Policy, check: Check, mut example: Sample, mut fault: String) -> Finding {
    let mut attempts = 0..SHRINK_ATTEMPTS;
    loop {
        let mut candidates = example.simpler().into_iter().zip(&mut attempts);
        match candidates.find_map(|(simpler, _)| Some((checks::run(policy, &simpler).remove(&check)?.err()?, simpler)))
        {
            Some(smaller) => (fault, example) = smaller,
            None => return Finding::Broken { fault, example },
        }
    }
}
