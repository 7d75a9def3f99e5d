//! Route 53: reading hosted zones, and reading and changing their records.

mod changes;
mod records;
pub(super) mod rest;

use serde_json::{Value, json};

use super::{Actions, Input};
use crate::error::{ApiError, Result, ensure};
use crate::model::*;
use crate::world::World;

pub(super) const ACTIONS: Actions = &[
    ("GetHostedZone", get_zone),
    ("ListHostedZones", list_zones),
    ("ListResourceRecordSets", list_records),
    ("ChangeResourceRecordSets", changes::change),
    ("GetChange", changes::get),
];

const INVALID: &str = "InvalidInput";
const INVALID_BATCH: &str = "InvalidChangeBatch";

fn named<'a>(world: &'a World, input: &Input) -> Result<&'a HostedZone> {
    let id = input.required("Id")?;
    let missing = || ApiError::new("NoSuchHostedZone", format!("No hosted zone found with ID: {id}"));
    world.hosted_zones.get(&id).ok_or_else(missing)
}

/// Asking for more than `most` is no error.
fn page_size(input: &Input, most: usize) -> Result<usize> {
    Ok(input.capped(input.number("maxitems", 1..=usize::MAX)?.map_or(most, |size| size.min(most))))
}

fn shown(zone: &HostedZone) -> Value {
    json!({
        "Id": format!("/hostedzone/{}", zone.id),
        "Name": records::escaped(&zone.name),
        "CallerReference": zone.id,
        "Config": {"PrivateZone": zone.vpc.is_some()},
        "ResourceRecordSetCount": zone.records.len(),
    })
}

fn get_zone(world: &mut World, input: &Input) -> Result<Value> {
    let zone = named(world, input)?;
    let servers = zone.records.iter().find(|record| zone.needs(record)).map(|record| &record.values);
    Ok(json!({
        "HostedZone": shown(zone),
        "DelegationSet": zone.vpc.is_none().then(|| json!({"NameServers": servers})),
        "VPCs": zone.vpc.as_ref().map(|vpc| json!([{"VPCRegion": world.config.region, "VPCId": vpc}])),
    }))
}

fn list_zones(world: &mut World, input: &Input) -> Result<Value> {
    let (marker, size) = (input.text("marker"), page_size(input, 100)?);
    let only_private = input.one_of("hostedzonetype", &["PrivateHostedZone"])?.is_some();
    let zones = world.hosted_zones.range(marker.clone().unwrap_or_default()..).map(|(_, zone)| zone);
    let mut zones = zones.filter(|zone| !only_private || zone.vpc.is_some());
    let page: Value = zones.by_ref().take(size).map(shown).collect();
    let next = zones.next().map(|zone| &zone.id);
    Ok(
        json!({"HostedZones": page, "Marker": marker, "IsTruncated": next.is_some(), "NextMarker": next, "MaxItems": size}),
    )
}

/// The start is a position, not a filter: the list runs on to the end of the zone.
fn list_records(world: &mut World, input: &Input) -> Result<Value> {
    let (zone, size) = (named(world, input)?, page_size(input, 300)?);
    let (name, kind, identifier) = (input.text("name"), input.text("type"), input.text("identifier"));
    ensure!(name.is_some() || kind.is_none(), INVALID, "a type needs a name");
    ensure!(kind.is_some() || identifier.is_none(), INVALID, "an identifier needs a name and a type");
    let name = name.map(|name| records::read_name(&name)).transpose()?;
    let start = (name.map(|name| reversed(&name)).unwrap_or_default(), kind.unwrap_or_default(), identifier);
    let mut rest = zone.records.iter().skip_while(|record| record.position() < start);
    let page: Value = rest.by_ref().take(size).map(records::shown).collect();
    let next = rest.next();
    Ok(json!({
        "ResourceRecordSets": page,
        "IsTruncated": next.is_some(),
        "NextRecordName": next.map(|record| records::escaped(&record.name)),
        "NextRecordType": next.map(|record| record.kind.as_str()),
        "NextRecordIdentifier": next.and_then(|record| record.set_identifier.as_ref()),
        "MaxItems": size,
    }))
}
