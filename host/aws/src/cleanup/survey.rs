//! Reads all that an installation can have made in the region.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_acm::types::CertificateType;
use aws_sdk_ec2::types::NetworkInterface;
use aws_sdk_elasticloadbalancingv2::types as sdk;
use berth_core::cleanup::{
    Survey, SurveyedCertificate, SurveyedLoadBalancer, SurveyedSecurityGroup, SurveyedTargetGroup,
};
use berth_core::model::{Arn, Installation, Pairs, SecurityGroupId, Zone, ZoneId, tags};

use crate::client::Aws;
use crate::failure::{Failure, Result, found};
use crate::read::PAGE_SIZE;
use crate::shapes::{ec2, elb, route53};

/// The services that only some installations use, and that a caller may have no right to read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Skipped {
    pub acm: bool,
    pub auto_scaling: bool,
    pub route53: bool,
}

type Balancing = (BTreeMap<Arn, SurveyedLoadBalancer>, BTreeMap<Arn, SurveyedTargetGroup>);

fn is_of(installation: Option<&Installation>, tags: &Pairs) -> bool {
    installation.is_some_and(|installation| tags::is_ours(installation, tags))
}

impl Aws {
    /// What stands in the way of a removal is read only for `of`. The `expected` load balancers are asked for if the
    /// list omits them.
    pub async fn survey(&self, of: Option<&Installation>, expected: &BTreeSet<Arn>, skipped: Skipped) -> Survey {
        async fn unless<T>(skip: bool, read: impl Future<Output = Result<T>>) -> Result<Option<T>> {
            if skip { Ok(None) } else { read.await.map(Some) }
        }
        fn part<T: Default>(what: &str, read: Result<T>, unread: &mut Vec<String>) -> T {
            read.inspect_err(|failure| unread.push(format!("cannot read {what}: {failure}"))).unwrap_or_default()
        }
        let (balancing, groups, attachments, certificates, zones) = tokio::join!(
            self.survey_balancing(of, expected),
            self.survey_security_groups(of),
            unless(skipped.auto_scaling, self.survey_attachments()),
            unless(skipped.acm, self.survey_certificates(of)),
            unless(skipped.route53, self.survey_zones()),
        );
        let mut unread = Vec::new();
        let (load_balancers, target_groups) = part("load balancers and target groups", balancing, &mut unread);
        Survey {
            region: self.region().to_owned(),
            load_balancers,
            target_groups,
            security_groups: part("security groups", groups, &mut unread),
            attachments: part("Auto Scaling groups (--skip autoscaling leaves them out)", attachments, &mut unread),
            certificates: part("certificates (--skip acm leaves them out)", certificates, &mut unread)
                .unwrap_or_default(),
            zones: part("hosted zones (--skip route53 leaves them out)", zones, &mut unread).unwrap_or_default(),
            unread,
        }
    }

