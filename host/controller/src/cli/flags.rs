//! The flags of `berth run`, which the commands that look ahead take too.
//!
//! Those that end in [`Options`] have no default here, so that one left out keeps the value in a snapshot.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use berth_aws::{AccountSettings, AwsSettings, Hints};
use berth_core::election::Timing;
use berth_core::model::{Allowance, AnnotationRules, ObjectName, Options, Quota, Scheme, TargetMode};
use berth_sandbox::source::Source;
use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum};

const CLAIMS: &str = "Which Ingresses and Services";
const POLICY: &str = "Policy";
const NETWORK: &str = "Cluster and network";
const TARGETS: &str = "Targets";
const SAFETY: &str = "Moves and deletions";
const AWS: &str = "AWS";
const ELECTION: &str = "Leader election";
const PROCESS: &str = "Process";

#[derive(Args, Clone, Debug)]
pub struct Flags {
    /// Tells this installation from others in the cluster
    #[arg(long, value_name = "ID", default_value = "berth", value_parser = controller_id, help_heading = CLAIMS)]
    pub controller_id: String,
    /// Claim Ingresses of this class; repeatable [default: berth]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = name, help_heading = CLAIMS)]
    pub ingress_class: Vec<String>,
    /// Claim Ingresses that have no class
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true",
        value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = CLAIMS)]
    pub watch_ingress_without_class: Option<bool>,
    /// Claim LoadBalancer Services of this loadBalancerClass; repeatable [default: berth.dev/nlb]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = name, help_heading = CLAIMS)]
    pub load_balancer_class: Vec<String>,
    /// Claim LoadBalancer Services that have no class, if their aws-load-balancer-type is external or nlb-ip
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true",
        value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = CLAIMS)]
    pub claim_annotated_services: Option<bool>,
    /// Watch only this namespace; repeatable [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = namespace, help_heading = CLAIMS)]
    pub namespace: Vec<String>,
    /// Whether a host belongs to the namespace that served it first: on or off [default: on]
    #[arg(long, value_name = "SWITCH", value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = CLAIMS)]
    pub host_ownership: Option<bool>,
    /// Annotations to default or impose, for all claims or by class. Read again when --config changes
    #[arg(long, value_name = "JSON", value_parser = annotation_rules, help_heading = CLAIMS)]
    pub annotations: Option<AnnotationRules>,
    /// Another controller's defaults. zalando: nodes mode, Ingresses without a class, internet-facing
    #[arg(long, value_name = "NAME", help_heading = CLAIMS)]
    pub preset: Option<Preset>,

    /// builtin:NAME, a file, configmap://NAMESPACE/NAME/KEY, oci://REFERENCE or https://URL#sha256=DIGEST
    /// [default: builtin:by-certificate]
    #[arg(long, value_name = "REF", help_heading = POLICY)]
    pub policy: Option<String>,
    /// The policy's settings, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = json_object, help_heading = POLICY)]
    pub policy_settings: Option<String>,
    /// A Secret of type kubernetes.io/dockerconfigjson, for an oci:// policy
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = object_name, help_heading = POLICY)]
    pub policy_pull_secret: Option<ObjectName>,
    /// How often to ask a registry whether a policy's tag has moved
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = interval, help_heading = POLICY)]
    pub policy_poll_interval: Duration,

    /// Starts the names of load balancers [default: from this instance's tags]
    #[arg(long, value_name = "ID", value_parser = cluster_id, allow_hyphen_values = true, help_heading = NETWORK)]
    pub cluster_id: Option<String>,
    /// The VPC of the load balancers [default: this instance's]
    #[arg(long, value_name = "ID", value_parser = name, help_heading = NETWORK)]
    pub vpc_id: Option<String>,
    /// A subnet for load balancers; repeatable [default: by role tag, else by route table]
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = name, help_heading = NETWORK)]
    pub subnet: Vec<String>,
    /// A security group for load balancers; repeatable [default: the stack's in nodes mode, else managed]
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = name, help_heading = NETWORK)]
    pub security_group: Vec<String>,
    /// The scheme of an Ingress or a Service that states none: internal or internet-facing
    #[arg(long, value_name = "SCHEME", help_heading = NETWORK)]
    pub default_scheme: Option<Scheme>,
    /// Discover only certificates with this tag; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, help_heading = NETWORK)]
    pub certificate_tag: Vec<(String, String)>,
    /// Keep the alias records of claims' hosts in this hosted zone; repeatable. A domain stands for the public zones of
    /// that name and the VPC's private one [default: none, and Route 53 is never called]
    #[arg(long, value_name = "ID_OR_DOMAIN", value_delimiter = ',', help_heading = NETWORK)]
    pub route53_zone: Vec<berth_core::model::ZoneRef>,
    /// Import the Secrets in spec.tls into ACM, and serve cert-manager's HTTP-01 solvers where their host is
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true",
        value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = NETWORK)]
    pub import_tls_secrets: Option<bool>,

    /// auto, ip, instance, or nodes for a cluster whose own proxy routes [default: auto]
    #[arg(long, value_name = "MODE", help_heading = TARGETS)]
    pub target_mode: Option<TargetMode>,
    /// Let Ingresses forward to this target group that Berth did not make; repeatable. NAME may be an ARN, and both
    /// parts may hold *
    #[arg(long, value_name = "[NAMESPACE=]NAME", value_delimiter = ',', help_heading = TARGETS)]
    pub allow_target_group: Vec<Allowance>,
    /// In nodes mode, an Auto Scaling group of workers; repeatable [default: this instance's, and those with the
    /// cluster's tag]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = name, help_heading = TARGETS)]
    pub auto_scaling_group: Vec<String>,
    /// In nodes mode, the proxy's port [default: 9999]
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..), help_heading = TARGETS)]
    pub node_port: Option<u16>,
    /// In nodes mode, the path of the health check [default: /kube-system/healthz]
    #[arg(long, value_name = "PATH", value_parser = path, help_heading = TARGETS)]
    pub node_health_check_path: Option<String>,
    /// In nodes mode, the port of the health check [default: --node-port]
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..), help_heading = TARGETS)]
    pub node_health_check_port: Option<u16>,

    /// How many moves an hour need no approval, where no edit of the claim caused them [default: 10]
    #[arg(long, value_name = "N", help_heading = SAFETY)]
    pub auto_approve_moves: Option<usize>,
    /// How long a move that an edit caused waits for the claim's neighbours to follow [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, help_heading = SAFETY)]
    pub move_settle: Option<Duration>,
    /// How long both sides serve after the new address is published [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, help_heading = SAFETY)]
    pub move_drain: Option<Duration>,
    /// Whether the old side stays while a host resolves to it: on or off [default: on]
    #[arg(long, value_name = "SWITCH", value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = SAFETY)]
    pub move_dns_check: Option<bool>,
    /// The name server for that check [default: the system's]
    #[arg(long, value_name = "IP:PORT", help_heading = SAFETY)]
    pub move_dns_resolver: Option<SocketAddr>,
    /// How long a web ACL gets to spread, once AWS shows it, before routes are written behind it [default: 1m]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, help_heading = SAFETY)]
    pub waf_delay: Option<Duration>,
    /// How many load balancers may be deleted in any hour [default: 20]
    #[arg(long, value_name = "N", help_heading = SAFETY)]
    pub max_deletions_per_hour: Option<usize>,

    /// Overrides what AWS reports; repeatable. NAME is load-balancers, region-target-groups, rules, target-groups,
    /// certificates, listeners, targets, security-group-rules, network-load-balancers, network-certificates,
    /// network-listeners or network-targets
    #[arg(long, value_name = "NAME=N", value_delimiter = ',', value_parser = quota, help_heading = AWS)]
    pub quota: Vec<(Quota, usize)>,
    /// Berth's share of the account's load-balancing calls; the limits on writes scale with it
    #[arg(long, value_name = "N", default_value = "10", value_parser = rate, help_heading = AWS)]
    pub aws_calls_per_second: f64,
    /// How often to look at what is about to change, such as a new load balancer or a target's health
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = interval, help_heading = AWS)]
    pub aws_poll_interval: Duration,
    /// How often to read everything, to find changes that others made
    #[arg(long, value_name = "DURATION", default_value = "4m", value_parser = interval, help_heading = AWS)]
    pub sweep_interval: Duration,
    /// How often to list certificates while a host waits for one; otherwise a tenth as often
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = interval, help_heading = AWS)]
    pub certificate_poll_interval: Duration,

    /// A YAML file of these flags, by name without the dashes. The command line and BERTH_* variables beat it
    #[arg(long, value_name = "FILE", help_heading = PROCESS)]
    pub config: Option<PathBuf>,
    /// How often to read the OIDC and TLS Secrets that Ingresses name, to notice a rotation
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = interval, help_heading = PROCESS)]
    pub secret_poll_interval: Duration,
    /// Serve /healthz, /readyz and /metrics here
    #[arg(long, value_name = "ADDRESS", value_parser = listen_address, help_heading = PROCESS)]
    pub http_addr: Option<SocketAddr>,
    /// The form of the log on standard error: text or json
    #[arg(long, value_name = "FORMAT", default_value = "text", hide_possible_values = true, help_heading = PROCESS)]
    pub log_format: super::Format,
    /// Print what would be done, and write nothing to AWS or Kubernetes
    #[arg(long, value_parser = BoolishValueParser::new(), help_heading = PROCESS)]
    pub dry_run: bool,

    /// Take no Lease, and write from the start. Only for a replica that never runs beside another
    #[arg(long, value_parser = BoolishValueParser::new(), help_heading = ELECTION)]
    pub no_leader_election: bool,
    /// Where the Lease is. It must be the same for all replicas [default: the pod's, or the kubeconfig context's]
    #[arg(long, value_name = "NAME", value_parser = namespace, help_heading = ELECTION)]
    pub lease_namespace: Option<String>,
    /// How long a standby waits for a leader that has stopped renewing, in whole seconds
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = lease_duration, help_heading = ELECTION)]
    pub lease_duration: Duration,
    /// How long after its last renewal the leader stops writing [default: two thirds of --lease-duration]
    #[arg(long, value_name = "DURATION", value_parser = interval, help_heading = ELECTION)]
    pub lease_renew_deadline: Option<Duration>,
    /// How often the leader renews [default: a fifth of --lease-renew-deadline]
    #[arg(long, value_name = "DURATION", value_parser = interval, help_heading = ELECTION)]
    pub lease_renew_interval: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Preset {
    Zalando,
}

