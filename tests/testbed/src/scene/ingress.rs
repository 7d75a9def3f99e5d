//! Ingress manifests, written in a line or two.

use serde_json::{Value, json};

use crate::Bed;
use crate::json::split_id;

/// A backend is `service`, which means its port 80, or `service:port` with a number or a name.
#[derive(Clone)]
#[must_use]
pub struct Ingress(pub Value);

impl Ingress {
    /// Of class `berth`, with no rule.
    pub fn new(id: &str) -> Self {
        let (namespace, name) = split_id(id);
        Self(json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "Ingress",
            "metadata": {"namespace": namespace, "name": name},
            "spec": {"ingressClassName": "berth"},
        }))
    }

    /// With one rule, which sends all of a host to a backend.
    pub fn host(id: &str, host: &str, backend: &str) -> Self {
        Self::new(id).prefix(host, "/", backend)
    }

    /// `shop/NAME`, which sends all of `NAME.example.com` to a backend.
    pub fn site(name: &str, backend: &str) -> Self {
        Self::host(&format!("shop/{name}"), &format!("{name}.example.com"), backend)
    }

    /// One more prefix, in the first rule.
    pub fn and(mut self, prefix: &str, backend: &str) -> Self {
        let paths = self.0["spec"]["rules"][0]["http"]["paths"].as_array_mut().expect("it has a rule");
        paths.push(json!({"path": prefix, "pathType": "Prefix", "backend": service(backend)}));
        self
    }

    pub fn prefix(self, host: &str, path: &str, backend: &str) -> Self {
        self.path(host, "Prefix", path, backend)
    }

    /// An empty host is none.
    pub fn path(mut self, host: &str, path_type: &str, path: &str, backend: &str) -> Self {
        let paths = json!([{"path": path, "pathType": path_type, "backend": service(backend)}]);
        let mut rules = self.0["spec"]["rules"].as_array().cloned().unwrap_or_default();
        rules.push(json!({"host": host, "http": {"paths": paths}}));
        self.0["spec"]["rules"] = rules.into();
        self
    }

    pub fn default_backend(mut self, backend: &str) -> Self {
        self.0["spec"]["defaultBackend"] = service(backend);
        self
    }

    pub fn tls(mut self, hosts: &[&str]) -> Self {
        self.0["spec"]["tls"] = json!([{"hosts": hosts}]);
        self
    }

    pub fn class(mut self, class: &str) -> Self {
        self.0["spec"]["ingressClassName"] = class.into();
        self
    }

    pub fn classless(mut self) -> Self {
        self.0["spec"].as_object_mut().unwrap().remove("ingressClassName");
        self
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["labels"][key] = value.into();
        self
    }

    /// A key without a prefix gets `alb.ingress.kubernetes.io/`.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        let prefix = if key.contains('/') { "" } else { "alb.ingress.kubernetes.io/" };
        self.0["metadata"]["annotations"][format!("{prefix}{key}")] = value.into();
        self
    }

    pub fn group(self, name: &str) -> Self {
        self.with("group.name", name)
    }

    pub fn certificate(self, arns: &str) -> Self {
        self.with("certificate-arn", arns)
    }

    pub fn zalando_certificate(self, arn: &str) -> Self {
        self.with("zalando.org/aws-load-balancer-ssl-cert", arn)
    }

    pub async fn apply(&self, bed: &Bed) {
        bed.api.apply_json(&self.0).await;
    }
}

fn service(backend: &str) -> Value {
    let (name, port) = backend.split_once(':').unwrap_or((backend, "80"));
    let port = port.parse::<u16>().map_or_else(|_| json!({"name": port}), |number| json!({"number": number}));
    json!({"service": {"name": name, "port": port}})
}
