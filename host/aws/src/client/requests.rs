//! Every call that Berth makes, with the bucket that it draws on.

use futures::future::BoxFuture;
use {
    aws_sdk_acm as acm, aws_sdk_autoscaling as autoscaling, aws_sdk_ec2 as ec2, aws_sdk_ecr as ecr,
    aws_sdk_elasticloadbalancingv2 as elb, aws_sdk_route53 as route53, aws_sdk_wafv2 as waf,
};

use super::Ids;
use super::budget::Kind;
use crate::failure::{Failure, Result};

/// One of the SDK's request builders.
pub(crate) trait Request: Clone + Send + Sync + 'static {
    type Reply: Send;
    const CALL: &'static str;
    const KIND: Kind;

    fn attempt(self) -> BoxFuture<'static, Result<Self::Reply>>;
}

/// A request whose reply comes in pages.
pub(crate) trait Listing: Request {
    type Item: Send;

    fn resume(self, token: Option<String>) -> Self;
    fn page(reply: Self::Reply) -> (Vec<Self::Item>, Option<String>);
    fn id(item: &Self::Item) -> Option<&str>;

    fn ids(items: &[Self::Item]) -> Ids {
        items.iter().filter_map(Self::id).map(str::to_owned).collect()
    }
}

macro_rules! requests {
    ($sdk:ident, $kind:ident: $($module:ident $call:ident $builder:ident $reply:ident,)+) => {$(
        impl Request for $sdk::operation::$module::builders::$builder {
            type Reply = $sdk::operation::$module::$reply;
            const CALL: &'static str = stringify!($call);
            const KIND: Kind = Kind::$kind;

            fn attempt(self) -> BoxFuture<'static, Result<Self::Reply>> {
                Box::pin(async { self.send().await.map_err(|error| Failure::from_sdk(Self::CALL, &error)) })
            }
        }
    )+};
}

macro_rules! listings {
    ($sdk:ident, $resume:ident, $next:ident: $($module:ident $builder:ident $field:ident $item:ident $id:ident,)+) => {$(
        impl Listing for $sdk::operation::$module::builders::$builder {
            type Item = $sdk::types::$item;

            fn resume(self, token: Option<String>) -> Self {
                self.$resume(token)
            }

            fn page(reply: Self::Reply) -> (Vec<Self::Item>, Option<String>) {
                (reply.$field.unwrap_or_default(), reply.$next)
            }

            fn id(item: &Self::Item) -> Option<&str> {
                item.$id()
            }
        }
    )+};
}

requests! { elb, ElbRead:
    describe_account_limits DescribeAccountLimits DescribeAccountLimitsFluentBuilder DescribeAccountLimitsOutput,
    describe_capacity_reservation DescribeCapacityReservation
        DescribeCapacityReservationFluentBuilder DescribeCapacityReservationOutput,
    describe_listener_attributes DescribeListenerAttributes
        DescribeListenerAttributesFluentBuilder DescribeListenerAttributesOutput,
    describe_listener_certificates DescribeListenerCertificates
        DescribeListenerCertificatesFluentBuilder DescribeListenerCertificatesOutput,
    describe_listeners DescribeListeners DescribeListenersFluentBuilder DescribeListenersOutput,
    describe_load_balancer_attributes DescribeLoadBalancerAttributes
        DescribeLoadBalancerAttributesFluentBuilder DescribeLoadBalancerAttributesOutput,
    describe_load_balancers DescribeLoadBalancers DescribeLoadBalancersFluentBuilder DescribeLoadBalancersOutput,
    describe_rules DescribeRules DescribeRulesFluentBuilder DescribeRulesOutput,
    describe_tags DescribeTags DescribeTagsFluentBuilder DescribeTagsOutput,
    describe_target_group_attributes DescribeTargetGroupAttributes
        DescribeTargetGroupAttributesFluentBuilder DescribeTargetGroupAttributesOutput,
    describe_target_groups DescribeTargetGroups DescribeTargetGroupsFluentBuilder DescribeTargetGroupsOutput,
    describe_target_health DescribeTargetHealth DescribeTargetHealthFluentBuilder DescribeTargetHealthOutput,
    describe_trust_stores DescribeTrustStores DescribeTrustStoresFluentBuilder DescribeTrustStoresOutput,
}

