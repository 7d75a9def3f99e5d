//! Lists what annotations can name: subnets, web ACLs and trust stores.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_sdk_ec2::types::{Subnet, SubnetCidrBlockStateCode};
use aws_sdk_wafv2::types::Scope;
use berth_core::model::{ByName, Extras, Known, Nameable, SubnetId, VpcSubnet};

use crate::account::Account;
use crate::failure::{Failure, Result};
use crate::shapes::ec2::{filter, pairs};

impl Account {
    /// Security groups are always read, so there is nothing to do for them.
    pub(crate) async fn read_list(&self, kind: Nameable) -> Result<()> {
        match kind {
            Nameable::Subnet => self.store_list(|extras| &mut extras.subnets, self.subnets().await),
            Nameable::WebAcl => self.store_list(|extras| &mut extras.web_acls, self.web_acls().await),
            Nameable::TrustStore => self.store_list(|extras| &mut extras.trust_stores, self.trust_stores().await),
            Nameable::SecurityGroup => Ok(()),
        }
    }

    /// After a failure the last value stays.
    fn store_list<T>(&self, slot: fn(&mut Extras) -> &mut Known<Arc<T>>, read: Result<T>) -> Result<()> {
        let outcome = read.as_ref().map(drop).map_err(Failure::clone);
        self.state().edit_extras(|extras| match (read, slot(extras)) {
            (Ok(all), slot) => *slot = Known::Known(Arc::new(all)),
            (Err(failure), Known::Unknown(why)) => *why = failure.to_string(),
            (Err(_), Known::Known(_)) => {}
        });
        outcome
    }

    pub(super) async fn subnets(&self) -> Result<BTreeMap<SubnetId, VpcSubnet>> {
        let request = self.aws.sdk.ec2.describe_subnets().filters(filter("vpc-id", [&self.shared.network.vpc_id]));
        let shown = self.list_all(request).await?;
        if shown.is_empty() {
            return Err(Failure::incomplete("DescribeSubnets", "the VPC's subnets"));
        }
        let subnet = |shown: &Subnet| {
            let ipv6 = shown.ipv6_cidr_block_association_set().iter().filter(|it| {
                it.ipv6_cidr_block_state().and_then(|it| it.state()) == Some(&SubnetCidrBlockStateCode::Associated)
            });
            let has_ipv6 = ipv6.clone().next().is_some();
            let ranges = shown.cidr_block().into_iter().chain(ipv6.filter_map(|it| it.ipv6_cidr_block()));
            let ranges = ranges.filter_map(|range| range.parse().ok()).collect();
            let zone = shown.availability_zone()?.to_owned();
            Some((shown.subnet_id()?.into(), VpcSubnet { zone, has_ipv6, ranges, tags: pairs(shown.tags()) }))
        };
        Ok(shown.iter().filter_map(subnet).collect())
    }

    async fn web_acls(&self) -> Result<ByName> {
        let shown = self.list_all(self.aws.sdk.waf.list_web_acls().scope(Scope::Regional).limit(100)).await?;
        Ok(shown.into_iter().filter_map(|acl| Some((acl.name?, acl.arn?.into()))).collect())
    }

    async fn trust_stores(&self) -> Result<ByName> {
        let shown = self.list_all(self.aws.sdk.elb.describe_trust_stores()).await?;
        Ok(shown.into_iter().filter_map(|store| Some((store.name?, store.trust_store_arn?.into()))).collect())
    }
}
