//! Batches of changes, which are applied in order to a copy of the zone, so that all take effect or none.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::*;
use crate::api::wire::iso_date;

const MOST_RECORDS: usize = 1000;
const MOST_CHARACTERS: usize = 32_000;

pub(super) fn change(world: &mut World, input: &Input) -> Result<Value> {
    let mut zone = named(world, input)?.clone();
    let read = |change: &Input| {
        let action =
            change.one_of("Action", &["CREATE", "DELETE", "UPSERT"])?.ok_or_else(|| change.missing("Action"))?;
        let record = change.nested("ResourceRecordSet").ok_or_else(|| change.missing("ResourceRecordSet"))?;
        Ok((action, records::read(&record)?))
    };
    let changes: Vec<_> = input.items("ChangeBatch.Changes").iter().map(read).collect::<Result<_>>()?;
    let comment = input.text("ChangeBatch.Comment");
    input.finish()?;
    ensure!(!changes.is_empty(), INVALID, "Changes must have at least one member");
    ensure!(comment.as_ref().is_none_or(|text| text.len() <= 256), INVALID, "the comment is too long");
    check_size(&changes)?;

    let (mut seen, before) = (BTreeSet::new(), zone.records.len());
    for (action, record) in changes {
        records::check(&record)?;
        let within = is_within(&record.name, &zone.name);
        ensure!(within, INVALID_BATCH, "RRSet with DNS name {}. is not permitted in zone {}.", record.name, zone.name);
        let fresh = seen.insert((action == "DELETE", record.position()));
        ensure!(fresh, INVALID_BATCH, "The request contains an invalid set of changes for {}", told(&record));
        match action.as_str() {
            "DELETE" => delete(&mut zone, &record)?,
            _ => put(world, &mut zone, record, action == "UPSERT")?,
        }
    }
    let most = world.config.quotas.records_per_hosted_zone;
    ensure!(zone.records.len() <= most.max(before), INVALID_BATCH, "a zone can have at most {most} records");
    world.hosted_zones.insert(zone.id.clone(), zone);

    let id = format!("C0{}", world.hex(18).to_ascii_uppercase());
    world.record_changes.insert(id.clone(), world.date());
    let mut reply = shown(world, &id, "PENDING");
    reply["ChangeInfo"]["Comment"] = comment.into();
    Ok(reply)
}

pub(super) fn get(world: &mut World, input: &Input) -> Result<Value> {
    let id = input.required("Id")?;
    ensure!(world.record_changes.contains_key(&id), "NoSuchChange", "Could not find resource with ID: {id}");
    Ok(shown(world, &id, "INSYNC"))
}

fn shown(world: &World, id: &str, status: &str) -> Value {
    let submitted = iso_date(world.record_changes[id]);
    json!({"ChangeInfo": {"Id": format!("/change/{id}"), "Status": status, "SubmittedAt": submitted}})
}

fn told(record: &RecordSet) -> String {
    format!("resource record set [name='{}', type='{}']", records::escaped(&record.name), record.kind)
}

/// An alias counts as one record, and an UPSERT twice.
fn check_size(changes: &[(String, RecordSet)]) -> Result<()> {
    let total = |cost: fn(&RecordSet) -> usize| -> usize {
        changes.iter().map(|(action, record)| cost(record) * if action == "UPSERT" { 2 } else { 1 }).sum()
    };
    let fits = total(|record| record.values.len().max(1)) <= MOST_RECORDS;
    ensure!(fits, INVALID_BATCH, "Number of records limit of {MOST_RECORDS} exceeded.");
    let fits = total(|record| record.values.iter().map(String::len).sum()) <= MOST_CHARACTERS;
    ensure!(fits, INVALID_BATCH, "RDATA character limit of {MOST_CHARACTERS} exceeded.");
    Ok(())
}

fn delete(zone: &mut HostedZone, record: &RecordSet) -> Result<()> {
    let Ok(index) = zone.records.binary_search_by_key(&record.position(), RecordSet::position) else {
        return Err(ApiError::new(INVALID_BATCH, format!("Tried to delete {} but it was not found", told(record))));
    };
    let sorted = |record: &RecordSet| {
        let mut record = record.clone();
        record.values.sort();
        record
    };
    let same = sorted(&zone.records.remove(index)) == sorted(record);
    ensure!(same, INVALID_BATCH, "Tried to delete {} but the values provided do not match", told(record));
    ensure!(!zone.needs(record), INVALID_BATCH, "A HostedZone must contain its own NS and SOA records");
    Ok(())
}

fn put(world: &World, zone: &mut HostedZone, record: RecordSet, may_replace: bool) -> Result<()> {
    let is_cname = record.kind == RecordType::Cname;
    ensure!(!is_cname || record.name != zone.name, INVALID_BATCH, "{} is not permitted at apex", told(&record));
    for other in zone.records.iter().filter(|other| other.name == record.name) {
        let clash = is_cname != (other.kind == RecordType::Cname);
        ensure!(!clash, INVALID_BATCH, "{} is not permitted as it conflicts with {}", told(&record), told(other));
        if other.kind == record.kind {
            let alike = other.weight.is_some() == record.weight.is_some();
            ensure!(alike, INVALID_BATCH, "{} cannot be both weighted and not", told(&record));
            let free = may_replace || other.set_identifier != record.set_identifier;
            ensure!(free, INVALID_BATCH, "Tried to create {} but it already exists", told(&record));
        }
    }
    if let Some(alias) = &record.alias {
        check_alias(world, zone, record.kind, alias)?;
    }
    zone.put(record);
    Ok(())
}

fn check_alias(world: &World, zone: &HostedZone, kind: RecordType, alias: &Alias) -> Result<()> {
    let Alias { dns_name, hosted_zone, .. } = alias;
    let tried = format!("Tried to create an alias that targets {dns_name}., type {kind} in zone {hosted_zone}, but");
    let found = match world.load_balancer_named(dns_name) {
        Some(lb) => {
            let within = lb.hosted_zone == *hosted_zone;
            ensure!(within, INVALID_BATCH, "{tried} the alias target name does not lie within the target zone");
            matches!(kind, RecordType::A | RecordType::Aaaa)
        }
        None => *hosted_zone == zone.id && zone.records.iter().any(|it| it.name == *dns_name && it.kind == kind),
    };
    ensure!(found, INVALID_BATCH, "{tried} that target was not found");
    Ok(())
}
