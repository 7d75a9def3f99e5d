//! Whose requests a plain HTTP listener sends on to HTTPS.

use std::collections::BTreeSet;

use crate::model::{ClaimId, Config, Port, Protocol};

pub(crate) struct Redirects<'a> {
    members: &'a [(&'a ClaimId, &'a Config)],
    port: u16,
    /// The named groups in which a member asks for it, with the port.
    groups: Vec<(&'a str, u16)>,
}

impl<'a> Redirects<'a> {
    pub fn on(port: u16, members: &'a [(&'a ClaimId, &'a Config)]) -> Self {
        let groups = members.iter().filter_map(|(_, config)| config.group.as_deref().zip(config.ssl_redirect));
        let mut seen = BTreeSet::new();
        Self { members, port, groups: groups.filter(|group| seen.insert(*group)).collect() }
    }

    /// The port that this member's requests are sent to. It follows its named group only to where it listens too.
    pub fn of(&self, config: &Config) -> Option<u16> {
        let follows = |(group, port): &&(&str, u16)| {
            config.group.as_deref() == Some(*group)
                && (config.proxied || config.ports.contains(&Port { port: *port, protocol: Protocol::Https }))
        };
        let to = config.ssl_redirect.or_else(|| self.groups.iter().find(follows).map(|(_, port)| *port));
        to.filter(|_| config.ports.contains(&Port { port: self.port, protocol: Protocol::Http }))
    }

    /// The port that every request is sent to. The default action then does it, and the listener needs no rule.
    pub fn of_all(&self) -> Option<u16> {
        let listening = self.members.iter().filter(|(_, config)| config.listens_on(self.port) && !config.challenge);
        let mut all = listening.map(|(_, config)| self.of(config));
        let first = all.next()??;
        all.all(|other| other == Some(first)).then_some(first)
    }
}
