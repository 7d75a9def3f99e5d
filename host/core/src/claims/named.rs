//! Looks up what settings name in AWS. Records hold only ids and ARNs, so that two spellings of one thing agree, and
//! so that what is being served depends on no list.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Problem;
use crate::model::tags::CLUSTER_PREFIX;
use crate::model::{
    ByName, Known, LoadBalancerType, Lookups, MAX_SECURITY_GROUPS, MutualTls, Nameable, Pairs, Settings, Snapshot,
    VpcSubnet, setting, tags,
};
use crate::text::{list, quote};

/// Replaces each name in `settings`, and notes in `lookups` which lists that takes.
pub(crate) fn resolve(
    snapshot: &Snapshot,
    kind: LoadBalancerType,
    settings: &mut Settings,
    lookups: &mut Lookups,
) -> Result<(), Problem> {
    let mut finder = Finder { snapshot, lookups, least_zones: if kind == LoadBalancerType::Network { 1 } else { 2 } };
    let mut found = Settings::new();
    // Every list is asked for at once, whichever fails.
    let mut first_problem = None;
    for name in settings.keys() {
        match finder.setting(settings, name) {
            Ok(value) => found.extend(value.map(|value| (name.clone(), value))),
            Err(Problem { reason, message }) => {
                first_problem.get_or_insert(Problem::new(reason, format!("{name}: {message}")));
            }
        }
    }
    settings.extend(found);
    first_problem.map_or(Ok(()), Err)
}

struct Finder<'a> {
    snapshot: &'a Snapshot,
    lookups: &'a mut Lookups,
    least_zones: usize,
}

impl<'a> Finder<'a> {
    /// Gives nothing where the value stays as it is.
    fn setting(&mut self, settings: &Settings, name: &str) -> Result<Option<String>, Problem> {
        let extras = &self.snapshot.inventory.extras;
        match name.split(':').next().unwrap_or(name) {
            setting::SUBNETS => self.subnets(settings),
            setting::SECURITY_GROUPS => self.security_groups(settings),
            setting::WEB_ACL => match setting::web_acl(settings) {
                Some(named) => self.arn(Nameable::WebAcl, &extras.web_acls, named),
                None => Ok(None),
            },
            setting::MUTUAL_TLS => {
                let stated: MutualTls = settings[name].parse().map_err(invalid)?;
                let Some(named) = &stated.trust_store else { return Ok(None) };
                let arn = self.arn(Nameable::TrustStore, &extras.trust_stores, named)?;
                Ok(arn.map(|arn| MutualTls { trust_store: Some(arn), ..stated }.to_string()))
            }
            _ => Ok(None),
        }
    }

