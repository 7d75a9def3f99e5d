//! Reads an Ingress into a [`Config`].

use std::collections::BTreeSet;

use super::certificates::{Catalogue, Search};
use super::{Problem, class};
use crate::annotations::{self, SSL_REDIRECT, Values, table};
use crate::model::{
    Arn, Config, DiscoveredCertificate, Ingress, IngressBackend, IngressPath, ObjectName, PathType, PlacementSpec,
    Port, Protocol, Route, Scheme, ServiceRef, Snapshot, TargetMode,
};
use crate::routing;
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
    pub catalogue: &'a Catalogue<'a>,
}

impl Reader<'_> {
    pub fn read(&self, search: &mut Search, warnings: &mut Vec<String>) -> Result<Config, Problem> {
        let mut config = self.stated(warnings).map_err(|message| Problem::new("Invalid", message))?;
        if !config.ports.iter().any(|port| port.protocol == Protocol::Https) {
            config.named_certificates.clear();
        } else if config.named_certificates.is_empty() {
            config.discovered_certificates = self.discover(&config, search, warnings)?;
        }
        Ok(config)
    }

    fn stated(&self, warnings: &mut Vec<String>) -> Result<Config, String> {
        self.check_size()?;
        if let Some(parameters) = class::object(self.snapshot, self.object).and_then(|class| class.parameters.as_ref())
        {
            return Err(format!(
                "its IngressClass has the parameters {}, which Berth does not read and which may restrict access; \
                 use a class without parameters",
                quote(parameters)
            ));
        }
        let mut values = annotations::read(&self.object.annotations)?;
        warnings.append(&mut values.warnings);
        let mode = self.snapshot.options.target_mode;
        let mut config = Config {
            settings: values.settings(),
            default_scheme: self.default_scheme(),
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
        config.ports = self.ports(&values, &config, warnings)?;
        if config.proxied {
            self.check_proxied(&values, warnings)?;
        } else {
            self.routes(&mut config, warnings)?;
            self.backends(&values, &mut config, warnings)?;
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

    /// Once it is placed, adding or removing an annotation of Zalando's does not change its scheme.
    fn default_scheme(&self) -> Scheme {
        let placed = self.record.and_then(PlacementSpec::latest).map(|config| config.default_scheme);
        let zalando = self.object.annotations.keys().any(|key| key.starts_with("zalando.org/aws-"));
        let by_family = if zalando { Scheme::InternetFacing } else { Scheme::Internal };
        self.snapshot.options.default_scheme.or(placed).unwrap_or(by_family)
    }

    fn ports(&self, values: &Values, config: &Config, warnings: &mut Vec<String>) -> Result<Vec<Port>, String> {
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
        if self.object.annotations.contains_key(SSL_REDIRECT) && ports.iter().any(|port| port.protocol == HTTP.protocol)
        {
            ports.retain(|port| port.protocol == Protocol::Https);
            if ports.is_empty() {
                return Err(format!("{SSL_REDIRECT} is not supported, and listen-ports has no HTTPS port"));
            }
            warnings.push(format!("{SSL_REDIRECT} is not supported, so its routes are served on HTTPS only"));
        }
        Ok(ports)
    }

    fn routes(&self, config: &mut Config, warnings: &mut Vec<String>) -> Result<(), String> {
        let default = self.object.default_backend.as_ref().map(backend).transpose();
        config.default_backend = default.map_err(|cause| format!("spec.defaultBackend: {cause}"))?;
        for (index, rule) in self.object.rules.iter().enumerate() {
            let host = host(rule.host.as_deref());
            if let Some(host) = host.as_ref().filter(|_| !rule.paths.is_empty()) {
                routing::check_host(host).map_err(|cause| format!("spec.rules[{index}].host: {cause}"))?;
            }
            for (position, path) in rule.paths.iter().enumerate() {
                let field = || format!("spec.rules[{index}].http.paths[{position}]");
                let route = route(host.clone(), path).map_err(|cause| format!("{}: {cause}", field()))?;
                match config.routes.iter().find(|earlier| earlier.key() == route.key()) {
                    None => config.routes.push(route),
                    Some(earlier) if earlier.backend == route.backend => {}
                    Some(_) => warnings.push(format!("{} can never match: {route} stands earlier", field())),
                }
            }
        }
        if config.backends().next().is_none() {
            return Err("spec has neither a path nor a defaultBackend, so there is nothing to serve".to_owned());
        }
        // Reordering a manifest is no change.
        config.routes.sort_by(|a, b| a.key().cmp(&b.key()));
        Ok(())
    }

    fn discover(
        &self,
        config: &Config,
        search: &mut Search,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<DiscoveredCertificate>, Problem> {
        let tls = distinct(self.object.tls.iter().flatten().filter_map(|name| host(Some(name))));
        let hosts = distinct(config.hosts.iter().chain(&tls).cloned());
        if hosts.is_empty() {
            let message = "it listens on HTTPS but has no host to find a certificate by; add a host, or name a \
                certificate in alb.ingress.kubernetes.io/certificate-arn";
            return Err(Problem::new("Invalid", message));
        }
        search.used = true;
        let earlier = self.record.and_then(PlacementSpec::latest).map_or(&[][..], |old| &old.discovered_certificates);
        let also_plain = config.ports.iter().any(|port| port.protocol == Protocol::Http);
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for host in hosts {
            let before = earlier.iter().find(|choice| choice.host == host).map(|choice| &choice.arn);
            match self.catalogue.choose(&host, before) {
                Some(arn) => found.push(DiscoveredCertificate { host, arn }),
                None if also_plain && !tls.is_empty() && !tls.contains(&host) => {}
                None => missing.push(host),
            }
        }
        if missing.is_empty() {
            return Ok(found);
        }
        let message = match self.catalogue.unknown {
            Some(cause) => format!("{} needs a certificate, and they cannot be listed: {cause}", some(&missing)),
            None => format!("ACM has no issued certificate for {}; request or import one", some(&missing)),
        };
        search.missing.extend(missing);
        // The proxy may serve hosts that never pass a load balancer, such as those inside the cluster.
        if config.proxied && !found.is_empty() {
            warnings.push(message);
            return Ok(found);
        }
        Err(Problem::new("WaitingForCertificate", message))
    }
}

fn host(written: Option<&str>) -> Option<String> {
    written.filter(|host| !host.is_empty()).map(str::to_ascii_lowercase)
}

fn distinct<T: Clone + Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}

fn route(host: Option<String>, written: &IngressPath) -> Result<Route, String> {
    let path_type = match written.path_type.as_str() {
        "" => PathType::Pattern,
        other => other.parse().map_err(|cause| format!("pathType: {cause}"))?,
    };
    let is_any_path = written.path.is_empty() && path_type == PathType::Pattern;
    if !is_any_path && !written.path.starts_with('/') {
        return Err(format!("the path {} must start with /", quote(&written.path)));
    }
    let path = match (path_type, written.path.trim_end_matches('/')) {
        (PathType::Prefix, "") => "/",
        (PathType::Prefix, trimmed) => trimmed,
        _ => &written.path,
    };
    let route = Route { host, path: path.to_owned(), path_type, backend: backend(&written.backend)? };
    routing::check_route(&route)?;
    Ok(route)
}

fn backend(written: &IngressBackend) -> Result<ServiceRef, String> {
    let is_label = |text: &str| {
        (1..=63).contains(&text.len()) && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    match written {
        IngressBackend::Unusable(cause) => Err(cause.clone()),
        IngressBackend::Service(service) if service.port == "use-annotation" => {
            Err(format!("the backend {} is an action, and actions are not supported", quote(&service.service)))
        }
        IngressBackend::Service(service) if !is_label(&service.service) || !is_label(&service.port) => {
            Err(format!("{} is not a Service's name and port", quote(&format!("{}:{}", service.service, service.port))))
        }
        IngressBackend::Service(service) => Ok(service.clone()),
    }
}
