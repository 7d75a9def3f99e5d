//! Judges the subnets and security groups that discovery has chosen.

use super::{Check, Finding, held_up};
use crate::discovery::{FEWEST_FREE_ADDRESSES, Subnet};
use crate::model::{Known, Scheme, Snapshot, TargetMode};
use crate::plan::Plan;
use crate::text::list;

/// `all` are the VPC's. Their `public` counts only with `knows_routes`.
pub fn subnets(snapshot: &Snapshot, plan: Option<&Plan>, all: &[Subnet], knows_routes: bool) -> Vec<Finding> {
    let records = plan.map_or(&snapshot.records, |plan| &plan.records);
    let mut findings = Vec::new();
    for scheme in [Scheme::InternetFacing, Scheme::Internal] {
        let is_default = snapshot.options.default_scheme.unwrap_or(Scheme::Internal) == scheme;
        let chosen = match snapshot.network.subnets(scheme) {
            Known::Known(chosen) => chosen,
            Known::Unknown(why) => {
                let is_awaited = held_up(plan, "WaitingForSubnets").any(|(_, message)| message.contains(why));
                findings.push(Check::Subnets.failed_with_advice(why).mattering(is_default || is_awaited));
                continue;
            }
        };
        let chosen: Vec<_> = all.iter().filter(|subnet| chosen.contains(&subnet.id)).collect();
        let is_used = is_default || records.load_balancers.values().any(|record| record.spec.scheme == scheme);
        let mut faults = Vec::new();
        for Subnet { id, free_addresses, public, .. } in &chosen {
            if *free_addresses < FEWEST_FREE_ADDRESSES {
                let message =
                    format!("{id} has {free_addresses} free addresses, and AWS wants {FEWEST_FREE_ADDRESSES}");
                faults.push(Check::Subnets.failed(message, "free some, or name a larger subnet in --subnet"));
            }
            if scheme == Scheme::InternetFacing && knows_routes && !public {
                let message = format!("{id} is for {scheme} load balancers, but has no route to an internet gateway");
                let mend = "add that route, or choose a public subnet by the tag kubernetes.io/role/elb or --subnet";
                faults.push(Check::Subnets.failed(message, mend).mattering(is_used));
            }
        }
        let shown = list(chosen.iter().map(|subnet| format!("{} ({})", subnet.id, subnet.zone)));
        faults.retain(|fault| !findings.contains(fault));
        findings.extend(Check::Subnets.unless(faults, format!("{scheme}: {shown}")));
    }
    findings
}

/// Gives none while the VPC's security groups are unknown.
pub fn security_groups(snapshot: &Snapshot) -> Vec<Finding> {
    let (check, given) = (Check::SecurityGroups, &snapshot.network.security_groups);
    let Ok(all) = snapshot.inventory.security_groups.get() else { return Vec::new() };
    if given.is_empty() {
        return vec![match snapshot.options.target_mode {
            TargetMode::Nodes => check.warning(
                "no security group of the cluster's stack was found, so Berth manages one for each load balancer, \
                 which admits everyone unless an annotation says otherwise",
                "set --security-group to use yours",
            ),
            _ => check.ok("Berth manages one for each load balancer"),
        }];
    }
    let shut = given.iter().filter(|id| all.get(*id).is_some_and(|it| it.rules.is_empty() && it.other_rules == 0));
    let shut: Vec<_> = shut.collect();
    let faults = shut.iter().map(|id| {
        let mend = format!("in {id}, admit your clients to the listeners' ports");
        check
            .failed(format!("{id} has no inbound rule, so it admits nobody"), mend)
            .mattering(shut.len() == given.len())
    });
    check.unless(faults.collect(), format!("load balancers get {}", list(given)))
}
