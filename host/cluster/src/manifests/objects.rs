//! Picks the objects that Berth reads out of parsed documents, and collects them and their problems.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_core::model::{ClassParameters, ObjectName};
use serde_json::{Value, json};

use super::checks::{Faults, Fields, INGRESS, SERVICE};
use super::documents::{self, Fault, Parser};
use super::{MAX_PROBLEMS, Manifests, Problem, Problems};
use crate::api::Resource;
use crate::kinds::{CLASS_PARAMETERS, CLASSES, INGRESSES, NAMESPACES, SERVICES};
use crate::trim::{self, IngressObject, ServiceObject};

/// A name or a value can be as long as the input, and is repeated in each problem.
const MAX_QUOTED: usize = 1000;
/// No real kind or version is longer.
const MAX_TYPE_LENGTH: usize = 320;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Known {
    Ingress,
    Class,
    Parameters,
    Service,
    Namespace,
}

impl Known {
    fn resource(self) -> Resource {
        match self {
            Self::Ingress => INGRESSES.resource,
            Self::Class => CLASSES.resource,
            Self::Parameters => CLASS_PARAMETERS.resource,
            Self::Service => SERVICES.resource,
            Self::Namespace => NAMESPACES.resource,
        }
    }

    /// What an object is meant to be, even if its kind or version is missing or misspelt.
    fn of(object: &Value) -> Option<Self> {
        let near = |found: &str, known: &str| {
            found.len().abs_diff(known.len()) <= 2 && strsim::damerau_levenshtein(&found.to_lowercase(), known) <= 2
        };
        // Knative and OpenShift have a Service or an Ingress of their own. A custom group always has a dot.
        let group = object["apiVersion"].as_str().and_then(|version| version.split_once('/')).map(|(group, _)| group);
        let kind = object["kind"].as_str().unwrap_or_default();
        if group.is_none_or(|group| near(group, ClassParameters::GROUP)) && near(kind, "ingressclassparams") {
            return Some(Self::Parameters);
        }
        if group.is_some_and(|group| group.contains('.') && !near(group, "networking.k8s.io")) {
            return None;
        }
        let all = [Self::Ingress, Self::Class, Self::Service, Self::Namespace];
        all.into_iter().find(|known| near(kind, &known.resource().kind.to_lowercase())).or_else(|| {
            // No other kind of Kubernetes' own networking group has these fields.
            let routes =
                ["rules", "defaultBackend", "ingressClassName"].iter().any(|field| !object["spec"][field].is_null());
            let networking = group.is_some_and(|group| near(group, "networking.k8s.io"));
            (routes && (kind.is_empty() || networking)).then_some(Self::Ingress)
        })
    }

    fn is_namespaced(self) -> bool {
        matches!(self, Self::Ingress | Self::Service)
    }
}

#[derive(Clone)]
struct Place<'a> {
    source: &'a str,
    line: usize,
    /// Such as `document 2, item 3`.
    position: String,
    doubled_key: Option<&'a Fault>,
}

#[derive(Default)]
pub(super) struct Reader {
    parser: Parser,
    manifests: Manifests,
    /// Where each object was first found.
    found: BTreeMap<(Known, ObjectName), String>,
    problems: Vec<Problem>,
}

impl Reader {
    pub fn report(&mut self, problem: Problem) {
        match self.problems.len() {
            ..MAX_PROBLEMS => self.problems.push(problem),
            MAX_PROBLEMS => self.problems.push(Problem::of_source(&problem.source, "further problems are not shown")),
            _ => {}
        }
    }

    pub fn finish(self) -> Result<Manifests, Problems> {
        if self.problems.is_empty() { Ok(self.manifests) } else { Err(Problems(self.problems)) }
    }

