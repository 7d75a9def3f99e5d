//! What `berth adopt` decides about a load balancer that another installation built from other manifests.

use std::sync::Arc;

use berth_core::adopt::{self, Adoption, AwsWrite, Binding, ClusterWrite, Lease, Listed, Request, Step, Survey};
use berth_core::cleanup::{self, Removal, SurveyedLoadBalancer, SurveyedSecurityGroup, Traces};
use berth_core::model::*;
use berth_core::text::list;

use crate::manifests::*;
use crate::policies::{per_ingress, together};
use crate::world::{World, known};

const CONDITIONS: &str = "alb.ingress.kubernetes.io/conditions.shop";
const OFFICE: &str = r#"[{"field": "source-ip", "sourceIpConfig": {"values": ["10.1.0.0/16"]}}]"#;
const COGNITO: [(&str, &str); 2] = [
    ("alb.ingress.kubernetes.io/auth-type", "cognito"),
    (
        "alb.ingress.kubernetes.io/auth-idp-cognito",
        r#"{"userPoolARN": "arn:aws:cognito-idp:eu-central-1:123456789012:userpool/eu-central-1_abc", "userPoolClientID": "id", "userPoolDomain": "login"}"#,
    ),
];

struct Scene {
    world: World,
    survey: Survey,
    request: Request,
}

fn with_full_arn(name: &str) -> Manifest {
    ingress(name).with(CERTIFICATE, "arn:aws:acm:eu-central-1:123456789012:certificate/a")
}

/// The old cluster served `before`, each on a load balancer of its own. The new one has `after`.
fn rebuilt(before: impl IntoIterator<Item = Manifest>, after: impl IntoIterator<Item = Manifest>) -> Scene {
    let mut old = World::under(per_ingress());
    old.snapshot.installation.cluster_uid = "old".to_owned();
    let Snapshot { installation, mut inventory, .. } = old.serving(before).snapshot;
    let (mut world, mut survey) = (World::under(per_ingress()), Survey::default());
    after.into_iter().for_each(|manifest| world.apply(manifest));
    for (id, holdings) in &inventory.holdings {
        let mut load_balancer = holdings.load_balancer.clone().unwrap();
        let estrange = |action: &mut Action| {
            let last = if let Action::Gated(_, last) = action { &mut **last } else { action };
            if let Action::Forward(Forward { own, existing, .. }) = last {
                existing.extend(
                    std::mem::take(own).iter().map(|(name, it)| (holdings.target_groups[name].arn.clone(), *it)),
                );
            }
        };
        for listener in load_balancer.listeners.values_mut() {
            estrange(&mut listener.spec.default_action);
            listener.rules.values_mut().for_each(|rule| estrange(&mut rule.action));
            let arns = listener.rules.values().map(|rule| &rule.arn).chain([&listener.arn]);
            survey.tags.extend(arns.map(|arn| (arn.clone(), tags::ownership(&installation, Some(id)))));
        }
        survey.load_balancers.push(Listed { load_balancer, vpc_id: world.snapshot.network.vpc_id.clone() });
        survey.target_groups.extend(holdings.target_groups.clone());
    }
    for (id, group) in known(&mut inventory.security_groups) {
        for rule in &mut group.rules {
            rule.ours = false;
            survey.descriptions.insert((id.clone(), rule.permission.clone()), tags::rule_description(&installation));
        }
    }
    world.snapshot.inventory.security_groups = inventory.security_groups;
    Scene { world, survey, request: Request::default() }
}

impl Scene {
    fn plan(&self) -> Adoption {
        adopt::plan(&self.world.snapshot, &self.survey, &self.request, &self.world.policy)
    }

    fn live(&mut self) -> &mut LoadBalancer {
        &mut self.survey.load_balancers[0].load_balancer
    }

    #[track_caller]
    fn assert_refused(&mut self, words: &str) {
        self.request.accept_changes = true;
        let Adoption { report, steps } = self.plan();
        let mut all = report.load_balancers.iter().flat_map(|it| &it.findings.refusals).chain(&report.refusals);
        assert!(all.any(|reason| reason.contains(words)) && report.is_refused() && steps.is_empty(), "{report:#?}");
    }

