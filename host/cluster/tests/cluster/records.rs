//! Berth's own kinds: their definitions, and writing them.

use berth_cluster::{CONTROLLER_LABEL, Error, Scope, crds, placement_name};
use berth_core::model::{Ledger, LoadBalancerId, LoadBalancerRecord, Placement, PolicyMode, PolicyStatus};
use berth_testbed::{ApiServer, documents, eventually};
use serde_json::{Value, json};

use crate::support::{claim, connect, frozen, full, placement, server, until, watch};

const WEB: &str = "default/web.ingress.berth";

fn load_balancer(members: u32) -> (LoadBalancerId, LoadBalancerRecord) {
    let mut record = LoadBalancerRecord::default();
    (record.spec.controller, record.status.members) = ("berth".to_owned(), members);
    ("berth-1".into(), record)
}

fn policy(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "berth.dev/v1alpha1", "kind": "LoadBalancerPolicy", "metadata": {"name": name}, "spec": spec})
}

async fn versions(api: &ApiServer) -> Vec<Value> {
    let mut all = Vec::new();
    for kind in ["mlb", "Placement", "BerthInstallation", "lbp"] {
        all.extend(api.list(kind).await.iter().map(|object| object["metadata"]["resourceVersion"].clone()));
    }
    all
}

#[tokio::test]
async fn what_is_written_reads_back_equal_and_is_not_written_again() {
    let api = server().await;
    api.apply_json(&policy("trial", json!({"source": "builtin:pack"}))).await;
    let watched = watch(&api).await;
    let (id, web) = (load_balancer(0).0, claim("default/web"));

    let mut fullest = LoadBalancerRecord { spec: full(), status: full(), paused: false };
    let mut placed = Placement { spec: full(), status: full() };
    fullest.spec.controller = "berth".to_owned();
    (placed.spec.controller, placed.spec.claim) = ("berth".to_owned(), web.clone());
    (fullest.spec.format, placed.spec.format) = (0, 0);
    let populated = (fullest, placed, full::<Ledger>(), full::<PolicyStatus>());
    let bare = (load_balancer(0).1, placement("default/web", None), Ledger::default(), PolicyStatus::default());

    for (record, placement, ledger, status) in [populated, bare] {
        let write = async || {
            watched.put_load_balancer(&id, &record).await.unwrap();
            watched.put_placement(&web, &placement).await.unwrap();
            watched.put_ledger(&ledger).await.unwrap();
            watched.set_policy_status("trial", &status).await.unwrap();
        };
        write().await;
        let cached = watched.view().unwrap();
        assert_eq!(*cached.records.load_balancers[&id], record);
        assert_eq!(*cached.records.placements[&web], placement);
        assert_eq!(cached.records.ledger, ledger);
        assert_eq!(cached.policies["trial"].status, status);
        assert_eq!(watched.kubernetes().read_once(Scope::EVERYTHING).await.unwrap(), cached);

        let before = versions(&api).await;
        for kind in ["mlb", "Placement", "BerthInstallation", "lbp"] {
            api.deny("update", kind).await;
        }
        write().await;
        assert_eq!(versions(&api).await, before);
        api.allow_all().await;
    }
}

#[tokio::test]
async fn writes_show_at_once_without_the_watch() {
    let api = server().await;
    let watched = frozen(&api, "mlb").await;
    let members = || watched.view().unwrap().records.load_balancers.values().map(|it| it.status.members).next();
    for round in [1, 3] {
        for count in [round, round + 1] {
            let (id, record) = load_balancer(count);
            watched.put_load_balancer(&id, &record).await.unwrap();
            assert_eq!(members(), Some(count));
        }
        watched.delete_load_balancer(&"berth-1".into()).await.unwrap();
        assert_eq!(members(), None);
        assert_eq!(api.get("mlb", "berth-1").await, None);
    }
}

