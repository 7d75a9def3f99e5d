//! Builds the snapshot that a case starts from. Nothing in it comes from the clock or the environment.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use berth_cluster::manifests::{self, Manifests};
use berth_core::forecast;
use berth_core::model::{ClaimId, Cluster, Installation, ObjectName, Options, Snapshot, Time};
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
    let count = parts.iter().map(|part| part.cluster.heads().count() as u64).sum();
    let earliest = Time::from_seconds(start.now.seconds().saturating_sub(count));
    let base = start.cluster.heads().map(|(_, head)| head.created).fold(earliest, Time::max);
    let mut arrivals = (1..).map(|seconds| base + Duration::from_secs(seconds));
    for part in parts {
        let new = part.objects.iter().filter_map(|object| {
            let [kind, namespace, name] =
                ["/kind", "/metadata/namespace", "/metadata/name"].map(|at| object.pointer(at)?.as_str());
            let id = ClaimId::from(format!("{}/{}/{}", kind?, namespace?, name?));
            let stated = part.cluster.head(&id).filter(|_| start.cluster.head(&id).is_none())?.created;
            Some((id, Some(stated).filter(|time| *time != Time::default())))
        });
        let new: Vec<_> = new.collect();
        input::apply(&mut start, part.cluster);
        for ((id, stated), arrival) in new.into_iter().zip(&mut arrivals) {
            let (cluster, name) = (&mut start.cluster, id.object());
            let created = match id.is_service() {
                true => cluster
                    .services
                    .get_mut(&name)
                    .and_then(|it| Some(&mut Arc::make_mut(Arc::make_mut(it).front.as_mut()?).created)),
                false => cluster.ingresses.get_mut(&name).map(|it| &mut Arc::make_mut(it).created),
            };
            created.into_iter().for_each(|created| *created = stated.unwrap_or(arrival));
            start.now = start.now.max(arrival);
        }
    }
    if start.cluster.heads().next().is_none() && case.expect.settings_error.is_none() {
        return Err("it has no Ingress or LoadBalancer Service, so it would check nothing".to_owned());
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
