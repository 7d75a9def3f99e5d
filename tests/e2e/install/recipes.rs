//! Each folder in `deploy/recipes`: objects, and the chart's values where they need any.

use std::collections::BTreeSet;
use std::fs;

use berth_testbed::json::{id_of, items, text};
use berth_testbed::{ApiServer, Berth, deploy, documents, scratch_folder};
use serde_json::{Value, json};

use crate::BERTH;
use crate::helm::of_kind;

fn names() -> Vec<String> {
    let entries = deploy::path("recipes").read_dir().unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

pub fn objects(name: &str) -> Vec<Value> {
    documents(&fs::read_to_string(deploy::path(&format!("recipes/{name}/objects.yaml"))).unwrap()).unwrap()
}

pub fn values(name: &str) -> Value {
    let file = deploy::path(&format!("recipes/{name}/values.yaml"));
    if file.exists() { documents(&fs::read_to_string(file).unwrap()).unwrap().remove(0) } else { json!({}) }
}

#[tokio::test]
async fn each_is_planned_with_the_charts_configuration_and_no_warning() {
    let (berth, folder) = (Berth::new(BERTH), scratch_folder());
    let (config, guide) = (folder.path().join("config.yaml"), include_str!("../../../docs/install.md"));
    berth.env("BERTH_CONFIG", &config);
    for name in names() {
        assert!(guide.contains(&format!("(../deploy/recipes/{name})")), "docs/install.md does not list {name}");
        let chart = deploy::render(&values(&name)).unwrap();
        fs::write(&config, text(&of_kind(&chart, "ConfigMap")["data"]["config.yaml"])).unwrap();
        let file = deploy::path(&format!("recipes/{name}/objects.yaml")).display().to_string();
        let plan = berth.command(&["plan", "--strict", "-o", "json", "-f", &file]).await.success();
        let plan: Value = serde_json::from_str(&plan).unwrap();

        let claims =
            objects(&name).into_iter().filter(|it| it["kind"] == "Ingress" || it["spec"]["type"] == "LoadBalancer");
        let claims: BTreeSet<_> = claims.map(|it| format!("{}/{}", text(&it["kind"]), id_of(&it))).collect();
        let members = items(&plan["loadBalancers"]).iter().flat_map(|it| items(&it["members"]));
        assert_eq!(members.map(|it| text(it).to_owned()).collect::<BTreeSet<_>>(), claims, "{name}");
        assert!(!claims.is_empty() && items(&plan["warnings"]).is_empty(), "{name}: {}", plan["warnings"]);
    }
}

#[tokio::test]
async fn the_api_server_takes_each() {
    let api = ApiServer::lease().await;
    Berth::new(BERTH).use_cluster(&api).await;
    for object in names().iter().flat_map(|name| objects(name)) {
        assert_eq!(id_of(&api.apply_json(&object).await), id_of(&object));
    }
}