impl Flags {
    /// `base`, changed by the preset and then by each flag that is set.
    pub fn options(&self, mut base: Options) -> Options {
        if self.preset == Some(Preset::Zalando) {
            base.target_mode = TargetMode::Nodes;
            base.watch_ingress_without_class = true;
            base.default_scheme = Some(Scheme::InternetFacing);
        }
        let set = |given: &[String], base| if given.is_empty() { base } else { given.iter().cloned().collect() };
        base.quotas.0.extend(self.quota.iter().copied());
        Options {
            ingress_classes: set(&self.ingress_class, base.ingress_classes),
            watch_ingress_without_class: self.watch_ingress_without_class.unwrap_or(base.watch_ingress_without_class),
            load_balancer_classes: set(&self.load_balancer_class, base.load_balancer_classes),
            claim_annotated_services: self.claim_annotated_services.unwrap_or(base.claim_annotated_services),
            namespaces: set(&self.namespace, base.namespaces),
            target_mode: self.target_mode.unwrap_or(base.target_mode),
            default_scheme: self.default_scheme.or(base.default_scheme),
            annotations: self.annotations.clone().unwrap_or(base.annotations),
            node_port: self.node_port.unwrap_or(base.node_port),
            node_health_check_path: self.node_health_check_path.clone().unwrap_or(base.node_health_check_path),
            node_health_check_port: self.node_health_check_port.or(base.node_health_check_port),
            auto_scaling_groups: set(&self.auto_scaling_group, base.auto_scaling_groups),
            host_ownership: self.host_ownership.unwrap_or(base.host_ownership),
            import_tls_secrets: self.import_tls_secrets.unwrap_or(base.import_tls_secrets),
            allowed_target_groups: match self.allow_target_group.is_empty() {
                true => base.allowed_target_groups,
                false => self.allow_target_group.clone(),
            },
            quotas: base.quotas,
            max_deletions_per_hour: self.max_deletions_per_hour.unwrap_or(base.max_deletions_per_hour),
            auto_approve_moves: self.auto_approve_moves.unwrap_or(base.auto_approve_moves),
            move_settle: self.move_settle.unwrap_or(base.move_settle),
            move_drain: self.move_drain.unwrap_or(base.move_drain),
            move_dns_check: self.move_dns_check.unwrap_or(base.move_dns_check),
            route53_zones: match self.route53_zone.is_empty() {
                true => base.route53_zones,
                false => self.route53_zone.iter().cloned().collect(),
            },
            waf_delay: self.waf_delay.unwrap_or(base.waf_delay),
        }
    }

