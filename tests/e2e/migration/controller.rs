//! What the AWS Load Balancer Controller leaves behind when it is stopped.

use std::cell::Cell;

use berth_testbed::json::{id_of, items, split_id};
use berth_testbed::scene::Ingress;
use berth_testbed::{Bed, elb};
use serde_json::{Value, json};

use crate::builder::{Builder, Built, Tags, forward, respond, to_https};

pub const RULE_DESCRIPTION: &str = "elbv2.k8s.aws/targetGroupBinding=shared";
pub const SERVICE_CLASS: &str = "service.k8s.aws/nlb";
const CLUSTER: &str = "elbv2.k8s.aws/cluster";
/// Spans the pods' port and every node port.
const TARGET_PORTS: (u16, u16) = (Bed::POD_PORT, 32767);

pub struct Controller<'a> {
    bed: &'a Bed,
    pub aws: Builder,
    pub backend_group: String,
    made: Cell<usize>,
}

/// An Ingress as its users write it.
pub fn ingress(id: &str) -> Ingress {
    Ingress::new(id).class("alb").with("scheme", "internet-facing")
}

fn stack_tags(kind: &str, stack: &str, resource: &str) -> Tags {
    let keys = match kind {
        "Service" => ["service.k8s.aws/stack", "service.k8s.aws/resource"],
        _ => ["ingress.k8s.aws/stack", "ingress.k8s.aws/resource"],
    };
    vec![(CLUSTER, Bed::CLUSTER_ID.to_owned()), (keys[0], stack.to_owned()), (keys[1], resource.to_owned())]
}

