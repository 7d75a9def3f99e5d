//! Discovery, with a stand-in for instance metadata. It is on a socket, so time is not paused.

use berth_aws::{Aws, AwsSettings, Hints};
use berth_core::discovery::{AUTO_SCALING_GROUP_TAG, SECURITY_GROUP_TAG};
use berth_core::model::{Known, SubnetId};
use berth_simulator::{Config, Fault, Network, Routing, Simulator};
use berth_testbed::Imds;

use crate::fixture::connect;

const TAGS: [(&str, &str); 3] = [
    ("kubernetes.io/cluster/shop", "owned"),
    ("aws:cloudformation:stack-name", "stack"),
    (AUTO_SCALING_GROUP_TAG, "workers"),
];

struct Cluster {
    simulator: Simulator,
    network: Network,
    imds: Imds,
    aws: Aws,
}

impl Cluster {
    async fn new(instance_tags: &[(&str, &str)]) -> Self {
        let simulator = Simulator::new(Config::instant());
        let network = simulator.add_network(&[]);
        let instance = simulator.add_instance(&network.private_subnets[0], &[], instance_tags);
        let imds = Imds::start(&instance.id, &simulator.config().region).await;
        let aws = connect(&simulator, &AwsSettings::default()).await.with_metadata_endpoint(&imds.endpoint());
        Self { simulator, network, imds, aws }
    }

    fn given(&self) -> Hints {
        Hints { cluster_id: Some("given".into()), vpc_id: Some(self.network.vpc.clone()), ..Hints::default() }
    }

    async fn assert_fails(&self, hints: Hints, parts: &[&str]) {
        let error = self.aws.discover(&hints).await.unwrap_err().to_string();
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    }
}

fn known(ids: &[String]) -> Known<Vec<SubnetId>> {
    Known::Known(ids.iter().map(|id| id.as_str().into()).collect())
}

fn nodes_mode() -> Hints {
    Hints { nodes_mode: true, ..Hints::default() }
}

#[tokio::test]
async fn everything_follows_from_the_instance() {
    let cluster = Cluster::new(&TAGS).await;
    let add =
        |name| cluster.simulator.add_security_group(&cluster.network.vpc, name, &[SECURITY_GROUP_TAG, ("Name", name)]);
    add("another-stack");
    assert_eq!(cluster.aws.discover(&nodes_mode()).await.unwrap().network.security_groups, []);
    let group = add("stack");
    assert_eq!(cluster.aws.discover(&Hints::default()).await.unwrap().network.security_groups, []);

    let found = cluster.aws.discover(&nodes_mode()).await.unwrap();
    assert_eq!((&*found.cluster_id, &*found.region), ("shop", "eu-central-1"));
    let expected = berth_core::model::Network {
        vpc_id: cluster.network.vpc.clone(),
        vpc_cidrs: vec!["10.0.0.0/16".parse().unwrap()],
        public_subnets: known(&cluster.network.public_subnets),
        internal_subnets: known(&cluster.network.private_subnets),
        security_groups: vec![group.into()],
        own_auto_scaling_group: Some("workers".into()),
    };
    assert_eq!(found.network, expected);
}

#[tokio::test]
async fn the_security_group_of_zalandos_controller_is_found_with_no_metadata() {
    let cluster = Cluster::new(&[]).await;
    let tags = [("kubernetes:application", "kube-ingress-aws-controller"), ("kubernetes.io/cluster/given", "owned")];
    let group = cluster.simulator.add_security_group(&cluster.network.vpc, "ingress", &tags);
    let found = cluster.aws.discover(&Hints { nodes_mode: true, ..cluster.given() }).await.unwrap();
    assert_eq!(found.network.security_groups, [group.into()]);
}

#[tokio::test]
async fn flags_replace_discovery_and_metadata() {
    let cluster = Cluster::new(&TAGS).await;
    let named = &cluster.network.private_subnets[..2];
    let hints = Hints {
        subnets: named.iter().map(|id| id.as_str().into()).collect(),
        security_groups: vec![cluster.simulator.add_security_group(&cluster.network.vpc, "mine", &[]).into()],
        nodes_mode: true,
        ..cluster.given()
    };
    let found = cluster.aws.discover(&hints).await.unwrap();
    assert_eq!((&*found.cluster_id, found.network.internal_subnets), ("given", known(named)));
    assert_eq!(found.network.security_groups, hints.security_groups);
    assert_eq!(cluster.imds.requests(), [""; 0]);
}

