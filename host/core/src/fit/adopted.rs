//! Seats claims on a load balancer that someone else made.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::bin::{Bin, Occupant, Occupants, Role};
use super::stock::blank;
use crate::claims::{Claims, Problem};
use crate::model::{ClaimId, Config, LoadBalancer, LoadBalancerSpec, Overflow, Snapshot, setting, tags};

/// Its record, and what each member would serve there. Fails where they cannot share it as they ask.
pub(crate) fn seat(
    snapshot: &Snapshot,
    claims: &Claims,
    live: &LoadBalancer,
    members: &BTreeSet<ClaimId>,
) -> Result<(LoadBalancerSpec, BTreeMap<ClaimId, Arc<Config>>), Problem> {
    // A key that no policy gives lets the group that has most of its members take it over.
    let tagged = live.tags.get(tags::KEY).map(|key| tags::unescape(key));
    let key = tagged.unwrap_or_else(|| format!("adopted:{}", live.name));
    let mut spec = blank(snapshot, key.into(), [(setting::SCHEME.to_owned(), live.scheme.to_string())].into());
    (spec.name, spec.arn) = (live.name.clone(), Some(live.arn.clone()));
    // Under `refuse` members inherit what they leave unset, until the policy says how they share.
    (spec.load_balancer_type, spec.overflow) = (live.load_balancer_type, Overflow::Refuse);
    spec.namespaces = members.iter().map(|id| id.namespace().to_owned()).collect();

    let arrival = |id: &ClaimId| {
        let claim = claims.all.get(id)?;
        let (config, age) = (claim.wanted()?.clone(), (claim.created(), claim.created()));
        Some((id.clone(), Occupant { config, role: Role::Newcomer, age, member: true, elsewhere: None }))
    };
    let arrivals: Occupants = members.iter().filter_map(arrival).collect();
    let mut bin = Bin::new(spec);
    // Its blank settings say nothing of the addresses that it has.
    bin.built = false;
    let admission = bin.admit(snapshot, &arrivals).map_err(|misfit| misfit.problem("what its members ask for"))?;
    bin.take(admission);
    let configs = bin.occupants.iter().map(|(id, occupant)| (id.clone(), occupant.config.clone())).collect();
    Ok((bin.spec, configs))
}
