//! A forecast as plain text.

use berth_core::explain::Answer;
use berth_core::forecast::{Approval, ListenerReport, LoadBalancerReport, Remark, Report};
use berth_core::text::{count, line, list, quote};
use comfy_table::{Table, presets};

/// Lines of output. Whatever is put in stays one line, and cannot steer a terminal.
#[derive(Default)]
pub(super) struct Page(pub String);

impl Page {
    pub fn put(&mut self, depth: usize, text: impl AsRef<str>) {
        self.0 += &format!("{}{}\n", "  ".repeat(depth), line(text.as_ref(), usize::MAX));
    }

    pub fn section(&mut self, title: &str, lines: impl IntoIterator<Item = String>) {
        let mut lines = lines.into_iter().peekable();
        if lines.peek().is_some() {
            self.put(0, title);
            lines.for_each(|text| self.put(1, text));
            self.put(0, "");
        }
    }

    fn refusals(&mut self, report: &Report) {
        self.section("Refused", report.refused.iter().map(|one| format!("{}: {}", one.claim, one.reason)));
        self.section("Not claimed", report.unclaimed.iter().map(remark));
    }
}

pub fn text(report: &Report) -> String {
    let mut page = Page::default();
    report.load_balancers.iter().for_each(|one| load_balancer(&mut page, one));
    page.section(
        "DNS records",
        report.dns_records.iter().map(|one| {
            let (types, kind) = (list(&one.types), if one.private { "private" } else { "public" });
            format!("{} ({types}) -> {}, in the {kind} zone {}", one.host, one.load_balancer, one.zone)
        }),
    );
    page.section(
        "Imported certificates",
        report.imports.iter().map(|one| {
            let names = if one.names.is_empty() { String::new() } else { format!(", for {}", list(&one.names)) };
            format!("Secret {}: {}{}{names}", one.secret, one.arn, if one.new { " (new)" } else { "" })
        }),
    );
    page.section("Deleted", report.deleted.iter().cloned());
    page.section(
        "Moves",
        report.moves.iter().map(|one| {
            let hosts = if one.hosts.is_empty() { "its address".to_owned() } else { list(&one.hosts) };
            let old = one.old_dns_name.as_deref().unwrap_or(&one.from);
            match &one.to {
                Some(to) => {
                    let new = one.new_dns_name.as_deref().unwrap_or("a new DNS name");
                    format!("{}: from {} to {to}; {hosts} changes from {old} to {new}", one.claim, one.from)
                }
                None => format!("{}: evicted from {}", one.claim, one.from),
            }
        }),
    );
    page.section(
        "Steps",
        report.steps.iter().map(|step| {
            let lane = step.load_balancer.as_deref().or(step.zone.as_ref().map(|zone| zone.as_str()));
            format!("{}: {} ({})", lane.unwrap_or("shared"), step.change, step.reason)
        }),
    );
    page.section("Assumed", report.assumptions.iter().cloned());
    page.section("Warnings", report.warnings.iter().map(remark));
    page.refusals(report);
    page.section("Needs approval", report.needs_approval.iter().map(approval));
    let created = report.load_balancers.iter().filter(|one| one.new).count();
    page.put(
        0,
        format!(
            "Load balancers: {} before, {} after ({created} created, {} deleted). {}, {}, {} refused.",
            report.load_balancers_before,
            report.load_balancers_after,
            report.deleted.len(),
            count(report.moves.len(), "move"),
            count(report.steps.len(), "step"),
            report.refused.len(),
        ),
    );
    page.0
}

fn approval(plan: &Approval) -> String {
    match &plan.id {
        Some(id) => format!("the plan waits because {}: berth policy approve {id}", plan.reason),
        None => format!("the plan would wait for `berth policy approve`, because {}", plan.reason),
    }
}

fn remark(remark: &Remark) -> String {
    remark.claim.as_ref().map_or_else(|| remark.reason.clone(), |claim| format!("{claim}: {}", remark.reason))
}

fn load_balancer(page: &mut Page, one: &LoadBalancerReport) {
    let state = one.dns_name.as_deref().unwrap_or("new");
    page.put(0, format!("{} ({}, {}, {state})", one.name, one.load_balancer_type, one.scheme));
    page.put(1, format!("group: {}", quote(one.group.as_str())));
    if let Some(name) = &one.policy_name {
        page.put(1, format!("it keeps its name, and so its DNS name; the policy would now call it {name}"));
    }
    match &one.kept_because {
        Some(why) => page.put(1, format!("no members; it stays because {why}")),
        None => page.put(1, format!("members: {}", list(&one.members))),
    }
    if !one.tags.is_empty() {
        page.put(1, format!("tags: {}", list(one.tags.iter().map(|(key, value)| format!("{key}={value}")))));
    }
    one.listeners.iter().for_each(|one| listener(page, one));
    page.put(0, "");
}

fn listener(page: &mut Page, one: &ListenerReport) {
    let certificates =
        if one.certificates.is_empty() { String::new() } else { format!(" with {}", list(&one.certificates)) };
    page.put(1, format!("{}:{}{certificates}", one.protocol, one.port));
    let any = |values: &[String], word: &str| if values.is_empty() { word.to_owned() } else { list(values) };
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    for rule in &one.rules {
        table.add_row([
            any(&rule.hosts, "any host"),
            any(&[&rule.paths[..], &rule.conditions].concat(), "any path"),
            format!("-> {}", rule.to),
            rule.claim.to_string(),
        ]);
    }
    let rest = if one.rules.is_empty() { "everything" } else { "anything else" };
    table.add_row([rest, "", &format!("-> {}", one.default)]);
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table.lines().for_each(|row| page.put(2, row.trim_end()));
}

pub fn answers(answers: &[Answer], report: &Report) -> String {
    let mut page = Page::default();
    for answer in answers {
        page.put(0, format!("load balancer: {} ({})", answer.load_balancer, answer.scheme));
        answer.rule.iter().for_each(|rule| page.put(0, format!("rule:          {rule}")));
        answer.claim.iter().for_each(|claim| page.put(0, format!("from:          {claim}")));
        match answer.to.as_deref() {
            Some("nodes") => page.put(0, "answered by:   the cluster's own proxy"),
            Some(group) if group.starts_with("target group") => page.put(0, format!("answered by:   {group}")),
            Some(service) if answer.served => page.put(0, format!("answered by:   Service {service}")),
            Some(status) => page.put(0, format!("answered by:   the load balancer, with {status}")),
            None => page.put(0, "answered by:   nobody"),
        }
        page.put(0, format!("because:       {}", answer.why));
        answer.passed_over.iter().for_each(|route| page.put(0, format!("passed over:   {route}")));
        page.put(0, "");
    }
    if answers.len() > 1 {
        page.put(0, "DNS decides which of these load balancers the request reaches.");
    }
    if !answers.iter().any(|answer| answer.served) {
        page.section("Warnings", report.warnings.iter().map(remark));
        page.refusals(report);
    }
    page.0.trim_end().to_owned() + if page.0.is_empty() { "" } else { "\n" }
}
