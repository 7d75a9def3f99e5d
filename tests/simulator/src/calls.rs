//! The course of one call: throttling, permissions, faults, the action itself, and the log.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde_json::Value;

use crate::api::{self, Service};
use crate::config::Config;
use crate::error::{ApiError, Result};
use crate::faults::{Effect, Faults};
use crate::iam::Iam;
use crate::throttle::Throttle;
use crate::world::{Hidden, World};

/// An entry in the log of calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub service: Service,
    pub action: String,
    /// Decoded, under their names on the wire: `Tags.member.1.Key`. JSON is flattened: `Includes.keyTypes.1`.
    /// An OIDC client secret or a private key shows as `(hidden)`.
    pub params: BTreeMap<String, String>,
    /// Whether the action is one that changes something, whatever came of it.
    pub is_write: bool,
    /// The access key id that signed it, which tells processes apart.
    pub caller: String,
    /// Since the simulator was made, on tokio's clock.
    pub time: Duration,
    pub outcome: CallOutcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallOutcome {
    Ok,
    /// Refused, by the simulated service or by a fault. Nothing changed.
    Error(ApiError),
    /// It took effect, but the caller was not told.
    ReplyLost,
}

impl Call {
    /// Whether any parameter, written as `name=value`, contains the text.
    pub fn mentions(&self, text: &str) -> bool {
        self.params.iter().any(|(name, value)| format!("{name}={value}").contains(text))
    }

    pub fn error_code(&self) -> Option<&str> {
        match &self.outcome {
            CallOutcome::Error(error) => Some(&error.code),
            _ => None,
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}s {} {:?}: ", self.time.as_secs_f64(), self.action, self.params)?;
        match &self.outcome {
            CallOutcome::Ok => f.write_str("ok"),
            CallOutcome::Error(error) => error.fmt(f),
            CallOutcome::ReplyLost => f.write_str("reply lost"),
        }
    }
}

pub(crate) struct State {
    pub world: World,
    pub faults: Faults,
    pub iam: Iam,
    pub log: Vec<Call>,
    /// Chooses among targets. It is apart from the generator of ids, so that traffic does not change those.
    pub dice: fastrand::Rng,
    throttle: Throttle,
}

impl State {
    pub fn new(config: Config) -> Self {
        let dice = fastrand::Rng::with_seed(config.seed);
        let world = World::new(config);
        Self {
            throttle: Throttle::new(world.now),
            world,
            faults: Faults::default(),
            iam: Iam::default(),
            log: Vec::new(),
            dice,
        }
    }

    /// Runs and logs a call. The reply is `None` if it is lost.
    pub fn call(&mut self, request: api::Request) -> (Call, Option<Result<Value>>) {
        let api::Request { service, action, params, caller, region } = request;
        let is_write = !["Describe", "List", "Get"].iter().any(|verb| action.starts_with(verb));
        let time = self.world.elapsed();
        let mut call = Call { service, action, params, is_write, caller, time, outcome: CallOutcome::Ok };

        let (reply, lost) = match self.admit(&call, &region) {
            Err(error) => (Err(error), false),
            Ok(()) => {
                let effects = self.faults.strike(&call);
                (self.run(&call, &effects), effects.iter().any(|effect| matches!(effect, Effect::LostReply)))
            }
        };
        call.outcome = match &reply {
            Err(error) => CallOutcome::Error(error.clone()),
            Ok(_) if lost => CallOutcome::ReplyLost,
            Ok(_) => CallOutcome::Ok,
        };
        let is_secret = |name: &str| name.ends_with(".ClientSecret") || name == "PrivateKey";
        for (_, secret) in call.params.iter_mut().filter(|(name, _)| is_secret(name)) {
            *secret = "(hidden)".into();
        }
        self.log.push(call.clone());
        (call, (!lost).then_some(reply))
    }

    fn admit(&mut self, call: &Call, region: &str) -> Result<()> {
        let config = &self.world.config;
        // Images are pulled from the registry's region, which need not be the cluster's. Route 53 has no region.
        if region != config.region && !matches!(call.service, Service::Ecr | Service::Route53) {
            return Err(ApiError::not_simulated(format!("region {region}, only {}", config.region)));
        }
        if config.throttling && !self.throttle.admit(call.service, &call.action, self.world.now) {
            return Err(ApiError::new("Throttling", "Rate exceeded"));
        }
        self.iam.authorize(&self.world, call)
    }

    fn run(&mut self, call: &Call, effects: &[Effect]) -> Result<Value> {
        let world = &mut self.world;
        let mut page_cap = None;
        for effect in effects {
            match effect {
                Effect::Error { code, message } => return Err(ApiError::new(code, message.clone())),
                Effect::SmallPages(size) => page_cap = Some(*size),
                _ => {}
            }
        }
        for (name, value) in &call.params {
            // A filter or a tag merely holds an id; it does not ask for the resource.
            let names_it = !name.contains("Filter") && !name.contains("Tag");
            if names_it && world.hidden.get(value).is_some_and(|hidden| hidden.from_writes || !call.is_write) {
                return Err(match call.service {
                    Service::Elb if value.starts_with("sg-") => api::unknown_security_group(value),
                    Service::Waf => api::unavailable_to_waf(value),
                    Service::AutoScaling => api::unusable_target_group(value),
                    _ => ApiError::not_found(value),
                });
            }
        }

        world.created.clear();
        let mut reply = api::run(world, call.service, &call.action, call.params.clone(), page_cap)?;
        for effect in effects {
            match *effect {
                Effect::Late { delay, for_writes } => {
                    for id in world.created.drain(..) {
                        world.hidden.insert(id, Hidden { until: world.now + delay, from_writes: for_writes });
                    }
                }
                Effect::EmptyList if !call.is_write => api::empty_lists(&mut reply),
                Effect::ShortPage if !call.is_write => api::shorten_lists(&mut reply),
                _ => {}
            }
        }
        Ok(reply)
    }
}
