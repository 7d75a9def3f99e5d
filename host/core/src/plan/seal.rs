//! A request for authentication reaches the routes that are being served, whatever holds the rest of its edit back.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Pass;
use super::place::edit_placement;
use crate::claims::Seals;
use crate::model::{ClaimId, Config, ObjectName, Protection};

impl Pass {
    pub(super) fn seal(&mut self) {
        for (id, claim) in self.claims.all.iter().filter(|(_, claim)| !claim.seals.is_empty()) {
            edit_placement(&mut self.snapshot.records, id, |spec| {
                let current = spec.applying.as_mut().or(spec.accepted.as_mut());
                let old_sides = spec.leaving.iter_mut().filter_map(|old| old.serving.as_mut());
                current.into_iter().chain(old_sides).for_each(|config| seal(Arc::make_mut(config), &claim.seals));
            });
        }
    }

    /// The Secrets that hold the OIDC clients of what is on record.
    pub(super) fn secrets(&self) -> BTreeSet<ObjectName> {
        let placements = self.snapshot.records.placements.iter();
        let watched = placements.filter(|(id, _)| self.snapshot.options.watches(id.namespace()));
        let all =
            watched.flat_map(|(id, one)| one.spec.configs().flat_map(Config::protections).map(move |it| (id, it.1)));
        let secret = |(id, protection): (&ClaimId, Option<&Protection>)| {
            Some(ObjectName::new(id.namespace(), protection?.secret_name()?))
        };
        all.filter_map(secret).collect()
    }
}

fn seal(config: &mut Config, seals: &Seals) {
    let routes = config.routes.iter_mut().map(|route| (&route.backend, &mut route.protection));
    let default = config.default_backend.as_ref().map(|to| (to, &mut config.default_protection));
    for (to, protection) in routes.chain(default) {
        if let Some(seal) = seals.get(to).filter(|seal| seal.closes(protection.as_ref())) {
            *protection = Some(seal.clone());
        }
    }
}
