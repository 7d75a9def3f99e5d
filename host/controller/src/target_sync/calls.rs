//! Carries out one task of target sync.

use std::fmt::Display;

use berth_aws::Account;
use berth_cluster::Watched;
use berth_core::model::{Change, Lane, SecurityGroupRef};
use berth_core::targets::{Outcome, Task};

pub async fn carry_out(task: Task, account: Account, cluster: Watched, policy: Option<String>) -> Outcome {
    let because = |reason| account.because(reason, policy.as_deref());
    match task {
        Task::Read(group) => {
            let result = logged(account.targets(&group).await, &group);
            Outcome::Read(group, result)
        }
        Task::Register(group, targets) => {
            let result =
                logged(because("these pods or nodes are ready for requests").register(&group, &targets).await, &group);
            let reasons = result.map(|refused| refused.into_iter().map(|(target, why)| (target, why.message)));
            Outcome::Registered(group, reasons.map(Iterator::collect))
        }
        Task::Deregister(group, targets) => {
            let result = logged(
                because("these pods or nodes are no longer to get requests").deregister(&group, &targets).await,
                &group,
            );
            Outcome::Deregistered(group, result)
        }
        Task::Locate(ids) => {
            Outcome::Located(logged(account.security_groups_of(&Vec::from_iter(ids)).await, "network interfaces"))
        }
        Task::Grant(group, permissions) => {
            let change = Change::Grant { group: SecurityGroupRef::Id(group.clone()), permissions };
            let account = because("load balancers must reach the targets behind this group");
            let result = logged(account.execute(&Lane::Shared, &change).await, &group);
            Outcome::RulesChanged(group, result)
        }
        Task::Revoke(group, permissions) => {
            let change = Change::Revoke { group: group.clone(), permissions };
            let account = because("no target behind this group needs it any more");
            let result = logged(account.execute(&Lane::Shared, &change).await, &group);
            Outcome::RulesChanged(group, result)
        }
        Task::OpenGate { pod, uid } => {
            let result = logged(cluster.open_gate(&pod, &uid).await, &pod);
            if result.is_ok() {
                tracing::info!(%pod, "opened the readiness gate");
            }
            Outcome::GateOpened { uid, result }
        }
    }
}

fn logged<T>(result: Result<T, impl Display>, about: impl Display) -> Result<T, String> {
    result.map_err(|error| {
        tracing::warn!(%about, %error, "a call of target sync failed and will be tried again");
        error.to_string()
    })
}