#[tokio::test]
async fn only_a_change_to_the_record_itself_is_a_conflict() {
    let api = server().await;
    let watched = frozen(&api, "mlb").await;
    let put = async |members| watched.put_load_balancer(&"berth-1".into(), &load_balancer(members).1).await;
    put(1).await.unwrap();

    api.patch("mlb", "berth-1", json!({"metadata": {"annotations": {"note": "mine"}}})).await;
    put(2).await.unwrap();
    assert_eq!(api.get("mlb", "berth-1").await.unwrap()["metadata"]["annotations"]["note"], "mine");

    api.patch("mlb", "berth-1", json!({"status": {"members": 9}})).await;
    let error = put(3).await.unwrap_err();
    assert!(error.is_conflict() && error.to_string().contains("ManagedLoadBalancer berth-1"), "{error}");
    assert_eq!(watched.view().unwrap().records.load_balancers["berth-1"].status.members, 9);

    api.patch("mlb", "berth-1", json!({"status": {"members": 10}})).await;
    assert!(watched.delete_load_balancer(&"berth-1".into()).await.unwrap_err().is_conflict());

    api.delete("mlb", "berth-1").await;
    assert!(put(4).await.unwrap_err().is_conflict());
    put(4).await.unwrap();

    api.deny("update", "mlb").await;
    let error = put(5).await.unwrap_err();
    assert_eq!((error.is_conflict(), error.code()), (false, Some(403)));
}

#[tokio::test]
async fn a_placement_that_holds_routes_outlives_its_namespace() {
    let api = server().await;
    api.apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").await;
    let watched = watch(&api).await;
    let (web, name) = (claim("shop/web"), "shop/web.ingress.berth");
    watched.put_placement(&web, &placement("shop/web", None)).await.unwrap();
    assert_eq!(api.get("Placement", name).await.unwrap()["metadata"]["finalizers"], Value::Null);
    watched.put_placement(&web, &placement("shop/web", Some("a"))).await.unwrap();

    api.delete("Namespace", "shop").await;
    api.delete("Placement", name).await;
    watched.put_placement(&web, &placement("shop/web", Some("b"))).await.unwrap();
    let view = watched.kubernetes().read_once(Scope::EVERYTHING).await.unwrap();
    assert_eq!(*view.records.placements[&web], placement("shop/web", Some("b")));

    watched.put_placement(&web, &placement("shop/web", None)).await.unwrap();
    assert!(watched.view().unwrap().records.placements.is_empty());
    assert_eq!(api.get("Placement", name).await, None);
    let error = watched.put_placement(&web, &placement("shop/web", None)).await.unwrap_err();
    assert!(matches!(error, Error::NamespaceTerminating { .. }), "{error}");
}

#[tokio::test]
async fn deleting_a_placement_leaves_the_finalizers_of_others() {
    let api = server().await;
    let watched = watch(&api).await;
    let web = claim("default/web");
    watched.put_placement(&web, &placement("default/web", Some("a"))).await.unwrap();
    api.patch("Placement", WEB, json!({"metadata": {"finalizers": ["berth.dev/berth", "example.com/backup"]}})).await;
    watched.delete_placement(&web).await.unwrap();
    let metadata = &api.get("Placement", WEB).await.unwrap()["metadata"];
    assert_eq!(metadata["finalizers"], json!(["example.com/backup"]));
    assert!(metadata["deletionTimestamp"].is_string());
}

#[tokio::test]
async fn the_longest_names_get_placements_of_their_own() {
    let api = server().await;
    let id = "c".repeat(63);
    let watched = crate::support::synced(&connect(&api, &id, &[]).await).await;
    for name in ["a".repeat(253), "a".repeat(252), "a.".repeat(126) + "a", format!("a{}a", "a.".repeat(125))] {
        let mut placed = placement(&format!("default/{name}"), Some("a"));
        placed.spec.controller.clone_from(&id);
        watched.put_placement(&placed.spec.claim, &placed).await.unwrap();
    }
    assert_eq!(watched.kubernetes().read_once(Scope::EVERYTHING).await.unwrap().records.placements.len(), 4);
    assert_eq!(placement_name(&claim("shop/web"), "berth").to_string(), "shop/web.ingress.berth");
}

