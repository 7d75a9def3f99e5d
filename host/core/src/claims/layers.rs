//! Lays the operator's defaults under a claim's annotations, and what the operator imposes over them.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::{Problem, class};
use crate::annotations::class_parameters::{self, Selector};
use crate::annotations::table::authentication::{AUTH_TYPE, JWT};
use crate::annotations::{self, Values, table};
use crate::model::attribute::{Attribute, Holder};
use crate::model::{
    AnnotationRules, ClassRules, Config, Ingress, Pairs, ParametersRef, PlacementSpec, Snapshot, digest, setting,
};
use crate::text::{quote, some};

/// The API server gives every namespace this label, and a manifest has not been through it.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// What holds for the claims of one class.
#[derive(Default)]
pub(super) struct Layers {
    defaults: Values,
    imposed: Values,
    selector: Selector,
    /// The name of the class's IngressClassParams.
    parameters: Option<String>,
    warnings: Vec<String>,
    /// Why they are incomplete.
    fault: Option<Problem>,
    digest: OnceCell<String>,
}

/// Reads each class once in a pass.
#[derive(Default)]
pub(super) struct ByClass<'a>(BTreeMap<Option<&'a str>, Layers>);

impl<'a> ByClass<'a> {
    pub fn of(&mut self, snapshot: &'a Snapshot, object: &'a Ingress) -> &Layers {
        let class = class::in_force(snapshot, object);
        self.0.entry(class).or_insert_with(|| Layers::read(snapshot, class))
    }
}

/// The error names the first fault.
pub fn check(rules: &AnnotationRules) -> Result<(), String> {
    let classes = rules.classes.keys().map(|class| Some(class.as_str()));
    let check = |class| Layers::of_rules(rules, class, false).and(Layers::of_rules(rules, class, true)).map(drop);
    [None].into_iter().chain(classes).try_for_each(check)
}

impl Layers {
    fn of_rules(rules: &AnnotationRules, class: Option<&str>, of_services: bool) -> Result<Self, String> {
        let read = |place: String, written: &Pairs| {
            let values = annotations::read_strictly(written, of_services);
            let checked =
                values.and_then(|values| super::check_alone(&values.settings(), of_services).map(|()| values));
            checked.map_err(|fault| format!("{place}: {fault}"))
        };
        let none = ClassRules::default();
        let (name, own) = (class.unwrap_or_default(), class.and_then(|it| rules.classes.get(it)).unwrap_or(&none));
        let (defaults, imposed) = (read("defaults".into(), &rules.defaults)?, read("imposed".into(), &rules.imposed)?);
        let layers = Self {
            defaults: read(format!("classes.{}.defaults", quote(name)), &own.defaults)?.over(&defaults),
            imposed: read(format!("classes.{}.imposed", quote(name)), &own.imposed)?.over(&imposed),
            ..Self::default()
        };
        let all = layers.imposed.clone().over(&layers.defaults);
        if all.has(JWT) && all.has(AUTH_TYPE) && !all.is(AUTH_TYPE, "none") {
            let place = class.map_or("defaults and imposed".to_owned(), |class| format!("classes.{}", quote(class)));
            return Err(format!(
                "{place}: {JWT} cannot stand beside {AUTH_TYPE}; keep one, or set {AUTH_TYPE} to none"
            ));
        }
        Ok(layers)
    }

    fn read(snapshot: &Snapshot, class: Option<&str>) -> Self {
        match Self::of_rules(&snapshot.options.annotations, class, false) {
            Ok(mut layers) => {
                layers.fault = layers.add_parameters(snapshot, class).err();
                layers
            }
            Err(fault) => Self::faulty(&fault),
        }
    }

    pub fn of_services(snapshot: &Snapshot, class: Option<&str>) -> Self {
        Self::of_rules(&snapshot.options.annotations, class, true).unwrap_or_else(|fault| Self::faulty(&fault))
    }

    fn faulty(fault: &str) -> Self {
        Self { fault: Some(invalid(format!("--annotations: {fault}"))), ..Self::default() }
    }

    pub fn fault(&self) -> Result<(), Problem> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    fn add_parameters(&mut self, snapshot: &Snapshot, class: Option<&str>) -> Result<(), Problem> {
        let object = class.and_then(|class| snapshot.cluster.classes.get(class));
        let Some((object, named)) = object.and_then(|it| Some((it, it.parameters.as_ref()?))) else { return Ok(()) };
        let name = object.class_parameters().ok_or_else(|| {
            invalid(format!(
                "its IngressClass has the parameters {}, which may restrict access; Berth reads only an \
                 IngressClassParams of elbv2.k8s.aws with the scope Cluster",
                quote(named)
            ))
        })?;
        let about = |message: String| format!("IngressClassParams {}: {message}", quote(name));
        let parameters = snapshot.cluster.class_parameters.get(name).ok_or_else(|| {
            let why = snapshot.cluster.class_parameters_unknown.as_deref().unwrap_or("it does not exist");
            Problem::new("WaitingForParameters", about(why.to_owned()))
        })?;
        let (values, selector) = class_parameters::read(parameters).map_err(|fault| invalid(about(fault)))?;
        self.imposed = std::mem::take(&mut self.imposed).over(&values);
        self.warnings = values.warnings.into_iter().map(about).collect();
        (self.selector, self.parameters) = (selector, Some(name.to_owned()));
        Ok(())
    }

