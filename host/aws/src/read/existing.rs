//! Looks up the target groups of others that claims forward to. Berth does nothing else with them.

use std::time::Duration;

use aws_sdk_elasticloadbalancingv2::types as sdk;
use berth_core::model::{Arn, Known, TargetGroupName};

use crate::account::Account;
use crate::failure::Result;
use crate::state::State;

impl Account {
    /// Makes no call where none is wanted. After a failure, what was known stays.
    pub(crate) async fn read_existing_target_groups(&self) -> Result<()> {
        let names = self.state().interests().existing_target_groups.clone();
        let request = |names| self.aws.sdk.elb.describe_target_groups().set_names(names);
        let read = self.aws.existing(names.iter().map(ToString::to_string).collect(), request).await;
        let mut state = self.state();
        let outcome = |name: &TargetGroupName| match (&read, state.inventory().existing_target_groups.get(name)) {
            (Ok(shown), _) => Known::Known(arn_of(shown, name)),
            (Err(_), Some(known @ Known::Known(_))) => known.clone(),
            (Err(failure), _) => Known::Unknown(failure.to_string()),
        };
        let found = names.iter().map(|name| (name.clone(), outcome(name))).collect();
        state.set_existing_target_groups(found);
        read.map(drop)
    }

    /// A new name is looked up at once, and one that is missing as often as a certificate that is awaited.
    pub(crate) fn existing_target_group_interval(&self, state: &State) -> Option<Duration> {
        let settings = &self.shared.settings;
        let interval = |name: &TargetGroupName| match state.inventory().existing_target_groups.get(name) {
            None => Duration::ZERO,
            Some(Known::Known(Some(_))) => settings.sweep_interval,
            Some(_) => settings.awaited_interval,
        };
        state.interests().existing_target_groups.iter().map(interval).min()
    }
}

fn arn_of(shown: &[sdk::TargetGroup], name: &TargetGroupName) -> Option<Arn> {
    let found = shown.iter().find(|group| group.target_group_name() == Some(name.as_str()))?;
    found.target_group_arn().map(Arn::from)
}
