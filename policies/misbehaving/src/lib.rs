//! A policy that goes wrong as its settings say, for the host's tests. Apart from that, it groups by the first named
//! certificate, with the keys and names of `by-certificate`.

use std::hint::black_box;

use berth_policy::{
    Answer, Claim, Context, GroupRequest, Grouping, NameRequest, Overflow, Policy, Result, RetireRequest, Retirement,
    log, naming,
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Misbehaving {
    behaviour: Behaviour,
    /// The `metadata.name` of the claim to pick on. Without it, the oldest.
    claim: Option<String>,
    /// Limits the behaviour to one export. Without it, each export that can goes wrong.
    only_in: Option<Export>,
    #[serde(default)]
    keep_empty_seconds: u64,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Behaviour {
    None,
    Loop,
    Allocate,
    Recurse,
    Trap,
    TrapOnClaim,
    FloodLog,
    LogForEver,
    HugeOutput,
    Error,
    UnknownMember,
    DoubledMember,
    LeaveOut,
    IllegalName,
    IllegalFirstName,
    UnknownVerdict,
    UnknownExtra,
    RefuseAll,
    EvictAll,
    ChangeMind,
    FollowOrder,
    FollowCount,
    OneName,
    KeepAndForget,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Export {
    Group,
    Name,
    Retire,
}

impl Misbehaving {
    /// Does what needs no input, and returns what is left for the export to do.
    fn start(&self, export: Export) -> Result<Behaviour> {
        let behaviour = if self.only_in.is_none_or(|only| only == export) { self.behaviour } else { Behaviour::None };
        match behaviour {
            Behaviour::Loop => loop {
                black_box(());
            },
            Behaviour::Allocate => loop {
                std::mem::forget(black_box(Vec::<u8>::with_capacity(1 << 20)));
            },
            Behaviour::Recurse => recurse(),
            Behaviour::Trap => panic!("told to trap"),
            Behaviour::FloodLog => (0..10_000).for_each(|_| log::warn("flood\n\u{1b}[2Jforged line")),
            Behaviour::LogForEver => {
                let line = "x".repeat(1 << 20);
                loop {
                    log::info(&line);
                }
            }
            Behaviour::HugeOutput => return Err("x".repeat(32 << 20)),
            Behaviour::Error => return Err("told to fail".to_owned()),
            _ => {}
        }
        Ok(behaviour)
    }

    fn victim<'a>(&self, request: &'a GroupRequest) -> Option<&'a Claim> {
        request.claims.iter().find(|claim| self.claim.as_ref().is_none_or(|name| *name == claim.name))
    }
}

impl Policy for Misbehaving {
    fn group(&self, _: &Context, request: &GroupRequest) -> Result<Grouping> {
        let behaviour = self.start(Export::Group)?;
        let victim = self.victim(request).map(|claim| &claim.id);
        let mut answer = Answer::new();
        for claim in &request.claims {
            match (behaviour, victim == Some(&claim.id)) {
                (Behaviour::RefuseAll, _) | (Behaviour::UnknownVerdict, true) => answer.refuse(claim, "told to refuse"),
                (Behaviour::EvictAll, _) => answer.evict(claim, "told to evict"),
                (Behaviour::ChangeMind, _) => _ = answer.join(claim, &another_key(claim), Overflow::Split),
                (Behaviour::FollowOrder, true) => _ = answer.join(claim, "first", Overflow::Split),
                (Behaviour::FollowCount, _) if request.claims.len() > 2 => {
                    _ = answer.join(claim, "many", Overflow::Split)
                }
                (Behaviour::TrapOnClaim, true) => panic!("told to trap on {}", claim.id),
                (Behaviour::LeaveOut, true) => {}
                (Behaviour::DoubledMember, true) => {
                    place(&mut answer, claim);
                    answer.join(claim, "doubled", Overflow::Split);
                }
                (Behaviour::UnknownMember, true) => place(&mut answer, claim).members.push("Ingress/no/such".into()),
                (Behaviour::UnknownExtra, true) => place(&mut answer, claim).extra.push(unknown_pair()),
                _ => _ = place(&mut answer, claim),
            }
        }
        let mut grouping = answer.finish();
        if behaviour == Behaviour::UnknownVerdict {
            grouping.refusals.iter_mut().for_each(|refusal| refusal.verdict = "banish".to_owned());
        }
        Ok(grouping)
    }

    fn name(&self, context: &Context, request: &NameRequest) -> Result<String> {
        Ok(match (self.start(Export::Name)?, request.attempt) {
            (Behaviour::IllegalName, _) | (Behaviour::IllegalFirstName, 0) => "internal-not a name!".to_owned(),
            (Behaviour::OneName, _) => "the-one".to_owned(),
            _ => naming::by_certificate(context, request),
        })
    }

    fn retire(&self, context: &Context, request: &RetireRequest) -> Result<Retirement> {
        let mut retirement = Retirement::delete_after(self.keep_empty_seconds, context, request);
        match self.start(Export::Retire)? {
            Behaviour::UnknownVerdict => retirement.verdict = "destroy".to_owned(),
            Behaviour::KeepAndForget => retirement.ask_again_at = None,
            Behaviour::UnknownExtra => retirement.extra.push(unknown_pair()),
            _ => {}
        }
        Ok(retirement)
    }
}

fn place<'a>(answer: &'a mut Answer, claim: &Claim) -> &'a mut berth_policy::Group {
    answer.join(claim, claim.named_certificates.first().unwrap_or(&claim.id), Overflow::Split)
}

/// Parts a claim that has company from it, and gives company to one that is alone. A mere new key would only
/// rename the group, which moves nothing.
fn another_key(claim: &Claim) -> String {
    match &claim.placement {
        Some(placement) if placement.key != claim.id => claim.id.clone(),
        _ => "together".to_owned(),
    }
}

fn unknown_pair() -> (String, String) {
    ("from-the-future".to_owned(), "true".to_owned())
}

fn recurse() {
    black_box(recurse as fn())();
    black_box(());
}

berth_policy::export!(Misbehaving);