    /// Each of the two lists is held against what the other refers to.
    async fn survey_balancing(&self, of: Option<&Installation>, expected: &BTreeSet<Arn>) -> Result<Balancing> {
        let client = &self.sdk.elb;
        let mut groups = self.list_confirmed(client.describe_target_groups().page_size(PAGE_SIZE), None).await?;
        let listed = self.list_confirmed(client.describe_load_balancers().page_size(PAGE_SIZE), None).await?;
        let mut all: Vec<_> = listed.iter().filter_map(elb::load_balancer).collect();
        let mut omitted: BTreeSet<Arn> = groups.iter().flat_map(users).collect();
        // AWS answers for an ARN of another region with an error that does not say so.
        omitted.extend(expected.iter().filter(|arn| arn.as_str().split(':').nth(3) == Some(self.region())).cloned());
        omitted.retain(|arn| all.iter().all(|listed| listed.arn != *arn));
        all.extend(self.load_balancers_by_arn(&Vec::from_iter(omitted)).await?);

        let (mut load_balancers, mut forwarded) = (BTreeMap::new(), BTreeSet::new());
        for load_balancer in self.tagged(all).await? {
            let mut one = SurveyedLoadBalancer { found: load_balancer, foreign_parts: Vec::new() };
            if let Some(installation) = of.filter(|_| is_of(of, &one.found.tags)) {
                let Some(parts) = found(self.parts(installation, &one.found.arn).await)? else { continue };
                let Some(protected) = found(self.deletion_protection(&one.found.arn).await)? else { continue };
                (one.foreign_parts, one.found.deletion_protection) = (parts.foreign, protected);
                forwarded.extend(parts.target_groups);
            }
            load_balancers.insert(one.found.arn.clone(), one);
        }

        for arn in groups.iter().filter_map(|group| group.target_group_arn()) {
            forwarded.remove(arn);
        }
        let request = |arns| client.describe_target_groups().set_target_group_arns(arns);
        groups.extend(self.existing(Vec::from_iter(forwarded), request).await?);
        let mut used: BTreeMap<Arn, _> =
            groups.iter().filter_map(|group| Some((group.target_group_arn()?.into(), users(group)))).collect();
        let tagged = self.tags(&used.keys().cloned().collect::<Vec<_>>()).await?;
        let target_groups = tagged.into_iter().map(|(arn, tags)| {
            let used_by = used.remove(&arn).unwrap_or_default();
            (arn, SurveyedTargetGroup { tags, used_by })
        });
        Ok((load_balancers, target_groups.collect()))
    }

    pub(super) async fn parts(&self, installation: &Installation, load_balancer: &Arn) -> Result<Parts> {
        let (client, mut described, mut actions) = (&self.sdk.elb, BTreeMap::<Arn, String>::new(), Vec::new());
        for listener in
            self.list_confirmed(client.describe_listeners().load_balancer_arn(load_balancer.as_str()), None).await?
        {
            let (Some(arn), Some(port)) = (listener.listener_arn(), listener.port) else {
                return Err(Failure::incomplete("DescribeListeners", "a listener's ARN or port"));
            };
            described.insert(arn.into(), format!("listener {port}"));
            actions.extend_from_slice(listener.default_actions());
            if !matches!(listener.protocol(), Some(sdk::ProtocolEnum::Http | sdk::ProtocolEnum::Https)) {
                continue;
            }
            let rules =
                self.list_confirmed(client.describe_rules().listener_arn(arn).page_size(PAGE_SIZE), None).await?;
            for rule in rules.iter().filter(|rule| rule.is_default != Some(true)) {
                let words = format!("rule {} of listener {port}", rule.priority().unwrap_or_default());
                described.extend(rule.rule_arn().map(|arn| (Arn::from(arn), words)));
                actions.extend_from_slice(rule.actions());
            }
        }
        let tagged = self.tags(&described.keys().cloned().collect::<Vec<_>>()).await?;
        described.retain(|arn, _| !tagged.get(arn).is_some_and(|tags| tags::is_ours(installation, tags)));
        let shares = actions.iter().filter_map(sdk::Action::forward_config).flat_map(|it| it.target_groups());
        let shares = shares.filter_map(|share| share.target_group_arn());
        let target_groups = actions.iter().filter_map(sdk::Action::target_group_arn).chain(shares).map(str::to_owned);
        Ok(Parts { foreign: described.into_values().collect(), target_groups: target_groups.collect() })
    }

    async fn survey_security_groups(
        &self,
        of: Option<&Installation>,
    ) -> Result<BTreeMap<SecurityGroupId, SurveyedSecurityGroup>> {
        let client = &self.sdk.ec2;
        let shown = self.list_confirmed(client.describe_security_groups().max_results(1000), None).await?;
        if shown.is_empty() && !self.list(client.describe_vpcs()).await?.is_empty() {
            return Err(Failure::incomplete("DescribeSecurityGroups", "the default group of each VPC"));
        }
        let (mark, mut groups) = (of.map(tags::rule_description).unwrap_or_default(), BTreeMap::new());
        for shown in &shown {
            let Some(id) = shown.group_id() else { continue };
            let found = ec2::security_group(shown, &mark);
            let mut interfaces = Vec::new();
            if is_of(of, &found.tags) {
                let request = client.describe_network_interfaces().filters(ec2::filter("group-id", [id]));
                interfaces.extend(self.list(request).await?.iter().filter_map(foreign_interface));
            }
            let rules = shown.ip_permissions().iter().flat_map(ec2::sources);
            let descriptions = rules.filter_map(|(_, description)| Some(description?.to_owned())).collect();
            groups.insert(
                id.into(),
                SurveyedSecurityGroup { found, owner: shown.owner_id.clone(), descriptions, interfaces },
            );
        }
        Ok(groups)
    }

