//! Tries the reads that Berth makes, one page each, to see whether they are allowed.

use aws_sdk_acm::config::ProvideCredentials;
use aws_sdk_wafv2::types::Scope;
use berth_core::doctor::{AwsProbe, Barrier, FailedRead};
use berth_core::model::Nameable;
use berth_core::plan::Needs;
use berth_core::text::with_causes;

use crate::client::{Aws, Request};
use crate::failure::Failure;

/// The least that EC2 takes.
const PAGE: i32 = 5;

fn failed_read(failure: Failure) -> FailedRead {
    let barrier = match &failure {
        it if it.is_denied() => Barrier::Denied,
        it if it.has_bad_credentials() => Barrier::BadCredentials,
        _ => Barrier::Other,
    };
    FailedRead { barrier, error: failure.to_string() }
}

struct Prober<'a> {
    aws: &'a Aws,
    probes: Vec<AwsProbe>,
}

impl Prober<'_> {
    /// What was deleted a moment ago is "not found" only for a caller who may ask.
    async fn read<R: Request>(&mut self, request: Option<R>) -> Option<R::Reply> {
        let result = match request {
            Some(request) => Some(self.aws.send(request).await),
            None => None,
        };
        let outcome = result.as_ref().map(|result| match result {
            Err(failure) if !failure.is_not_found() => Err(failed_read(failure.clone())),
            _ => Ok(()),
        });
        self.probes.push(AwsProbe { action: format!("{}:{}", R::KIND.service(), R::CALL), outcome });
        result?.ok()
    }

    async fn on<R: Request>(&mut self, arn: &Option<String>, request: impl FnOnce(&str) -> R) -> Option<R::Reply> {
        self.read(arn.as_deref().map(request)).await
    }

    async fn list<R: Request>(&mut self, request: R) -> Option<R::Reply> {
        self.read(Some(request)).await
    }

    async fn load_balancing(&mut self) {
        let elb = &self.aws.sdk.elb;
        self.list(elb.describe_account_limits()).await;
        let shown = self.list(elb.describe_load_balancers().page_size(PAGE)).await;
        let arn = shown.and_then(|shown| shown.load_balancers?.pop()?.load_balancer_arn);
        self.on(&arn, |arn| elb.describe_tags().resource_arns(arn)).await;
        self.on(&arn, |arn| elb.describe_load_balancer_attributes().load_balancer_arn(arn)).await;
        let shown = self.on(&arn, |arn| elb.describe_listeners().load_balancer_arn(arn)).await;
        let listeners = shown.and_then(|shown| shown.listeners).unwrap_or_default();
        let on = |protocol: &str| {
            let speaks = |it: &&aws_sdk_elasticloadbalancingv2::types::Listener| {
                it.protocol().is_some_and(|own| own.as_str().starts_with(protocol))
            };
            listeners.iter().find(speaks)?.listener_arn.clone()
        };
        self.on(&on("HTTP"), |arn| elb.describe_rules().listener_arn(arn).page_size(PAGE)).await;
        self.on(&on("HTTPS"), |arn| elb.describe_listener_certificates().listener_arn(arn)).await;
        let shown = self.list(elb.describe_target_groups().page_size(PAGE)).await;
        let arn = shown.and_then(|shown| shown.target_groups?.pop()?.target_group_arn);
        self.on(&arn, |arn| elb.describe_target_health().target_group_arn(arn)).await;
    }

    async fn network(&mut self) {
        let ec2 = &self.aws.sdk.ec2;
        self.list(ec2.describe_vpcs().max_results(PAGE)).await;
        self.list(ec2.describe_subnets().max_results(PAGE)).await;
        self.list(ec2.describe_route_tables().max_results(PAGE)).await;
        self.list(ec2.describe_security_groups().max_results(PAGE)).await;
        self.list(ec2.describe_instances().max_results(PAGE)).await;
        self.list(ec2.describe_network_interfaces().max_results(PAGE)).await;
    }

    async fn certificates(&mut self) {
        let acm = &self.aws.sdk.acm;
        let shown = self.list(self.aws.list_certificates_of_any_kind().max_items(PAGE)).await;
        let arn = shown.and_then(|shown| shown.certificate_summary_list?.pop()?.certificate_arn);
        self.on(&arn, |arn| acm.describe_certificate().certificate_arn(arn)).await;
        self.on(&arn, |arn| acm.list_tags_for_certificate().certificate_arn(arn)).await;
    }
}

impl Aws {
    /// Whether there are credentials, and what AWS says to a read made with them.
    pub async fn probe_credentials(&self) -> Result<(), FailedRead> {
        if let Some(provider) = self.sdk.config.credentials_provider()
            && let Err(error) = provider.provide_credentials().await
        {
            let error = format!("found no AWS credentials: {}", with_causes(&error));
            return Err(FailedRead { barrier: Barrier::NoCredentials, error });
        }
        self.send(self.sdk.elb.describe_load_balancers().page_size(PAGE)).await.map(drop).map_err(failed_read)
    }

    /// A service whose feature is not in use is not called.
    pub async fn probe_reads(&self, needs: &Needs) -> Vec<AwsProbe> {
        let (mut prober, sdk) = (Prober { aws: self, probes: Vec::new() }, &self.sdk);
        prober.load_balancing().await;
        prober.network().await;
        prober.certificates().await;
        if needs.auto_scaling_groups {
            prober.list(sdk.auto_scaling.describe_auto_scaling_groups().max_records(PAGE)).await;
        }
        if !needs.zones.is_empty() {
            prober.list(sdk.route53.list_hosted_zones().max_items(PAGE)).await;
        }
        if needs.lookups.lists.contains(&Nameable::WebAcl) {
            prober.list(sdk.waf.list_web_acls().scope(Scope::Regional).limit(PAGE)).await;
        }
        if needs.lookups.lists.contains(&Nameable::TrustStore) {
            prober.list(sdk.elb.describe_trust_stores().page_size(PAGE)).await;
        }
        prober.probes
    }
}
