//! Random stories. `SEEDS` chooses which: one number replays that seed aloud, and `FROM..TO` runs many.

use std::panic::catch_unwind;
use std::sync::Mutex;
use std::thread;

use crate::clock::simulate;
use crate::{story, trace};

/// In 3193, one edit takes a target group off its last rule and points another rule at it.
const QUICK: &str = "0..12,3193";

fn chosen_seeds() -> Vec<u64> {
    let given = std::env::var("SEEDS").unwrap_or_else(|_| QUICK.to_owned());
    let number =
        |text: &str| text.parse::<u64>().expect("SEEDS must be numbers or ranges FROM..TO, with commas between");
    let range = |text: &str| {
        text.split_once("..").map_or_else(|| number(text)..number(text) + 1, |(from, to)| number(from)..number(to))
    };
    given.split(',').flat_map(range).collect()
}

fn failure(seed: u64) -> Option<String> {
    match catch_unwind(|| simulate(seed, async { story::tell(seed).await.map(drop) })) {
        Ok(outcome) => outcome.err().map(|violation| violation.to_string()),
        Err(_) => Some("a panic".to_owned()),
    }
}

#[test]
fn every_promise_holds_through_random_edits_and_faults() {
    let seeds = chosen_seeds();
    assert!(!seeds.is_empty(), "SEEDS names none");
    let (queue, failed) = (Mutex::new(seeds.iter().copied()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    let work = || {
        let _aloud = (seeds.len() == 1).then(trace::print);
        while let Some(seed) = next() {
            if let Some(why) = failure(seed) {
                println!("make soak SEEDS={seed}  # {why}");
                failed.lock().unwrap().push(seed);
            }
        }
    };
    let threads = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "{} of {} seeds failed: {failed:?}", failed.len(), seeds.len());
}

#[test]
fn a_seed_replays_call_for_call() {
    let calls = |seed| simulate(seed, async { story::tell(seed).await.unwrap().aws.calls() });
    let (first, second) = (calls(1), calls(1));
    assert!(first.len() > 100, "the story is too short to tell");
    assert_eq!(first.iter().zip(&second).find(|(one, other)| one != other), None);
    assert_eq!(first.len(), second.len());
}