    async fn survey_attachments(&self) -> Result<BTreeMap<String, BTreeSet<Arn>>> {
        let shown =
            self.list_confirmed(self.sdk.auto_scaling.describe_auto_scaling_groups().max_records(100), None).await?;
        let groups = shown.into_iter().filter_map(|group| {
            Some((group.auto_scaling_group_name?, group.target_group_arns?.into_iter().map(Arn::from).collect()))
        });
        Ok(groups.collect())
    }

    async fn survey_certificates(&self, of: Option<&Installation>) -> Result<BTreeMap<Arn, SurveyedCertificate>> {
        let mut certificates = BTreeMap::new();
        for summary in self.list_confirmed(self.list_certificates_of_any_kind(), None).await? {
            let is_imported = summary.r#type().is_none_or(|kind| *kind == CertificateType::Imported);
            let Some(arn) = summary.certificate_arn().filter(|_| is_imported).map(Arn::from) else { continue };
            let Some(tags) = self.tags_of_certificate(&arn).await? else { continue };
            let mut used_by = BTreeSet::new();
            if is_of(of, &tags) {
                let request = self.sdk.acm.describe_certificate().certificate_arn(arn.as_str());
                let Some(reply) = found(self.send(request).await)? else { continue };
                used_by.extend(reply.certificate.into_iter().filter_map(|it| it.in_use_by).flatten().map(Arn::from));
            }
            certificates.insert(arn, SurveyedCertificate { tags, used_by });
        }
        Ok(certificates)
    }

    /// Absent if it is gone.
    pub(super) async fn tags_of_certificate(&self, arn: &Arn) -> Result<Option<Pairs>> {
        let reply = found(self.send(self.sdk.acm.list_tags_for_certificate().certificate_arn(arn.as_str())).await)?;
        Ok(reply.map(|it| it.tags.into_iter().flatten().map(|tag| (tag.key, tag.value.unwrap_or_default())).collect()))
    }

    async fn survey_zones(&self) -> Result<BTreeMap<ZoneId, Zone>> {
        let mut zones = BTreeMap::new();
        let listed = self.list_confirmed(self.sdk.route53.list_hosted_zones(), None).await?;
        // Nobody else can write to a zone that another service of AWS has made.
        for shown in listed.iter().filter(|zone| zone.linked_service.is_none()) {
            let (id, blank) = (route53::zone_id(shown), Zone { name: route53::name(&shown.name), ..Zone::default() });
            let zone = found(self.records_listed_twice(&id, blank).await)?;
            zones.extend(zone.map(|zone| (id, zone)));
        }
        Ok(zones)
    }
}

/// What a load balancer's listeners and rules come to.
pub(super) struct Parts {
    /// Those that are not the installation's, in words.
    pub foreign: Vec<String>,
    target_groups: BTreeSet<String>,
}

fn users(group: &sdk::TargetGroup) -> BTreeSet<Arn> {
    group.load_balancer_arns().iter().map(|arn| arn.as_str().into()).collect()
}

/// Absent for a load balancer's, which outlives it for a while.
fn foreign_interface(shown: &NetworkInterface) -> Option<String> {
    let id = shown.network_interface_id()?;
    match shown.attachment().and_then(|attachment| attachment.instance_id()) {
        Some(instance) => Some(format!("{id} of {instance}")),
        None => (!shown.description().is_some_and(|words| words.starts_with("ELB "))).then(|| id.to_owned()),
    }
}