    /// Parsed here and not by clap, whose errors would repeat a URL that may hold a token.
    pub fn source(&self) -> anyhow::Result<Source> {
        let parsed = self.policy.as_deref().map_or_else(|| Ok(Source::default()), str::parse);
        parsed.map_err(|error| crate::exit::bad_input(format!("--policy: {error}")))
    }

    pub fn lease_timing(&self) -> anyhow::Result<Timing> {
        let (duration, shown) = (self.lease_duration, humantime::format_duration);
        let renew_deadline = self.lease_renew_deadline.unwrap_or(duration * 2 / 3);
        let renew_interval = self.lease_renew_interval.unwrap_or(renew_deadline / 5);
        let fault = if renew_deadline > duration * 4 / 5 {
            format!(
                "--lease-renew-deadline ({}) must be at most four fifths of --lease-duration ({}), so that the \
                 leader's last call has time to arrive before another replica starts",
                shown(renew_deadline),
                shown(duration)
            )
        } else if renew_deadline < Duration::from_secs(1) {
            format!("--lease-renew-deadline ({}) must be at least 1s", shown(renew_deadline))
        } else if renew_interval > renew_deadline / 2 {
            format!(
                "--lease-renew-interval ({}) must be at most half of --lease-renew-deadline ({}), so that a renewal \
                 that fails can be tried again",
                shown(renew_interval),
                shown(renew_deadline)
            )
        } else {
            return Ok(Timing { duration, renew_deadline, renew_interval });
        };
        Err(crate::exit::bad_input(fault))
    }