#[tokio::test]
async fn a_record_that_lost_its_label_is_found_again() {
    let api = server().await;
    let watched = watch(&api).await;
    let (id, record) = load_balancer(7);
    watched.put_load_balancer(&id, &record).await.unwrap();
    api.patch("mlb", "berth-1", json!({"metadata": {"labels": null}})).await;
    until(&watched, "it leaves the watch", |view| view.records.load_balancers.is_empty()).await;
    assert!(watched.put_load_balancer(&id, &load_balancer(0).1).await.unwrap_err().is_conflict());
    assert_eq!(*watched.view().unwrap().records.load_balancers[&id], record);

    let other = crate::support::synced(&connect(&api, "other", &[]).await).await;
    let mut theirs = record.clone();
    theirs.spec.controller = "other".to_owned();
    assert!(matches!(other.put_load_balancer(&id, &theirs).await, Err(Error::Untouchable { .. })));
    assert_eq!(api.get("mlb", "berth-1").await.unwrap()["metadata"]["labels"][CONTROLLER_LABEL], "berth");
}

#[tokio::test]
async fn an_unreadable_record_is_reported_and_left_alone() {
    let api = server().await;
    let watched = watch(&api).await;
    let web = claim("default/web");
    watched.put_placement(&web, &placement("default/web", Some("a"))).await.unwrap();
    api.patch("Placement", WEB, json!({"spec": {"claim": "Ingress/bank/web"}})).await;

    let view = until(&watched, "it is unreadable", |view| !view.unreadable_records.is_empty()).await;
    assert!(view.unreadable_records[0].starts_with("Placement default/web.ingress.berth: spec.claim"));
    assert!(view.records.placements.is_empty());
    assert_eq!(watched.kubernetes().read_once(Scope::EVERYTHING).await.unwrap(), view);
    assert!(matches!(watched.delete_placement(&web).await, Err(Error::Untouchable { .. })));
    assert!(matches!(
        watched.put_placement(&web, &placement("default/web", None)).await,
        Err(Error::Untouchable { .. })
    ));

    api.patch("Placement", WEB, json!({"spec": {"claim": "Ingress/default/web"}})).await;
    until(&watched, "it is mended", |view| view.unreadable_records.is_empty() && view.records.placements.len() == 1)
        .await;
}

#[tokio::test]
async fn a_record_of_a_later_format_is_neither_used_nor_overwritten() {
    let api = server().await;
    let (watched, web) = (watch(&api).await, claim("default/web"));
    watched.put_placement(&web, &placement("default/web", Some("a"))).await.unwrap();
    api.patch("Placement", WEB, json!({"spec": {"format": 1}})).await;

    let view = until(&watched, "it is unreadable", |view| !view.unreadable_records.is_empty()).await;
    assert!(view.unreadable_records[0].contains("a later release of Berth wrote it"), "{:?}", view.unreadable_records);
    assert_eq!(view.records.unreadable.placements[&web].sides, ["a".into()].into());
    let outcome = watched.put_placement(&web, &placement("default/web", None)).await;
    assert!(matches!(outcome, Err(Error::Untouchable { .. })));
}

