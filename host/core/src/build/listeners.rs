//! Listeners, their certificates and their default actions.

use super::draft::Draft;
use super::health::{self, Proof};
use super::site::{Blame, Site};
use super::table::Table;
use super::wanted::not_found;
use super::{WantedListener, mutual_tls, relays, rules, tagging};
use crate::model::{Action, Arn, Change, Config, ListenerSpec, Tls, setting};

/// Makes the listener exist, with its protocol, its TLS settings and every wanted certificate.
pub fn prepare(draft: &mut Draft, site: &Site, port: u16) {
    let Some(wanted) = site.wanted.listeners.get(&port) else { return };
    match draft.load_balancer().and_then(|found| found.listeners.get(&port)) {
        None => create(draft, site, port, wanted),
        Some(live) if live.is_probe() => return,
        Some(live) if live.ours && live.spec.protocol != wanted.spec.protocol && !live.spec.protocol.is_http() => {}
        Some(live) if live.ours => modify(draft, site, port, wanted, live.spec.clone()),
        Some(_) => draft.block(format!("listener {port} is not Berth's; delete it, or use another port")),
    }
    let next_default = wanted.spec.tls.iter().map(|tls| &tls.default_certificate);
    // Member by member, so that where room is short one of them has all it needs and frees its old ones.
    let others = site.configs().flat_map(Config::certificates).filter(|arn| wanted.certificates.contains(*arn));
    for certificate in next_default.chain(others) {
        if draft.listener(port).is_some_and(|live| live.spec.tls.is_some() && !live.presents(certificate)) {
            let add = Change::AddCertificate { port, certificate: certificate.clone() };
            draft.push_for(site.blame_certificate(port, certificate), add, "a member is served with it");
        }
    }
}

fn create(draft: &mut Draft, site: &Site, port: u16, wanted: &WantedListener) {
    let mut spec = wanted.spec.clone();
    // AWS may refuse someone else's target group, and that is no fault of the listener's.
    let is_doubtful = spec.default_action.existing_target_groups().next().is_some();
    let is_withheld = wanted.default_from.as_ref().is_some_and(|claim| site.has_left_behind(claim));
    let comes_later = wanted.default_is_protected || wanted.rules.iter().any(|rule| rule.protected);
    let is_early = is_withheld
        || (comes_later && spec.default_action.upgrades_to().is_none())
        || spec.default_action.target_groups().any(|name| !draft.is_usable(name));
    match spec.protocol.is_http() {
        true if is_doubtful || is_early => spec.default_action = not_found(),
        false if is_early => return,
        _ => {}
    }
    let (blame, tags) = (blame(site, port, &spec), tagging::shared(site));
    draft.push_for(blame, Change::CreateListener { port, spec, tags }, "a member listens on this port");
}

/// The default certificate and the default action change later, once nothing depends on the old ones.
fn modify(draft: &mut Draft, site: &Site, port: u16, wanted: &WantedListener, live: ListenerSpec) {
    let loosens = mutual_tls::loosens(&live, &wanted.spec);
    let tls = match (&wanted.spec.tls, &live.tls) {
        (Some(new), Some(old)) if loosens => Some(Tls { policy: new.policy.clone(), ..old.clone() }),
        (Some(new), Some(old)) => Some(Tls { default_certificate: old.default_certificate.clone(), ..new.clone() }),
        (None, _) if loosens => return,
        (new, _) => new.clone(),
    };
    let spec = ListenerSpec { protocol: wanted.spec.protocol, tls, ..live.clone() };
    if spec != live {
        let blame = blame(site, port, &spec);
        draft.push_for(blame, Change::ModifyListener { port, spec }, "its protocol or its TLS settings differ");
    }
}

