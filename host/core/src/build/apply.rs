//! What the inventory would hold after a change, without asking AWS.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::model::attribute::{DELETION_PROTECTION, Holder};
use crate::model::{
    Arn, Association, Change, Holdings, Import, Installation, Inventory, Known, Lane, Listener, LoadBalancer,
    LoadBalancerId, LoadBalancerState, LoadBalancerType, Pairs, Rule, Scheme, SecurityGroup, SecurityGroupId,
    SecurityGroupRef, SecurityGroupRule, Tagged, TargetGroup, TargetGroupName, Zones, digest,
};

/// Ids, ARNs and DNS names are made up, and a load balancer is active at once. A change to something that the
/// inventory does not hold does nothing.
pub fn apply(inventory: &mut Inventory, installation: &Installation, lane: &Lane, change: &Change) {
    let id = match lane {
        Lane::Shared | Lane::Zone(_) | Lane::Certificate(_) => None,
        Lane::LoadBalancer(id) => Some(id),
    };
    // Keeping the old holdings costs a copy of them.
    let takes_away = matches!(
        change,
        Change::ModifyRule { .. }
            | Change::DeleteRule { .. }
            | Change::ModifyListener { .. }
            | Change::DeleteListener { .. }
            | Change::DeleteTargetGroup { .. }
    );
    let old = id.filter(|_| takes_away).and_then(|id| inventory.holdings.get(id)).cloned();
    Pretence { inventory, installation, id }.apply(change);
    if let Some((id, old)) = id.zip(old) {
        inventory.lapses.note(&old, &inventory.holdings.get(id).cloned().unwrap_or_default());
    }
}

struct Pretence<'a> {
    inventory: &'a mut Inventory,
    installation: &'a Installation,
    id: Option<&'a LoadBalancerId>,
}

