//! Reads one load balancer's holdings, for a sweep or on their own, and merges them into the inventory.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_core::model::{
    Arn, Holdings, LoadBalancer, LoadBalancerId, LoadBalancerState, Pairs, TargetGroup, TargetGroupName, tags,
};
use tokio::time::Instant;

use crate::account::Account;
use crate::failure::{Failure, Result};
use crate::recent::{Recent, entry};
use crate::state::{Began, Lead, State};

const LONGEST_WAIT: Duration = Duration::from_secs(60);
const BEING_ADOPTED: &str = "its adoption has not ended; if `berth adopt --apply` was cut short, run it again";

/// What the region's lists showed of one load balancer's resources.
#[derive(Default)]
pub(crate) struct Listed {
    pub load_balancers: Vec<LoadBalancer>,
    pub target_groups: BTreeMap<TargetGroupName, TargetGroup>,
    /// The target groups that are attached to it, and whose tags are still to be read.
    pub attached: Vec<(TargetGroupName, TargetGroup)>,
    /// The first sweep listed it, and left it for later.
    pub is_first: bool,
}

impl Listed {
    fn leads(&self) -> Vec<Lead> {
        let load_balancers = self.load_balancers.iter().map(|listed| Lead::LoadBalancer(listed.name.clone()));
        let target_groups = self.target_groups.keys().chain(self.attached.iter().map(|(name, _)| name));
        load_balancers.chain(target_groups.map(|name| Lead::TargetGroup(name.to_string()))).collect()
    }
}

impl Account {
    /// Reads them without the region's lists.
    pub(crate) async fn reread_holdings(&self, id: LoadBalancerId) -> Result<()> {
        let listed = self.state().lane(&id).listed.take();
        let (listed, began) = listed.unwrap_or_else(|| (Listed::default(), self.state().begin_read()));
        self.read_holdings(id, listed, began).await
    }

    /// Unless this succeeds with no write in between, the holdings stay as they are and become due again.
    pub(super) async fn read_holdings(&self, id: LoadBalancerId, listed: Listed, began: Began) -> Result<()> {
        let leads = listed.leads();
        let (recorded, outdated) = {
            let state = self.state();
            (state.recorded(&id).cloned(), state.is_outdated(&id, began))
        };
        let read = if outdated { Ok(None) } else { self.fetch(&id, listed, recorded.as_ref(), began).await.map(Some) };

        let poll = self.shared.settings.poll_interval;
        let state = &mut *self.state();
        match read {
            Ok(Some(read))
                if !state.is_outdated(&id, began) && covers(&read, recorded.as_ref(), state.recorded(&id)) =>
            {
                commit(state, &id, read, began.at);
                if !state.lane(&id).leads.is_empty() || state.holdings(&id).unknown.is_some() {
                    state.read_again(&id, Instant::now() + poll);
                }
                Ok(())
            }
            Ok(_) => {
                state.follow(&id, leads);
                state.read_again(&id, Instant::now() + poll);
                Ok(())
            }
            Err(failure) => {
                tracing::warn!(load_balancer = %id, %failure, "cannot read what AWS holds");
                state.follow(&id, leads);
                postpone(state, &id, &failure, poll);
                Err(failure)
            }
        }
    }

