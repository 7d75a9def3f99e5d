//! What a member of a named group may leave to its neighbours, and whether one of them gives it.

use super::bin::Occupants;
use super::settings;
use crate::claims::check_complete;
use crate::model::{Config, Port, Protocol, Settings, Snapshot};

/// `merged` are the settings that the occupants would have, and `config` is one of theirs.
pub(super) fn check(
    snapshot: &Snapshot,
    config: &Config,
    occupants: &Occupants,
    merged: &Settings,
) -> Result<(), String> {
    if config.group.is_none() {
        return Ok(());
    }
    let on = |port: Port| occupants.values().map(|one| &one.config).filter(move |one| one.ports.contains(&port));
    let mut secure = config.ports.iter().filter(|port| port.protocol == Protocol::Https);
    if let Some(port) = secure.find(|port| on(**port).flat_map(|one| one.certificates()).next().is_none()) {
        return Err(format!("no member has a certificate for {port}; add a host, or name one in certificate-arn"));
    }
    let redirect = config.ssl_redirect.map(|port| Port { port, protocol: Protocol::Https });
    if let Some(port) = redirect.filter(|port| on(*port).next().is_none()) {
        return Err(format!("no member listens on {port}, which its ssl-redirect leads to; add it to listen-ports"));
    }
    let complete =
        |settings: &Settings| check_complete(settings, settings::scheme(settings), !config.relays.is_empty());
    complete(&settings::own(snapshot, config)).or_else(|_| complete(merged))
}
