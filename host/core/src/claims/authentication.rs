//! Gives each route the authentication that its Ingress or its Services ask for.

use std::collections::BTreeMap;

use super::Problem;
use super::ingress::Reader;
use crate::annotations::table::authentication::{JWT, ON_UNAUTHENTICATED};
use crate::annotations::{self, Values};
use crate::model::{Config, Destination, IngressBackend, ObjectName, Protection, Session};

/// What is asked for now, for each destination that a recorded configuration leaves open or optional.
pub(crate) type Seals = BTreeMap<Destination, Protection>;

impl Reader<'_> {
    /// A fault does not make the claim unreadable, or a new route would fall through to an open one. It is given
    /// back instead, and each route that it touches keeps the authentication that it had, or is closed.
    pub(super) fn protect(&self, values: &Values, config: &mut Config) -> Result<Option<Problem>, String> {
        if config.proxied {
            return self.refuse_in_nodes_mode(values).map(|()| None);
        }
        let earlier = self.record.and_then(|record| record.latest());
        let mut fault = None;
        let mut settle = |to: &Destination, before: Option<&Protection>| {
            self.protection(values, to).unwrap_or_else(|reason| {
                fault.get_or_insert_with(|| reason.clone());
                let working = before.filter(|it| !matches!(it, Protection::Closed { .. }));
                let working = working.filter(|it| !it.is_optional() || self.is_optional(values, to));
                Some(working.cloned().unwrap_or(Protection::Closed { reason }))
            })
        };
        for route in &mut config.routes {
            let before =
                earlier.and_then(|old| old.routes.iter().find(|it| it.protection.is_some() && it.key() == route.key()));
            route.protection = settle(&route.backend, before.and_then(|it| it.protection.as_ref()));
        }
        let before = earlier.and_then(|old| old.default_protection.as_ref());
        config.default_protection = config.default_backend.as_ref().and_then(|to| settle(to, before));
        let fate = "its routes keep the authentication that they had, and answer 403 if they had none";
        Ok(fault.map(|reason| Problem::new("Invalid", format!("{reason}; {fate}"))))
    }

    /// Works for a claim that cannot be read, too.
    pub(super) fn seals(&self) -> Seals {
        let recorded = self.record.into_iter().flat_map(|record| record.configs()).flat_map(Config::protections);
        let open: Vec<_> = recorded.filter(|(_, protection)| protection.is_none_or(Protection::is_optional)).collect();
        if open.is_empty() {
            return Seals::new();
        }
        let annotations = &self.object.annotations;
        let own = annotations::read(annotations).unwrap_or_else(|_| annotations::read_authentication(annotations));
        let values = self.layers.around(&own);
        let seal = |(to, before): (&Destination, Option<&Protection>)| {
            let asked = self.protection(&values, to).unwrap_or_else(|reason| Some(Protection::Closed { reason }))?;
            (before.is_none() || !self.is_optional(&values, to)).then(|| (to.clone(), asked))
        };
        open.into_iter().filter_map(seal).collect()
    }

    fn refuse_in_nodes_mode(&self, values: &Values) -> Result<(), String> {
        let of_paths = self.object.rules.iter().flat_map(|rule| &rule.paths).map(|path| &path.backend);
        let mut of_services = of_paths.chain(&self.object.default_backend).filter_map(|backend| match backend {
            IngressBackend::Service(to) => self.of_service(values, &to.service),
            IngressBackend::Unusable(_) => None,
        });
        match values.protection() == Ok(None) && of_services.all(|asked| asked == Ok(None)) {
            true => Ok(()),
            false => Err("it asks for authentication, which nodes mode cannot give: every load balancer reaches the \
                same proxy; authenticate there, or use another --target-mode"
                .to_owned()),
        }
    }

    fn protection(&self, values: &Values, to: &Destination) -> Result<Option<Protection>, String> {
        if to.upgrades() {
            return Ok(None);
        }
        let of_services = to.services().filter_map(|to| self.of_service(values, &to.service));
        let mut all = of_services.chain(to.existing_target_groups().map(|_| values.protection()));
        let first = all.next().unwrap_or_else(|| values.protection())?;
        for other in all {
            if other? != first {
                return Err(
                    "the backends of one action ask for different authentication, and a rule has one".to_owned()
                );
            }
        }
        Ok(first)
    }

    /// Whether it is to serve those who have not logged in. That can be told even beside a fault.
    fn is_optional(&self, values: &Values, to: &Destination) -> bool {
        let of_services: Vec<_> = to.services().filter_map(|to| self.values_of_service(values, &to.service)).collect();
        let own = (of_services.is_empty() || to.existing_target_groups().next().is_some()).then_some(values);
        of_services.iter().chain(own).all(|it| it.is(ON_UNAUTHENTICATED, Session::ALLOW) && !it.has_row(JWT))
    }

    /// Absent where there is no such Service, as is the next.
    fn values_of_service(&self, values: &Values, name: &str) -> Option<Values> {
        let service = self.snapshot.cluster.services.get(&ObjectName::new(&self.name.namespace, name))?;
        let own = self.backend_values(values, name).unwrap_or_else(|_| {
            self.layers.around_service(values, annotations::read_authentication(&service.annotations).of_backends())
        });
        Some(values.of_authentication().replaced_by(own.of_authentication()))
    }

    fn of_service(&self, values: &Values, name: &str) -> Option<Result<Option<Protection>, String>> {
        let asked = self.values_of_service(values, name)?.protection();
        let is_its_fault = |cause: &String| values.protection().as_ref().err() != Some(cause);
        Some(asked.map_err(|cause| if is_its_fault(&cause) { format!("for Service {name}: {cause}") } else { cause }))
    }
}
