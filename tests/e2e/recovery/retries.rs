//! A call that keeps failing is reported, and tried ever less often.

use std::time::Duration;

use berth_simulator::Fault;
use berth_testbed::eventually;
use berth_testbed::scene::{Ingress, Scene};

/// Half of `--aws-poll-interval`.
const FIRST_WAIT: Duration = Duration::from_millis(100);

/// `shop/sick` and `shop/well`, each on a load balancer of its own.
async fn serving() -> Scene {
    let scene = Scene::start(&[]).await;
    scene.services("shop", &["web"]).await;
    for name in ["sick", "well"] {
        ingress(name).apply(&scene).await;
    }
    for name in ["sick", "well"] {
        scene.expect_backend(&format!("shop/{name}"), &format!("http://{name}.example.com/"), "shop/web").await;
    }
    scene.settle().await;
    scene
}

fn ingress(name: &str) -> Ingress {
    Ingress::site(name, "web")
}

/// The times at which a call failed with this code.
fn failures(scene: &Scene, code: &str) -> Vec<Duration> {
    scene.aws.writes().iter().filter(|call| call.error_code() == Some(code)).map(|call| call.time).collect()
}

/// A busy machine only makes the pauses longer.
#[track_caller]
fn assert_doubling(times: &[Duration], first: Duration) {
    let is_due = |(pair, earlier): (&[Duration], u32)| pair[1] - pair[0] >= first.mul_f64(0.9) * 2_u32.pow(earlier);
    assert!(times.windows(2).zip(0..).all(is_due), "{times:?}");
}

/// Gives `shop/well` a path, and waits until that is served.
async fn edit_the_other(scene: &Scene, number: usize) {
    let host = format!("well-{number}.example.com");
    ingress("well").prefix(&host, "/", "web").apply(scene).await;
    scene.expect_backend("shop/well", &format!("http://{host}/"), "shop/web").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failing_load_balancer_backs_off_on_its_own_and_holds_up_no_other() {
    const CODE: &str = "ResourceInUse";
    let scene = serving().await;
    let listener = scene.listener("shop/sick", 80).await;
    let fault = scene.aws.inject(Fault::error("CreateRule", CODE).containing(&listener.arn));
    scene.aws.by_hand("DeleteRule", &[("RuleArn", &listener.rules[0].arn)]).unwrap();
    scene.expect_condition(&scene.record_of("shop/sick").await, "Blocked", CODE).await;

    // The same call passes for the other, and that makes this one no more eager.
    for number in 0..3 {
        edit_the_other(&scene, number).await;
    }
    eventually("it is tried six times", || async { scene.aws.fault_hits(fault) >= 6 }).await;
    assert_doubling(&failures(&scene, CODE), FIRST_WAIT);

    scene.aws.clear_fault(fault);
    scene.expect_backend("shop/sick", "http://sick.example.com/", "shop/web").await;
    scene.assert_converged().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_error_that_will_not_pass_is_reported_and_not_hammered() {
    let scene = serving().await;
    let listener = scene.listener("shop/sick", 80).await;
    let rejection = Fault::error("CreateRule", "ValidationError").containing("rejected.example.com");
    let rejection = scene.aws.inject(rejection);
    ingress("well").prefix("rejected.example.com", "/", "web").apply(&scene).await;
    scene.expect_warning("shop/well", &["AWS rejects it", "ValidationError"]).await;

    let denial = scene.aws.inject(Fault::error("CreateRule", "AccessDenied").containing(&listener.arn));
    scene.aws.by_hand("DeleteRule", &[("RuleArn", &listener.rules[0].arn)]).unwrap();
    scene.expect_condition(&scene.record_of("shop/sick").await, "Blocked", "AccessDenied").await;
    eventually("the denied call is tried four times", || async { scene.aws.fault_hits(denial) >= 4 }).await;
    assert_doubling(&failures(&scene, "AccessDenied"), 10 * FIRST_WAIT);
    assert_doubling(&failures(&scene, "ValidationError"), Duration::from_secs(30));
    assert!(scene.aws.fault_hits(rejection) > 0);

    // Another edit does not wait for the rejected one's turn.
    edit_the_other(&scene, 0).await;
    scene.aws.clear_fault(denial);
    scene.expect_backend("shop/sick", "http://sick.example.com/", "shop/web").await;
}
