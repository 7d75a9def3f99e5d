//! What in AWS is an installation's, and what each of those things has to wait for.

use super::removal::{Entries, Entry};
use super::{Resource, Survey, SurveyedLoadBalancer, SurveyedSecurityGroup};
use crate::model::{
    Arn, Backend, Installation, LoadBalancer, LoadBalancerType, Pairs, SecurityGroupId, Source, Zone, ZoneId, tags,
};
use crate::text::some;

pub(super) fn entries(installation: &Installation, survey: &Survey) -> Entries {
    let mut finder = Finder { installation, survey, entries: Entries::new() };
    survey.load_balancers.values().for_each(|one| finder.load_balancer(one));
    survey.zones.iter().for_each(|(id, zone)| finder.zone(id, zone));
    finder.target_groups();
    // A group waits for the rules that name it, so those come first.
    survey.security_groups.iter().for_each(|(id, group)| finder.rules(id, group));
    survey.security_groups.iter().for_each(|(id, group)| finder.security_group(id, group));
    finder.certificates();
    finder.entries
}

struct Finder<'a> {
    installation: &'a Installation,
    survey: &'a Survey,
    entries: Entries,
}

impl<'a> Finder<'a> {
    fn is_ours(&self, tags: &Pairs) -> bool {
        tags::is_ours(self.installation, tags)
    }

    /// It is ours, or was adopted from us with no security group by which its targets could admit it anew.
    fn was_ours(&self, one: &LoadBalancer) -> bool {
        let id = self.installation.id();
        let is_adopted = one.tags.get(tags::ADOPTED_FROM).is_some_and(|from| from.split(' ').any(|word| word == id));
        self.is_ours(&one.tags) || (is_adopted && one.security_groups.is_empty())
    }

    /// For something that these load balancers need. One may have passed to another owner, and still rely on it.
    fn needed_by(&self, name: impl ToString, users: impl IntoIterator<Item = &'a LoadBalancer>) -> Entry {
        let mut entry = Entry::named(name);
        for user in users {
            if self.is_ours(&user.tags) {
                entry.after.insert(Resource::LoadBalancer(user.arn.clone()));
            } else {
                entry.block(format!("the load balancer {} relies on it, and is not this installation's", user.name));
            }
        }
        entry
    }

    fn among(&self, arns: impl IntoIterator<Item = &'a Arn>) -> Vec<&'a LoadBalancer> {
        arns.into_iter().filter_map(|arn| Some(&self.survey.load_balancers.get(arn)?.found)).collect()
    }

    fn behind(&self, group: &SecurityGroupId) -> Vec<&'a LoadBalancer> {
        self.survey.load_balancers().filter(|one| one.security_groups.contains(group)).collect()
    }

    fn load_balancer(&mut self, SurveyedLoadBalancer { found, foreign_parts }: &SurveyedLoadBalancer) {
        if !self.is_ours(&found.tags) {
            return;
        }
        let mut entry = Entry::named(&found.name);
        if found.tags.contains_key(tags::ADOPTING) {
            entry.block("its adoption has not ended; finish `berth adopt --apply`, or give it back".to_owned());
        }
        if found.deletion_protection {
            entry.block("deletion protection is on, and Berth never switches it off; do that in AWS".to_owned());
        }
        if !foreign_parts.is_empty() {
            entry.block(format!("it holds what is not this installation's; delete {}", some(foreign_parts)));
        }
        self.entries.insert(Resource::LoadBalancer(found.arn.clone()), entry);
    }

    fn zone(&mut self, id: &ZoneId, zone: &Zone) {
        for edit in crate::dns::removals(self.installation, zone) {
            let target = edit.delete.iter().find_map(|set| set.data.target());
            let mut entry = self.needed_by(&edit.host, target.and_then(|name| self.survey.named(name)));
            if let Some(target) = target.filter(|name| !self.survey.covers(name)) {
                let region = &self.survey.region;
                entry.block(format!("it leads to {target}, which is not in {region}; set AWS_REGION to that region"));
            }
            self.entries.insert(Resource::DnsRecords { zone: id.clone(), edit }, entry);
        }
    }

