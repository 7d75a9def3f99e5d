//! Says how a claim's records in Route 53 stand.

use std::collections::BTreeSet;

use super::Pass;
use super::conditions::Conditions;
use crate::dns::Verdict;
use crate::model::{ClaimId, condition};
use crate::text::some;

impl Pass {
    pub(super) fn report_on_records(&self, id: &ClaimId, conditions: &mut Conditions) {
        let Some(verdicts) = &self.dns_verdicts else {
            conditions.keep(condition::DNS_READY);
            return;
        };
        let Some((worst, all)) = verdicts.get(id).and_then(|all| Some((all.last()?, all))) else { return };
        let hosts = all.iter().filter_map(|it| if let Verdict::InPlace(host) = it { Some(host) } else { None });
        let hosts: Vec<_> = hosts.collect();
        match worst {
            Verdict::Conflict(_) => {
                conditions.set(condition::DNS_READY, false, "RecordConflict", &faults(all).join("; "))
            }
            Verdict::Failing(_) => {
                conditions.set(condition::DNS_READY, false, "RecordFailing", &faults(all).join("; "))
            }
            Verdict::Pending => conditions.set(condition::DNS_READY, false, "Pending", ""),
            _ if hosts.is_empty() => conditions.set(condition::DNS_READY, false, "NoZone", &some(zoneless(all))),
            _ => {
                let kept = format!("Route 53 has the records of {}", some(hosts));
                let parts: Vec<_> = [kept, some(zoneless(all))].into_iter().filter(|part| !part.is_empty()).collect();
                conditions.set(condition::DNS_READY, true, "RecordsInPlace", &parts.join("; "));
            }
        }
    }
}

/// The worst first.
pub(crate) fn faults(all: &BTreeSet<Verdict>) -> Vec<&str> {
    let faults = all.iter().rev().filter_map(|verdict| match verdict {
        Verdict::Failing(why) | Verdict::Conflict(why) => Some(why.as_str()),
        _ => None,
    });
    faults.collect()
}

pub(crate) fn zoneless(all: &BTreeSet<Verdict>) -> impl Iterator<Item = &str> {
    all.iter().filter_map(|verdict| if let Verdict::NoZone(why) = verdict { Some(why.as_str()) } else { None })
}
