//! The generated part of `docs/annotations.md`.

use super::table::{Annotation, Merge, SECTIONS, SERVICE_SECTIONS, Scope};
use super::unsupported::{IGNORED, NEEDED};

/// Markdown: the table, and the keys that Berth does not act on.
pub fn reference() -> String {
    let mut page = String::new();
    for (heading, rows) in SECTIONS.iter().chain(SERVICE_SECTIONS) {
        page += &format!("## {heading}\n\n| Key | Value | Default | When sharing | Meaning |\n|---|---|---|---|---|\n");
        page.extend(rows.iter().map(line));
        page.push('\n');
    }
    let lists = [
        ("An Ingress that asks for one of these is refused, because it is not safe to serve without it", NEEDED),
        ("These are ignored, with a warning", IGNORED),
    ];
    let lists = lists.map(|(heading, rows)| {
        let star = |key: &str| if key.ends_with(['.', '-']) { "*" } else { "" };
        let items = rows.iter().map(|(key, _, why)| format!("- `{key}{}`: {why}.\n", star(key)));
        format!("{heading}:\n\n{}", items.collect::<String>())
    });
    page + &lists.join("\n")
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
