//! Hosted zones and their record sets.

use aws_sdk_route53::error::BuildError;
use aws_sdk_route53::types::{self as sdk, ChangeAction};
use berth_core::dns::marked_host;
use berth_core::model::{RecordData, RecordEdit, RecordSet, RecordType, ZoneId};

/// Route 53 adds a final dot, and writes a star as an octal escape.
pub(crate) fn name(shown: &str) -> String {
    shown.strip_suffix('.').unwrap_or(shown).replace("\\052", "*").to_ascii_lowercase()
}

pub(crate) fn zone_id(shown: &sdk::HostedZone) -> ZoneId {
    shown.id.trim_start_matches("/hostedzone/").into()
}

/// Absent for what has no bearing on an alias. The values of others' plain records are left out.
pub(crate) fn record_set(shown: &sdk::ResourceRecordSet) -> Option<RecordSet> {
    let (own_name, kind) = (name(&shown.name), RecordType::named(shown.r#type.as_str())?);
    if kind == RecordType::Txt && marked_host(&own_name).is_none() {
        return None;
    }
    let extras = [&shown.set_identifier, &shown.health_check_id, &shown.traffic_policy_instance_id];
    let data = match (kind, &shown.alias_target, shown.resource_records(), shown.ttl) {
        _ if extras.iter().any(|extra| extra.is_some()) => RecordData::Other,
        (RecordType::A | RecordType::Aaaa, Some(alias), ..) => RecordData::Alias {
            dns_name: name(&alias.dns_name),
            hosted_zone_id: alias.hosted_zone_id.as_str().into(),
            evaluate_health: alias.evaluate_target_health,
        },
        (RecordType::Txt, None, [only], Some(ttl)) => RecordData::Text { value: only.value.clone(), ttl },
        _ => RecordData::Other,
    };
    Some(RecordSet { name: own_name, kind, data })
}

/// Never `UPSERT`, which would overwrite whatever is there by now.
pub(crate) fn batch(edits: &[RecordEdit]) -> Result<sdk::ChangeBatch, BuildError> {
    let mut batch = sdk::ChangeBatch::builder();
    for edit in edits {
        for (action, sets) in [(ChangeAction::Delete, &edit.delete), (ChangeAction::Create, &edit.create)] {
            for set in sets {
                let change = sdk::Change::builder().action(action.clone()).resource_record_set(written(set)?);
                batch = batch.changes(change.build()?);
            }
        }
    }
    batch.build()
}

fn written(set: &RecordSet) -> Result<sdk::ResourceRecordSet, BuildError> {
    let bare = sdk::ResourceRecordSet::builder().name(format!("{}.", set.name)).r#type(set.kind.as_str().into());
    let whole = match &set.data {
        RecordData::Alias { dns_name, hosted_zone_id, evaluate_health } => {
            let alias = sdk::AliasTarget::builder().dns_name(format!("{dns_name}."));
            let alias = alias.hosted_zone_id(hosted_zone_id.as_str()).evaluate_target_health(*evaluate_health);
            bare.alias_target(alias.build()?)
        }
        RecordData::Text { value, ttl } => {
            bare.ttl(*ttl).resource_records(sdk::ResourceRecord::builder().value(value).build()?)
        }
        RecordData::Other => return Err(BuildError::missing_field("resource_records", "the record is not Berth's")),
    };
    whole.build()
}
