//! Finds requests that a load balancer would answer otherwise, by trying some for each rule of either side on both.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;

use super::Findings;
use crate::build::is_probe;
use crate::model::{
    Action, Backend, Criterion, Forward, Holdings, Listener, Matcher, Rule, TargetGroup, TargetGroupName,
    target_attribute,
};
use crate::routing::{Request, fits};
use crate::text::list;

const OTHER_HOST: &str = "any-other.invalid";
const OTHER_PATH: &str = "/any-other";

/// What each target group stands for, where that is known and no tag may say so.
type Backends<'a> = BTreeMap<&'a TargetGroupName, &'a Backend>;

pub(super) fn compare(before: &Holdings, after: &Holdings, backends: &Backends, findings: &mut Findings) {
    let (Some(old), Some(new)) = (&before.load_balancer, &after.load_balancer) else { return };
    let sides = Sides { before, after, backends };
    for (port, old) in &old.listeners {
        let Some(new) = new.listeners.get(port) else { continue };
        for (priority, rule) in old.rules.iter().filter(|(_, rule)| rule.ours) {
            let has_twin = || {
                let twin = new.rules.values().find(|other| other.matcher == rule.matcher);
                twin.is_some_and(|twin| sides.change(&rule.action, &twin.action).is_none())
            };
            match &rule.matcher {
                Some(matcher) if rule.action != Action::Other && (!has_regex(matcher) || has_twin()) => {}
                Some(matcher) if rule.action.is_open() => {
                    findings.changes.push(format!("no member has the rule {port}/{priority} as it is: {matcher}"));
                }
                _ => findings.refusals.push(format!(
                    "the rule {port}/{priority} would go, and Berth cannot tell what that lets in; delete it, or \
                     give a member the same"
                )),
            }
        }
        let mut seen = BTreeSet::new();
        for sample in samples(old, new) {
            let request = sample.request();
            let (from, to) = (answer(old, &request), answer(new, &request));
            let (was, will) = (action(old, from), action(new, to));
            let opens = opens(old, from, will, &request);
            let change = if opens { Some(String::new()) } else { sides.change(was, will) };
            let pair = (from.map(|rule| &rule.arn), to.map(|rule| &rule.arn), opens);
            let Some(detail) = change.filter(|_| seen.insert(pair)) else { continue };
            let what = if old.spec.protocol.is_http() { sample.to_string() } else { "a connection".to_owned() };
            let (was, will) = (sides.describe(before, was), sides.describe(after, will));
            let sentence = format!("on port {port}, {what} now gets {was}, and would get {will}{detail}");
            if opens { findings.refusals.push(sentence) } else { findings.changes.push(sentence) }
        }
    }
}

fn has_regex(matcher: &Matcher) -> bool {
    let is_one = |it: &Criterion| {
        matches!(it, Criterion::HostRegexes(_) | Criterion::PathRegexes(_) | Criterion::HeaderRegexes { .. })
    };
    matcher.conditions.iter().any(is_one)
}

fn answer<'a>(listener: &'a Listener, request: &Request) -> Option<&'a Rule> {
    listener.rules.values().find(|rule| rule.matcher.as_ref().is_some_and(|matcher| matcher.accepts(request)))
}

fn action<'a>(listener: &'a Listener, rule: Option<&'a Rule>) -> &'a Action {
    rule.map_or(&listener.spec.default_action, |rule| &rule.action)
}

/// Whether `next` lets through a request that the listener keeps out on purpose: by a gate, by a rule that refuses
/// it, or by a condition that it does not meet. A 503 only stands for a backend that is missing.
fn opens(listener: &Listener, rule: Option<&Rule>, next: &Action, request: &Request) -> bool {
    let now = action(listener, rule);
    if now.is_of_use() {
        return now.gate().is_some_and(|gate| next.is_open() || next.gate().is_some_and(|it| gate.closes(Some(it))));
    }
    let refuses = rule.is_some() && !matches!(now.last(), Action::Respond(response) if response.status == 503);
    let mut matchers = listener.rules.values().filter_map(|rule| rule.matcher.as_ref());
    let falls_short = matchers.any(|matcher| matcher.may_accept(request) && !matcher.accepts(request));
    next.is_of_use() && (refuses || falls_short || *now == Action::Other)
}

