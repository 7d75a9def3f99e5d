//! Lists every load balancer and target group in the region, and sorts ours from the others'.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_sdk_elasticloadbalancingv2::types::LoadBalancerTypeEnum;
use berth_core::model::{
    Arn, LoadBalancer, LoadBalancerId, LoadBalancerType, NOT_READ_YET, Pairs, Quota, Quotas, Region, TargetGroupName,
    tags,
};
use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::holdings::Listed;
use crate::account::Account;
use crate::client::{Listing, Request};
use crate::failure::{Failure, Result};
use crate::shapes::elb;

pub(crate) const PAGE_SIZE: i32 = 400;
const CONCURRENT_READS: usize = 8;
/// With more target groups than this, reading everything takes more than the rate budget's burst.
const MANY: usize = 200;
const FOREIGN_TAGS_LAST: Duration = Duration::from_secs(3600);

const QUOTAS: [(&str, Quota); 11] = [
    ("application-load-balancers", Quota::LoadBalancers),
    ("target-groups", Quota::RegionTargetGroups),
    ("rules-per-application-load-balancer", Quota::Rules),
    ("target-groups-per-application-load-balancer", Quota::TargetGroups),
    ("certificates-per-application-load-balancer", Quota::Certificates),
    ("listeners-per-application-load-balancer", Quota::Listeners),
    ("targets-per-application-load-balancer", Quota::Targets),
    ("network-load-balancers", Quota::NetworkLoadBalancers),
    ("certificates-per-network-load-balancer", Quota::NetworkCertificates),
    ("listeners-per-network-load-balancer", Quota::NetworkListeners),
    ("targets-per-network-load-balancer", Quota::NetworkTargets),
];

#[derive(Default)]
pub(super) struct Cache {
    /// Others' load balancers: whether each is a lookalike, and when its tags were read.
    foreign: BTreeMap<Arn, (bool, Instant)>,
    /// One ARN from each of the last lists. While it exists, an empty list is wrong.
    load_balancer_witness: Option<String>,
    target_group_witness: Option<String>,
}

#[derive(Default)]
struct Sorted {
    region: Region,
    ours: BTreeMap<LoadBalancerId, Listed>,
    /// The holdings are left to be read one by one, in the order in which they are needed.
    in_stages: bool,
}

impl Account {
    /// The outer failure is the lists'. The inner is that of some load balancer's holdings, which are then due again.
    /// With `in_stages`, it leaves many holdings unread for [`Self::watch`].
    pub(crate) async fn sweep(&self, in_stages: bool) -> Result<Result<()>> {
        let cache = &mut *self.shared.caches.sweep.lock().await;
        let began = self.state().begin_read();
        let mut sorted = Sorted { in_stages, ..Sorted::default() };
        let listed = async {
            self.sort_load_balancers(cache, &mut sorted).await?;
            self.sort_target_groups(cache, &mut sorted).await
        };
        if let Err(failure) = listed.await {
            return self.state().store::<Region>(Err(failure)).map(Ok);
        }
        self.read_quotas().await;

        let Sorted { region, mut ours, in_stages } = sorted;
        {
            let state = self.state();
            for id in state.inventory().holdings.keys().chain(state.interests().load_balancer_arns.keys()) {
                ours.entry(id.clone()).or_default();
            }
        }
        if in_stages {
            let mut state = self.state();
            // The first moments' share of the rate budget is for what has piled up.
            let due = Instant::now() + self.shared.settings.poll_interval * 2;
            for (id, listed) in ours {
                state.doubt(&id, NOT_READ_YET.to_owned());
                let lane = state.lane(&id);
                (lane.listed, lane.due, lane.is_awaited) =
                    (Some((Listed { is_first: true, ..listed }, began)), Some(due), false);
            }
            return state.store(Ok(region)).map(Ok);
        }
        let reads: Vec<_> = ours.into_iter().map(|(id, listed)| self.read_holdings(id, listed, began)).collect();
        let results: Vec<_> = stream::iter(reads).buffer_unordered(CONCURRENT_READS).collect().await;

        // The region comes last: once it is known, missing holdings mean that there is nothing.
        let mut state = self.state();
        state.tidy();
        state.store(Ok(region))?;
        Ok(results.into_iter().collect())
    }

