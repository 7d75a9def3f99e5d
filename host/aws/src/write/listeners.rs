//! Writes listeners and their certificates.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_elasticloadbalancingv2::types as sdk;
use berth_core::model::{Action, Arn, Listener, ListenerSpec, MutualMode, Pairs};

use super::Writer;
use crate::failure::{Cause, Failure, Result, found};
use crate::recent::entry;
use crate::shapes::{actions, elb};

impl Writer<'_> {
    pub(super) fn listener(self, call: &'static str, port: u16) -> Result<Listener> {
        let listener = self.holdings().load_balancer.as_ref().and_then(|held| held.listeners.get(&port)).cloned();
        listener.ok_or_else(|| Failure::stale(call, format!("there is no listener on port {port}")))
    }

    pub(super) fn own_listener(self, call: &'static str, port: u16) -> Result<Listener> {
        let listener = self.listener(call, port)?;
        if listener.ours { Ok(listener) } else { Err(Failure::not_ours(call, format!("the listener on port {port}"))) }
    }

    pub(super) fn edit_listener(self, port: u16, edit: impl FnOnce(&mut Listener)) {
        self.edit_load_balancer(|held| held.listeners.get_mut(&port).map_or((), edit));
    }

    pub(super) fn actions(self, call: &'static str, action: &Action) -> Result<Option<Vec<sdk::Action>>> {
        actions::write(action, &self.holdings().target_groups).map(Some).map_err(|reason| Failure::stale(call, reason))
    }

    pub(super) fn owned(self, tags: &Pairs) -> Option<Vec<sdk::Tag>> {
        elb::tags(&self.account.owned(Some(self.id), tags))
    }

    pub(super) async fn create_listener(self, port: u16, spec: &ListenerSpec, tags: &Pairs) -> Result<()> {
        const CALL: &str = "CreateListener";
        if self.listener(CALL, port).is_ok() {
            return Err(Failure::stale(CALL, format!("there is a listener on port {port} already")));
        }
        let mutual = spec.tls.as_ref().map(|tls| &tls.mutual).filter(|mutual| mutual.mode != MutualMode::Off);
        let request = (self.elb().create_listener())
            .load_balancer_arn(self.load_balancer_arn(CALL)?.as_str())
            .port(port.into())
            .protocol(spec.protocol.as_str().into())
            .set_ssl_policy(spec.tls.as_ref().map(|tls| tls.policy.clone()))
            .set_certificates(spec.tls.as_ref().map(|tls| vec![elb::certificate(&tls.default_certificate)]))
            .set_mutual_authentication(mutual.map(elb::mutual_authentication))
            .set_alpn_policy(spec.tls.as_ref().and_then(|tls| Some(vec![tls.alpn.clone()?])))
            .set_default_actions(self.actions(CALL, &spec.default_action)?)
            .set_tags(self.owned(tags));
        let reply = self.account.send(request).await?;
        let arn = reply.listeners().first().and_then(|listener| listener.listener_arn());
        let arn = Arn::from(arn.ok_or_else(|| Failure::incomplete(CALL, "the listener"))?);

        // AWS returns a listener that has the same port and settings, whoever made it. One that no read can see yet
        // was made just now.
        let shown = self.account.aws.tags(std::slice::from_ref(&arn)).await;
        let shown = shown.map_err(Failure::after_a_write)?;
        if shown.get(&arn).is_some_and(|tags| !self.account.belongs_to(self.id, tags)) {
            let failure = Failure::not_ours(CALL, format!("the existing listener on port {port}"));
            return Err(Failure { cause: Cause::Stale, ..failure });
        }
        self.account.state().recent.created(arn.as_str());
        let listener = Listener {
            arn,
            ours: true,
            tags: tags.clone(),
            spec: spec.clone(),
            certificates: BTreeSet::new(),
            rules: BTreeMap::new(),
        };
        self.edit_load_balancer(|held| drop(held.listeners.insert(port, listener)));
        Ok(())
    }

    /// Sends only what differs, since naming even an unchanged certificate can reset the others.
    pub(super) async fn modify_listener(self, port: u16, spec: &ListenerSpec) -> Result<()> {
        const CALL: &str = "ModifyListener";
        let Listener { arn, spec: old, certificates, .. } = self.own_listener(CALL, port)?;
        let (old_tls, tls) = (old.tls.as_ref(), spec.tls.as_ref());
        let policy = tls.map(|tls| &tls.policy).filter(|new| old_tls.is_none_or(|old| old.policy != **new));
        let default = tls.map(|tls| &tls.default_certificate);
        let default = default.filter(|new| old_tls.is_none_or(|old| old.default_certificate != **new));
        let old_mutual = old_tls.map(|tls| tls.mutual.clone()).unwrap_or_default();
        let mutual = tls.map(|tls| &tls.mutual).filter(|new| **new != old_mutual);
        let alpn = tls.map(|tls| tls.alpn.as_deref()).filter(|new| *new != old_tls.and_then(|old| old.alpn.as_deref()));
        let mut request = (self.elb().modify_listener())
            .listener_arn(arn.as_str())
            .set_protocol((old.protocol != spec.protocol).then(|| spec.protocol.as_str().into()))
            .set_ssl_policy(policy.cloned())
            .set_alpn_policy(alpn.map(|policy| vec![policy.unwrap_or(elb::NO_ALPN).to_owned()]))
            .set_mutual_authentication(mutual.map(elb::mutual_authentication))
            .set_certificates(default.map(|arn| vec![elb::certificate(arn)]));
        if old.default_action != spec.default_action {
            request = request.set_default_actions(self.actions(CALL, &spec.default_action)?);
        }
        let write = async { self.account.send(request).await.map(drop) };
        self.with_fingerprint(&arn, &old.default_action, &spec.default_action, write).await?;
        self.edit_listener(port, |listener| listener.spec = spec.clone());

        let remaining = match (tls, default) {
            (Some(_), None) => return Ok(()),
            (None, _) => Ok(BTreeSet::new()),
            (Some(_), Some(default)) => {
                self.account.listener_certificates(&arn, default, None).await.map(|(_, rest)| rest)
            }
        };
        certificates.iter().for_each(|certificate| self.account.state().recent.forget(&entry(&arn, certificate)));
        let remaining = remaining.map_err(Failure::after_a_write)?;
        self.edit_listener(port, |listener| listener.certificates = remaining);
        Ok(())
    }

    pub(super) async fn delete_listener(self, port: u16) -> Result<()> {
        const CALL: &str = "DeleteListener";
        if self.listener(CALL, port).is_ok() {
            let arn = self.own_listener(CALL, port)?.arn;
            self.account.delete(arn.as_str(), self.elb().delete_listener().listener_arn(arn.as_str())).await?;
            self.edit_load_balancer(|held| drop(held.listeners.remove(&port)));
        }
        Ok(())
    }

    pub(super) async fn add_certificate(self, port: u16, certificate: &Arn) -> Result<()> {
        let arn = self.own_listener("AddListenerCertificates", port)?.arn;
        let key = entry(&arn, certificate);
        self.account.state().recent.forget(&key);
        let request = self.elb().add_listener_certificates().listener_arn(arn.as_str());
        self.account.send_about(arn.as_str(), request.certificates(elb::certificate(certificate))).await?;
        self.account.state().recent.created(&key);
        self.edit_listener(port, |listener| listener.certificates.extend([certificate.clone()]));
        Ok(())
    }

    pub(super) async fn remove_certificate(self, port: u16, certificate: &Arn) -> Result<()> {
        const CALL: &str = "RemoveListenerCertificates";
        if !self.listener(CALL, port).is_ok_and(|listener| listener.certificates.contains(certificate)) {
            return Ok(());
        }
        let arn = self.own_listener(CALL, port)?.arn;
        let key = entry(&arn, certificate);
        self.account.state().recent.forget(&key);
        let request = self.elb().remove_listener_certificates().listener_arn(arn.as_str());
        if found(self.account.send_about(arn.as_str(), request.certificates(elb::certificate(certificate))).await)?
            .is_none()
        {
            self.account.state().doubt(self.id, format!("the listener on port {port} is gone"));
        }
        self.account.state().recent.deleted(&key);
        self.edit_listener(port, |listener| listener.certificates.retain(|held| held != certificate));
        Ok(())
    }
}