    async fn fetch(
        &self,
        id: &LoadBalancerId,
        listed: Listed,
        recorded: Option<&Arn>,
        began: Began,
    ) -> Result<Holdings> {
        let (held, leads) = {
            let mut state = self.state();
            (state.holdings(id), state.lane(id).leads.keys().cloned().collect::<Vec<_>>())
        };
        let (mut load_balancer_names, mut target_group_names) = (Vec::new(), BTreeSet::new());
        for lead in leads {
            match lead {
                Lead::LoadBalancer(name) => load_balancer_names.push(name),
                Lead::TargetGroup(name) => drop(target_group_names.insert(TargetGroupName::from(name))),
            }
        }

        let mut expected: Vec<_> =
            recorded.into_iter().chain(held.load_balancer.as_ref().map(|it| &it.arn)).cloned().collect();
        expected.dedup();
        let mut load_balancer = self.find(id, listed.load_balancers, &expected, load_balancer_names, began).await?;
        let is_tagged = |key| load_balancer.as_ref().is_some_and(|found| found.tags.contains_key(key));
        let is_adopted = is_tagged(tags::ADOPTED_FROM);
        if is_tagged(tags::ADOPTING) {
            return Ok(Holdings { load_balancer, unknown: Some(BEING_ADOPTED.to_owned()), ..Holdings::default() });
        }
        // Its adoption may have ended only now, and has changed security groups too.
        let is_news = held.unknown.is_some() || held.load_balancer.is_none();
        if is_adopted && is_news && !listed.is_first && self.inventory().region.get().is_ok() {
            self.read_security_groups().await?;
        }
        if let Some(found) = &mut load_balancer {
            let before = held.load_balancer.as_ref().filter(|before| before.arn == found.arn);
            found.deletion_protection = self.aws.deletion_protection(&found.arn).await?;
            found.listeners = self.listeners(&found.arn, before, began.at).await?;
        }

        let actions = || load_balancer.iter().flat_map(LoadBalancer::actions);
        let others = actions().flat_map(|action| action.existing_target_groups()).filter(|_| is_adopted);
        target_group_names.extend(others.map(|arn| arn.target_group_name().into()));
        let adopted = self.state().interests().adopted_target_groups.clone();
        target_group_names.extend(adopted.into_iter().filter(|(owner, _)| owner == id).map(|(_, name)| name));
        let in_use = actions().flat_map(|action| action.target_groups());
        target_group_names
            .extend(in_use.filter(|name| self.shared.installation.may_have_named(name.as_str())).cloned());
        target_group_names.extend(held.target_groups.keys().cloned());
        let mut target_groups = listed.target_groups;
        for (name, _) in &listed.attached {
            target_group_names.remove(name);
        }
        let omitted = target_group_names.iter().filter(|name| !target_groups.contains_key(*name));
        let mut found = self.aws.target_groups_by_name(omitted.map(ToString::to_string).collect()).await?;
        found.extend(listed.attached);
        let found = self.aws.tagged(found).await?;
        target_groups.extend(found.into_iter().filter(|(_, group)| self.belongs_to(id, &group.tags)));
        let turn = {
            let mut state = self.state();
            let lane = state.lane(id);
            lane.turn = lane.turn.wrapping_add(1);
            lane.turn
        };
        self.aws.fill_target_attributes(&mut target_groups, &held, turn).await;
        load_balancer.iter_mut().filter(|_| is_adopted).for_each(|found| found.recognise(&target_groups));
        Ok(Holdings { load_balancer, target_groups, unknown: None })
    }

    pub(crate) fn belongs_to(&self, id: &LoadBalancerId, tags: &Pairs) -> bool {
        tags::owner(&self.shared.installation, tags).as_ref() == Some(id)
    }

    /// The load balancer with this id's tags. Of several, the earliest in `expected` wins.
    async fn find(
        &self,
        id: &LoadBalancerId,
        mut ours: Vec<LoadBalancer>,
        expected: &[Arn],
        mut names: Vec<String>,
        began: Began,
    ) -> Result<Option<LoadBalancer>> {
        let omitted: Vec<_> = expected.iter().filter(|arn| !ours.iter().any(|it| it.arn == **arn)).cloned().collect();
        let mut found = self.aws.load_balancers_by_arn(&omitted).await?;
        names.retain(|name| !ours.iter().chain(&found).any(|it| it.name == *name));
        found.extend(self.aws.load_balancers_by_name(names).await?);
        ours.extend(self.aws.tagged(found).await?.into_iter().filter(|it| self.belongs_to(id, &it.tags)));

        ours.retain(|it| !self.state().recent.is_gone(it.arn.as_str(), began.at));
        ours.sort_by_key(|it| (expected.iter().position(|arn| *arn == it.arn).unwrap_or(usize::MAX), it.arn.clone()));
        for twin in ours.iter().skip(1) {
            tracing::warn!(load_balancer = %id, arn = %twin.arn, "an unused load balancer has the same tags");
        }
        Ok(ours.into_iter().next())
    }

