//! The controller, and the kubelet that starts it again.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use berth_aws::Aws;
use berth_cluster::Kubernetes;
use berth_controller::cli::{self, Command};
use berth_controller::{Compiler, Connections, loops};
use berth_simulator::Simulator;
use tokio::sync::Notify;
use tokio::task::JoinError;
use tokio::time::sleep;

use crate::checks::{Checks, Promise};
use crate::clock::{self, seconds};
use crate::kubernetes::Api;

const AFTER_AN_EXIT: Duration = seconds(10);

static COMPILER: LazyLock<Compiler> = LazyLock::new(|| Compiler::keeping(16).unwrap());

#[derive(Clone, Default)]
pub struct Process(Arc<Shared>);

#[derive(Default)]
struct Shared {
    killed: Notify,
    command_line: Mutex<Vec<String>>,
    downtime: Mutex<Duration>,
}

impl Process {
    /// From its next start.
    pub fn set_command_line(&self, command_line: Vec<String>) {
        *self.0.command_line.lock().unwrap() = command_line;
    }

    /// Like SIGKILL: all its tasks are dropped before time goes on, so no further call arrives.
    pub fn kill(&self, downtime: Duration) {
        *self.0.downtime.lock().unwrap() = downtime;
        self.0.killed.notify_waiters();
    }

    pub async fn keep_running(self, aws: Simulator, api: Api, checks: Checks) {
        loop {
            tracing::info!("## the controller starts");
            checks.set_running(true);
            let downtime = tokio::select! {
                biased;
                () = self.0.killed.notified() => *self.0.downtime.lock().unwrap(),
                Err(error) = Box::pin(self.run(&aws, &api)) => {
                    if error.is::<JoinError>() {
                        checks.fail(Promise::NoPanic, format!("{error:#}"));
                    }
                    tracing::info!("## the controller exits: {error:#}");
                    AFTER_AN_EXIT
                }
            };
            checks.set_running(false);
            sleep(downtime).await;
        }
    }

    async fn run(&self, aws: &Simulator, api: &Api) -> anyhow::Result<()> {
        let arguments = self.0.command_line.lock().unwrap().iter().map(Into::into).collect();
        let Command::Run(run) = cli::parse(arguments).unwrap() else { unreachable!("the command is `run`") };
        let connections = async {
            let kubernetes = Kubernetes::from_client(api.client(), &run.flags.controller_id, &BTreeSet::new())?;
            let aws = Aws::from_config(&aws.sdk_loader().load().await, &run.flags.aws())?;
            Ok(Connections { kubernetes, aws, clock: clock::date })
        };
        loops::serve(&run.flags, connections, COMPILER.clone()).await
    }
}
