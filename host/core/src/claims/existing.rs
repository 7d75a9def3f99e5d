//! Target groups that someone else made: whether a claim may forward to them, and which they are.

use std::collections::BTreeMap;

use super::Problem;
use crate::model::{Arn, Config, Destination, Known, Snapshot, TargetGroupName};

/// The names to look up, each with its ARN where a claim states that.
pub(crate) type TargetGroupsToFind = BTreeMap<TargetGroupName, Option<Arn>>;

pub(super) struct Resolver<'a> {
    pub snapshot: &'a Snapshot,
    pub namespace: &'a str,
    /// What the claim has been given so far.
    pub earlier: Option<&'a Config>,
}

impl Resolver<'_> {
    /// Puts an ARN that is known to exist in the place of each name or ARN as written.
    pub fn resolve(&self, config: &mut Config, lookups: &mut TargetGroupsToFind) -> Result<(), Problem> {
        config.existing_target_groups().try_for_each(|written| self.check(written.target_group_name()))?;
        for written in config.existing_target_groups() {
            let stated = lookups.entry(written.target_group_name().into()).or_default();
            *stated = stated.take().or_else(|| written.is_target_group().then(|| written.clone()));
        }
        let routed = config.routes.iter_mut().map(|route| &mut route.backend).chain(&mut config.default_backend);
        for destination in routed.chain(config.relays.iter_mut().map(|relay| &mut relay.to)) {
            let Destination::Split { split } = destination else { continue };
            for share in &mut split.target_groups {
                share.to = self.find(&share.to)?;
            }
        }
        Ok(())
    }

    fn check(&self, name: &str) -> Result<(), Problem> {
        let Self { snapshot, namespace, .. } = self;
        let is_held = snapshot.inventory.holdings.values().any(|held| held.target_groups.contains_key(name));
        let why = if is_held || snapshot.installation.may_have_named(name) {
            "it is one of Berth's own; name its Service instead".to_owned()
        } else if !snapshot.options.allowed_target_groups.iter().any(|entry| entry.allows(namespace, name)) {
            format!("the operator can allow it with --allow-target-group {namespace}={name}")
        } else {
            return Ok(());
        };
        Err(Problem::new("TargetGroupNotAllowed", format!("it may not forward to the target group {name}: {why}")))
    }

    fn find(&self, written: &Arn) -> Result<Arn, Problem> {
        let name = written.target_group_name();
        let is_it = |arn: &Arn| arn == written || (!written.is_target_group() && arn.target_group_name() == name);
        let earlier = self.earlier.into_iter().flat_map(Config::existing_target_groups).find(|arn| is_it(arn));
        let why = match (self.snapshot.inventory.existing_target_groups.get(name), earlier) {
            (Some(Known::Known(Some(arn))), _) if is_it(arn) => return Ok(arn.clone()),
            (Some(Known::Known(_)), _) => "does not exist in this account and region".to_owned(),
            (_, Some(arn)) => return Ok(arn.clone()),
            (Some(Known::Unknown(cause)), None) => format!("cannot be looked up: {cause}"),
            (None, None) => "is being looked up".to_owned(),
        };
        Err(Problem::new("WaitingForTargetGroup", format!("the target group {written} {why}")))
    }
}
