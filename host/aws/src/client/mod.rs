//! The SDK's clients, and the one way in which a call is made: budget, timeout, retries and paging.

mod attempts;
mod budget;
mod paging;
mod requests;

use std::sync::Arc;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use backon::{ExponentialBuilder, Retryable};
use berth_core::model::Lane;
use berth_fence::{Fence, Stopped};
use tokio::time::Instant;

pub use self::attempts::{Attempt, Observer, Outcome, SERVICES, WRITE_LOG};
use self::attempts::{Purpose, WriteEntry};
pub(crate) use self::budget::Priority;
use self::budget::{Budget, CALLS_PER_SECOND, Kind};
pub(crate) use self::paging::Ids;
pub(crate) use self::requests::{Listing, Request};
use crate::failure::{Cause, Failure, Result};

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(5))
    .with_max_times(8)
    .with_jitter();
const REPEATS_WHEN_UNANSWERED: usize = 2;
const FEWEST_CALLS_PER_SECOND: f64 = 0.01;

#[derive(Clone, Debug)]
pub struct AwsSettings {
    /// Absent for that of the default chain.
    pub region: Option<String>,
    /// For all load-balancing calls together. Every other limit scales with it.
    pub calls_per_second: f64,
    /// For one attempt at one call, without its wait for the budget.
    pub timeout: Duration,
}