#[tokio::test]
async fn crds_that_are_missing_or_of_another_version_are_named() {
    let api = ApiServer::lease().await;
    api.remove_crds().await;
    let kubernetes = connect(&api, "berth", &[]).await;
    let advice = "`berth crds | kubectl apply -f -`";
    let error = eventually("discovery forgets them", || async { kubernetes.check_crds().await.err() }).await;
    assert!(error.to_string().contains(advice), "{error}");
    assert!(matches!(kubernetes.read_once(Scope::EVERYTHING).await, Err(Error::MissingCrds(_))));

    let mut definitions = documents(&crds()).unwrap();
    let status = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties";
    let fields = definitions[0].pointer_mut(status).unwrap().as_object_mut().unwrap();
    fields.remove("members");
    fields["rules"] = json!({"type": "integer"});
    for definition in &definitions {
        api.apply_json(definition).await;
    }
    eventually("discovery has them", || kubernetes.check_crds()).await;
    let watched = watch(&api).await;
    let (id, record) = load_balancer(3);
    let error = watched.put_load_balancer(&id, &record).await.unwrap_err();
    assert!(matches!(error, Error::Altered { .. }) && error.to_string().contains(advice), "{error}");

    api.patch("mlb", "berth-1", json!({"status": {"rules": -1}})).await;
    let view = until(&watched, "it is unreadable", |view| !view.unreadable_records.is_empty()).await;
    assert!(view.unreadable_records[0].starts_with("ManagedLoadBalancer berth-1: status.rules: "), "{view:?}");
    api.remove_crds().await;
}

#[tokio::test]
async fn approvals_come_from_the_installation_and_from_our_policies() {
    let api = server().await;
    let settings = json!({"free": {"form": [1, null, "x"]}});
    api.apply_json(&policy("ours", json!({"source": "a", "approvedPlan": "p1", "settings": settings}))).await;
    api.apply_json(&policy("theirs", json!({"source": "a", "approvedPlan": "p2", "controller": "other"}))).await;
    connect(&api, "other", &[]).await.approve("p3").await.unwrap();
    let watched = watch(&api).await;

    watched.kubernetes().approve("p4").await.unwrap();
    let approves = |id: &str| watched.view().unwrap().approved_plans.contains(id);
    eventually("the watch shows the first approval", || async { approves("p4") }).await;
    watched.put_ledger(&full()).await.unwrap();
    watched.kubernetes().approve("p5").await.unwrap();
    eventually("the watch shows the second", || async { approves("p5") }).await;
    let view = watched.view().unwrap();
    assert_eq!(Vec::from_iter(&view.approved_plans), ["p1", "p5"]);
    assert_eq!(view.records.ledger, full());
    assert_eq!(Vec::from_iter(view.policies.keys()), ["ours"]);
    let ours = &view.policies["ours"];
    assert_eq!((ours.generation, ours.spec.mode, &ours.spec.settings), (1, PolicyMode::Active, &Some(settings)));

    let misspelt = policy("bad", json!({"source": "a", "mode": "shadow"}));
    assert!(api.try_apply(&misspelt).await.unwrap_err().to_string().contains("spec.mode"));
}

#[tokio::test]
async fn kubectl_applies_the_crds_without_a_warning_and_shows_their_columns() {
    let api = ApiServer::lease().await;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("crds.yaml"), crds()).unwrap();
    let kubectl = async |args: &[&str]| {
        let mut command = tokio::process::Command::new(berth_testbed::tool("kubectl").unwrap());
        command.current_dir(&folder).env("HOME", folder.path()).env("KUBECONFIG", api.kubeconfig());
        let output = command.args(args).output().await.unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        String::from_utf8(output.stdout).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    };
    api.remove_crds().await;
    kubectl(&["apply", "-f", "crds.yaml"]).await;
    api.apply(&crds()).await;

    let (id, mut record) = load_balancer(2);
    (record.spec.name, record.status.dns_name) = ("shop-1".to_owned(), Some("shop.example".to_owned()));
    (record.status.rules, record.status.state) = (5, "Active".to_owned());
    watch(&api).await.put_load_balancer(&id, &record).await.unwrap();
    let table = kubectl(&["get", "managedloadbalancers"]).await;
    let expected = "NAME AWS NAME TYPE SCHEME DNS NAME MEMBERS RULES STATE AGE MESSAGE \
                    berth-1 shop-1 application internal shop.example 2 5 Active ";
    assert!(table.starts_with(expected), "{table}");
}