    #[track_caller]
    fn assert_changed(&mut self, words: &str) {
        let Adoption { report, steps } = self.plan();
        let mut all = report.load_balancers.iter().flat_map(|it| &it.findings.changes);
        assert!(all.any(|change| change.contains(words)) && steps.is_empty(), "{report:#?}");
        self.request.accept_changes = true;
        assert!(!self.plan().steps.is_empty(), "{:#?}", self.plan().report);
    }
}

#[test]
fn the_mark_comes_first_and_goes_once_all_is_ours() {
    let Adoption { report, steps } = rebuilt([with_full_arn("shop")], [with_full_arn("shop")]).plan();
    assert_eq!(report.load_balancers[0].members, [id("shop")], "{report:#?}");
    let is_mark = |step: &Step| matches!(step, Step::Aws(AwsWrite::Tag(_, tags)) if tags.contains_key(tags::ADOPTING));
    let is_end = |step: &Step| matches!(step, Step::Aws(AwsWrite::Untag(_, keys)) if keys.contains(tags::ADOPTING));
    assert!(is_mark(&steps[0]), "{steps:#?}");
    let calls: Vec<_> = steps.iter().map(Step::call).collect();
    assert_eq!(calls[1..6], ["Wait", "RecordLoadBalancer", "RecordPlacement", "Wait", "CreateSecurityGroup"]);
    assert_eq!(calls[steps.iter().position(is_end).unwrap() + 1..], ["DeleteSecurityGroup"]);
}

#[test]
fn another_clusters_target_group_is_kept_from_target_sync_before_it_is_ours() {
    let scene = rebuilt([ingress("shop")], [ingress("shop")]);
    let group = adopt::Resource::Elb(scene.survey.target_groups.values().next().unwrap().arn.clone());
    let own = scene.plan().steps.into_iter().filter_map(|step| match step {
        Step::Aws(AwsWrite::Untag(resource, keys)) if resource == group => Some(format!("-{}", list(keys))),
        Step::Aws(AwsWrite::Tag(resource, tags)) if resource == group => Some(format!("+{}", list(tags.keys()))),
        _ => None,
    });
    assert_eq!(own.collect::<Vec<_>>(), ["-berth.dev/backend", "+berth.dev/installation, berth.dev/load-balancer"]);
}

#[test]
fn what_would_let_more_in_is_refused_whatever_is_accepted() {
    let with_login = |manifest: Manifest| COGNITO.iter().fold(manifest, |it, (key, value)| it.with(key, value));
    rebuilt([with_login(with_full_arn("shop"))], [with_full_arn("shop")]).assert_refused("after a login by Cognito");
    rebuilt([ingress("shop").with(CIDRS, "10.0.0.0/8")], [ingress("shop")]).assert_refused("would admit 0.0.0.0/0");
    rebuilt([ingress("shop").with(CONDITIONS, OFFICE)], [ingress("shop")]).assert_refused("now gets \"answer 404\"");

    let mut unreadable = rebuilt([ingress("shop")], [ingress("shop")]);
    unreadable.request.members.insert(id("shop"));
    unreadable.live().listeners.get_mut(&80).unwrap().rules.values_mut().for_each(|rule| rule.matcher = None);
    unreadable.assert_refused("cannot tell what that lets in");

    for same in [with_login(with_full_arn("shop")), ingress("shop").with(CONDITIONS, OFFICE)] {
        let report = rebuilt([same.clone()], [same]).plan().report;
        assert!(!report.is_refused() && !report.steps.is_empty(), "{report:#?}");
    }
}

