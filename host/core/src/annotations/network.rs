//! Reads what a load balancer is called, and the subnets, security groups and prefix lists that it is given.

use std::collections::BTreeSet;

use super::syntax::{Reading, items, join};
use crate::model::setting;
use crate::policy::check_name;
use crate::text::quote;

const MAX_ITEMS: usize = 60;

pub(super) fn name(text: &str) -> Result<Reading, String> {
    if !text.is_empty() {
        check_name(text)?;
    }
    Ok(Reading::of(text))
}

pub(super) fn subnets(text: &str) -> Result<Reading, String> {
    let named = names(text)?;
    // One name may stand for several.
    if named.len() == 1 && named.iter().all(|item| setting::is_id(item, "subnet-")) {
        return Err("a load balancer needs subnets in 2 or more zones".to_owned());
    }
    Ok(Reading::of(join(named)))
}

pub(super) fn security_groups(text: &str) -> Result<Reading, String> {
    Ok(Reading::of(join(names(text)?)))
}

pub(super) fn prefix_lists(text: &str) -> Result<Reading, String> {
    let named = names(text)?;
    match named.iter().find(|item| !setting::is_id(item, "pl-")) {
        Some(item) => Err(format!("{} is not the id of a prefix list, such as pl-0a1b2c3d", quote(item))),
        None => Ok(Reading::of(join(named))),
    }
}

pub(super) fn names(text: &str) -> Result<BTreeSet<&str>, String> {
    let named: BTreeSet<_> = items(text).collect();
    if let Some(item) = named.iter().find(|item| item.len() > 256 || item.contains(char::is_control)) {
        return Err(format!("{} is neither an id nor a Name tag", quote(item)));
    }
    if named.len() > MAX_ITEMS { Err(format!("it has more than {MAX_ITEMS} items")) } else { Ok(named) }
}