/// On HTTPS only those who brought the certificate or the policy, so that a bad one sends no neighbour back.
pub fn blame(site: &Site, port: u16, spec: &ListenerSpec) -> Blame {
    let listens = |config: &Config| config.ports.iter().any(|own| (own.port, own.protocol) == (port, spec.protocol));
    let mut blame = relays::blame(site, port);
    let brings = |config: &Config| {
        spec.tls.as_ref().is_none_or(|tls| config.certificates().any(|own| *own == tls.default_certificate))
    };
    blame.extend(site.blame(|_, config| listens(config) && brings(config)));
    if spec.tls.is_none() {
        return blame;
    }
    blame.extend(site.blame_setting(setting::SSL_POLICY));
    blame.extend(site.blame_setting(&setting::of_port(port)));
    blame
}

pub fn set_default_action(draft: &mut Draft, site: &Site, table: &mut Table) {
    let (Some(wanted), Some(live)) = (table.listener, table.default_action.clone()) else { return };
    let (port, action) = (table.port, &wanted.spec.default_action);
    if live == *action || site.leads_nowhere_yet(action) || (wanted.default_from.is_none() && !draft.may_remove()) {
        return;
    }
    if wanted.default_from.is_none() && live.is_of_use() && draft.keeps_listener(port) {
        return;
    }
    // Its requests would fall through.
    if action.is_open() && !live.is_open() && table.lacks_a_protected_rule() {
        return;
    }
    if wanted.default_from.as_ref().is_some_and(|claim| site.has_left_behind(claim)) {
        return;
    }
    if relays::changes_kind(draft, site, port) {
        return;
    }
    let accepted = site.accepted().listeners.get(&port);
    let owner = site.accepted_default_owner(port);
    let healthy = health::may_switch(draft, &live, action, Proof::of(site.keeps_default(port)));
    // Until a rule exists, its requests depend on the old default. One that nobody has any more stays only while
    // the rule is on its way.
    let rule_to_come = table.slots.contains(&None) && (owner.is_some() || draft.is_under_way());
    let may_return = owner.is_some_and(|claim| draft.failing.contains(claim));
    let relied_on = live.is_of_use() && (rule_to_come || may_return);
    let next = if healthy && !relied_on { Some(action.clone()) } else { health::staged(draft, &live, action) };

    if let Some(next) = next.filter(|next| *next != live) {
        let closes = next.gate().is_some_and(|gate| gate.closes(live.gate()));
        let is_new = !closes && accepted.is_none_or(|listener| listener.spec.default_action != *action);
        let blame = wanted.default_from.iter().filter(|_| is_new).flat_map(|claim| site.blame_claim(claim)).collect();
        let reason = format!("requests that match no rule: {next}");
        change_default_action(draft, table, blame, next, &reason);
    }
    if let Some(claim) = wanted.default_from.as_ref().filter(|_| !healthy) {
        health::report_wait(draft, claim, action);
    }
}

fn change_default_action(draft: &mut Draft, table: &mut Table, blame: Blame, default_action: Action, reason: &str) {
    let Some(live) = draft.listener(table.port) else { return };
    let spec = ListenerSpec { default_action, ..live.spec.clone() };
    if spec != live.spec {
        draft.push_for(blame, Change::ModifyListener { port: table.port, spec }, reason);
        table.refresh(draft);
    }
}

/// Deletes the listener if no member wants it. One that holds someone else's rules only loses ours.
pub fn remove_unwanted(draft: &mut Draft, site: &Site, table: &mut Table) {
    let port = table.port;
    let Some(live) = draft.listener(port).filter(|_| table.listener.is_none()) else { return };
    if may_return(draft, site, |config| config.listens_on(port)) {
        return;
    }
    if draft.keeps_listener(port) {
        rules::delete_stale(draft, site, table);
    } else if table.kept.is_empty() && live.rules.values().all(|rule| rule.ours) {
        draft.push(Change::DeleteListener { port }, "no member listens on this port");
        table.refresh(draft);
    } else if !live.spec.protocol.is_http() {
        draft.block(format!("listener {port} holds rules that are not Berth's; delete them"));
    } else if draft.may_remove() {
        change_default_action(draft, table, Blame::new(), not_found(), "it stays only for someone else's rules");
        rules::delete_stale(draft, site, table);
    }
}