#[test]
fn what_clients_would_notice_has_to_be_accepted() {
    let shop = || ingress("shop");
    rebuilt([shop().route("old.test", "/")], [shop()]).assert_changed("old.test/ now gets \"shop/shop:80\"");
    rebuilt([shop()], [shop().route("new.test", "/")]).assert_changed("new.test/ now gets \"answer 404\"");
    rebuilt([shop()], [shop().with(CIDRS, "10.0.0.0/8")]).assert_changed("no longer admit 0.0.0.0/0");
    rebuilt([shop()], [shop().with(PORTS, r#"[{"HTTP": 8080}]"#)]).assert_changed("no member listens on port 80");
    let lenient = with_full_arn("shop").with(SSL_POLICY, "ELBSecurityPolicy-2016-08");
    rebuilt([lenient], [with_full_arn("shop")]).assert_changed("state it as ssl-policy");
    let other = with_full_arn("shop").with(CERTIFICATE, "arn:aws:acm:eu-central-1:123456789012:certificate/b");
    rebuilt([other], [with_full_arn("shop")]).assert_changed("would lose the certificate");
    let wild = || shop().route("*.shop.test", "/");
    rebuilt([wild().with("berth.dev/wildcard-hosts", "any-depth")], [wild()]).assert_changed("x.x.shop.test");
    let sticky = shop().with("alb.ingress.kubernetes.io/target-group-attributes", "stickiness.enabled=true");
    rebuilt([sticky], [shop()]).assert_changed("with another stickiness.enabled");
}

#[test]
fn it_needs_members_that_are_its_alone_and_that_the_policy_takes() {
    rebuilt([ingress("shop")], []).assert_refused("no Ingress or Service is known to use it");

    let mut twins = rebuilt([ingress("shop")], [ingress("shop")]);
    let mut twin = twins.survey.load_balancers[0].clone();
    (twin.load_balancer.arn, twin.load_balancer.name) = ("arn:twin".into(), "twin".to_owned());
    twins.survey.load_balancers.push(twin);
    twins.assert_refused("Ingress/shop/shop fits each of");

    let mut served = rebuilt([ingress("shop")], [ingress("shop")]);
    served.world.rest();
    served.request.members.insert(id("shop"));
    served.assert_refused("is served by this installation already");

    let mut failing = rebuilt([ingress("shop")], [ingress("shop")]);
    failing.world.policy = crate::policies::broken();
    failing.assert_refused("the policy");
}

#[test]
fn a_stack_a_full_set_of_tags_and_a_living_neighbour_stand_in_the_way() {
    let scene = || rebuilt([ingress("shop")], [ingress("shop")]);
    let mut stack = scene();
    let group = stack.survey.target_groups.values_mut().next().unwrap();
    group.tags.insert("aws:cloudformation:stack-name".to_owned(), "infra".to_owned());
    stack.assert_refused("\"infra\" owns its target group");

    let mut full = scene();
    full.live().tags.extend((0..44).map(|number| (number.to_string(), String::new())));
    full.assert_refused("so 1 of its own must go");

    let mut neighbour = scene();
    neighbour.world.snapshot.installation.cluster_uid = "old".to_owned();
    neighbour.world.snapshot.installation.controller_id = "new".to_owned();
    assert!(neighbour.plan().report.load_balancers.is_empty(), "it is taken only by its ARN");
    let (arn, ends) = (neighbour.live().arn.clone(), neighbour.world.snapshot.now + std::time::Duration::from_secs(9));
    neighbour.request.arns.insert(arn);
    let lease = Lease { name: object_name("berth/berth.berth.dev"), controller: Some("berth".to_owned()), ends };
    neighbour.survey.rivals.leases.push(lease);
    neighbour.assert_refused("the installation berth holds the Lease");
}

#[test]
fn no_policy_moves_a_claim_off_an_adopted_load_balancer_unasked() {
    let both = || [ingress("one"), ingress("two")];
    let mut scene = rebuilt(both(), both());
    scene.world.policy = together("split");
    let Adoption { report, steps } = scene.plan();
    assert_eq!(report.needs_approval.len(), 1, "{report:#?}");
    let records = steps.iter().filter_map(|step| match step {
        Step::Kubernetes(ClusterWrite::RecordLoadBalancer(_, record)) => Some(record),
        _ => None,
    });
    assert_eq!(Vec::from_iter(records.map(|record| record.spec.adopted_from.is_some())), [true; 2]);

    // Long afterwards too, and with room in the budget.
    let mut world = World::under(per_ingress()).serving(both());
    for record in world.snapshot.records.load_balancers.values_mut() {
        Arc::make_mut(record).spec.adopted_from = Some("unknown".to_owned());
    }
    world.policy = together("split");
    world.rest();
    assert_eq!(world.count(), 2);
    world.approve();
    world.rest();
    assert_eq!(world.count(), 1);
}

#[test]
fn a_record_that_is_made_again_says_that_it_was_adopted() {
    let mut world = World::under(per_ingress()).serving([ingress("shop")]);
    let home = world.home("shop");
    let held = Arc::make_mut(world.snapshot.inventory.holdings.get_mut(&home).unwrap());
    held.load_balancer.as_mut().unwrap().tags.insert(tags::ADOPTED_FROM.to_owned(), "unknown".to_owned());
    world.snapshot.records.load_balancers.clear();
    world.rest();
    assert_eq!(world.snapshot.records.load_balancers[&home].spec.adopted_from.as_deref(), Some("unknown"));
}

#[test]
fn nothing_is_taken_from_under_a_running_controller_whoever_made_the_load_balancer() {
    let scene = || {
        let mut scene = rebuilt([ingress("shop")], [ingress("shop")]);
        scene.survey.rivals.pods.push(object_name("kube-system/controller"));
        assert!(!scene.plan().report.is_refused());
        scene
    };
    let mut bound = scene();
    let target_group = bound.survey.target_groups.values().next().unwrap().arn.clone();
    let service = ServiceRef { service: "shop".to_owned(), port: "80".to_owned() };
    bound.survey.rivals.bindings.insert(object_name("shop"), Binding { target_group, service, waiting: [].into() });
    bound.assert_refused("still runs");

    let mut held = scene();
    held.live().tags.clear();
    held.request =
        Request { arns: [held.live().arn.clone()].into(), members: [id("shop")].into(), ..Request::default() };
    held.world.object("shop").finalizers.push("ingress.k8s.aws/resources".to_owned());
    held.assert_refused("still runs");
}

#[test]
fn another_controllers_address_stays_until_the_new_load_balancer_has_healthy_targets() {
    let mut world = World::new();
    world.apply(ingress("shop"));
    world.object("shop").addresses = vec!["theirs.test".to_owned()];
    let plan = world.plan();
    world.sick.extend(plan.records.load_balancers.keys().cloned());
    world.rest();
    assert_eq!(world.address("shop"), "theirs.test");
    world.assert_says("shop", "Ready", "healthy targets for shop/shop:80");

    world.sick.clear();
    world.rest();
    assert!(world.serves("shop"));
}

#[test]
fn cleaning_up_leaves_the_rules_that_admit_the_clients_of_what_was_adopted_from_it() {
    let installation = World::new().snapshot.installation;
    let source = Source::Range("0.0.0.0/0".parse().unwrap());
    let permission = Permission { source, from_port: 30080, to_port: 30080, transport: Transport::Tcp };
    let found = SecurityGroup {
        rules: vec![SecurityGroupRule { permission, ours: true, confirmed: true }],
        ..SecurityGroup::default()
    };
    let mut survey = cleanup::Survey::default();
    survey.security_groups.insert("sg-nodes".into(), SurveyedSecurityGroup { found, ..Default::default() });
    for (from, due) in [(installation.id(), 0), ("another/berth".to_owned(), 1)] {
        let tags = [(tags::ADOPTED_FROM.to_owned(), format!("berth {from} berth-0123456789"))].into();
        let found = LoadBalancer { load_balancer_type: LoadBalancerType::Network, tags, ..LoadBalancer::default() };
        survey.load_balancers.insert("arn:edge".into(), SurveyedLoadBalancer { found, foreign_parts: Vec::new() });
        let mut removal = Removal::default();
        removal.update(&installation, &survey, &Traces::default());
        assert_eq!(removal.due().len(), due, "{from}");
    }
}
