//! Chooses the cluster id, the security group and the subnets from what EC2 shows.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::tags::CLUSTER_PREFIX;
use crate::model::{Inventory, Known, Pairs, Scheme, SecurityGroupId, SubnetId, tags};
use crate::text::list;

pub const AUTO_SCALING_GROUP_TAG: &str = "aws:autoscaling:groupName";
/// The tag of the security group that a cluster's CloudFormation stack made for its load balancers.
pub const SECURITY_GROUP_TAG: (&str, &str) = ("aws:cloudformation:logical-id", "IngressLoadBalancerSecurityGroup");

const STACK_TAG: &str = "aws:cloudformation:stack-name";
const PUBLIC_ROLE: &str = "kubernetes.io/role/elb";
const INTERNAL_ROLE: &str = "kubernetes.io/role/internal-elb";
const FEWEST_ZONES: usize = 2;
pub(crate) const FEWEST_FREE_ADDRESSES: usize = 8;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("this instance has neither the tag ClusterID nor a tag {CLUSTER_PREFIX}<id>; set --cluster-id")]
    NoClusterId,
    #[error("this instance is tagged for several clusters ({}); set --cluster-id", list(.0))]
    SeveralClusterIds(Vec<String>),
    #[error("several security groups are tagged {tagged} ({}); set --security-group", list(.groups))]
    SeveralSecurityGroups { tagged: String, groups: Vec<SecurityGroupId> },
    #[error("--subnet {0}: the cluster's VPC has no such subnet; name one that it has, or leave the flag out")]
    UnknownSubnet(SubnetId),
    #[error("--subnet: a load balancer needs subnets in {FEWEST_ZONES} or more zones; name one in another zone")]
    TooFewZones,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subnet {
    pub id: SubnetId,
    pub zone: String,
    /// It is in a Local Zone, a Wavelength Zone or an Outpost, which cannot be mixed with ordinary zones.
    pub at_the_edge: bool,
    pub free_addresses: usize,
    /// Its route table leads to an internet gateway.
    pub public: bool,
    pub tags: Pairs,
}

/// The cluster that an instance with these tags belongs to.
pub fn cluster_id(instance: &Pairs) -> Result<String, Error> {
    if let Some(id) = instance.get(tags::CLUSTER_ID).filter(|id| !id.is_empty()) {
        return Ok(id.clone());
    }
    let owned = clusters(instance).any(|(_, value)| value == "owned");
    let candidates = clusters(instance).filter(|(_, value)| !owned || *value == "owned");
    let mut ids: Vec<_> = candidates.map(|(id, _)| id.to_owned()).collect();
    if ids.len() > 1 { Err(Error::SeveralClusterIds(ids)) } else { ids.pop().ok_or(Error::NoClusterId) }
}

pub fn carries_cluster_tag(resource: &Pairs, cluster_id: &str) -> bool {
    resource.get(tags::CLUSTER_ID).is_some_and(|id| id == cluster_id)
        || clusters(resource).any(|(id, _)| id == cluster_id)
}

fn clusters(resource: &Pairs) -> impl Iterator<Item = (&str, &str)> {
    let all = resource.iter().filter_map(|(key, value)| Some((key.strip_prefix(CLUSTER_PREFIX)?, value.as_str())));
    all.filter(|(id, _)| !id.is_empty())
}

/// The pairs of tags by which the security group is looked for, the preferred first: that of the instance's stack,
/// and then the one that Zalando's controller would use.
pub fn security_group_tags(instance: &Pairs, cluster_id: &str) -> Vec<Pairs> {
    let pairs = |tags: [(&str, &str); 2]| Pairs::from(tags.map(|(key, value)| (key.to_owned(), value.to_owned())));
    let names = ["Name", STACK_TAG].iter().filter_map(|key| instance.get(*key));
    let zalandos = pairs([tags::APPLICATION, (&format!("{CLUSTER_PREFIX}{cluster_id}"), "owned")]);
    names.map(|name| pairs([SECURITY_GROUP_TAG, ("Name", name)])).chain([zalandos]).collect()
}

pub fn spell_tags(tags: &Pairs) -> String {
    tags.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" and ")
}

/// Picks the group that has the first of [`security_group_tags`] that any has.
pub fn security_group(
    sought: &[Pairs],
    groups: &BTreeMap<SecurityGroupId, Pairs>,
) -> Result<Option<SecurityGroupId>, Error> {
    for wanted in sought {
        let fits = |tags: &Pairs| wanted.iter().all(|(key, value)| tags.get(key) == Some(value));
        let mut groups: Vec<_> = groups.iter().filter(|(_, tags)| fits(tags)).map(|(id, _)| id.clone()).collect();
        match groups.len() {
            0 => {}
            1 => return Ok(groups.pop()),
            _ => return Err(Error::SeveralSecurityGroups { tagged: spell_tags(wanted), groups }),
        }
    }
    Ok(None)
}

