//! Checks a policy's answers. Each error reads on from "the policy ".

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{GroupRequest, Grouping, RawGroup, RawPairs, RawRefusal};
use crate::annotations;
use crate::claims::{self, Problem};
use crate::model::{ClaimId, GroupKey, LoadBalancerType, Overflow, Pairs, Settings, Time, tags};
use crate::text::{line, quote, some};

pub(crate) const MAX_NAME_LENGTH: usize = 32;
const MAX_KEY_BYTES: usize = 256;
const MAX_NOTE_BYTES: usize = 256;
const MAX_PREFIX_LENGTH: usize = 15;
/// AWS allows 50. The rest is for Berth's own and for other people's.
const MAX_TAGS: usize = 35;
pub(super) const MAX_REASON_LENGTH: usize = 500;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Decisions {
    /// By key.
    pub groups: Vec<Group>,
    pub verdicts: BTreeMap<ClaimId, Verdict>,
    pub notes: BTreeMap<ClaimId, String>,
    pub ask_again_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// An index into [`Decisions::groups`].
    Member(usize),
    Refuse(Problem),
    Evict(Problem),
    /// The policy's decision about it does not count, and its record stands in.
    Void(Problem),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Group {
    pub key: GroupKey,
    pub members: Vec<ClaimId>,
    pub overflow: Overflow,
    pub tags: Pairs,
    pub resource_prefix: String,
    /// For its Application Load Balancers.
    pub overrides: Settings,
    pub network_overrides: Settings,
    /// As the policy gave it, for when it is asked for a name.
    pub raw: Arc<RawGroup>,
}

impl Group {
    pub fn overrides_on(&self, load_balancer_type: LoadBalancerType) -> &Settings {
        match load_balancer_type {
            LoadBalancerType::Application => &self.overrides,
            LoadBalancerType::Network => &self.network_overrides,
        }
    }
}

/// A fault in one group or refusal voids that decision. A fault in who stands where voids the whole answer.
pub(crate) fn grouping(request: &GroupRequest, mut answer: Grouping) -> Result<Decisions, String> {
    no_extra(&answer.extra)?;
    let shown: BTreeMap<&str, &ClaimId> = request.claims.iter().map(|claim| (claim.id.as_str(), &claim.id)).collect();
    check_membership(&shown, &answer)?;
    answer.groups.sort_by(|a, b| a.key.cmp(&b.key));
    if let Some(pair) = answer.groups.windows(2).find(|pair| pair[0].key == pair[1].key) {
        return Err(format!("gave two groups the key {}", quote(&pair[0].key)));
    }

    let mut decisions = Decisions { ask_again_at: answer.ask_again_at, ..Decisions::default() };
    for raw in answer.groups.into_iter().filter(|raw| !raw.members.is_empty()) {
        let members: Vec<ClaimId> = raw.members.iter().map(|id| shown[id.as_str()].clone()).collect();
        let verdict = match group(&raw, members.clone()) {
            Ok(group) => {
                decisions.groups.push(group);
                Verdict::Member(decisions.groups.len() - 1)
            }
            Err(cause) => void(format!("{cause} in the group {}", quote(&raw.key))),
        };
        decisions.verdicts.extend(members.into_iter().map(|id| (id, verdict.clone())));
    }
    for raw in &answer.refusals {
        decisions.verdicts.insert(shown[raw.claim.as_str()].clone(), refusal(raw).unwrap_or_else(void));
    }
    for (id, note) in answer.notes {
        let id = *shown.get(id.as_str()).ok_or_else(|| format!("left a note on the unknown claim {}", quote(&id)))?;
        if note.len() > MAX_NOTE_BYTES || note.contains(char::is_control) {
            return Err(format!("left a note on {id} that is over {MAX_NOTE_BYTES} bytes or has a control character"));
        }
        decisions.notes.insert(id.clone(), note);
    }
    Ok(decisions)
}

fn void(cause: String) -> Verdict {
    Verdict::Void(Problem::new("WaitingForPolicy", format!("the policy {cause}")))
}

fn check_membership(shown: &BTreeMap<&str, &ClaimId>, answer: &Grouping) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    let grouped = answer.groups.iter().flat_map(|group| &group.members);
    for id in grouped.chain(answer.refusals.iter().map(|refusal| &refusal.claim)) {
        if !shown.contains_key(id.as_str()) {
            return Err(format!("named the unknown claim {}", quote(id)));
        }
        if !seen.insert(id.as_str()) {
            return Err(format!("answered twice for {id}"));
        }
    }
    match seen.len() == shown.len() {
        true => Ok(()),
        false => Err(format!("left out {}", some(shown.keys().filter(|id| !seen.contains(*id))))),
    }
}

