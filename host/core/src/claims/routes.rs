//! Reads an Ingress's paths, with the annotations that are named after their backends, into routes.

use std::collections::BTreeSet;

use super::denials::{self, Turn};
use super::ingress::host;
use crate::annotations::table::rules::{ACTIONS, CONDITIONS, REGEX_PATHS, SSL_REDIRECT, TRANSFORMS};
use crate::annotations::{Conditions, Values};
use crate::model::{
    Config, Criterion, Destination, Ingress, IngressBackend, IngressPath, Pairs, PathType, Port, Protocol, Response,
    Route, Transforms,
};
use crate::routing::{self, MAX_VALUES_OF_ONE};
use crate::text::quote;

const PREFIX: &str = "alb.ingress.kubernetes.io/";
/// The port by which a backend says that its name is an action's.
const USE_ANNOTATION: &str = "use-annotation";
/// Conditions can turn one path into many routes.
const MAX_ROUTES: usize = 1000;

pub(super) struct Routes<'a> {
    pub object: &'a Ingress,
    pub values: &'a Values,
    pub warnings: &'a mut Vec<String>,
}

impl Routes<'_> {
    /// `config` has its ports.
    pub fn read(&mut self, config: &mut Config) -> Result<(), String> {
        config.ssl_redirect = self.ssl_redirect(config)?;
        if config.proxied {
            return self.check_proxied();
        }
        if let Some(written) = &self.object.default_backend {
            let read = self.destination(written).and_then(|to| check_redirect(&to, None, &config.ports).map(|()| to));
            config.default_backend = Some(read.map_err(|cause| format!("spec.defaultBackend: {cause}"))?);
        }
        let mut turns = Vec::new();
        for (index, rule) in self.object.rules.iter().enumerate() {
            let host = host(rule.host.as_deref());
            if let Some(host) = host.as_ref().filter(|_| !rule.paths.is_empty()) {
                routing::check_host(host).map_err(|cause| format!("spec.rules[{index}].host: {cause}"))?;
            }
            for (position, path) in rule.paths.iter().enumerate() {
                let field = format!("spec.rules[{index}].http.paths[{position}]");
                self.add(config, host.as_deref(), path, &field).map_err(|cause| format!("{field}: {cause}"))?;
                turns.resize(config.routes.len(), Turn::of(index, position, path));
            }
        }
        if config.destinations().next().is_none() {
            let message = "spec has neither a path nor a defaultBackend, so there is nothing to serve".to_owned();
            // A rule with a host alone is how an Ingress holds a load balancer and its settings for others.
            if self.object.rules.is_empty() {
                return Err(message);
            }
            self.warn(message);
        }
        self.warnings.extend(denials::overtaken(&config.routes, &turns));
        config.routes.sort_by(|a, b| place(a).cmp(&place(b)));
        let hosts = config.routes.iter().filter_map(|route| route.host.as_ref());
        for host in hosts.filter(|host| routing::is_ingress_host(host)) {
            if !config.hosts.contains(host) {
                config.hosts.push(host.clone());
            }
        }
        Ok(())
    }

    /// In a named group, the HTTPS listener may be another member's.
    fn ssl_redirect(&self, config: &Config) -> Result<Option<u16>, String> {
        let Some(port) = self.values.get(SSL_REDIRECT) else { return Ok(None) };
        match config.ports.iter().find(|own| own.port == port) {
            Some(Port { protocol: Protocol::Https, .. }) => Ok(Some(port)),
            None if config.group.is_some() => Ok(Some(port)),
            _ => Err(format!("{PREFIX}{SSL_REDIRECT}: {port} is no HTTPS port of its own; add it to listen-ports")),
        }
    }

    fn check_proxied(&mut self) -> Result<(), String> {
        let stated = |family| self.values.entries(family).next().map(|(name, _)| key(family, name));
        if let Some(key) = stated(CONDITIONS) {
            return Err(format!("{key} needs rules, which nodes mode lacks, and it is not safe to serve without it"));
        }
        let regexes = self.values.is(REGEX_PATHS, "true").then(|| format!("{PREFIX}{REGEX_PATHS}"));
        for key in [stated(ACTIONS), stated(TRANSFORMS), regexes].into_iter().flatten() {
            self.warnings.push(format!("{key} is ignored: in nodes mode the cluster's own proxy routes"));
        }
        Ok(())
    }

    fn add(&mut self, config: &mut Config, host: Option<&str>, path: &IngressPath, field: &str) -> Result<(), String> {
        for mut route in self.routes(host, path)? {
            routing::check_route(&route)?;
            check_redirect(&route.backend, route.host.as_deref(), &config.ports)?;
            match config.routes.iter().find(|earlier| earlier.key() == route.key()) {
                Some(earlier) if earlier.backend == route.backend => {}
                Some(_) => self.warnings.push(format!("{field} can never match: {route} stands earlier")),
                None if config.routes.len() == MAX_ROUTES => {
                    return Err(format!("with its conditions there are over {MAX_ROUTES} routes; split the Ingress"));
                }
                None => {
                    let takes_it = |earlier: &Route| earlier.backend.upgrades() && routing::covers(earlier, &route);
                    route.https_only = config.routes.iter().any(takes_it);
                    config.routes.push(route);
                }
            }
        }
        Ok(())
    }

    /// One for each host and each path, its own or from its conditions, so that each has its own rank and owner.
    fn routes(&mut self, host: Option<&str>, written: &IngressPath) -> Result<Vec<Route>, String> {
        let own_path = self.path(written)?;
        let backend = self.destination(&written.backend)?;
        let name = name(&written.backend).unwrap_or_default();
        let stated: Conditions = self.values.json(&format!("{CONDITIONS}:{name}")).unwrap_or_default();
        let mut transforms: Transforms = self.values.json(&format!("{TRANSFORMS}:{name}")).unwrap_or_default();
        if !backend.forwards() && std::mem::take(&mut transforms) != Transforms::default() {
            self.warn(format!("{} has no effect, since its action does not forward", key(TRANSFORMS, name)));
        }

        let patterns = host.map(str::to_owned).into_iter().chain(stated.hosts).map(|host| (Some(host), None));
        let regexes = stated.host_regexes.into_iter().map(|it| (None, Some(Criterion::HostRegexes([it].into()))));
        let mut hosts: Vec<_> = patterns.chain(regexes).collect();
        hosts.extend(hosts.is_empty().then_some((None, None)));

        let patterns = stated.paths.into_iter().map(|path| (PathType::Pattern, path));
        let mut paths: Vec<_> =
            patterns.chain(stated.path_regexes.into_iter().map(|it| (PathType::Regex, it))).collect();
        if paths.is_empty() || !own_path.1.is_empty() {
            paths.insert(0, own_path);
        }

        let (mut routes, alternatives) = (Vec::new(), alternatives(&stated.others));
        for (host, by_regex) in &hosts {
            for (path_type, path) in &paths {
                routes.extend(alternatives.iter().map(|others| Route {
                    conditions: others.iter().chain(by_regex).cloned().collect(),
                    transforms: transforms.clone(),
                    ..Route::new(host.clone(), *path_type, path, backend.clone())
                }));
            }
        }
        Ok(routes)
    }

    fn path(&self, written: &IngressPath) -> Result<(PathType, String), String> {
        let path_type = match written.path_type.as_str() {
            "Prefix" => PathType::Prefix,
            "Exact" => PathType::Exact,
            "ImplementationSpecific" | "" => PathType::Pattern,
            other => return Err(format!("pathType {} must be Prefix, Exact or ImplementationSpecific", quote(other))),
        };
        let (path_type, path) = match (path_type, written.path.strip_prefix('/')) {
            (PathType::Pattern, None) if written.path.is_empty() => (path_type, ""),
            (_, None) => return Err(format!("the path {} must start with /", quote(&written.path))),
            // Kubernetes wants the slash, and it is no part of the expression.
            (PathType::Pattern, Some(regex)) if self.values.is(REGEX_PATHS, "true") => {
                routing::check_regex(regex, routing::MAX_LENGTH)?;
                (PathType::Regex, regex)
            }
            (PathType::Prefix, Some(rest)) => (path_type, &written.path[..=rest.trim_end_matches('/').len()]),
            _ => (path_type, written.path.as_str()),
        };
        Ok((path_type, path.to_owned()))
    }

    fn destination(&mut self, written: &IngressBackend) -> Result<Destination, String> {
        let service = match written {
            IngressBackend::Unusable(cause) => return Err(cause.clone()),
            IngressBackend::Service(service) => service,
        };
        if service.port != USE_ANNOTATION {
            return service.check().map(|()| service.clone().into());
        }
        Ok(self.values.json(&format!("{ACTIONS}:{}", service.service)).unwrap_or_else(|| {
            self.warn(format!("{} is missing; its routes answer 503", key(ACTIONS, &service.service)));
            Destination::Respond { respond: Response::text(503, "The backend action does not exist") }
        }))
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

/// Leaves out the annotations that are named after no backend, whatever they hold. Each gets a warning, since a
/// misspelt name leaves a route without its conditions.
pub(super) fn annotations_in_use(object: &Ingress, warnings: &mut Vec<String>) -> Pairs {
    let of_paths = || object.rules.iter().flat_map(|rule| &rule.paths).map(|path| &path.backend);
    let names: BTreeSet<&str> = of_paths().filter_map(name).collect();
    let is_action = |it: &&IngressBackend| matches!(it, IngressBackend::Service(to) if to.port == USE_ANNOTATION);
    let actions = of_paths().chain(&object.default_backend).filter(is_action).filter_map(name).collect();
    let mut kept = object.annotations.clone();
    for (family, used, why) in [
        (ACTIONS, &actions, "no backend has that name and the port use-annotation"),
        (CONDITIONS, &names, "no path's backend has that name"),
        (TRANSFORMS, &names, "no path's backend has that name"),
    ] {
        let start = format!("{PREFIX}{family}.");
        let is_idle = |key: &str| key.strip_prefix(&start).is_some_and(|name| !used.contains(name));
        let idle = kept.keys().filter(|key| is_idle(key)).take(10);
        warnings.extend(idle.map(|key| format!("{} has no effect: {why}", quote(key))));
        kept.retain(|key, _| !is_idle(key));
    }
    kept
}

fn key(family: &str, name: &str) -> String {
    quote(&format!("{PREFIX}{family}.{name}"))
}

fn name(backend: &IngressBackend) -> Option<&str> {
    if let IngressBackend::Service(service) = backend { Some(&service.service) } else { None }
}

/// Reordering a manifest is no change, except among routes that cannot be ranked otherwise: a host's regular
/// expressions, and the routes with conditions on one path. Sorting by this leaves those as they were written.
fn place(route: &Route) -> impl Ord {
    let is_regex = route.path_type == PathType::Regex;
    let (path, is_plain) = if is_regex { ("", false) } else { (route.path.as_str(), route.conditions.is_empty()) };
    (route.host.as_deref(), route.path_type, path, is_plain, route.backend.upgrades())
}

/// Sets of conditions that each fit a rule, and together take the same requests as `all`.
fn alternatives(all: &BTreeSet<Criterion>) -> Vec<Vec<Criterion>> {
    all.iter().fold(vec![Vec::new()], |sets, criterion| {
        let pieces = criterion.pieces(MAX_VALUES_OF_ONE);
        let with = |set: &Vec<Criterion>, piece| set.iter().chain([piece]).cloned().collect();
        sets.iter().flat_map(|set| pieces.iter().map(move |piece| with(set, piece))).collect()
    })
}

/// A redirect is left out on the listeners where it would loop. One to HTTPS then has nothing left to do.
fn check_redirect(to: &Destination, host: Option<&str>, ports: &[Port]) -> Result<(), String> {
    let Some(redirect) = to.redirect() else { return Ok(()) };
    if redirect.protocol == "HTTP" && ports.iter().any(|port| port.protocol == Protocol::Https) {
        return Err("its action redirects from HTTPS to HTTP, which an ALB refuses".to_owned());
    }
    match !redirect.upgrades() && ports.iter().all(|port| redirect.loops(*port, host)) {
        true => Err("its action redirects to itself; change the protocol, host, port or path".to_owned()),
        false => Ok(()),
    }
}
