//! Stands in for what cannot be seen without a cluster and AWS, and says so.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use crate::claims::{self, Claims, State};
use crate::memory::Memory;
use crate::model::{
    Arn, Association, AutoScalingGroup, AutoScalingGroups, Certificate, Cluster, Installation, Inventory, Known,
    Lookups, Nameable, Network, ObjectName, Options, Pairs, Service, ServicePort, Snapshot, TargetType, Time, digest,
};

pub(crate) const ASSUMED_SUBNET: &str = "subnet-assumed-";

pub(super) const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// A snapshot of these objects in a cluster that has nothing else, over an empty AWS account.
pub fn offline(now: Time, installation: Installation, options: Options, cluster: Cluster) -> Snapshot {
    let subnets =
        |kind: &str| Known::Known(["a", "b"].map(|zone| format!("{ASSUMED_SUBNET}{kind}-{zone}").into()).into());
    let named = if options.auto_scaling_groups.is_empty() {
        ["assumed-workers".to_owned()].into()
    } else {
        options.auto_scaling_groups.clone()
    };
    let groups =
        named.into_iter().map(|name| (name, AutoScalingGroup { in_cluster: true, ..AutoScalingGroup::default() }));
    Snapshot {
        now,
        installation,
        network: Network {
            vpc_id: "vpc-assumed".to_owned(),
            vpc_cidrs: Vec::new(),
            public_subnets: subnets("public"),
            internal_subnets: subnets("internal"),
            security_groups: Vec::new(),
            own_auto_scaling_group: None,
        },
        cluster,
        records: Default::default(),
        inventory: Inventory {
            region: Known::Known(Arc::default()),
            security_groups: Known::Known(Arc::default()),
            certificates: Known::Known(Arc::default()),
            imports: Known::Known(Arc::default()),
            auto_scaling_groups: Known::Known(Arc::new(AutoScalingGroups { read_at: now, groups: groups.collect() })),
            ..Inventory::default()
        },
        options,
        approved_plans: BTreeSet::new(),
        live: Default::default(),
    }
}

/// Makes up the certificates and Services that the claims need and the snapshot lacks. Gives a sentence for each.
pub fn assume(snapshot: &mut Snapshot) -> Vec<String> {
    snapshot.inventory.extras.assumed = Nameable::ALL.into();
    allocate_node_ports(&mut snapshot.cluster);
    let mut assumptions = assume_classes(snapshot);
    let mut memory = Memory::default();
    let mut read = |snapshot: &Snapshot| {
        memory.review(snapshot);
        claims::read_again(snapshot, &mut memory.readings)
    };
    let claims = read(snapshot);
    assumptions.extend(assume_named(snapshot, claims));
    let mut certificates = snapshot.inventory.certificates.get().map(|known| (**known).clone()).unwrap_or_default();
    for host in read(snapshot).search.missing {
        assumptions.push(format!("ACM has a certificate for {host} alone"));
        let arn = format!(
            "arn:aws:acm:{}:000000000000:certificate/assumed-{}",
            snapshot.installation.region,
            digest(&[&host], 8)
        );
        certificates.push(Certificate { arn: arn.into(), names: [host].into(), expires: snapshot.now + TEN_YEARS });
    }
    snapshot.inventory.certificates = Known::Known(Arc::new(certificates));

    let seen: BTreeSet<ObjectName> = snapshot.cluster.services.keys().cloned().collect();
    for (id, claim) in read(snapshot).all {
        let Some(config) = claim.wanted() else { continue };
        let weighed = config.relays.iter().flat_map(|relay| relay.service_settings.values());
        let by_nodes = weighed.chain([&config.backend_settings]).any(|it| it.target_type == Some(TargetType::Instance));
        for backend in config.backends() {
            let name = ObjectName::new(id.namespace(), &backend.service);
            let checked = config.backend_settings.health_check.port_name();
            for port in [backend.port.as_str()].into_iter().chain(checked) {
                if !seen.contains(&name) && add_port(&mut snapshot.cluster, &name, port, by_nodes) {
                    assumptions.push(format!("the Service {name} exists and has the port {port}"));
                }
            }
        }
    }
    let named = read(snapshot).lookups.lists;
    assumptions.extend(named.iter().map(|kind| format!("each {} that an annotation names exists", kind.noun())));
    allocate_node_ports(&mut snapshot.cluster);
    assumptions
}

