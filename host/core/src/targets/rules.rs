//! The next change to the rules that admit one source, by one transport, to one security group.

use std::collections::BTreeSet;

use super::openings::Channel;
use crate::model::{Permission, Quota, Quotas, SecurityGroup, SecurityGroupRule, Source};

const MOST_SINGLE_PORTS: usize = 5;

pub struct Rules<'a> {
    channel: &'a Channel,
    group: &'a SecurityGroup,
    /// The rules of that source and transport, whoever wrote them.
    admitting: Vec<&'a SecurityGroupRule>,
}

pub enum Next {
    Nothing,
    Grant(Vec<Permission>),
    Revoke(Vec<Permission>),
    NoRoom,
}

impl<'a> Rules<'a> {
    pub fn new(channel: &'a Channel, group: &'a SecurityGroup) -> Self {
        let is_its = |it: &Permission| it.source == channel.0 && it.transport == channel.1;
        Self { channel, group, admitting: group.rules.iter().filter(|rule| is_its(&rule.permission)).collect() }
    }

    fn ours(&self) -> impl Iterator<Item = &'a SecurityGroupRule> {
        self.admitting.iter().copied().filter(|rule| rule.ours)
    }

    pub fn admit(&self, port: u16) -> bool {
        self.admitting.iter().any(|rule| rule.permission.covers(port))
    }

    pub fn ours_admit(&self, port: u16) -> bool {
        self.ours().any(|rule| rule.permission.covers(port))
    }

    /// The step towards admitting `ports` and no others. Unless the list is `complete`, it only adds.
    pub fn next(&self, ports: &BTreeSet<u16>, complete: bool, quotas: &Quotas) -> Next {
        let lacking = ports.iter().any(|&port| !self.admit(port));
        if !complete && !lacking {
            return Next::Nothing;
        }
        let mut ports: BTreeSet<_> =
            ports.iter().copied().filter(|&port| self.ours_admit(port) || !self.admit(port)).collect();
        if !complete {
            ports.extend(self.ours().flat_map(|rule| [rule.permission.from_port, rule.permission.to_port]));
        }
        let ideal = self.ideal(&ports, complete, quotas);
        let find = |permission: &Permission| self.admitting.iter().find(|rule| rule.permission == *permission);
        let missing: Vec<_> = ideal.iter().filter(|permission| find(permission).is_none()).cloned().collect();
        if !missing.is_empty() && self.used() + missing.len() <= quotas.limit(Quota::SecurityGroupRules) {
            return Next::Grant(missing);
        }

        let confirmed: Vec<_> = ideal.iter().filter(|ideal| find(ideal).is_some_and(|rule| rule.confirmed)).collect();
        let is_replaced = |old: &Permission| {
            ports
                .range(old.from_port..)
                .take_while(|&&port| port <= old.to_port)
                .all(|&port| confirmed.iter().any(|new| new.covers(port)))
        };
        // AWS may not find a rule that no read has shown yet, and the rule would stay.
        let revocable = self.ours().filter(|rule| complete && rule.confirmed).map(|rule| &rule.permission);
        let surplus: Vec<_> = revocable.filter(|old| !ideal.contains(old) && is_replaced(old)).cloned().collect();
        if !surplus.is_empty() {
            Next::Revoke(surplus)
        } else if lacking {
            Next::NoRoom
        } else {
            Next::Nothing
        }
    }

    fn used(&self) -> usize {
        self.group.used(self.channel.0.is_ipv6())
    }

    fn ideal(&self, ports: &BTreeSet<u16>, complete: bool, quotas: &Quotas) -> Vec<Permission> {
        let (source, transport) = self.channel;
        let permission =
            |from_port, to_port| Permission { source: source.clone(), from_port, to_port, transport: *transport };
        // Clients would reach whatever listens on the ports between.
        let may_span = matches!(source, Source::Group(_));
        // Our own rules are not counted, or each shape would call for the other.
        let room = quotas.for_newcomers(Quota::SecurityGroupRules).saturating_sub(self.used() - self.ours().count());
        let stays_a_range = !complete && self.ours().any(|rule| rule.permission.from_port < rule.permission.to_port);
        match (ports.first(), ports.last()) {
            (Some(&first), Some(&last)) if may_span && (stays_a_range || ports.len() > MOST_SINGLE_PORTS.min(room)) => {
                vec![permission(first, last)]
            }
            _ => ports.iter().map(|&port| permission(port, port)).collect(),
        }
    }
}
