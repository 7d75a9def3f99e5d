//! Turns the protection that a route asks for into its rule's action. What cannot be built answers 403.

use super::layout::{Layout, WantedListener};
use crate::annotations::table::authentication::AUTH_TYPE_KEY;
use crate::model::{
    Action, Change, Destination, Gate, Lane, Listener, LoadBalancerId, Matcher, ObjectName, Oidc, OidcClient, Port,
    Protection, Protocol, Route, Snapshot,
};
use crate::text::list;

pub fn forbidden() -> Action {
    Action::respond(403, "Forbidden")
}

/// A record may be older than its Services. It counts for nothing where it leaves open what one of them closes.
pub fn asked(
    snapshot: &Snapshot,
    namespace: &str,
    to: &Destination,
    recorded: Option<&Protection>,
) -> Option<Protection> {
    let asks = |name: &str| {
        let service = snapshot.cluster.services.get(&ObjectName::new(namespace, name));
        service.and_then(|service| service.annotations.get(AUTH_TYPE_KEY)).is_some_and(|kind| kind != "none")
    };
    recorded.cloned().or_else(|| {
        let name = &to.services().find(|to| asks(&to.service))?.service;
        Some(Protection::Closed { reason: format!("Service {namespace}/{name} asks for it, and that is not accepted") })
    })
}

/// For the rule that stands before a wildcard's guard in place of a route that cannot be copied there.
pub fn stopgap(route: &Route, matcher: &Matcher) -> Protection {
    let reason = format!(
        "{route} cannot be repeated under {}, so its path is closed for those names; give it a host of its own, or \
         the wildcard berth.dev/wildcard-hosts: any-depth",
        list(&matcher.hosts)
    );
    Protection::Closed { reason }
}

/// A rule of one load balancer or, without a matcher, a default action.
pub struct Spot<'a> {
    pub snapshot: &'a Snapshot,
    pub id: &'a LoadBalancerId,
    pub listener: Port,
    pub matcher: Option<&'a Matcher>,
}

impl Spot<'_> {
    /// Also gives a warning where it is not as asked.
    pub fn protect(&self, namespace: &str, protection: &Protection, action: Action) -> (Action, Option<String>) {
        let closed = |why: &str| (forbidden(), Some(format!("routes that need authentication answer 403: {why}")));
        if self.listener.protocol == Protocol::Http {
            return closed(&format!(
                "port {} is plain HTTP; set ssl-redirect, or do not listen there",
                self.listener.port
            ));
        }
        let (gate, warning) = match protection {
            Protection::Closed { reason } => return closed(reason),
            Protection::Cognito(cognito) => (Gate::Cognito(cognito.clone()), None),
            Protection::Jwt(jwt) => (Gate::Jwt(jwt.clone()), None),
            Protection::Oidc { provider, secret_name } => {
                match self.oidc(provider, &ObjectName::new(namespace, secret_name)) {
                    Ok(found) => found,
                    Err(why) => return closed(&why),
                }
            }
        };
        let mut setbacks = self.snapshot.live.setbacks.iter();
        let lane = Lane::LoadBalancer(self.id.clone());
        let failing = setbacks.rfind(|it| it.lane == lane && gate_in(&it.step.change) == Some(&gate));
        let failing = failing.filter(|it| it.rejected || !stands_in(&gate, self.overlapping()));
        match failing.filter(|_| gate.closes(self.live_gate())) {
            Some(setback) if setback.retry_at > self.snapshot.now => closed(&setback.error),
            Some(setback) => (action.behind(gate), closed(&setback.error).1),
            None => (action.behind(gate), warning),
        }
    }

    /// Without its Secret, a rule keeps the client that AWS holds, if that came from there and goes nowhere new.
    fn oidc(&self, provider: &Oidc, secret: &ObjectName) -> Result<(Gate, Option<String>), String> {
        let live = &self.snapshot.live;
        let problem = match live.oidc_clients.get(secret) {
            Some(Ok(client)) => return Ok((Gate::Oidc(provider.clone(), client.clone()), None)),
            Some(Err(problem)) => Some(problem),
            None => None,
        };
        let keeping = |client: &OidcClient| Gate::Oidc(provider.clone(), client.clone());
        match self.live_gate() {
            Some(Gate::Oidc(held, client))
                if held.token_endpoint == provider.token_endpoint && client.is_from(secret) =>
            {
                Ok((
                    keeping(client),
                    problem.map(|problem| format!("{problem}; its rules keep the secret that they have")),
                ))
            }
            _ if live.assumes_secrets => Ok((keeping(&OidcClient::new(secret, "", "assumed", "")), None)),
            _ => Err(problem.cloned().unwrap_or_else(|| format!("Secret {secret} has not been read yet"))),
        }
    }

    fn live_listener(&self) -> Option<&Listener> {
        self.snapshot.load_balancer(self.id)?.listeners.get(&self.listener.port)
    }

    /// The live actions that may get some of its requests.
    fn overlapping(&self) -> impl Iterator<Item = &Action> {
        self.live_listener().zip(self.matcher).into_iter().flat_map(|(listener, own)| {
            let rules = listener.rules.values().filter(|it| it.matcher.as_ref().is_none_or(|it| it.overlaps(own)));
            rules.map(|rule| &rule.action).chain([&listener.spec.default_action])
        })
    }

    fn live_gate(&self) -> Option<&Gate> {
        let listener = self.live_listener()?;
        match self.matcher {
            None => listener.spec.default_action.gate(),
            Some(_) => listener.rules.values().find(|it| it.ours && it.matcher.as_ref() == self.matcher)?.action.gate(),
        }
    }
}

/// Whether some of these actions serve requests, and only behind this very gate.
pub fn stands_in<'a>(gate: &Gate, actions: impl IntoIterator<Item = &'a Action>) -> bool {
    let mut serving = actions.into_iter().filter(|action| action.is_of_use()).peekable();
    serving.peek().is_some() && serving.all(|action| action.gate().is_some_and(|theirs| theirs.admits_as(gate)))
}

pub fn gate_in(change: &Change) -> Option<&Gate> {
    match change {
        Change::CreateRule { action, .. } | Change::ModifyRule { action, .. } => action.gate(),
        Change::ModifyListener { spec, .. } => spec.default_action.gate(),
        _ => None,
    }
}

impl Layout {
    /// Whether `action` reaches a target group that is wanted behind authentication only.
    pub(super) fn shields(&self, action: &Action) -> bool {
        let all = self.listeners.values().flat_map(WantedListener::actions);
        action.receiving().any(|name| {
            let mut users = all.clone().filter(|wanted| wanted.target_groups().any(|it| it == name)).peekable();
            users.peek().is_some() && users.all(|wanted| wanted.gate().is_some())
        })
    }
}
