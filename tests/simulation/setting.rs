//! The account and the flags of one simulation.

use std::time::Duration;

use berth_simulator::{Config, Delays, Quotas};
use fastrand::Rng;

use crate::clock::{self, minutes, seconds};

pub const CLUSTER_ID: &str = "playground";
pub const DOMAIN: &str = "example.com";
pub const SWEEP: Duration = minutes(5);

#[derive(Clone, Debug)]
pub struct Setting {
    pub seed: u64,
    /// `nodes` mode.
    pub proxied: bool,
    /// Berth keeps Route 53 records.
    pub zoned: bool,
    /// Rules on a load balancer.
    pub rule_quota: usize,
    pub drain: Duration,
    /// Every policy is told to keep an empty load balancer for so long.
    pub keep_empty: Duration,
    pub deletions_per_hour: usize,
    pub moves_per_hour: usize,
    /// Flags that beat those which the rest gives, and that the checks know nothing of.
    pub extra_flags: Vec<(&'static str, &'static str)>,
}

impl Default for Setting {
    fn default() -> Self {
        Self {
            seed: 0,
            proxied: false,
            zoned: false,
            rule_quota: Quotas::default().rules_per_load_balancer,
            drain: minutes(1),
            keep_empty: Duration::ZERO,
            deletions_per_hour: 20,
            moves_per_hour: 10,
            extra_flags: Vec::new(),
        }
    }
}

pub fn pick<T: Clone>(dice: &mut Rng, choices: &[T]) -> T {
    choices[dice.usize(..choices.len())].clone()
}

pub fn one_in(dice: &mut Rng, count: u8) -> bool {
    dice.u8(..count) == 0
}

impl Setting {
    pub fn random(seed: u64, dice: &mut Rng) -> Self {
        Self {
            seed,
            proxied: one_in(dice, 10),
            zoned: one_in(dice, 5),
            rule_quota: pick(dice, &[100, 100, 100, 12]),
            drain: pick(dice, &[seconds(30), minutes(2), minutes(5)]),
            keep_empty: pick(dice, &[seconds(0), seconds(0), minutes(2), minutes(60 * 24)]),
            deletions_per_hour: pick(dice, &[20, 20, 1]),
            moves_per_hour: pick(dice, &[10, 10, 1]),
            extra_flags: Vec::new(),
        }
    }

    /// Provisioning is shorter than AWS's, since each wait is paid for in polls.
    pub fn account(&self) -> Config {
        let like_aws = Config::like_aws();
        Config {
            seed: self.seed,
            date: Some(clock::first_day()),
            delays: Delays { provisioning: seconds(45), draining: seconds(40), ..like_aws.delays },
            quotas: Quotas { rules_per_load_balancer: self.rule_quota, ..Quotas::default() },
            ..like_aws
        }
    }

    pub fn command_line(&self, vpc: &str) -> Vec<String> {
        let duration = |duration: Duration| format!("{}s", duration.as_secs());
        let mut flags = std::collections::BTreeMap::from([
            ("cluster-id", CLUSTER_ID.to_owned()),
            ("vpc-id", vpc.to_owned()),
            ("aws-poll-interval", "10s".to_owned()),
            ("sweep-interval", duration(SWEEP)),
            ("move-dns-check", "off".to_owned()),
            ("move-settle", "1m".to_owned()),
            ("move-drain", duration(self.drain)),
            ("policy-settings", format!(r#"{{"keepEmptySeconds": {}}}"#, self.keep_empty.as_secs())),
            ("max-deletions-per-hour", self.deletions_per_hour.to_string()),
            ("auto-approve-moves", self.moves_per_hour.to_string()),
        ]);
        flags.extend(self.proxied.then(|| ("target-mode", "nodes".to_owned())));
        flags.extend(self.zoned.then(|| ("route53-zone", DOMAIN.to_owned())));
        flags.extend(self.extra_flags.iter().map(|&(name, value)| (name, value.to_owned())));
        let flags = flags.into_iter().map(|(name, value)| format!("--{name}={value}"));
        ["berth", "run", "--no-leader-election"].map(str::to_owned).into_iter().chain(flags).collect()
    }
}