    pub fn text(&mut self, source: &str, text: &str) {
        let mut count = 0;
        for (first_line, part) in documents::split(text) {
            if self.parser.exhausted || self.problems.len() > MAX_PROBLEMS {
                return;
            }
            let documents = self.parser.parse(first_line, &part).unwrap_or_else(|fault| {
                count += 1;
                let object = Some(format!("document {count}"));
                self.report(Problem { line: Some(fault.line), object, ..Problem::of_source(source, fault.message) });
                Vec::new()
            });
            for document in documents {
                count += 1;
                let (position, doubled_key) = (format!("document {count}"), document.doubled_key.as_ref());
                self.value(document.value, &Place { source, line: document.line, position, doubled_key });
            }
        }
    }

    fn value(&mut self, value: Value, place: &Place) {
        let is_list = value["kind"].as_str().is_none_or(|kind| kind.ends_with("List")) && value["items"].is_array();
        match value {
            Value::Null => {}
            Value::Array(items) => self.items(items, place),
            Value::Object(_) if is_list => self.items(list_items(value), place),
            Value::Object(_) => match Known::of(&value) {
                Some(known) => self.object(known, value, place),
                None if matches!(value["kind"].as_str(), Some("List" | "IngressList")) && !is_empty_list(&value) => {
                    self.fault(place, &place.position, Some("items".to_owned()), "must be a list".to_owned());
                }
                None if value["kind"].as_str().is_some_and(|kind| !kind.is_ascii()) => {
                    let message = format!("is {}, which holds characters outside ASCII", value["kind"]);
                    self.fault(place, &place.position, Some("kind".to_owned()), message);
                }
                None => self.manifests.ignored += 1,
            },
            _ => self.fault(place, &place.position, None, "is a single value, not a Kubernetes object".to_owned()),
        }
    }

    fn items(&mut self, items: impl IntoIterator<Item = Value>, place: &Place) {
        for (number, item) in (1..).zip(items) {
            if self.problems.len() > MAX_PROBLEMS {
                return;
            }
            self.value(item, &Place { position: format!("{}, item {number}", place.position), ..place.clone() });
        }
    }

    fn fault(&mut self, place: &Place, object: &str, field: Option<String>, message: String) {
        let short = |text: &str| berth_core::text::line(text, MAX_QUOTED);
        let (source, object, field) = (place.source.to_owned(), Some(short(object)), field.as_deref().map(short));
        self.report(Problem { source, line: Some(place.line), object, field, message: short(&message) });
    }

    fn object(&mut self, known: Known, mut object: Value, place: &Place) {
        let name = name(known, &mut object);
        let label = match name.name.as_str() {
            "" => format!("{} in {}", known.resource().kind, place.position),
            _ => known.resource().object(name.clone()).to_string(),
        };
        if let Some(Fault { line, message }) = place.doubled_key {
            self.fault(&Place { line: *line, ..place.clone() }, &label, None, message.clone());
        }
        let mut faults = Faults::default();
        let alike = check(known, &mut object, &mut faults).then(|| self.convert(known, &name, &object, &mut faults));
        let here = format!("{}:{}", place.source, place.line);
        match self.found.get(&(known, name.clone())) {
            // Folders often repeat a Namespace or a Service, and where the copies agree nothing is in doubt.
            Some(_) if name.name.is_empty() || (known != Known::Ingress && alike == Some(true)) => {}
            Some(first) => faults.add("metadata.name", format!("it is also defined at {first}; remove or rename one")),
            None => {
                self.found.insert((known, name), here);
                self.manifests.objects.push(object);
            }
        }
        for (field, message) in faults.0 {
            self.fault(place, &label, Some(field), message);
        }
    }

    /// Tells whether it agrees with any earlier object of its name.
    fn convert(&mut self, known: Known, name: &ObjectName, object: &Value, faults: &mut Faults) -> bool {
        fn keep<K: Ord + Clone, T: PartialEq + Clone>(map: &mut BTreeMap<K, T>, key: &K, value: Option<T>) -> bool {
            value.is_none_or(|value| *map.entry(key.clone()).or_insert_with(|| value.clone()) == value)
        }
        let cluster = &mut self.manifests.cluster;
        match known {
            Known::Ingress => {
                keep(&mut cluster.ingresses, name, ingress(object, faults).map(trim::ingress).map(Arc::new))
            }
            Known::Class => keep(&mut cluster.classes, &name.name.to_string(), faults.typed(object).map(trim::class)),
            Known::Parameters => keep(
                &mut cluster.class_parameters,
                &name.name.to_string(),
                faults.typed(object).map(trim::class_parameters),
            ),
            Known::Service => {
                faults.service_ports(object);
                keep(&mut cluster.services, name, service(object, faults).map(trim::service).map(Arc::new))
            }
            Known::Namespace => keep(
                &mut cluster.namespaces,
                &name.name.to_string(),
                faults.typed(object).map(trim::namespace).map(Arc::new),
            ),
        }
    }
}