    pub fn hints(&self, options: &Options) -> Hints {
        Hints {
            cluster_id: self.cluster_id.clone(),
            vpc_id: self.vpc_id.clone(),
            subnets: self.subnet.iter().map(|id| id.as_str().into()).collect(),
            security_groups: self.security_group.iter().map(|id| id.as_str().into()).collect(),
            nodes_mode: options.target_mode == TargetMode::Nodes,
        }
    }

    pub fn aws(&self) -> AwsSettings {
        AwsSettings { calls_per_second: self.aws_calls_per_second, ..AwsSettings::default() }
    }

    pub fn account(&self) -> AccountSettings {
        let defaults = AccountSettings::default();
        AccountSettings {
            certificate_tags: self.certificate_tag.iter().cloned().collect(),
            sweep_interval: self.sweep_interval,
            certificate_interval: self.certificate_poll_interval * 10,
            awaited_interval: self.certificate_poll_interval,
            auto_scaling_interval: defaults.auto_scaling_interval.min(self.sweep_interval),
            poll_interval: self.aws_poll_interval,
            clock: defaults.clock,
        }
    }
}

fn label(text: &str, limit: usize) -> Result<String, String> {
    let legal = text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    match legal && (1..=limit).contains(&text.len()) && !text.starts_with('-') && !text.ends_with('-') {
        true => Ok(text.to_owned()),
        false => Err(format!("it must be 1 to {limit} of a-z0-9-, with no dash at either end")),
    }
}

