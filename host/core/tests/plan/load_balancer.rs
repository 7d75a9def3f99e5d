//! Attributes, tags and names: set, changed, and undone without touching what others set.

use std::sync::Arc;

use berth_core::model::attribute::Holder;
use berth_core::model::*;
use berth_core::text::list;

use crate::manifests::*;
use crate::policies::{by_certificate, pair};
use crate::world::World;

const ATTRIBUTES: &str = "load-balancer-attributes";
const IDLE: &str = "idle_timeout.timeout_seconds";
const PROTECTED: &str = "deletion_protection.enabled=true";

impl World {
    /// What was written, as one line each.
    fn written(&mut self, manifest: Manifest) -> Vec<String> {
        self.edit(manifest);
        self.writes.iter().map(ToString::to_string).collect()
    }

    fn hold_attribute(&mut self, key: &str, value: &str) {
        let arn = self.published("a").arn.clone();
        let held = Known::Known([pair(key, value)].into());
        Arc::make_mut(&mut self.snapshot.inventory.extras.attributes).insert(arn, held);
    }
}

#[test]
fn what_aws_would_reject_is_refused_offline() {
    let many = list((0..45).map(|n| format!("k{n}=v")));
    for (key, value, words) in [
        (ATTRIBUTES, "idle_timeout.timeout_seconds=4001", "from 1 to 4000"),
        (ATTRIBUTES, "routing.http2.enabled=yes", "true or false"),
        (ATTRIBUTES, "load_balancing.cross_zone.enabled=false", "must be true"),
        (ATTRIBUTES, "access_logs.s3.enabled=true", "needs access_logs.s3.bucket"),
        (ATTRIBUTES, "access_logs.s3.bucket=s3://logs", "bare name"),
        (ATTRIBUTES, "access_logs.s3.prefix=/a", "no slash"),
        (ATTRIBUTES, "dns_record.client_routing_policy=a", "not for Application"),
        (ATTRIBUTES, "idle", "not key=value"),
        ("listener-attributes.http-80", "routing.http.response.server.enabled=false", "such as HTTPS-443"),
        ("listener-attributes.HTTP-80", "routing.http.request.x_amzn_tls_version.header_name=v", "needs HTTPS"),
        ("listener-attributes.HTTP-80", "routing.http.response.x_frame_options.header_value=no", "SAMEORIGIN"),
        ("tags", "aws:a=b", "AWS's own"),
        ("tags", "a=*", "letters, digits"),
        ("tags", &many, "more than 44"),
        ("load-balancer-name", "internal-a", "no internal- in front"),
        ("ssl-policy", "ELBSecurityPolicy-TLS13-1-2-2021-6", "did you mean ELBSecurityPolicy-TLS13-1-2-2021-06?"),
        ("certificate-arn", "arn:aws:iam::123456789012:role/a", "not a certificate's ARN"),
    ] {
        World::new().assert_refuses(ingress("a").alb(key, value), words);
    }
}

#[test]
fn an_attribute_is_set_changed_and_reset_and_no_other_is_touched() {
    let mut world = World::new().serving([ingress("a")]);
    assert_eq!(world.plan().needs.lookups, Lookups::default());
    world.hold_attribute("routing.http2.enabled", "false");
    for (stated, written) in [(Some("0600"), "600"), (Some("30"), "30"), (None, "60")] {
        let manifest = stated.into_iter().fold(ingress("a"), |it, value| it.alb(ATTRIBUTES, format!("{IDLE}={value}")));
        assert_eq!(world.written(manifest), [format!("set {IDLE}={written} on the load balancer")]);
    }
    assert_eq!(world.record("a").resets, Settings::new());
    assert_eq!(world.plan().needs.lookups, Lookups::default());
}

#[test]
fn an_unknown_attribute_warns_and_goes_back_to_what_it_was() {
    let mut world = World::new().serving([ingress("a")]);
    world.hold_attribute("novel.mode", "calm");
    assert_eq!(world.edit(ingress("a").alb(ATTRIBUTES, "novel.mode=wild")), ["SetAttributes"]);
    world.assert_says("a", "Warned", "passed on to AWS unchecked: novel.mode");
    assert_eq!(world.written(ingress("a")), ["set novel.mode=calm on the load balancer"]);
}

#[test]
fn a_setting_is_on_record_before_it_is_written() {
    let mut world = World::new();
    world.apply(ingress("a").alb(ATTRIBUTES, "idle_timeout.timeout_seconds=5,novel=1").alb("tags", "team=red"));
    world.run_checking(&mut |world| {
        let written = format!("{:?}", world.writes);
        for key in [IDLE, "novel", "team"].into_iter().filter(|key| written.contains(key)) {
            assert!(world.record("a").resets.keys().any(|name| name.ends_with(key)), "{key}");
        }
    });
    assert!(format!("{:?}", world.writes).contains("novel"));
}

#[test]
fn an_attribute_that_aws_rejects_is_reported_and_holds_up_nothing() {
    let mut world = World::new();
    world.poison = Some("wrong-bucket");
    let stated = "access_logs.s3.enabled=true,access_logs.s3.bucket=wrong-bucket,idle_timeout.timeout_seconds=5";
    let mut world = world.serving([ingress("a").alb(ATTRIBUTES, stated)]);
    let held = world.snapshot.inventory.extras.attributes_of(&world.published("a").arn);
    assert_eq!(held, Ok(&[pair(IDLE, "5")].into()));
    world.assert_says("a", "Warned", "wrong-bucket");
    let conditions = &world.snapshot.records.load_balancers[&world.home("a")].status.conditions;
    assert!(conditions.iter().any(|it| it.kind == "Blocked" && it.message.contains("wrong-bucket")));

    world.apply(ingress("a").route("b.test", "/").alb(ATTRIBUTES, stated));
    world.run();
    assert!(world.reaches("a", "b.test", "/") && world.placement("a").spec.applying.is_none());
}

