//! After each change to what routes requests, the written-through inventory equals what a new process reads.

use std::sync::Arc;

use berth_aws::{Account, AccountSettings, Aws, AwsSettings, Hints};
use berth_core::model::*;
use berth_simulator::{CertificateSpec, HealthCheckType};
use berth_testbed::{Imds, Moto};

use crate::fixture::*;

struct Journey {
    aws: Aws,
    network: Network,
    account: Account,
}

impl Journey {
    async fn read(aws: &Aws, network: &Network) -> Account {
        let account = Account::new(aws.clone(), installation(), network.clone(), AccountSettings::default());
        account.want(everything());
        account.read_all().await.unwrap();
        account
    }

    async fn start(aws: Aws, network: Network) -> Self {
        Self { account: Self::read(&aws, &network).await, aws, network }
    }

    async fn go(&self, changes: impl IntoIterator<Item = Change>) {
        for change in changes {
            let before = comparable(&self.account);
            self.account.execute(&lane(), &change).await.unwrap_or_else(|failure| panic!("{change}: {failure}"));
            let written = comparable(&self.account);
            assert_ne!(written, before, "{change}");
            assert_eq!(written, comparable(&Self::read(&self.aws, &self.network).await), "{change}");
        }
    }
}

/// Without what only a read, or only the writer, can tell.
fn comparable(account: &Account) -> Inventory {
    let mut inventory = Inventory { lapses: Default::default(), ..account.inventory() };
    for holdings in inventory.holdings.values_mut() {
        if let Some(load_balancer) = &mut Arc::make_mut(holdings).load_balancer {
            load_balancer.state = LoadBalancerState::Active;
        }
    }
    if let Known::Known(groups) = &mut inventory.security_groups {
        Arc::make_mut(groups).values_mut().flat_map(|group| &mut group.rules).for_each(|rule| rule.confirmed = true);
    }
    if let Known::Known(groups) = &mut inventory.auto_scaling_groups {
        Arc::make_mut(groups).read_at = Time::default();
    }
    inventory
}

fn https(policy: &str, certificate: &Arn, default_action: Action) -> ListenerSpec {
    let tls = Tls {
        policy: format!("ELBSecurityPolicy-{policy}"),
        default_certificate: certificate.clone(),
        mutual: Default::default(),
        alpn: None,
    };
    ListenerSpec { protocol: Protocol::Https, tls: Some(tls), default_action }
}

async fn routing_changes(journey: &Journey, [a, b, c]: [Arn; 3], workers: &str) {
    let start = comparable(&journey.account);
    let new = |name: &str| SecurityGroupRef::New(name.into());
    journey.go([create_security_group("front"), create_security_group("back")]).await;
    let [front, back] = ["front", "back"].map(|name| security_group_named(&journey.account, name).0);
    let ranges = vec![from_range("10.1.0.0/16", 443), from_range("0.0.0.0/0", 80)];
    let peers = vec![Permission::tcp(Source::Group(front.clone()), 80, 9000)];
    let (web, nodes, workers) = (group("web"), group("nodes"), workers.to_owned());
    journey
        .go([
            Change::Grant { group: new("front"), permissions: ranges.clone() },
            Change::Grant { group: SecurityGroupRef::Id(back.clone()), permissions: peers.clone() },
            create_load_balancer(&journey.network, "front", &[new("front")]),
            Change::SetSecurityGroups { security_groups: [new("front"), new("back")].into() },
            create_group("web", TargetType::Ip),
            create_group("nodes", TargetType::Instance),
            Change::SetHealthCheck { name: web.clone(), health_check: health_check("/ready") },
            Change::Attach { name: nodes.clone(), auto_scaling_group: workers.clone() },
        ])
        .await;
    for resource in [Tagged::LoadBalancer, Tagged::TargetGroup(web.clone()), Tagged::SecurityGroup(front.clone())] {
        let add = Change::AddTags { resource: resource.clone(), tags: pairs(&[("team", "a b"), ("empty", "")]) };
        journey.go([add, Change::RemoveTags { resource, keys: ["team".to_owned()].into() }]).await;
    }

    let (port, policy) = (443, "TLS13-1-2-2021-06");
    let both = Action::weighted([(web.clone(), 0), (nodes.clone(), 1)]);
    let denied = Action::respond(403, "no <entry> & no exit");
    let wide = matcher(&["a.example.com", "*.example.org"], &["/a", "/a/*"]);
    journey
        .go([
            Change::CreateListener { port: 80, spec: http(Action::forward(&nodes)), tags: Pairs::new() },
            Change::CreateListener { port, spec: https("2016-08", &a, not_found()), tags: Pairs::new() },
            Change::AddCertificate { port, certificate: b.clone() },
            Change::ModifyListener { port, spec: https(policy, &a, both.clone()) },
            Change::RemoveCertificate { port, certificate: b.clone() },
            Change::AddCertificate { port, certificate: c },
            Change::ModifyListener { port, spec: https(policy, &b, not_found()) },
            Change::ModifyListener { port: 80, spec: https(policy, &a, not_found()) },
            Change::ModifyListener { port: 80, spec: http(denied.clone()) },
            Change::CreateRule { port, priority: 10, matcher: wide, action: Action::forward(&web), tags: Pairs::new() },
            Change::CreateRule {
                port,
                priority: 20,
                matcher: matcher(&[], &["/b"]),
                action: denied,
                tags: Pairs::new(),
            },
            Change::ModifyRule { port, priority: 10, matcher: matcher(&["b.example.com"], &[]), action: both },
            Change::SetPriorities { port, moves: [(10, 40), (20, 30)].into() },
            Change::DeleteRule { port, priority: 40 },
            Change::DeleteListener { port },
            Change::DeleteListener { port: 80 },
            Change::DeleteLoadBalancer,
            Change::Detach { name: nodes.clone(), auto_scaling_group: workers },
            Change::DeleteTargetGroup { name: nodes },
            Change::DeleteTargetGroup { name: web },
            Change::Revoke { group: back.clone(), permissions: peers },
            Change::Revoke { group: front.clone(), permissions: ranges },
            Change::DeleteSecurityGroup { group: front },
            Change::DeleteSecurityGroup { group: back },
        ])
        .await;
    assert_eq!(comparable(&journey.account), start);
}

