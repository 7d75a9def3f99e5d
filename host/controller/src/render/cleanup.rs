//! What `berth cleanup` has found, as plain text.

use berth_core::cleanup::{InstallationReport, ResourceReport};
use berth_core::text::list;

use super::text::Page;

pub fn installations(region: &str, all: &[InstallationReport], skipped: &[String], unread: &[String]) -> String {
    let mut page = Page::default();
    for one in all {
        let clusters = if one.cluster_ids.is_empty() { "unknown".to_owned() } else { list(&one.cluster_ids) };
        let counts = one.resources.iter().map(|(kind, number)| format!("{kind}: {number}"));
        page.section(&format!("{} (cluster id {clusters})", one.id), counts);
    }
    match (all.is_empty(), unread.is_empty()) {
        (true, true) => page.put(0, format!("No installation of Berth has anything in {region}.")),
        (true, false) => {}
        (false, _) => page.put(0, "`berth cleanup --installation ID` lists what one of them has."),
    }
    finish(page, skipped)
}

pub fn resources(id: &str, region: &str, all: &[ResourceReport], skipped: &[String], unread: &[String]) -> String {
    let mut page = Page::default();
    let titles = [("removed", "Removed"), ("present", "To remove"), ("blocked", "Blocked"), ("failed", "Failed")];
    for (state, title) in titles {
        let lines = all.iter().filter(|one| one.state == state).flat_map(|one| {
            let name = if one.id.contains(&one.name) { String::new() } else { format!(" ({})", one.name) };
            let reason = one.reason.as_ref().map(|reason| format!("  {reason}"));
            [format!("{} {}{name}", one.kind, one.id)].into_iter().chain(reason)
        });
        page.section(title, lines);
    }
    if unread.is_empty() && all.iter().all(|one| one.state == "removed") {
        page.put(0, format!("Nothing of {id} is left in {region}."));
    }
    finish(page, skipped)
}

fn finish(mut page: Page, skipped: &[String]) -> String {
    if !skipped.is_empty() {
        page.put(0, format!("Not looked at: {}.", list(skipped)));
    }
    page.0
}
