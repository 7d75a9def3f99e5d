//! Packs one zone's edits into calls. A call is all or nothing, so one that Route 53 rejects is halved until the edit
//! at fault stands alone.

use std::collections::BTreeMap;

use crate::model::{Change, Lane, RecordData, RecordEdit, Setback, Snapshot, Step, ZoneId};

/// Route 53's limits for one call.
const MAX_RECORDS: usize = 1000;
const MAX_CHARACTERS: usize = 32_000;

pub(super) struct Batches<'a> {
    snapshot: &'a Snapshot,
    zone: &'a ZoneId,
    /// The smallest call that has failed with each edit in it.
    failed: BTreeMap<&'a RecordEdit, Failed<'a>>,
    /// By the setback that they come from, and their half of it. Those that have never failed come first.
    groups: BTreeMap<Option<(usize, bool)>, Vec<RecordEdit>>,
}

#[derive(Clone, Copy)]
struct Failed<'a> {
    setback: &'a Setback,
    number: usize,
    position: usize,
    size: usize,
}

impl<'a> Batches<'a> {
    pub fn new(snapshot: &'a Snapshot, zone: &'a ZoneId) -> Self {
        let mut failed: BTreeMap<_, Failed> = BTreeMap::new();
        for (number, setback) in snapshot.live.setbacks.iter().enumerate() {
            let Change::ChangeRecords { zone: of, edits } = &setback.step.change else { continue };
            for (position, edit) in edits.iter().enumerate().filter(|_| of == zone) {
                if failed.get(edit).is_none_or(|other| edits.len() <= other.size) {
                    failed.insert(edit, Failed { setback, number, position, size: edits.len() });
                }
            }
        }
        Self { snapshot, zone, failed, groups: BTreeMap::new() }
    }

    /// Gives the error, where the edit is known to fail.
    pub fn add(&mut self, edit: RecordEdit) -> Option<String> {
        let Some(Failed { setback, number, position, size }) = self.failed.get(&edit).copied() else {
            self.groups.entry(None).or_default().push(edit);
            return None;
        };
        let is_halved = setback.rejected && size > 1;
        let error = (!is_halved).then(|| format!("cannot {edit}: {}", setback.error));
        if is_halved || setback.retry_at <= self.snapshot.now {
            self.groups.entry(Some((number, is_halved && position >= size / 2))).or_default().push(edit);
        }
        error
    }

    pub fn into_lane(self) -> Option<(Lane, Vec<Step>)> {
        let step = |edits| Step {
            change: Change::ChangeRecords { zone: self.zone.clone(), edits },
            reason: "its records differ from the hosts that are served".to_owned(),
            blame: BTreeMap::new(),
        };
        let steps: Vec<_> = self.groups.into_values().flat_map(within_limits).map(step).collect();
        let lane = Lane::Zone(self.zone.clone());
        (!steps.is_empty() && !self.snapshot.live.busy.contains(&lane)).then_some((lane, steps))
    }
}

fn within_limits(edits: Vec<RecordEdit>) -> Vec<Vec<RecordEdit>> {
    let mut calls: Vec<Vec<RecordEdit>> = Vec::new();
    let (mut records, mut characters) = (0, 0);
    for edit in edits {
        let lengths = edit.delete.iter().chain(&edit.create).map(|set| match &set.data {
            RecordData::Text { value, .. } | RecordData::Alias { dns_name: value, .. } => value.len(),
            RecordData::Other => 0,
        });
        let own = (edit.delete.len() + edit.create.len(), lengths.sum::<usize>());
        (records, characters) = (records + own.0, characters + own.1);
        match calls.last_mut().filter(|_| records <= MAX_RECORDS && characters <= MAX_CHARACTERS) {
            Some(call) => call.push(edit),
            None => {
                (records, characters) = own;
                calls.push(vec![edit]);
            }
        }
    }
    calls
}
