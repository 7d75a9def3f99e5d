//! A forecast as a Mermaid flowchart: claims on the left, load balancers on the right.

use std::collections::BTreeMap;

use berth_core::forecast::Report;
use berth_core::model::LoadBalancerType;

/// Nodes get numbers for ids, so that names only ever stand in labels.
#[derive(Default)]
struct Chart {
    ids: BTreeMap<String, usize>,
    lines: Vec<String>,
}

impl Chart {
    /// Draws the node the first time, and gives its id.
    fn node(&mut self, name: &str, note: &str, class: &str) -> String {
        let next = self.ids.len();
        let id = *self.ids.entry(name.to_owned()).or_insert(next);
        if id == next {
            let label = if note.is_empty() { escape(name) } else { format!("{}<br/>{}", escape(name), escape(note)) };
            self.lines.push(format!("n{id}[\"{label}\"]:::{class}"));
        }
        format!("n{id}")
    }
}

pub fn mermaid(report: &Report) -> String {
    let mut chart = Chart::default();
    // First, because a refused claim may still be a member somewhere.
    for refusal in &report.refused {
        chart.node(refusal.claim.as_str(), &format!("refused: {}", refusal.code), "refused");
    }
    for one in &report.load_balancers {
        let (class, note) = if one.new { ("created", "new") } else { ("kept", "kept") };
        let kind = if one.load_balancer_type == LoadBalancerType::Network { "network, " } else { "" };
        let to = chart.node(&one.name, &format!("{kind}{}, {note}, group {}", one.scheme, one.group), class);
        for member in &one.members {
            let from = chart.node(member.as_str(), "", "claim");
            chart.lines.push(format!("{from} --> {to}"));
        }
    }
    for name in &report.deleted {
        chart.node(name, "deleted", "deleted");
    }
    for one in &report.moves {
        let (claim, old) = (chart.node(one.claim.as_str(), "", "claim"), chart.node(&one.from, "", "kept"));
        chart.lines.push(format!("{claim} -. leaves .-> {old}"));
    }
    let styles =
        ["created stroke:#2a7,stroke-width:3px", "deleted stroke:#c33,stroke-dasharray:4", "refused stroke:#c33"];
    chart.lines.extend(styles.map(|style| format!("classDef {style}")));
    chart.lines.iter().fold("flowchart LR\n".to_owned(), |text, line| text + "  " + line + "\n")
}

/// Anything that could be syntax becomes a numeric entity.
fn escape(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || " -_./,".contains(c);
    text.chars().map(|c| if plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}
