//! Each setting of the policy.

use berth_policy::testing::*;
use berth_policy::{Claim, Grouping, LoadBalancer, Policy};

use super::Tenancy;

fn ask(settings: &str, cluster: &Cluster) -> Grouping {
    let policy: Tenancy = policy(settings);
    cluster.assert_stable(&policy);
    cluster.ask(&policy)
}

fn admits(settings: &str, claim: Claim) -> bool {
    ask(settings, &Cluster::new([claim])).refusals.is_empty()
}

#[test]
fn without_settings_each_namespace_is_a_tenant_and_all_is_allowed() {
    let claims = [ingress("a/web").internet_facing(), ingress("a/own").unshared(), ingress("b/web").in_group("g")];
    let keys: Vec<_> = ask("{}", &Cluster::new(claims)).groups.into_iter().map(|group| group.key).collect();
    assert_eq!(keys, ["namespace/a", "Ingress/a/own", "group/g"]);
}

#[test]
fn only_listed_namespaces_may_be_public() {
    let settings = r#"{"publicNamespaces": ["shop", "edge-*"]}"#;
    for (name, expected) in [("shop/web", true), ("edge-eu/web", true), ("shop-test/web", false)] {
        assert_eq!(admits(settings, ingress(name).internet_facing()), expected, "{name}");
    }
    assert!(admits(settings, ingress("shop-test/web")));
    assert!(!admits(settings, service("shop-test/db").internet_facing()));
}

#[test]
fn a_group_is_no_way_to_become_public() {
    let settings = r#"{"publicNamespaces": ["shop"], "evict": true}"#;
    let (private, public) = (ingress("lab/web").in_group("g"), ingress("shop/web").in_group("g").internet_facing());
    assert!(ask(settings, &Cluster::new([private.clone(), public.clone()])).refusal_of("lab/web").is_some());

    let mut left_behind = Cluster::new([private.clone()]);
    let balancer = LoadBalancer { scheme: "internet-facing".into(), ..load_balancer("group/g") };
    left_behind.load_balancers.insert(balancer.id.clone(), balancer);
    assert!(ask(settings, &left_behind).refusal_of("lab/web").is_some());

    let mut settled = Cluster::new([private]);
    settled.settle(&policy::<Tenancy>(settings));
    settled.add(public);
    assert_eq!(settled.ask(&policy::<Tenancy>(settings)).key_of("lab/web"), Some("group/g"));
}

#[test]
fn the_longest_domain_decides() {
    let settings = r#"{"domains": {"example.com": ["web"], "pay.example.com": ["pay"]}}"#;
    for (namespace, host, expected) in [
        ("web", "example.com", true),
        ("web", "www.example.com", true),
        ("web", "repay.example.com", true),
        ("web", "api.pay.example.com", false),
        ("web", "PAY.example.com", false),
        ("web", "*.example.com", false),
        ("pay", "*.pay.example.com", true),
        ("pay", "www.example.com", false),
        ("other", "notexample.com", true),
    ] {
        let claim = ingress(&format!("{namespace}/x")).with_host("free.example.org").with_host(host);
        assert_eq!(admits(settings, claim), expected, "{namespace} and {host}");
    }
}

#[test]
fn only_listed_groups_can_be_joined() {
    let settings = r#"{"groups": {"edge": ["shop"]}}"#;
    assert!(admits(settings, ingress("shop/web").in_group("edge")));
    assert!(!admits(settings, ingress("shop/web").in_group("other")));
    assert!(!admits(settings, ingress("blog/web").in_group("edge")));
}

#[test]
fn a_refusal_names_the_setting_and_evicts_only_if_told_to() {
    let cluster = Cluster::new([ingress("lab/web").internet_facing()]);
    let refusal = |settings| ask(settings, &cluster).refusals.remove(0);
    let mild = refusal(r#"{"publicNamespaces": []}"#);
    assert_eq!(mild.verdict, "refuse");
    assert_eq!(mild.reason, "the setting publicNamespaces does not let namespace lab be internet-facing");
    assert_eq!(refusal(r#"{"publicNamespaces": [], "evict": true}"#).verdict, "evict");
}

#[test]
fn groups_get_the_tags_the_annotations_and_the_prefix() {
    let settings = r#"{"tenantLabel": "team", "namePrefix": "acme", "annotations": {"tls": "strict"},
                       "costTags": {"Team": "team", "CostCenter": "cost"}}"#;
    let cluster = Cluster::new([ingress("a/web"), ingress("b/web"), ingress("a/api"), service("c/db")])
        .with_namespace(namespace("a").with_label("team", "red").with_label("cost", "1"))
        .with_namespace(namespace("b").with_label("team", "red").with_label("cost", "2"));
    let [red, db] = &ask(settings, &cluster).groups[..] else { panic!("expected two groups") };
    assert_eq!((&*red.key, red.resource_prefix.as_deref()), ("tenant/red", Some("acme")));
    assert_eq!(red.tags, [("CostCenter".into(), "shared".into()), ("Team".into(), "red".into())]);
    assert_eq!(red.annotations, [("tls".into(), "strict".into())]);
    assert_eq!((&*db.tags[1].1, db.annotations.len()), ("unknown", 1));
}

#[test]
fn the_prefix_survives_a_long_tenant_name() {
    let request = name_request("tenant/a-team-with-a-very-long-name-indeed");
    let name = policy::<Tenancy>(r#"{"namePrefix": "acme"}"#).name(&context(), &request).unwrap();
    assert!(name.starts_with("acme-a-team-with-a-very-") && name.len() <= 32, "{name}");
}

#[test]
fn an_empty_load_balancer_stays_as_long_as_set() {
    let policy: Tenancy = policy(r#"{"keepEmptySeconds": 86400}"#);
    let verdict = |seconds| policy.retire(&context(), &retire_request(load_balancer("key"), seconds)).unwrap().verdict;
    assert_eq!([86_399, 86_400].map(verdict), ["keep", "delete"]);
}

#[test]
fn a_bad_setting_is_named() {
    assert_schema_fits::<Tenancy>();
    for prefix in ["", "internal", "sg", "a--b", "a_b", "sixteen-letters1"] {
        assert!(rejection::<Tenancy>(&format!(r#"{{"namePrefix": "{prefix}"}}"#)).starts_with("namePrefix: "));
    }
    for domain in ["*.example.com", "Example.com", "example.com."] {
        assert!(rejection::<Tenancy>(&format!(r#"{{"domains": {{"{domain}": []}}}}"#)).starts_with("domains: "));
    }
    assert!(rejection::<Tenancy>(r#"{"groups": {"edge": "shop"}}"#).starts_with("groups.edge: "));
}

#[test]
fn a_requested_name_is_granted_only_under_the_prefix() {
    let name = |settings, asked| {
        policy::<Tenancy>(settings).name(&context(), &name_request("namespace/shop").requesting(asked)).unwrap()
    };
    assert_eq!(name("{}", "web"), "web");
    assert_eq!(name(r#"{"namePrefix": "acme"}"#, "acme-web"), "acme-web");
    assert!(name(r#"{"namePrefix": "acme"}"#, "acmeweb").starts_with("acme-acmeweb-"));
}
