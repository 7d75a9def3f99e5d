//! Reads the attributes of the target groups on which Berth has set some. Each takes a call of its own.

use std::collections::BTreeMap;

use berth_core::model::{Arn, Holdings, Pairs, TargetGroup, TargetGroupName, tags};

use crate::client::Aws;
use crate::failure::Result;

/// How many groups of one load balancer are read in one turn, only to find what others have changed.
const CHECKS_PER_TURN: usize = 5;

impl Aws {
    pub(super) async fn target_attributes(&self, group: &Arn) -> Result<Pairs> {
        let reply = self.send(self.sdk.elb.describe_target_group_attributes().target_group_arn(group.as_str())).await?;
        let all = reply.attributes.into_iter().flatten();
        Ok(all.filter_map(|one| Some((one.key?, one.value.unwrap_or_default()))).collect())
    }

    /// A read that fails holds nothing else up. What was known stays, and the planner writes what is not known.
    pub(super) async fn fill_target_attributes(
        &self,
        groups: &mut BTreeMap<TargetGroupName, TargetGroup>,
        held: &Holdings,
        turn: usize,
    ) {
        let tuned: Vec<_> = groups.iter_mut().filter(|(_, group)| group.tags.contains_key(tags::ATTRIBUTES)).collect();
        let turns = tuned.len().div_ceil(CHECKS_PER_TURN);
        for (index, (name, group)) in tuned.into_iter().enumerate() {
            let before = held.target_groups.get(name).filter(|before| before.arn == group.arn);
            let known = before.map(|before| before.attributes.clone()).unwrap_or_default();
            if !known.is_empty() && held.unknown.is_none() && index % turns != turn % turns {
                group.attributes = known;
                continue;
            }
            group.attributes = match self.target_attributes(&group.arn).await {
                Ok(attributes) => attributes,
                Err(failure) => {
                    tracing::warn!(target_group = %name, %failure, "cannot read its attributes; what was known stays");
                    known
                }
            };
        }
    }
}
