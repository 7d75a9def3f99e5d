//! Random Ingresses over few names, so that they often overlap, and a direct reading of what they mean.

use std::collections::BTreeMap;

use berth_core::model::{Config, Criterion, PathType, Port, Protocol, Route};
use fastrand::Rng;

use crate::world::{HTTP, backend, config, route};

pub type Claims = BTreeMap<&'static str, Config>;

pub const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const HOSTS: [&str; 9] = ["", "d.io", "x.d.io", "y.x.d.io", "z.y.x.d.io", "*.d.io", "*.x.d.io", "*.y.x.d.io", "*.e.io"];
const PATHS: [&str; 9] = ["/", "/a", "/a/b", "/ab", "/a/b/c", "=/", "=/a", "=/a/b", "~/*.png"];
const SERVICES: [&str; 3] = ["s", "t", "u"];
const OTHER_PORT: Port = Port { port: 8080, protocol: Protocol::Http };

pub fn requests() -> Vec<(u16, &'static str, &'static str)> {
    let hosts = ["d.io", "x.d.io", "q.d.io", "y.x.d.io", "q.x.d.io", "q.q.d.io", "z.y.x.d.io", "q.y.x.d.io"];
    let hosts = hosts.into_iter().chain(["q.q.x.d.io", "q.q.y.x.d.io", "q.e.io", "q.q.e.io"]);
    let paths = ["/", "/a", "/a/", "/ab", "/a/b", "/a/bc", "/a/b/c/d", "/q", "/a/b/q.png", "/q.png"];
    hosts.flat_map(|host| paths.into_iter().flat_map(move |path| [(80, host, path), (8080, host, path)])).collect()
}

fn random_route(rng: &mut Rng) -> Route {
    let mut route = route(rng.choice(HOSTS).unwrap(), rng.choice(PATHS).unwrap(), rng.choice(SERVICES).unwrap());
    // Every request here is a GET without headers, but the product cannot count on that.
    match rng.u8(..10) {
        0 => route.conditions = [Criterion::Methods(["GET".to_owned()].into())].into(),
        1 => route.conditions = [Criterion::Header { name: "X".to_owned(), values: ["y".to_owned()].into() }].into(),
        2 if route.path_type == PathType::Pattern => {
            (route.path_type, route.path) = (PathType::Regex, "^/a".to_owned())
        }
        _ => {}
    }
    route
}

/// Adds, edits or removes one claim, keeping to what fit guarantees.
pub fn edit(rng: &mut Rng, claims: &mut Claims) {
    let name = rng.choice(NAMES).unwrap();
    let mut own = claims.remove(name).unwrap_or_else(|| config(&[]));
    let some_route = rng.usize(..own.routes.len().max(1));
    match (rng.u8(..12), own.routes.get_mut(some_route)) {
        (0, _) => return,
        (1, _) => own.order = rng.i32(-1..=1),
        (2, _) => own.deep_wildcards ^= true,
        (3, _) => own.default_backend = rng.choice(SERVICES).filter(|_| rng.u8(..3) > 0).map(backend),
        (4, _) => own.ports = rng.choice([vec![HTTP], vec![OTHER_PORT], vec![HTTP, OTHER_PORT]]).unwrap(),
        (5, Some(old)) => old.backend = random_route(rng).backend,
        (6, Some(old)) => *old = Route { host: old.host.clone(), backend: old.backend.clone(), ..random_route(rng) },
        (7, Some(old)) => *old = random_route(rng),
        (8, Some(_)) => drop(own.routes.remove(some_route)),
        _ => own.routes.extend([random_route(rng), random_route(rng)]),
    }
    let mut taken: Vec<Route> = claims.values().flat_map(|other| other.routes.clone()).collect();
    own.routes.retain(|route| {
        let is_new = taken.iter().all(|other| other.key() != route.key());
        taken.push(route.clone());
        is_new
    });
    own.default_backend.take_if(|_| claims.values().any(|other| other.default_backend.is_some()));
    claims.insert(name, own);
}

/// Who answers a request, by the Ingress specification and the documented order. It shares no code with the product.
pub fn specified(claims: &Claims, port: u16, host: &str, path: &str) -> String {
    let listening: Vec<_> = claims.iter().filter(|(_, config)| config.ports.iter().any(|it| it.port == port)).collect();
    let mut matches = Vec::new();
    for (name, config) in &listening {
        for route in config.routes.iter().filter(|it| !matches!(it.conditions.first(), Some(Criterion::Header { .. })))
        {
            if let Some(ranks) = host_rank(route, config.deep_wildcards, host).zip(path_rank(route, path)) {
                matches.push((
                    -config.order,
                    (ranks, route.conditions.len()),
                    format!("{name}/{}", route.backend.services().next().unwrap().service),
                ));
            }
        }
    }
    let default = listening
        .iter()
        .find_map(|(name, it)| Some(format!("{name}/{}", it.default_backend.as_ref()?.services().next()?.service)));
    let nobody = if listening.is_empty() { "refused" } else { "404" };
    matches.into_iter().max().map(|best| best.2).or(default).unwrap_or(nobody.to_owned())
}

fn host_rank(route: &Route, deep: bool, host: &str) -> Option<usize> {
    let Some(wanted) = &route.host else { return Some(0) };
    let (wanted, labels): (Vec<_>, Vec<_>) = (wanted.split('.').collect(), host.split('.').collect());
    if wanted[0] != "*" {
        return (wanted == labels).then_some(usize::MAX);
    }
    let enough = labels.len() == wanted.len() || (deep && labels.len() > wanted.len());
    (enough && labels.ends_with(&wanted[1..])).then_some(wanted.len())
}

fn path_rank(route: &Route, path: &str) -> Option<usize> {
    let elements = |path: &str| path.split('/').filter(|it| !it.is_empty()).map(str::to_owned).collect::<Vec<_>>();
    match route.path_type {
        PathType::Exact => (route.path == path).then_some(usize::MAX),
        PathType::Prefix => elements(path).starts_with(&elements(&route.path)).then_some(2 * route.path.len()),
        PathType::Regex => path.starts_with(&route.path[1..]).then_some(3),
        PathType::Pattern => {
            let (start, end) = route.path.split_once('*').unwrap();
            (path.starts_with(start) && path.ends_with(end)).then_some(2 * (start.len() + end.len()))
        }
    }
}
