//! The checks of AWS.

use berth_aws::{Account, Aws, Subnets};
use berth_core::doctor::{self, Check, Described, Finding, Status};
use berth_core::model::{Installation, Network, Options, Snapshot};
use berth_core::plan::Plan;

use crate::cli::Flags;

pub struct Found {
    pub aws: Aws,
    pub account: Account,
    pub installation: Installation,
    pub network: Network,
    /// Absent where they could not be chosen.
    subnets: Option<Subnets>,
    has_security_groups: bool,
}

pub async fn connect(flags: &Flags, findings: &mut Vec<Finding>) -> Option<Aws> {
    let aws = Aws::connect(&flags.aws()).await;
    let aws = aws.inspect_err(|error| findings.push(Check::AwsCredentials.failed_with_advice(error))).ok()?;
    let finding = doctor::aws_credentials(aws.region(), &aws.probe_credentials().await);
    let works = finding.status == Status::Ok;
    findings.push(finding);
    works.then_some(aws)
}

/// Discovers as the controller does, but goes on without subnets or security groups.
pub async fn discover(
    aws: &Aws,
    flags: &Flags,
    options: &Options,
    cluster_uid: String,
    findings: &mut Vec<Finding>,
) -> Option<Found> {
    let hints = flags.hints(options);
    let place = aws.locate(&hints).await;
    let place = place.inspect_err(|error| findings.push(Check::Discovery.failed_with_advice(error))).ok()?;
    findings.push(Check::Discovery.ok(format!("cluster {} in {}", place.cluster_id, place.vpc_id)));
    let subnets = aws.choose_subnets(&place, &hints).await;
    let mut subnets = subnets.inspect_err(|error| findings.push(Check::Subnets.failed_with_advice(error))).ok();
    if let Some(subnets) = &mut subnets {
        // The permission has a finding of its own.
        drop(aws.read_routes(&place, subnets).await);
    }
    let groups = aws.choose_security_groups(&place, &hints).await;
    let groups = groups.inspect_err(|error| findings.push(Check::SecurityGroups.failed_with_advice(error))).ok();

    let has_security_groups = groups.is_some();
    let network = place.network(&subnets.clone().unwrap_or_default(), groups.unwrap_or_default());
    let (controller_id, region) = (flags.controller_id.clone(), aws.region().to_owned());
    let installation = Installation { cluster_uid, controller_id, cluster_id: place.cluster_id, region };
    let account = Account::new(aws.clone(), installation.clone(), network.clone(), flags.account());
    Some(Found { aws: aws.clone(), account, installation, network, subnets, has_security_groups })
}

pub async fn judge(found: &Found, snapshot: &Snapshot, plan: Option<&Plan>) -> Vec<Finding> {
    let mut described = Described::new();
    for arn in doctor::unlisted_certificates(snapshot, plan) {
        let expiry = found.account.certificate_expiry(&arn).await;
        described.insert(arn, expiry.map_err(|failure| failure.to_string()));
    }
    let mut findings = doctor::certificates(snapshot, plan, &described);
    findings.extend(found.subnets.iter().flat_map(|it| doctor::subnets(snapshot, plan, &it.all, it.knows_routes)));
    if found.has_security_groups {
        findings.extend(doctor::security_groups(snapshot));
    }
    findings.extend(doctor::quotas(snapshot, plan));
    findings
}
