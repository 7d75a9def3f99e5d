//! Builds Ingresses.

use berth_core::model::*;

pub const SCHEME: &str = "alb.ingress.kubernetes.io/scheme";
pub const CIDRS: &str = "alb.ingress.kubernetes.io/inbound-cidrs";
pub const CERTIFICATE: &str = "alb.ingress.kubernetes.io/certificate-arn";
pub const GROUP: &str = "alb.ingress.kubernetes.io/group.name";
pub const SSL_POLICY: &str = "alb.ingress.kubernetes.io/ssl-policy";
pub const PORTS: &str = "alb.ingress.kubernetes.io/listen-ports";
pub const PIN: &str = "berth.dev/pin";
pub const DRAIN: &str = "berth.dev/move-drain";
pub const SHARE: &str = "berth.dev/share-hosts-with";
pub const BOTH: &str = r#"[{"HTTP": 80}, {"HTTPS": 443}]"#;
pub const PUBLIC: &str = "internet-facing";

/// `namespace/name`, or one word that stands for both.
pub fn object_name(name: &str) -> ObjectName {
    let (namespace, name) = name.split_once('/').unwrap_or((name, name));
    ObjectName::new(namespace, name)
}

/// `Service:NAME` is a Service, and any other an Ingress.
pub fn id(name: &str) -> ClaimId {
    match name.strip_prefix("Service:") {
        Some(name) => ClaimId::service(&object_name(name)),
        None => ClaimId::ingress(&object_name(name)),
    }
}

#[derive(Clone, Debug)]
pub struct Manifest {
    pub name: ObjectName,
    pub object: Ingress,
}

/// Routes all of `NAME.test` to the Service `NAME`.
pub fn ingress(name: &str) -> Manifest {
    bare(name).route(&format!("{}.test", object_name(name).name), "/")
}

pub fn bare(name: &str) -> Manifest {
    Manifest { name: object_name(name), object: Ingress { class_name: Some("berth".to_owned()), ..Ingress::default() } }
}

pub fn secure(name: &str) -> Manifest {
    ingress(name).with(CERTIFICATE, "arn:1")
}

pub fn member(name: &str) -> Manifest {
    ingress(name).with(GROUP, "g")
}

impl Manifest {
    /// An annotation of the ALB controller's.
    pub fn alb(self, key: &str, value: impl ToString) -> Self {
        self.with(&format!("alb.ingress.kubernetes.io/{key}"), &value.to_string())
    }

    /// A path that starts with `~` is ImplementationSpecific, and a backend that starts with `@` is an action.
    pub fn to(mut self, host: &str, path: &str, backend: &str) -> Self {
        let (path_type, path) =
            path.strip_prefix('~').map_or(("Prefix", path), |rest| ("ImplementationSpecific", rest));
        let (service, port) = backend.strip_prefix('@').map_or((backend, "80"), |name| (name, "use-annotation"));
        let backend = IngressBackend::Service(ServiceRef { service: service.to_owned(), port: port.to_owned() });
        let path = IngressPath { path: path.to_owned(), path_type: path_type.to_owned(), backend };
        self.object.rules.push(IngressRule { host: Some(host.to_owned()), paths: vec![path] });
        self
    }

    pub fn on_both(self) -> Self {
        self.with(CERTIFICATE, "arn:1").with(PORTS, BOTH)
    }

    /// Turns its last rule into its default backend.
    pub fn by_default(mut self) -> Self {
        self.object.default_backend = self.object.rules.pop().map(|mut rule| rule.paths.remove(0).backend);
        self
    }

    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.object.annotations.insert(key.to_owned(), value.to_owned());
        self
    }

    pub fn class(mut self, class: Option<&str>) -> Self {
        self.object.class_name = class.map(str::to_owned);
        self
    }

    /// An empty host stands for none.
    pub fn route(mut self, host: &str, path: &str) -> Self {
        let path = IngressPath { path: path.to_owned(), path_type: "Prefix".to_owned(), backend: self.backend() };
        self.object.rules.push(IngressRule { host: Some(host.to_owned()), paths: vec![path] });
        self
    }

    pub fn default_backend(mut self) -> Self {
        self.object.default_backend = Some(self.backend());
        self
    }

    /// Lists the hosts of its rules so far under `spec.tls`.
    pub fn tls(mut self) -> Self {
        self.object.tls = vec![self.object.rules.iter().filter_map(|rule| rule.host.clone()).collect()];
        self
    }

    /// Also names a Secret for them.
    pub fn secret(self, name: &str) -> Self {
        let mut manifest = self.tls();
        manifest.object.tls_secrets = [(name.to_owned(), manifest.object.tls.concat())].into();
        manifest
    }

    fn backend(&self) -> IngressBackend {
        IngressBackend::Service(ServiceRef { service: self.name.name.to_string(), port: "80".to_owned() })
    }
}
