//! The account, the cluster and the controller, and what users and operators do to them.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_simulator::{CertificateSpec, HealthCheckType, Network, RecordSet, RecordType, Scheme, Simulator};
use serde_json::{Value, json};
use sha1::{Digest, Sha1};
use tokio::time::sleep;

use crate::checks::{Checks, Violation};
use crate::claims::{NAMESPACES, Route, SLOTS, Slot, Spec};
use crate::clock::{self, seconds};
use crate::kubernetes::{Api, Key};
use crate::manifests::Stock;
use crate::process::Process;
use crate::setting::{CLUSTER_ID, DOMAIN, Setting};
use crate::workloads::{WORKERS, Workloads};

const TICK: Duration = seconds(2);

pub struct World {
    pub setting: Setting,
    pub aws: Simulator,
    pub api: Api,
    pub process: Process,
    pub workloads: Workloads,
    pub checks: Checks,
    network: Network,
    stock: Stock,
}

#[derive(Clone, Copy, Debug)]
pub enum Policy {
    Builtin(&'static str),
    /// A behaviour of the test policy, and the one export that has it.
    Hostile(&'static str, Option<&'static str>),
}

impl World {
    /// The controller starts with the first wait.
    pub fn new(setting: Setting) -> Self {
        tracing::info!("## {setting:?}");
        let (aws, api, process) = (Simulator::new(setting.account()), Api::new(), Process::default());
        for name in ["kube-system"].iter().chain(&NAMESPACES) {
            api.apply("namespaces", &json!({"metadata": {"name": name}}));
        }
        let cluster_tag = format!("kubernetes.io/cluster/{CLUSTER_ID}");
        let tags = [(cluster_tag.as_str(), "owned")];
        let network = aws.add_network(&tags);
        let nodes = aws.add_security_group(&network.vpc, "nodes", &tags);
        aws.allow(&nodes, 0..=u16::MAX, &nodes);
        aws.add_auto_scaling_group(WORKERS, HealthCheckType::Ec2, &tags);
        let workloads = Workloads::new(aws.clone(), api.clone(), network.private_subnets.clone(), nodes);
        let stock = stock(&aws);
        add_strangers(&aws, &network, &stock);

        let checks = Checks::start(&aws, &api, &process, &setting);
        process.set_command_line(setting.command_line(&network.vpc));
        tokio::spawn(process.clone().keep_running(aws.clone(), api.clone(), checks.clone()));
        Self { setting, aws, api, process, workloads, checks, network, stock }
    }

    /// Fails as soon as a promise is broken.
    pub async fn wait(&mut self, duration: Duration) -> Result<(), Violation> {
        let end = clock::now() + duration;
        while clock::now() < end {
            sleep(TICK.min(end - clock::now())).await;
            self.workloads.finish_rollouts();
            self.checks.tick()?;
        }
        Ok(())
    }

    /// Gives the controller the flags of [`Self::setting`] as it is now.
    pub fn restart(&mut self) {
        self.checks.set_setting(&self.setting);
        self.process.set_command_line(self.setting.command_line(&self.network.vpc));
        self.process.kill(seconds(1));
    }

    pub fn apply(&mut self, slot: Slot, spec: &Spec) {
        tracing::info!("## {} becomes {spec:?}", slot.key());
        if slot.port.is_none() {
            for backend in spec.routes.values() {
                self.workloads.require_service(slot.namespace, &slot.backend(*backend));
            }
        }
        self.api.apply(&slot.key().plural, &spec.manifest(slot, &self.stock, true));
        if slot.port.is_some() {
            self.workloads.back(slot.namespace, slot.name, spec.ports.clone(), spec.target_port());
        }
        self.checks.edited(slot, Some(spec));
    }

    /// What it last asked for is still wanted.
    pub fn make_unreadable(&mut self, slot: Slot, spec: &Spec) {
        tracing::info!("## {} becomes unreadable", slot.key());
        self.api.apply(&slot.key().plural, &spec.manifest(slot, &self.stock, false));
        self.checks.edited(slot, Some(spec));
    }

