//! What a member of a named group may leave to its neighbours, and whether one of them gives it.

use std::collections::BTreeMap;

use super::bin::Occupants;
use super::settings;
use crate::claims::check_complete;
use crate::model::{Config, Port, Protocol, Settings, Snapshot};

/// Each port that someone listens on, and whether one of those has a certificate.
pub(super) fn offered(occupants: &Occupants) -> BTreeMap<Port, bool> {
    let mut ports = BTreeMap::new();
    for config in occupants.values().map(|one| &one.config) {
        for port in &config.ports {
            *ports.entry(*port).or_default() |= config.certificates().next().is_some();
        }
    }
    ports
}

/// `merged` are the settings that the occupants would have, and `config` is one of theirs.
pub(super) fn check(
    snapshot: &Snapshot,
    config: &Config,
    offered: &BTreeMap<Port, bool>,
    merged: &Settings,
) -> Result<(), String> {
    if config.group.is_none() {
        return Ok(());
    }
    let mut secure = config.ports.iter().filter(|port| port.protocol == Protocol::Https);
    if let Some(port) = secure.find(|port| offered.get(*port) != Some(&true)) {
        return Err(format!("no member has a certificate for {port}; add a host, or name one in certificate-arn"));
    }
    let redirect = config.ssl_redirect.map(|port| Port { port, protocol: Protocol::Https });
    if let Some(port) = redirect.filter(|port| !offered.contains_key(port)) {
        return Err(format!("no member listens on {port}, which its ssl-redirect leads to; add it to listen-ports"));
    }
    let complete =
        |settings: &Settings| check_complete(settings, settings::scheme(settings), !config.relays.is_empty());
    complete(&settings::own(snapshot, config)).or_else(|_| complete(merged))
}