fn group(raw: &RawGroup, members: Vec<ClaimId>) -> Result<Group, String> {
    no_extra(&raw.extra)?;
    if raw.key.is_empty() || raw.key.len() > MAX_KEY_BYTES || raw.key.contains(char::is_control) {
        return Err(format!("gave a key that is empty, over {MAX_KEY_BYTES} bytes or has a control character"));
    }
    let overflow = raw.overflow.parse().map_err(|_| format!("gave the unknown overflow {}", quote(&raw.overflow)))?;
    let prefix = raw.resource_prefix.as_deref().unwrap_or("berth");
    if !is_name(prefix, MAX_PREFIX_LENGTH) || prefix.contains("--") || format!("{prefix}-").starts_with("sg-") {
        return Err(format!(
            "gave the prefix {}, which is not 1 to {MAX_PREFIX_LENGTH} of A-Za-z0-9 with single dashes between, or \
             starts with sg-,",
            quote(prefix)
        ));
    }
    let overrides = annotations::read_overrides(&pairs(&raw.annotations)?);
    let overrides = overrides
        .and_then(|both| claims::check_alone(&both[0], false).and(claims::check_alone(&both[1], true)).map(|()| both));
    let [overrides, network_overrides] =
        overrides.map_err(|cause| format!("gave an override that cannot be used ({cause})"))?;
    Ok(Group {
        key: raw.key.as_str().into(),
        members,
        overflow,
        tags: group_tags(&raw.tags)?,
        resource_prefix: prefix.to_owned(),
        overrides,
        network_overrides,
        raw: Arc::new(raw.clone()),
    })
}

fn group_tags(raw: &RawPairs) -> Result<Pairs, String> {
    if raw.len() > MAX_TAGS {
        return Err(format!("gave more than {MAX_TAGS} tags"));
    }
    for (key, value) in raw {
        if key.to_ascii_lowercase().starts_with("aws:") || tags::is_berths(key) {
            return Err(format!("gave the reserved tag {}", quote(key)));
        }
        let legal = |text: &str, limit| text.len() <= limit && text.trim() == text && text.chars().all(tags::is_legal);
        if key.is_empty() || !legal(key, 127) || !legal(value, tags::MAX_VALUE_LENGTH) {
            return Err(format!("gave the tag {}={}, which AWS does not allow,", quote(key), quote(value)));
        }
    }
    pairs(raw)
}

fn refusal(raw: &RawRefusal) -> Result<Verdict, String> {
    no_extra(&raw.extra)?;
    let reason = line(&raw.reason, MAX_REASON_LENGTH);
    match raw.verdict.as_str() {
        "refuse" => Ok(Verdict::Refuse(Problem::new("RefusedByPolicy", format!("the policy refuses it: {reason}")))),
        "evict" => Ok(Verdict::Evict(Problem::new("Evicted", format!("the policy evicts it: {reason}")))),
        other => Err(format!("gave the unknown verdict {}", quote(other))),
    }
}

fn pairs(raw: &RawPairs) -> Result<Pairs, String> {
    let mut pairs = BTreeMap::new();
    match raw.iter().find(|(key, value)| pairs.insert(key.clone(), value.clone()).is_some()) {
        Some((key, _)) => Err(format!("gave the key {} twice", quote(key))),
        None => Ok(pairs.into()),
    }
}

pub(crate) fn no_extra(extra: &RawPairs) -> Result<(), String> {
    extra.first().map_or(Ok(()), |(key, _)| Err(format!("gave the unknown output key {}", quote(key))))
}

fn is_name(name: &str, limit: usize) -> bool {
    (1..=limit).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        && !name.starts_with('-')
        && !name.ends_with('-')
}

/// Whether AWS allows a load balancer this name.
pub fn check_name(name: &str) -> Result<(), String> {
    match is_name(name, MAX_NAME_LENGTH) && !name.to_ascii_lowercase().starts_with("internal-") {
        true => Ok(()),
        false => Err(format!(
            "{} is not 1 to {MAX_NAME_LENGTH} of A-Za-z0-9- with no dash at either end and no internal- in front",
            quote(name)
        )),
    }
}