    pub fn delete(&mut self, slot: Slot) {
        tracing::info!("## {} is deleted", slot.key());
        self.api.delete(&slot.key());
        self.checks.edited(slot, None);
    }

    pub fn add_or_remove_node(&mut self) {
        self.workloads.add_or_remove_node();
        self.checks.drifted(false);
    }

    pub fn set_policy(&mut self, policy: Policy) {
        tracing::info!("## the policy becomes {policy:?}");
        let mut settings = json!({"keepEmptySeconds": self.setting.keep_empty.as_secs()});
        let source = match policy {
            Policy::Builtin(name) => format!("builtin:{name}"),
            Policy::Hostile(behaviour, export) => {
                let module = BASE64_STANDARD.encode(std::fs::read(berth_sandbox::fixtures::MISBEHAVING).unwrap());
                let metadata = json!({"namespace": "kube-system", "name": "hostile"});
                let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": {"wasm": module}});
                self.api.apply("configmaps", &map);
                (settings["behaviour"], settings["onlyIn"]) = (behaviour.into(), export.into());
                "configmap://kube-system/hostile/wasm".to_owned()
            }
        };
        let spec = json!({"controller": "berth", "source": source, "settings": settings});
        self.api.apply("loadbalancerpolicies", &json!({"metadata": {"name": "main"}, "spec": spec}));
        self.checks.swapped(policy);
    }

    /// Approves the plan that waits, if one does.
    pub fn approve(&self) {
        let Some(installation) = self.api.get(&Key::new("berthinstallations", "", "berth")) else { return };
        let plan = &installation["status"]["waitingPlan"]["id"];
        if !plan.is_null() && installation["spec"]["approvedPlan"] != *plan {
            tracing::info!("## the plan {plan} is approved");
            let spec: Value = json!({"approvedPlan": plan});
            self.api.apply("berthinstallations", &json!({"metadata": {"name": "berth"}, "spec": spec}));
        }
    }
}

/// The observers hold the servers that hold them.
impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.aws.clear_observers();
            self.api.observe(None);
        }
    }
}

fn stock(aws: &Simulator) -> Stock {
    let certificate = |namespaces: &[&str]| {
        let slots = SLOTS.iter().filter(|slot| namespaces.contains(&slot.namespace));
        let names = namespaces.iter().map(|namespace| format!("*.{namespace}.{DOMAIN}"));
        aws.add_certificate(CertificateSpec::new(names.chain(slots.map(|slot| slot.host(Route::Wildcard)))))
    };
    Stock {
        common_certificate: certificate(&NAMESPACES),
        certificates: NAMESPACES.map(|namespace| (namespace, certificate(&[namespace]))).into(),
        web_acl: aws.add_web_acl("front-door", &[]),
    }
}

/// Others' resources that look like Berth's: one has the name that the default policy gives first.
fn add_strangers(aws: &Simulator, network: &Network, stock: &Stock) {
    let hash = hex::encode(Sha1::digest(&stock.certificates[0].1));
    let name = format!("{CLUSTER_ID}-{}", &hash[hash.len() - 7..]);
    let tags = [
        ("kubernetes:application", "kube-ingress-aws-controller"),
        ("ClusterID", CLUSTER_ID),
        ("berth.dev/installation", "another-cluster/berth"),
        ("berth.dev/load-balancer", name.as_str()),
    ];
    let group = aws.add_security_group(&network.vpc, "berth-stranger", &tags);
    aws.add_foreign_load_balancer(&name, Scheme::InternetFacing, &network.public_subnets, &[&group], &tags);
    let target_group = [
        ("Name", "berth-stranger"),
        ("Protocol", "HTTP"),
        ("Port", "80"),
        ("VpcId", &network.vpc),
        ("Tags.member.1.Key", tags[2].0),
        ("Tags.member.1.Value", tags[2].1),
    ];
    aws.by_hand("CreateTargetGroup", &target_group).unwrap();
    let zone = aws.add_hosted_zone(DOMAIN);
    aws.add_private_hosted_zone(DOMAIN, &network.vpc);
    aws.add_record(&zone, RecordSet::plain(&SLOTS[1].host(Route::Root), RecordType::A, &["192.0.2.1"]));
}