    /// Absent where a forecast takes the names on trust.
    fn list<T>(&mut self, kind: Nameable, listed: &'a Known<Arc<T>>) -> Result<Option<&'a T>, Problem> {
        self.lookups.lists.insert(kind);
        if self.snapshot.inventory.extras.assumed.contains(&kind) {
            return Ok(None);
        }
        let unknown = |why| Problem::new("WaitingForAWS", format!("{}s cannot be listed: {why}", kind.noun()));
        listed.get().map(|all| Some(&**all)).map_err(unknown)
    }

    fn missing(&mut self, kind: Nameable, place: &str, named: &str) -> Problem {
        self.lookups.awaited.insert(kind);
        Problem::new("NotFound", format!("the {place} has no {} {}", kind.noun(), quote(named)))
    }

    fn arn(&mut self, kind: Nameable, listed: &'a Known<Arc<ByName>>, named: &str) -> Result<Option<String>, Problem> {
        if named.starts_with("arn:") {
            return Ok(None);
        }
        let Some(all) = self.list(kind, listed)? else { return Ok(None) };
        all.get(named).map(|arn| Some(arn.to_string())).ok_or_else(|| self.missing(kind, "region", named))
    }

    fn subnets(&mut self, settings: &Settings) -> Result<Option<String>, Problem> {
        let items = || setting::items(settings, setting::SUBNETS);
        let Some(all) = self.list(Nameable::Subnet, &self.snapshot.inventory.extras.subnets)? else {
            return Ok(Some(Vec::from_iter(items().collect::<BTreeSet<_>>()).join(",")));
        };
        let mut chosen: BTreeMap<&str, &VpcSubnet> = BTreeMap::new();
        let filters: Vec<_> = items().filter_map(tag_filter).collect();
        if !filters.is_empty() {
            let all = all.iter().map(|(id, subnet)| (id.as_str(), subnet));
            chosen = by_tags(all, &filters, &self.snapshot.installation.cluster_id);
            if chosen.len() < 2 {
                self.lookups.awaited.insert(Nameable::Subnet);
                return Err(Problem::new("NotFound", "the VPC has no subnets with those tags in 2 or more zones"));
            }
        }
        for named in items().filter(|item| tag_filter(item).is_none()) {
            let fitting = all.iter().filter(|(id, subnet)| is_called(id.as_str(), &subnet.tags, named));
            let fitting: Vec<_> = fitting.map(|(id, subnet)| (id.as_str(), subnet)).collect();
            if fitting.is_empty() {
                return Err(self.missing(Nameable::Subnet, "VPC", named));
            }
            chosen.extend(fitting);
        }
        let mut zones = BTreeMap::new();
        for (id, subnet) in &chosen {
            if let Some(other) = zones.insert(&subnet.zone, id) {
                return Err(invalid(format!("{other} and {id} are both in {}; name one for each zone", subnet.zone)));
            }
            if setting::is_dual_stack(settings) && !subnet.has_ipv6 {
                self.lookups.awaited.insert(Nameable::Subnet);
                return Err(invalid(format!("{id} has no IPv6 range, which a dual-stack load balancer needs")));
            }
        }
        match zones.len() < self.least_zones {
            true => Err(invalid(format!("a load balancer needs subnets in {} or more zones", self.least_zones))),
            false => Ok(Some(chosen.into_keys().collect::<Vec<_>>().join(","))),
        }
    }

    /// No group of any installation can be named. The backend group is a pass to every node and pod that Berth has
    /// opened, and another load balancer's group would admit whomever that one's members choose, and could never be
    /// deleted.
    fn security_groups(&mut self, settings: &Settings) -> Result<Option<String>, Problem> {
        let all = self.list(Nameable::SecurityGroup, &self.snapshot.inventory.security_groups)?;
        let mut chosen = BTreeSet::new();
        for named in setting::items(settings, setting::SECURITY_GROUPS) {
            let Some(all) = all else {
                chosen.insert(named);
                continue;
            };
            let fitting = all.iter().filter(|(id, group)| is_called(id.as_str(), &group.tags, named));
            let (berths, others): (Vec<_>, Vec<_>) =
                fitting.partition(|(_, group)| group.tags.contains_key(tags::INSTALLATION));
            match (&others[..], berths.first()) {
                ([(id, _)], _) => drop(chosen.insert(id.as_str())),
                ([], Some((id, _))) => return Err(invalid(format!("{id} is managed by Berth, and cannot be named"))),
                ([], None) => return Err(self.missing(Nameable::SecurityGroup, "VPC", named)),
                // Taking them all would let whoever can tag a group open the load balancer.
                (several, _) => {
                    let ids = list(several.iter().map(|(id, _)| id));
                    return Err(invalid(format!("several are called {} ({ids}); give an id", quote(named))));
                }
            }
        }
        let room = MAX_SECURITY_GROUPS - usize::from(setting::manages_backend_rules(settings));
        match chosen.len() > room {
            true => Err(invalid(format!("it names {}, and the load balancer has room for {room}", chosen.len()))),
            false => Ok(Some(chosen.into_iter().collect::<Vec<_>>().join(","))),
        }
    }
}

fn tag_filter(item: &str) -> Option<(&str, &str)> {
    item.strip_prefix(setting::BY_TAG)?.split_once('=')
}

/// One for each zone, of those that have each key with one of its values.
fn by_tags<'a>(
    all: impl Iterator<Item = (&'a str, &'a VpcSubnet)>,
    filters: &[(&str, &str)],
    cluster_id: &str,
) -> BTreeMap<&'a str, &'a VpcSubnet> {
    let has = |tags: &Pairs, key: &str| {
        tags.get(key).is_some_and(|own| filters.contains(&(key, own.as_str())) || filters.contains(&(key, "*")))
    };
    let is_own = |tags: &Pairs| tags.contains_key(&format!("{CLUSTER_PREFIX}{cluster_id}"));
    let is_free = |tags: &Pairs| is_own(tags) || !tags.keys().any(|key| key.starts_with(CLUSTER_PREFIX));
    let mut fitting: Vec<_> =
        all.filter(|(_, it)| is_free(&it.tags) && filters.iter().all(|(key, _)| has(&it.tags, key))).collect();
    fitting.sort_by_key(|&(id, subnet)| (&subnet.zone, !is_own(&subnet.tags), id));
    fitting.dedup_by(|(_, one), (_, other)| one.zone == other.zone);
    fitting.into_iter().collect()
}

/// What looks like an id is never taken for a name.
pub(super) fn is_called(id: &str, tags: &Pairs, named: &str) -> bool {
    let is_id = setting::is_id(named, "subnet-") || setting::is_id(named, "sg-");
    id == named || (!is_id && tags.get("Name").is_some_and(|name| name == named))
}

fn invalid(message: impl Into<String>) -> Problem {
    Problem::new("Invalid", message)
}
