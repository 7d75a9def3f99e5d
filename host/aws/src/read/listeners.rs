//! Reads a load balancer's listeners, with their rules and certificates.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_elasticloadbalancingv2::types as sdk;
use berth_core::model::{
    Action, Arn, Gate, Listener, ListenerSpec, LoadBalancer, OidcClient, Pairs, Protocol, Rule, STICKY_FLOWS, Tls, tags,
};
use tokio::time::Instant;

use super::sweep::PAGE_SIZE;
use crate::account::Account;
use crate::client::Ids;
use crate::failure::{Failure, Result};
use crate::shapes::{actions, conditions, elb};

impl Account {
    /// Without their rules and certificates. Each that is `held` and not listed is asked for by its ARN.
    pub(crate) async fn bare_listeners(
        &self,
        load_balancer: &Arn,
        held: Option<&LoadBalancer>,
        began: Instant,
    ) -> Result<Vec<sdk::Listener>> {
        let request = || self.aws.sdk.elb.describe_listeners();
        let all = request().load_balancer_arn(load_balancer.as_str());
        let mut shown =
            if held.is_some() { self.aws.list(all).await? } else { self.aws.list_confirmed(all, None).await? };
        let held = held.iter().flat_map(|held| held.listeners.values()).map(|listener| listener.arn.to_string());
        let omitted = held.filter(|arn| !shown.iter().any(|it| it.listener_arn() == Some(arn))).collect();
        shown.extend(self.aws.existing(omitted, |arns| request().set_listener_arns(arns)).await?);
        shown.retain(|it| !self.state().recent.is_gone(it.listener_arn().unwrap_or_default(), began));
        Ok(shown)
    }

    pub(super) async fn listeners(
        &self,
        load_balancer: &Arn,
        held: Option<&LoadBalancer>,
        began: Instant,
    ) -> Result<BTreeMap<u16, Listener>> {
        let mut listeners = BTreeMap::new();
        for shown in self.bare_listeners(load_balancer, held, began).await? {
            let (port, listener) = self.listener(&shown, held).await?;
            listeners.insert(port, listener);
        }

        // What was ours stays ours, which spares a call for every twenty rules in every sweep. Only what has tags of
        // an annotation's, or an OIDC client, is read again, to see that they are still there.
        let mut before = held.map(|held| held.listeners.clone()).unwrap_or_default();
        let known = marks(&mut before).filter(|(_, ours, _)| **ours);
        let known: BTreeMap<_, _> = known.map(|(arn, _, tags)| (arn.clone(), tags.clone())).collect();
        let mut unsure: Vec<_> = marks(&mut listeners).map(|(arn, ..)| arn.clone()).collect();
        let with_clients: BTreeSet<_> = oidc_clients(&mut listeners).map(|(arn, _)| arn.clone()).collect();
        if !self.state().is_second_hand(load_balancer) {
            unsure.retain(|arn| with_clients.contains(arn) || known.get(arn).is_none_or(|tags| !tags.is_empty()));
        }
        let shown = self.aws.tags(&unsure).await?;
        // Without its tags it would pass for someone else's.
        let is_accounted_for = |arn: &Arn| shown.contains_key(arn) || known.contains_key(arn);
        let vanished = |arn: &&Arn| !is_accounted_for(arn) && !self.state().recent.is_gone(arn.as_str(), began);
        if let Some(arn) = unsure.iter().find(vanished) {
            return Err(Failure::incomplete("DescribeTags", arn));
        }
        for (arn, ours, own) in marks(&mut listeners) {
            let is_ours = |it: &&Pairs| known.contains_key(arn) || tags::is_ours(&self.shared.installation, it);
            if let Some(found) = shown.get(arn).or(known.get(arn)).filter(is_ours) {
                (*ours, *own) = (true, found.clone());
                own.retain(|key, _| {
                    ![tags::INSTALLATION, tags::LOAD_BALANCER, tags::OIDC_CLIENT].contains(&key.as_str())
                });
            }
        }
        for (arn, client) in oidc_clients(&mut listeners) {
            client.fingerprint = shown.get(arn).and_then(|it| it.get(tags::OIDC_CLIENT)).cloned().unwrap_or_default();
        }
        Ok(listeners)
    }