/// Makes up the IngressClassParams that classes name, and the namespaces that their selectors ask about.
fn assume_classes(snapshot: &mut Snapshot) -> Vec<String> {
    let (mut assumptions, cluster) = (Vec::new(), &mut snapshot.cluster);
    for name in cluster.classes.values().filter_map(|class| class.class_parameters()) {
        cluster.class_parameters.entry(name.to_owned()).or_insert_with(|| {
            assumptions.push(format!("the IngressClassParams {name} exists and says nothing"));
            Default::default()
        });
    }
    if cluster.class_parameters.is_empty() {
        return assumptions;
    }
    for (id, claim) in claims::read(snapshot).all {
        if matches!(claim.state, State::Unreadable(problem) if problem.reason == claims::NO_NAMESPACE) {
            snapshot.cluster.namespaces.entry(id.namespace().to_owned()).or_insert_with(|| {
                assumptions.push(format!("the namespace {} has no labels", id.namespace()));
                Default::default()
            });
        }
    }
    assumptions
}

/// A sentence for each Secret that a forecast takes on trust.
pub(super) fn assumed_secrets(secrets: &BTreeSet<ObjectName>) -> Vec<String> {
    secrets.iter().map(|name| format!("the Secret {name} holds an OIDC client, and AWS has its latest")).collect()
}

/// Makes up what claims name and nobody has looked up. Gives a sentence for each.
pub fn assume_unread(snapshot: &mut Snapshot) -> Vec<String> {
    let claims = claims::read(snapshot);
    assume_named(snapshot, claims)
}

fn assume_named(snapshot: &mut Snapshot, claims: Claims) -> Vec<String> {
    let mut assumptions = super::dns::assume_zones(snapshot);
    for (name, stated) in claims.target_groups {
        let region = &snapshot.installation.region;
        let made_up =
            || format!("arn:aws:elasticloadbalancing:{region}:000000000000:targetgroup/{name}/assumed").into();
        Arc::make_mut(&mut snapshot.inventory.existing_target_groups).entry(name.clone()).or_insert_with(|| {
            assumptions.push(format!("the target group {name} exists, and no other load balancer uses it"));
            Known::Known(Some(stated.unwrap_or_else(made_up)))
        });
    }
    assumptions
}

/// Takes what has not been read to be as on a new load balancer. False where there was nothing to add.
pub fn assume_extras(snapshot: &mut Snapshot, lookups: &Lookups) -> bool {
    fn fill<T: Clone>(held: &mut Arc<BTreeMap<Arn, Known<T>>>, wanted: &BTreeSet<Arn>, blank: T) -> bool {
        let before = held.len();
        for arn in wanted {
            Arc::make_mut(held).entry(arn.clone()).or_insert_with(|| Known::Known(blank.clone()));
        }
        held.len() > before
    }
    let extras = &mut snapshot.inventory.extras;
    fill(&mut extras.attributes, &lookups.attributes, Pairs::new())
        | fill(&mut extras.capacities, &lookups.capacities, 0)
        | fill(&mut extras.associations, &lookups.associations, Association { web_acl: None, confirmed: true })
}

/// False where it has the port already.
fn add_port(cluster: &mut Cluster, name: &ObjectName, port: &str, by_nodes: bool) -> bool {
    let blank = || Arc::new(Service { service_type: "ClusterIP".to_owned(), ..Service::default() });
    let service = Arc::make_mut(cluster.services.entry(name.clone()).or_insert_with(blank));
    if by_nodes {
        service.service_type = "NodePort".to_owned();
    }
    if service.port(port).is_some() {
        return false;
    }
    let stated = port.parse().ok();
    let free = (1..=u16::MAX).find(|port| service.ports.iter().all(|used| used.port != *port));
    let number = stated.or(free).unwrap_or_default();
    service.ports.push(ServicePort {
        name: if stated.is_none() { port.to_owned() } else { String::new() },
        port: number,
        target_port: number.to_string(),
        node_port: None,
    });
    true
}

/// The API server gives these out, so manifests seldom have them.
fn allocate_node_ports(cluster: &mut Cluster) {
    let mut numbers = (30000..=32767).cycle();
    let exposed =
        cluster.services.values_mut().filter(|one| ["NodePort", "LoadBalancer"].contains(&&*one.service_type));
    exposed.for_each(|service| Arc::make_mut(service).allocate_node_ports(None, &mut numbers));
}
