//! Drives the simulator through the real SDK and real requests.

/// Sends an SDK call that must succeed.
macro_rules! ok {
    ($call:expr) => {
        $call.send().await.unwrap()
    };
}

/// Sends an SDK call that must be refused with this code, and change nothing.
macro_rules! refused {
    ($bed:expr, $code:expr, $call:expr) => {{
        use aws_sdk_elasticloadbalancingv2::error::ProvideErrorMetadata;
        let before = $bed.sim.snapshot();
        let error = $call.send().await.expect_err($code);
        assert_eq!(error.code(), Some($code), "{:?}", error.message());
        assert_eq!($bed.sim.snapshot(), before);
    }};
}

mod attributes;
mod authentication;
mod bed;
mod conditions;
mod ec2;
mod faults;
mod iam;
mod import;
mod ipv6;
mod listeners;
mod load_balancers;
mod mutual_tls;
mod nlb;
mod nlb_traffic;
mod other_services;
mod prefix_lists;
mod quotas;
mod route53;
mod rules;
mod sockets;
mod stickiness;
mod targets;
mod traffic;
mod transforms;
mod waf;