    fn target_groups(&mut self) {
        let survey = self.survey;
        for (arn, group) in &survey.target_groups {
            if !self.is_ours(&group.tags) {
                continue;
            }
            let mut entry = self.needed_by(arn.target_group_name(), self.among(&group.used_by));
            let attached = survey.attachments.iter().flatten().filter(|(_, all)| all.contains(arn));
            let attachments: Vec<_> = attached
                .map(|(name, _)| Resource::Attachment { auto_scaling_group: name.clone(), target_group: arn.clone() })
                .collect();
            self.entries.extend(attachments.iter().map(|attachment| (attachment.clone(), entry.clone())));
            entry.after.extend(attachments);
            // An Auto Scaling group cannot launch instances while it names a target group that is gone.
            let backend = Backend::of(&group.tags);
            if survey.attachments.is_none() && backend == Some(Backend::Nodes) {
                entry.block("an Auto Scaling group may have it, and those were not read".to_owned());
            }
            self.entries.insert(Resource::TargetGroup(arn.clone()), entry);
        }
    }

    /// Those in a group of ours go with it.
    fn rules(&mut self, id: &SecurityGroupId, group: &SurveyedSecurityGroup) {
        if self.is_ours(&group.found.tags) {
            return;
        }
        for permission in group.found.rules.iter().filter(|rule| rule.ours).map(|rule| &rule.permission) {
            let users = match &permission.source {
                Source::Group(source) => self.behind(source),
                // Only a Network Load Balancer is admitted by address, and nothing says which. Or the rule admits
                // clients, in the group of a load balancer that has passed to another owner.
                Source::Range(_) | Source::PrefixList(_) => (self.survey.load_balancers())
                    .filter(|one| one.load_balancer_type == LoadBalancerType::Network && self.was_ours(one))
                    .chain(self.behind(id))
                    .collect(),
            };
            let entry = self.needed_by(permission, users);
            self.entries.insert(Resource::Rule { group: id.clone(), permission: permission.clone() }, entry);
        }
    }

    fn security_group(&mut self, id: &SecurityGroupId, group: &SurveyedSecurityGroup) {
        if !self.is_ours(&group.found.tags) {
            return;
        }
        let mut entry = self.needed_by(&group.found.name, self.behind(id));
        let source = Source::Group(id.clone());
        let names_it = |it: &&Resource| matches!(it, Resource::Rule { permission, .. } if permission.source == source);
        entry.after.extend(self.entries.keys().filter(names_it).cloned());
        let others = self.survey.security_groups.iter().filter(|(_, other)| !self.is_ours(&other.found.tags));
        let referrers: Vec<_> = others.filter(|(_, it)| it.found.refers_to.contains(id)).map(|(id, _)| id).collect();
        if !referrers.is_empty() {
            entry.block(format!("someone else's rule in {} names it; remove that rule", some(referrers)));
        }
        if !group.interfaces.is_empty() {
            entry.block(format!("someone has put it on {}; take it off there", some(&group.interfaces)));
        }
        self.entries.insert(Resource::SecurityGroup(id.clone()), entry);
    }

    fn certificates(&mut self) {
        let survey = self.survey;
        for (arn, certificate) in &survey.certificates {
            let Some(secret) = tags::imported_from(self.installation, &certificate.tags) else { continue };
            let mut entry = self.needed_by(secret, self.among(&certificate.used_by));
            if let Some(user) = certificate.used_by.iter().find(|user| !user.as_str().contains(":loadbalancer/")) {
                entry.block(format!("{user} uses it; give that another certificate"));
            }
            self.entries.insert(Resource::Certificate(arn.clone()), entry);
        }
    }
}
