//! Policies made of closures, which count their calls.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use berth_core::model::{PolicyStamp, digest};
use berth_core::policy::*;

pub const KEEP_EMPTY: Duration = Duration::from_secs(300);

type Export<Request, Answer> = Box<dyn Fn(&Context, &Request) -> Result<Answer, PolicyError> + Send + Sync>;

pub struct Scripted {
    stamp: PolicyStamp,
    pub group: Export<GroupRequest, Grouping>,
    pub name: Export<NameRequest, String>,
    pub retire: Export<RetireRequest, Retirement>,
    calls: [AtomicUsize; 3],
}

/// Gives each claim a key and an overflow. An overflow of `!VERDICT` is a refusal with that verdict.
pub fn keyed(name: &str, key: impl Fn(&ClaimView) -> (String, &'static str) + Send + Sync + 'static) -> Scripted {
    let group = move |_: &Context, request: &GroupRequest| {
        let (mut groups, mut refusals) = (BTreeMap::new(), Vec::new());
        for claim in &request.claims {
            let (key, overflow) = key(claim);
            if let Some(verdict) = overflow.strip_prefix('!') {
                let (claim, verdict) = (claim.id.to_string(), verdict.to_owned());
                refusals.push(RawRefusal { claim, verdict, reason: key, ..RawRefusal::default() });
                continue;
            }
            let new = RawGroup { key: key.clone(), overflow: overflow.to_owned(), ..RawGroup::default() };
            groups.entry(key).or_insert(new).members.push(claim.id.to_string());
        }
        Ok(Grouping { groups: groups.into_values().collect(), refusals, ..Grouping::default() })
    };
    Scripted {
        stamp: PolicyStamp { name: name.to_owned(), ..PolicyStamp::default() },
        group: Box::new(group),
        name: Box::new(|_, request| {
            Ok(format!("lb-{}-{}-{}", digest(&[&request.group.key], 6), request.shard, request.attempt))
        }),
        retire: Box::new(|context, request| {
            let at = request.empty_since + KEEP_EMPTY;
            let verdict = if context.now >= at { "delete" } else { "keep" };
            Ok(Retirement { verdict: verdict.to_owned(), ask_again_at: Some(at), ..Retirement::default() })
        }),
        calls: Default::default(),
    }
}

pub fn by_certificate() -> Scripted {
    keyed("by-certificate", |claim| match (&claim.requested_group, claim.named_certificates.first()) {
        (Some(group), _) => (format!("group/{group}"), "refuse"),
        (None, Some(certificate)) => (certificate.clone(), "split"),
        (None, None) => (claim.id.to_string(), "split"),
    })
}

pub fn per_ingress() -> Scripted {
    keyed("per-ingress", |claim| (claim.id.to_string(), "split"))
}

pub fn together(overflow: &'static str) -> Scripted {
    keyed(&format!("together-{overflow}"), move |_| ("all".to_owned(), overflow))
}

pub fn broken() -> Scripted {
    together("split").then("broken", |_, _| Err(PolicyError::Trapped("unreachable".to_owned())))
}

impl Scripted {
    /// Another policy, which reworks this one's groups.
    pub fn then(
        mut self,
        name: &str,
        change: impl Fn(&GroupRequest, &mut Grouping) -> Result<(), PolicyError> + Send + Sync + 'static,
    ) -> Self {
        let inner = self.group;
        self.stamp.name += &format!("+{name}");
        self.group = Box::new(move |context, request| {
            let mut answer = inner(context, request)?;
            change(request, &mut answer).map(|()| answer)
        });
        self
    }

    pub fn each_group(self, name: &str, change: impl Fn(&mut RawGroup) + Send + Sync + 'static) -> Self {
        self.then(name, move |_, answer| {
            answer.groups.iter_mut().for_each(&change);
            Ok(())
        })
    }

    pub fn imposing(self, key: &'static str, value: &'static str) -> Self {
        self.each_group(value, move |group| group.annotations.push(pair(key, value)))
    }

    /// How often `group`, `name` and `retire` were called.
    pub fn calls(&self) -> [usize; 3] {
        self.calls.each_ref().map(|count| count.load(Ordering::Relaxed))
    }
}

pub fn pair(key: &str, value: &str) -> (String, String) {
    (key.to_owned(), value.to_owned())
}

impl Policy for Scripted {
    fn stamp(&self) -> &PolicyStamp {
        &self.stamp
    }

    fn group(&self, context: &Context, request: &GroupRequest) -> Result<Grouping, PolicyError> {
        self.calls[0].fetch_add(1, Ordering::Relaxed);
        (self.group)(context, request)
    }

    fn name(&self, context: &Context, request: &NameRequest) -> Result<String, PolicyError> {
        self.calls[1].fetch_add(1, Ordering::Relaxed);
        (self.name)(context, request)
    }

    fn retire(&self, context: &Context, request: &RetireRequest) -> Result<Retirement, PolicyError> {
        self.calls[2].fetch_add(1, Ordering::Relaxed);
        (self.retire)(context, request)
    }
}
