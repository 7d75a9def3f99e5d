//! Writes a [`Spec`] as the Ingress or the Service that a user would apply.

use serde_json::{Map, Value, json};

use crate::claims::{Slot, Spec};
use crate::workloads::{POD_PORT, node_port};

pub const LOGIN_CLIENT: &str = "staff";

/// What annotations can name in the account.
pub struct Stock {
    pub common_certificate: String,
    /// With its namespace.
    pub certificates: Vec<(&'static str, String)>,
    pub web_acl: String,
}

fn annotations(prefix: &str, pairs: Vec<(&str, Option<String>)>) -> Map<String, Value> {
    pairs.into_iter().filter_map(|(key, value)| Some((format!("{prefix}{key}"), value?.into()))).collect()
}

fn only_if(condition: bool, value: &str) -> Option<String> {
    condition.then(|| value.to_owned())
}

impl Spec {
    /// An unreadable one has a scheme that does not exist.
    pub fn manifest(&self, slot: Slot, stock: &Stock, is_readable: bool) -> Value {
        let scheme = match (is_readable, self.public) {
            (false, _) => "sideways",
            (_, true) => "internet-facing",
            (_, false) => "internal",
        };
        let mut object =
            if slot.port.is_some() { self.service(slot, scheme) } else { self.ingress(slot, scheme, stock) };
        object["metadata"]["namespace"] = slot.namespace.into();
        object["metadata"]["name"] = slot.name.into();
        object
    }

    fn ranges(&self) -> Vec<&str> {
        self.sources.iter().map(|place| place.range()).collect()
    }

    fn target_type(&self) -> Option<String> {
        Some(if self.instance_targets { "instance" } else { "ip" }.to_owned())
    }

    fn ingress(&self, slot: Slot, scheme: &str, stock: &Stock) -> Value {
        let listener = |&port: &u16| if port == 443 { json!({"HTTPS": port}) } else { json!({"HTTP": port}) };
        let own = stock.certificates.iter().find(|(namespace, _)| *namespace == slot.namespace).unwrap();
        let certificate = self.own_certificate.map(|is_own| if is_own { &own.1 } else { &stock.common_certificate });
        let pool = json!({
            "userPoolARN": "arn:aws:cognito-idp:eu-central-1:123456789012:userpool/eu-central-1_abc",
            "userPoolClientID": LOGIN_CLIENT,
            "userPoolDomain": "login.example.com",
        });
        let pairs = vec![
            ("scheme", Some(scheme.to_owned())),
            ("listen-ports", Some(Value::from_iter(self.ports.iter().map(listener)).to_string())),
            ("certificate-arn", certificate.cloned()),
            ("inbound-cidrs", only_if(!self.sources.is_empty(), &self.ranges().join(","))),
            ("auth-type", only_if(self.login, "cognito")),
            ("auth-idp-cognito", only_if(self.login, &pool.to_string())),
            ("wafv2-acl-arn", only_if(self.web_acl, &stock.web_acl)),
            ("group.name", self.group.map(str::to_owned)),
            ("target-type", self.target_type()),
            ("healthcheck-path", only_if(self.tuned, "/healthz")),
            ("load-balancer-attributes", only_if(self.tuned, "idle_timeout.timeout_seconds=120")),
        ];
        let rules = self.routes.iter().map(|(&route, &backend)| {
            let backend = json!({"service": {"name": slot.backend(backend), "port": {"number": 80}}});
            let path = json!({"path": slot.path(route), "pathType": "Prefix", "backend": backend});
            json!({"host": slot.host(route), "http": {"paths": [path]}})
        });
        json!({
            "metadata": {"annotations": annotations("alb.ingress.kubernetes.io/", pairs)},
            "spec": {"ingressClassName": "berth", "rules": Value::from_iter(rules)},
        })
    }

    fn service(&self, slot: Slot, scheme: &str) -> Value {
        let pairs = vec![
            ("scheme", Some(scheme.to_owned())),
            ("nlb-target-type", self.target_type()),
            ("healthcheck-interval", only_if(self.tuned, "20")),
            ("attributes", only_if(self.tuned, "load_balancing.cross_zone.enabled=true")),
        ];
        let mut all = annotations("service.beta.kubernetes.io/aws-load-balancer-", pairs);
        all.extend(self.group.map(|group| ("berth.dev/group".to_owned(), format!("{group}-network").into())));
        let ports = self.ports.iter().map(|&port| {
            let node_port = node_port(slot.namespace, slot.name, port);
            json!({"name": format!("p{port}"), "port": port, "targetPort": self.target_port(), "nodePort": node_port})
        });
        json!({
            "metadata": {"annotations": all},
            "spec": {
                "type": "LoadBalancer",
                "loadBalancerClass": "berth.dev/nlb",
                "loadBalancerSourceRanges": self.ranges(),
                "selector": {"app": slot.name},
                "ports": Value::from_iter(ports),
            },
        })
    }

    /// Of a Service.
    pub fn target_port(&self) -> u16 {
        POD_PORT + self.routes.values().sum::<u16>()
    }
}
