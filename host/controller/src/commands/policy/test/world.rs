//! Builds the snapshot that a case starts from. Nothing in it comes from the clock or the environment.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use berth_cluster::manifests::{self, Manifests};
use berth_core::forecast;
use berth_core::model::{Cluster, Installation, ObjectName, Options, Snapshot, Time};
use berth_core::text::quote;
use serde_json::{Value, json};

use super::cases::{Case, CaseOptions, ShortIngress};
use crate::commands::{input, snapshot};

/// 2027-01-15T08:00:00Z, as in the SDK's unit tests.
const NOW: u64 = 1_800_000_000;

/// Paths start at `folder`.
pub fn snapshot(case: &Case, folder: &Path) -> Result<Snapshot, String> {
    let mut start = match &case.snapshot {
        Some(path) => snapshot::read(&folder.join(path)).map_err(|error| format!("snapshot: {error}"))?,
        None => empty(),
    };
    configure(&mut start, &case.options);
    berth_core::claims::check_rules(&start.options.annotations)
        .map_err(|fault| format!("options.annotations: {fault}"))?;
    let class = start.options.ingress_classes.first().cloned();
    let mut parts = written_out(&case.manifests, folder)?;
    let ingresses = case.ingresses.iter().map(|short| ingress(short, class.as_deref()));
    parts.push(objects("ingresses", &ingresses.collect::<Result<_, _>>()?)?);
    let namespaces = case.namespaces.iter().map(|(name, short)| {
        let metadata = json!({"name": name, "labels": short.labels, "annotations": short.annotations});
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    });
    parts.push(objects("namespaces", &namespaces.collect())?);

    // One that states no age is younger than those before it, by the whole second that a policy can see.
    let count = parts.iter().map(|part| part.cluster.ingresses.len() as u64).sum();
    let earliest = Time::from_seconds(start.now.seconds().saturating_sub(count));
    let base = start.cluster.ingresses.values().map(|one| one.created).fold(earliest, Time::max);
    let mut arrivals = (1..).map(|seconds| base + Duration::from_secs(seconds));
    for part in parts {
        let ingresses = part.objects.iter().filter(|object| object["kind"] == "Ingress").map(|one| &one["metadata"]);
        let new = ingresses.filter_map(|metadata| {
            let name = ObjectName::new(metadata["namespace"].as_str()?, metadata["name"].as_str()?);
            (!start.cluster.ingresses.contains_key(&name)).then_some(name)
        });
        let new: Vec<_> = new.collect();
        let stated = part.cluster.ingresses.clone();
        input::apply(&mut start, part.cluster);
        for (name, arrival) in new.iter().zip(&mut arrivals) {
            let stated = stated.get(name).map(|one| one.created).filter(|time| *time != Time::default());
            if let Some(object) = start.cluster.ingresses.get_mut(name) {
                Arc::make_mut(object).created = stated.unwrap_or(arrival);
            }
            start.now = start.now.max(arrival);
        }
    }
    if start.cluster.ingresses.is_empty() && case.expect.settings_error.is_none() {
        return Err("it has no Ingress, so it would check nothing".to_owned());
    }
    forecast::assume(&mut start);
    Ok(start)
}

fn empty() -> Snapshot {
    let installation = Installation {
        cluster_uid: "assumed".to_owned(),
        controller_id: "berth".to_owned(),
        cluster_id: "cluster".to_owned(),
        region: "us-east-1".to_owned(),
    };
    forecast::offline(Time::from_seconds(NOW), installation, Options::default(), Cluster::default())
}

fn configure(snapshot: &mut Snapshot, given: &CaseOptions) {
    fn set<T: Clone>(field: &mut T, given: &Option<T>) {
        given.iter().for_each(|value| field.clone_from(value));
    }
    set(&mut snapshot.now, &given.now);
    set(&mut snapshot.installation.cluster_id, &given.cluster_id);
    set(&mut snapshot.installation.region, &given.region);
    let options = &mut snapshot.options;
    set(&mut options.target_mode, &given.target_mode);
    set(&mut options.annotations, &given.annotations);
    set(&mut options.ingress_classes, &given.ingress_classes);
    set(&mut options.watch_ingress_without_class, &given.watch_ingress_without_class);
    options.default_scheme = given.default_scheme.or(options.default_scheme);
    options.quotas.0.extend(given.quotas.iter().map(|(quota, limit)| (*quota, *limit as usize)));
}

fn written_out(manifests: &Value, folder: &Path) -> Result<Vec<Manifests>, String> {
    let part = |value: &Value| match value {
        Value::String(text) if text.contains('\n') => {
            manifests::parse("manifests", text).map_err(|all| all.to_string())
        }
        Value::String(path) => {
            // The dot keeps `-` from meaning standard input.
            let path = if path == "-" { folder.join("./-") } else { folder.join(path) };
            manifests::read(&[path]).map_err(|all| format!("manifests: {all}"))
        }
        Value::Object(_) => objects("manifests", value),
        other => Err(format!("manifests: {other} is not a path, an object or YAML text")),
    };
    match manifests {
        Value::Null => Ok(Vec::new()),
        Value::Array(values) => values.iter().map(part).collect(),
        single => Ok(vec![part(single)?]),
    }
}

/// A line of this JSON would mean nothing in the file of cases.
fn objects(field: &str, objects: &Value) -> Result<Manifests, String> {
    manifests::parse(field, &objects.to_string()).map_err(|mut problems| {
        problems.0.iter_mut().for_each(|problem| problem.line = None);
        problems.to_string()
    })
}

/// Each Ingress has a path of its own, so that several can have one host.
fn ingress(short: &ShortIngress, class: Option<&str>) -> Result<Value, String> {
    let ObjectName { namespace, name } = ObjectName::try_from(short.name.clone())
        .map_err(|_| format!("ingresses: the name {} is not NAMESPACE/NAME", quote(&short.name)))?;
    let hosts = short.hosts.clone().unwrap_or_else(|| vec![format!("{name}.{namespace}.example.com")]);
    let backend = json!({"service": {"name": name.replace('.', "-"), "port": {"number": 80}}});
    let http = json!({"paths": [{"path": format!("/{name}"), "pathType": "Prefix", "backend": backend}]});
    let rules = match &hosts[..] {
        [] => json!([{"http": http}]),
        hosts => hosts.iter().map(|host| json!({"host": host, "http": http})).collect(),
    };
    let tls = if short.tls { json!([{"hosts": hosts}]) } else { json!([]) };
    Ok(json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"namespace": namespace, "name": name, "labels": short.labels, "annotations": short.annotations},
        "spec": {"ingressClassName": class, "rules": rules, "tls": tls},
    }))
}
