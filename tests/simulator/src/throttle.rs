//! ELBv2's token buckets: one for the account and one for each kind of call.

use tokio::time::Instant;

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
        }
    }

    /// Takes a token from both of the action's buckets, or from neither.
    pub fn admit(&mut self, action: &str, now: Instant) -> bool {
        let seconds = (now - self.refilled).as_secs_f64();
        self.refilled = now;
        for bucket in [&mut self.all, &mut self.reads, &mut self.writes, &mut self.registration, &mut self.provisioning]
        {
            bucket.tokens = bucket.burst.min(bucket.tokens + seconds * bucket.refill_per_second);
        }
        let own = match action {
            "RegisterTargets" | "DeregisterTargets" => &mut self.registration,
            "CreateLoadBalancer" | "SetSubnets" => &mut self.provisioning,
            _ if action.starts_with("Describe") => &mut self.reads,
            _ => &mut self.writes,
        };
        // A caller that keeps exactly to the rate must not lose to rounding.
        let admitted = own.tokens.min(self.all.tokens) > 1.0 - 1e-9;
        if admitted {
            own.tokens -= 1.0;
            self.all.tokens -= 1.0;
        }
        admitted
    }
}
