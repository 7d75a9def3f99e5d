//! The operator's choices that bear on decisions.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Allowance, AnnotationRules, Quotas, Scheme, TargetMode};

/// Each field is a flag of `berth run`, and [`Default`] gives the flags' defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Options {
    pub ingress_classes: BTreeSet<String>,
    pub watch_ingress_without_class: bool,
    pub load_balancer_classes: BTreeSet<String>,
    pub claim_annotated_services: bool,
    /// Empty for all.
    pub namespaces: BTreeSet<String>,
    pub target_mode: TargetMode,
    pub default_scheme: Option<Scheme>,
    pub annotations: AnnotationRules,
    pub node_port: u16,
    pub node_health_check_path: String,
    /// Absent for `node_port`.
    pub node_health_check_port: Option<u16>,
    /// Empty where they are discovered.
    pub auto_scaling_groups: BTreeSet<String>,
    pub host_ownership: bool,
    pub import_tls_secrets: bool,
    pub allowed_target_groups: Vec<Allowance>,
    /// These beat what AWS reports.
    pub quotas: Quotas,
    pub max_deletions_per_hour: usize,
    pub auto_approve_moves: usize,
    #[serde(with = "as_text")]
    pub move_settle: Duration,
    #[serde(with = "as_text")]
    pub move_drain: Duration,
    pub move_dns_check: bool,
    pub route53_zones: BTreeSet<super::ZoneRef>,
    #[serde(with = "as_text")]
    pub waf_delay: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            ingress_classes: ["berth".to_owned()].into(),
            watch_ingress_without_class: false,
            load_balancer_classes: ["berth.dev/nlb".to_owned()].into(),
            claim_annotated_services: false,
            namespaces: BTreeSet::new(),
            target_mode: TargetMode::Auto,
            default_scheme: None,
            annotations: AnnotationRules::default(),
            node_port: 9999,
            node_health_check_path: "/kube-system/healthz".to_owned(),
            node_health_check_port: None,
            auto_scaling_groups: BTreeSet::new(),
            host_ownership: true,
            import_tls_secrets: false,
            allowed_target_groups: Vec::new(),
            quotas: Quotas::default(),
            max_deletions_per_hour: 20,
            auto_approve_moves: 10,
            move_settle: Duration::from_secs(600),
            move_drain: Duration::from_secs(300),
            move_dns_check: true,
            route53_zones: BTreeSet::new(),
            waf_delay: Duration::from_secs(60),
        }
    }
}

impl Options {
    pub fn watches(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.contains(namespace)
    }
}

/// Writes a duration as its flag takes it.
mod as_text {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(*duration))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        humantime::parse_duration(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
