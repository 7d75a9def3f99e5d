//! The load balancer's cookies. Each holds its subject and its end, encoded but not encrypted.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use http::header::SET_COOKIE;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Outcome, Request};
use crate::model::TargetGroup;
use crate::world::{TargetKey, World};

const OF_TARGET: &str = "AWSALB";
const OF_GROUP: &str = "AWSALBTG";

/// What a client would send back in `Cookie` after an answer with these headers.
pub fn cookies_set_by(headers: &http::HeaderMap) -> String {
    let cookies = headers.get_all(SET_COOKIE).iter().filter_map(|value| value.to_str().ok()?.split(';').next());
    cookies.collect::<Vec<_>>().join("; ")
}

pub(super) fn encode(content: &impl Serialize) -> String {
    BASE64.encode(serde_json::to_vec(content).expect("it is plain data"))
}

pub(super) fn decode<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_slice(&BASE64.decode(text).ok()?).ok()
}

/// For how many seconds a group keeps a client with one target.
fn target_stickiness(group: &TargetGroup) -> Option<u32> {
    let on = group.attributes["stickiness.enabled"] == "true" && group.attributes["stickiness.type"] == "lb_cookie";
    group.attributes["stickiness.lb_cookie.duration_seconds"].parse().ok().filter(|_| on)
}

impl World {
    /// The ARN of the target group that the request's cookie asks for.
    pub(super) fn kept_group(&self, request: &Request) -> Option<String> {
        self.read_cookie(request, OF_GROUP)
    }

    /// The target of this group that the request's cookie asks for.
    pub(super) fn kept_target(&self, request: &Request, group: &TargetGroup) -> Option<TargetKey> {
        target_stickiness(group)?;
        let (arn, target): (String, TargetKey) = self.read_cookie(request, OF_TARGET)?;
        (arn == group.arn).then_some(target)
    }

    /// The values of `Set-Cookie` that bring a client back to this outcome.
    pub(super) fn sticky_cookies(&self, outcome: &Outcome, group_stickiness: Option<u32>) -> Vec<String> {
        let Outcome::Backend { target_group, target, port, .. } = outcome else { return Vec::new() };
        let of_group = group_stickiness.map(|seconds| self.write_cookie(OF_GROUP, target_group, seconds));
        let seconds = self.target_groups.get(target_group).and_then(target_stickiness);
        let of_target = seconds.map(|seconds| self.write_cookie(OF_TARGET, &(target_group, (target, port)), seconds));
        of_group.into_iter().chain(of_target).flatten().collect()
    }

    /// An ALB sets each cookie twice, the second time for cross-origin requests.
    fn write_cookie(&self, name: &str, subject: &impl Serialize, seconds: u32) -> [String; 2] {
        let value = encode(&(subject, self.elapsed() + Duration::from_secs(seconds.into())));
        [format!("{name}={value}; Path=/"), format!("{name}CORS={value}; Path=/; SameSite=None; Secure")]
    }

    fn read_cookie<T: DeserializeOwned>(&self, request: &Request, name: &str) -> Option<T> {
        let value = request.cookie_value(&format!("{name}CORS")).or_else(|| request.cookie_value(name))?;
        let (subject, until): (T, Duration) = decode(value)?;
        (self.elapsed() < until).then_some(subject)
    }
}