#[tokio::test]
async fn untagged_subnets_are_sorted_by_their_route_table() {
    let Cluster { simulator, aws, .. } = Cluster::new(&[]).await;
    let vpc = simulator.add_vpc("10.1.0.0/16", &[]);
    simulator.make_main_route_table_public(&vpc);
    let public = [
        simulator.add_subnet(&vpc, "eu-central-1a", "10.1.0.0/24", Routing::Main, &[]),
        simulator.add_subnet(&vpc, "eu-central-1b", "10.1.1.0/24", Routing::Public, &[]),
    ];
    simulator.add_subnet(&vpc, "eu-central-1-ham-1a", "10.1.2.0/24", Routing::Public, &[]);
    let private = simulator.add_subnet(&vpc, "eu-central-1c", "10.1.3.0/24", Routing::Private, &[]);
    let hints = Hints { cluster_id: Some("shop".into()), vpc_id: Some(vpc), ..Hints::default() };
    let network = aws.discover(&hints).await.unwrap().network;
    assert_eq!(network.public_subnets, known(&public));
    let reason = network.internal_subnets.get().unwrap_err();
    assert!(
        ["kubernetes.io/role/internal-elb", &private, "--subnet"].iter().all(|part| reason.contains(part)),
        "{reason}"
    );
}

#[tokio::test]
async fn a_failure_says_what_was_looked_for_and_which_flag_to_set() {
    let mut cluster = Cluster::new(&[("Name", "node")]).await;
    cluster.assert_fails(Hints::default(), &["ClusterID", "kubernetes.io/cluster/", "--cluster-id"]).await;
    cluster.assert_fails(Hints { vpc_id: Some("vpc-1".into()), ..cluster.given() }, &["vpc-1", "--vpc-id"]).await;
    cluster.assert_fails(Hints { subnets: vec!["subnet-1".into()], ..cluster.given() }, &["--subnet subnet-1"]).await;
    let hints = Hints { security_groups: vec!["sg-1".into()], ..cluster.given() };
    cluster.assert_fails(hints, &["sg-1", "--security-group"]).await;

    cluster.simulator.inject(Fault::error("DescribeSecurityGroups", "UnauthorizedOperation"));
    let hints = Hints { cluster_id: Some("shop".into()), ..nodes_mode() };
    cluster
        .assert_fails(hints, &[SECURITY_GROUP_TAG.1, "Name=node", "UnauthorizedOperation", "--security-group"])
        .await;

    cluster.imds.set_instance("i-0gone");
    cluster.assert_fails(Hints::default(), &["i-0gone", "--cluster-id and --vpc-id"]).await;
    cluster.aws = connect(&cluster.simulator, &AwsSettings::default()).await;
    cluster.assert_fails(Hints::default(), &["instance metadata", "--cluster-id and --vpc-id"]).await;
}

#[tokio::test]
async fn route_tables_are_read_only_where_they_decide() {
    let Cluster { simulator, network, aws, .. } = Cluster::new(&[]).await;
    simulator.inject(Fault::error("DescribeRouteTables", "UnauthorizedOperation"));
    let hints = |vpc: &str| Hints { cluster_id: Some("shop".into()), vpc_id: Some(vpc.into()), ..Hints::default() };
    let tagged = aws.discover(&hints(&network.vpc)).await.unwrap().network;
    assert_eq!(tagged.internal_subnets, known(&network.private_subnets));

    let vpc = simulator.add_vpc("10.1.0.0/16", &[]);
    let plain = [("eu-central-1a", "10.1.0.0/24"), ("eu-central-1b", "10.1.1.0/24")]
        .map(|(zone, range)| simulator.add_subnet(&vpc, zone, range, Routing::Public, &[]));
    let error = aws.discover(&hints(&vpc)).await.unwrap_err().to_string();
    assert!(error.contains("ec2:DescribeRouteTables") && error.contains("--subnet"), "{error}");
    let named = Hints { subnets: plain.iter().map(|id| id.as_str().into()).collect(), ..hints(&vpc) };
    assert_eq!(aws.discover(&named).await.unwrap().network.public_subnets, known(&plain));
}