/// It is part of a finalizer, a label and the names of records.
pub(crate) fn controller_id(text: &str) -> Result<String, String> {
    label(text, 40)
}

fn namespace(text: &str) -> Result<String, String> {
    label(text.trim(), 63)
}

/// Lists are often written with a space after each comma, and a name that kept it would match nothing.
fn name(text: &str) -> Result<String, String> {
    Some(text.trim().to_owned()).filter(|name| !name.is_empty()).ok_or_else(|| "it must not be empty".to_owned())
}

fn cluster_id(text: &str) -> Result<String, String> {
    // An id may start with a dash, so the next flag gets here when the value is left out.
    match (1..=255).contains(&text.len()) && !text.contains(char::is_control) && !text.starts_with("--") {
        true => Ok(text.to_owned()),
        false => Err("it must be 1 to 255 bytes, with no control character and no -- in front".to_owned()),
    }
}

fn object_name(text: &str) -> Result<ObjectName, String> {
    text.to_owned().try_into()
}

fn json_object(text: &str) -> Result<String, String> {
    let object = serde_json::from_str::<serde_json::Map<String, serde_json::Value>>(text);
    object.map(|_| text.to_owned()).map_err(|error| format!("it must be a JSON object: {error}"))
}

pub(super) fn annotation_rules(text: &str) -> Result<AnnotationRules, String> {
    let written: serde_json::Value = serde_json::from_str(text).map_err(|error| format!("it must be JSON: {error}"))?;
    let rules = serde_path_to_error::deserialize(written).map_err(|error| error.to_string())?;
    berth_core::claims::check_rules(&rules).map(|()| rules)
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let allowed = Duration::from_millis(10)..=Duration::from_secs(30 * 24 * 3600);
    allowed.contains(&interval).then_some(interval).ok_or_else(|| "it must be from 10ms to 30 days".to_owned())
}

/// A Lease holds whole seconds.
fn lease_duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let is_legal = duration.subsec_nanos() == 0 && (2..=3600).contains(&duration.as_secs());
    is_legal.then_some(duration).ok_or_else(|| "it must be whole seconds, from 2s to 1h".to_owned())
}

pub(crate) fn rate(text: &str) -> Result<f64, String> {
    let rate = text.parse().ok().filter(|rate| (0.01..=1e9).contains(rate));
    rate.ok_or_else(|| "it must be a number of at least 0.01".to_owned())
}

fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("it must be KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn quota(text: &str) -> Result<(Quota, usize), String> {
    let (name, limit) = text.split_once('=').ok_or("it must be NAME=N")?;
    let limit: u32 = limit.parse().map_err(|_| format!("{limit:?} is not a whole number"))?;
    Ok((name.parse()?, limit as usize))
}

fn path(text: &str) -> Result<String, String> {
    match text.starts_with('/') && text.len() <= 1024 && text.chars().all(|c| c.is_ascii_graphic()) {
        true => Ok(text.to_owned()),
        false => Err("it must start with / and be at most 1024 printable ASCII characters".to_owned()),
    }
}

/// `:8080` means every interface.
fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let whole = if text.starts_with(':') { format!("0.0.0.0{text}") } else { text.to_owned() };
    whole.parse().map_err(|_| "it must be IP:PORT or :PORT".to_owned())
}