struct Sides<'a> {
    before: &'a Holdings,
    after: &'a Holdings,
    backends: &'a Backends<'a>,
}

impl Sides<'_> {
    fn backend(&self, side: &Holdings, name: &TargetGroupName) -> Option<Backend> {
        let tagged = || Backend::of(&side.target_groups.get(name)?.tags);
        self.backends.get(name).map(|backend| (*backend).clone()).or_else(tagged)
    }

    /// Each backend that gets requests, with its weight. Absent where one of them is unknown.
    fn shares(&self, side: &Holdings, forward: &Forward) -> Option<BTreeMap<String, u32>> {
        let mut shares = BTreeMap::new();
        for (name, weight) in forward.own.iter().filter(|(_, weight)| **weight > 0) {
            *shares.entry(self.backend(side, name)?.to_string()).or_default() += u32::from(*weight);
        }
        let existing = forward.existing.iter().filter(|(_, weight)| **weight > 0);
        shares.extend(existing.map(|(arn, weight)| (arn.target_group_name().to_owned(), u32::from(*weight))));
        let total: u32 = shares.values().sum();
        shares.values_mut().for_each(|weight| *weight = *weight * 100 / total);
        Some(shares)
    }

    /// Present where clients could tell the two apart, with what their descriptions do not show.
    fn change(&self, old: &Action, new: &Action) -> Option<String> {
        let same_gate = match (old.gate(), new.gate()) {
            (Some(old), Some(new)) => old.admits_as(new),
            (old, new) => old == new,
        };
        match (old.forwarding(), new.forwarding()) {
            _ if !old.is_of_use() && !new.is_of_use() => None,
            (Some(from), Some(to)) if same_gate && from.transforms == to.transforms => {
                let (had, has) = (self.shares(self.before, from), self.shares(self.after, to));
                let keeps_others = from.existing.keys().all(|arn| to.existing.contains_key(arn));
                if !keeps_others || had.is_some_and(|had| Some(had) != has) {
                    return Some(String::new());
                }
                old.receiving().find_map(|name| {
                    let backend = self.backend(self.before, name);
                    let heir =
                        new.receiving().find(|it| backend.is_none() || self.backend(self.after, it) == backend)?;
                    let is_in_place = self.before.target_groups.contains_key(heir);
                    let what =
                        unlike(self.before.target_groups.get(name)?, self.after.target_groups.get(heir)?, is_in_place)?;
                    Some(format!(", with another {what}"))
                })
            }
            _ => (!same_gate || old.last() != new.last()).then(String::new),
        }
    }

    fn describe(&self, side: &Holdings, action: &Action) -> String {
        let last = match action.forwarding().and_then(|forward| Some((forward, self.shares(side, forward)?))) {
            Some((forward, shares)) => {
                let each = |(to, share): (&String, &u32)| match shares.len() {
                    1 => to.clone(),
                    _ => format!("{to} ({share}%)"),
                };
                let transforms = Some(forward.transforms.to_string()).filter(|text| !text.is_empty());
                list(shares.iter().map(each).chain(transforms))
            }
            None => action.last().to_string(),
        };
        action.gate().map_or_else(|| format!("\"{last}\""), |gate| format!("\"{last}, after {gate}\""))
    }
}