    /// Whether an Ingress in this namespace may have the class.
    pub fn admit(
        &self,
        snapshot: &Snapshot,
        namespace: &str,
        object: &Ingress,
        record: Option<&PlacementSpec>,
    ) -> Result<(), Problem> {
        self.fault()?;
        // A flag may still claim it, and it would lose what the parameters restrict.
        let had = record.and_then(PlacementSpec::latest).and_then(|config| config.class_parameters.as_ref());
        if let Some(had) = had.filter(|had| had.class.as_deref() == class::of(object))
            && class::object(snapshot, object).is_none()
        {
            let message = format!("its IngressClass is gone, which named the IngressClassParams {}", quote(&had.name));
            return Err(Problem::new("WaitingForParameters", message));
        }
        let Some(name) = self.parameters.as_deref().filter(|_| !self.selector.is_empty()) else { return Ok(()) };
        let selector = format!("the namespaceSelector of IngressClassParams {}", quote(name));
        let Some(found) = snapshot.cluster.namespaces.get(namespace) else {
            let message = format!("{selector} needs the labels of namespace {namespace}, which cannot be read");
            return Err(Problem::new(super::NO_NAMESPACE, message));
        };
        let mut labels = found.labels.clone();
        labels.insert(NAME_LABEL.to_owned(), namespace.to_owned());
        match self.selector.matches(&labels) {
            true => Ok(()),
            false => Err(Problem::new("NamespaceNotAllowed", format!("{selector} leaves out namespace {namespace}"))),
        }
    }

    /// What holds for a claim that states `own`.
    pub fn around(&self, own: &Values) -> Values {
        let mut values = self.imposed.clone().over(own);
        // Ranges in their place might admit more than they do, so the claim is refused instead.
        values.keep(own, setting::SECURITY_GROUPS);
        let mut values = values.over(&self.defaults);
        values.warnings = own.warnings.iter().chain(&self.warnings).cloned().chain(lost(own, &values)).collect();
        values
    }

    /// What holds for a Service that states `own`, where `claim` holds for the claim. Its warnings are the Service's.
    pub fn around_service(&self, claim: &Values, own: Values) -> Values {
        let stated = claim.of_backends().replaced_by(own.clone());
        let mut values = self.imposed.of_backends().over(&stated).over(&self.defaults.of_backends());
        values.warnings = own.warnings.iter().cloned().chain(lost(&own, &values)).collect();
        values
    }

    pub fn imposes(&self, name: &str) -> bool {
        self.imposed.has(name)
    }

    /// Completes a configuration that has its settings, its group and its ports.
    pub fn mark(&self, object: &Ingress, own: &Values, config: &mut Config) {
        let class = class::of(object).map(str::to_owned);
        config.class_parameters = self.parameters.clone().map(|name| ParametersRef { class, name });
        self.mark_settings(own, config);
    }

    pub fn mark_settings(&self, own: &Values, config: &mut Config) {
        // The operator speaks of every listener that a claim might have.
        let ports = &config.ports;
        config.settings.retain(|name, _| match Attribute::of_setting(name) {
            Some(Attribute { holder: Holder::Listener(port), protocol, .. }) if !own.has(name) => {
                ports.iter().any(|own| (own.port, Some(own.protocol)) == (port, protocol))
            }
            _ => true,
        });
        if config.group.is_none() {
            return;
        }
        let is_default = |name: &str| !own.has(name) && !self.imposes(name);
        if is_default(setting::SCHEME) {
            let scheme = config.settings.remove(setting::SCHEME).and_then(|scheme| scheme.parse().ok());
            config.default_scheme = scheme.unwrap_or(config.default_scheme);
        }
        let yields = |name: &&String| is_default(name) && table::merge(name) != Some(table::Merge::Guarded);
        config.defaulted = config.settings.keys().filter(yields).cloned().collect();
    }

    /// Changes with what the operator says, and with nothing else.
    pub fn digest(&self) -> String {
        self.digest.get_or_init(|| digest(&[&self.defaults.digest(), &self.imposed.digest()], 8)).clone()
    }
}

fn invalid(message: String) -> Problem {
    Problem::new("InvalidClass", message)
}

fn lost(own: &Values, in_force: &Values) -> Option<String> {
    let names: Vec<_> = own.unlike(in_force).map(|name| crate::text::line(name, 120)).collect();
    (!names.is_empty()).then(|| format!("what the operator imposes takes the place of its {}", some(names)))
}
