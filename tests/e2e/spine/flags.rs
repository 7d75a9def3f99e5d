//! Flags from the command line, from `BERTH_*` variables and from `--config`, as seen in what `berth plan` prints.

use berth_testbed::json::{items, text};
use berth_testbed::{Berth, scratch_folder};
use serde_json::{Value, json};

use crate::support::*;

/// The names of the load balancers that are planned for an Ingress in `blog` and a classless one in `shop`.
async fn names(berth: &Berth, flags: &[&str]) -> Vec<String> {
    let [blog, shop] =
        [ingress("blog/web").zalando_certificate("foo"), ingress("shop/web").classless().zalando_certificate("bar")];
    let input = json!({"apiVersion": "v1", "kind": "List", "items": [blog.0, shop.0]}).to_string();
    let output = berth.command_with_input(&[&["plan", "-f", "-", "-o", "json"], flags].concat(), input).await;
    let plan: Value = serde_json::from_str(&output.success()).unwrap();
    items(&plan["loadBalancers"]).iter().map(|one| text(&one["name"]).to_owned()).collect()
}

#[tokio::test]
async fn the_command_line_beats_a_variable_which_beats_the_file_which_beats_the_preset() {
    let (berth, folder) = (Berth::new(BERTH), scratch_folder());
    let content = "\u{feff}# Ours.\r\ncluster-id: file\r\npreset: zalando\r\nnamespace: [shop, wiki]\r\n\
                   policy-settings:\r\n  keepEmptySeconds: 60\r\n";
    let config = write(folder.path(), "berth.yaml", content);
    assert_eq!(names(&berth, &["--config", &config]).await, [name_for("file", "bar")]);

    berth.env("BERTH_CONFIG", &config).env("BERTH_CLUSTER_ID", "variable").env("BERTH_NAMESPACE", "blog,wiki");
    assert_eq!(names(&berth, &[]).await, [name_for("variable", "foo")]);
    assert_eq!(names(&berth, &["--cluster-id", "line", "--namespace", "shop"]).await, [name_for("line", "bar")]);

    let strict = write(folder.path(), "strict.yaml", "preset: zalando\nwatch-ingress-without-class: false\n");
    assert_eq!(names(&berth, &[&format!("--config={strict}"), "--namespace", "shop"]).await, [""; 0]);
}

#[tokio::test]
async fn an_empty_variable_counts_as_not_set() {
    let berth = Berth::new(BERTH);
    for name in ["BERTH_CLUSTER_ID", "BERTH_CONFIG", "BERTH_INGRESS_CLASS", "BERTH_NAMESPACE", "BERTH_NODE_PORT"] {
        berth.env(name, "");
    }
    assert_eq!(names(&berth, &[]).await, [name_for("cluster", "foo")]);
}

#[tokio::test]
async fn text_that_yaml_would_change_must_be_quoted() {
    let (berth, folder) = (Berth::new(BERTH), scratch_folder());
    for (written, prefix) in [("1.10", "1-10"), ("no", "no")] {
        let config = write(folder.path(), "berth.yaml", format!("cluster-id: {written}"));
        assert_bad_input(&berth.command(&["run", "--config", &config]).await, &["cluster-id", "put it in quotes"]);
        write(folder.path(), "berth.yaml", format!("cluster-id: '{written}'\nhost-ownership: off\nnode-port: 80"));
        assert_eq!(names(&berth, &["--config", &config]).await, [name_for(prefix, "foo")]);
    }
}

#[tokio::test]
async fn a_fault_in_the_file_or_a_variable_is_laid_at_its_door() {
    let (berth, folder) = (Berth::new(BERTH), scratch_folder());
    for (content, parts) in [
        ("cluster: prod", &["\"cluster\"", "no such flag"][..]),
        ("node-port: 70000", &["node-port", "70000"]),
        ("cluster-id: [a, b]", &["cluster-id"]),
        ("cluster-id: {a: b}", &["cluster-id"]),
        ("cluster-id: a\ncluster-id: b", &["cluster-id"]),
        ("- cluster-id", &["a map"]),
        ("cluster-id: [", &["line 1"]),
    ] {
        let config = write(folder.path(), "berth.yaml", content);
        assert_bad_input(&berth.command(&["run", "--config", &config]).await, &[&[config.as_str()], parts].concat());
    }
    assert_bad_input(&berth.command(&["run", "--config", "missing.yaml"]).await, &["missing.yaml"]);
    berth.env("BERTH_NODE_PORT", "http");
    assert_bad_input(&berth.command(&["run"]).await, &["BERTH_NODE_PORT", "http"]);
}

#[tokio::test]
async fn a_bad_flag_is_named() {
    let berth = Berth::new(BERTH);
    for flag in [
        "--cluster",
        "--cluster-id=",
        "--controller-id=Not_A_Label",
        "--default-scheme=public",
        "--http-addr=nowhere",
        "--max-deletions-per-hour=-1",
        "--move-drain=5",
        "--namespace=a/b",
        "--node-health-check-path=healthz",
        "--node-port=0",
        "--policy=ftp://policy",
        "--policy-settings=[]",
        "--preset=nginx",
        "--quota=wishes=3",
        "--sweep-interval=0s",
        "--target-mode=pods",
    ] {
        assert_bad_input(&berth.command(&["run", flag]).await, &[flag.split('=').next().unwrap()]);
    }
    assert_bad_input(&berth.command(&["plan"]).await, &["--filename"]);
    assert_bad_input(&berth.command(&[]).await, &["Usage"]);
}
