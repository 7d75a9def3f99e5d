//! Token buckets. ELBv2 has one for the account and one for each kind of call; Route 53 has one.

use tokio::time::Instant;

use crate::api::Service;

struct Bucket {
    burst: f64,
    refill_per_second: f64,
    tokens: f64,
}

impl Bucket {
    fn full(burst: f64, refill_per_second: f64) -> Self {
        Self { burst, refill_per_second, tokens: burst }
    }
}

pub(crate) struct Throttle {
    refilled: Instant,
    all: Bucket,
    reads: Bucket,
    writes: Bucket,
    registration: Bucket,
    provisioning: Bucket,
    dns: Bucket,
}

impl Throttle {
    pub fn new(now: Instant) -> Self {
        Self {
            refilled: now,
            all: Bucket::full(40.0, 10.0),
            reads: Bucket::full(200.0, 50.0),
            writes: Bucket::full(20.0, 3.0),
            registration: Bucket::full(20.0, 4.0),
            provisioning: Bucket::full(10.0, 0.2),
            dns: Bucket::full(5.0, 5.0),
        }
    }

    /// Takes a token from all of the action's buckets, or from none.
    pub fn admit(&mut self, service: Service, action: &str, now: Instant) -> bool {
        let Self { refilled, all, reads, writes, registration, provisioning, dns } = self;
        let seconds = (now - std::mem::replace(refilled, now)).as_secs_f64();
        for bucket in [&mut *all, reads, writes, registration, provisioning, dns] {
            bucket.tokens = bucket.burst.min(bucket.tokens + seconds * bucket.refill_per_second);
        }
        let buckets = match (service, action) {
            (Service::Route53, _) => vec![dns],
            (Service::Elb, "RegisterTargets" | "DeregisterTargets") => vec![all, registration],
            (Service::Elb, "CreateLoadBalancer" | "SetSubnets") => vec![all, provisioning],
            (Service::Elb, _) if action.starts_with("Describe") => vec![all, reads],
            (Service::Elb, _) => vec![all, writes],
            _ => Vec::new(),
        };
        // A caller that keeps exactly to the rate must not lose to rounding.
        let admitted = buckets.iter().all(|bucket| bucket.tokens > 1.0 - 1e-9);
        if admitted {
            buckets.into_iter().for_each(|bucket| bucket.tokens -= 1.0);
        }
        admitted
    }
}
