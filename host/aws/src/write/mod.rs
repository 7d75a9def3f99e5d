//! Carries out a plan's changes, and writes what each did into the inventory.

mod adoption;
mod auto_scaling;
mod imports;
mod listeners;
mod load_balancers;
mod records;
mod rules;
mod secrets;
mod security_groups;
mod settings;
mod tags;
mod target_groups;

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use berth_core::model::{Change, Holdings, Lane, LoadBalancerId, Pairs, Tagged};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::Instant;

pub use self::imports::Pem;
use crate::account::Account;
use crate::client::Request;
use crate::failure::{Cause, Failure, Result, found};
use crate::state::Lead;

/// About twelve seconds in all.
const PATIENCE: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(2))
    .with_max_times(8);

impl Account {
    /// Makes one change. Calls for different lanes may run side by side.
    ///
    /// If the outcome is unknown, or AWS turns out not to hold what the inventory says, [`Self::watch`] reads that
    /// part again, and holdings are unknown until then. That also goes for a future that is dropped halfway.
    pub async fn execute(&self, lane: &Lane, change: &Change) -> Result<()> {
        if let Lane::Certificate(_) = lane {
            return self.execute_with(change, Err("no key was given".to_owned())).await;
        }
        let mut write = Write::begin(self, lane, change);
        let mut account = self.doing(change, Some(lane));
        account.aws = account.aws.hiding(secrets::of(change));
        let account = &account;
        let result = match lane {
            Lane::Shared | Lane::Zone(_) | Lane::Certificate(_) => account.apply_anywhere(None, change).await,
            Lane::LoadBalancer(id) => Writer { account, id }.apply(change).await,
        };
        let doubtful = result.as_ref().err().filter(|failure| failure.leaves_doubt());
        write.doubt = doubtful.map(Failure::to_string);
        result
    }

    /// The changes that need no load balancer.
    fn apply_anywhere<'a>(&'a self, id: Option<&'a LoadBalancerId>, change: &'a Change) -> BoxFuture<'a, Result<()>> {
        match change {
            Change::CreateSecurityGroup { name, description, tags } => {
                self.create_security_group(name, description, self.owned(id, tags)).boxed()
            }
            Change::DeleteSecurityGroup { group } => self.delete_security_group(group).boxed(),
            Change::Grant { group, permissions } => self.grant(group, permissions).boxed(),
            Change::Revoke { group, permissions } => self.revoke(group, permissions).boxed(),
            Change::AddTags { resource: Tagged::SecurityGroup(group), tags } => self.tag_group(group, tags).boxed(),
            Change::RemoveTags { resource: Tagged::SecurityGroup(group), keys } => {
                self.untag_group(group, keys).boxed()
            }
            Change::DetachDeleted { target_group, auto_scaling_group } => {
                self.detach_deleted(target_group, auto_scaling_group).boxed()
            }
            Change::ChangeRecords { zone, edits } => self.change_records(zone, edits).boxed(),
            _ => {
                let message = format!("cannot {change} in the shared lane");
                std::future::ready(Err(Failure::new("execute", Cause::Refused, "NoLoadBalancer", message))).boxed()
            }
        }
    }

    /// `tags` with the ownership tags, which nothing may override.
    fn owned(&self, id: Option<&LoadBalancerId>, tags: &Pairs) -> Pairs {
        let mut tags = tags.clone();
        tags.extend(berth_core::model::tags::ownership(&self.shared.installation, id));
        tags
    }

    /// Sends a request that may name something just created.
    async fn send<R: Request>(&self, request: R) -> Result<R::Reply> {
        let patient = self.state().recent.anything_is_new();
        let imported = self.state().recent.is_new(imports::ANY_IMPORT, Instant::now());
        let too_early =
            |failure: &Failure| failure.is_not_found() || (imported && failure.code == "CertificateNotFound");
        self.send_until_visible(request, |failure| patient && too_early(failure)).await
    }

    /// Sends a request whose "not found" can only be about `key`.
    pub(crate) async fn send_about<R: Request>(&self, key: &str, request: R) -> Result<R::Reply> {
        let patient = self.state().recent.is_new(key, Instant::now());
        self.send_until_visible(request, |failure| patient && failure.is_not_found()).await
    }

    async fn send_until_visible<R: Request>(
        &self,
        request: R,
        too_early: impl Fn(&Failure) -> bool,
    ) -> Result<R::Reply> {
        let result = (|| self.aws.send(request.clone())).retry(PATIENCE).when(&too_early).await;
        result.map_err(|failure| Failure { rejected: failure.rejected && !too_early(&failure), ..failure })
    }

    /// Deleting what is gone succeeds.
    async fn delete<R: Request>(&self, key: &str, request: R) -> Result<()> {
        found(self.send_about(key, request).await)?;
        self.state().recent.deleted(key);
        Ok(())
    }
}

