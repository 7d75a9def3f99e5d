//! Sends one batch of record changes to Route 53.

use std::sync::Arc;

use berth_core::model::{NOT_READ_YET, RecordEdit, ZoneId};

use crate::account::Account;
use crate::failure::{Cause, Failure, Result};
use crate::shapes::route53;

const CALL: &str = "ChangeResourceRecordSets";

/// The last is how the SDK shows `InvalidChangeBatch` when that comes in a document of its own.
const BAD_BATCH: &[&str] = &["InvalidChangeBatch", "InvalidInput", "HTTP 400"];

impl Account {
    pub(super) async fn change_records(&self, id: &ZoneId, edits: &[RecordEdit]) -> Result<()> {
        let batch = route53::batch(edits);
        let batch = batch.map_err(|error| Failure::new(CALL, Cause::Refused, "BadRecord", error.to_string()))?;
        let request = self.aws.sdk.route53.change_resource_record_sets().hosted_zone_id(id.as_str());
        let _turn = self.turn_at(id).await;
        let Err(failure) = self.aws.send(request.change_batch(batch)).await else {
            self.state().edit_zones(|all| all.apply(id, edits));
            return Ok(());
        };
        // Someone may have changed a record since it was read.
        let is_bad = BAD_BATCH.contains(&failure.code.as_str());
        if is_bad || failure.leaves_doubt() {
            self.state().edit_zones(|all| {
                if let Some(zone) = all.zones.get_mut(id) {
                    Arc::make_mut(zone).doubt = Some(NOT_READ_YET.to_owned());
                }
            });
        }
        // IAM can deny single names, and then a part of the batch would pass.
        let is_partly_denied = failure.code == "AccessDenied" && edits.len() > 1;
        Err(Failure { rejected: is_bad || is_partly_denied, ..failure })
    }
}