impl Pretence<'_> {
    fn apply(&mut self, change: &Change) -> Option<()> {
        match change {
            Change::CreateSecurityGroup { name, tags, .. } => {
                let group = SecurityGroup { name: name.clone(), tags: tags.clone(), ..SecurityGroup::default() };
                self.groups()?.insert(format!("sg-{}", digest(&[name], 17)).into(), group);
            }
            Change::DeleteSecurityGroup { group } => drop(self.groups()?.remove(group)),
            Change::Grant { group, permissions } => {
                let id = self.resolve(group)?;
                let rule = |permission| SecurityGroupRule { permission, ours: true, confirmed: true };
                self.groups()?.get_mut(&id)?.rules.extend(permissions.iter().cloned().map(rule));
            }
            Change::Revoke { group, permissions } => {
                self.groups()?.get_mut(group)?.rules.retain(|rule| !permissions.contains(&rule.permission));
            }

            Change::CreateLoadBalancer {
                name,
                load_balancer_type,
                scheme,
                address_type,
                zones,
                security_groups,
                tags,
            } => {
                let internal = if *scheme == Scheme::Internal { "internal-" } else { "" };
                let region = &self.installation.region;
                let (kind, host) = match load_balancer_type {
                    LoadBalancerType::Application => ("app", format!("{internal}{name}-0000000000.{region}.elb")),
                    LoadBalancerType::Network => ("net", format!("{name}-0000000000000000.elb.{region}")),
                };
                let created = LoadBalancer {
                    arn: self.arn(&format!("loadbalancer/{kind}"), name),
                    name: name.clone(),
                    dns_name: format!("{host}.amazonaws.com").to_ascii_lowercase(),
                    load_balancer_type: *load_balancer_type,
                    scheme: *scheme,
                    address_type: *address_type,
                    state: LoadBalancerState::Active,
                    security_groups: self.resolve_all(security_groups),
                    tags: tags.clone(),
                    ..LoadBalancer::default()
                };
                self.holdings()?.load_balancer = Some(created);
                self.set_zones(zones)?;
            }
            Change::SetSecurityGroups { security_groups } => {
                self.load_balancer()?.security_groups = self.resolve_all(security_groups);
            }
            Change::SetPrivateLink { exempt } => self.load_balancer()?.exempts_private_link = *exempt,
            Change::SetSubnets { zones } => self.set_zones(zones)?,
            Change::ReserveCapacity { units } => {
                let arn = self.load_balancer()?.arn.clone();
                Arc::make_mut(&mut self.inventory.extras.capacities).insert(arn, Known::Known(*units));
            }
            Change::SetAddressType { address_type } => self.load_balancer()?.address_type = *address_type,
            Change::SetAttributes { holder, attributes } => self.set_attributes(*holder, attributes)?,
            Change::AssociateWebAcl { web_acl } => self.associate(Some(web_acl.clone()))?,
            Change::DisassociateWebAcl => self.associate(None)?,
            Change::DeleteLoadBalancer => {
                self.holdings()?.load_balancer = None;
                self.forget_empty();
            }
            Change::AddTags { resource, tags } => self.tags(resource)?.extend(tags.clone()),
            Change::RemoveTags { resource, keys } => self.tags(resource)?.retain(|key, _| !keys.contains(key)),

            Change::CreateTargetGroup { name, spec, tags } => {
                let arn = self.arn("targetgroup", name.as_str());
                let created = TargetGroup { arn, spec: spec.clone(), tags: tags.clone(), attributes: Pairs::new() };
                self.holdings()?.target_groups.insert(name.clone(), created);
            }
            Change::SetHealthCheck { name, health_check } => {
                self.target_group(name)?.spec.health_check = health_check.clone();
            }
            Change::SetTargetGroupAttributes { name, attributes } => {
                self.target_group(name)?.attributes.extend(attributes.clone());
            }
            Change::DeleteTargetGroup { name } => {
                self.holdings()?.target_groups.remove(name);
                self.forget_empty();
            }
            Change::Attach { name, auto_scaling_group } => {
                let arn = self.target_group(name)?.arn.clone();
                self.attachments(auto_scaling_group)?.insert(arn);
            }
            Change::Detach { name, auto_scaling_group } => {
                let arn = self.target_group(name)?.arn.clone();
                self.attachments(auto_scaling_group)?.remove(&arn);
            }
            Change::DetachDeleted { target_group, auto_scaling_group } => {
                self.attachments(auto_scaling_group)?.remove(target_group);
            }

            Change::CreateListener { port, spec, tags } => {
                let arn = self.arn("listener/app", &port.to_string());
                let (certificates, rules) = Default::default();
                let created = Listener { arn, ours: true, tags: tags.clone(), spec: spec.clone(), certificates, rules };
                self.load_balancer()?.listeners.insert(*port, created);
            }
            Change::ModifyListener { port, spec } => {
                let listener = self.listener(*port)?;
                listener.spec = spec.clone();
                listener.certificates.retain(|_| spec.tls.is_some());
            }
            Change::DeleteListener { port } => drop(self.load_balancer()?.listeners.remove(port)),
            Change::AddCertificate { port, certificate } => {
                self.listener(*port)?.certificates.insert(certificate.clone());
            }
            Change::RemoveCertificate { port, certificate } => {
                self.listener(*port)?.certificates.remove(certificate);
            }

            Change::ImportCertificate { secret, leaf, over } => {
                let (region, serial) =
                    (&self.installation.region, digest(&[&secret.to_string(), &leaf.fingerprint], 8));
                let made_up = || format!("arn:aws:acm:{region}:000000000000:certificate/imported-{serial}").into();
                let import = Import::new(over.clone().unwrap_or_else(made_up), secret, leaf);
                let all = edit(&mut self.inventory.imports)?;
                all.retain(|old| old.arn != import.arn);
                all.push(import);
                all.sort_by(|a, b| a.arn.cmp(&b.arn));
            }
            Change::DeleteCertificate { certificate } => {
                edit(&mut self.inventory.imports)?.retain(|import| import.arn != *certificate);
            }

            Change::CreateRule { port, priority, matcher, action, tags } => {
                let arn = self.arn("listener-rule/app", &digest(&[&change.to_string()], 16));
                let created = Rule {
                    arn,
                    ours: true,
                    tags: tags.clone(),
                    matcher: Some(matcher.clone()),
                    action: action.clone(),
                };
                self.listener(*port)?.rules.insert(*priority, created);
            }
            Change::ModifyRule { port, priority, matcher, action } => {
                let rule = self.listener(*port)?.rules.get_mut(priority)?;
                (rule.matcher, rule.action) = (Some(matcher.clone()), action.clone());
            }
            Change::DeleteRule { port, priority } => drop(self.listener(*port)?.rules.remove(priority)),
            Change::SetPriorities { port, moves } => {
                let rules = &mut self.listener(*port)?.rules;
                let moved: Vec<_> = moves.iter().filter_map(|(from, to)| Some((*to, rules.remove(from)?))).collect();
                rules.extend(moved);
            }

            Change::ChangeRecords { zone, edits } => Arc::make_mut(&mut self.inventory.hosted_zones).apply(zone, edits),
        }
        Some(())
    }

    fn set_zones(&mut self, zones: &Zones) -> Option<()> {
        let (held, Zones { subnets, mappings, source_nat }) = (self.load_balancer()?, zones.clone());
        (held.subnets, held.mappings, held.source_nat) = (subnets, mappings, source_nat);
        Some(())
    }

    fn set_attributes(&mut self, holder: Holder, attributes: &Pairs) -> Option<()> {
        let load_balancer = self.load_balancer()?;
        if let Some(value) = attributes.get(DELETION_PROTECTION) {
            load_balancer.deletion_protection = value == "true";
        }
        let arn = load_balancer.arn_of(holder)?.clone();
        let extras = &mut self.inventory.extras;
        let mut all = extras.attributes_of(&arn).ok()?.clone();
        all.extend(attributes.clone());
        Arc::make_mut(&mut extras.attributes).insert(arn, Known::Known(all));
        Some(())
    }

    fn associate(&mut self, web_acl: Option<Arn>) -> Option<()> {
        let (arn, association) = (self.load_balancer()?.arn.clone(), Association { web_acl, confirmed: true });
        Arc::make_mut(&mut self.inventory.extras.associations).insert(arn, Known::Known(association));
        Some(())
    }

    fn arn(&self, kind: &str, name: &str) -> Arn {
        let serial = digest(&[self.id.map_or("", LoadBalancerId::as_str), name], 16);
        format!("arn:aws:elasticloadbalancing:{}:000000000000:{kind}/{name}/{serial}", self.installation.region).into()
    }

    fn groups(&mut self) -> Option<&mut BTreeMap<SecurityGroupId, SecurityGroup>> {
        edit(&mut self.inventory.security_groups)
    }

    fn resolve(&self, group: &SecurityGroupRef) -> Option<SecurityGroupId> {
        match group {
            SecurityGroupRef::Id(id) => Some(id.clone()),
            SecurityGroupRef::New(name) => {
                let mut groups = self.inventory.security_groups.get().ok()?.iter();
                groups.find(|(_, group)| group.name == *name).map(|(id, _)| id.clone())
            }
        }
    }

    fn resolve_all(&self, groups: &BTreeSet<SecurityGroupRef>) -> BTreeSet<SecurityGroupId> {
        groups.iter().filter_map(|group| self.resolve(group)).collect()
    }

    fn holdings(&mut self) -> Option<&mut Holdings> {
        Some(Arc::make_mut(self.inventory.holdings.entry(self.id?.clone()).or_default()))
    }

    fn forget_empty(&mut self) {
        self.inventory.holdings.retain(|id, holdings| Some(id) != self.id || **holdings != Holdings::default());
    }

    fn load_balancer(&mut self) -> Option<&mut LoadBalancer> {
        self.holdings()?.load_balancer.as_mut()
    }

    fn listener(&mut self, port: u16) -> Option<&mut Listener> {
        self.load_balancer()?.listeners.get_mut(&port)
    }

    fn target_group(&mut self, name: &TargetGroupName) -> Option<&mut TargetGroup> {
        self.holdings()?.target_groups.get_mut(name)
    }

    fn attachments(&mut self, group: &str) -> Option<&mut BTreeSet<Arn>> {
        Some(&mut edit(&mut self.inventory.auto_scaling_groups)?.groups.get_mut(group)?.target_groups)
    }

    fn tags(&mut self, resource: &Tagged) -> Option<&mut Pairs> {
        Some(match resource {
            Tagged::LoadBalancer => &mut self.load_balancer()?.tags,
            Tagged::Listener(port) => &mut self.listener(*port)?.tags,
            Tagged::Rule(port, priority) => &mut self.listener(*port)?.rules.get_mut(priority)?.tags,
            Tagged::TargetGroup(name) => &mut self.target_group(name)?.tags,
            Tagged::SecurityGroup(id) => &mut self.groups()?.get_mut(id)?.tags,
        })
    }
}

fn edit<T: Clone>(known: &mut Known<Arc<T>>) -> Option<&mut T> {
    match known {
        Known::Known(value) => Some(Arc::make_mut(value)),
        Known::Unknown(_) => None,
    }
}
