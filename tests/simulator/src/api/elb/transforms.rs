//! Rewrites of the host and the URL: what AWS takes, and what it gives back.

use serde_json::{Value, json};

use super::*;
use crate::model::{Rewrite, Transforms};
use crate::pattern::{is_regex, is_visible};

const HOST: (&str, &str) = ("host-header-rewrite", "HostHeaderRewriteConfig");
const URL: (&str, &str) = ("url-rewrite", "UrlRewriteConfig");

/// `None` if the call has no transforms, or an empty list.
pub(super) fn read(input: &Input) -> Result<Option<Transforms>> {
    let mut all = Transforms::default();
    for transform in input.items("Transforms") {
        let kind = transform.one_of("Type", &[HOST.0, URL.0])?.ok_or_else(|| transform.missing("Type"))?;
        let (slot, config, other) =
            if kind == HOST.0 { (&mut all.host, HOST.1, URL.1) } else { (&mut all.url, URL.1, HOST.1) };
        ensure!(slot.is_none(), INVALID, "a rule can have only one '{kind}' transform");
        ensure!(transform.nested(other).is_none(), INVALID, "{other} does not go with '{kind}'");
        let rewrites = transform.items(&format!("{config}.Rewrites"));
        ensure!(rewrites.len() == 1, INVALID, "a '{kind}' transform needs exactly one rewrite");
        let regex = rewrites[0].required("Regex")?;
        let replace = rewrites[0].text("Replace").ok_or_else(|| rewrites[0].missing("Replace"))?;
        ensure!(regex.len() <= 1024 && is_regex(&regex), INVALID, "'{regex}' is not a valid regular expression");
        ensure!(replace.len() <= 1024 && is_visible(&replace), INVALID, "'{replace}' is not a valid replacement");
        *slot = Some(Rewrite { regex, replace });
    }
    Ok((all != Transforms::default()).then_some(all))
}

/// Applies a `ModifyRule`, which keeps the transforms unless it replaces or resets them.
pub(super) fn modify(input: &Input, transforms: &mut Transforms) -> Result<()> {
    match (read(input)?, input.parsed("ResetTransforms")?) {
        (Some(_), Some(_)) => return Err(input.invalid("ResetTransforms", "it cannot be given with Transforms")),
        (Some(new), None) => *transforms = new,
        (None, Some(true)) => *transforms = Transforms::default(),
        (None, _) => {}
    }
    Ok(())
}

pub(super) fn shown(transforms: &Transforms) -> Value {
    let all = [(URL, &transforms.url), (HOST, &transforms.host)].into_iter();
    let shown = all.filter_map(|((kind, config), rewrite)| {
        let Rewrite { regex, replace } = rewrite.as_ref()?;
        Some(json!({"Type": kind, config: {"Rewrites": [{"Regex": regex, "Replace": replace}]}}))
    });
    shown.collect()
}
