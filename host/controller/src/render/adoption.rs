//! The plan of `berth adopt` as plain text.

use berth_core::adopt::{LoadBalancerReport, Report};
use berth_core::text::list;

use super::text::Page;

pub fn adoption(report: &Report) -> String {
    let mut page = Page::default();
    report.load_balancers.iter().for_each(|one| load_balancer(&mut page, one));
    page.section("Steps", report.steps.iter().map(|step| step.change.clone()));
    page.section(
        "The policy would regroup them, which waits for `berth policy approve`",
        report.needs_approval.clone(),
    );
    page.section("Warnings", report.warnings.clone());
    page.section("Refused", report.refusals.clone());
    page.0
}

fn load_balancer(page: &mut Page, one: &LoadBalancerReport) {
    let verdict = if one.refused { "refused" } else { "can be taken over" };
    page.put(0, format!("{} ({}, {}): {verdict}", one.name, one.load_balancer_type, one.scheme));
    page.put(1, one.arn.as_str());
    page.put(1, &one.dns_name);
    page.put(1, format!("made by: {}", one.from));
    if !one.members.is_empty() {
        page.put(1, format!("members: {}", list(&one.members)));
    }
    let findings = &one.findings;
    for (label, lines) in [("refused", &findings.refusals), ("change", &findings.changes), ("note", &findings.notes)] {
        lines.iter().for_each(|text| page.put(1, format!("{label}: {text}")));
    }
    if one.refused && findings.refusals.is_empty() {
        page.put(1, "make the manifests ask for what is served now, or give --accept-changes");
    }
    page.put(0, "");
}