/// The group with [`SECURITY_GROUP_TAG`] that our load balancers have. It stands in where the controller now runs on
/// an instance whose tags lead to none, since a managed one in its place would admit everybody.
pub fn security_group_in_use(inventory: &Inventory) -> Option<&SecurityGroupId> {
    let (groups, (key, value)) = (inventory.security_groups.get().ok()?, SECURITY_GROUP_TAG);
    let load_balancers = inventory.holdings.values().filter_map(|holdings| holdings.load_balancer.as_ref());
    let mut attached = load_balancers.flat_map(|one| &one.security_groups);
    attached.find(|id| groups.get(*id).and_then(|group| group.tags.get(key)).is_some_and(|own| own == value))
}

/// Whether [`subnets`] gives the same for both schemes whatever the route tables say.
pub fn needs_no_routes(all: &[Subnet], named: &[SubnetId], cluster_id: &str) -> bool {
    let pool: Vec<_> = all.iter().filter(|subnet| named.is_empty() || named.contains(&subnet.id)).collect();
    let serve_both = !named.is_empty() && one_per_zone(pool.clone(), cluster_id).len() == pool.len();
    serve_both || [PUBLIC_ROLE, INTERNAL_ROLE].iter().all(|role| pool.iter().any(|subnet| has_role(subnet, role)))
}

fn has_role(subnet: &Subnet, role: &str) -> bool {
    subnet.tags.get(role).is_some_and(|value| value == "1" || value.is_empty())
}

/// One subnet per zone for load balancers of this scheme, out of all in the VPC.
///
/// Subnets that are `named` serve both schemes if no two share a zone. Otherwise they are sorted as any others are.
pub fn subnets(
    all: &[Subnet],
    named: &[SubnetId],
    scheme: Scheme,
    cluster_id: &str,
) -> Result<Known<Vec<SubnetId>>, Error> {
    if named.is_empty() {
        return Ok(choose(all.iter().collect(), scheme, cluster_id, |subnet| is_usable(subnet, cluster_id)));
    }
    let find = |id: &SubnetId| all.iter().find(|own| own.id == *id).ok_or_else(|| Error::UnknownSubnet(id.clone()));
    let named: Vec<_> = BTreeSet::from_iter(named).into_iter().map(find).collect::<Result<_, _>>()?;
    let zoned = one_per_zone(named.clone(), cluster_id);
    match zoned.len() {
        zones if zones < FEWEST_ZONES => Err(Error::TooFewZones),
        zones if zones == named.len() => Ok(Known::Known(zoned)),
        _ => Ok(choose(named, scheme, cluster_id, |_| true)),
    }
}

fn is_usable(subnet: &Subnet, cluster_id: &str) -> bool {
    let anothers = clusters(&subnet.tags).next().is_some() && !carries_cluster_tag(&subnet.tags, cluster_id);
    !anothers && !subnet.at_the_edge && subnet.free_addresses >= FEWEST_FREE_ADDRESSES
}

fn choose(
    mut pool: Vec<&Subnet>,
    scheme: Scheme,
    cluster_id: &str,
    usable: impl Fn(&Subnet) -> bool,
) -> Known<Vec<SubnetId>> {
    let (role, public, route) = match scheme {
        Scheme::InternetFacing => (PUBLIC_ROLE, true, "with"),
        Scheme::Internal => (INTERNAL_ROLE, false, "without"),
    };
    let looked_for = if pool.iter().any(|subnet| has_role(subnet, role)) {
        pool.retain(|subnet| has_role(subnet, role));
        format!("subnets tagged {role}")
    } else {
        pool.retain(|subnet| subnet.public == public);
        format!("subnets tagged {role}, then for those {route} a route to an internet gateway")
    };
    let (pool, unusable): (Vec<_>, Vec<_>) = pool.into_iter().partition(|subnet| usable(subnet));
    let chosen = one_per_zone(pool, cluster_id);
    if chosen.len() >= FEWEST_ZONES {
        return Known::Known(chosen);
    }
    let mut reason = format!(
        "an {scheme} load balancer needs subnets in {FEWEST_ZONES} zones; looked for {looked_for}, and found {}",
        if chosen.is_empty() { "none".to_owned() } else { format!("only {}", list(&chosen)) }
    );
    if !unusable.is_empty() {
        reason += &format!(
            " (left out as another cluster's, outside the ordinary zones, or with under {FEWEST_FREE_ADDRESSES} free \
             addresses: {})",
            list(unusable.iter().map(|subnet| &subnet.id))
        );
    }
    Known::Unknown(reason + "; tag more subnets or set --subnet, and restart Berth")
}

