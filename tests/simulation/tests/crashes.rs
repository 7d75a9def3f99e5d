//! Promise 7: the controller is killed at each call to AWS and each write to Kubernetes in turn.

use std::ops::Range;

use crate::checks::Violation;
use crate::claims::{Place, Route, SLOTS, Slot, Spec};
use crate::clock::{seconds, simulate};
use crate::ending;
use crate::setting::Setting;
use crate::world::World;

const INGRESS: Slot = SLOTS[0];

fn plain() -> Spec {
    Spec { ports: [443].into(), own_certificate: Some(false), ..Spec::plain(INGRESS) }
}

/// Gives the numbers of the calls that the change took.
fn run(before: Option<&Spec>, after: Option<&Spec>, fatal_call: Option<usize>) -> Result<Range<usize>, Violation> {
    simulate(0, async {
        let mut world = World::new(Setting::default());
        if let Some(spec) = before {
            world.apply(INGRESS, spec);
            ending::converges(&mut world).await?;
        }
        let first = world.checks.state().calls + 1;
        world.checks.state().fatal_call = fatal_call.map(|call| (call, seconds(5)));
        match after {
            Some(spec) => {
                world.apply(INGRESS, spec);
                ending::converges(&mut world).await?;
            }
            None => ending::leaves_nothing(&mut world).await?,
        }
        let state = world.checks.state();
        assert_eq!(state.fatal_call, None, "the controller was never killed");
        Ok(first..state.calls + 1)
    })
}

fn crash_at_every_call(before: Option<Spec>, after: Option<Spec>) {
    let calls = run(before.as_ref(), after.as_ref(), None).unwrap();
    assert!(calls.len() > 10, "the change took only {calls:?}");
    println!("{} calls", calls.len());
    for call in calls {
        if let Err(violation) = run(before.as_ref(), after.as_ref(), Some(call)) {
            let _aloud = crate::trace::print();
            drop(run(before.as_ref(), after.as_ref(), Some(call)));
            panic!("killed at call {call}: {violation}");
        }
    }
}

#[test]
fn a_creation_survives_a_crash_at_every_call() {
    crash_at_every_call(None, Some(plain()));
}

#[test]
fn an_edit_survives_a_crash_at_every_call() {
    let routes = [(Route::Root, 1), (Route::Api, 0)].into();
    crash_at_every_call(Some(plain()), Some(Spec { routes, sources: [Place::Office].into(), login: true, ..plain() }));
}

#[test]
fn a_move_survives_a_crash_at_every_call() {
    crash_at_every_call(Some(plain()), Some(Spec { public: false, ..plain() }));
}

#[test]
fn a_deletion_survives_a_crash_at_every_call() {
    crash_at_every_call(Some(plain()), None);
}
