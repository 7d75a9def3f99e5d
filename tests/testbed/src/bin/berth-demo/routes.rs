//! What each route of an Ingress asks for: a request that fits it, and the answer that it ought to get.

use std::net::IpAddr;

use berth_testbed::json::{items, text};
use serde_json::{Value, json};

/// A rule with no host matches any, so this stands for one that no other rule names.
pub const ANY_HOST: &str = "any-host.example";
const ANY_PATH: &str = "/any-other-path";

#[derive(Default)]
pub struct Route {
    pub host: String,
    /// With the query, if any.
    pub path: String,
    pub method: Option<String>,
    pub headers: Vec<(String, String)>,
    pub client: Option<IpAddr>,
    /// Each Service that it names, with its port, which holds `number` or `name`.
    pub services: Vec<(String, Value)>,
    /// What the load balancer itself is to answer.
    pub status: Option<u16>,
    /// Why no request can be made up for it.
    pub unprobed: Option<&'static str>,
}

pub fn routes(ingress: &Value) -> Vec<Route> {
    let by_rule = items(&ingress["spec"]["rules"]).iter().flat_map(|rule| {
        items(&rule["http"]["paths"]).iter().filter_map(|path| of_path(ingress, text(&rule["host"]), path))
    });
    let default = of_backend(ingress, &ingress["spec"]["defaultBackend"]);
    by_rule.chain(default.map(|route| Route { host: ANY_HOST.into(), path: ANY_PATH.into(), ..route })).collect()
}

fn annotation<'a>(ingress: &'a Value, key: &str) -> &'a str {
    text(&ingress["metadata"]["annotations"][format!("alb.ingress.kubernetes.io/{key}")])
}

/// With the names of its fields in lower case, since any case will do.
fn json_annotation(ingress: &Value, family: &str, backend: &Value) -> Value {
    fn lower(value: Value) -> Value {
        match value {
            Value::Object(fields) => fields.into_iter().map(|(name, it)| (name.to_lowercase(), lower(it))).collect(),
            Value::Array(all) => all.into_iter().map(lower).collect(),
            plain => plain,
        }
    }
    let written = annotation(ingress, &format!("{family}.{}", text(&backend["service"]["name"])));
    lower(serde_json::from_str(written).unwrap_or_default())
}

fn of_backend(ingress: &Value, backend: &Value) -> Option<Route> {
    let id = |name: &Value| format!("{}/{}", text(&ingress["metadata"]["namespace"]), text(name));
    let (service, mut route) = (backend.get("service")?, Route::default());
    if service["port"]["name"] != "use-annotation" {
        route.services.push((id(&service["name"]), service["port"].clone()));
        return Some(route);
    }
    let action = json_annotation(ingress, "actions", backend);
    let shares = items(&action["forwardconfig"]["targetgroups"]);
    for share in shares.iter().filter(|share| share["servicename"].is_string()) {
        let number = share["serviceport"].as_u64().or_else(|| text(&share["serviceport"]).parse().ok());
        let port = number.map_or_else(|| json!({"name": share["serviceport"]}), |number| json!({"number": number}));
        route.services.push((id(&share["servicename"]), port));
    }
    let config = if action["type"] == "redirect" { "redirectconfig" } else { "fixedresponseconfig" };
    route.status = text(&action[config]["statuscode"]).trim_start_matches("HTTP_").parse().ok();
    if action["type"] == "forward" && route.services.len() < shares.len().max(1) {
        route.unprobed = Some("it leads to a target group that the demo does not have");
    }
    Some(route)
}

fn of_path(ingress: &Value, host: &str, written: &Value) -> Option<Route> {
    let mut route = of_backend(ingress, &written["backend"])?;
    let fill = |pattern: &str, star: &str| pattern.replace('*', star).replace('?', "x");
    let (mut host, mut path, mut query) = (host.to_owned(), text(&written["path"]).to_owned(), Vec::new());
    let takes_regexes = ["1", "t", "true"].contains(&&*annotation(ingress, "use-regex-path-match").to_lowercase());
    let mut has_regex = takes_regexes && written["pathType"] == "ImplementationSpecific" && !path.is_empty();
    for condition in items(&json_annotation(ingress, "conditions", &written["backend"])) {
        let config = &condition[format!("{}config", text(&condition["field"]).replace('-', ""))];
        let first = &config["values"][0];
        match text(&condition["field"]) {
            "host-header" if !host.is_empty() => continue,
            "path-pattern" if !path.is_empty() => continue,
            "host-header" => host = text(first).into(),
            "path-pattern" => path = text(first).into(),
            "http-header" => route.headers.push((text(&config["httpheadername"]).into(), fill(text(first), "x"))),
            "http-request-method" => route.method = Some(text(first).into()),
            "source-ip" => route.client = text(first).split('/').next().and_then(|address| address.parse().ok()),
            _ => query.push(fill(&format!("{}={}", first["key"].as_str().unwrap_or("*"), text(&first["value"])), "x")),
        }
        has_regex |= first.is_null();
    }
    route.unprobed = route.unprobed.or(has_regex.then_some("it has a regular expression"));
    route.host = if host.is_empty() { ANY_HOST.into() } else { fill(&host, "any") };
    route.path = format!("/{}", fill(&path, "").trim_start_matches('/'));
    if !query.is_empty() {
        route.path = format!("{}?{}", route.path, query.join("&"));
    }
    Some(route)
}
