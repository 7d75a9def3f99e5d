//! The checks of Kubernetes.

use berth_cluster::{Error, Kubernetes, Scope, View};
use berth_core::doctor::{self, Check, Finding};
use berth_core::model::Options;

use crate::cli::Flags;

const FORBIDDEN: Option<u16> = Some(403);

pub struct Reached {
    pub kubernetes: Kubernetes,
    pub uid: String,
    pub view: View,
}

/// Gives nothing unless the cluster's objects could be read.
pub async fn reach(flags: &Flags, options: &Options, findings: &mut Vec<Finding>) -> Option<Reached> {
    let check = Check::KubernetesCredentials;
    let kubernetes = Kubernetes::unchecked(&flags.controller_id, &options.namespaces).await;
    let kubernetes = kubernetes.inspect_err(|error| findings.push(check.failed_with_advice(error))).ok()?;
    let uid = kubernetes.cluster_uid().await;
    if let Some(error) = uid.as_ref().err().filter(|error| error.code() != FORBIDDEN) {
        findings.push(check.failed(error.to_string(), "check KUBECONFIG and its context, and log in again"));
        return None;
    }
    findings.push(check.ok("the API server accepts them"));
    findings.extend(match kubernetes.served_crds().await {
        Ok(crds) => doctor::crds(&crds),
        Err(error) => vec![Check::Crds.failed(error.to_string(), "allow get on /openapi/*, as system:discovery does")],
    });

    let mut probes = kubernetes.probe_watches(Scope::EVERYTHING).await;
    probes.extend(uid.is_err().then(|| ("the namespace kube-system".to_owned(), Ok(vec!["get"]))));
    if !flags.no_leader_election {
        probes.extend(probe_lease(&kubernetes, flags).await);
    }
    let probes: Vec<_> = probes.into_iter().map(|(what, it)| (what, it.map_err(|error| error.to_string()))).collect();
    findings.extend(doctor::kubernetes_permissions(&probes));

    let unread = |error: &Error| doctor::unless_explained(findings, Check::KubernetesPermissions, error);
    let view = kubernetes.read_once(Scope::EVERYTHING).await.inspect_err(unread).ok()?;
    let mend = "mend or delete it; Berth makes a deleted record again";
    findings.extend(view.unreadable_records.iter().map(|fault| Check::Claims.failed(fault, mend)));
    Some(Reached { kubernetes, uid: uid.ok()?, view })
}

async fn probe_lease(kubernetes: &Kubernetes, flags: &Flags) -> Option<(String, Result<Vec<&'static str>, Error>)> {
    let lease = kubernetes.lease(flags.lease_namespace.as_deref()).ok()?;
    let forbidden = match lease.read().await {
        Err(error) if error.code() == FORBIDDEN => Ok(vec!["get"]),
        outcome => outcome.map(|_| Vec::new()),
    };
    Some((lease.to_string(), forbidden))
}
