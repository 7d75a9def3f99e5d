//! What belongs to a load balancer that is taken over.

use std::collections::{BTreeMap, BTreeSet};

use super::origin::{self, Origin};
use super::{Survey, Takeover};
use crate::claims::Claims;
use crate::model::{
    Arn, Backend, ClaimId, Config, ObjectName, Pairs, SecurityGroupId, ServiceRef, Snapshot, TargetGroup,
    TargetGroupName, tags,
};

#[derive(Default)]
pub(super) struct Parts<'a> {
    /// The tags of its listeners and rules. Of an installation's load balancer, others' stay theirs.
    pub routes: BTreeMap<&'a Arn, &'a Pairs>,
    pub target_groups: BTreeMap<&'a TargetGroupName, Group<'a>>,
    /// Those that were made for it alone.
    pub security_groups: BTreeSet<SecurityGroupId>,
}

pub(super) struct Group<'a> {
    pub live: &'a TargetGroup,
    /// What it stands for, where something tells.
    pub backend: Option<Backend>,
    /// Target sync takes it on. Any other keeps its targets as they are until it has been replaced, because they may
    /// be another cluster's.
    pub stays: bool,
}

impl<'a> Parts<'a> {
    pub fn of(takeover: &Takeover<'a>, snapshot: &Snapshot, claims: &Claims, survey: &'a Survey) -> Self {
        let (origin, live) = (&takeover.origin, takeover.live);
        let is_taken = |tags: &Pairs| tags::owner(&snapshot.installation, tags).as_ref() == Some(&takeover.id);
        let is_part = |tags: &Pairs| is_taken(tags) || origin.has_made_for(&live.tags, tags);

        let listeners = live.listeners.values();
        let arns = listeners.flat_map(|listener| listener.rules.values().map(|rule| &rule.arn).chain([&listener.arn]));
        let routes = arns.filter_map(|arn| survey.tags.get_key_value(arn));
        let routes = routes.filter(|(_, tags)| !matches!(origin, Origin::Berth { .. }) || is_part(tags)).collect();

        let configs = takeover.members.iter().filter_map(|id| Some((id, &**claims.all.get(id)?.wanted()?)));
        let configs: Vec<(&ClaimId, &Config)> = configs.collect();
        let named: BTreeSet<&Arn> = configs.iter().flat_map(|(_, config)| config.existing_target_groups()).collect();
        let used: BTreeSet<&Arn> = live.actions().flat_map(|action| action.existing_target_groups()).collect();
        let mut target_groups = BTreeMap::new();
        for (name, group) in &survey.target_groups {
            let is_used = *origin == Origin::Unknown && used.contains(&group.arn) && !named.contains(&group.arn);
            if !is_used && !is_part(&group.tags) {
                continue;
            }
            let tagged = Backend::of(&group.tags);
            let here = bound(snapshot, survey, name).or(tagged.clone().filter(|_| is_taken(&group.tags)));
            let (stays, backend) = (here.is_some(), here.or(tagged).or_else(|| by_resource(snapshot, &configs, group)));
            target_groups.insert(name, Group { live: group, backend, stays });
        }

        let groups = snapshot.inventory.security_groups.get().into_iter().flat_map(|all| all.iter());
        let security_groups = groups.filter(|(_, group)| is_part(&group.tags)).map(|(id, _)| id.clone()).collect();
        Self { routes, target_groups, security_groups }
    }

    pub fn obstacle(&self) -> Option<String> {
        let groups = self.target_groups.iter().map(|(name, it)| (format!("its target group {name}"), &it.live.tags));
        let mut all = groups.chain(self.routes.iter().map(|(arn, tags)| (arn.to_string(), *tags)));
        all.find_map(|(what, tags)| Some(origin::owned_by_stack(&what, origin::stack(tags)?)))
    }
}

/// The backend that a TargetGroupBinding of this cluster gives it.
fn bound(snapshot: &Snapshot, survey: &Survey, name: &TargetGroupName) -> Option<Backend> {
    let mut bindings = survey.rivals.bindings.iter();
    let (object, binding) = bindings.find(|(_, it)| it.target_group.target_group_name() == name.as_str())?;
    backend(snapshot, &object.namespace, &binding.service)
}

/// The tag is ambiguous, so it is matched against what the members forward to.
fn by_resource(snapshot: &Snapshot, configs: &[(&ClaimId, &Config)], group: &TargetGroup) -> Option<Backend> {
    let resource = origin::resource(&group.tags)?;
    let mut all = configs.iter().flat_map(|(id, config)| config.backends().map(move |to| (*id, to)));
    let (id, to) = all.find(|(id, ServiceRef { service, port })| match id.is_service() {
        true => *resource == format!("{}/{service}:{port}", id.namespace()),
        false => *resource == format!("{}-{service}:{port}", id.object()),
    })?;
    backend(snapshot, id.namespace(), to)
}

fn backend(snapshot: &Snapshot, namespace: &str, to: &ServiceRef) -> Option<Backend> {
    let name = ObjectName::new(namespace, &to.service);
    let service = snapshot.cluster.services.get(&name)?;
    let mut ports = service.ports.iter().chain(&service.udp_ports);
    let port = ports.find(|own| own.name == to.port || to.port.parse() == Ok(own.port))?;
    Some(Backend::Service(name, port.port))
}
