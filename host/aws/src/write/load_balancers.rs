//! Creates and deletes load balancers, on evidence that they are ours.

use std::collections::BTreeSet;

use berth_core::model::{
    AddressType, Arn, LoadBalancer, LoadBalancerType, Pairs, Region, Scheme, SecurityGroupId, SecurityGroupRef, Zones,
};
use tokio::time::Instant;

use super::Writer;
use crate::failure::{Cause, Failure, Result};
use crate::shapes::elb;

const CREATE: &str = "CreateLoadBalancer";
const DELETE: &str = "DeleteLoadBalancer";
const SET_GROUPS: &str = "SetSecurityGroups";

fn texts<T: ToString>(ids: impl IntoIterator<Item = T>) -> Option<Vec<String>> {
    Some(ids.into_iter().map(|id| id.to_string()).collect())
}

impl Writer<'_> {
    pub(super) fn load_balancer_arn(self, call: &'static str) -> Result<Arn> {
        let arn = self.holdings().load_balancer.as_ref().map(|held| held.arn.clone());
        arn.ok_or_else(|| Failure::stale(call, "the load balancer is not there"))
    }

    pub(super) fn edit_load_balancer(self, edit: impl FnOnce(&mut LoadBalancer)) {
        self.edit(|holdings| holdings.load_balancer.as_mut().map_or((), edit));
    }

    fn group_ids(self, call: &'static str, groups: &BTreeSet<SecurityGroupRef>) -> Result<BTreeSet<SecurityGroupId>> {
        groups.iter().map(|group| self.account.group_id(call, group)).collect()
    }

    pub(super) async fn create_load_balancer(
        self,
        name: &str,
        (load_balancer_type, scheme, address_type): (LoadBalancerType, Scheme, AddressType),
        zones: &Zones,
        security_groups: &BTreeSet<SecurityGroupRef>,
        tags: &Pairs,
    ) -> Result<()> {
        let (account, aws) = (self.account, &self.account.aws);
        let security_groups = self.group_ids(CREATE, security_groups)?;
        let mut namesakes = aws.load_balancers_by_name(vec![name.to_owned()]).await?;
        namesakes.retain(|namesake| !account.state().recent.is_gone(namesake.arn.as_str(), Instant::now()));
        if let Some(namesake) = aws.tagged(namesakes).await?.pop() {
            self.check_owner(&namesake)?;
            return Err(Failure::stale(CREATE, format!("{name} exists already")));
        }

        let (subnets, mappings) = elb::subnets(zones);
        let request = (self.elb().create_load_balancer())
            .name(name)
            .r#type(load_balancer_type.as_str().into())
            .ip_address_type(address_type.as_str().into())
            .scheme(scheme.as_str().into())
            .set_subnets(subnets)
            .set_subnet_mappings(mappings)
            .set_enable_prefix_for_ipv6_source_nat(zones.source_nat.then(|| elb::switch(true)))
            .set_security_groups(texts(&security_groups).filter(|ids| !ids.is_empty()))
            .set_tags(elb::tags(&account.owned(Some(self.id), tags)));
        let reply = account.send(request).await?;
        let made = reply.load_balancers().first().and_then(elb::load_balancer);
        let mut made = made.ok_or_else(|| Failure::incomplete(CREATE, "the load balancer"))?;

        // Had someone taken the name since it was looked up, AWS would have returned theirs.
        let request = self.elb().describe_tags().resource_arns(made.arn.as_str());
        let reply = account.send_until_visible(request, Failure::is_not_found).await;
        let reply = reply.map_err(Failure::after_a_write)?;
        let shown = reply.tag_descriptions().first().ok_or_else(|| Failure::incomplete("DescribeTags", &made.arn))?;
        made.tags = elb::pairs(shown.tags());
        self.check_owner(&made)?;
        account.state().recent.created(made.arn.as_str());
        self.edit(|holdings| holdings.load_balancer = Some(made));
        Ok(())
    }

    /// Notes the name as taken unless the load balancer is this lane's.
    fn check_owner(self, load_balancer: &LoadBalancer) -> Result<()> {
        if self.account.belongs_to(self.id, &load_balancer.tags) {
            return Ok(());
        }
        self.account.state().edit(|region: &mut Region| region.names.extend([load_balancer.name.to_ascii_lowercase()]));
        let message = format!("the name {} is taken by another load balancer, which is left alone", load_balancer.name);
        Err(Failure::new(CREATE, Cause::Refused, "NameTaken", message))
    }

    pub(super) async fn set_security_groups(self, groups: &BTreeSet<SecurityGroupRef>) -> Result<()> {
        let is_exempt = self.holdings().load_balancer.as_ref().is_some_and(|held| held.exempts_private_link);
        self.guard(self.group_ids(SET_GROUPS, groups)?, is_exempt.then_some(true)).await
    }

    pub(super) async fn set_private_link(self, exempt: bool) -> Result<()> {
        let ids = self.holdings().load_balancer.as_ref().map(|held| held.security_groups.clone());
        self.guard(ids.unwrap_or_default(), Some(exempt)).await
    }

    /// One call sets the groups, and whether PrivateLink is exempt from them.
    async fn guard(self, ids: BTreeSet<SecurityGroupId>, exempt: Option<bool>) -> Result<()> {
        let request = (self.elb().set_security_groups())
            .load_balancer_arn(self.load_balancer_arn(SET_GROUPS)?.as_str())
            .set_security_groups(texts(&ids))
            .set_enforce_security_group_inbound_rules_on_private_link_traffic(exempt.map(|it| elb::switch(!it)));
        self.account.send(request).await?;
        self.edit_load_balancer(|held| (held.security_groups, held.exempts_private_link) = (ids, exempt == Some(true)));
        Ok(())
    }

    pub(super) async fn delete_load_balancer(self) -> Result<()> {
        let (account, holdings) = (self.account, self.holdings());
        let Some(held) = &holdings.load_balancer else { return Ok(()) };
        let arn = held.arn.as_str();
        if account.aws.load_balancers_by_arn(std::slice::from_ref(&held.arn)).await?.is_empty() {
            if account.state().recent.is_new(arn, Instant::now()) {
                return Err(Failure::new(DELETE, Cause::Refused, "NotVisibleYet", "it is too new to be read"));
            }
            account.state().recent.deleted(arn);
        } else {
            self.check_deletable(held).await?;
            account.delete(arn, self.elb().delete_load_balancer().load_balancer_arn(arn)).await?;
        }
        self.edit(|holdings| holdings.load_balancer = None);
        Ok(())
    }

    async fn check_deletable(self, held: &LoadBalancer) -> Result<()> {
        let (account, name) = (self.account, &held.name);
        let tags = account.aws.tags(std::slice::from_ref(&held.arn)).await?;
        if !tags.get(&held.arn).is_some_and(|tags| account.belongs_to(self.id, tags)) {
            return Err(Failure { cause: Cause::Stale, ..Failure::not_ours(DELETE, name) });
        }
        let protected = account.aws.deletion_protection(&held.arn).await?;
        self.edit_load_balancer(|held| held.deletion_protection = protected);
        if protected {
            let message = format!("{name} has deletion protection; switch that off to let it go");
            return Err(Failure::new(DELETE, Cause::Refused, "DeletionProtection", message));
        }
        if !held.listeners.is_empty() || !account.bare_listeners(&held.arn, None, Instant::now()).await?.is_empty() {
            return Err(Failure::stale(DELETE, format!("{name} still has listeners")));
        }
        Ok(())
    }
}
