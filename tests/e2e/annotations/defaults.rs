//! What the operator says in `--config` and in IngressClassParams, and what is said of keys that Berth does not act on.

use std::os::unix::fs::symlink;
use std::path::Path;

use berth_testbed::scene::{Ingress, Scene, condition_messages};
use berth_testbed::{assert_bad_input, eventually, scratch_folder};
use serde_json::{Value, json};

use crate::support::{WEB, web};

const URL: &str = "http://shop.example.com/";
const IDLE: &str = "idle_timeout.timeout_seconds";

/// As the kubelet does for a ConfigMap: the file is a link through a link to a folder, and that one is swapped.
fn mount(folder: &Path, text: &str) -> String {
    let version = format!("..{}", folder.read_dir().unwrap().count());
    std::fs::create_dir(folder.join(&version)).unwrap();
    std::fs::write(folder.join(&version).join("berth.yaml"), text).unwrap();
    symlink(version, folder.join("..next")).unwrap();
    std::fs::rename(folder.join("..next"), folder.join("..data")).unwrap();
    let file = folder.join("berth.yaml");
    if !file.is_symlink() {
        symlink("..data/berth.yaml", &file).unwrap();
    }
    file.to_str().unwrap().to_owned()
}

/// The scheme and idle timeout of each load balancer, and the health check path of each target group.
fn built(scene: &Scene) -> String {
    let balancers =
        scene.aws.load_balancers().into_iter().map(|it| format!("{} {}", it.scheme.as_str(), it.attributes[IDLE]));
    balancers.chain(scene.aws.target_groups().into_iter().map(|it| it.health_check.path)).collect::<Vec<_>>().join(" ")
}

async fn expect_installation(scene: &Scene, words: &str) {
    eventually(&format!("the Installation says {words:?}"), || async {
        let installation = scene.api.get("BerthInstallation", "berth").await.unwrap_or_default();
        let said = format!("{} {}", condition_messages(&installation), installation["status"]["waitingPlan"]);
        if said.contains(words) { Ok(()) } else { Err(said) }
    })
    .await;
}

#[tokio::test]
async fn the_file_is_followed_and_a_bad_one_changes_nothing() {
    let folder = scratch_folder();
    let config = |path: &str, imposed: &str| {
        let defaults = json!({"alb.ingress.kubernetes.io/healthcheck-path": path});
        let (key, value) = imposed.split_once(' ').unwrap();
        let classes = json!({"berth": {"imposed": {format!("alb.ingress.kubernetes.io/{key}"): value}}});
        mount(folder.path(), &json!({"annotations": {"defaults": defaults, "classes": classes}}).to_string())
    };
    let idle = |seconds: u16| format!("load-balancer-attributes {IDLE}={seconds}");
    let file = config("/one", &idle(100));
    let scene = Scene::start(&["--config", &file, "--auto-approve-moves", "0"]).await;
    scene.services("shop", &["web"]).await;
    let (ingress, read) = (web().with("load-balancer-attributes", &format!("{IDLE}=5")), || built(&scene));
    scene.edit(&ingress, read, "internal 100 /one").await;
    scene.expect_warning(WEB, &["the operator imposes", IDLE]).await;

    config("/two", &idle(200));
    scene.edit(&ingress, read, "internal 200 /two").await;
    let writes = scene.writes_during(async {
        config("three", &idle(300));
        expect_installation(&scene, "must start with /").await;
        expect_installation(&scene, "the last good configuration stays in force").await;
    });
    assert_eq!(writes.await, [""; 0]);
    let refused = scene.berth.command_with_input(&["plan", "--config", &file, "-f", "-"], web().0.to_string()).await;
    assert_bad_input(&refused, &["must start with /"]);

    config("/two", "scheme internet-facing");
    expect_installation(&scene, "--auto-approve-moves has 0 left").await;
    assert_eq!(read(), "internal 200 /two");
    let arguments = ["plan", "--config", &file, "-f", "-", "-o", "json"];
    let plan = scene.berth.command_with_input(&arguments, web().0.to_string()).await.success();
    assert_eq!(serde_json::from_str::<Value>(&plan).unwrap()["loadBalancers"][0]["scheme"], "internet-facing");

    mount(folder.path(), "annotations: {}\nmove-drain: 1h");
    scene.edit(&ingress, read, "internal 5 /").await;
    mount(folder.path(), "cluster-id: unused\nnode-port: 1");
    expect_installation(&scene, "need a restart").await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test]
