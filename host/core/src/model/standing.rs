//! The words in which records say how they stand. Users' scripts and alerts match on them, so none can change.

/// A Placement's `status.state`.
pub mod claim_state {
    pub const PENDING: &str = "Pending";
    pub const REFUSED: &str = "Refused";
    pub const BUILDING: &str = "Building";
    pub const SERVING: &str = "Serving";
    pub const STALE: &str = "Stale";
    pub const MOVING: &str = "Moving";
    pub const REMOVING: &str = "Removing";
    pub const ALL: [&str; 7] = [PENDING, REFUSED, BUILDING, SERVING, STALE, MOVING, REMOVING];
}

/// A ManagedLoadBalancer's `status.state`.
pub mod load_balancer_state {
    pub const PENDING: &str = "Pending";
    pub const PROVISIONING: &str = "Provisioning";
    pub const ACTIVE: &str = "Active";
    pub const FAILED: &str = "Failed";
    pub const EMPTY: &str = "Empty";
    pub const DELETING: &str = "Deleting";
    pub const PAUSED: &str = "Paused";
    pub const ALL: [&str; 7] = [PENDING, PROVISIONING, ACTIVE, FAILED, EMPTY, DELETING, PAUSED];
}

/// The types of conditions.
pub mod condition {
    pub const ACCEPTED: &str = "Accepted";
    pub const READY: &str = "Ready";
    pub const MOVING: &str = "Moving";
    pub const WAITING_FOR_DNS: &str = "WaitingForDNS";
    pub const DNS_READY: &str = "DNSReady";
    /// It is only ever false: a target group's health is read too seldom to promise more.
    pub const TARGETS_HEALTHY: &str = "TargetsHealthy";
    pub const EXPOSED: &str = "Exposed";
    pub const WARNED: &str = "Warned";
    /// It is also the reason, where a claim's own load balancer is the paused one.
    pub const PAUSED: &str = "Paused";
    pub const BLOCKED: &str = "Blocked";
    pub const KEPT: &str = "Kept";
    pub const UNATTRIBUTED: &str = "Unattributed";
    pub const POLICY_WORKS: &str = "PolicyWorks";
}
