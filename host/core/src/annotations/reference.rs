//! The generated part of `docs/annotations.md`.

use super::table::{Merge, Scope, TABLE};
use super::unsupported;

/// Markdown: the table, and the keys that get a claim refused.
pub fn reference() -> String {
    let mut page = "| Key | Value | Default | When sharing | Meaning |\n|---|---|---|---|---|\n".to_owned();
    for row in TABLE {
        let keys = row.keys.iter().map(|(key, _)| format!("`{key}`")).collect::<Vec<_>>();
        let mut values = row.keys.iter().map(|(_, syntax)| syntax.describe()).collect::<Vec<_>>();
        values.dedup();
        let sharing = match row.merge {
            Merge::Own => "own",
            Merge::Union => "union",
            Merge::Agree => "agree",
            Merge::Guarded => "guarded",
        };
        let place = if row.scope == Scope::Backend { " On a backend's Service it beats the Ingress's." } else { "" };
        let (keys, values) = (keys.join("<br>"), values.join("<br>"));
        page += &format!("| {keys} | {values} | {} | {sharing} | {}{place} |\n", row.default, row.about);
    }
    page += "\nAn Ingress that asks for one of these is refused, because it is not safe to serve without it:\n\n";
    for key in unsupported::needed_keys() {
        page += &format!("- `{key}{}`\n", if key.ends_with('.') { "*" } else { "" });
    }
    page
}
