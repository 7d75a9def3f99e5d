//! The names of AWS's TLS policies.

use crate::text::quote;

const PREFIX: &str = "ELBSecurityPolicy-";
/// The year and month that end the newest names. A later one passes, and AWS judges it.
const NEWEST: (u16, u8) = (2025, 9);

const KNOWN: &[&str] = &[
    "2015-05",
    "2016-08",
    "FS-1-1-2019-08",
    "FS-1-2-2019-08",
    "FS-1-2-Res-2019-08",
    "FS-1-2-Res-2020-10",
    "FS-2018-06",
    "TLS-1-0-2015-04",
    "TLS-1-1-2017-01",
    "TLS-1-2-2017-01",
    "TLS-1-2-Ext-2018-06",
    "TLS13-1-0-2021-06",
    "TLS13-1-0-FIPS-2023-04",
    "TLS13-1-0-FIPS-PQ-2025-09",
    "TLS13-1-0-PQ-2025-09",
    "TLS13-1-1-2021-06",
    "TLS13-1-1-FIPS-2023-04",
    "TLS13-1-2-2021-06",
    "TLS13-1-2-Ext0-FIPS-2023-04",
    "TLS13-1-2-Ext0-FIPS-PQ-2025-09",
    "TLS13-1-2-Ext0-RFC9151-FIPS-2023-07",
    "TLS13-1-2-Ext1-2021-06",
    "TLS13-1-2-Ext1-FIPS-2023-04",
    "TLS13-1-2-Ext1-FIPS-PQ-2025-09",
    "TLS13-1-2-Ext1-PQ-2025-09",
    "TLS13-1-2-Ext2-2021-06",
    "TLS13-1-2-Ext2-FIPS-2023-04",
    "TLS13-1-2-Ext2-FIPS-PQ-2025-09",
    "TLS13-1-2-Ext2-PQ-2025-09",
    "TLS13-1-2-FIPS-2023-04",
    "TLS13-1-2-FIPS-PQ-2025-09",
    "TLS13-1-2-PQ-2025-09",
    "TLS13-1-2-RFC9151-FIPS-2023-07",
    "TLS13-1-2-RFC9151-INTEROP1-FIPS-2023-07",
    "TLS13-1-2-RFC9151-INTEROP2-FIPS-2023-07",
    "TLS13-1-2-RFC9151-INTEROP3-FIPS-2023-07",
    "TLS13-1-2-RFC9151-INTEROP4-FIPS-2023-07",
    "TLS13-1-2-Res-2021-06",
    "TLS13-1-2-Res-FIPS-2023-04",
    "TLS13-1-2-Res-FIPS-PQ-2025-09",
    "TLS13-1-2-Res-PQ-2025-09",
    "TLS13-1-3-2021-06",
    "TLS13-1-3-FIPS-2023-04",
    "TLS13-1-3-FIPS-PQ-2025-09",
    "TLS13-1-3-PQ-2025-09",
    "TLS13-1-3-RFC9151-FIPS-2023-07",
];

pub(super) fn check(text: &str) -> Result<(), String> {
    let is_plain = text.len() <= 128 && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let name = text.strip_prefix(PREFIX).filter(|_| is_plain);
    if name.is_some_and(|name| KNOWN.contains(&name) || date(name).is_some_and(|date| date > NEWEST)) {
        return Ok(());
    }
    let short: String = text.chars().take(128).collect();
    let distances = KNOWN.iter().map(|known| (strsim::osa_distance(&short, &format!("{PREFIX}{known}")), known));
    let nearest = distances.min().filter(|(distance, _)| *distance <= 4);
    let hint = nearest.map(|(_, known)| format!(" (did you mean {PREFIX}{known}?)")).unwrap_or_default();
    Err(format!("{} is not the name of an ELB security policy{hint}", quote(text)))
}

fn date(name: &str) -> Option<(u16, u8)> {
    let mut parts = name.rsplit('-');
    let month = parts.next()?.parse().ok().filter(|month| (1..=12).contains(month))?;
    Some((parts.next()?.parse().ok().filter(|year| *year < 2100)?, month))
}
