//! What people do to Berth's resources by hand.

use std::time::Duration;

use berth_simulator::LoadBalancer;
use fastrand::Rng;

use crate::checks::{Ownership, is_ours};
use crate::world::World;

pub fn random(world: &World, dice: &mut Rng) {
    let ours = world.aws.load_balancers().into_iter().filter(|one| is_ours(&one.tags));
    let Some(balancer) = dice.choice(Vec::from_iter(ours)) else { return };
    let arn = balancer.arn.as_str();
    let affects_traffic = match dice.u8(..10) {
        0 => {
            let tag = [("Tags.member.1.Key", Ownership::FOREIGN_TAG), ("Tags.member.1.Value", "yes")];
            by_hand(world, "AddTags", &[("ResourceArns.member.1", arn), tag[0], tag[1]]);
            false
        }
        1 => {
            tracing::info!("## {} is protected", balancer.name);
            world.aws.set_deletion_protection(arn, true).unwrap();
            false
        }
        _ => damage(world, &balancer, dice).is_some(),
    };
    world.checks.drifted(affects_traffic);
}

/// Gives nothing if there is nothing of the chosen kind.
fn damage(world: &World, balancer: &LoadBalancer, dice: &mut Rng) -> Option<()> {
    let listener = dice.choice(&balancer.listeners)?;
    match dice.u8(..7) {
        0 => by_hand(world, "DeleteLoadBalancer", &[("LoadBalancerArn", &balancer.arn)]),
        1 => by_hand(world, "DeleteListener", &[("ListenerArn", &listener.arn)]),
        2 => by_hand(world, "DeleteRule", &[("RuleArn", &dice.choice(&listener.rules)?.arn)]),
        3 => {
            let rule = ("RuleArn", dice.choice(&listener.rules)?.arn.as_str());
            let action = ("Actions.member.1.Type", "fixed-response");
            by_hand(world, "ModifyRule", &[rule, action, ("Actions.member.1.FixedResponseConfig.StatusCode", "503")]);
        }
        4 => {
            let group = dice.choice(balancer.target_groups())?;
            let target = dice.choice(world.aws.targets(group))?;
            let (id, port) = (("Targets.member.1.Id", target.id.as_str()), target.port.to_string());
            // An Auto Scaling group does not register an instance twice, and Berth leaves those to it.
            if !world.setting.proxied {
                by_hand(world, "DeregisterTargets", &[("TargetGroupArn", group), id, ("Targets.member.1.Port", &port)]);
            }
        }
        5 => {
            let groups = balancer.target_groups();
            // A person would wait until AWS has let go of it.
            let release = world.aws.config().delays.target_group_release;
            world.aws.configure(|account| account.delays.target_group_release = Duration::ZERO);
            balancer.listeners.iter().for_each(|it| by_hand(world, "DeleteListener", &[("ListenerArn", &it.arn)]));
            if let Some(group) = dice.choice(groups) {
                by_hand(world, "DeleteTargetGroup", &[("TargetGroupArn", group)]);
            }
            world.aws.configure(|account| account.delays.target_group_release = release);
        }
        _ => {
            let groups = world.aws.security_groups();
            let rules = groups.iter().flat_map(|group| group.rules.iter().map(move |rule| (group, rule)));
            let (group, rule) = dice.choice(Vec::from_iter(rules.filter(|(_, rule)| rule.description.is_some())))?;
            by_hand(
                world,
                "RevokeSecurityGroupIngress",
                &[("GroupId", &group.id), ("SecurityGroupRuleId.1", &rule.id)],
            );
        }
    }
    Some(())
}

/// AWS refuses only to delete a load balancer that is protected.
fn by_hand(world: &World, action: &str, params: &[(&str, &str)]) {
    let outcome = world.aws.by_hand(action, params).map(drop);
    assert!(outcome.as_ref().is_ok() || action == "DeleteLoadBalancer", "{action}: {outcome:?}");
    tracing::info!("## by hand: {action} {params:?}: {outcome:?}");
}
