//! WAFv2: finding web ACLs, and associating them with load balancers.

use serde_json::{Value, json};

use super::input::token_after;
use super::{Actions, Input};
use crate::error::{ApiError, Result, ensure};
use crate::model::*;
use crate::world::{Spreading, World};

pub(super) const ACTIONS: Actions = &[
    ("ListWebACLs", list),
    ("AssociateWebACL", associate),
    ("DisassociateWebACL", disassociate),
    ("GetWebACLForResource", get_for_resource),
];

const NONEXISTENT: &str = "WAFNonexistentItemException";

pub(crate) fn unavailable_to_waf(arn: &str) -> ApiError {
    ApiError::new("WAFUnavailableEntityException", format!("WAF could not retrieve '{arn}'; retry the request"))
}

fn list(world: &mut World, input: &Input) -> Result<Value> {
    input.lacks("Scope", &["CLOUDFRONT"])?;
    input.one_of("Scope", &["REGIONAL"])?.ok_or_else(|| input.missing("Scope"))?;
    let size = input.number("Limit", 1..=100)?.unwrap_or(100);
    let (page, _) = input.page("NextMarker", size, world.web_acls.values(), |acl| acl.name.clone())?;
    let summaries = page.iter().map(|acl| json!({"Name": acl.name, "Id": acl.id, "ARN": acl.arn, "LockToken": acl.id}));
    // The last page has a marker too, so that only an empty page ends the list.
    let marker = page.last().map(|acl| token_after(&acl.name));
    Ok(json!({"WebACLs": summaries.collect::<Value>(), "NextMarker": marker}))
}

fn associate(world: &mut World, input: &Input) -> Result<Value> {
    let (arn, acl) = (resource_arn(input)?, input.required("WebACLArn")?);
    input.finish()?;
    let here = acl.starts_with(&format!("arn:aws:wafv2:{}:", world.config.region));
    if !here || !acl.contains(":regional/webacl/") {
        return Err(input.invalid("WebACLArn", format!("'{acl}' is not the ARN of a web ACL of this region")));
    }
    ensure!(world.web_acls.contains_key(&acl), NONEXISTENT, "'{acl}' does not exist");
    let mut lb = find(world, &arn)?.clone();
    if matches!(lb.state_at(world.now), LoadBalancerState::Provisioning | LoadBalancerState::Failed) {
        return Err(unavailable_to_waf(&arn));
    }
    if lb.web_acl.as_ref() != Some(&acl) {
        let previous = world.acting_web_acl(&lb).map(|acl| acl.arn.clone());
        let until = world.now + world.config.delays.waf_spreading;
        world.spreading.insert(arn.clone(), Spreading { until, previous });
        world.created.push(association(&arn));
        lb.web_acl = Some(acl);
        world.load_balancers.insert(arn, lb);
    }
    Ok(json!({}))
}

fn disassociate(world: &mut World, input: &Input) -> Result<Value> {
    let arn = resource_arn(input)?;
    input.finish()?;
    let lb = LoadBalancer { web_acl: None, ..find(world, &arn)?.clone() };
    world.spreading.remove(&arn);
    world.load_balancers.insert(arn, lb);
    Ok(json!({}))
}

fn get_for_resource(world: &mut World, input: &Input) -> Result<Value> {
    let lb = find(world, &resource_arn(input)?)?;
    let acl = lb.web_acl.as_ref().filter(|_| world.visible(&association(&lb.arn))).map(|arn| &world.web_acls[arn]);
    let shown = acl.map(|acl| {
        json!({
            "Name": acl.name,
            "Id": acl.id,
            "ARN": acl.arn,
            "DefaultAction": {"Allow": {}},
            "VisibilityConfig": {
                "SampledRequestsEnabled": false,
                "CloudWatchMetricsEnabled": false,
                "MetricName": acl.name,
            },
        })
    });
    Ok(json!({"WebACL": shown}))
}

/// An association has no id in AWS. This one lets a fault hide it.
fn association(lb: &str) -> String {
    format!("the web ACL of {lb}")
}

fn resource_arn(input: &Input) -> Result<String> {
    let arn = input.required("ResourceArn")?;
    if !arn.starts_with("arn:aws:elasticloadbalancing:") || !arn.contains(":loadbalancer/app/") {
        return Err(input.invalid("ResourceArn", format!("'{arn}' is not the ARN of an Application Load Balancer")));
    }
    Ok(arn)
}

fn find<'a>(world: &'a World, arn: &str) -> Result<&'a LoadBalancer> {
    world.load_balancers.get(arn).ok_or_else(|| ApiError::new(NONEXISTENT, format!("'{arn}' does not exist")))
}
