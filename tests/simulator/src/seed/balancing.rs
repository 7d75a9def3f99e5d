//! Others' load balancers, and states that the clock would not give.

use super::existing;
use crate::model::*;
use crate::simulator::Simulator;

impl Simulator {
    /// Creates, by hand, a load balancer that someone else owns. It has no listeners.
    pub fn add_foreign_load_balancer(
        &self,
        name: &str,
        scheme: Scheme,
        subnets: &[String],
        security_groups: &[&str],
        tags: &[(&str, &str)],
    ) -> LoadBalancer {
        let mut params = vec![("Name".to_owned(), name), ("Scheme".to_owned(), scheme.as_str())];
        params.extend((1..).zip(subnets).map(|(n, id)| (format!("Subnets.member.{n}"), id.as_str())));
        params.extend((1..).zip(security_groups).map(|(n, id)| (format!("SecurityGroups.member.{n}"), *id)));
        for (n, &(key, value)) in (1..).zip(tags) {
            params.extend([(format!("Tags.member.{n}.Key"), key), (format!("Tags.member.{n}.Value"), value)]);
        }
        let params: Vec<_> = params.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        self.by_hand("CreateLoadBalancer", &params).unwrap_or_else(|error| panic!("cannot create {name}: {error}"));
        self.load_balancer(name).expect("it was just created")
    }

    /// Tags a load balancer as CloudFormation does. No call can write such a tag.
    pub fn give_to_stack(&self, arn: &str, stack: &str) {
        let tag = ("aws:cloudformation:stack-name".to_owned(), stack.to_owned());
        self.world(|world| existing(&mut world.load_balancers, arn).tags.extend([tag]));
    }

    /// Fixes the state of the load balancer with this ARN, or with `None` lets it follow the clock again.
    pub fn force_state(&self, arn: &str, state: Option<LoadBalancerState>) {
        self.world(|world| existing(&mut world.load_balancers, arn).forced_state = state);
    }

    /// Fixes the health of a target in every group that is in use, or with `None` lets it be worked out again.
    pub fn force_health(&self, target: impl ToString, port: u16, health: Option<Health>) {
        let key = (target.to_string(), port);
        self.world(|world| match health {
            Some(health) => world.forced_health.insert(key, health),
            None => world.forced_health.remove(&key),
        });
    }
}
