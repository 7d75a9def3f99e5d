//! Writes listener rules.

use std::collections::BTreeMap;

use aws_sdk_elasticloadbalancingv2::types::RulePriorityPair;
use berth_core::model::{Action, Arn, Listener, Matcher, Pairs, Rule};

use super::Writer;
use super::secrets::fingerprint_tag;
use crate::failure::{Failure, Result};
use crate::shapes::{actions, conditions};

pub(super) fn own_rule(call: &'static str, listener: &Listener, priority: u16) -> Result<Arn> {
    match listener.rules.get(&priority) {
        Some(rule) if rule.ours => Ok(rule.arn.clone()),
        Some(_) => Err(Failure::not_ours(call, format!("the rule with priority {priority}"))),
        None => Err(Failure::stale(call, format!("there is no rule with priority {priority}"))),
    }
}

impl Writer<'_> {
    fn store_rule(self, port: u16, priority: u16, arn: Arn, matcher: &Matcher, action: &Action, tags: Pairs) {
        let rule = Rule { arn, ours: true, tags, matcher: Some(matcher.clone()), action: action.clone() };
        self.edit_listener(port, |listener| drop(listener.rules.insert(priority, rule)));
    }

    pub(super) async fn create_rule(
        self,
        port: u16,
        priority: u16,
        matcher: &Matcher,
        action: &Action,
        tags: &Pairs,
    ) -> Result<()> {
        const CALL: &str = "CreateRule";
        let request = (self.elb().create_rule())
            .listener_arn(self.listener(CALL, port)?.arn.as_str())
            .priority(priority.into())
            .set_conditions(conditions::write(matcher))
            .set_transforms(actions::transforms(action))
            .set_actions(self.actions(CALL, action)?)
            .set_tags(self.owned(&tags.clone().into_iter().chain(fingerprint_tag(action)).collect()));
        let reply = self.account.send(request).await?;
        let arn = reply.rules().first().and_then(|rule| rule.rule_arn());
        let arn = arn.ok_or_else(|| Failure::incomplete(CALL, "the rule"))?;
        self.account.state().recent.created(arn);
        self.store_rule(port, priority, arn.into(), matcher, action, tags.clone());
        Ok(())
    }

    pub(super) async fn modify_rule(self, port: u16, priority: u16, matcher: &Matcher, action: &Action) -> Result<()> {
        const CALL: &str = "ModifyRule";
        let listener = self.listener(CALL, port)?;
        let arn = own_rule(CALL, &listener, priority)?;
        let transforms = actions::transforms(action);
        // AWS keeps the transforms that a call does not mention.
        let has_some = |old: &Rule| old.action == Action::Other || actions::transforms(&old.action).is_some();
        let reset = transforms.is_none() && listener.rules.get(&priority).is_some_and(has_some);
        let request = (self.elb().modify_rule())
            .rule_arn(arn.as_str())
            .set_conditions(conditions::write(matcher))
            .set_transforms(transforms)
            .set_reset_transforms(reset.then_some(true))
            .set_actions(self.actions(CALL, action)?);
        let old = listener.rules.get(&priority).map_or(&Action::Other, |old| &old.action);
        self.with_fingerprint(&arn, old, action, async { self.account.send(request).await.map(drop) }).await?;
        let tags = listener.rules.get(&priority).map(|rule| rule.tags.clone()).unwrap_or_default();
        self.store_rule(port, priority, arn, matcher, action, tags);
        Ok(())
    }

    pub(super) async fn delete_rule(self, port: u16, priority: u16) -> Result<()> {
        const CALL: &str = "DeleteRule";
        let listener = self.listener(CALL, port).ok().filter(|listener| listener.rules.contains_key(&priority));
        let Some(listener) = listener else { return Ok(()) };
        let arn = own_rule(CALL, &listener, priority)?;
        self.account.delete(arn.as_str(), self.elb().delete_rule().rule_arn(arn.as_str())).await?;
        self.edit_listener(port, |listener| drop(listener.rules.remove(&priority)));
        Ok(())
    }

    pub(super) async fn set_priorities(self, port: u16, moves: &BTreeMap<u16, u16>) -> Result<()> {
        const CALL: &str = "SetRulePriorities";
        let listener = self.listener(CALL, port)?;
        let mut request = self.elb().set_rule_priorities();
        for (&from, &to) in moves {
            let pair = RulePriorityPair::builder().rule_arn(own_rule(CALL, &listener, from)?.as_str());
            request = request.rule_priorities(pair.priority(to.into()).build());
        }
        self.account.send(request).await?;
        self.edit_listener(port, |listener| {
            let moved: Vec<_> =
                moves.iter().filter_map(|(from, to)| Some((*to, listener.rules.remove(from)?))).collect();
            listener.rules.extend(moved);
        });
        Ok(())
    }
}