#[tokio::test(start_paused = true)]
async fn on_the_simulator() {
    let Fixture { simulator, aws, network, .. } = Fixture::new().await;
    simulator.add_auto_scaling_group("workers", HealthCheckType::Ec2, &[]);
    let certificates =
        ["a.test", "b.test", "c.test"].map(|name| simulator.add_certificate(CertificateSpec::new([name])).into());
    routing_changes(&Journey::start(aws, network).await, certificates, "workers").await;
}

#[tokio::test]
async fn on_moto() {
    let moto = Moto::start().await;
    let cluster = moto.add_cluster("shop").await;
    let mut certificates = <[Arn; 3]>::default();
    for (arn, name) in certificates.iter_mut().zip(["a.test", "b.test", "c.test"]) {
        *arn = moto.add_certificate(&[name, "other.test"]).await.into();
    }
    let imds = Imds::start(&cluster.instances[0], Moto::REGION).await;
    let settings = AwsSettings { calls_per_second: 5000.0, ..AwsSettings::default() };
    let aws = Aws::from_config(&moto.sdk_config().await, &settings).unwrap().with_metadata_endpoint(&imds.endpoint());
    let found = aws.discover(&Hints { nodes_mode: true, ..Hints::default() }).await.unwrap();
    assert_eq!(
        (&*found.cluster_id, &found.network.security_groups[..]),
        ("shop", &[cluster.security_group.into()][..])
    );

    let journey = Journey::start(aws, found.network).await;
    let (account, inventory) = (&journey.account, journey.account.inventory());
    assert!(inventory.auto_scaling_groups.get().unwrap().groups[&cluster.auto_scaling_group].in_cluster);
    assert_eq!(inventory.certificates.get().unwrap().iter().filter(|it| it.names.contains("other.test")).count(), 3);

    let node = Target { id: TargetId::Instance(cluster.instances[0].as_str().into()), port: 30080 };
    let guards = account.security_groups_of(std::slice::from_ref(&node.id)).await.unwrap();
    assert!(guards[&node.id].contains(cluster.node_security_group.as_str()));
    journey.go([create_group("direct", TargetType::Instance)]).await;
    let arn = account.inventory().holdings[&id()].target_groups[&group("direct")].arn.clone();
    assert_eq!(account.register(&arn, std::slice::from_ref(&node)).await.unwrap(), []);
    assert!(account.targets(&arn).await.unwrap().contains_key(&node));
    account.deregister(&arn, &[Target { id: TargetId::Instance("i-0gone".into()), port: 1 }, node]).await.unwrap();
    assert!(account.targets(&arn).await.unwrap().is_empty());
    journey.go([Change::DeleteTargetGroup { name: group("direct") }]).await;

    routing_changes(&journey, certificates, &cluster.auto_scaling_group).await;
}