    /// Notices when new load balancers become active.
    pub(crate) async fn poll_provisioning(&self) -> Result<()> {
        let (began, waiting) = (Instant::now(), provisioning(&self.state()));
        let arns: Vec<_> = waiting.iter().map(|(_, arn)| arn.clone()).collect();
        let shown = self.aws.load_balancers_by_arn(&arns).await?;
        let mut state = self.state();
        for (id, arn) in waiting {
            match shown.iter().find(|shown| shown.arn == arn) {
                Some(shown) if shown.state == LoadBalancerState::Provisioning => {}
                Some(shown) => state.edit_holdings(&id, |holdings| {
                    if let Some(held) = holdings.load_balancer.as_mut().filter(|held| held.arn == arn) {
                        held.state = shown.state;
                    }
                }),
                None if state.recent.is_new(arn.as_str(), began) => {}
                None => state.read_again(&id, began),
            }
        }
        Ok(())
    }
}

pub(crate) fn provisioning(state: &State) -> Vec<(LoadBalancerId, Arn)> {
    let all = state.inventory().holdings.iter().filter_map(|(id, held)| Some((id, held.load_balancer.as_ref()?)));
    all.filter(|(_, it)| it.state == LoadBalancerState::Provisioning)
        .map(|(id, it)| (id.clone(), it.arn.clone()))
        .collect()
}

/// Whether a read that looked for one recorded ARN answers for the one that is recorded now.
fn covers(read: &Holdings, looked_for: Option<&Arn>, recorded: Option<&Arn>) -> bool {
    recorded.is_none() || recorded == looked_for || recorded == read.load_balancer.as_ref().map(|found| &found.arn)
}

fn postpone(state: &mut State, id: &LoadBalancerId, failure: &Failure, poll: Duration) {
    if state.inventory().holdings.get(id).is_none_or(|held| held.unknown.is_some()) {
        state.edit_holdings(id, |held| held.unknown = Some(failure.to_string()));
    }
    let lane = state.lane(id);
    let wait = poll.saturating_mul(2_u32.saturating_pow(lane.failed_reads)).min(LONGEST_WAIT);
    lane.failed_reads = lane.failed_reads.saturating_add(1);
    lane.due = None;
    state.read_again(id, Instant::now() + wait);
}

fn commit(state: &mut State, id: &LoadBalancerId, mut read: Holdings, began: Instant) {
    let held = state.holdings(id);
    let recent = &mut state.recent;
    read.target_groups =
        recent.settle(read.target_groups, held.target_groups.clone(), began, |(_, it)| it.arn.to_string());
    match (&mut read.load_balancer, &held.load_balancer) {
        (Some(shown), Some(held)) if shown.arn == held.arn => settle(recent, shown, held, began),
        (None, Some(held)) if recent.is_new(held.arn.as_str(), began) => read.load_balancer = Some(held.clone()),
        _ => {}
    }

    state.outdate_reads(id);
    let lane = state.lane(id);
    (lane.due, lane.failed_reads, lane.listed) = (None, 0, None);
    lane.leads.retain(|lead, until| {
        let found = match lead {
            Lead::LoadBalancer(name) => read.load_balancer.as_ref().is_some_and(|found| found.name == *name),
            Lead::TargetGroup(name) => read.target_groups.contains_key(name.as_str()),
        };
        !found && began < *until
    });
    state.verified(id);
    state.edit_holdings(id, |holdings| *holdings = read);
}

/// Corrects a load balancer that was read by what has just been written to it.
fn settle(recent: &mut Recent, shown: &mut LoadBalancer, held: &LoadBalancer, began: Instant) {
    recent.sighted(shown.arn.as_str(), began);
    if shown.state == LoadBalancerState::Provisioning {
        shown.state = held.state;
    }
    for listener in shown.listeners.values_mut() {
        let Some(before) = held.listeners.values().find(|before| before.arn == listener.arn) else { continue };
        let (rules, certificates) = (std::mem::take(&mut listener.rules), std::mem::take(&mut listener.certificates));
        listener.rules = recent.settle(rules, before.rules.clone(), began, |(_, rule)| rule.arn.to_string());
        listener.certificates =
            recent.settle(certificates, before.certificates.clone(), began, |it| entry(&before.arn, it));
    }
    let listeners = std::mem::take(&mut shown.listeners);
    shown.listeners = recent.settle(listeners, held.listeners.clone(), began, |(_, it)| it.arn.to_string());
}
