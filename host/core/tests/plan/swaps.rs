//! What a LoadBalancerPolicy's status says during a swap.

use berth_core::model::PolicyObject;
use berth_core::policy::Policy;
use berth_core::swap::{Standing, status};

use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

#[test]
fn a_policy_is_ready_only_once_the_plan_on_record_is_its_own() {
    let mut world = World::under(together("split")).serving(["a", "b", "c"].map(ingress));
    world.snapshot.options.auto_approve_moves = 0;
    world.policy = per_ingress();
    world.rest();
    world.policy = by_certificate();
    let status = |world: &World| {
        let object = PolicyObject { generation: 1, ..PolicyObject::default() };
        status(&world.snapshot, &object, Standing::Active, Some((String::new(), world.policy.stamp().clone())))
    };
    let early = status(&world);
    assert_eq!((&*early.state, &*early.conditions[0].status, early.waiting_plan), ("Loading", "False", None));

    world.run();
    let late = status(&world);
    assert_eq!((&*late.state, &*late.conditions[0].status), ("Active", "True"));
    assert_eq!(late.waiting_plan.unwrap(), world.snapshot.records.ledger.waiting_plan.unwrap());
}