async fn class_parameters_hold_from_when_they_can_be_read() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let reference = json!({"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": "staff"});
    let class = json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "IngressClass",
        "metadata": {"name": "staff"},
        "spec": {"controller": "berth.dev/berth", "parameters": reference},
    });
    let parameters = |seconds: &str| {
        let spec = json!({
            "namespaceSelector": {"matchLabels": {"staff": "yes"}},
            "scheme": "internal",
            "subnets": {"tags": {"kubernetes.io/role/internal-elb": ["1"]}},
            "loadBalancerAttributes": [{"key": IDLE, "value": seconds}],
        });
        json!({"apiVersion": "elbv2.k8s.aws/v1beta1", "kind": "IngressClassParams", "metadata": {"name": "staff"}, "spec": spec})
    };
    scene.api.apply_json(&class).await;
    let mut ingress = web().with("kubernetes.io/ingress.class", "staff").with("scheme", "internet-facing");
    ingress.0["spec"]["ingressClassName"] = Value::Null;
    ingress.apply(&scene).await;
    scene.expect_warning(WEB, &[r#"IngressClassParams "staff""#]).await;

    scene.api.install_class_parameters().await;
    scene.api.apply_json(&parameters("100")).await;
    scene.expect_warning(WEB, &["leaves out namespace shop"]).await;
    assert_eq!(built(&scene), "");
    scene.api.patch("Namespace", "shop", json!({"metadata": {"labels": {"staff": "yes"}}})).await;
    scene.edit(&ingress, || built(&scene), "internal 100 /").await;
    scene.api.apply_json(&parameters("200")).await;
    scene.edit(&ingress, || built(&scene), "internal 200 /").await;
    scene.assert_silent_during(scene.berth.restart(&[])).await;

    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"staff": "yes"}}});
    let manifests = json!([class, parameters("100"), namespace, ingress.0]).to_string();
    let plan =
        scene.berth.command_with_input(&["plan", "-f", "-", "-o", "json", "--strict"], manifests).await.success();
    assert_eq!(serde_json::from_str::<Value>(&plan).unwrap()["loadBalancers"][0]["scheme"], "internal");

    let writes = scene.writes_during(async {
        scene.api.deny("list", "ingressclassparams").await;
        scene.berth.restart(&[]).await;
        scene.expect_warning(WEB, &["HTTP 403", "the last accepted configuration stays"]).await;
    });
    assert_eq!(writes.await, [""; 0]);
    Ingress::host("shop/other", "other.example.com", "web").apply(&scene).await;
    scene.expect("shop/other", &[("http://other.example.com/", WEB)]).await;
    scene.expect(WEB, &[(URL, WEB)]).await;
}

#[tokio::test]
async fn a_key_that_berth_does_not_act_on_is_never_passed_over_in_silence() {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    let own = json!({"alb.ingress.kubernetes.io/healthcheck-pat": "/", "alb.ingress.kubernetes.io/scheme": "internal"});
    scene.api.patch("Service", WEB, json!({"metadata": {"annotations": own}})).await;
    web()
        .with("shceme", "internal")
        .with("action.closed", "{}")
        .with("enable-frontend-nlb", "true")
        .apply(&scene)
        .await;
    let words = [
        "did you mean alb.ingress.kubernetes.io/scheme?",
        "did you mean alb.ingress.kubernetes.io/actions.closed?",
        "Service shop/web: unknown annotation",
        "did you mean alb.ingress.kubernetes.io/healthcheck-path?",
        "has no effect on a Service",
        "no Network Load Balancer",
    ];
    scene.expect_warning(WEB, &words).await;
    scene.expect(WEB, &[(URL, WEB)]).await;

    web().prefix("new.example.com", "/", "web").with("shield-advanced-protection", "true").apply(&scene).await;
    scene.expect_warning(WEB, &["shield-advanced-protection", "not safe to serve without it"]).await;
    scene.assert_converged().await;
    scene.expect(WEB, &[(URL, WEB), ("http://new.example.com/", "404")]).await;
}