fn is_empty_list(list: &Value) -> bool {
    let usual = |key: &String| ["apiVersion", "kind", "metadata", "items"].contains(&key.as_str());
    list["items"].is_null() && list.as_object().is_some_and(|fields| fields.keys().all(usual))
}

/// The items of an `IngressList` and the like leave their kind and version to the list.
fn list_items(mut list: Value) -> impl Iterator<Item = Value> {
    let items = if let Value::Array(items) = list["items"].take() { items } else { Vec::new() };
    let short = |field: &str| list[field].as_str().filter(|text| text.len() <= MAX_TYPE_LENGTH);
    let kind = short("kind").and_then(|kind| kind.strip_suffix("List")).filter(|kind| !kind.is_empty());
    let (kind, version) = (kind.map(Value::from), json!(short("apiVersion")));
    items.into_iter().map(move |mut item| {
        if let Some((fields, kind)) = item.as_object_mut().zip(kind.as_ref()) {
            fields.entry("kind").or_insert_with(|| kind.clone());
            fields.entry("apiVersion").or_insert_with(|| version.clone());
        }
        item
    })
}

/// Gives the object the default namespace if it needs one.
fn name(known: Known, object: &mut Value) -> ObjectName {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        if !known.is_namespaced() {
            metadata.remove("namespace");
        } else if metadata.get("namespace").is_none_or(|namespace| namespace.is_null() || namespace == "") {
            metadata.insert("namespace".to_owned(), "default".into());
        }
    }
    let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default();
    ObjectName::new(text("namespace"), text("name"))
}

/// Tells whether it is worth converting: the fields of a template or of an old version would all be wrong.
fn check(known: Known, object: &mut Value, faults: &mut Faults) -> bool {
    faults.templates(object, "");
    if !faults.0.is_empty() {
        return false;
    }
    let Resource { api_version, kind, .. } = known.resource();
    match &object["kind"] {
        Value::Null => faults.add("kind", format!("is missing; add `kind: {kind}`")),
        found if found != kind => faults.add("kind", format!("is {found}; did you mean {kind}?")),
        _ => {}
    }
    faults.api_version(object, api_version);
    faults.names(object);
    for (parent, field) in [("metadata", "annotations"), ("metadata", "labels"), ("spec", "selector")] {
        faults.text_values(object, parent, field);
    }
    if !matches!(known, Known::Namespace | Known::Parameters) && object["spec"].is_null() {
        faults.add("spec", "is missing");
    }
    !object["apiVersion"].as_str().is_some_and(|version| version.ends_with("/v1beta1") && version != api_version)
}

fn ingress(object: &Value, faults: &mut Faults) -> Option<IngressObject> {
    let ingress: IngressObject = faults.typed(object)?;
    report_dropped(object, json!(ingress), &INGRESS, faults);
    Some(ingress)
}

/// Only one that can be a claim is held to its fields: a misspelt one there may be its source ranges.
fn service(object: &Value, faults: &mut Faults) -> Option<ServiceObject> {
    let service: ServiceObject = faults.typed(object)?;
    if object["spec"]["type"] == "LoadBalancer" {
        report_dropped(object, json!(service), &SERVICE, faults);
    }
    Some(service)
}

fn report_dropped(object: &Value, mut understood: Value, kind: &Fields, faults: &mut Faults) {
    for field in ["apiVersion", "kind", "status"] {
        understood[field] = object[field].clone();
    }
    faults.unknown_fields(kind, object, &understood, "");
}
