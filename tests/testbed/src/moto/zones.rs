//! Hosted zones in moto.

use std::collections::BTreeSet;

use aws_sdk_route53::types::{
    Change, ChangeAction, ChangeBatch, HostedZoneConfig, ResourceRecord, ResourceRecordSet, Vpc,
};

use super::Moto;

impl Moto {
    /// Adds a zone, which is private if it is given a VPC, and returns its id.
    pub async fn add_zone(&self, name: &str, vpc: Option<&str>) -> String {
        let config = HostedZoneConfig::builder().private_zone(vpc.is_some()).build();
        let create = self.route53.create_hosted_zone().name(name).caller_reference(format!("{name} {vpc:?}"));
        let vpc = vpc.map(|id| Vpc::builder().vpc_id(id).vpc_region(Self::REGION.into()).build());
        let created = create.hosted_zone_config(config).set_vpc(vpc).send().await.expect("cannot make a zone");
        created.hosted_zone.expect("moto gave no zone").id.trim_start_matches("/hostedzone/").to_owned()
    }

    /// Adds a plain record with one value.
    pub async fn add_record(&self, zone: &str, name: &str, kind: &str, value: &str) {
        let added = async {
            let set = ResourceRecordSet::builder().name(name).r#type(kind.into()).ttl(60);
            let set = set.resource_records(ResourceRecord::builder().value(value).build()?).build()?;
            let change = Change::builder().action(ChangeAction::Create).resource_record_set(set).build()?;
            let batch = ChangeBatch::builder().changes(change).build()?;
            self.route53.change_resource_record_sets().hosted_zone_id(zone).change_batch(batch).send().await?;
            anyhow::Ok(())
        };
        added.await.expect("cannot add a record");
    }

    /// `NAME TYPE VALUE` for each of a zone's first 300 record sets, without its SOA and NS. An alias shows its target.
    pub async fn records(&self, zone: &str) -> BTreeSet<String> {
        let list = self.route53.list_resource_record_sets().hosted_zone_id(zone).send().await;
        let sets = list.expect("cannot list records").resource_record_sets;
        let line = |set: &ResourceRecordSet| {
            let alias = set.alias_target().map(|alias| alias.dns_name.trim_end_matches('.'));
            let value = alias.or(set.resource_records().first().map(|record| record.value())).unwrap_or_default();
            format!("{} {} {value}", set.name.trim_end_matches('.'), set.r#type)
        };
        sets.iter().filter(|set| !["SOA", "NS"].contains(&set.r#type.as_str())).map(line).collect()
    }
}
