//! Creates, changes and deletes target groups.

use aws_sdk_elasticloadbalancingv2::types::{Matcher, TargetGroupAttribute};
use berth_core::model::{Arn, HealthCheck, Pairs, ProtocolVersion, TargetGroup, TargetGroupName, TargetGroupSpec};
use tokio::time::Instant;

use super::Writer;
use crate::failure::{Failure, Result};
use crate::shapes::elb;

/// Create and modify take the same fields, on builders that share no trait.
macro_rules! with_health_check {
    ($request:expr, $check:expr, $version:expr) => {
        $request
            .health_check_enabled(true)
            .health_check_protocol($check.protocol.as_str().into())
            .health_check_port(&$check.port)
            .set_health_check_path($check.protocol.is_http().then(|| $check.path.clone()))
            .health_check_interval_seconds($check.interval_seconds.into())
            .health_check_timeout_seconds($check.timeout_seconds.into())
            .healthy_threshold_count($check.healthy_threshold.into())
            .unhealthy_threshold_count($check.unhealthy_threshold.into())
            .set_matcher($check.protocol.is_http().then(|| matcher(&$check.success_codes, $version)))
    };
}

fn matcher(codes: &str, version: ProtocolVersion) -> Matcher {
    match version {
        ProtocolVersion::Grpc => Matcher::builder().grpc_code(codes).build(),
        ProtocolVersion::Http1 | ProtocolVersion::Http2 => Matcher::builder().http_code(codes).build(),
    }
}

impl Writer<'_> {
    pub(super) fn target_group_arn(self, call: &'static str, name: &TargetGroupName) -> Result<Arn> {
        let arn = self.holdings().target_groups.get(name).map(|group| group.arn.clone());
        arn.ok_or_else(|| Failure::stale(call, format!("the target group {name} is not there")))
    }

    pub(super) async fn create_target_group(
        self,
        name: &TargetGroupName,
        spec: &TargetGroupSpec,
        tags: &Pairs,
    ) -> Result<()> {
        const CALL: &str = "CreateTargetGroup";
        let account = self.account;
        let tags = account.owned(Some(self.id), tags);
        let request = with_health_check!(self.elb().create_target_group(), spec.health_check, spec.protocol_version)
            .name(name.as_str())
            .vpc_id(&account.shared.network.vpc_id)
            .target_type(spec.target_type.as_str().into())
            .protocol(spec.protocol.as_str().into())
            .set_protocol_version(spec.protocol.is_http().then(|| spec.protocol_version.to_string()))
            .ip_address_type(spec.ip_family.as_str().into())
            .port(spec.port.into())
            .set_tags(elb::tags(&tags));
        let reply = account.aws.send(request).await?;
        let arn = reply.target_groups().first().and_then(|group| group.target_group_arn());
        let arn = Arn::from(arn.ok_or_else(|| Failure::incomplete(CALL, "the target group"))?);
        if account.state().recent.is_gone(arn.as_str(), Instant::now()) {
            return Err(Failure::stale(CALL, format!("{name} is still being deleted")));
        }

        // AWS returns a namesake with the same settings, whoever made it. One that no read can see yet was made just
        // now, and under a name with our mark that can only have been this call.
        let shown = account.aws.tags(std::slice::from_ref(&arn)).await;
        let tags = match shown.map_err(Failure::after_a_write)?.remove(&arn) {
            Some(shown) if account.belongs_to(self.id, &shown) => shown,
            Some(_) => return Err(Failure::not_ours(CALL, format!("the existing target group {name}"))),
            None if account.shared.installation.may_have_named(name.as_str()) => tags,
            None => return Err(Failure::incomplete("DescribeTags", arn)),
        };
        account.state().recent.created(arn.as_str());
        let created = TargetGroup { arn, spec: spec.clone(), tags, attributes: Pairs::new() };
        self.edit(|holdings| drop(holdings.target_groups.insert(name.clone(), created)));
        Ok(())
    }

    pub(super) async fn set_health_check(self, name: &TargetGroupName, check: &HealthCheck) -> Result<()> {
        let arn = self.target_group_arn("ModifyTargetGroup", name)?;
        let version = self.holdings().target_groups.get(name).map(|it| it.spec.protocol_version).unwrap_or_default();
        let request =
            with_health_check!(self.elb().modify_target_group(), check, version).target_group_arn(arn.as_str());
        self.account.send_about(arn.as_str(), request).await?;
        self.edit(|holdings| {
            if let Some(group) = holdings.target_groups.get_mut(name) {
                group.spec.health_check = check.clone();
            }
        });
        Ok(())
    }

    pub(super) async fn set_target_group_attributes(self, name: &TargetGroupName, attributes: &Pairs) -> Result<()> {
        let arn = self.target_group_arn("ModifyTargetGroupAttributes", name)?;
        let each = attributes.iter().map(|(key, value)| TargetGroupAttribute::builder().key(key).value(value).build());
        let request = self.elb().modify_target_group_attributes().set_attributes(Some(each.collect()));
        self.account.send_about(arn.as_str(), request.target_group_arn(arn.as_str())).await?;
        self.edit(|holdings| {
            if let Some(group) = holdings.target_groups.get_mut(name) {
                group.attributes.extend(attributes.clone());
            }
        });
        Ok(())
    }

    pub(super) async fn delete_target_group(self, name: &TargetGroupName) -> Result<()> {
        let Ok(arn) = self.target_group_arn("DeleteTargetGroup", name) else { return Ok(()) };
        self.account.delete(arn.as_str(), self.elb().delete_target_group().target_group_arn(arn.as_str())).await?;
        self.edit(|holdings| drop(holdings.target_groups.remove(name)));
        Ok(())
    }
}