impl<'a> Controller<'a> {
    pub async fn new(bed: &'a Bed) -> Self {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "targetgroupbindings.elbv2.k8s.aws"},
            "spec": {
                "group": "elbv2.k8s.aws",
                "names": {"kind": "TargetGroupBinding", "plural": "targetgroupbindings"},
                "scope": "Namespaced",
                "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": schema}],
            },
        });
        bed.api.apply_json(&crd).await;
        let aws = Builder::new(bed).await;
        let tags = vec![(CLUSTER, Bed::CLUSTER_ID.to_owned()), ("elbv2.k8s.aws/resource", "backend-sg".to_owned())];
        let backend_group = aws.security_group("k8s-traffic-playground-0a1b2c3d4e", &tags).await;
        aws.admit(&bed.node_security_group, &backend_group, TARGET_PORTS, Some(RULE_DESCRIPTION)).await;
        Self { bed, aws, backend_group, made: Cell::new(0) }
    }

    fn name(&self, about: &str) -> String {
        self.made.set(self.made.get() + 1);
        format!("k8s-{}-{:010x}", about.replace('/', "-"), self.made.get())
    }

    async fn frontend(&self, kind: &str, stack: &str, ports: &[u16]) -> String {
        let tags = stack_tags(kind, stack, "ManagedLBSecurityGroup");
        let group = self.aws.security_group(&self.name(stack), &tags).await;
        for port in ports {
            self.aws.admit(&group, "0.0.0.0/0", (*port, *port), None).await;
        }
        group
    }

    /// With its TargetGroupBinding. The targets are the nodes if the Service has a node port, and else its pods.
    pub async fn target_group(&self, kind: &str, stack: &str, resource: &str, service: &str) -> String {
        let port = self.bed.api.get("Service", service).await.unwrap()["spec"]["ports"][0].clone();
        let (port_number, targets): (u16, Vec<String>) = match port["nodePort"].as_u64() {
            Some(number) => {
                (number.try_into().unwrap(), self.bed.nodes().into_iter().map(|it| it.instance.id).collect())
            }
            None => (Bed::POD_PORT, self.bed.pods(service).iter().map(|pod| pod.address.to_string()).collect()),
        };
        let (name, protocol) = (self.name(service), if kind == "Service" { "TCP" } else { "HTTP" });
        let arn =
            self.aws.target_group(&name, protocol, port_number, &targets, &stack_tags(kind, stack, resource)).await;
        let (namespace, service) = split_id(service);
        let binding = json!({
            "apiVersion": "elbv2.k8s.aws/v1beta1",
            "kind": "TargetGroupBinding",
            "metadata": {"namespace": namespace, "name": name, "finalizers": ["elbv2.k8s.aws/resources"]},
            "spec": {"targetGroupARN": arn, "serviceRef": {"name": service, "port": port["port"]}},
        });
        self.bed.api.apply_json(&binding).await;
        arn
    }

    /// Applies one Ingress or an IngressGroup, and builds its load balancer with the rules as they are written.
    /// With a certificate, HTTP redirects to HTTPS.
    pub async fn serve(&self, members: &[Ingress]) -> Built {
        let annotation =
            |key: &str| members[0].0["metadata"]["annotations"][format!("alb.ingress.kubernetes.io/{key}")].as_str();
        let (group, certificate) = (annotation("group.name"), annotation("certificate-arn"));
        let stack = &group.map_or_else(|| id_of(&members[0].0), str::to_owned);
        let tags = |resource: &str| stack_tags("Ingress", stack, resource);
        let frontend = self.frontend("Ingress", stack, if certificate.is_some() { &[80, 443] } else { &[80] }).await;
        let groups = [frontend.as_str(), &self.backend_group];
        let built = self.aws.load_balancer(&self.name(stack), "application", &groups, &tags("LoadBalancer")).await;
        let listener = match certificate {
            None => self.aws.listener(&built, ("HTTP", 80), None, respond(404), &tags("80")).await,
            Some(_) => {
                self.aws.listener(&built, ("HTTP", 80), None, to_https(), &tags("80")).await;
                self.aws.listener(&built, ("HTTPS", 443), certificate, respond(404), &tags("443")).await
            }
        };
        let mut priority = 0;
        for member in members {
            let id = id_of(&member.0);
            for rule in items(&member.0["spec"]["rules"]) {
                let path = &rule["http"]["paths"][0];
                let name = path["backend"]["service"]["name"].as_str().unwrap();
                let service = format!("{}/{name}", split_id(&id).0);
                let to = self.target_group("Ingress", stack, &format!("{id}-{name}:80"), &service).await;
                let route = (rule["host"].as_str().unwrap(), path["path"].as_str().unwrap());
                priority += 1;
                self.aws.rule(&listener, priority, route, forward(&to), &tags(&format!("443:{priority}"))).await;
            }
            member.apply(self.bed).await;
            let finalizer =
                group.map_or("ingress.k8s.aws/resources".to_owned(), |it| format!("group.ingress.k8s.aws/{it}"));
            self.hold("Ingress", &id, &finalizer, &built).await;
        }
        built
    }

    /// Applies a Service with port 80, and builds its Network Load Balancer.
    pub async fn serve_service(&self, id: &str, annotations: &[(&str, &str)], spec: Value) -> Built {
        let (namespace, name) = split_id(id);
        let mut service = json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"namespace": namespace, "name": name},
            "spec": {
                "type": "LoadBalancer",
                "loadBalancerClass": SERVICE_CLASS,
                "selector": {"app": name},
                "ports": [{"name": "tcp", "port": 80, "targetPort": Bed::POD_PORT}],
            },
        });
        json_patch::merge(&mut service["spec"], &spec);
        for (key, value) in [("scheme", "internet-facing")].iter().chain(annotations) {
            service["metadata"]["annotations"][format!("service.beta.kubernetes.io/aws-load-balancer-{key}")] =
                json!(value);
        }
        self.bed.api.apply_json(&service).await;
        self.bed.back(id, 2).await;

        let tags = |resource: &str| stack_tags("Service", id, resource);
        let groups = match annotations.contains(&("disable-nlb-sg", "true")) {
            true => Vec::new(),
            false => vec![self.frontend("Service", id, &[80]).await, self.backend_group.clone()],
        };
        if groups.is_empty() {
            self.aws.admit(&self.bed.node_security_group, "0.0.0.0/0", (30000, 32767), Some(RULE_DESCRIPTION)).await;
        }
        let groups: Vec<&str> = groups.iter().map(String::as_str).collect();
        let built = self.aws.load_balancer(&self.name(id), "network", &groups, &tags("LoadBalancer")).await;
        let to = self.target_group("Service", id, &format!("{id}:80"), id).await;
        let action = elb::types::Action::builder().r#type("forward".into()).target_group_arn(to).build();
        self.aws.listener(&built, ("TCP", 80), None, action, &tags("80")).await;
        self.hold("Service", id, "service.k8s.aws/resources", &built).await;
        built
    }

    async fn hold(&self, kind: &str, id: &str, finalizer: &str, built: &Built) {
        self.bed.api.patch(kind, id, json!({"metadata": {"finalizers": [finalizer]}})).await;
        self.bed.api.patch_status(kind, id, json!({"loadBalancer": {"ingress": [{"hostname": built.dns_name}]}})).await;
    }

    /// Nothing is left by which the controller would know anything for its own.
    pub async fn assert_gone(&self) {
        let aws = format!("{:#?}", self.bed.aws.snapshot());
        let traces: Vec<_> =
            aws.lines().filter(|line| line.contains("k8s.aws/") || line.contains("adopting")).collect();
        assert_eq!(traces, [""; 0]);
        assert_eq!(self.bed.aws.security_group(&self.backend_group), None);
        assert_eq!(self.bed.api.list("TargetGroupBinding").await, [Value::Null; 0]);
        for object in [self.bed.api.list("Ingress").await, self.bed.api.list("Service").await].concat() {
            let finalizers = items(&object["metadata"]["finalizers"]);
            assert!(finalizers.iter().all(|name| name == "berth.dev/berth"), "{object}");
        }
    }
}
