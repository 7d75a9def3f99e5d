//! One seed's run: random edits, swaps, drift and faults, and then the [`ending`].

use std::time::Duration;

use fastrand::Rng;

use crate::checks::Violation;
use crate::claims::{SLOTS, Slot, Spec};
use crate::clock::{minutes, seconds};
use crate::setting::{Setting, one_in, pick};
use crate::world::{Policy, World};
use crate::{drift, ending, trouble};

const BUILTINS: [&str; 4] = ["by-certificate", "per-ingress", "by-namespace", "pack"];
/// Those that only burn fuel or memory end as a trap does, and take real time.
const HOSTILE: [(&str, Option<&str>); 17] = [
    ("trap", None),
    ("trap", Some("name")),
    ("trap", Some("retire")),
    ("error", Some("retire")),
    ("recurse", None),
    ("trap-on-claim", None),
    ("unknown-member", None),
    ("doubled-member", None),
    ("leave-out", None),
    ("illegal-name", None),
    ("unknown-verdict", None),
    ("refuse-all", None),
    ("evict-all", None),
    ("change-mind", None),
    ("follow-order", None),
    ("follow-count", None),
    ("one-name", None),
];

#[derive(Clone, Copy)]
enum Happening {
    Edit,
    Delete,
    Typo,
    Pods,
    Nodes,
    Swap,
    HostileSwap,
    Approval,
    Drift,
    AwsTrouble,
    KubernetesTrouble,
    Crash,
}

/// Each story leaves some out, so that the others come often enough to meet.
const WEIGHTS: [(Happening, usize); 11] = [
    (Happening::Delete, 2),
    (Happening::Typo, 1),
    (Happening::Pods, 3),
    (Happening::Nodes, 1),
    (Happening::Swap, 2),
    (Happening::HostileSwap, 2),
    (Happening::Approval, 1),
    (Happening::Drift, 1),
    (Happening::AwsTrouble, 6),
    (Happening::KubernetesTrouble, 2),
    (Happening::Crash, 4),
];
const EDITS: usize = 8;

/// Gives the world, for a look at what was done.
pub async fn tell(seed: u64) -> Result<World, Violation> {
    let dice = &mut Rng::with_seed(seed);
    let mut world = World::new(Setting::random(seed, dice));
    let mut slots = SLOTS.to_vec();
    dice.shuffle(&mut slots);
    slots.truncate(dice.usize(2..5));
    let chosen = WEIGHTS.into_iter().filter(|_| !one_in(dice, 3)).chain([(Happening::Edit, EDITS)]);
    let happenings: Vec<_> = chosen.flat_map(|(happening, weight)| vec![happening; weight]).collect();

    for slot in &slots[1..] {
        edit(&mut world, *slot, dice);
    }
    world.wait(pick(dice, &[Duration::ZERO, minutes(3), minutes(3)])).await?;
    for _ in 0..dice.usize(6..20) {
        happen(&mut world, pick(dice, &happenings), pick(dice, &slots), dice);
        let longest = pick(dice, &[Duration::ZERO, seconds(1), seconds(10), minutes(1), minutes(5)]);
        world.wait(longest.mul_f64(dice.f64())).await?;
    }
    world.wait(minutes(1)).await?;
    world.checks.state().fatal_call = None;
    world.wait(trouble::LONGEST).await?;
    ending::mend(&mut world, pick(dice, &BUILTINS));
    ending::comes_to_rest(&mut world).await?;
    ending::leaves_nothing(&mut world).await?;
    Ok(world)
}

fn spec_of(world: &World, slot: Slot) -> Option<Spec> {
    world.checks.state().traffic.wanted().into_iter().find_map(|(own, spec)| (own == slot).then_some(spec))
}

fn happen(world: &mut World, happening: Happening, slot: Slot, dice: &mut Rng) {
    match (happening, spec_of(world, slot)) {
        (Happening::Delete, Some(_)) => world.delete(slot),
        (Happening::Typo, Some(spec)) => world.make_unreadable(slot, &spec),
        (Happening::Edit | Happening::Delete | Happening::Typo, _) => edit(world, slot, dice),
        (Happening::Pods, _) => world.workloads.churn(dice),
        (Happening::Nodes, _) => world.add_or_remove_node(),
        (Happening::Swap, _) => world.set_policy(Policy::Builtin(pick(dice, &BUILTINS))),
        (Happening::HostileSwap, _) => {
            let (behaviour, export) = pick(dice, &HOSTILE);
            world.set_policy(Policy::Hostile(behaviour, export));
        }
        (Happening::Approval, _) => world.approve(),
        (Happening::Drift, _) => drift::random(world, dice),
        (Happening::AwsTrouble, _) => trouble::in_aws(world, dice),
        (Happening::KubernetesTrouble, _) => trouble::in_kubernetes(world, dice),
        (Happening::Crash, _) => trouble::crash(world, dice),
    }
}

fn edit(world: &mut World, slot: Slot, dice: &mut Rng) {
    let spec = match spec_of(world, slot) {
        Some(mut spec) => {
            (0..dice.usize(1..4)).for_each(|_| spec.edit(slot, &world.setting, dice));
            spec
        }
        // Its finalizer still holds the name.
        None if world.api.get(&slot.key()).is_some() => return,
        None => Spec::random(slot, &world.setting, dice),
    };
    world.apply(slot, &spec);
}
