//! Turns the Services of type `LoadBalancer` into claims, and reads each into a [`Config`].

use std::collections::BTreeMap;
use std::sync::Arc;

use super::certificates::Catalogue;
use super::existing::Resolver;
use super::ingress::distinct;
use super::layers::Layers;
use super::service_class::{self, Foreign};
use super::{Claim, Claims, OUT_OF_VIEW, Object, Problem, State, addresses, network, resolve, settings};
use crate::annotations;
use crate::annotations::table::{listeners, services, sharing};
use crate::model::{
    Arn, ClaimId, Config, Front, IpFamily, LoadBalancerType, ObjectName, PlacementSpec, Scheme, Service, Snapshot,
    is_domain, setting,
};

const HOSTS_KEY: &str = "external-dns.alpha.kubernetes.io/hostname";
const MAX_HOSTS: usize = 100;

pub(super) fn read_all(snapshot: &Snapshot, catalogue: &Catalogue, claims: &mut Claims) {
    let mut by_class = BTreeMap::new();
    for (name, service) in &snapshot.cluster.services {
        let Some(front) = service.front.as_deref() else { continue };
        let (id, class) = (ClaimId::service(name), front.class.as_deref());
        let record = snapshot.records.placements.get(&id).map(|placement| &placement.spec);
        let layers = &*by_class.entry(class).or_insert_with(|| Layers::of_services(snapshot, class));
        let mut warnings = Vec::new();
        let state = match (service_class::claims(snapshot, name, service, front, record), record) {
            (_, Some(_)) if front.deleting => State::Removed,
            (Ok(()), None) if front.deleting => continue,
            (Ok(()), _) => {
                match (Reader { snapshot, name, service, front, record, layers, catalogue }).read(claims, &mut warnings)
                {
                    Ok(config) => State::Wanted(Arc::new(config)),
                    Err(problem) => State::Unreadable(problem),
                }
            }
            (Err(Foreign::ByFlags(why)), Some(record)) if record.class.as_deref() == class => {
                State::Unreadable(Problem::new(OUT_OF_VIEW, why))
            }
            (Err(_), Some(_)) => State::Removed,
            (Err(Foreign::Plain), None) => continue,
            (Err(Foreign::ByItself(why) | Foreign::ByFlags(why)), None) => {
                claims.unclaimed.insert(id, why);
                continue;
            }
        };
        let claim = Claim::new(Some(Object::Service(service.clone())), class, state, &layers.digest());
        claims.all.insert(id, Claim { warnings, ..claim });
    }
}

pub(super) struct Reader<'a> {
    pub snapshot: &'a Snapshot,
    pub name: &'a ObjectName,
    pub service: &'a Service,
    pub front: &'a Front,
    pub record: Option<&'a PlacementSpec>,
    pub layers: &'a Layers,
    pub catalogue: &'a Catalogue<'a>,
}

impl Reader<'_> {
    fn read(&self, claims: &mut Claims, warnings: &mut Vec<String>) -> Result<Config, Problem> {
        self.layers.fault()?;
        let mut config = self.stated(warnings).map_err(|message| Problem::new("Invalid", message))?;
        let (snapshot, earlier) = (self.snapshot, self.record.and_then(PlacementSpec::latest).map(|config| &**config));
        Resolver { snapshot, namespace: &self.name.namespace, earlier }
            .resolve(&mut config, &mut claims.target_groups)?;
        addresses::pair(snapshot, &mut config, earlier, &mut claims.lookups)?;
        resolve(snapshot, LoadBalancerType::Network, &mut config.settings, &mut claims.lookups)?;
        Ok(config)
    }

    fn stated(&self, warnings: &mut Vec<String>) -> Result<Config, String> {
        let own = annotations::read_service(&self.front.annotations, &self.front.source_ranges)?;
        self.catalogue.check_named(&own)?;
        let mut values = self.layers.around(&own);
        warnings.append(&mut values.warnings);
        if self.front.requested_ip.is_some() {
            warnings.push("spec.loadBalancerIP is ignored; use eip-allocations or private-ipv4-addresses".to_owned());
        }
        // The cloud provider, for which `nlb` is written, makes them internet-facing.
        let by_type = if own.is(services::TYPE, "nlb") { Scheme::InternetFacing } else { Scheme::Internal };
        let stated = values.settings();
        let mut config = Config {
            load_balancer_type: LoadBalancerType::Network,
            default_scheme: settings::default_scheme(self.snapshot, self.record, &stated, by_type),
            settings: stated,
            named_certificates: distinct(values.items(listeners::CERTIFICATES).map(Arn::from)),
            hosts: hosts(self.front),
            group: values.get(sharing::GROUP_NAME),
            pinned: values.is(sharing::PIN, "true"),
            move_drain_seconds: values.get(sharing::MOVE_DRAIN),
            ..Config::default()
        };
        self.relays(&values, &own, &mut config, warnings)?;
        self.layers.mark_settings(&own, &mut config);
        settings::check(&self.snapshot.network, &mut config, warnings)?;
        // In a named group, a neighbour may state what is missing.
        if config.group.is_none() {
            if self.service.ip_family == IpFamily::V6 && !setting::is_dual_stack(&config.settings) {
                return Err(format!("it is IPv6 only, which needs {} dualstack", setting::IP_ADDRESS_TYPE));
            }
            let is_mixed = self.service.ip_family == IpFamily::V4 && setting::is_dual_stack(&config.settings);
            if is_mixed && config.ports.iter().any(|port| port.protocol.carries_udp()) {
                return Err("UDP with dualstack needs IPv6 targets; set spec.ipFamilies to IPv6 alone".to_owned());
            }
            network::check(&self.snapshot.network, &crate::fit::settings::own(self.snapshot, &config), &config)?;
        }
        Ok(config)
    }
}

/// The names that DNS is to lead to it. The key is another program's, so what is no DNS name is passed over.
fn hosts(front: &Front) -> Vec<String> {
    let is_name = |host: &String| host.len() <= 253 && is_domain(host.strip_prefix("*.").unwrap_or(host));
    let written = front.annotations.get(HOSTS_KEY).into_iter().flat_map(|all| all.split(','));
    distinct(written.map(|host| host.trim().trim_end_matches('.').to_ascii_lowercase()).filter(is_name).take(MAX_HOSTS))
}
