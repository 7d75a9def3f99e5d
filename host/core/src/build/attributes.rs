//! The attributes of a load balancer and its listeners. Only the keys on record as ours are compared, and a write
//! that fails holds up no route.

use std::collections::BTreeMap;

use super::draft::Draft;
use super::site::Site;
use crate::model::attribute::{Attribute, DENY_GATEWAY, FAIL_OPEN, Holder, LOGS};
use crate::model::{AddressType, Change, NOT_READ_YET, Pairs};

/// The attributes that bound access, each with the value that admits less.
const NARROW: [(&str, &str); 2] = [(DENY_GATEWAY, "true"), (FAIL_OPEN, "false")];

/// Sets what narrows access, before any route. False if new routes have to wait.
pub fn narrow(draft: &mut Draft, site: &Site) -> bool {
    let is_narrow = |aim: &Aim| aim.attribute.holder == Holder::LoadBalancer && NARROW.contains(&aim.pair());
    let aims: Vec<_> = aims(draft, site).into_iter().filter(is_narrow).collect();
    if aims.is_empty() {
        return true;
    }
    let Some(held) = held(draft, Holder::LoadBalancer) else { return false };
    let attributes: Pairs = aims.iter().filter(|aim| aim.is_due(site, &held)).map(Aim::owned).collect();
    attributes.is_empty()
        || draft.push(Change::SetAttributes { holder: Holder::LoadBalancer, attributes }, "they bound who gets in")
}

/// Sets the rest, last of all. An empty load balancer gets none, so that its protection can be switched off by hand.
pub fn sync(draft: &mut Draft, site: &Site, may_widen: bool) {
    let mut batches: BTreeMap<(Holder, &str), Vec<Aim>> = BTreeMap::new();
    for aim in aims(draft, site) {
        let bounds_access = NARROW.iter().any(|(key, _)| *key == aim.attribute.key);
        if !bounds_access || (may_widen && !NARROW.contains(&aim.pair())) {
            batches.entry((aim.attribute.holder, aim.batch(site))).or_default().push(aim);
        }
    }
    for ((holder, batch), mut aims) in batches {
        let Some(held) = held(draft, holder) else { continue };
        if aims.iter().any(|aim| aim.is_due(site, &held)) {
            // AWS tries a log bucket with the keys that it is given together.
            aims.retain(|aim| aim.is_due(site, &held) || (aim.stated && LOGS.contains(&batch)));
            let attributes = aims.iter().map(Aim::owned).collect();
            draft.attempt(Change::SetAttributes { holder, attributes }, "its attributes differ");
        }
    }
}

/// What one attribute is to be.
struct Aim<'a> {
    attribute: Attribute<'a>,
    value: &'a str,
    /// Otherwise it is being reset.
    stated: bool,
}

impl<'a> Aim<'a> {
    fn pair(&self) -> (&'a str, &'a str) {
        (self.attribute.key, self.value)
    }

    fn owned(&self) -> (String, String) {
        (self.attribute.key.to_owned(), self.value.to_owned())
    }

    fn is_due(&self, site: &Site, held: &Pairs) -> bool {
        match held.get(self.attribute.key) {
            Some(value) => value != self.value,
            None => self.stated && self.attribute.default(site.spec.scheme) != Some(self.value),
        }
    }

    /// What only AWS can judge gets a call of its own, so that it takes nothing else down with it.
    fn batch(&self, site: &Site) -> &'a str {
        let key = self.attribute.key;
        let logs = LOGS.into_iter().find(|logs| key.starts_with(logs));
        let is_free_text = self.stated && key.ends_with(".header_value");
        match self.attribute.default(site.spec.scheme) {
            Some(_) if !is_free_text => logs.unwrap_or_default(),
            _ => key,
        }
    }
}

fn aims<'a>(draft: &Draft, site: &Site<'a>) -> Vec<Aim<'a>> {
    let Some(live) = draft.load_balancer().filter(|_| !site.is_empty()) else { return Vec::new() };
    let mut aims = BTreeMap::new();
    for (name, reset) in &site.spec.resets {
        let Some(attribute) = Attribute::of_setting(name).map(|it| it.on(site.spec.load_balancer_type)) else {
            continue;
        };
        let protocol = match attribute.holder {
            Holder::LoadBalancer if attribute.key == DENY_GATEWAY && live.address_type == AddressType::Ipv4 => continue,
            Holder::LoadBalancer => None,
            Holder::Listener(port) => draft.listener(port).map(|listener| listener.spec.protocol),
        };
        let place = (attribute.holder, attribute.key);
        match site.spec.settings.get(name).filter(|_| protocol == attribute.protocol) {
            Some(value) => drop(aims.insert(place, Aim { attribute, value, stated: true })),
            None if attribute.can_be_reset() => {
                aims.entry(place).or_insert(Aim { attribute, value: reset, stated: false });
            }
            None => {}
        }
    }
    aims.into_values().collect()
}

/// Absent while the holder does not exist or its attributes are unknown.
fn held(draft: &mut Draft, holder: Holder) -> Option<Pairs> {
    let arn = draft.load_balancer()?.arn_of(holder)?;
    let trouble = match draft.inventory.extras.attributes_of(arn) {
        Ok(held) => return Some(held.clone()),
        Err(NOT_READ_YET) => return None,
        Err(why) => format!("cannot read the attributes of {holder}: {why}"),
    };
    draft.report(trouble);
    None
}
