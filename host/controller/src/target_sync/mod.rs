//! The loop that keeps targets, readiness gates and backend grants current. [`berth_core::targets`] decides.

mod calls;

use std::convert::Infallible;
use std::time::Duration;

use berth_aws::Account;
use berth_cluster::Watched;
use berth_core::model::{Installation, Options, TargetReport};
pub use berth_core::targets::Wishes;
use berth_core::targets::{Pass, Syncer, Task, View};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::leadership::Role;

#[derive(Clone, Debug)]
pub struct Settings {
    pub installation: Installation,
    pub options: Options,
    /// How often a target group is read while the planner or a readiness gate waits for its health.
    pub poll_interval: Duration,
    pub sweep_interval: Duration,
    /// The digest of the policy that last decided, for the log.
    pub decider: watch::Receiver<Option<String>>,
}

/// Something else must poll [`Account::watch`]. Dropping the future ends every call that is under way.
pub async fn run(
    account: Account,
    cluster: Watched,
    settings: Settings,
    mut role: watch::Receiver<Role>,
    mut wishes: watch::Receiver<Wishes>,
    reports: watch::Sender<TargetReport>,
) -> Infallible {
    let (mut inventory_changes, mut workload_changes) = (account.changes(), cluster.workload_changes());
    let (mut syncer, mut under_way) = (Syncer::default(), JoinSet::new());
    let mut finished = None;
    loop {
        // Outcomes are taken before the inventory, which then shows every rule that they wrote.
        while let Some(joined) = finished.take().or_else(|| under_way.try_join_next()) {
            match joined {
                Ok(outcome) => syncer.finish(outcome, account.now()),
                Err(error) => resume_panic(error),
            }
        }
        // Taken first, so that a leader sees nothing from before its takeover.
        let part = *role.borrow_and_update();
        inventory_changes.mark_unchanged();
        workload_changes.mark_unchanged();
        let (began, wished) = (Instant::now(), wishes.borrow_and_update().clone());
        let (inventory, workloads) = (account.inventory(), cluster.workloads().ok());
        let view = View {
            now: account.now(),
            installation: &settings.installation,
            options: &settings.options,
            poll_interval: settings.poll_interval,
            sweep_interval: settings.sweep_interval,
            inventory: &inventory,
            workloads: workloads.as_ref(),
            wishes: &wished,
        };
        let pass = match part {
            Role::Leading => syncer.pass(&view),
            Role::Paused => Pass { report: reports.borrow().clone(), ..Pass::default() },
            Role::Standby => {
                syncer.stand_by(&view);
                Pass::default()
            }
        };
        account.hurry(&pass.awaited);
        for task in pass.tasks {
            let is_unhurried = matches!(&task, Task::Read(group) if pass.unhurried.contains(group));
            let account = if is_unhurried { account.unhurried() } else { account.clone() };
            under_way.spawn(calls::carry_out(task, account, cluster.clone(), settings.decider.borrow().clone()));
        }
        publish(&reports, pass.report);

        // In a large cluster changes never stop. Resting lets them gather, and leaves the planner its turn.
        sleep(began.elapsed() / 4).await;
        tokio::select! {
            Some(joined) = under_way.join_next() => finished = Some(joined),
            Ok(()) = inventory_changes.changed() => {}
            Ok(()) = workload_changes.changed() => {}
            Ok(()) = wishes.changed() => {}
            Ok(()) = role.changed() => {}
            () = sleep(pass.wake_at.map_or(Duration::MAX, |wake_at| wake_at.since(account.now()))) => {}
        }
    }
}

/// A call that never reports would leave its target group stuck, so its panic is ours. One is cancelled only when
/// the runtime shuts down.
fn resume_panic(error: tokio::task::JoinError) {
    if let Ok(panic) = error.try_into_panic() {
        std::panic::resume_unwind(panic);
    }
}

fn publish(reports: &watch::Sender<TargetReport>, report: TargetReport) {
    reports.send_if_modified(|last| {
        for (group, problem) in &report.problems {
            if last.problems.get(group) != Some(problem) {
                tracing::warn!(%group, "{problem}");
            }
        }
        let is_news = report.is_news_after(last);
        *last = report;
        is_news
    });
}
