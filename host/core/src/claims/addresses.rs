//! Gives each Elastic IP, fixed address and prefix of a Service its subnet.

use std::net::IpAddr;

use ipnet::IpNet;

use super::Problem;
use super::named::is_called;
use crate::fit::settings;
use crate::forecast::ASSUMED_SUBNET;
use crate::model::setting::{self, ELASTIC_IPS, SOURCE_NAT_PREFIXES, SUBNETS};
use crate::model::{Config, Lookups, Nameable, Snapshot, VpcSubnet, mapping};
use crate::text::{count, list, quote};

/// A subnet's id, and the subnet unless a forecast takes it on trust.
type Subnet<'a> = (String, Option<&'a VpcSubnet>);

/// For settings whose subnets are still as written. `earlier` is what the claim has been given so far.
pub(super) fn pair(
    snapshot: &Snapshot,
    config: &mut Config,
    earlier: Option<&Config>,
    lookups: &mut Lookups,
) -> Result<(), Problem> {
    let stated: Vec<_> = mapping::SETTINGS.into_iter().filter(|name| config.settings.contains_key(*name)).collect();
    let Some(first) = stated.first() else { return Ok(()) };
    lookups.lists.insert(Nameable::Subnet);
    let written = names(snapshot, config, earlier, setting::items(&config.settings, first).count())?;
    let subnets = written.iter().map(|name| find(snapshot, name, lookups)).collect::<Result<Vec<_>, _>>()?;
    for name in stated {
        let values: Vec<&str> = setting::items(&config.settings, name).collect();
        let paired =
            paired(name, &values, &subnets).map_err(|why| Problem::new("Invalid", format!("{name}: {why}")))?;
        config.settings.insert(name.to_owned(), paired);
    }
    let ids: Vec<_> = subnets.into_iter().map(|(id, _)| id).collect();
    config.settings.insert(SUBNETS.to_owned(), ids.join(","));
    Ok(())
}

/// Those that it states. Otherwise it stays in those that its addresses are in, whatever is discovered later.
fn names(
    snapshot: &Snapshot,
    config: &Config,
    earlier: Option<&Config>,
    wanted: usize,
) -> Result<Vec<String>, Problem> {
    let stated = |config: &Config| setting::items(&config.settings, SUBNETS).map(str::to_owned).collect::<Vec<_>>();
    let scheme = |config| settings::scheme(&settings::own(snapshot, config));
    if config.settings.contains_key(SUBNETS) {
        return Ok(stated(config));
    }
    let earlier = earlier.filter(|old| !mapping::stated(&old.settings).is_empty() && scheme(old) == scheme(config));
    if let Some(kept) = earlier.map(stated).filter(|kept| kept.len() == wanted) {
        return Ok(kept);
    }
    let discovered = snapshot.network.subnets(scheme(config)).get();
    let discovered = discovered.map_err(|why| Problem::new("WaitingForSubnets", why))?;
    let mut ids: Vec<String> = discovered.iter().map(ToString::to_string).collect();
    if is_assumed(snapshot) && ids.iter().all(|id| id.starts_with(ASSUMED_SUBNET)) {
        ids = ('a'..='z').take(wanted).map(|zone| format!("{ASSUMED_SUBNET}{zone}")).collect();
    }
    ids.sort();
    Ok(ids)
}

fn is_assumed(snapshot: &Snapshot) -> bool {
    snapshot.inventory.extras.assumed.contains(&Nameable::Subnet)
}

fn find<'a>(snapshot: &'a Snapshot, name: &str, lookups: &mut Lookups) -> Result<Subnet<'a>, Problem> {
    if is_assumed(snapshot) {
        return Ok((name.to_owned(), None));
    }
    let all = snapshot.inventory.extras.subnets.get();
    let all = all.map_err(|why| Problem::new("WaitingForAWS", format!("subnets cannot be listed: {why}")))?;
    let fitting: Vec<_> = all.iter().filter(|(id, subnet)| is_called(id.as_str(), &subnet.tags, name)).collect();
    match fitting[..] {
        [(id, subnet)] => Ok((id.to_string(), Some(subnet))),
        [] => {
            lookups.awaited.insert(Nameable::Subnet);
            Err(Problem::new("NotFound", format!("{SUBNETS}: the VPC has no subnet {}", quote(name))))
        }
        _ => Err(Problem::new("Invalid", format!("{SUBNETS}: several are called {}; give their ids", quote(name)))),
    }
}

fn paired(name: &str, values: &[&str], subnets: &[Subnet]) -> Result<String, String> {
    if values.len() != subnets.len() {
        let ids = list(subnets.iter().map(|(id, _)| id));
        let (has, needs) = (count(values.len(), "item"), count(subnets.len(), "subnet"));
        return Err(format!("it has {has} for {needs} ({ids}); give one for each, or name the subnets"));
    }
    let by_position = [ELASTIC_IPS, SOURCE_NAT_PREFIXES].contains(&name);
    let mut pairs = Vec::new();
    for (position, (id, subnet)) in subnets.iter().enumerate() {
        let ranges = subnet.map_or(&[][..], |subnet| &subnet.ranges);
        let candidates = if by_position || ranges.is_empty() { &values[position..=position] } else { values };
        let value = candidates.iter().find(|value| is_within(value, ranges));
        pairs.push((id.as_str(), *value.ok_or_else(|| format!("it has none that {id} ({}) can have", list(ranges)))?));
    }
    Ok(mapping::spell(pairs))
}

/// True of what is no address, and where the ranges are not known. AWS keeps the first four addresses of a subnet,
/// and the last.
fn is_within(value: &str, ranges: &[IpNet]) -> bool {
    let is_free = |range: &IpNet, address: IpAddr| {
        range.contains(&address) && address != range.broadcast() && number(address) - number(range.network()) > 3
    };
    match (value.parse::<IpAddr>(), value.parse::<IpNet>()) {
        _ if ranges.is_empty() => true,
        (Ok(address), _) => ranges.iter().any(|range| is_free(range, address)),
        (_, Ok(prefix)) => ranges.iter().any(|range| range.contains(&prefix)),
        _ => true,
    }
}

fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}
