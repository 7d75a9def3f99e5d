//! Runs the checks on generated clusters, and writes a counter-example as the input of a case.

use std::collections::{BTreeMap, BTreeSet};

use berth_core::conformance::{self, Check, Finding, Sample, Vocabulary};
use berth_core::policy::Policy;
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde_json::json;
use tracing::subscriber::{NoSubscriber, with_default};

use super::cases::{ShortIngress, ShortNamespace};
use super::tally::Tally;

#[derive(Args)]
#[group(id = "generated")]
#[command(next_help_heading = "Checks on generated clusters")]
pub struct Arguments {
    /// Check with these settings; repeatable [default: each value that the cases have, else none]
    #[arg(long, value_name = "JSON")]
    pub settings: Vec<String>,
    /// Equal seeds give equal clusters
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// How many clusters to try; 0 runs only the cases
    #[arg(long, value_name = "N", default_value_t = 30)]
    pub rounds: usize,
    /// Leave out a check that the policy breaks on purpose; repeatable
    #[arg(long, value_name = "CHECK", value_delimiter = ',', value_parser = check())]
    skip: Vec<Check>,
}

fn check() -> impl TypedValueParser<Value = Check> {
    PossibleValuesParser::new(Check::ALL.map(|check| PossibleValue::new(check.id()).help(check.promise())))
        .try_map(|id| Check::ALL.into_iter().find(|check| check.id() == id).ok_or("there is no such check"))
}

pub fn run(arguments: &Arguments, policy: &dyn Policy, words: &Vocabulary, tally: &mut Tally) -> anyhow::Result<()> {
    let Arguments { seed, rounds, skip, .. } = arguments;
    let wanted: BTreeSet<_> = Check::ALL.into_iter().filter(|check| !skip.contains(check)).collect();
    crate::terminal::progress("trying generated clusters");
    // The policy's log lines from hundreds of calls would bury the findings.
    let findings = with_default(NoSubscriber::new(), || conformance::check(policy, &wanted, words, *seed, *rounds));
    for (check, finding) in findings {
        let title = format!("{}: {}", check.id(), check.promise());
        match finding {
            Finding::Holds => tally.record(&title, &[])?,
            Finding::Untried => tally.untried(&format!("{title} (no cluster got that far)"))?,
            Finding::Broken { fault, example } => {
                let intro = format!("Found with --seed {seed} --rounds {rounds}, and cut down to:");
                tally.record(&title, &[vec![fault, intro], as_case(example)].concat())?;
            }
        }
    }
    Ok(())
}

fn as_case(example: Sample) -> Vec<String> {
    let mut lines = vec![format!("  options: {}", json!({"clusterId": example.cluster_id}))];
    let namespaces = example.namespaces.into_iter();
    let namespaces: BTreeMap<_, _> = namespaces
        .map(|(name, one)| (name, ShortNamespace { labels: one.labels, annotations: one.annotations }))
        .collect();
    lines.extend((!namespaces.is_empty()).then(|| format!("  namespaces: {}", json!(namespaces))));
    lines.push(format!("  ingresses:{}", if example.ingresses.is_empty() { " []" } else { "" }));
    lines.extend(example.ingresses.into_iter().map(|one| {
        let (name, hosts) = (one.name.to_string(), Some(vec![one.host]));
        let short = ShortIngress { name, hosts, tls: one.tls, labels: one.labels, annotations: one.annotations };
        format!("    - {}", serde_json::to_string(&short).unwrap_or_default())
    }));
    lines
}
