//! The faults of AWS, of the API server and of the controller's own machine. Each ends by itself.

use std::time::Duration;

use berth_simulator::Fault;
use fastrand::Rng;
use tokio::time::sleep;

use crate::clock::{minutes, seconds};
use crate::kubernetes::Weather;
use crate::setting::pick;
use crate::world::World;

/// No fault lasts longer, with what it hides.
pub const LONGEST: Duration = minutes(5);

const WRITES: [&str; 12] = [
    "Create*",
    "CreateRule",
    "CreateListener",
    "CreateTargetGroup",
    "CreateLoadBalancer",
    "Modify*",
    "Delete*",
    "Set*",
    "*egisterTargets",
    "*SecurityGroup*",
    "*Certificates",
    "*WebACL*",
];
const READS: [&str; 7] = [
    "Describe*",
    "DescribeRules",
    "DescribeTags",
    "DescribeTarget*",
    "DescribeLoadBalancer*",
    "DescribeListener*",
    "List*",
];

pub fn in_aws(world: &World, dice: &mut Rng) {
    let action = match dice.u8(..5) {
        0 => "*",
        1 => pick(dice, &READS),
        _ => pick(dice, &WRITES),
    };
    let (hidden_for, lasts) = (seconds(dice.u64(1..60)), seconds(dice.u64(5..240)));
    let kind = dice.u8(..10);
    let fault = match kind {
        0 => Fault::error(action, "Throttling"),
        1 => Fault::error(action, pick(dice, &["InternalFailure", "ServiceUnavailable"])),
        2 => Fault::error(action, "AccessDenied"),
        3 | 4 => Fault::lost_reply(action),
        5 => Fault::lost_reply("*").writes_only(),
        6 => Fault::late_visibility("*", hidden_for),
        7 => Fault::late_for_writes_too("Create*", hidden_for),
        8 => Fault::small_pages("*", dice.usize(1..4)),
        _ => pick(dice, &[Fault::short_page as fn(&str) -> Fault, Fault::empty_list])(pick(dice, &READS)),
    };
    // A list that is wrong in the same way twice running cannot be told from a true one.
    let times = if kind == 9 { 1 } else { pick(dice, &[1, 2, 5, usize::MAX, usize::MAX]) };
    let fault = fault.skip(pick(dice, &[0, 0, 1, 3])).times(times);
    tracing::info!("## for {lasts:?}: {fault:?}");
    let (aws, id) = (world.aws.clone(), world.aws.inject(fault));
    world.checks.troubled_for(lasts + hidden_for);
    tokio::spawn(async move {
        sleep(lasts).await;
        aws.clear_fault(id);
    });
}

pub fn in_kubernetes(world: &World, dice: &mut Rng) {
    let weather = match dice.u8(..4) {
        0 => Weather { refused: pick(dice, &[20, 50, 100]), ..Weather::default() },
        1 => Weather { unanswered: pick(dice, &[20, 50]), ..Weather::default() },
        2 => Weather { lag: Duration::from_millis(dice.u64(100..5000)), ..Weather::default() },
        _ => {
            world.api.compact();
            Weather::default()
        }
    };
    let (api, lasts) = (world.api.clone(), seconds(dice.u64(5..120)));
    tracing::info!("## for {lasts:?}: {weather:?}");
    api.set_weather(weather);
    world.checks.troubled_for(lasts);
    tokio::spawn(async move {
        sleep(lasts).await;
        api.set_weather(Weather::default());
    });
}

/// Kills the controller at one of its next calls.
pub fn crash(world: &World, dice: &mut Rng) {
    let mut state = world.checks.state();
    state.fatal_call = Some((state.calls + dice.usize(1..40), pick(dice, &[seconds(1), seconds(20), minutes(3)])));
}
