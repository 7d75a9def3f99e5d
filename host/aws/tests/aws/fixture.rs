//! An account on the simulator, and short ways to write changes.

use std::sync::Arc;
use std::time::Duration;

use berth_aws::{Account, AccountSettings, Aws, AwsSettings, Failure, Hints, Interests};
use berth_core::model::*;
use berth_simulator::{Config, Simulator};

/// Long enough for one sweep.
pub const SWEEP: Duration = Duration::from_secs(300);

pub async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

pub fn installation() -> Installation {
    Installation {
        cluster_uid: "uid".into(),
        controller_id: "berth".into(),
        cluster_id: "shop".into(),
        region: "eu-central-1".into(),
    }
}

pub fn id() -> LoadBalancerId {
    "front".into()
}

pub fn lane() -> Lane {
    Lane::LoadBalancer(id())
}

pub fn pairs(tags: &[(&str, &str)]) -> Pairs {
    tags.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
}

pub fn group(key: &str) -> TargetGroupName {
    installation().resource_name("shop", &[key]).into()
}

pub fn health_check(path: &str) -> HealthCheck {
    HealthCheck {
        protocol: Protocol::Http,
        port: "traffic-port".into(),
        path: path.into(),
        interval_seconds: 15,
        timeout_seconds: 5,
        healthy_threshold: 2,
        unhealthy_threshold: 3,
        success_codes: "200-399".into(),
    }
}

pub fn create_group(key: &str, target_type: TargetType) -> Change {
    let spec = TargetGroupSpec { target_type, port: 8080, health_check: health_check("/"), ..Default::default() };
    Change::CreateTargetGroup { name: group(key), spec, tags: pairs(&[(tags::BACKEND, key)]) }
}

pub fn create_load_balancer(network: &Network, name: &str, security_groups: &[SecurityGroupRef]) -> Change {
    Change::CreateLoadBalancer {
        name: name.into(),
        address_type: Default::default(),
        scheme: Scheme::InternetFacing,
        load_balancer_type: Default::default(),
        zones: Zones { subnets: network.public_subnets.get().unwrap().iter().cloned().collect(), ..Zones::default() },
        security_groups: security_groups.iter().cloned().collect(),
        tags: pairs(&[(tags::CLUSTER_ID, "shop")]),
    }
}

pub fn create_security_group(name: &str) -> Change {
    Change::CreateSecurityGroup { name: name.into(), description: "for a test".into(), tags: Pairs::new() }
}

pub fn not_found() -> Action {
    Action::respond(404, "")
}

pub fn http(default_action: Action) -> ListenerSpec {
    ListenerSpec { protocol: Protocol::Http, tls: None, default_action }
}

pub fn matcher(hosts: &[&str], paths: &[&str]) -> Matcher {
    let set = |values: &[&str]| values.iter().map(ToString::to_string).collect();
    Matcher { hosts: set(hosts), paths: set(paths), ..Matcher::default() }
}

pub fn create_rule(priority: u16) -> Change {
    let matcher = matcher(&[], &[&format!("/{priority}")]);
    Change::CreateRule { port: 80, priority, matcher, action: Action::forward(&group("web")), tags: Pairs::new() }
}

pub fn from_range(range: &str, port: u16) -> Permission {
    Permission::tcp(Source::Range(range.parse().unwrap()), port, port)
}

pub fn everything() -> Interests {
    Interests { certificates: true, auto_scaling_groups: true, ..Interests::default() }
}

pub fn security_group_named(account: &Account, name: &str) -> (SecurityGroupId, SecurityGroup) {
    let groups = account.inventory().security_groups.get().unwrap().clone();
    groups.iter().find(|(_, group)| group.name == name).map(|(id, group)| (id.clone(), group.clone())).unwrap()
}

pub async fn connect(simulator: &Simulator, settings: &AwsSettings) -> Aws {
    Aws::from_config(&simulator.sdk_loader().load().await, settings).unwrap()
}

pub struct Fixture {
    pub simulator: Simulator,
    pub aws: Aws,
    pub network: Network,
    pub subnets: Vec<String>,
    pub account: Account,
}

impl Fixture {
    /// An empty account that has been read once.
    pub async fn new() -> Self {
        Self::with(Config::instant(), AwsSettings { calls_per_second: 5000.0, ..AwsSettings::default() }).await
    }

    pub async fn with(config: Config, settings: AwsSettings) -> Self {
        let simulator = Simulator::new(config);
        let seeded = simulator.add_network(&[]);
        let aws = connect(&simulator, &settings).await;
        let hints = Hints { cluster_id: Some("shop".into()), vpc_id: Some(seeded.vpc), ..Hints::default() };
        let network = aws.discover(&hints).await.unwrap().network;
        let account = Account::new(aws.clone(), installation(), network.clone(), AccountSettings::default());
        account.read_all().await.unwrap();
        Self { simulator, aws, network, subnets: seeded.public_subnets, account }
    }

    /// With a load balancer, a target group, a listener on port 80 and rules 1 and 2, none of them new any more.
    pub async fn serving() -> Self {
        let fixture = Self::new().await;
        fixture.build().await;
        fixture
    }

    pub async fn build(&self) {
        self.run(&self.creates()).await;
        pass(400).await;
        self.account.read_all().await.unwrap();
        self.simulator.take_calls();
    }

    pub fn creates(&self) -> [Change; 5] {
        [
            create_load_balancer(&self.network, "front", &[]),
            create_group("web", TargetType::Ip),
            Change::CreateListener { port: 80, spec: http(not_found()), tags: Pairs::new() },
            create_rule(1),
            create_rule(2),
        ]
    }

    /// Another process's view, with nothing read.
    pub fn restarted(&self) -> Account {
        Account::new(self.aws.clone(), installation(), self.network.clone(), AccountSettings::default())
    }

    pub async fn watch(&self) {
        watch(&self.account).await;
        self.simulator.take_calls();
    }

    pub async fn run(&self, changes: &[Change]) {
        for change in changes {
            self.account.execute(&lane(), change).await.unwrap_or_else(|failure| panic!("{change}: {failure}"));
        }
    }

    pub async fn fail(&self, change: &Change) -> Failure {
        self.account.execute(&lane(), change).await.unwrap_err()
    }

    pub fn holdings(&self) -> Arc<Holdings> {
        self.account.inventory().holdings.get(&id()).cloned().unwrap_or_default()
    }

    pub fn load_balancer(&self) -> LoadBalancer {
        self.holdings().load_balancer.clone().unwrap()
    }

    pub fn priorities(&self) -> Vec<u16> {
        self.load_balancer().listeners[&80].rules.keys().copied().collect()
    }

    pub fn by_hand(&self, action: &str, params: &[(&str, &str)]) {
        self.simulator.by_hand(action, params).unwrap();
    }

    /// The calls since the last time.
    pub fn calls(&self) -> Vec<String> {
        self.simulator.take_calls().into_iter().map(|call| call.action).collect()
    }

    pub async fn assert_matches_aws(&self) {
        let fresh = self.restarted();
        fresh.read_all().await.unwrap();
        assert_eq!(self.account.inventory().holdings, fresh.inventory().holdings);
    }
}

/// Starts the loops, and lets their first reads end.
pub async fn watch(account: &Account) {
    let account = account.clone();
    tokio::spawn(async move { account.watch().await });
    pass(1).await;
}