requests! { elb, ElbWrite:
    add_listener_certificates AddListenerCertificates
        AddListenerCertificatesFluentBuilder AddListenerCertificatesOutput,
    add_tags AddTags AddTagsFluentBuilder AddTagsOutput,
    create_listener CreateListener CreateListenerFluentBuilder CreateListenerOutput,
    create_rule CreateRule CreateRuleFluentBuilder CreateRuleOutput,
    create_target_group CreateTargetGroup CreateTargetGroupFluentBuilder CreateTargetGroupOutput,
    delete_listener DeleteListener DeleteListenerFluentBuilder DeleteListenerOutput,
    delete_load_balancer DeleteLoadBalancer DeleteLoadBalancerFluentBuilder DeleteLoadBalancerOutput,
    delete_rule DeleteRule DeleteRuleFluentBuilder DeleteRuleOutput,
    delete_target_group DeleteTargetGroup DeleteTargetGroupFluentBuilder DeleteTargetGroupOutput,
    modify_capacity_reservation ModifyCapacityReservation
        ModifyCapacityReservationFluentBuilder ModifyCapacityReservationOutput,
    modify_listener ModifyListener ModifyListenerFluentBuilder ModifyListenerOutput,
    modify_listener_attributes ModifyListenerAttributes
        ModifyListenerAttributesFluentBuilder ModifyListenerAttributesOutput,
    modify_load_balancer_attributes ModifyLoadBalancerAttributes
        ModifyLoadBalancerAttributesFluentBuilder ModifyLoadBalancerAttributesOutput,
    modify_rule ModifyRule ModifyRuleFluentBuilder ModifyRuleOutput,
    modify_target_group ModifyTargetGroup ModifyTargetGroupFluentBuilder ModifyTargetGroupOutput,
    modify_target_group_attributes ModifyTargetGroupAttributes
        ModifyTargetGroupAttributesFluentBuilder ModifyTargetGroupAttributesOutput,
    remove_listener_certificates RemoveListenerCertificates
        RemoveListenerCertificatesFluentBuilder RemoveListenerCertificatesOutput,
    remove_tags RemoveTags RemoveTagsFluentBuilder RemoveTagsOutput,
    set_ip_address_type SetIpAddressType SetIpAddressTypeFluentBuilder SetIpAddressTypeOutput,
    set_rule_priorities SetRulePriorities SetRulePrioritiesFluentBuilder SetRulePrioritiesOutput,
    set_security_groups SetSecurityGroups SetSecurityGroupsFluentBuilder SetSecurityGroupsOutput,
}

requests! { elb, Registration:
    deregister_targets DeregisterTargets DeregisterTargetsFluentBuilder DeregisterTargetsOutput,
    register_targets RegisterTargets RegisterTargetsFluentBuilder RegisterTargetsOutput,
}

requests! { elb, Provisioning:
    create_load_balancer CreateLoadBalancer CreateLoadBalancerFluentBuilder CreateLoadBalancerOutput,
    set_subnets SetSubnets SetSubnetsFluentBuilder SetSubnetsOutput,
}

requests! { ec2, Ec2Read:
    describe_instances DescribeInstances DescribeInstancesFluentBuilder DescribeInstancesOutput,
    describe_network_interfaces DescribeNetworkInterfaces
        DescribeNetworkInterfacesFluentBuilder DescribeNetworkInterfacesOutput,
    describe_route_tables DescribeRouteTables DescribeRouteTablesFluentBuilder DescribeRouteTablesOutput,
    describe_security_groups DescribeSecurityGroups DescribeSecurityGroupsFluentBuilder DescribeSecurityGroupsOutput,
    describe_subnets DescribeSubnets DescribeSubnetsFluentBuilder DescribeSubnetsOutput,
    describe_vpcs DescribeVpcs DescribeVpcsFluentBuilder DescribeVpcsOutput,
}

requests! { ec2, Ec2Write:
    authorize_security_group_ingress AuthorizeSecurityGroupIngress
        AuthorizeSecurityGroupIngressFluentBuilder AuthorizeSecurityGroupIngressOutput,
    create_security_group CreateSecurityGroup CreateSecurityGroupFluentBuilder CreateSecurityGroupOutput,
    create_tags CreateTags CreateTagsFluentBuilder CreateTagsOutput,
    delete_security_group DeleteSecurityGroup DeleteSecurityGroupFluentBuilder DeleteSecurityGroupOutput,
    delete_tags DeleteTags DeleteTagsFluentBuilder DeleteTagsOutput,
    revoke_security_group_ingress RevokeSecurityGroupIngress
        RevokeSecurityGroupIngressFluentBuilder RevokeSecurityGroupIngressOutput,
    update_security_group_rule_descriptions_ingress UpdateSecurityGroupRuleDescriptionsIngress
        UpdateSecurityGroupRuleDescriptionsIngressFluentBuilder UpdateSecurityGroupRuleDescriptionsIngressOutput,
}

requests! { acm, Acm:
    add_tags_to_certificate AddTagsToCertificate AddTagsToCertificateFluentBuilder AddTagsToCertificateOutput,
    delete_certificate DeleteCertificate DeleteCertificateFluentBuilder DeleteCertificateOutput,
    describe_certificate DescribeCertificate DescribeCertificateFluentBuilder DescribeCertificateOutput,
    import_certificate ImportCertificate ImportCertificateFluentBuilder ImportCertificateOutput,
    list_certificates ListCertificates ListCertificatesFluentBuilder ListCertificatesOutput,
    list_tags_for_certificate ListTagsForCertificate ListTagsForCertificateFluentBuilder ListTagsForCertificateOutput,
}