impl Default for AwsSettings {
    fn default() -> Self {
        Self { region: None, calls_per_second: CALLS_PER_SECOND, timeout: Duration::from_secs(30) }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ConnectError {
    #[error("found no AWS region in AWS_REGION, the AWS profile or instance metadata; set AWS_REGION")]
    NoRegion,
    #[error("the AWS calls per second must be a number of at least {FEWEST_CALLS_PER_SECOND}, not {0}")]
    BadRate(f64),
}

fn is_read(call: &str) -> bool {
    ["Describe", "List", "Get"].iter().any(|verb| call.starts_with(verb))
}

/// Where instance metadata is asked for.
#[derive(Clone, Debug)]
pub(crate) enum Metadata {
    Disabled,
    /// Wherever the environment and the profile say.
    Standard,
    At(String),
}

/// A connection to one region. Clones share the rate budget.
#[derive(Clone)]
pub struct Aws {
    pub(crate) sdk: Arc<Clients>,
    pub(crate) metadata: Metadata,
    budget: Arc<Budget>,
    priority: Priority,
    timeout: Duration,
    fence: Option<Fence>,
    observer: Option<Observer>,
    purpose: Arc<Purpose>,
}

pub(crate) struct Clients {
    pub config: SdkConfig,
    pub elb: aws_sdk_elasticloadbalancingv2::Client,
    pub ec2: aws_sdk_ec2::Client,
    pub acm: aws_sdk_acm::Client,
    pub auto_scaling: aws_sdk_autoscaling::Client,
    pub waf: aws_sdk_wafv2::Client,
    pub route53: aws_sdk_route53::Client,
}

impl Aws {
    /// Takes credentials, region and endpoints from the default chain.
    pub async fn connect(settings: &AwsSettings) -> Result<Self, ConnectError> {
        let mut loader = aws_config::defaults(BehaviorVersion::latest());
        if let Some(region) = &settings.region {
            loader = loader.region(Region::new(region.clone()));
        }
        let disabled = std::env::var("AWS_EC2_METADATA_DISABLED").is_ok_and(|value| value.eq_ignore_ascii_case("true"));
        let metadata = if disabled { Metadata::Disabled } else { Metadata::Standard };
        Ok(Self { metadata, ..Self::from_config(&loader.load().await, settings)? })
    }

    /// Ignores the environment, and asks for no instance metadata unless [`Self::with_metadata_endpoint`] says where.
    pub fn from_config(config: &SdkConfig, settings: &AwsSettings) -> Result<Self, ConnectError> {
        if !(FEWEST_CALLS_PER_SECOND..=f64::from(f32::MAX)).contains(&settings.calls_per_second) {
            return Err(ConnectError::BadRate(settings.calls_per_second));
        }
        let region = settings.region.clone().map(Region::new).or_else(|| config.region().cloned());
        let region = region.ok_or(ConnectError::NoRegion)?;
        // The SDK's retries would go round the budget, and would repeat writes whose reply was lost.
        let config = config.to_builder().region(region).retry_config(RetryConfig::disabled()).build();
        let clients = Clients {
            elb: aws_sdk_elasticloadbalancingv2::Client::new(&config),
            ec2: aws_sdk_ec2::Client::new(&config),
            acm: aws_sdk_acm::Client::new(&config),
            auto_scaling: aws_sdk_autoscaling::Client::new(&config),
            waf: aws_sdk_wafv2::Client::new(&config),
            route53: aws_sdk_route53::Client::new(&config),
            config,
        };
        Ok(Self {
            sdk: Arc::new(clients),
            metadata: Metadata::Disabled,
            budget: Arc::new(Budget::new(settings.calls_per_second)),
            priority: Priority::Edits,
            timeout: settings.timeout,
            fence: None,
            observer: None,
            purpose: Arc::default(),
        })
    }

    pub fn with_metadata_endpoint(self, url: &str) -> Self {
        Self { metadata: Metadata::At(url.to_owned()), ..self }
    }

    /// From here on, each attempt at a write must pass the fence.
    pub fn behind(self, fence: Fence) -> Self {
        Self { fence: Some(fence), ..self }
    }

    pub fn observed_by(self, observer: Observer) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// The same connection, whose writes are logged with this reason and this policy's digest.
    pub fn because(&self, reason: &str, policy: Option<&str>) -> Self {
        let purpose = Purpose { reason: reason.to_owned(), policy: policy.map(str::to_owned), ..Purpose::default() };
        Self { purpose: Arc::new(purpose), ..self.clone() }
    }

    /// The same connection, whose writes are logged as part of this change.
    pub(crate) fn doing(&self, change: impl ToString, lane: Option<&Lane>) -> Self {
        let (change, lane) = (change.to_string(), lane.map(ToString::to_string));
        Self { purpose: Arc::new(Purpose { change, lane, ..(*self.purpose).clone() }), ..self.clone() }
    }

    /// The same connection, whose failures quote none of these.
    pub(crate) fn hiding<'a>(&self, secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let secrets = secrets.into_iter().map(str::to_owned).collect();
        Self { purpose: Arc::new(Purpose { secrets, ..(*self.purpose).clone() }), ..self.clone() }
    }

    pub fn region(&self) -> &str {
        self.sdk.config.region().map(Region::as_ref).unwrap_or_default()
    }

    pub(crate) fn at(&self, priority: Priority) -> Self {
        Self { priority, ..self.clone() }
    }

    /// Repeats a throttled call. One without an answer is repeated only if it cannot do harm twice.
    pub(crate) async fn send<R: Request>(&self, request: R) -> Result<R::Reply> {
        let harmless = R::KIND == Kind::Registration || is_read(R::CALL);
        let mut repeats = 0..if harmless { REPEATS_WHEN_UNANSWERED } else { 0 };
        let again = move |failure: &Failure| match failure.cause {
            Cause::Throttled => true,
            Cause::Unanswered => repeats.next().is_some(),
            Cause::Stale | Cause::Refused => false,
        };
        let retries = (|| self.attempt(request.clone())).retry(BACKOFF).when(again);
        Box::pin(retries.notify(|failure, delay| tracing::debug!(%failure, ?delay, "calling again"))).await
    }

    async fn attempt<R: Request>(&self, request: R) -> Result<R::Reply> {
        let queued = Instant::now();
        self.budget.admit(R::KIND, self.priority).await;
        let exchange = self.exchange(request, queued.elapsed());
        let Some(fence) = self.fence.as_ref().filter(|_| !is_read(R::CALL)) else { return exchange.await };
        fence.pass(exchange).await.unwrap_or_else(|stopped| {
            let cause = if stopped == Stopped::Unsent { Cause::Refused } else { Cause::Unanswered };
            Err(Failure::new(R::CALL, cause, "NotLeading", stopped.to_string()))
        })
    }

    /// Every request passes through here, so no write goes unlogged.
    async fn exchange<R: Request>(&self, request: R, waited: Duration) -> Result<R::Reply> {
        let (service, call, sent) = (R::KIND.service(), R::CALL, Instant::now());
        let entry = (!is_read(call)).then(|| WriteEntry::begin(&self.purpose, service, call));
        let result = tokio::time::timeout(self.timeout, request.attempt()).await.unwrap_or_else(|_| {
            Err(Failure::new(call, Cause::Unanswered, "Timeout", format!("no reply in {:?}", self.timeout)))
        });
        let result = result.map_err(|failure| self.purpose.without_secrets(failure));
        let failure = result.as_ref().err();
        let outcome = Outcome::of(failure);
        if outcome == Outcome::Throttled {
            self.budget.throttled(R::KIND);
        }
        if let Some(entry) = entry {
            entry.end(failure);
        }
        if let Some(observer) = &self.observer {
            observer(&Attempt { service, call, outcome, waited, took: sent.elapsed() });
        }
        result
    }
}
