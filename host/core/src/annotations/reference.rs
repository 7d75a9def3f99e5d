//! The generated part of `docs/annotations.md`.

use super::table::{Annotation, Merge, SECTIONS, Scope};
use super::unsupported;

/// Markdown: the table, and the keys that get a claim refused.
pub fn reference() -> String {
    let mut page = String::new();
    for (heading, rows) in SECTIONS {
        page +=
            &format!("### {heading}\n\n| Key | Value | Default | When sharing | Meaning |\n|---|---|---|---|---|\n");
        page.extend(rows.iter().map(line));
        page.push('\n');
    }
    page += "An Ingress that asks for one of these is refused, because it is not safe to serve without it:\n\n";
    for key in unsupported::needed_keys() {
        page += &format!("- `{key}{}`\n", if key.ends_with('.') { "*" } else { "" });
    }
    page
}

fn line(row: &Annotation) -> String {
    let keys = row.keys.iter().map(|(key, _)| format!("`{key}{}`", if key.ends_with('.') { "*" } else { "" }));
    let keys = keys.collect::<Vec<_>>().join("<br>");
    let mut values = row.keys.iter().map(|(_, syntax)| syntax.describe()).collect::<Vec<_>>();
    values.dedup();
    let sharing = match row.merge {
        Merge::Own => "own",
        Merge::Union => "union",
        Merge::Agree => "agree",
        Merge::Lasting => "lasting",
        Merge::Guarded => "guarded",
    };
    let place = if row.scope == Scope::Backend { " On a backend's Service it beats the Ingress's." } else { "" };
    format!("| {keys} | {} | {} | {sharing} | {}{place} |\n", values.join("<br>"), row.default, row.about)
}