requests! { autoscaling, AutoScaling:
    attach_load_balancer_target_groups AttachLoadBalancerTargetGroups
        AttachLoadBalancerTargetGroupsFluentBuilder AttachLoadBalancerTargetGroupsOutput,
    describe_auto_scaling_groups DescribeAutoScalingGroups
        DescribeAutoScalingGroupsFluentBuilder DescribeAutoScalingGroupsOutput,
    detach_load_balancer_target_groups DetachLoadBalancerTargetGroups
        DetachLoadBalancerTargetGroupsFluentBuilder DetachLoadBalancerTargetGroupsOutput,
}

requests! { ecr, Ecr:
    get_authorization_token GetAuthorizationToken GetAuthorizationTokenFluentBuilder GetAuthorizationTokenOutput,
}

requests! { waf, WafRead:
    get_web_acl_for_resource GetWebACLForResource GetWebACLForResourceFluentBuilder GetWebAclForResourceOutput,
    list_web_acls ListWebACLs ListWebACLsFluentBuilder ListWebAcLsOutput,
}

requests! { waf, WafWrite:
    associate_web_acl AssociateWebACL AssociateWebACLFluentBuilder AssociateWebAclOutput,
    disassociate_web_acl DisassociateWebACL DisassociateWebACLFluentBuilder DisassociateWebAclOutput,
}

requests! { route53, Route53:
    change_resource_record_sets ChangeResourceRecordSets
        ChangeResourceRecordSetsFluentBuilder ChangeResourceRecordSetsOutput,
    get_hosted_zone GetHostedZone GetHostedZoneFluentBuilder GetHostedZoneOutput,
    list_hosted_zones ListHostedZones ListHostedZonesFluentBuilder ListHostedZonesOutput,
    list_resource_record_sets ListResourceRecordSets ListResourceRecordSetsFluentBuilder ListResourceRecordSetsOutput,
}

listings! { elb, set_marker, next_marker:
    describe_account_limits DescribeAccountLimitsFluentBuilder limits Limit name,
    describe_listener_certificates DescribeListenerCertificatesFluentBuilder certificates Certificate certificate_arn,
    describe_listeners DescribeListenersFluentBuilder listeners Listener listener_arn,
    describe_load_balancers DescribeLoadBalancersFluentBuilder load_balancers LoadBalancer load_balancer_arn,
    describe_rules DescribeRulesFluentBuilder rules Rule rule_arn,
    describe_target_groups DescribeTargetGroupsFluentBuilder target_groups TargetGroup target_group_arn,
    describe_trust_stores DescribeTrustStoresFluentBuilder trust_stores TrustStore trust_store_arn,
}

listings! { ec2, set_next_token, next_token:
    describe_instances DescribeInstancesFluentBuilder reservations Reservation reservation_id,
    describe_network_interfaces DescribeNetworkInterfacesFluentBuilder
        network_interfaces NetworkInterface network_interface_id,
    describe_route_tables DescribeRouteTablesFluentBuilder route_tables RouteTable route_table_id,
    describe_security_groups DescribeSecurityGroupsFluentBuilder security_groups SecurityGroup group_id,
    describe_subnets DescribeSubnetsFluentBuilder subnets Subnet subnet_id,
    describe_vpcs DescribeVpcsFluentBuilder vpcs Vpc vpc_id,
}

listings! { acm, set_next_token, next_token:
    list_certificates ListCertificatesFluentBuilder certificate_summary_list CertificateSummary certificate_arn,
}

listings! { autoscaling, set_next_token, next_token:
    describe_auto_scaling_groups DescribeAutoScalingGroupsFluentBuilder
        auto_scaling_groups AutoScalingGroup auto_scaling_group_name,
}

impl Listing for route53::operation::list_hosted_zones::builders::ListHostedZonesFluentBuilder {
    type Item = route53::types::HostedZone;

    fn resume(self, token: Option<String>) -> Self {
        self.set_marker(token)
    }

    fn page(reply: Self::Reply) -> (Vec<Self::Item>, Option<String>) {
        (reply.hosted_zones, reply.next_marker.filter(|_| reply.is_truncated))
    }

    fn id(item: &Self::Item) -> Option<&str> {
        Some(item.id())
    }
}

/// WAF may give a marker on its last page, and on the empty one after that.
impl Listing for waf::operation::list_web_acls::builders::ListWebACLsFluentBuilder {
    type Item = waf::types::WebAclSummary;

    fn resume(self, token: Option<String>) -> Self {
        self.set_next_marker(token)
    }

    fn page(reply: Self::Reply) -> (Vec<Self::Item>, Option<String>) {
        let page = reply.web_acls.unwrap_or_default();
        let next = reply.next_marker.filter(|_| !page.is_empty());
        (page, next)
    }

    fn id(item: &Self::Item) -> Option<&str> {
        item.arn()
    }
}
