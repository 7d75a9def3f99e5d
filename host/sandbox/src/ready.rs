//! A policy with its settings, as the planner calls it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use berth_core::model::PolicyStamp;
use berth_core::policy::{
    Context, GroupRequest, Grouping, NameRequest, Policy, PolicyError, RetireRequest, Retirement,
};
use serde_json::{Map, Value};
use wasmtime::Store;

use crate::bindings::exports::berth::policy::decide::Guest;
use crate::call::State;
use crate::convert::Input;
use crate::limits::InputSize;
use crate::log::tame;
use crate::sandbox::sha256;
use crate::{Compiled, SettingsError, Usage};

/// Calls may run at the same time, and none can affect another.
#[derive(Debug)]
pub struct Ready {
    compiled: Compiled,
    settings: String,
    stamp: PolicyStamp,
    usage: Mutex<Usage>,
}

impl Ready {
    pub(crate) fn new(compiled: Compiled, settings: &str) -> Result<Self, SettingsError> {
        let settings = canonical(settings).map_err(|error| SettingsError::NotAnObject(error.to_string()))?;
        let stamp = PolicyStamp {
            name: compiled.description().name.clone(),
            digest: compiled.digest().to_owned(),
            settings_digest: sha256(settings.as_bytes()),
        };
        let ready = Self { compiled, settings, stamp, usage: Mutex::default() };
        let size = InputSize { claims: 0, bytes: ready.settings.len() };
        match ready.call(size, |guest, store| guest.call_check_settings(store, &ready.settings)) {
            Ok(()) => ready.take_usage(),
            Err(PolicyError::Returned(reason)) => return Err(SettingsError::Rejected(reason)),
            Err(error) => return Err(SettingsError::Failed(error)),
        };
        Ok(ready)
    }

    pub fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// What the calls since the last time used, failed ones included.
    pub fn take_usage(&self) -> Usage {
        std::mem::take(&mut self.usage())
    }

    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn call<T: Send>(
        &self,
        size: InputSize,
        export: impl FnOnce(&Guest, &mut Store<State>) -> wasmtime::Result<Result<T, String>> + Send,
    ) -> Result<T, PolicyError> {
        let (result, usage) = self.compiled.runner.call(&self.stamp.name, size, export);
        self.usage().add(usage);
        result?.map_err(|message| PolicyError::Returned(tame(&message)))
    }
}

impl Policy for Ready {
    fn stamp(&self) -> &PolicyStamp {
        &self.stamp
    }

    fn group(&self, context: &Context, request: &GroupRequest) -> Result<Grouping, PolicyError> {
        let (began, mut input) = (Instant::now(), Input::default());
        let (context, request) = (input.context(context, &self.settings), input.group_request(request));
        let answer = self.call(input.size, |guest, store| request.ask(guest, store, &context));
        let answer = answer.map(Grouping::from);
        tracing::debug!(claims = input.size.claims, group_micros = began.elapsed().as_micros(), "asked the policy");
        answer
    }

    fn name(&self, context: &Context, request: &NameRequest) -> Result<String, PolicyError> {
        let mut input = Input::default();
        let (context, request) = (input.context(context, &self.settings), input.name_request(request));
        self.call(input.size, |guest, store| guest.call_name(store, &context, &request))
    }

    fn retire(&self, context: &Context, request: &RetireRequest) -> Result<Retirement, PolicyError> {
        let mut input = Input::default();
        let (context, request) = (input.context(context, &self.settings), input.retire_request(request));
        self.call(input.size, |guest, store| guest.call_retire(store, &context, &request)).map(Retirement::from)
    }
}

/// One spelling for equal settings, so that reformatting them is not taken for a new policy.
fn canonical(settings: &str) -> serde_json::Result<String> {
    let object: Option<Map<String, Value>> =
        if settings.trim().is_empty() { None } else { serde_json::from_str(settings)? };
    let mut value = Value::Object(object.unwrap_or_default());
    value.sort_all_objects();
    Ok(value.to_string())
}