#[test]
fn protection_outlasts_the_member_that_set_it_and_an_empty_load_balancer_is_left_alone() {
    let member = |name| ingress(name).with(GROUP, "g");
    let mut world = World::new().serving([member("a")]).serving([member("b").alb(ATTRIBUTES, PROTECTED)]);
    let home = world.home("a");
    for name in ["b", "a"] {
        world.delete(name);
        world.rest();
        assert!(world.load_balancers().next().unwrap().deletion_protection);
    }
    let holdings = Arc::make_mut(world.snapshot.inventory.holdings.get_mut(&home).unwrap());
    holdings.load_balancer.as_mut().unwrap().deletion_protection = false;
    world.snapshot.inventory.extras.attributes = Arc::default();
    world.rest();
    world.assert_empty();
}

#[test]
fn dropping_the_annotation_switches_protection_off() {
    let member = || ingress("a").with(GROUP, "g");
    let world = World::new().serving([member().alb(ATTRIBUTES, PROTECTED)]).serving([member()]);
    assert!(!world.published("a").deletion_protection);
}

#[test]
fn zalandos_http2_is_an_attribute_and_on_states_nothing() {
    const KEY: &str = "zalando.org/aws-load-balancer-http2";
    let secure = |name| ingress(name).with(CERTIFICATE, "arn:1").with(SCHEME, PUBLIC);
    assert_eq!(World::new().serving([secure("a"), secure("b").with(KEY, "true")]).count(), 1);
    let mut world = World::new().serving([secure("a")]);
    assert_eq!(world.written(secure("a").with(KEY, "false")), ["set routing.http2.enabled=false on the load balancer"]);
}

#[test]
fn a_listener_gets_its_own_attributes() {
    let server = "routing.http.response.server.enabled";
    let two = || ingress("a").with(PORTS, r#"[{"HTTP": 80}, {"HTTP": 81}]"#);
    let mut world = World::new().serving([two()]);
    world.edit(two().alb("listener-attributes.HTTP-81", format!("{server}=false")));
    let attributes = [pair(server, "false")].into();
    assert_eq!(world.writes, [Change::SetAttributes { holder: Holder::Listener(81), attributes }]);
    assert_eq!(world.written(two()), [format!("set {server}=true on listener 81")]);
    world.edit(two().alb("listener-attributes.HTTPS-81", format!("{server}=false")));
    world.assert_says("a", "Warned", "does not listen on HTTPS:81");
    assert_eq!(world.writes, []);
}

#[test]
fn tags_are_shared_or_own_and_give_way_to_the_policys_and_berths() {
    let mut world = World::under(by_certificate().each_group("tags", |group| group.tags.push(pair("cost", "policy"))));
    let member = |name, tags| ingress(name).with(GROUP, "g").alb("tags", tags);
    world.apply(member("a", "a=1,cost=mine,berth.dev/installation=x"));
    world.apply(member("b", "b=2"));
    let service = Arc::make_mut(world.snapshot.cluster.services.get_mut(&object_name("b")).unwrap());
    service.annotations.insert("alb.ingress.kubernetes.io/tags".to_owned(), "b=service,c=3".to_owned());
    world.rest();
    assert!(!world.writes.iter().any(|change| matches!(change, Change::AddTags { .. })), "tagged as they are made");
    world.assert_says("a", "Warned", "Berth's own tags stay");

    let all = |world: &World| {
        let shown = |tags: &Pairs| list(tags.iter().filter(|(key, _)| key.len() < 5).map(|(k, v)| format!("{k}={v}")));
        let (live, holdings) = (world.published("a"), &world.snapshot.inventory.holdings[&world.home("a")]);
        assert!(tags::is_ours(&world.snapshot.installation, &live.tags));
        let mut own: Vec<_> = live.listeners[&80].rules.values().map(|rule| shown(&rule.tags)).collect();
        own.extend(holdings.target_groups.values().map(|group| shown(&group.tags)));
        own.sort();
        (shown(&live.tags), shown(&live.listeners[&80].tags), own.join("; "))
    };
    let shared = "a=1, b=2, cost=policy".to_owned();
    let own = "a=1, cost=policy; a=1, cost=policy; b=2; b=service, c=3, cost=policy";
    assert_eq!(all(&world), (shared.clone(), shared, own.to_owned()));

    world.live("a").tags.insert("else".to_owned(), "theirs".to_owned());
    let world = world.serving([member("a", ""), member("b", "")]);
    let own = "; ; b=service, c=3, cost=policy; cost=policy";
    assert_eq!(all(&world), ("cost=policy, else=theirs".to_owned(), String::new(), own.to_owned()));
    assert_eq!(list(world.record("a").resets.keys()), "tags:b, tags:c, tags:cost");
}

#[test]
fn a_name_is_a_wish_to_the_policy_and_counts_only_at_creation() {
    let mut policy = by_certificate();
    policy.name = Box::new(|_, request| Ok(request.requested_name.clone().unwrap()));
    let named = |name| ingress("a").alb("load-balancer-name", name);
    let mut world = World::under(policy).serving([named("Shop")]);
    assert_eq!((world.published("a").name.as_str(), world.condition("a", "Warned")), ("Shop", None));
    assert_eq!(world.edit(named("other")), [""; 0]);
    world.assert_says("a", "Warned", "called Shop, not other");
}
