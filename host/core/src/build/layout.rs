//! What the build stage gives back: the steps, and what each load balancer is to look like.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::model::{
    Action, Arn, Backend, ClaimId, Lane, ListenerSpec, LoadBalancerId, Matcher, Pairs, Route, Step, TargetGroupName,
    TargetGroupSpec,
};
use crate::routing::Request;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Build {
    /// The steps that can be taken now, in order. A lane with none is absent.
    pub lanes: BTreeMap<Lane, Vec<Step>>,
    /// One for each record of a load balancer.
    pub layouts: BTreeMap<LoadBalancerId, Arc<Layout>>,
    /// The target groups whose health a later step waits for.
    pub watch_health: BTreeSet<TargetGroupName>,
    /// What is wrong outside any one record, a sentence each.
    pub warnings: Vec<String>,
    pub dns: crate::dns::Dns,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    pub listeners: BTreeMap<u16, WantedListener>,
    pub target_groups: BTreeMap<TargetGroupName, WantedTargetGroup>,
    /// Each claim that is placed here or departs from here.
    pub members: BTreeMap<ClaimId, Standing>,
    /// What stands in the way of the load balancer as a whole: unknown inventory, a failing step, deletion
    /// protection, someone else's rule.
    pub blocked: Option<String>,
    /// What cannot be set, though no route depends on it.
    pub troubles: Vec<String>,
    /// Its record is `deleting`, and AWS is known to hold nothing of it any more.
    pub gone: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WantedListener {
    pub spec: ListenerSpec,
    /// Without the default certificate.
    pub certificates: BTreeSet<Arn>,
    /// The claim that gives the default action, if one does.
    pub default_from: Option<ClaimId>,
    /// Its default backend asks for authentication.
    pub default_is_protected: bool,
    /// In the order in which they are matched.
    pub rules: Vec<WantedRule>,
}

impl WantedListener {
    pub fn actions(&self) -> impl Iterator<Item = &Action> + Clone {
        self.rules.iter().map(|rule| &rule.action).chain([&self.spec.default_action])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct WantedRule {
    pub matcher: Matcher,
    pub action: Action,
    pub claim: ClaimId,
    /// Absent on the guard that keeps a wildcard host to one label.
    pub route: Option<Route>,
    /// It asks for authentication, so its action has a gate, refuses, or redirects to HTTPS.
    pub protected: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WantedTargetGroup {
    pub spec: TargetGroupSpec,
    pub backend: Backend,
    /// As the tag holds them.
    pub node_labels: String,
    /// A digest of its health check and attributes. Empty for the defaults.
    pub variant: String,
    pub attributes: Pairs,
}

/// How far one claim has got on one load balancer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Standing {
    /// AWS is known to hold all that the claim is to serve here and no route that it has given up. For a departure
    /// that serves nothing: its routes are gone. A neighbour's trouble does not make this false.
    pub built: bool,
    /// What it waits for, where that is more than the next steps: healthy targets, room under a quota.
    pub waiting: Option<String>,
    /// What it waits for is a step of its own that has failed.
    pub is_failing: bool,
    /// The target groups that its routes here are to use.
    pub target_groups: crate::model::SmallSet<TargetGroupName>,
    /// A missing Service, a rule that can never match and the like, a sentence each.
    pub warnings: Vec<String>,
}

impl Layout {
    /// The rule that takes this request, if any does, and the action that answers it. Absent without a listener.
    pub fn answer(&self, port: u16, request: &Request) -> Option<(Option<&WantedRule>, &Action)> {
        let listener = self.listeners.get(&port)?;
        let rule = listener.rules.iter().find(|rule| rule.matcher.accepts(request));
        Some((rule, rule.map_or(&listener.spec.default_action, |rule| &rule.action)))
    }

    pub(super) fn rule(&self, port: u16, matcher: &Matcher) -> Option<&WantedRule> {
        self.listeners.get(&port)?.rules.iter().find(|rule| rule.matcher == *matcher)
    }
}
