//! Connects to the cluster and the AWS account, and puts what they hold together as a snapshot.

use berth_aws::{Account, AccountSettings, Aws, Interests};
use berth_cluster::{Kubernetes, View};
use berth_core::discovery;
use berth_core::model::{Installation, Live, Network, Options, Snapshot, TargetMode, Time};
use berth_core::plan::Needs;

use crate::cli::Flags;

#[derive(Clone)]
pub struct Site {
    pub kubernetes: Kubernetes,
    pub aws: Aws,
    pub account: Account,
    pub installation: Installation,
    pub network: Network,
    pub options: Options,
}

/// All that the controller has of the world outside.
pub struct Connections {
    pub kubernetes: Kubernetes,
    pub aws: Aws,
    pub clock: fn() -> Time,
}

impl Connections {
    /// From the environment's credentials and endpoints.
    pub async fn standard(flags: &Flags) -> anyhow::Result<Self> {
        let namespaces = flags.options(Options::default()).namespaces;
        let kubernetes = Kubernetes::connect(&flags.controller_id, &namespaces).await?;
        Ok(Self { kubernetes, aws: Aws::connect(&flags.aws()).await?, clock: flags.account().clock })
    }
}

impl Site {
    pub async fn connect(flags: &Flags) -> anyhow::Result<Self> {
        crate::terminal::progress("connecting to the cluster and to AWS");
        Self::find(flags, Connections::standard(flags).await?).await
    }

    pub async fn find(flags: &Flags, Connections { kubernetes, aws, clock }: Connections) -> anyhow::Result<Self> {
        let options = flags.options(Options::default());
        let cluster_uid = kubernetes.cluster_uid().await?;
        let found = aws.discover(&flags.hints(&options)).await?;
        let controller_id = flags.controller_id.clone();
        let installation =
            Installation { cluster_uid, controller_id, cluster_id: found.cluster_id, region: found.region };
        let settings = AccountSettings { clock, ..flags.account() };
        let account = Account::new(aws.clone(), installation.clone(), found.network.clone(), settings);
        Ok(Self { kubernetes, aws, account, installation, network: found.network, options })
    }

    pub fn now(&self) -> Time {
        self.account.now()
    }

    /// Tells the account what to read.
    pub fn want(&self, records: &berth_core::model::Records, needs: &Needs) {
        let records = records.load_balancers.iter();
        let adopted = records
            .clone()
            .flat_map(|(id, one)| one.spec.adopted_target_groups.iter().map(|it| (id.clone(), it.clone())));
        self.account.want(Interests {
            certificates: needs.certificates,
            awaiting_certificate: !needs.certificates_for.is_empty(),
            imports: needs.imports.clone(),
            auto_scaling_groups: needs.auto_scaling_groups,
            existing_target_groups: needs.existing_target_groups.clone(),
            lookups: needs.lookups.clone(),
            zones: needs.zones.clone(),
            adopted_target_groups: adopted.collect(),
            load_balancer_arns: records.filter_map(|(id, one)| Some((id.clone(), one.spec.arn.clone()?))).collect(),
        });
    }

    pub fn snapshot(&self, view: View, live: Live) -> Snapshot {
        let (inventory, mut network) = (self.account.inventory(), self.network.clone());
        if network.security_groups.is_empty() && self.options.target_mode == TargetMode::Nodes {
            network.security_groups.extend(discovery::security_group_in_use(&inventory).cloned());
        }
        Snapshot {
            now: self.now(),
            installation: self.installation.clone(),
            options: self.options.clone(),
            network,
            cluster: view.cluster,
            records: view.records,
            inventory,
            approved_plans: view.approved_plans,
            live,
        }
    }
}
