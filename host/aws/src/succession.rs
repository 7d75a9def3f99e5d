//! The inventory of a replica that stands by, and what is left of it when that replica takes over.
//!
//! The leader's writes do not show in it. All that is quick to read is forgotten at a takeover, as at a restart.
//! Holdings take many calls each, so they stay as [`Inventory::inherited`], and are read as they are needed.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_core::model::{Arn, Inventory, LoadBalancerId, NOT_READ_YET, Region, tags};
use tokio::time::Instant;

use crate::account::Account;
use crate::failure::Result;
use crate::read::PAGE_SIZE;
use crate::shapes::elb;
use crate::state::{Lead, State};

/// How many poll intervals a standby lets pass before it reads what the leader is changing. The two share AWS's rate
/// limits.
const FOLLOWING_DISTANCE: u32 = 15;

#[derive(Clone, Default)]
pub(crate) enum Succession {
    /// Every write since the first read has been ours.
    #[default]
    Settled,
    StandingBy,
    /// Holds what others have in the region, which the last leader cannot have changed.
    TakingStock(Arc<Region>),
}

impl State {
    /// Whether another replica may have written to this load balancer since it was read.
    pub fn is_second_hand(&self, load_balancer: &Arn) -> bool {
        let Inventory { inherited, holdings, .. } = self.inventory();
        let mut held = inherited.iter().filter_map(|id| holdings.get(id)?.load_balancer.as_ref());
        matches!(self.succession, Succession::StandingBy) || held.any(|held| held.arn == *load_balancer)
    }
}

impl Account {
    /// Says that another replica is writing, until [`Self::take_over`].
    pub fn stand_by(&self) {
        self.state().succession = Succession::StandingBy;
    }

    /// Has these holdings read in a while, if the account stands by.
    pub fn follow_leader<'a>(&self, changing: impl IntoIterator<Item = &'a LoadBalancerId>) {
        let (mut state, at) = (self.state(), Instant::now() + self.shared.settings.poll_interval * FOLLOWING_DISTANCE);
        if matches!(state.succession, Succession::StandingBy) {
            changing.into_iter().for_each(|id| state.read_again(id, at));
        }
    }

    /// No read may be under way: drop [`Self::watch`] before, and start it again after.
    pub fn take_over(&self) {
        let mut state = self.state();
        let old = state.inventory().clone();
        let mut new = Inventory { quotas: old.quotas, ..Inventory::default() };
        state.succession = Succession::Settled;
        if let Ok(region) = old.region.get() {
            state.succession = Succession::TakingStock(region.clone());
            new.inherited = old.holdings.keys().chain(state.interests().load_balancer_arns.keys()).cloned().collect();
            new.holdings = old.holdings;
        }
        state.schedules.clear();
        state.lanes.values_mut().for_each(|lane| lane.listed = None);
        state.start_from(new);
    }

    /// Has inherited holdings read at once. They are unknown until then.
    pub fn verify(&self, ids: &BTreeSet<LoadBalancerId>) {
        let mut state = self.state();
        for id in ids {
            if state.inventory().inherited.contains(id) {
                state.doubt(id, NOT_READ_YET.to_owned());
            }
        }
    }

    /// The first read after a takeover, which makes the region known again. Does nothing at any other time.
    pub(crate) async fn take_stock(&self) -> Result<()> {
        let Succession::TakingStock(region) = self.state().succession.clone() else { return Ok(()) };
        let found = self.find_unheld(&region).await;
        {
            let mut state = self.state();
            let region = found.map(|leads| {
                for (id, lead) in leads {
                    state.follow(&id, [lead]);
                    state.doubt(&id, NOT_READ_YET.to_owned());
                }
                Region::clone(&region)
            });
            state.store(region)?;
            state.succession = Succession::Settled;
        }
        // The first moments' share of the rate budget is for what has piled up, and not for the sweep.
        tokio::time::sleep(self.shared.settings.poll_interval * 2).await;
        Ok(())
    }

    /// What the last leader made and the inventory lacks. Reading one load balancer's holdings would not find it.
    async fn find_unheld(&self, region: &Region) -> Result<Vec<(LoadBalancerId, Lead)>> {
        let (client, installation) = (&self.aws.sdk.elb, &self.shared.installation);
        let holdings = self.inventory().holdings;
        let held = holdings.values().flat_map(|held| {
            held.load_balancer.iter().map(|it| &it.arn).chain(held.target_groups.values().map(|it| &it.arn))
        });
        let held: BTreeSet<_> = held.collect();
        let load_balancers = async {
            let shown = self.aws.list_confirmed(client.describe_load_balancers().page_size(PAGE_SIZE), None).await?;
            let mut new: Vec<_> = shown.iter().filter_map(elb::load_balancer).collect();
            new.retain(|it| !held.contains(&it.arn) && !region.names.contains(&it.name.to_ascii_lowercase()));
            self.aws.tagged(new).await
        };
        let target_groups = async {
            let shown = self.aws.list_confirmed(client.describe_target_groups().page_size(PAGE_SIZE), None).await?;
            let mut new: Vec<_> = shown.iter().filter_map(elb::target_group).collect();
            new.retain(|(name, it)| !held.contains(&it.arn) && installation.may_have_named(name.as_str()));
            self.aws.tagged(new).await
        };
        let (load_balancers, target_groups) = futures::future::try_join(load_balancers, target_groups).await?;
        let leads = load_balancers.into_iter().map(|it| (it.tags, Lead::LoadBalancer(it.name)));
        let leads =
            leads.chain(target_groups.into_iter().map(|(name, it)| (it.tags, Lead::TargetGroup(name.to_string()))));
        Ok(leads.filter_map(|(held, lead)| Some((tags::owner(installation, &held)?, lead))).collect())
    }
}
