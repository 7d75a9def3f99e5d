//! What a load balancer keeps for life, and the addresses that only one can have.

use super::bin::Bin;
use super::{Fitter, Misfit};
use crate::claims::Problem;
use crate::model::{ClaimId, LoadBalancerId, LoadBalancerSpec, LoadBalancerType, Settings, mapping, setting};
use crate::text::some;

/// Why the load balancer cannot become one of this type with these settings, which hold a scheme. While AWS does not
/// have it yet, its addresses can still change.
pub(crate) fn obstacle(
    spec: &LoadBalancerSpec,
    is_built: bool,
    load_balancer_type: LoadBalancerType,
    settings: &Settings,
) -> Option<String> {
    let scheme = setting::scheme(settings);
    if load_balancer_type != spec.load_balancer_type {
        return Some(format!("its type would be {load_balancer_type}, but is {} there", spec.load_balancer_type));
    }
    if scheme != spec.scheme {
        return Some(format!("its scheme would be {scheme}, but is {} there", spec.scheme));
    }
    let changes_subnet = |name: &&str| {
        let pairs = |settings| setting::items(settings, name).filter_map(|item| item.split_once('='));
        let mut old = pairs(&spec.settings).filter(|(_, value)| *value != setting::ANY_PREFIX);
        old.any(|(subnet, value)| pairs(settings).any(|(other, same)| same == value && other != subnet))
    };
    let trades = load_balancer_type == LoadBalancerType::Network && mapping::trades_subnets(&spec.settings, settings);
    let name = mapping::needs_replacement(&spec.settings, settings).or(trades.then_some(setting::SUBNETS));
    let name = name.or_else(|| mapping::SETTINGS.into_iter().find(changes_subnet)).filter(|_| is_built)?;
    Some(format!("its {name} would differ, which cannot change on a load balancer"))
}

impl Fitter<'_> {
    /// Fails where a load balancer that serves someone has one of the addresses. One that serves nobody is waited for
    /// when the new one is built.
    pub(super) fn check_addresses(
        &self,
        at: &LoadBalancerId,
        ids: &[ClaimId],
        settings: &Settings,
    ) -> Result<(), Misfit> {
        let wanted = mapping::exclusive(settings);
        let had = self.bins.get(at).filter(|bin| !bin.occupants.is_empty()).map(|bin| &bin.spec.settings);
        if wanted.is_subset(&had.map(mapping::exclusive).unwrap_or_default()) {
            return Ok(());
        }
        for (_, bin) in self.bins.iter().filter(|(id, bin)| *id != at && !bin.occupants.is_empty()) {
            let held = mapping::exclusive(&bin.spec.settings);
            if !held.is_disjoint(&wanted) {
                let addresses = some(held.intersection(&wanted));
                let message = format!("{addresses} can be on only one load balancer at a time, {}", holder(bin, ids));
                return Err(Misfit::Wait(Problem::new("AddressInUse", message)));
            }
        }
        Ok(())
    }
}

fn holder(bin: &Bin, ids: &[ClaimId]) -> String {
    match ids.iter().any(|id| bin.occupants.contains_key(id)) {
        true => format!(
            "and this change needs a new one while {} still serves; undo it, or move to other addresses first",
            bin.spec.name
        ),
        false => format!("and that of {} has it", some(bin.occupants.keys())),
    }
}