/// Makes the changes to one load balancer's holdings.
#[derive(Clone, Copy)]
struct Writer<'a> {
    account: &'a Account,
    id: &'a LoadBalancerId,
}

impl<'a> Writer<'a> {
    fn apply(self, change: &'a Change) -> BoxFuture<'a, Result<()>> {
        match change {
            Change::CreateLoadBalancer {
                name,
                load_balancer_type,
                scheme,
                address_type,
                zones,
                security_groups,
                tags,
            } => {
                let kind = (*load_balancer_type, *scheme, *address_type);
                self.create_load_balancer(name, kind, zones, security_groups, tags).boxed()
            }
            Change::SetSecurityGroups { security_groups } => self.set_security_groups(security_groups).boxed(),
            Change::DeleteLoadBalancer => self.delete_load_balancer().boxed(),
            Change::SetPrivateLink { exempt } => self.set_private_link(*exempt).boxed(),
            Change::SetSubnets { zones } => self.set_subnets(zones).boxed(),
            Change::ReserveCapacity { units } => self.reserve_capacity(*units).boxed(),
            Change::SetAddressType { address_type } => self.set_address_type(*address_type).boxed(),
            Change::SetAttributes { holder, attributes } => self.set_attributes(*holder, attributes).boxed(),
            Change::AssociateWebAcl { web_acl } => self.associate(web_acl).boxed(),
            Change::DisassociateWebAcl => self.disassociate().boxed(),
            Change::CreateTargetGroup { name, spec, tags } => self.create_target_group(name, spec, tags).boxed(),
            Change::SetHealthCheck { name, health_check } => self.set_health_check(name, health_check).boxed(),
            Change::SetTargetGroupAttributes { name, attributes } => {
                self.set_target_group_attributes(name, attributes).boxed()
            }
            Change::DeleteTargetGroup { name } => self.delete_target_group(name).boxed(),
            Change::Attach { name, auto_scaling_group } => self.attach(name, auto_scaling_group).boxed(),
            Change::Detach { name, auto_scaling_group } => self.detach(name, auto_scaling_group).boxed(),
            Change::CreateListener { port, spec, tags } => self.create_listener(*port, spec, tags).boxed(),
            Change::ModifyListener { port, spec } => self.modify_listener(*port, spec).boxed(),
            Change::DeleteListener { port } => self.delete_listener(*port).boxed(),
            Change::AddCertificate { port, certificate } => self.add_certificate(*port, certificate).boxed(),
            Change::RemoveCertificate { port, certificate } => self.remove_certificate(*port, certificate).boxed(),
            Change::CreateRule { port, priority, matcher, action, tags } => {
                self.create_rule(*port, *priority, matcher, action, tags).boxed()
            }
            Change::ModifyRule { port, priority, matcher, action } => {
                self.modify_rule(*port, *priority, matcher, action).boxed()
            }
            Change::DeleteRule { port, priority } => self.delete_rule(*port, *priority).boxed(),
            Change::SetPriorities { port, moves } => self.set_priorities(*port, moves).boxed(),
            Change::CreateSecurityGroup { .. }
            | Change::DeleteSecurityGroup { .. }
            | Change::DetachDeleted { .. }
            | Change::ChangeRecords { .. }
            | Change::ImportCertificate { .. }
            | Change::DeleteCertificate { .. }
            | Change::Grant { .. }
            | Change::Revoke { .. }
            | Change::AddTags { resource: Tagged::SecurityGroup(_), .. }
            | Change::RemoveTags { resource: Tagged::SecurityGroup(_), .. } => {
                self.account.apply_anywhere(Some(self.id), change)
            }
            Change::AddTags { resource, tags } => self.tag(resource, tags).boxed(),
            Change::RemoveTags { resource, keys } => self.untag(resource, keys).boxed(),
        }
    }

    fn elb(self) -> &'a aws_sdk_elasticloadbalancingv2::Client {
        &self.account.aws.sdk.elb
    }

