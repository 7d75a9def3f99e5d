//! What someone changes in AWS is repaired, unless the record is paused.

use berth_simulator::Rule;
use berth_testbed::scene::{Ingress, Scene};
use serde_json::json;

const WEB: (&str, &str) = ("http://web.example.com/", "shop/web");
const API: (&str, &str) = ("http://api.example.com/", "shop/api");

/// One Ingress, `shop/front`, with a host for each of two Services.
async fn serving() -> (Scene, Ingress) {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web", "api"]).await;
    let ingress = Ingress::host("shop/front", "web.example.com", "web").prefix("api.example.com", "/", "api");
    ingress.apply(&scene).await;
    scene.expect("shop/front", &[WEB, API]).await;
    scene.settle().await;
    (scene, ingress)
}

async fn rule(scene: &Scene, host: &str) -> Rule {
    scene.listener("shop/front", 80).await.rules.into_iter().find(|rule| rule.hosts == [host]).unwrap()
}

fn answer_503(scene: &Scene, rule: &Rule) {
    let action = ("Actions.member.1.Type", "fixed-response");
    let status = ("Actions.member.1.FixedResponseConfig.StatusCode", "503");
    scene.aws.by_hand("ModifyRule", &[("RuleArn", &rule.arn), action, status]).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rule_a_target_group_or_a_listener_that_is_deleted_or_changed_by_hand_is_repaired() {
    let (scene, _) = serving().await;
    let (aws, address) = (&scene.aws, scene.address("shop/front").await);
    let repaired = || scene.expect("shop/front", &[WEB, API]);

    let bystander = scene.watch("shop/front", &[(API.0, &["shop/api"])]).await;
    let writes = scene.writes_during(async {
        aws.by_hand("DeleteRule", &[("RuleArn", &rule(&scene, "web.example.com").await.arn)]).unwrap();
        repaired().await;
    });
    assert_eq!(writes.await, ["CreateRule"]);

    let writes = scene.writes_during(async {
        answer_503(&scene, &rule(&scene, "web.example.com").await);
        repaired().await;
    });
    assert_eq!(writes.await, ["ModifyRule"]);

    let (web, field) = (rule(&scene, "web.example.com").await, ("Conditions.member.1.Field", "host-header"));
    let host = ("Conditions.member.1.HostHeaderConfig.Values.member.1", "wrong.example.com");
    aws.by_hand("ModifyRule", &[("RuleArn", &web.arn), field, host]).unwrap();
    scene.expect("shop/front", &[WEB, ("http://wrong.example.com/", "404")]).await;

    // AWS deletes no target group that a rule names, and Berth must not put the rule back in between.
    scene.settle().await;
    let (web, group) = (rule(&scene, "web.example.com").await, scene.target_group("shop/web").arn);
    scene.berth.killer().freeze();
    aws.by_hand("DeleteRule", &[("RuleArn", &web.arn)]).unwrap();
    let deletes = || async { aws.by_hand("DeleteTargetGroup", &[("TargetGroupArn", &group)]) };
    berth_testbed::eventually("AWS lets the target group go", deletes).await;
    scene.berth.killer().thaw();
    repaired().await;
    assert_ne!(scene.target_group("shop/web").arn, group);
    bystander.end();

    aws.by_hand("DeleteListener", &[("ListenerArn", &scene.listener("shop/front", 80).await.arn)]).unwrap();
    repaired().await;
    assert_eq!(scene.address("shop/front").await, address);
    scene.assert_converged().await;
    scene.assert_nothing_leaks().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_paused_load_balancer_gets_only_its_targets_synced_and_is_repaired_when_the_pause_ends() {
    let (scene, ingress) = serving().await;
    let record = scene.record_of("shop/front").await;
    let pause = |value: Option<&'static str>| {
        scene.api.patch(
            "ManagedLoadBalancer",
            &record,
            json!({"metadata": {"annotations": {"berth.dev/paused": value}}}),
        )
    };
    pause(Some("true")).await;
    scene.expect_condition(&record, "Paused", "only its targets change").await;

    let writes = scene.writes_during(async {
        answer_503(&scene, &rule(&scene, "web.example.com").await);
        ingress.prefix("new.example.com", "/", "api").apply(&scene).await;
        scene.expect_condition(&record, "Blocked", "then Berth will").await;
        scene.berth.resume().await;
        scene.scale("shop/api", 3).await;
        scene.expect_targets("shop/api", scene.pods("shop/api").iter().map(|pod| pod.address)).await;
    });
    let writes = writes.await;
    assert!(!writes.is_empty() && writes.iter().all(|action| action == "RegisterTargets"), "{writes:?}");
    scene.expect("shop/front", &[(WEB.0, "503"), API, ("http://new.example.com/", "404")]).await;

    pause(None).await;
    scene.expect("shop/front", &[WEB, API, ("http://new.example.com/", "shop/api")]).await;
    scene.assert_converged().await;
}
