//! Which load balancer, rule and backend would answer a request. This is the JSON of `berth route`.

use serde::Serialize;

use crate::forecast::{Forecast, destination};
use crate::model::{ClaimId, Config, LoadBalancerId, Matcher, Port, Scheme};
use crate::routing::{Request, fits, is_ingress_host};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub load_balancer: String,
    pub scheme: Scheme,
    /// Absent where the listener's default action answers, or nothing listens.
    pub rule: Option<Matcher>,
    pub claim: Option<ClaimId>,
    /// `namespace/service:port`, `nodes`, a fixed status, or any other action in words. Absent where nothing listens.
    pub to: Option<String>,
    /// It goes to a backend.
    pub served: bool,
    pub why: String,
    /// The earlier routes whose host and path fit, and whose other conditions the request does not meet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<String>,
}

/// DNS decides which load balancer a request reaches. This gives those that name its host most closely.
pub fn explain(forecast: &Forecast, port: Port, request: &Request) -> Vec<Answer> {
    let mut bids = Vec::new();
    for placement in forecast.snapshot.records.placements.values().filter(|one| !one.spec.claim.is_service()) {
        let Some((at, config)) = placement.spec.load_balancer.as_ref().zip(placement.spec.current()) else { continue };
        bids.extend(closeness(config, request.host).map(|closeness| (closeness, at)));
    }
    let best = bids.iter().map(|(closeness, _)| *closeness).max();
    let chosen: std::collections::BTreeSet<_> =
        bids.iter().filter(|bid| Some(bid.0) == best).map(|bid| bid.1).collect();
    chosen.into_iter().filter_map(|at| answer(forecast, at, port, request)).collect()
}

fn closeness(config: &Config, host: &str) -> Option<usize> {
    let named = config.hosts.iter().filter_map(|own| match own.strip_prefix('*') {
        Some(suffix) => host.ends_with(suffix).then_some(suffix.len()),
        None => (own == host).then_some(usize::MAX),
    });
    let takes_any = config.default_backend.is_some()
        || config.hosts.is_empty()
        || config.routes.iter().any(|route| route.host.is_none());
    let patterns = config.routes.iter().filter_map(|route| route.host.as_deref());
    let patterns = patterns.filter(|own| !is_ingress_host(own) && fits(own, host)).map(str::len);
    named.chain(patterns).chain(takes_any.then_some(0)).max()
}

fn answer(forecast: &Forecast, at: &LoadBalancerId, port: Port, request: &Request) -> Option<Answer> {
    let (layout, spec) = (forecast.layouts.get(at)?, &forecast.snapshot.records.load_balancers.get(at)?.spec);
    let mut answer = Answer {
        load_balancer: spec.name.clone(),
        scheme: spec.scheme,
        rule: None,
        claim: None,
        to: None,
        served: false,
        why: format!("it has no {} listener on port {}", port.protocol, port.port),
        passed_over: Vec::new(),
    };
    let Some(listener) =
        layout.listeners.get(&port.port).filter(|one| one.spec.protocol.is_secure() == port.protocol.is_secure())
    else {
        return Some(answer);
    };
    let (rule, action) = layout.answer(port.port, request)?;
    let earlier = listener.rules.iter().take_while(|other| Some(*other) != rule);
    let near = earlier.filter(|other| other.matcher.may_accept(request)).filter_map(|other| other.route.as_ref());
    answer.passed_over = near.filter(|route| !route.conditions.is_empty()).map(ToString::to_string).collect();
    answer.rule = rule.map(|rule| rule.matcher.clone());
    answer.claim = rule.map(|rule| rule.claim.clone()).or_else(|| listener.default_from.clone());
    answer.to = Some(destination(layout, action));
    answer.served = action.forwarding().is_some();
    answer.why = match rule.map(|rule| &rule.route) {
        Some(Some(route)) => format!("the first route that matches is {route}"),
        Some(None) => "a wildcard host covers one label, so this name gets the default action".to_owned(),
        None if listener.rules.is_empty() => "the listener has no rules, so its default action answers".to_owned(),
        None => "no rule matches, so the listener's default action answers".to_owned(),
    };
    Some(answer)
}
