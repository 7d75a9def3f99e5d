//! Prints the results as a Markdown table, a row as soon as it is known.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_simulator::Call;

pub fn heading() {
    println!("| Work | Measured | Floor | Goal | Met |\n|---|---|---|---|---|");
}

pub struct Row<'a> {
    pub work: &'a str,
    pub measured: String,
    /// What no controller can do without. Empty where AWS sets none.
    pub floor: &'a str,
    pub goal: &'a str,
    pub is_met: bool,
}

impl Row<'_> {
    pub fn print(self) {
        let Self { work, measured, floor, goal, is_met } = self;
        println!("| {work} | {measured} | {floor} | {goal} | {} |", if is_met { "yes" } else { "**no**" });
    }
}

pub fn time(duration: Duration) -> String {
    match duration.as_millis() {
        milliseconds @ ..1000 => format!("{milliseconds} ms"),
        _ => format!("{:.1} s", duration.as_secs_f64()),
    }
}

/// The numbers of writes and of reads.
pub fn count(calls: &[Call]) -> (usize, usize) {
    let writes = calls.iter().filter(|call| call.is_write).count();
    (writes, calls.len() - writes)
}

/// Both numbers, and the names of the reads.
pub fn calls(calls: &[Call]) -> String {
    let mut reads = BTreeMap::<_, usize>::new();
    calls.iter().filter(|call| !call.is_write).for_each(|call| *reads.entry(&call.action).or_default() += 1);
    let names: Vec<_> = reads.iter().map(|(action, count)| format!("{count} {action}")).collect();
    format!(
        "{}, {}",
        counted(count(calls).0, "write"),
        if names.is_empty() { "no read".to_owned() } else { names.join(", ") }
    )
}

pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
