//! Changes a load balancer in place: its subnets, its IP address type, its web ACL, its reserved capacity, and its
//! listeners' attributes and its own.

use aws_sdk_elasticloadbalancingv2::types::{ListenerAttribute, LoadBalancerAttribute, MinimumLoadBalancerCapacity};
use berth_core::model::attribute::{DELETION_PROTECTION, Holder};
use berth_core::model::{AddressType, Arn, Pairs, Zones};

use super::Writer;
use crate::failure::Result;
use crate::shapes::elb;

impl Writer<'_> {
    pub(super) async fn set_subnets(self, zones: &Zones) -> Result<()> {
        let arn = self.load_balancer_arn("SetSubnets")?;
        let had_source_nat = self.holdings().load_balancer.as_ref().is_some_and(|held| held.source_nat);
        let source_nat = (zones.source_nat || had_source_nat).then(|| elb::switch(zones.source_nat));
        let (subnets, mappings) = elb::subnets(zones);
        let request = (self.elb().set_subnets().load_balancer_arn(arn.as_str()))
            .set_subnets(subnets)
            .set_subnet_mappings(mappings)
            .set_enable_prefix_for_ipv6_source_nat(source_nat);
        self.account.send_about(arn.as_str(), request).await?;
        let Zones { subnets, mappings, source_nat } = zones.clone();
        self.edit_load_balancer(|held| {
            (held.subnets, held.mappings, held.source_nat) = (subnets, mappings, source_nat)
        });
        Ok(())
    }

    pub(super) async fn reserve_capacity(self, units: u32) -> Result<()> {
        let arn = self.load_balancer_arn("ModifyCapacityReservation")?;
        let request = self.elb().modify_capacity_reservation().load_balancer_arn(arn.as_str());
        let capacity = MinimumLoadBalancerCapacity::builder().capacity_units(units.try_into().unwrap_or(i32::MAX));
        let request = match units {
            0 => request.reset_capacity_reservation(true),
            _ => request.minimum_load_balancer_capacity(capacity.build()),
        };
        let outcome = self.account.send_about(arn.as_str(), request).await.map(|_| units);
        self.account.state().wrote_capacity(&arn, outcome)
    }

    pub(super) async fn set_address_type(self, address_type: AddressType) -> Result<()> {
        let arn = self.load_balancer_arn("SetIpAddressType")?;
        let request = self.elb().set_ip_address_type().load_balancer_arn(arn.as_str());
        self.account.send_about(arn.as_str(), request.ip_address_type(address_type.as_str().into())).await?;
        self.edit_load_balancer(|held| held.address_type = address_type);
        Ok(())
    }

    pub(super) async fn set_attributes(self, holder: Holder, attributes: &Pairs) -> Result<()> {
        let (arn, outcome) = match holder {
            Holder::LoadBalancer => {
                let arn = self.load_balancer_arn("ModifyLoadBalancerAttributes")?;
                let all =
                    attributes.iter().map(|(key, it)| LoadBalancerAttribute::builder().key(key).value(it).build());
                let request = self.elb().modify_load_balancer_attributes().load_balancer_arn(arn.as_str());
                let outcome = self.account.send_about(arn.as_str(), request.set_attributes(Some(all.collect()))).await;
                (arn, outcome.map(drop))
            }
            Holder::Listener(port) => {
                let arn = self.own_listener("ModifyListenerAttributes", port)?.arn;
                let all = attributes.iter().map(|(key, it)| ListenerAttribute::builder().key(key).value(it).build());
                let request = self.elb().modify_listener_attributes().listener_arn(arn.as_str());
                let outcome = self.account.send_about(arn.as_str(), request.set_attributes(Some(all.collect()))).await;
                (arn, outcome.map(drop))
            }
        };
        self.account.state().wrote_attributes(&arn, outcome.map(|()| attributes))?;
        if let Some(value) = attributes.get(DELETION_PROTECTION) {
            self.edit_load_balancer(|held| held.deletion_protection = value == "true");
        }
        Ok(())
    }

    pub(super) async fn associate(self, web_acl: &Arn) -> Result<()> {
        let (aws, arn) = (&self.account.aws, self.load_balancer_arn("AssociateWebACL")?);
        let request = aws.sdk.waf.associate_web_acl().resource_arn(arn.as_str()).web_acl_arn(web_acl.as_str());
        let outcome = aws.send(request).await.map(|_| Some(web_acl.clone()));
        self.account.state().wrote_association(&arn, outcome)
    }

    pub(super) async fn disassociate(self) -> Result<()> {
        let (aws, arn) = (&self.account.aws, self.load_balancer_arn("DisassociateWebACL")?);
        let outcome = aws.send(aws.sdk.waf.disassociate_web_acl().resource_arn(arn.as_str())).await.map(|_| None);
        self.account.state().wrote_association(&arn, outcome)
    }
}
