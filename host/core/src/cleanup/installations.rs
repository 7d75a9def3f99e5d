//! Which installations have left their mark in a region.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Survey, resource};
use crate::model::{Pairs, tags};

/// In the JSON of `berth cleanup`: a field can be added, and none can be renamed or dropped.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InstallationReport {
    pub id: String,
    /// From the tags of its load balancers.
    pub cluster_ids: BTreeSet<String>,
    /// How many it has of each kind.
    pub resources: BTreeMap<&'static str, usize>,
}

pub fn installations(survey: &Survey) -> Vec<InstallationReport> {
    fn owner(tags: &Pairs) -> Option<&str> {
        tags.get(tags::INSTALLATION).map(String::as_str)
    }
    let mut marks: Vec<(Option<&str>, &'static str)> = Vec::new();
    marks.extend(survey.load_balancers().map(|one| (owner(&one.tags), resource::LOAD_BALANCER)));
    marks.extend(survey.target_groups.values().map(|one| (owner(&one.tags), resource::TARGET_GROUP)));
    marks.extend(survey.certificates.values().map(|one| (owner(&one.tags), resource::CERTIFICATE)));
    marks.extend(survey.zones.values().flat_map(crate::dns::owners).map(|id| (Some(id), resource::DNS_RECORDS)));
    let attached = survey.attachments.iter().flatten().flat_map(|(_, all)| all);
    let attached = attached.filter_map(|arn| survey.target_groups.get(arn));
    marks.extend(attached.map(|one| (owner(&one.tags), resource::ATTACHMENT)));
    for group in survey.security_groups.values() {
        let own = owner(&group.found.tags);
        marks.push((own, resource::SECURITY_GROUP));
        let authors = group.descriptions.iter().map(|description| tags::rule_author(description));
        marks.extend(authors.filter(|author| *author != own).map(|author| (author, resource::RULE)));
    }

    let mut all: BTreeMap<&str, InstallationReport> = BTreeMap::new();
    for (id, kind) in marks.into_iter().filter_map(|(id, kind)| Some((id?, kind))) {
        *all.entry(id).or_default().resources.entry(kind).or_default() += 1;
    }
    for (id, one) in survey.load_balancers().filter_map(|one| Some((owner(&one.tags)?, one))) {
        all.entry(id).or_default().cluster_ids.extend(one.tags.get(tags::CLUSTER_ID).cloned());
    }
    all.into_iter().map(|(id, report)| InstallationReport { id: id.to_owned(), ..report }).collect()
}
