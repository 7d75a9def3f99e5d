//! Chooses rule priorities. They are sparse, so that a rule can join any two without a write to either.

use std::collections::{BTreeMap, BTreeSet};

use super::table::Table;
use crate::model::{Matcher, PathType, Route};
use crate::routing::{is_guard_host, specificity};

/// One more than the highest priority.
pub const END: u16 = 50_001;
/// The room left beside a neighbour that keeps a rule from its ideal priority.
const GAP: u16 = 64;
const LONGEST_PATH: usize = 128;

/// Where a rule goes if nothing is in the way. It rises with the rule's rank, so that rules which never meet are in
/// the right order all the same when one that overlaps both arrives. No route gives the end of the
/// band for its hosts.
pub fn ideal(matcher: &Matcher, route: Option<&Route>, order: i32) -> u16 {
    let (start, width) = match matcher.hosts.first() {
        None => (24_000, 6_000),
        Some(host) if host.starts_with('*') => {
            let depth = 2 * host.matches('.').count() - usize::from(is_guard_host(host));
            (12_000 + 1_000 * 13_usize.saturating_sub(depth).min(11), 1_000)
        }
        Some(_) => (0, 12_000),
    };
    let breadth = match route {
        Some(route) if route.path_type == PathType::Exact => 0,
        Some(route) => 2 + LONGEST_PATH.saturating_sub(specificity(route)),
        None => 3 + LONGEST_PATH,
    };
    let within = start + width * breadth / (4 + LONGEST_PATH);
    // Order 0 has 10,000 to 40,000. The twenty orders on each side have 250 numbers each, and the rest 4.
    let distance = order.unsigned_abs().min(1_000) as usize;
    let (offset, share) = if distance <= 20 { (250 * distance, 250) } else { (4_920 + 4 * distance, 4) };
    let ideal = match order.signum() {
        0 => 10_000 + within,
        -1 => 10_000 - offset + within * share / 30_000,
        _ => 40_000 + offset - share + within * share / 30_000,
    };
    u16::try_from(ideal).unwrap_or(END - 1)
}

/// A free priority strictly between `floor` and `ceiling`, near the ideal one.
pub fn pick(taken: &BTreeSet<u16>, ideal: u16, floor: u16, ceiling: u16) -> Option<u16> {
    let margin = (ceiling.checked_sub(floor).filter(|room| *room > 1)? / 2).min(GAP);
    let aim = match ideal {
        _ if ideal <= floor => floor + margin,
        _ if ideal >= ceiling => ceiling - margin,
        _ => ideal,
    };
    (aim..ceiling).chain((floor + 1..aim).rev()).find(|priority| !taken.contains(priority))
}

pub enum NoRoom {
    /// A rule that has to stay ahead would be pushed too. That ends once the rules before it are in place.
    Entangled,
    OutOfNumbers,
}

/// Moves the rules that `index` is to beat behind priority `at`. Each takes along the rules that it beats now, so
/// that no other request changes hands.
pub fn push_behind(table: &Table, index: usize, at: u16) -> Result<BTreeMap<u16, u16>, NoRoom> {
    let mut taken = table.taken.clone();
    taken.insert(at);
    let mut moves: BTreeMap<u16, u16> = BTreeMap::new();
    for (&priority, rule) in table.live.iter().filter(|(priority, _)| Some(**priority) != table.slots[index]) {
        let wanted = table.slots.iter().position(|slot| *slot == Some(priority));
        let may_pass_stale = wanted.is_some_and(|other| other < index && table.is_done(other));
        let leaders = moves.iter().filter(|(from, _)| {
            table.live[*from].matcher.overlaps(&rule.matcher) && !(may_pass_stale && table.stale.contains(from))
        });
        let beaten = wanted.is_some_and(|other| table.later[index].contains(&other));
        let floor = leaders.map(|(_, to)| *to).chain(beaten.then_some(at)).max().unwrap_or(0);
        if priority > floor {
            continue;
        }
        if wanted.is_some_and(|other| table.earlier[index].contains(&other)) {
            return Err(NoRoom::Entangled);
        }
        let to = pick(&taken, floor, floor, END).ok_or(NoRoom::OutOfNumbers)?;
        taken.insert(to);
        moves.insert(priority, to);
    }
    Ok(moves)
}

/// Spaces our rules evenly over the first half of the numbers, in the order that they have.
pub fn spread(table: &Table) -> Option<BTreeMap<u16, u16>> {
    let stride = (END / 2 / u16::try_from(table.live.len() + 1).ok()?).max(1);
    let mut last = 0_u16;
    let next = |from: &u16| {
        last = (last.checked_add(stride)?..END).find(|priority| !table.taken.contains(priority))?;
        Some((*from, last))
    };
    table.live.keys().map(next).collect()
}
