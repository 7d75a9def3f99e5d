//! Capacity reservations, which are provisioned at once and change nothing for traffic.

use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::model::*;

const DAY: Duration = Duration::from_secs(24 * 3600);
const DECREASES_IN_A_DAY: usize = 2;

pub(super) fn describe(world: &mut World, input: &Input) -> Result<Value> {
    Ok(shown(world, world.load_balancer(&arn(input, "LoadBalancerArn", LOAD_BALANCER)?)?))
}

pub(super) fn modify(world: &mut World, input: &Input) -> Result<Value> {
    let mut lb = world.load_balancer(&arn(input, "LoadBalancerArn", LOAD_BALANCER)?)?.clone();
    let units = input.number("MinimumLoadBalancerCapacity.CapacityUnits", 0..=u32::MAX)?;
    let reset = input.parsed("ResetCapacityReservation")?.unwrap_or(false);
    input.finish()?;
    ensure!(units.is_some() != reset, INVALID, "either a capacity or a reset must be given");
    let units = units.unwrap_or(0);
    if units < lb.reserved_capacity {
        let allowed = decreases_left(world, &lb) > 0;
        ensure!(allowed, "CapacityDecreaseRequestLimitExceeded", "capacity can be decreased twice a day");
        lb.capacity_decreases.push(world.now);
    }
    lb.reserved_capacity = units;
    let reply = shown(world, &lb);
    whole::commit(world, lb)?;
    Ok(reply)
}

fn decreases_left(world: &World, lb: &LoadBalancer) -> usize {
    DECREASES_IN_A_DAY.saturating_sub(lb.capacity_decreases.iter().filter(|&&at| world.now < at + DAY).count())
}

fn shown(world: &World, lb: &LoadBalancer) -> Value {
    let zones = lb.subnets.iter().filter(|_| lb.reserved_capacity > 0).map(|subnet| {
        json!({
            "AvailabilityZone": world.subnets[subnet].zone,
            "State": {"Code": "provisioned"},
            "EffectiveCapacityUnits": f64::from(lb.reserved_capacity) / lb.subnets.len() as f64,
        })
    });
    json!({
        "MinimumLoadBalancerCapacity": {"CapacityUnits": lb.reserved_capacity},
        "DecreaseRequestsRemaining": decreases_left(world, lb),
        "CapacityReservationState": zones.collect::<Value>(),
    })
}