    async fn sort_load_balancers(&self, cache: &mut Cache, sorted: &mut Sorted) -> Result<()> {
        let request = || self.aws.sdk.elb.describe_load_balancers();
        let shown = self.list_all(request().page_size(PAGE_SIZE)).await?;
        let first = shown.first().and_then(|first| first.load_balancer_arn.clone());
        self.check_witness(&mut cache.load_balancer_witness, first, |arns| request().set_load_balancer_arns(arns))
            .await?;

        let (mut candidates, mut foreign) = (Vec::new(), BTreeMap::new());
        let mut others = Vec::new();
        for shown in &shown {
            let Some(load_balancer) = elb::load_balancer(shown) else { continue };
            if !matches!(shown.r#type(), Some(LoadBalancerTypeEnum::Application | LoadBalancerTypeEnum::Network)) {
                sorted.region.names.insert(load_balancer.name.to_ascii_lowercase());
                continue;
            }
            match cache.foreign.get(&load_balancer.arn).filter(|(_, read)| read.elapsed() < FOREIGN_TAGS_LAST) {
                Some(known) if !self.is_recorded(&load_balancer) => others.push((load_balancer, *known)),
                _ => candidates.push(load_balancer),
            }
        }
        for load_balancer in self.aws.tagged(candidates).await? {
            match tags::owner(&self.shared.installation, &load_balancer.tags) {
                Some(id) => sorted.ours.entry(id).or_default().load_balancers.push(load_balancer),
                None => {
                    let known = (self.is_lookalike(&load_balancer.tags), Instant::now());
                    others.push((load_balancer, known));
                }
            }
        }
        for (LoadBalancer { arn, name, load_balancer_type, .. }, known @ (lookalike, _)) in others {
            match load_balancer_type {
                LoadBalancerType::Application => sorted.region.application_load_balancers += 1,
                LoadBalancerType::Network => sorted.region.network_load_balancers += 1,
            }
            sorted.region.names.insert(name.to_ascii_lowercase());
            sorted.region.lookalikes.extend(lookalike.then_some(name));
            foreign.insert(arn, known);
        }
        cache.foreign = foreign;
        Ok(())
    }

    fn is_recorded(&self, load_balancer: &LoadBalancer) -> bool {
        self.state().interests().load_balancer_arns.values().any(|arn| *arn == load_balancer.arn)
    }

    fn is_lookalike(&self, tags: &Pairs) -> bool {
        let own = &self.shared.installation;
        let controller = tags.get(tags::INSTALLATION).and_then(|id| id.split_once('/')).map(|(_, name)| name);
        controller == Some(&own.controller_id)
            && tags.get(tags::CLUSTER_ID) == Some(&tags::cluster_id(own))
            && !tags::is_ours(own, tags)
    }

    async fn sort_target_groups(&self, cache: &mut Cache, sorted: &mut Sorted) -> Result<()> {
        let installation = &self.shared.installation;
        let request = || self.aws.sdk.elb.describe_target_groups();
        let shown = self.list_all(request().page_size(PAGE_SIZE)).await?;
        let first = shown.first().and_then(|first| first.target_group_arn.clone());
        self.check_witness(&mut cache.target_group_witness, first, |arns| request().set_target_group_arns(arns))
            .await?;

        let holdings = self.inventory().holdings;
        let held: BTreeSet<_> = holdings.values().flat_map(|holdings| holdings.target_groups.keys()).collect();
        let may_be_ours = |name: &str| installation.may_have_named(name) || held.contains(&TargetGroupName::from(name));
        let candidates = shown.iter().filter(|group| group.target_group_name().is_some_and(may_be_ours));
        let candidates = candidates.filter_map(|it| Some((elb::target_group(it)?, it.load_balancer_arns().first())));
        let candidates: Vec<_> = candidates.collect();
        sorted.region.target_groups = shown.len() - candidates.len();
        sorted.in_stages &= candidates.len() > MANY;
        let mut unsorted = Vec::new();
        for (group, user) in candidates {
            let uses = |listed: &&mut Listed| {
                listed.load_balancers.iter().any(|it| Some(it.arn.as_str()) == user.map(String::as_str))
            };
            match sorted.ours.values_mut().take_while(|_| sorted.in_stages).find(uses) {
                Some(listed) => listed.attached.push(group),
                None => unsorted.push(group),
            }
        }
        drop(shown);
        for (name, group) in self.aws.tagged(unsorted).await? {
            match tags::owner(installation, &group.tags) {
                Some(id) => drop(sorted.ours.entry(id).or_default().target_groups.insert(name, group)),
                None => {
                    sorted.region.target_groups += 1;
                    sorted.region.named_like_ours.insert(group.arn);
                }
            }
        }
        Ok(())
    }

    /// Fails if a list was empty though a resource from the one before it still exists.
    async fn check_witness<R: Listing>(
        &self,
        witness: &mut Option<String>,
        first: Option<String>,
        by_arn: impl Fn(Option<Vec<String>>) -> R,
    ) -> Result<()> {
        if let (None, Some(arn)) = (&first, &witness)
            && !self.aws.existing(vec![arn.clone()], by_arn).await?.is_empty()
        {
            return Err(Failure::incomplete(<R as Request>::CALL, arn));
        }
        *witness = first;
        Ok(())
    }

    async fn read_quotas(&self) {
        match self.list_all(self.aws.sdk.elb.describe_account_limits()).await {
            Ok(limits) => {
                let read = Quotas(BTreeMap::from_iter(QUOTAS.iter().filter_map(|(name, quota)| {
                    let limit = limits.iter().find(|limit| limit.name() == Some(name))?;
                    Some((*quota, limit.max()?.parse().ok()?))
                })));
                let mut state = self.state();
                let quotas = state.inventory().quotas.overridden_by(&read);
                state.set_quotas(quotas);
            }
            Err(failure) => tracing::warn!(%failure, "cannot read the account's quotas; --quota overrides them"),
        }
    }
}
