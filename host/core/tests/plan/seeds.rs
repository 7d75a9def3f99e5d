//! Runs a property under many seeds. `BERTH_SEEDS=100..5000` tries others than a test's own.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub fn for_each_seed(default: Range<u64>, mut test: impl FnMut(u64)) {
    let seeds = std::env::var("BERTH_SEEDS").map_or(default, |given| {
        let (first, end) = given.split_once("..").expect("BERTH_SEEDS must be FROM..TO");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let failed: Vec<u64> = seeds.filter(|seed| catch_unwind(AssertUnwindSafe(|| test(*seed))).is_err()).collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}
