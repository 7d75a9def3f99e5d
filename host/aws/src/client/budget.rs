//! The rate budget: token buckets that mirror AWS's own, so that calls wait here instead of being throttled there.
//!
//! Others draw on AWS's buckets too. A throttled call lowers the rate at which ours refill, and time raises it again.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep};

/// What AWS allows an account for all load-balancing calls together.
pub(super) const CALLS_PER_SECOND: f64 = 10.0;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Priority {
    Targets,
    Edits,
    Sweeps,
}

/// The share of the common bucket that each priority leaves to those above it.
const RESERVES: [f64; 3] = [0.0, 0.15, 0.5];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    ElbRead,
    ElbWrite,
    Registration,
    Provisioning,
    Ec2Read,
    Ec2Write,
    Acm,
    AutoScaling,
    Ecr,
    WafRead,
    WafWrite,
    Route53,
}

/// Burst and refill per second, in the order of [`Kind`]. The bursts are a little below AWS's, because calls that
/// leave evenly can arrive in a bunch.
const LIMITS: [(f64, f64); 12] = [
    (38.0, 10.0),
    (19.0, 3.0),
    (19.0, 4.0),
    (9.0, 0.2),
    (45.0, 10.0),
    (45.0, 5.0),
    (8.0, 5.0),
    (10.0, 2.0),
    (10.0, 5.0),
    (5.0, 1.0),
    (2.0, 0.5),
    (4.0, 3.0),
];
const COMMON_LIMIT: (f64, f64) = (38.0, CALLS_PER_SECOND);

impl Kind {
    pub fn service(self) -> &'static str {
        match self {
            Self::ElbRead | Self::ElbWrite | Self::Registration | Self::Provisioning => "elasticloadbalancing",
            Self::Ec2Read | Self::Ec2Write => "ec2",
            Self::Acm => "acm",
            Self::AutoScaling => "autoscaling",
            Self::Ecr => "ecr",
            Self::WafRead | Self::WafWrite => "wafv2",
            Self::Route53 => "route53",
        }
    }

    fn draws_on_common(self) -> bool {
        matches!(self, Self::ElbRead | Self::ElbWrite | Self::Registration | Self::Provisioning)
    }
}

/// What is left of a bucket's share of its rate after a throttled call, and the least that is ever left.
const CUT: f64 = 0.7;
const LEAST_SHARE: f64 = 0.1;
/// The share grows by this much a second.
const RECOVERY: f64 = 0.01;
/// Calls that were under way together are throttled together, and count as one.
const BETWEEN_CUTS: Duration = Duration::from_secs(1);

struct Bucket {
    burst: f64,
    per_second: f64,
    /// How much of `per_second` it takes, from 0 to 1.
    share: f64,
    cut: Option<Instant>,
    tokens: f64,
    refilled: Instant,
}

impl Bucket {
    fn new((burst, per_second): (f64, f64), scale: f64) -> Self {
        let burst = (burst * scale).max(1.0);
        Self { burst, per_second: per_second * scale, share: 1.0, cut: None, tokens: burst, refilled: Instant::now() }
    }

    /// How long until a token can be taken and this share of the rest still be left.
    fn wait(&mut self, reserve: f64) -> Duration {
        self.refill();
        let lacking = 1.0 + reserve * (self.burst - 1.0) - self.tokens;
        Duration::from_secs_f64(lacking.max(0.0) / (self.per_second * self.share))
    }

    fn refill(&mut self) {
        let now = Instant::now();
        let seconds = (now - std::mem::replace(&mut self.refilled, now)).as_secs_f64();
        self.tokens = self.burst.min(self.tokens + seconds * self.per_second * self.share);
        self.share = (self.share + seconds * RECOVERY).min(1.0);
    }

    fn give_way(&mut self) {
        self.refill();
        self.tokens = 0.0;
        if self.cut.is_none_or(|cut| cut + BETWEEN_CUTS <= self.refilled) {
            (self.share, self.cut) = ((self.share * CUT).max(LEAST_SHARE), Some(self.refilled));
        }
    }
}

struct Buckets {
    common: Bucket,
    own: [Bucket; LIMITS.len()],
}

/// Tokio's mutex is fair, so each of these is a queue.
#[derive(Default)]
struct Queues {
    own: [tokio::sync::Mutex<()>; LIMITS.len()],
    common: tokio::sync::Mutex<()>,
}

pub(super) struct Budget {
    buckets: Mutex<Buckets>,
    queues: [Queues; RESERVES.len()],
}

impl Budget {
    pub fn new(calls_per_second: f64) -> Self {
        let bucket = |limit| Bucket::new(limit, calls_per_second / CALLS_PER_SECOND);
        let buckets = Buckets { common: bucket(COMMON_LIMIT), own: LIMITS.map(bucket) };
        Self { buckets: Mutex::new(buckets), queues: Default::default() }
    }

    /// Waits for a call's turn. Within a priority, kinds take turns, and calls of one kind go in order.
    pub async fn admit(&self, kind: Kind, priority: Priority) {
        let queues = &self.queues[priority as usize];
        let _first_of_its_kind = queues.own[kind as usize].lock().await;
        // Waiting for its own bucket at the head of the common queue would hold up every other kind.
        let wait = self.buckets().own[kind as usize].wait(0.0);
        if !wait.is_zero() {
            sleep(wait).await;
        }
        let _first_of_all = if kind.draws_on_common() { Some(queues.common.lock().await) } else { None };
        while let Err(wait) = self.take(kind, priority) {
            sleep(wait).await;
        }
    }

    fn take(&self, kind: Kind, priority: Priority) -> Result<(), Duration> {
        let Buckets { common, own } = &mut *self.buckets();
        let own = &mut own[kind as usize];
        let mut common = kind.draws_on_common().then_some(common);
        let common_wait = common.as_mut().map(|common| common.wait(RESERVES[priority as usize]));
        let wait = own.wait(0.0).max(common_wait.unwrap_or_default());
        if !wait.is_zero() {
            return Err(wait);
        }
        common.into_iter().chain([own]).for_each(|bucket| bucket.tokens -= 1.0);
        Ok(())
    }

    /// One of the two buckets that the call draws on in AWS is empty, and the reply does not say which.
    pub fn throttled(&self, kind: Kind) {
        let Buckets { common, own } = &mut *self.buckets();
        for bucket in kind.draws_on_common().then_some(common).into_iter().chain([&mut own[kind as usize]]) {
            bucket.give_way();
        }
    }

    fn buckets(&self) -> MutexGuard<'_, Buckets> {
        self.buckets.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
