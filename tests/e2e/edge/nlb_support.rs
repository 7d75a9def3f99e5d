//! The Service, the bed and the waits that the tests of Network Load Balancers share.

use berth_simulator::{Config, Flow, Snapshot};
use berth_testbed::{ApiServer, Bed, eventually};
use serde_json::{Value, json};

use crate::{BERTH, DELETE_AT_ONCE};

pub const ID: &str = "edge/proxy";

/// Each port is a protocol, a number and the pods' number. `spec` is laid over the rest.
pub fn service(ports: &[(&str, u16, u16)], annotations: &[(&str, &str)], spec: Value) -> Value {
    let port = |(protocol, port, target): &(&str, u16, u16)| json!({"name": format!("{protocol}-{port}").to_lowercase(), "protocol": protocol, "port": port, "targetPort": target});
    let mut object = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"namespace": "edge", "name": "proxy"},
        "spec": {
            "type": "LoadBalancer",
            "loadBalancerClass": "berth.dev/nlb",
            "selector": {"app": "proxy"},
            "ports": ports.iter().map(port).collect::<Vec<_>>(),
        },
    });
    for (name, value) in [("scheme", "internet-facing")].iter().chain(annotations) {
        object["metadata"]["annotations"][key(name)] = (*value).into();
    }
    object["spec"].as_object_mut().unwrap().extend(spec.as_object().cloned().unwrap_or_default());
    object
}

fn key(name: &str) -> String {
    format!("service.beta.kubernetes.io/aws-load-balancer-{name}")
}

/// An empty value takes the annotation away.
pub async fn annotate(api: &ApiServer, annotations: &[(&str, &str)]) {
    let mut patch = json!({});
    for (name, value) in annotations {
        patch["metadata"]["annotations"][key(name)] = Some(*value).filter(|value| !value.is_empty()).into();
    }
    api.patch("Service", ID, patch).await;
}

/// A bed whose controller, once started, deletes an empty load balancer at once. Also gives what AWS holds.
pub async fn bed() -> (Bed, Snapshot) {
    let bed = Bed::new(BERTH, Config::quick()).await;
    bed.berth.set_default("--policy-settings", DELETE_AT_ONCE).set_default("--move-drain", "1s");
    let at_first = bed.aws.snapshot();
    (bed, at_first)
}

pub async fn published(api: &ApiServer) -> Option<String> {
    Some(api.get("Service", ID).await?["status"]["loadBalancer"]["ingress"][0]["hostname"].as_str()?.into())
}

pub async fn statuses(api: &ApiServer) -> Vec<String> {
    let records = [api.list("Placement").await, api.list("mlb").await].concat();
    records.iter().map(|record| record["status"].to_string()).collect()
}

pub async fn address(api: &ApiServer) -> String {
    eventually("the Service has an address", || async { published(api).await.ok_or(statuses(api).await) }).await
}

/// The backend that a flow is sure to reach, or why there is none.
pub fn reach(aws: &berth_simulator::Simulator, flow: &Flow) -> Result<String, String> {
    let resolution = aws.resolve_flow(flow).map_err(|why| why.to_string())?;
    resolution.backend().map(str::to_owned).ok_or_else(|| format!("{:?}", resolution.outcomes))
}

pub async fn until_reached(bed: &Bed, flow: &Flow) -> String {
    eventually(&format!("{flow:?} reaches a backend"), || async {
        let said = statuses(&bed.api).await;
        reach(&bed.aws, flow).map_err(|why| (why, said))
    })
    .await
}

pub async fn is_cleared(api: &ApiServer) -> bool {
    api.get("Service", ID).await.is_none() && statuses(api).await.is_empty()
}

/// Deletes the Service, and waits until no record is left and AWS is as it was.
pub async fn delete_and_restore(bed: &Bed, before: &Snapshot) {
    bed.api.delete("Service", ID).await;
    let is_restored = || async {
        let (now, said) = (bed.aws.snapshot(), statuses(&bed.api).await);
        if is_cleared(&bed.api).await && now == *before { Ok(()) } else { Err((said, now)) }
    };
    eventually("AWS is as it was", is_restored).await;
}
