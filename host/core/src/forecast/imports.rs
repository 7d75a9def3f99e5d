//! Stands in for the TLS Secrets, which a forecast does not read, and reports on their imports.

use std::collections::BTreeSet;

use serde::Serialize;

use super::assume::TEN_YEARS;
use crate::imports::{Imports, purposes};
use crate::model::{Arn, Leaf, ObjectName, Snapshot, Time, certifies};
use crate::text::list;

#[derive(Debug, Serialize)]
pub struct ImportReport {
    pub secret: ObjectName,
    /// As the listeners have it, so made up for a new one.
    pub arn: Arn,
    pub names: BTreeSet<String>,
    pub new: bool,
}

/// Takes each Secret that has not been read to be as it should. False where there was none.
pub(super) fn assume(snapshot: &mut Snapshot, assumptions: &mut Vec<String>) -> bool {
    let imports = Imports::new(snapshot);
    let mut assumed = Vec::new();
    for (secret, purpose) in purposes(snapshot).into_iter().filter(|(it, _)| !snapshot.live.leaves.contains_key(it)) {
        let covers_all = |names: &BTreeSet<String>| purpose.hosts.iter().all(|host| certifies(names, host));
        let working = imports.current(&secret).filter(|it| it.expires > snapshot.now && covers_all(&it.names));
        let (fingerprint, names, expires) = match working {
            Some(import) => {
                assumptions.push(format!("the Secret {secret} holds the certificate that ACM has of it"));
                (import.fingerprint.clone(), import.names.clone(), import.expires)
            }
            None => {
                let hosts = if purpose.hosts.is_empty() { "any host".to_owned() } else { list(&purpose.hosts) };
                assumptions.push(format!("the Secret {secret} holds a valid certificate for {hosts}, and its key"));
                ("assumed".to_owned(), purpose.hosts.iter().copied().cloned().collect(), snapshot.now + TEN_YEARS)
            }
        };
        assumed.push((secret, Ok(Leaf { fingerprint, names, not_before: Time::default(), expires })));
    }
    let any = !assumed.is_empty();
    snapshot.live.leaves.extend(assumed);
    any
}

/// Those that exist at the end, by Secret.
pub(super) fn report(start: &Snapshot, end: &Snapshot) -> Vec<ImportReport> {
    let before = Imports::new(start);
    let all = Imports::new(end).by_secret.into_values().flatten();
    all.map(|import| ImportReport {
        secret: import.secret.clone(),
        arn: import.arn.clone(),
        names: import.names.clone(),
        new: !before.contains(&import.arn),
    })
    .collect()
}