/// What a target would notice. A new group must pass its health check first, and one that is changed in place need not.
fn unlike(old: &TargetGroup, new: &TargetGroup, is_in_place: bool) -> Option<&'static str> {
    let is_on = |group: &TargetGroup, key: &str| group.attributes.get(key).is_some_and(|value| value == "true");
    let preserves = |it: &TargetGroup| {
        !it.spec.protocol.is_http()
            && target_attribute::preserves_clients(&it.attributes, it.spec.protocol, it.spec.target_type)
    };
    let (had, has) = (&old.spec.health_check, &new.spec.health_check);
    let switches = [target_attribute::PROXY_PROTOCOL, target_attribute::STICKY];
    let found = [
        (
            "backend protocol",
            (old.spec.protocol, old.spec.protocol_version) != (new.spec.protocol, new.spec.protocol_version),
        ),
        (target_attribute::PRESERVE_CLIENT, preserves(old) != preserves(new)),
        ("health check", is_in_place && (had.protocol, &had.port, &had.path) != (has.protocol, &has.port, &has.path)),
    ];
    let mut all = found.into_iter().chain(switches.map(|key| (key, is_on(old, key) != is_on(new, key))));
    all.find(|(_, differs)| *differs).map(|(what, _)| what)
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Sample {
    host: String,
    path: String,
    method: Option<String>,
    query: String,
    headers: Vec<(String, String)>,
    source: Option<IpAddr>,
}

impl Sample {
    /// One with no host or path yet that meets the conditions, but for regular expressions.
    fn meeting(matcher: &Matcher) -> Self {
        let mut sample = Self::default();
        for condition in &matcher.conditions {
            match condition {
                Criterion::Header { name, values } => {
                    sample.headers.extend(values.first().map(|value| (name.clone(), instance(value, "x"))));
                }
                Criterion::Methods(methods) => sample.method = methods.first().cloned(),
                Criterion::Query(pairs) => {
                    let mark = if sample.query.is_empty() { "" } else { "&" };
                    sample
                        .query
                        .extend(pairs.first().map(|pair| format!("{mark}{}", instance(&pair.to_string(), "x"))));
                }
                Criterion::Sources(ranges) => {
                    sample.source = ranges.first().and_then(|it| it.parse::<IpNet>().ok()).map(|range| range.addr());
                }
                Criterion::HostRegexes(_) | Criterion::PathRegexes(_) | Criterion::HeaderRegexes { .. } => {}
            }
        }
        sample
    }

    fn request(&self) -> Request<'_> {
        let Self { host, path, method, query, headers, source } = self;
        Request { method: method.as_deref().unwrap_or("GET"), host, path, query, headers, source: *source }
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Request { method, host, path, query, headers, source } = self.request();
        write!(f, "{method} {host}{path}{}{query}", if query.is_empty() { "" } else { "?" })?;
        headers.iter().try_for_each(|(name, value)| write!(f, " with {name}: {value}"))?;
        source.map_or(Ok(()), |source| write!(f, " from {source}"))
    }
}

fn instance(pattern: &str, star: &str) -> String {
    pattern.replace('*', star).replace('?', "x")
}

/// Each host, with each path and each set of conditions that a rule for that host has.
fn samples(old: &Listener, new: &Listener) -> BTreeSet<Sample> {
    let rules = old.rules.values().chain(new.rules.values()).filter(|rule| !is_probe(rule));
    let matchers: BTreeSet<&Matcher> = rules.filter_map(|rule| rule.matcher.as_ref()).collect();
    let patterns = matchers.iter().flat_map(|matcher| &matcher.hosts);
    let hosts = patterns.flat_map(|host| ["x", "x.y"].map(|star| instance(host, star))).chain([OTHER_HOST.to_owned()]);
    let mut samples = BTreeSet::new();
    for host in hosts.collect::<BTreeSet<_>>() {
        let here = || matchers.iter().filter(|it| it.hosts.is_empty() || it.hosts.iter().any(|own| fits(own, &host)));
        let paths =
            here().flat_map(|matcher| &matcher.paths).flat_map(|path| ["", "x"].map(|star| instance(path, star)));
        let paths: BTreeSet<String> =
            paths.filter(|path| path.starts_with('/')).chain([OTHER_PATH.to_owned()]).collect();
        let kinds: BTreeSet<Sample> =
            here().map(|matcher| Sample::meeting(matcher)).chain([Sample::default()]).collect();
        for kind in &kinds {
            samples.extend(paths.iter().map(|path| Sample { host: host.clone(), path: path.clone(), ..kind.clone() }));
        }
    }
    samples
}
