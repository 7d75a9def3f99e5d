//! Reads an Ingress into a [`Config`].

use std::collections::{BTreeMap, BTreeSet};

use super::certificates::{Catalogue, Search};
use super::existing::{Resolver, TargetGroupsToFind};
use super::layers::Layers;
use super::routes::{self, Routes};
use super::{Problem, settings};
use crate::annotations::{self, Values, table};
use crate::model::{
    Arn, Config, DiscoveredCertificate, Ingress, LoadBalancerType, ObjectName, Pairs, PlacementSpec, Port, Protocol,
    Scheme, Settings, Snapshot, TargetMode, certifies, setting,
};
use crate::text::{quote, some};

/// The most paths, and the most hosts, of one Ingress. Far above any quota, it keeps a Placement small.
const MAX_ENTRIES: usize = 1000;

const HTTP: Port = Port { port: 80, protocol: Protocol::Http };
const HTTPS: Port = Port { port: 443, protocol: Protocol::Https };

pub(super) struct Reader<'a> {
    pub snapshot: &'a Snapshot,
    pub name: &'a ObjectName,
    pub object: &'a Ingress,
    pub record: Option<&'a PlacementSpec>,
    pub layers: &'a Layers,
    pub catalogue: &'a Catalogue<'a>,
}

impl Reader<'_> {
    pub fn read(
        &self,
        search: &mut Search,
        lookups: &mut TargetGroupsToFind,
        warnings: &mut Vec<String>,
        fault: &mut Option<Problem>,
    ) -> Result<Config, Problem> {
        self.layers.admit(self.snapshot, &self.name.namespace, self.object, self.record)?;
        let mut config = self.stated(warnings, fault).map_err(|message| Problem::new("Invalid", message))?;
        let earlier = self.record.and_then(PlacementSpec::latest).map(|config| &**config);
        Resolver { snapshot: self.snapshot, namespace: &self.name.namespace, earlier }.resolve(&mut config, lookups)?;
        if !config.ports.iter().any(|port| port.protocol == Protocol::Https) {
            config.named_certificates.clear();
        } else if config.named_certificates.is_empty() {
            self.take_imports(&mut config)?;
            config.discovered_certificates = self.discover(&config, search, warnings)?;
        }
        Ok(config)
    }

    fn stated(&self, warnings: &mut Vec<String>, fault: &mut Option<Problem>) -> Result<Config, String> {
        self.check_size()?;
        let mode = self.snapshot.options.target_mode;
        let own = match mode {
            TargetMode::Nodes => annotations::read(&self.object.annotations)?,
            _ => annotations::read(&routes::annotations_in_use(self.object, warnings))?,
        };
        self.catalogue.check_named(&own)?;
        let mut values = self.layers.around(&own);
        warnings.append(&mut values.warnings);
        let stated = values.settings();
        let mut config = Config {
            load_balancer_type: match values.is(table::load_balancer::TYPE, "nlb") {
                true => LoadBalancerType::Network,
                false => LoadBalancerType::Application,
            },
            default_scheme: self.default_scheme(&stated),
            settings: stated,
            proxied: mode == TargetMode::Nodes,
            hosts: distinct(self.object.rules.iter().filter_map(|rule| host(rule.host.as_deref()))),
            named_certificates: distinct(values.items(table::listeners::CERTIFICATES).map(Arn::from)),
            group: values.get(table::sharing::GROUP_NAME),
            order: values.get(table::rules::GROUP_ORDER).unwrap_or_default(),
            alone: values.is(table::sharing::SHARED, "false"),
            deep_wildcards: values.is(table::rules::WILDCARD_HOSTS, "any-depth"),
            share_hosts_with: values.items(table::sharing::SHARE_HOSTS_WITH).map(str::to_owned).collect(),
            pinned: values.is(table::sharing::PIN, "true"),
            move_drain_seconds: values.get(table::sharing::MOVE_DRAIN),
            ..Config::default()
        };
        config.ports = self.ports(&values, &config);
        Routes { object: self.object, values: &values, warnings }.read(&mut config)?;
        self.layers.mark(self.object, &own, &mut config);
        settings::check(&self.snapshot.network, &mut config, warnings)?;
        *fault = self.protect(&values, &mut config)?;
        let idle = values.idle_provider().filter(|name| own.has_row(name));
        let idle = idle.filter(|_| config.protections().all(|(_, it)| it.is_none()));
        warnings.extend(idle.map(|name| format!("{name} has no effect without auth-type, so its routes are open")));
        if config.proxied {
            self.check_proxied(&values, warnings)?;
        } else {
            self.backends(&values, &mut config, warnings)?;
            config.service_tags = self.service_tags(&config)?;
        }
        Ok(config)
    }

    fn check_size(&self) -> Result<(), String> {
        let paths: usize = self.object.rules.iter().map(|rule| rule.paths.len().max(1)).sum();
        if paths.max(self.object.tls.iter().map(Vec::len).sum()) > MAX_ENTRIES {
            return Err(format!("spec has more than {MAX_ENTRIES} paths or hosts; split the Ingress"));
        }
        let hosts = self.object.rules.iter().filter_map(|rule| rule.host.as_ref());
        let legal = |c: char| c.is_ascii_alphanumeric() || "*.-".contains(c);
        match hosts.chain(self.object.tls.iter().flatten()).find(|host| host.len() > 253 || !host.chars().all(legal)) {
            Some(host) => Err(format!("spec: the host {} is not a DNS name", quote(host))),
            None => Ok(()),
        }
    }

    fn default_scheme(&self, stated: &Settings) -> Scheme {
        let zalando = self.object.annotations.keys().any(|key| key.starts_with("zalando.org/aws-"));
        let by_family = if zalando { Scheme::InternetFacing } else { Scheme::Internal };
        super::settings::default_scheme(self.snapshot, self.record, stated, by_family)
    }

    fn ports(&self, values: &Values, config: &Config) -> Vec<Port> {
        let stated = values.items(table::listeners::LISTEN_PORTS).filter_map(|item| {
            let (protocol, port) = item.split_once(':')?;
            Some(Port { port: port.parse().ok()?, protocol: protocol.parse().ok()? })
        });
        let mut ports: Vec<Port> = stated.collect();
        if ports.is_empty() {
            ports = match (config.proxied || !config.named_certificates.is_empty(), self.object.tls.is_empty()) {
                (true, _) => vec![HTTPS],
                (false, false) => vec![HTTP, HTTPS],
                (false, true) => vec![HTTP],
            };
        }
        ports
    }

    fn service_tags(&self, config: &Config) -> Result<BTreeMap<String, Pairs>, String> {
        let mut all = BTreeMap::new();
        for name in config.backends().map(|backend| &backend.service).collect::<BTreeSet<_>>() {
            let name = ObjectName::new(&self.name.namespace, name);
            let Some(service) = self.snapshot.cluster.services.get(&name) else { continue };
            let tags = annotations::tags::of_service(&service.annotations);
            let mut tags = tags.map_err(|cause| format!("Service {name}: {cause}"))?;
            tags.retain(|key, _| !self.layers.imposes(&setting::entry(setting::TAGS, key)));
            all.extend((!tags.is_empty()).then_some((name.name.into(), tags)));
        }
        Ok(all)
    }

    /// A member of a named group that has no host of its own may come away with none, and use its neighbours'.
    fn discover(
        &self,
        config: &Config,
        search: &mut Search,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<DiscoveredCertificate>, Problem> {
        let tls = distinct(self.object.tls.iter().flatten().filter_map(|name| host(Some(name))));
        let hosts = distinct(config.hosts.iter().chain(&tls).cloned());
        let has_secrets = !config.tls_secrets.is_empty();
        if hosts.is_empty() && (config.group.is_some() || has_secrets) {
            return Ok(Vec::new());
        }
        if hosts.is_empty() {
            let message = "it listens on HTTPS but has no host to find a certificate by; add a host, or name a \
                certificate in alb.ingress.kubernetes.io/certificate-arn";
            return Err(Problem::new("Invalid", message));
        }
        search.used = true;
        let latest = self.record.and_then(PlacementSpec::latest);
        let earlier = latest.map_or(&[][..], |old| &old.discovered_certificates);
        let also_plain = config.ports.iter().any(|port| port.protocol == Protocol::Http);
        let of_rules = distinct(self.object.rules.iter().filter_map(|rule| host(rule.host.as_deref())));
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for host in hosts {
            let imported = config.imported_certificates.iter().filter(|it| certifies(&it.names, &host));
            let expires = imported.map(|it| it.expires).max();
            if expires.is_some_and(|expires| expires > self.snapshot.now) {
                continue;
            }
            let has_secret = expires.is_some() || config.tls_secrets.iter().any(|it| it.hosts.contains(&host));
            let before = earlier.iter().find(|choice| choice.host == host).map(|choice| &choice.arn);
            // A certificate that it named until now serves until its Secret is imported.
            let named = || latest.filter(|old| has_secret && old.lists_host(&host))?.named_certificates.first();
            let presented = || {
                let holdings = self.snapshot.inventory.holdings.get(self.record?.found_at()?)?;
                self.catalogue.presented(&host, holdings.load_balancer.as_ref()?)
            };
            match self.catalogue.choose(&host, before.or_else(named).or_else(presented)) {
                Some(arn) => found.push(DiscoveredCertificate { host, arn }),
                None if has_secret => {}
                // One that only a condition names may well have its TLS ended elsewhere.
                None if !tls.contains(&host) && !of_rules.contains(&host) => {}
                None if also_plain && !tls.is_empty() && !tls.contains(&host) => {}
                None => missing.push(host),
            }
        }
        if found.is_empty() && missing.is_empty() && !has_secrets {
            missing.clone_from(&config.hosts);
        }
        if missing.is_empty() {
            return Ok(found);
        }
        let message = match self.catalogue.unknown {
            Some(cause) => format!("{} needs a certificate, and they cannot be listed: {cause}", some(&missing)),
            None => format!("ACM has no issued certificate for {}; request or import one", some(&missing)),
        };
        search.missing.extend(missing);
        if config.group.is_some() && tls.is_empty() && of_rules.is_empty() {
            return Ok(found);
        }
        // The proxy may serve hosts that never pass a load balancer, such as those inside the cluster.
        if config.proxied && (has_secrets || !found.is_empty()) {
            warnings.push(message);
            return Ok(found);
        }
        Err(Problem::new("WaitingForCertificate", message))
    }
}

pub(super) fn host(written: Option<&str>) -> Option<String> {
    written.filter(|host| !host.is_empty()).map(str::to_ascii_lowercase)
}

pub(super) fn distinct<T: Clone + Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}