    async fn listener(&self, shown: &sdk::Listener, held: Option<&LoadBalancer>) -> Result<(u16, Listener)> {
        // Berth makes no QUIC listener, and someone else's must not keep the rest from being read.
        let protocol = || shown.protocol()?.as_str().replace("QUIC", "UDP").parse::<Protocol>().ok();
        let basics = || Some((shown.listener_arn()?, shown.port?.try_into().ok()?, protocol()?));
        let (arn, port, protocol) =
            basics().ok_or_else(|| Failure::incomplete("DescribeListeners", "an ARN, a port or a known protocol"))?;
        let arn = Arn::from(arn);
        let held = held.and_then(|held| held.listeners.get(&port)).filter(|held| held.arn == arn);
        let (tls, certificates) = match protocol.is_secure() {
            false => (None, BTreeSet::new()),
            true => {
                let first = shown.certificates().first().and_then(|first| first.certificate_arn());
                let first = first.ok_or_else(|| Failure::incomplete("DescribeListeners", "the default certificate"))?;
                let (default_certificate, others) = self.listener_certificates(&arn, &first.into(), held).await?;
                let (policy, mutual) = (shown.ssl_policy.clone().unwrap_or_default(), elb::mutual_tls(shown));
                let alpn = shown.alpn_policy().first().filter(|policy| *policy != elb::NO_ALPN).cloned();
                (Some(Tls { policy, default_certificate, mutual, alpn }), others)
            }
        };
        let mut default_action = actions::read(shown.default_actions(), &[], &self.shared.installation);
        if let (Action::Forward(forward), false) = (&mut default_action, protocol.is_http()) {
            forward.stickiness_seconds = forward.stickiness_seconds.and(Some(STICKY_FLOWS));
        }
        let spec = ListenerSpec { protocol, tls, default_action };
        Ok((
            port,
            Listener {
                rules: self.rules(&arn, protocol, held).await?,
                arn,
                ours: false,
                tags: Pairs::new(),
                spec,
                certificates,
            },
        ))
    }

    /// The default, and those added beside it. `presumed` is the default unless the reply marks one.
    pub(crate) async fn listener_certificates(
        &self,
        listener: &Arn,
        presumed: &Arn,
        held: Option<&Listener>,
    ) -> Result<(Arn, BTreeSet<Arn>)> {
        let request = self.aws.sdk.elb.describe_listener_certificates().listener_arn(listener.as_str());
        let known = held.map(|held| held.certificates.iter().chain([presumed]).map(Arn::to_string).collect::<Ids>());
        let shown = self.aws.list_confirmed(request, known.as_ref()).await?;
        let mut all: Vec<_> =
            shown.iter().filter_map(|it| Some((Arn::from(it.certificate_arn()?), it.is_default))).collect();
        let marked = all.iter().position(|(_, is_default)| *is_default == Some(true));
        let default = marked.or_else(|| all.iter().position(|(arn, _)| arn == presumed));
        let default = default.ok_or_else(|| Failure::incomplete("DescribeListenerCertificates", "the default"))?;
        Ok((all.swap_remove(default).0, all.into_iter().map(|(arn, _)| arn).collect()))
    }

    async fn rules(&self, listener: &Arn, protocol: Protocol, held: Option<&Listener>) -> Result<BTreeMap<u16, Rule>> {
        let request = self.aws.sdk.elb.describe_rules().listener_arn(listener.as_str()).page_size(PAGE_SIZE);
        let known = held.map(|held| held.rules.values().map(|rule| rule.arn.to_string()).collect::<Ids>());
        // A network load balancer has no rules to lose.
        let known = known.or((!protocol.is_http()).then(Ids::new));
        let shown = self.aws.list_confirmed(request, known.as_ref()).await?;
        if protocol.is_http() && !shown.iter().any(|rule| rule.is_default == Some(true)) {
            return Err(Failure::incomplete("DescribeRules", "the default rule"));
        }
        let rules = shown.iter().filter_map(|rule| {
            let matcher = conditions::read(rule.conditions());
            let action = actions::read(rule.actions(), rule.transforms(), &self.shared.installation);
            Some((
                rule.priority()?.parse().ok()?,
                Rule { arn: rule.rule_arn()?.into(), ours: false, tags: Pairs::new(), matcher, action },
            ))
        });
        Ok(rules.collect())
    }
}

/// The ARN, the `ours` and the tags of every listener and rule.
fn marks(listeners: &mut BTreeMap<u16, Listener>) -> impl Iterator<Item = (&Arn, &mut bool, &mut Pairs)> {
    listeners.values_mut().flat_map(|Listener { arn, ours, tags, rules, .. }| {
        rules.values_mut().map(|rule| (&rule.arn, &mut rule.ours, &mut rule.tags)).chain([(&*arn, ours, tags)])
    })
}

/// The client of each OIDC action, with the ARN of its listener or rule.
fn oidc_clients(listeners: &mut BTreeMap<u16, Listener>) -> impl Iterator<Item = (&Arn, &mut OidcClient)> {
    let all = listeners.values_mut().flat_map(|Listener { arn, spec, rules, .. }| {
        rules.values_mut().map(|rule| (&rule.arn, &mut rule.action)).chain([(&*arn, &mut spec.default_action)])
    });
    all.filter_map(|(arn, action)| {
        let Action::Gated(gate, _) = action else { return None };
        if let Gate::Oidc(_, client) = &mut **gate { Some((arn, client)) } else { None }
    })
}
