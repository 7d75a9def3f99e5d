//! Reads what others own, for `berth adopt`. None of it goes into the inventory.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_elasticloadbalancingv2::types::LoadBalancerTypeEnum;
use berth_core::adopt::{Listed, Survey, other_installation};
use berth_core::model::{Action, Arn, Import, Installation, LoadBalancer, TargetId};
use tokio::time::Instant;

use super::sweep::PAGE_SIZE;
use crate::account::Account;
use crate::failure::{Failure, Result};
use crate::shapes::{ec2, elb};

impl Account {
    /// Every Application and Network Load Balancer in the region, with its tags and no listeners.
    pub async fn list_load_balancers(&self) -> Result<Vec<Listed>> {
        let shown =
            self.aws.list_confirmed(self.aws.sdk.elb.describe_load_balancers().page_size(PAGE_SIZE), None).await?;
        // One that a list leaves out would lose the security group that it shares with those that are adopted.
        let names: BTreeSet<_> =
            shown.iter().filter_map(|it| Some(it.load_balancer_name()?.to_ascii_lowercase())).collect();
        let inventory = self.inventory();
        if let Some(name) = inventory.region.get().into_iter().flat_map(|it| it.names.difference(&names)).next() {
            return Err(Failure::incomplete("DescribeLoadBalancers", name));
        }
        let is_known = |kind| matches!(kind, Some(&LoadBalancerTypeEnum::Application | &LoadBalancerTypeEnum::Network));
        let known = shown.iter().filter(|it| is_known(it.r#type()));
        let vpcs: BTreeMap<_, _> = known.clone().filter_map(|it| it.load_balancer_arn().zip(it.vpc_id())).collect();
        let tagged = self.aws.tagged(known.filter_map(elb::load_balancer).collect()).await?;
        let listed = |load_balancer: LoadBalancer| {
            let vpc_id = vpcs.get(load_balancer.arn.as_str()).copied().unwrap_or_default().to_owned();
            Listed { load_balancer, vpc_id }
        };
        Ok(tagged.into_iter().map(listed).collect())
    }

    /// Reads the `chosen` ones in full. The survey has no rivals yet.
    pub async fn survey(&self, mut load_balancers: Vec<Listed>, chosen: &BTreeSet<Arn>) -> Result<Survey> {
        let mut survey = Survey { descriptions: self.rule_descriptions().await?, ..Survey::default() };
        let (mut used, mut lenders) = (BTreeSet::new(), BTreeMap::new());
        for live in load_balancers.iter_mut().map(|it| &mut it.load_balancer).filter(|it| chosen.contains(&it.arn)) {
            live.listeners = self.listeners(&live.arn, None, Instant::now()).await?;
            let listeners = live.listeners.values();
            let arns = listeners.flat_map(|it| it.rules.values().map(|rule| &rule.arn).chain([&it.arn]));
            survey.tags.extend(self.aws.tags(&arns.cloned().collect::<Vec<_>>()).await?);
            let shares = live.actions().filter_map(Action::forwarding).flat_map(|forward| forward.shares());
            used.extend(shares.map(|(name, _)| name.to_owned()));
            let has_certificates = live.listeners.values().any(|listener| listener.spec.tls.is_some());
            let other = other_installation(&self.shared.installation, &live.tags).filter(|_| has_certificates);
            lenders.extend(other.map(|other| (other.id(), other)));
        }
        for other in lenders.into_values() {
            let is_presented = |import: &Import| load_balancers.iter().any(|it| it.load_balancer.presents(&import.arn));
            survey.imports.extend(self.imports_of(other).await?.into_iter().filter(is_presented));
        }
        if !chosen.is_empty() {
            self.add_target_groups(&mut survey, used).await?;
        }
        Ok(Survey { load_balancers, ..survey })
    }

    async fn add_target_groups(&self, survey: &mut Survey, used: BTreeSet<String>) -> Result<()> {
        let shown =
            self.aws.list_confirmed(self.aws.sdk.elb.describe_target_groups().page_size(PAGE_SIZE), None).await?;
        let mut all: Vec<_> = shown.iter().filter_map(elb::target_group).collect();
        let omitted = used.iter().filter(|name| shown.iter().all(|it| it.target_group_name() != Some(name.as_str())));
        all.extend(self.aws.target_groups_by_name(omitted.cloned().collect()).await?);
        survey.target_groups = self.aws.tagged(all).await?.into_iter().collect();
        for (name, group) in survey.target_groups.iter_mut().filter(|(name, _)| used.contains(name.as_str())) {
            group.attributes = self.aws.target_attributes(&group.arn).await?;
            survey.targets.insert(name.clone(), self.targets(&group.arn).await?);
        }
        let ids: BTreeSet<TargetId> =
            survey.targets.values().flat_map(BTreeMap::keys).map(|it| it.id.clone()).collect();
        survey.interfaces = self.security_groups_of(&Vec::from_iter(ids)).await?;
        Ok(())
    }

    async fn imports_of(&self, installation: Installation) -> Result<Vec<Import>> {
        let (network, settings) = (self.shared.network.clone(), self.shared.settings.clone());
        let theirs = Self::new(self.aws.clone(), installation, network, settings);
        theirs.read_certificates().await?;
        Ok(theirs.inventory().imports.get().map(|all| all.to_vec()).unwrap_or_default())
    }

    async fn rule_descriptions(&self) -> Result<ec2::Descriptions> {
        let request = self.aws.sdk.ec2.describe_security_groups();
        let in_vpc = request.filters(ec2::filter("vpc-id", [&self.shared.network.vpc_id]));
        Ok(self.aws.list_confirmed(in_vpc.max_results(1000), None).await?.iter().flat_map(ec2::descriptions).collect())
    }
}
