//! The limits on what is parsed of YAML and JSON. They hold before the memory is spent.

use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{DuplicateKeyPolicy, Error as YamlError, ExternalMessageSource, Options};

/// CRDs nest their schemas deeply, and lie among other manifests.
const MAX_DEPTH: usize = 100;
/// What a thread needs to read YAML of that depth, in a debug build too. A main thread has as much.
pub const STACK_BYTES: usize = 8 << 20;
/// Keys count too. A size in bytes is no bound by itself, since `{"a":0}` takes a hundred times its size once parsed.
const MAX_VALUES: usize = 2_000_000;
/// How many values, and how many bytes of text, aliases may add.
const MAX_ALIASED_VALUES: usize = 200_000;
const MAX_ALIASED_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Excess {
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    Depth,
    #[error("the input has more than {0} keys and values; give less of it")]
    Values(usize),
    #[error(
        "YAML aliases expand past the limit of {MAX_ALIASED_VALUES} values or {} MiB; use fewer of them",
        MAX_ALIASED_BYTES >> 20
    )]
    Aliases,
}

#[derive(Debug, thiserror::Error)]
pub enum Unparsed {
    #[error(transparent)]
    Excess(#[from] Excess),
    #[error("{}", .0.render_with_formatter(&serde_saphyr::UserMessageFormatter))]
    Syntax(YamlError),
}

/// Holds the limits over all the texts of one input.
pub struct Bounds {
    most_values: usize,
    values: usize,
    aliased_values: usize,
    aliased_bytes: usize,
}

impl Default for Bounds {
    fn default() -> Self {
        Self::with_values(MAX_VALUES)
    }
}

impl Bounds {
    pub fn with_values(most_values: usize) -> Self {
        Self { most_values, values: 0, aliased_values: 0, aliased_bytes: 0 }
    }

    /// For a text that is about to be parsed as JSON. It need not be valid.
    pub fn admit_json(&mut self, text: &str) -> Result<(), Excess> {
        let (mut depth, mut in_string, mut is_escaped, mut in_word) = (0_usize, false, false, false);
        for byte in text.bytes() {
            if in_string {
                (in_string, is_escaped) = (is_escaped || byte != b'"', !is_escaped && byte == b'\\');
                continue;
            }
            let was_in_word = std::mem::take(&mut in_word);
            match byte {
                b'{' | b'[' => depth += 1,
                b'"' => in_string = true,
                b'}' | b']' => {
                    depth = depth.saturating_sub(1);
                    continue;
                }
                b',' | b':' | b' ' | b'\t' | b'\r' | b'\n' => continue,
                _ => in_word = true,
            }
            self.values += usize::from(!(in_word && was_in_word));
            if depth > MAX_DEPTH {
                return Err(Excess::Depth);
            }
            if self.values > self.most_values {
                return Err(Excess::Values(self.most_values));
            }
        }
        Ok(())
    }

    /// Each document of the text that is not empty. Of `options`, the limits are replaced.
    pub fn yaml(&mut self, text: &str, mut options: Options) -> Result<Vec<Value>, Unparsed> {
        let room = self.most_values.saturating_sub(self.values);
        // A snippet could show a line of a Secret.
        (options.with_snippet, options.emit_comments) = (false, false);
        options.alias_limits = serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_VALUES };
        options.budget = serde_saphyr::budget! {
            max_nodes: room,
            max_events: usize::MAX,
            max_documents: usize::MAX,
            max_depth: MAX_DEPTH,
            max_aliases: MAX_ALIASED_VALUES,
            max_anchors: MAX_ALIASED_VALUES,
            max_merge_keys: MAX_ALIASED_VALUES,
            max_total_scalar_bytes: text.len() + MAX_ALIASED_BYTES,
            enforce_alias_anchor_ratio: false,
        };
        // A text that is long enough to have too many values is first read through without keeping any.
        if text.len() > room {
            let mut counting = options.clone();
            counting.duplicate_keys = DuplicateKeyPolicy::FirstWins;
            let counted = serde_saphyr::from_multiple_with_options::<IgnoredAny>(text, counting);
            counted.err().and_then(|error| self.excess(&error)).map_or(Ok(()), Err)?;
        }
        let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(text, options)
            .map_err(|error| self.excess(&error).map_or(Unparsed::Syntax(error), Unparsed::Excess))?;

        // Without aliases, a text has fewer values, and no more bytes in them, than it has bytes.
        let (values, bytes) = documents.iter().map(weigh).fold((0, 0), add);
        self.values += values;
        self.aliased_values += values.saturating_sub(text.len());
        self.aliased_bytes += bytes.saturating_sub(text.len());
        match self.aliased_values > MAX_ALIASED_VALUES || self.aliased_bytes > MAX_ALIASED_BYTES {
            true => Err(Excess::Aliases.into()),
            false => Ok(documents),
        }
    }

    fn excess(&self, error: &YamlError) -> Option<Excess> {
        match error {
            YamlError::Budget { breach: BudgetBreach::Depth { .. }, .. } => Some(Excess::Depth),
            YamlError::Budget { breach: BudgetBreach::Nodes { .. }, .. } => Some(Excess::Values(self.most_values)),
            YamlError::Budget { .. }
            | YamlError::AliasReplayLimitExceeded { .. }
            | YamlError::AliasReplayStackDepthExceeded { .. } => Some(Excess::Aliases),
            YamlError::AliasError { error, .. } => self.excess(error),
            YamlError::ExternalMessage { source, .. } => match &**source {
                ExternalMessageSource::Parser(fault) => {
                    matches!(fault.kind(), ErrorKind::RecursionLimitExceeded).then_some(Excess::Depth)
                }
                _ => None,
            },
            _ => None,
        }
    }
}

fn add(sum: (usize, usize), more: (usize, usize)) -> (usize, usize) {
    (sum.0 + more.0, sum.1 + more.1)
}

/// How many keys and values it holds, and how many bytes of text.
fn weigh(value: &Value) -> (usize, usize) {
    match value {
        Value::String(text) => (1, text.len()),
        Value::Array(items) => items.iter().map(weigh).fold((1, 0), add),
        Value::Object(fields) => fields.iter().map(|(key, value)| add((1, key.len()), weigh(value))).fold((1, 0), add),
        _ => (1, 0),
    }
}