/// Whether a claim with a failing step needs something if it goes back to its accepted configuration.
fn may_return(draft: &Draft, site: &Site, needs: impl Fn(&Config) -> bool) -> bool {
    site.members.iter().any(|member| draft.failing.contains(member.claim) && member.accepted.is_some_and(&needs))
}

/// The accepted certificates of the members whose new ones are not all on the listener yet.
fn awaiting_replacement<'a>(draft: &Draft, site: &Site<'a>, port: u16) -> Vec<&'a Arn> {
    let Some(live) = draft.listener(port) else { return Vec::new() };
    let waits = |config: &Config| config.listens_on(port) && !config.certificates().all(|arn| live.presents(arn));
    let waiting = site.members.iter().filter(|member| member.config.is_some_and(waits));
    waiting.filter_map(|member| member.accepted).flat_map(Config::certificates).collect()
}

pub fn remove_certificates(draft: &mut Draft, site: &Site, port: u16) {
    let needed = awaiting_replacement(draft, site, port);
    remove_spare_certificates(draft, site, port, |arn| !needed.contains(&arn));
}

/// A default that is in the list too takes a place that it cannot give up. At a full quota a missing certificate
/// becomes the default instead, which needs no place and loses none. True if one does.
pub fn bring_in_as_default(draft: &mut Draft, site: &Site, port: u16) -> bool {
    let Some(live) = draft.listener(port) else { return false };
    let mut wanted = site.configs().filter(|config| config.listens_on(port)).flat_map(Config::certificates);
    let mut spec = live.spec.clone();
    let doubled = spec.tls.as_mut().filter(|tls| live.certificates.contains(&tls.default_certificate));
    let Some((tls, missing)) = doubled.zip(wanted.find(|arn| !live.presents(arn))) else { return false };
    tls.default_certificate = missing.clone();
    let blame = site.blame_certificate(port, missing);
    draft.push_for(blame, Change::ModifyListener { port, spec }, "the certificate quota is full")
}

/// For an idle draft, when a member replaces more certificates than there is room for. New ones are added in the
/// order that it names them, so its first old one is the likeliest to have its replacement. True if one goes.
pub fn make_room(draft: &mut Draft, site: &Site, port: u16) -> bool {
    awaiting_replacement(draft, site, port).into_iter().any(|old| {
        remove_spare_certificates(draft, site, port, |arn| arn == old);
        !draft.is_idle()
    })
}

fn remove_spare_certificates(draft: &mut Draft, site: &Site, port: u16, may_go: impl Fn(&Arn) -> bool) {
    let Some(wanted) = site.wanted.listeners.get(&port) else { return };
    let Some(next) = wanted.spec.tls.as_ref().map(|tls| &tls.default_certificate) else { return };
    let is_spare = |draft: &Draft, certificate: &Arn| {
        let needs = |config: &Config| config.listens_on(port) && config.certificates().any(|own| own == certificate);
        let is_wanted = certificate == next || wanted.certificates.contains(certificate);
        !is_wanted
            && !draft.unattributed.contains(certificate)
            && may_go(certificate)
            && !may_return(draft, site, needs)
    };
    let Some(mut spec) = draft.listener(port).map(|live| live.spec.clone()) else { return };
    let Some(tls) = &mut spec.tls else { return };
    if is_spare(draft, &tls.default_certificate) && draft.may_remove() {
        tls.default_certificate = next.clone();
        let blame = site.blame_certificate(port, next);
        draft.push_for(blame, Change::ModifyListener { port, spec }, "no member wants its default certificate");
    }
    let Some(live) = draft.listener(port) else { return };
    // AWS refuses to remove the default, even from the list.
    let default = live.spec.tls.as_ref().map(|tls| &tls.default_certificate);
    let spare = live.certificates.iter().filter(|arn| Some(*arn) != default && is_spare(draft, arn));
    for certificate in spare.cloned().collect::<Vec<_>>() {
        draft.push(Change::RemoveCertificate { port, certificate }, "no member wants it");
    }
}
