//! Faults that a test injects, and the choice of the calls they hit.

use std::time::Duration;

use crate::calls::Call;
use crate::pattern::glob;

/// Something that goes wrong with certain calls, until it is cleared or used up.
///
/// `action` is a name such as `CreateRule`, or a pattern such as `Describe*` or `*`.
#[derive(Clone, Debug)]
#[must_use = "a fault does nothing until it is injected"]
pub struct Fault {
    pub(crate) action: String,
    effect: Effect,
    containing: Option<String>,
    writes_only: bool,
    skip: usize,
    times: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) enum Effect {
    Error { code: String, message: String },
    LostReply,
    Late { delay: Duration, for_writes: bool },
    SmallPages(usize),
    EmptyList,
    ShortPage,
}

impl Fault {
    fn new(action: &str, effect: Effect) -> Self {
        Self { action: action.into(), effect, containing: None, writes_only: false, skip: 0, times: None }
    }

    /// The call is refused with this code, and the HTTP status that goes with it.
    pub fn error(action: &str, code: &str) -> Self {
        Self::error_saying(action, code, "injected by the simulator")
    }

    pub fn error_saying(action: &str, code: &str, message: &str) -> Self {
        Self::new(action, Effect::Error { code: code.into(), message: message.into() })
    }

    /// The call takes effect, but the connection is dropped before the reply.
    pub fn lost_reply(action: &str) -> Self {
        Self::new(action, Effect::LostReply)
    }

    /// What the call creates is missing from reads for a while. It works, and writes find it.
    pub fn late_visibility(action: &str, delay: Duration) -> Self {
        Self::new(action, Effect::Late { delay, for_writes: false })
    }

    /// Like [`Fault::late_visibility`], and writes that name the new resource do not find it either.
    pub fn late_for_writes_too(action: &str, delay: Duration) -> Self {
        Self::new(action, Effect::Late { delay, for_writes: true })
    }

    /// Pages hold at most `size` items (one at the least), whatever the caller asks for.
    pub fn small_pages(action: &str, size: usize) -> Self {
        Self::new(action, Effect::SmallPages(size.max(1)))
    }

    /// A read succeeds but lists nothing.
    pub fn empty_list(action: &str) -> Self {
        Self::new(action, Effect::EmptyList)
    }

    /// A read succeeds, and tells of the next page as it should, but lacks its last item.
    pub fn short_page(action: &str) -> Self {
        Self::new(action, Effect::ShortPage)
    }

    /// Hits only calls for which [`Call::mentions`] this text.
    pub fn containing(self, text: &str) -> Self {
        Self { containing: Some(text.into()), ..self }
    }

    pub fn writes_only(self) -> Self {
        Self { writes_only: true, ..self }
    }

    /// Spares the first `calls` that match.
    pub fn skip(self, calls: usize) -> Self {
        Self { skip: calls, ..self }
    }

    /// Hits this many calls and no more.
    pub fn times(self, calls: usize) -> Self {
        Self { times: Some(calls), ..self }
    }

    fn matches(&self, call: &Call) -> bool {
        glob(&self.action, &call.action)
            && (call.is_write || !self.writes_only)
            && self.containing.as_ref().is_none_or(|text| call.mentions(text))
    }
}

/// Names an injected fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FaultId(usize);

struct Injected {
    fault: Fault,
    cleared: bool,
    matched: usize,
    hits: usize,
}

#[derive(Default)]
pub(crate) struct Faults(Vec<Injected>);

impl Faults {
    pub fn inject(&mut self, fault: Fault) -> FaultId {
        self.0.push(Injected { fault, cleared: false, matched: 0, hits: 0 });
        FaultId(self.0.len() - 1)
    }

    pub fn clear(&mut self, id: FaultId) {
        self.0[id.0].cleared = true;
    }

    pub fn clear_all(&mut self) {
        self.0.iter_mut().for_each(|injected| injected.cleared = true);
    }

    pub fn hits(&self, id: FaultId) -> usize {
        self.0[id.0].hits
    }

    /// Counts the call against every fault that matches it, and returns the effects that are due.
    pub fn strike(&mut self, call: &Call) -> Vec<Effect> {
        let mut effects = Vec::new();
        for injected in self.0.iter_mut().filter(|injected| !injected.cleared && injected.fault.matches(call)) {
            injected.matched += 1;
            if injected.matched > injected.fault.skip && injected.fault.times.is_none_or(|most| injected.hits < most) {
                injected.hits += 1;
                effects.push(injected.fault.effect.clone());
            }
        }
        effects
    }
}