/// In each zone this cluster's tag wins, then the lowest id.
fn one_per_zone(mut pool: Vec<&Subnet>, cluster_id: &str) -> Vec<SubnetId> {
    pool.sort_by_key(|subnet| (&subnet.zone, !carries_cluster_tag(&subnet.tags, cluster_id), &subnet.id));
    pool.dedup_by_key(|subnet| &subnet.zone);
    pool.into_iter().map(|subnet| subnet.id.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROLE: (&str, &str) = ("kubernetes.io/role/elb", "1");

    fn pairs(tags: &[(&str, &str)]) -> Pairs {
        tags.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    /// The first letter of the id is the zone.
    fn subnet(id: &str, public: bool, tags: &[(&str, &str)]) -> Subnet {
        Subnet { id: id.into(), zone: id[..1].into(), free_addresses: 8, public, tags: pairs(tags), at_the_edge: false }
    }

    fn chosen(all: &[Subnet], named: &[&str], scheme: Scheme) -> Result<String, Error> {
        let named: Vec<_> = named.iter().map(|id| SubnetId::from(*id)).collect();
        Ok(subnets(all, &named, scheme, "own")?.get().map_or_else(str::to_owned, list))
    }

    #[test]
    fn the_cluster_id_must_be_unambiguous() {
        let (a, b) = ("kubernetes.io/cluster/a", "kubernetes.io/cluster/b");
        assert_eq!(cluster_id(&pairs(&[("ClusterID", "c"), (a, "owned")])), Ok("c".into()));
        assert_eq!(cluster_id(&pairs(&[(a, "shared"), (b, "owned")])), Ok("b".into()));
        assert_eq!(cluster_id(&pairs(&[("ClusterID", "")])), Err(Error::NoClusterId));
        assert!(matches!(cluster_id(&pairs(&[(a, "owned"), (b, "owned")])), Err(Error::SeveralClusterIds(_))));
    }

    #[test]
    fn the_instances_name_beats_its_stacks_and_that_beats_zalandos_tags() {
        let group = |id: &str, name| (id.into(), pairs(&[SECURITY_GROUP_TAG, ("Name", name)]));
        let instance = pairs(&[("Name", "node"), (STACK_TAG, "stack")]);
        let sought = security_group_tags(&instance, "own");
        let pick = |groups: &[_]| security_group(&sought, &groups.iter().cloned().collect());
        assert_eq!(pick(&[group("1", "stack"), group("2", "node")]), Ok(Some("2".into())));
        assert_eq!(pick(&[group("1", "stack"), group("2", "other")]), Ok(Some("1".into())));
        assert_eq!(pick(&[group("2", "other")]), Ok(None));
        assert!(pick(&[group("1", "node"), group("2", "node")]).is_err());

        let zalandos = |cluster| ("3".into(), pairs(&[tags::APPLICATION, (cluster, "owned")]));
        assert_eq!(pick(&[zalandos("kubernetes.io/cluster/own")]), Ok(Some("3".into())));
        assert_eq!(pick(&[zalandos("kubernetes.io/cluster/own"), group("4", "stack")]), Ok(Some("4".into())));
        assert_eq!(pick(&[zalandos("kubernetes.io/cluster/other")]), Ok(None));
    }

    #[test]
    fn roles_beat_routes_and_the_clusters_tag_beats_the_id() {
        let all = [
            subnet("a1", true, &[ROLE]),
            subnet("a2", true, &[ROLE, ("kubernetes.io/cluster/own", "shared")]),
            subnet("b1", true, &[]),
            subnet("b2", true, &[ROLE]),
            subnet("b3", false, &[]),
            subnet("c1", false, &[]),
        ];
        assert_eq!(chosen(&all, &[], Scheme::InternetFacing).unwrap(), "a2, b2");
        assert_eq!(chosen(&all, &[], Scheme::Internal).unwrap(), "b3, c1");
    }

    #[test]
    fn unusable_subnets_are_named_in_the_reason() {
        let all = [
            subnet("a1", true, &[ROLE]),
            subnet("b1", true, &[ROLE, ("kubernetes.io/cluster/other", "owned")]),
            Subnet { free_addresses: 7, ..subnet("c1", true, &[ROLE]) },
            Subnet { at_the_edge: true, ..subnet("d1", true, &[ROLE]) },
        ];
        let reason = chosen(&all, &[], Scheme::InternetFacing).unwrap();
        assert!(["only a1", "b1, c1, d1", "--subnet"].iter().all(|part| reason.contains(part)), "{reason}");
    }

    #[test]
    fn named_subnets_serve_both_schemes_unless_they_share_zones() {
        let all =
            [("a1", true), ("b1", true), ("a2", false), ("b2", false)].map(|(id, public)| subnet(id, public, &[]));
        assert_eq!(chosen(&all, &["b1", "a1", "a1"], Scheme::Internal).unwrap(), "a1, b1");
        assert_eq!(chosen(&all, &["a1", "b1", "a2", "b2"], Scheme::Internal).unwrap(), "a2, b2");
        assert_eq!(chosen(&all, &["a1", "a2"], Scheme::Internal), Err(Error::TooFewZones));
        assert_eq!(chosen(&all, &["a1", "z"], Scheme::Internal), Err(Error::UnknownSubnet("z".into())));
    }
}
