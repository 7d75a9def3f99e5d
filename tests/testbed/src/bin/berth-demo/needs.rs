//! Makes up what the manifests take for granted: certificates, Services, pods and ingress classes.

use std::collections::{BTreeMap, BTreeSet};

use berth_simulator::{CertificateSpec, Config};
use berth_testbed::Bed;
use berth_testbed::json::{id_of, items, split_id, text};
use serde_json::{Value, json};

use crate::manifests::Applied;
use crate::routes::routes;

const CERTIFICATE_KEYS: [&str; 3] = [
    "service.beta.kubernetes.io/aws-load-balancer-ssl-cert",
    "alb.ingress.kubernetes.io/certificate-arn",
    "zalando.org/aws-load-balancer-ssl-cert",
];
const DEFAULT_PROXY_PORT: u16 = 9999;
const PODS: usize = 2;

fn annotation<'a>(ingress: &'a Value, key: &str) -> &'a str {
    text(&ingress["metadata"]["annotations"][key])
}

fn named_certificates(ingress: &Value) -> impl Iterator<Item = &str> {
    let arns = CERTIFICATE_KEYS.into_iter().flat_map(|key| annotation(ingress, key).split(','));
    arns.map(str::trim).filter(|arn| arn.starts_with("arn:"))
}

/// The value of a flag of `berth run`, written either way.
fn flag<'a>(flags: &'a [String], name: &str) -> Option<&'a str> {
    flags.iter().flat_map(|flag| flag.splitn(2, '=')).skip_while(|word| *word != name).nth(1)
}

/// The simulator takes the account and region of the first certificate named, as a load balancer can use no other's.
pub fn account(objects: &[Value]) -> Config {
    let arn = objects.iter().flat_map(named_certificates).next().unwrap_or_default();
    match arn.split(':').collect::<Vec<_>>()[..] {
        [_, _, "acm", region, account, _] if !region.is_empty() && !account.is_empty() => {
            Config { region: region.into(), account: account.into(), ..Config::quick() }
        }
        _ => Config::quick(),
    }
}

pub fn class_flags(ingresses: &[Value]) -> Vec<String> {
    let flag = |ingress: &Value| {
        let classes = [text(&ingress["spec"]["ingressClassName"]), annotation(ingress, "kubernetes.io/ingress.class")];
        let named = classes.into_iter().filter(|class| !class.is_empty());
        let flags: Vec<_> = named.map(|class| format!("--ingress-class={class}")).collect();
        if flags.is_empty() { vec!["--watch-ingress-without-class".into()] } else { flags }
    };
    let flags: BTreeSet<_> = ingresses.iter().flat_map(flag).chain(["--ingress-class=berth".into()]).collect();
    flags.into_iter().collect()
}

pub async fn supply(bed: &Bed, applied: &Applied, flags: &[String]) {
    add_certificates(bed, applied.ingresses.iter().chain(applied.balanced()));
    bed.run_proxy(flag(flags, "--node-port").and_then(|port| port.parse().ok()).unwrap_or(DEFAULT_PROXY_PORT));

    let mut services: BTreeSet<_> =
        applied.services.iter().filter(|service| service["spec"]["type"] != "ExternalName").map(id_of).collect();
    for service in missing_services(applied, flag(flags, "--target-mode") == Some("instance")) {
        match bed.api.try_apply(&service).await {
            Ok(_) => {
                println!("Made up the Service {}", id_of(&service));
                services.insert(id_of(&service));
            }
            Err(error) => println!("Could not make up the Service {}: {error:#}", id_of(&service)),
        }
    }
    for service in &services {
        bed.back(service, PODS).await;
    }
    println!("Made up {PODS} pods for each Service, on {} workers", bed.nodes().len());
}

fn add_certificates<'a>(bed: &Bed, claims: impl Iterator<Item = &'a Value>) {
    let mut named: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    let mut discovered = BTreeSet::new();
    for ingress in claims {
        let tls = items(&ingress["spec"]["tls"]);
        let in_rules = items(&ingress["spec"]["rules"]).iter().map(|rule| &rule["host"]);
        let hosts = tls.iter().flat_map(|entry| items(&entry["hosts"])).chain(in_rules);
        let hosts = hosts.filter_map(Value::as_str).filter(|host| !host.is_empty());
        named_certificates(ingress).for_each(|arn| named.entry(arn).or_default().extend(hosts.clone()));
        let https = !tls.is_empty() || annotation(ingress, "alb.ingress.kubernetes.io/listen-ports").contains("HTTPS");
        if https && named_certificates(ingress).next().is_none() {
            discovered.extend(hosts);
        }
    }
    for (arn, hosts) in &named {
        let names = if hosts.is_empty() { vec!["unnamed.example"] } else { hosts.iter().copied().collect() };
        println!("Made up the certificate {arn} for {}", names.join(", "));
        bed.aws.add_certificate(CertificateSpec::new(names).arn(arn));
    }
    for host in discovered.into_iter().filter(|host| named.values().all(|hosts| !hosts.contains(host))) {
        println!("Made up the certificate {} for {host}", bed.certificate(&[host]));
    }
}

#[derive(Default)]
struct Wanted {
    numbers: BTreeSet<u64>,
    names: BTreeSet<String>,
    node_port: bool,
}

fn missing_services(applied: &Applied, node_ports: bool) -> Vec<Value> {
    let mut missing: BTreeMap<String, Wanted> = BTreeMap::new();
    for ingress in &applied.ingresses {
        for (service, port) in routes(ingress).into_iter().flat_map(|route| route.services) {
            let wanted = missing.entry(service).or_default();
            wanted.numbers.extend(port["number"].as_u64());
            wanted.names.extend(port["name"].as_str().map(str::to_owned));
            wanted.node_port |=
                node_ports || annotation(ingress, "alb.ingress.kubernetes.io/target-type") == "instance";
        }
    }
    applied.services.iter().for_each(|service| drop(missing.remove(&id_of(service))));
    missing.iter().map(|(id, wanted)| service(id, wanted)).collect()
}

fn service(id: &str, wanted: &Wanted) -> Value {
    let (namespace, name) = split_id(id);
    let numbered = wanted.numbers.iter().map(|number| json!({"name": format!("port-{number}"), "port": number}));
    let free = (8000..).filter(|number| !wanted.numbers.contains(number));
    let named = wanted.names.iter().zip(free).map(|(name, number)| json!({"name": name, "port": number}));
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {
            "type": if wanted.node_port { "NodePort" } else { "ClusterIP" },
            "selector": {"app": name},
            "ports": numbered.chain(named).collect::<Vec<_>>(),
        },
    })
}
