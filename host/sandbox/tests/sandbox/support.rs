//! Input for policies, and policies that are compiled once for all tests.

use std::sync::LazyLock;

use berth_core::model::Time;
use berth_core::policy::{ClaimView, Context, GroupRequest, NameRequest, RawGroup};
use berth_sandbox::{Compiled, Limits, Ready, Sandbox, fixtures};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tracing::subscriber::{DefaultGuard, NoSubscriber};
use tracing::{Dispatch, Level};

pub static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new().unwrap());
pub static MISBEHAVING: LazyLock<Compiled> = LazyLock::new(|| misbehaving_within(Limits::default()));

pub fn misbehaving_within(limits: Limits) -> Compiled {
    Sandbox::with_limits(limits).unwrap().compile(&std::fs::read(fixtures::MISBEHAVING).unwrap()).unwrap()
}

pub fn behaving(compiled: &Compiled, behaviour: &str) -> Ready {
    compiled.configure(&format!(r#"{{"behaviour": "{behaviour}"}}"#)).unwrap()
}

/// All that this thread logs until the guard is dropped.
pub fn capture_log() -> (NamedTempFile, DefaultGuard) {
    // While tracing knows only one subscriber, a thread without any can switch a log statement off for all.
    static SECOND: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(NoSubscriber::new()));
    LazyLock::force(&SECOND);
    let file = NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_max_level(Level::TRACE).with_writer(file.reopen().unwrap());
    (file, tracing::subscriber::set_default(subscriber.finish()))
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn context() -> Context {
    Context { cluster_id: "playground".into(), region: "eu-central-1".into(), now: Time::from_seconds(1_000) }
}

/// Ingresses `default/web-N`, over ten certificates.
pub fn request(claims: usize) -> GroupRequest {
    let claim = |index| ClaimView {
        id: format!("Ingress/default/web-{index}").into(),
        hosts: vec![format!("web-{index}.example.com")],
        named_certificates: vec![format!("certificate-{}", index % 10)],
        shares: true,
        ..Default::default()
    };
    GroupRequest { claims: (0..claims).map(claim).map(Into::into).collect(), ..Default::default() }
}

pub fn name_request(key: &str) -> NameRequest {
    NameRequest {
        group: RawGroup { key: key.into(), ..Default::default() }.into(),
        max_length: 32,
        ..Default::default()
    }
}
