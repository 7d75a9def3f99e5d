//! What can be set about the simulated account: its identity, its pace and its quotas.

use std::time::{Duration, SystemTime};

/// Settings of a [`Simulator`](crate::Simulator).
#[derive(Clone, Debug)]
pub struct Config {
    pub account: String,
    pub region: String,
    /// Decides generated ids and the choice among targets.
    pub seed: u64,
    /// When the account is made. Absent for now.
    pub date: Option<SystemTime>,
    pub delays: Delays,
    pub quotas: Quotas,
    /// Whether the request buckets of ELBv2 and Route 53 are enforced.
    pub throttling: bool,
    /// Whether one forward action may not name target groups of different protocols or protocol versions.
    /// AWS's API model does not say, so it is off in every ready configuration.
    pub refuse_mixed_forwards: bool,
    /// The password in ECR's authorization token.
    pub ecr_password: String,
}

/// How long things take, on tokio's clock.
#[derive(Clone, Debug, Default)]
pub struct Delays {
    /// From sending a call to its taking effect.
    pub call: Duration,
    /// How long a new load balancer is `provisioning`.
    pub provisioning: Duration,
    /// How long a target is `initial`, once it is registered and its group is in use.
    pub health: Duration,
    /// The longest a target is `draining`. A shorter deregistration delay on its group wins.
    pub draining: Duration,
    /// How long a deleted load balancer's interfaces keep its security groups and fixed addresses in use.
    pub interface_linger: Duration,
    /// How long a target group cannot be deleted after the last action stopped using it.
    pub target_group_release: Duration,
    /// How long a certificate counts as in use after the last listener let go of it.
    pub certificate_release: Duration,
    /// From associating a web ACL to its acting on requests.
    pub waf_spreading: Duration,
}

/// Quotas of the account. The default is that of a new AWS account.
/// Where there is a pair, the plain name is that of Application Load Balancers.
#[derive(Clone, Debug)]
pub struct Quotas {
    pub load_balancers: usize,
    pub target_groups: usize,
    pub listeners_per_load_balancer: usize,
    pub rules_per_load_balancer: usize,
    pub certificates_per_load_balancer: usize,
    pub target_groups_per_load_balancer: usize,
    pub target_groups_per_action: usize,
    pub targets_per_load_balancer: usize,
    pub targets_per_target_group: usize,
    pub values_per_rule: usize,
    pub values_per_condition: usize,
    pub wildcards_per_rule: usize,
    pub security_groups: usize,
    pub security_groups_per_interface: usize,
    pub rules_per_security_group: usize,
    pub target_groups_per_auto_scaling_group: usize,
    pub network_load_balancers: usize,
    pub listeners_per_network_load_balancer: usize,
    pub certificates_per_network_load_balancer: usize,
    pub targets_per_network_load_balancer: usize,
    /// Of one Network Load Balancer.
    pub targets_per_zone: usize,
    pub imported_certificates: usize,
    pub records_per_hosted_zone: usize,
}

impl Default for Quotas {
    fn default() -> Self {
        Self {
            load_balancers: 50,
            target_groups: 3000,
            listeners_per_load_balancer: 50,
            rules_per_load_balancer: 100,
            certificates_per_load_balancer: 25,
            target_groups_per_load_balancer: 100,
            target_groups_per_action: 5,
            targets_per_load_balancer: 1000,
            targets_per_target_group: 1000,
            values_per_rule: 5,
            values_per_condition: 3,
            wildcards_per_rule: 5,
            security_groups: 2500,
            security_groups_per_interface: 5,
            rules_per_security_group: 60,
            target_groups_per_auto_scaling_group: 50,
            network_load_balancers: 50,
            listeners_per_network_load_balancer: 50,
            certificates_per_network_load_balancer: 25,
            targets_per_network_load_balancer: 3000,
            targets_per_zone: 500,
            imported_certificates: 2500,
            records_per_hosted_zone: 10_000,
        }
    }
}

impl Config {
    /// No delays and no throttling.
    pub fn instant() -> Self {
        Self {
            account: "123456789012".into(),
            region: "eu-central-1".into(),
            seed: 0,
            date: None,
            delays: Delays::default(),
            quotas: Quotas::default(),
            throttling: false,
            refuse_mixed_forwards: false,
            ecr_password: "simulated-ecr-password".into(),
        }
    }

    /// Every state is passed through, but within a few hundred milliseconds. No throttling.
    pub fn quick() -> Self {
        let delays = Delays {
            call: Duration::ZERO,
            provisioning: Duration::from_millis(300),
            health: Duration::from_millis(200),
            draining: Duration::from_millis(300),
            interface_linger: Duration::from_millis(300),
            target_group_release: Duration::from_millis(100),
            certificate_release: Duration::from_millis(100),
            waf_spreading: Duration::from_millis(200),
        };
        Self { delays, ..Self::instant() }
    }

    /// Delays of the order that AWS's users report, and throttling. Meant for paused time.
    pub fn like_aws() -> Self {
        let delays = Delays {
            call: Duration::from_millis(50),
            provisioning: Duration::from_secs(150),
            health: Duration::from_secs(20),
            draining: Duration::from_secs(3600),
            interface_linger: Duration::from_secs(60),
            target_group_release: Duration::from_secs(5),
            certificate_release: Duration::from_secs(30),
            waf_spreading: Duration::from_secs(30),
        };
        Self { delays, throttling: true, ..Self::instant() }
    }
}
