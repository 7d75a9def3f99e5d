//! EC2's tags, filters and security groups.

use aws_sdk_ec2::types::{self as sdk, Filter, IpPermission, IpRange, Ipv6Range, PrefixListId, Tag, UserIdGroupPair};
use berth_core::model::{Pairs, Permission, SecurityGroup, SecurityGroupId, SecurityGroupRule, Source, Transport};
use ipnet::IpNet;

pub(crate) fn filter(name: &str, values: impl IntoIterator<Item = impl ToString>) -> Filter {
    Filter::builder().name(name).set_values(Some(values.into_iter().map(|value| value.to_string()).collect())).build()
}

pub(crate) fn pairs(tags: &[Tag]) -> Pairs {
    tags.iter().filter_map(|tag| Some((tag.key.clone()?, tag.value.clone().unwrap_or_default()))).collect()
}

pub(crate) fn tags(pairs: &Pairs) -> Option<Vec<Tag>> {
    Some(pairs.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect())
}

pub(crate) fn ip_permission(permission: &Permission, description: Option<&str>) -> IpPermission {
    let description = description.map(str::to_owned);
    let ports = IpPermission::builder().from_port(permission.from_port.into()).to_port(permission.to_port.into());
    let with_source = match &permission.source {
        Source::Range(IpNet::V4(range)) => {
            ports.ip_ranges(IpRange::builder().cidr_ip(range.to_string()).set_description(description).build())
        }
        Source::Range(IpNet::V6(range)) => {
            ports.ipv6_ranges(Ipv6Range::builder().cidr_ipv6(range.to_string()).set_description(description).build())
        }
        Source::PrefixList(id) => {
            ports.prefix_list_ids(PrefixListId::builder().prefix_list_id(id).set_description(description).build())
        }
        Source::Group(id) => ports
            .user_id_group_pairs(UserIdGroupPair::builder().group_id(id.as_str()).set_description(description).build()),
    };
    with_source.ip_protocol(permission.transport.as_str()).build()
}

/// `mark` is the description of our rules.
pub(crate) fn security_group(shown: &sdk::SecurityGroup, mark: &str) -> SecurityGroup {
    let name = shown.group_name.clone().unwrap_or_default();
    let mut group = SecurityGroup { name, tags: pairs(shown.tags()), ..SecurityGroup::default() };
    for inbound in shown.ip_permissions() {
        // A prefix list takes as much as its maximum size, which this reply does not give, so it counts as one.
        for (source, description) in sources(inbound) {
            match ports(inbound) {
                Some((transport, from_port, to_port)) => group.rules.push(SecurityGroupRule {
                    permission: Permission { source, from_port, to_port, transport },
                    ours: description == Some(mark),
                    confirmed: true,
                }),
                None => group.other_rules += usize::from(!source.is_ipv6()),
            }
        }
    }
    let all = shown.ip_permissions().iter().chain(shown.ip_permissions_egress());
    let others = all.flat_map(IpPermission::user_id_group_pairs).filter(|pair| pair.description() != Some(mark));
    group.refers_to = others.filter_map(|pair| Some(pair.group_id()?.into())).collect();
    group
}

pub(crate) type Descriptions = std::collections::BTreeMap<(SecurityGroupId, Permission), String>;

/// Of the inbound rules that have one.
pub(crate) fn descriptions(shown: &sdk::SecurityGroup) -> Descriptions {
    let rules = shown.ip_permissions().iter().flat_map(|inbound| sources(inbound).map(move |source| (inbound, source)));
    let described = rules.filter_map(|(inbound, (source, description))| {
        let (transport, from_port, to_port) = ports(inbound)?;
        Some((
            (shown.group_id()?.into(), Permission { source, from_port, to_port, transport }),
            description?.to_owned(),
        ))
    });
    described.collect()
}

pub(crate) fn sources(permission: &IpPermission) -> impl Iterator<Item = (Source, Option<&str>)> {
    let ranges = permission.ip_ranges().iter();
    let groups = permission.user_id_group_pairs().iter();
    let (ipv6_ranges, lists) = (permission.ipv6_ranges().iter(), permission.prefix_list_ids().iter());
    ranges
        .filter_map(|range| Some((Source::Range(range.cidr_ip()?.parse().ok()?), range.description())))
        .chain(ipv6_ranges.filter_map(|it| Some((Source::Range(it.cidr_ipv6()?.parse().ok()?), it.description()))))
        .chain(lists.filter_map(|it| Some((Source::PrefixList(it.prefix_list_id.clone()?), it.description()))))
        .chain(groups.filter_map(|pair| Some((Source::Group(pair.group_id()?.into()), pair.description()))))
}

fn ports(permission: &IpPermission) -> Option<(Transport, u16, u16)> {
    let transport = match permission.ip_protocol()? {
        "1" => Transport::Icmp,
        "6" => Transport::Tcp,
        "17" => Transport::Udp,
        "58" => Transport::IcmpV6,
        word => word.parse().ok()?,
    };
    Some((transport, permission.from_port?.try_into().ok()?, permission.to_port?.try_into().ok()?))
}
