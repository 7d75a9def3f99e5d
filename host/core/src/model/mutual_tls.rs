//! What an HTTPS listener does with clients' certificates.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::MutualMode;

const IGNORE_EXPIRY: &str = "ignore-expiry";
const ADVERTISE: &str = "advertise-ca-names";

/// All but the mode is for `verify` only. As a setting it is spelt in words: `verify ARN ignore-expiry`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MutualTls {
    pub mode: MutualMode,
    /// An ARN, once a name has been looked up.
    pub trust_store: Option<String>,
    pub ignore_expiry: bool,
    pub advertise_ca_names: bool,
}

impl MutualTls {
    /// Whether it may let in a client that `other` keeps out.
    pub fn admits_more_than(&self, other: &Self) -> bool {
        let differs = self.trust_store != other.trust_store || (self.ignore_expiry && !other.ignore_expiry);
        self.mode < other.mode || (other.mode == MutualMode::Verify && differs)
    }
}

impl fmt::Display for MutualTls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = [self.ignore_expiry.then_some(IGNORE_EXPIRY), self.advertise_ca_names.then_some(ADVERTISE)];
        self.mode.fmt(f)?;
        [self.trust_store.as_deref()].into_iter().chain(flags).flatten().try_for_each(|word| write!(f, " {word}"))
    }
}

impl FromStr for MutualTls {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut words = text.split(' ');
        let mode = words.next().unwrap_or_default().parse()?;
        let trust_store = words.next().map(str::to_owned);
        let has = |flag| words.clone().any(|word| word == flag);
        Ok(Self { mode, trust_store, ignore_expiry: has(IGNORE_EXPIRY), advertise_ca_names: has(ADVERTISE) })
    }
}