    fn holdings(self) -> Arc<Holdings> {
        self.account.state().holdings(self.id)
    }

    fn edit(self, edit: impl FnOnce(&mut Holdings)) {
        self.account.state().edit_holdings(self.id, edit);
    }
}

/// The part of the inventory that a change writes to.
enum Scope<'a> {
    Holdings(&'a LoadBalancerId),
    SecurityGroups,
    AutoScaling,
    /// It keeps track of its own doubts.
    Zone,
}

/// A write under way. While it lives, no read replaces the holdings that it changes.
struct Write<'a> {
    account: &'a Account,
    change: &'a Change,
    scope: Scope<'a>,
    /// Why its scope must be read again when it ends.
    doubt: Option<String>,
}

impl<'a> Write<'a> {
    fn begin(account: &'a Account, lane: &'a Lane, change: &'a Change) -> Self {
        let scope = match (lane, change) {
            (Lane::Zone(_), _) => Scope::Zone,
            (_, Change::Attach { .. } | Change::Detach { .. } | Change::DetachDeleted { .. }) => Scope::AutoScaling,
            (
                _,
                Change::CreateSecurityGroup { .. }
                | Change::DeleteSecurityGroup { .. }
                | Change::Grant { .. }
                | Change::Revoke { .. }
                | Change::AddTags { resource: Tagged::SecurityGroup(_), .. }
                | Change::RemoveTags { resource: Tagged::SecurityGroup(_), .. },
            )
            | (Lane::Shared | Lane::Certificate(_), _) => Scope::SecurityGroups,
            (Lane::LoadBalancer(id), _) => Scope::Holdings(id),
        };
        if let Scope::Holdings(id) = scope {
            account.state().lane(id).writing += 1;
        }
        Self { account, change, scope, doubt: Some("a write was cut short".to_owned()) }
    }
}

impl Drop for Write<'_> {
    fn drop(&mut self) {
        let mut state = self.account.state();
        state.news.schedule = true;
        if let Scope::Holdings(id) = self.scope {
            let lane = state.lane(id);
            (lane.writing, lane.written) = (lane.writing - 1, Some(Instant::now()));
            state.outdate_reads(id);
        }
        let Some(reason) = self.doubt.take() else { return };
        match self.scope {
            Scope::Zone => {}
            Scope::SecurityGroups => state.security_groups_in_doubt = true,
            Scope::AutoScaling => state.auto_scaling_in_doubt = true,
            Scope::Holdings(id) => {
                match self.change {
                    Change::CreateLoadBalancer { name, .. } => state.follow(id, [Lead::LoadBalancer(name.clone())]),
                    Change::CreateTargetGroup { name, .. } => state.follow(id, [Lead::TargetGroup(name.to_string())]),
                    _ => {}
                }
                // These name security groups, so the fault may lie in the view of those.
                state.security_groups_in_doubt |=
                    matches!(self.change, Change::CreateLoadBalancer { .. } | Change::SetSecurityGroups { .. });
                state.doubt(id, reason);
            }
        }
    }
}
