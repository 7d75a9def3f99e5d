//! Asks for particular resources. Only "not found" proves that one is gone: an empty reply does not.

use std::collections::BTreeMap;

use berth_core::model::attribute::DELETION_PROTECTION;
use berth_core::model::{Arn, LoadBalancer, Pairs, TargetGroup, TargetGroupName};

use crate::client::{Aws, Listing, Request};
use crate::failure::{Failure, Result, found};
use crate::shapes::elb;

const BATCH: usize = 20;

/// Those of the resources that exist. One that is missing fails its whole batch, which is then halved.
async fn existing<T, Reply: Future<Output = Result<Vec<T>>>>(
    call: &'static str,
    keys: Vec<String>,
    ask: impl Fn(Vec<String>) -> Reply,
) -> Result<Vec<T>> {
    let mut batches: Vec<_> = keys.chunks(BATCH).map(<[_]>::to_vec).collect();
    let mut all = Vec::new();
    while let Some(mut batch) = batches.pop() {
        match found(ask(batch.clone()).await)? {
            Some(items) if items.len() >= batch.len() => all.extend(items),
            _ if batch.len() > 1 => batches.extend([batch.split_off(batch.len() / 2), batch]),
            Some(_) => return Err(Failure::incomplete(call, &batch[0])),
            None => {}
        }
    }
    Ok(all)
}

fn texts<'a>(arns: impl IntoIterator<Item = &'a Arn>) -> Vec<String> {
    arns.into_iter().map(Arn::to_string).collect()
}

impl Aws {
    pub(crate) async fn existing<R: Listing>(
        &self,
        keys: Vec<String>,
        request: impl Fn(Option<Vec<String>>) -> R,
    ) -> Result<Vec<R::Item>> {
        existing(<R as Request>::CALL, keys, |batch| self.list(request(Some(batch)))).await
    }

    /// Leaves out the resources that are gone.
    pub(crate) async fn tags(&self, arns: &[Arn]) -> Result<BTreeMap<Arn, Pairs>> {
        let ask = |batch| async {
            let reply = self.send(self.sdk.elb.describe_tags().set_resource_arns(Some(batch))).await?;
            Ok(reply.tag_descriptions.unwrap_or_default())
        };
        let all = existing("DescribeTags", texts(arns), ask).await?;
        Ok(all.iter().filter_map(|shown| Some((shown.resource_arn()?.into(), elb::pairs(shown.tags())))).collect())
    }

    pub(crate) async fn load_balancers_by_arn(&self, arns: &[Arn]) -> Result<Vec<LoadBalancer>> {
        let request = |arns| self.sdk.elb.describe_load_balancers().set_load_balancer_arns(arns);
        Ok(self.existing(texts(arns), request).await?.iter().filter_map(elb::load_balancer).collect())
    }

    pub(crate) async fn load_balancers_by_name(&self, names: Vec<String>) -> Result<Vec<LoadBalancer>> {
        let request = |names| self.sdk.elb.describe_load_balancers().set_names(names);
        Ok(self.existing(names, request).await?.iter().filter_map(elb::load_balancer).collect())
    }

    pub(crate) async fn target_groups_by_name(
        &self,
        names: Vec<String>,
    ) -> Result<Vec<(TargetGroupName, TargetGroup)>> {
        let request = |names| self.sdk.elb.describe_target_groups().set_names(names);
        Ok(self.existing(names, request).await?.iter().filter_map(elb::target_group).collect())
    }

    /// Fills in their tags, and leaves out those that have gone meanwhile.
    pub(crate) async fn tagged<T: Taggable>(&self, mut items: Vec<T>) -> Result<Vec<T>> {
        let arns: Vec<_> = items.iter_mut().map(|item| item.parts().0.clone()).collect();
        let mut tags = self.tags(&arns).await?;
        items.retain_mut(|item| {
            let (arn, own) = item.parts();
            tags.remove(arn).map(|tags| *own = tags).is_some()
        });
        Ok(items)
    }

    pub(crate) async fn deletion_protection(&self, arn: &Arn) -> Result<bool> {
        let reply = self.send(self.sdk.elb.describe_load_balancer_attributes().load_balancer_arn(arn.as_str())).await?;
        let value = reply
            .attributes()
            .iter()
            .find(|attribute| attribute.key() == Some(DELETION_PROTECTION))
            .and_then(|it| it.value());
        let value = value.ok_or_else(|| Failure::incomplete("DescribeLoadBalancerAttributes", DELETION_PROTECTION))?;
        Ok(!value.eq_ignore_ascii_case("false"))
    }
}

pub(crate) trait Taggable {
    fn parts(&mut self) -> (&Arn, &mut Pairs);
}

impl Taggable for LoadBalancer {
    fn parts(&mut self) -> (&Arn, &mut Pairs) {
        (&self.arn, &mut self.tags)
    }
}

impl Taggable for (TargetGroupName, TargetGroup) {
    fn parts(&mut self) -> (&Arn, &mut Pairs) {
        (&self.1.arn, &mut self.1.tags)
    }
}
