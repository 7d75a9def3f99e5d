//! Splits a text into YAML or JSON documents and parses each, so that one bad document hides no other.

use serde_json::Value;
use serde_saphyr::options::DuplicateKeyPolicy;
use serde_saphyr::{Error as YamlError, UserMessageFormatter};

use super::MAX_BYTES;

const BYTE_ORDER_MARK: char = '\u{feff}';
/// How many values, and how many bytes of text, aliases may add to the whole input.
const MAX_ALIASED_VALUES: usize = 200_000;
const MAX_ALIASED_BYTES: usize = 16 << 20;
/// CRDs nest their schemas deeply, and lie among other manifests.
const MAX_DEPTH: usize = 100;

pub(super) const TEMPLATE: &str = "this is an unrendered template; pipe `helm template` into `berth plan -f -`";
const NO_BREAK_SPACE: &str = "this line has a no-break space, as text from a web page may; use a plain space";

pub(super) struct Document {
    pub line: usize,
    pub value: Value,
    /// A key stands twice. That matters only if the document is of a kind that is read.
    pub doubled_key: Option<Fault>,
}

pub(super) struct Fault {
    pub line: usize,
    pub message: String,
}

/// Holds the alias limits over all the input.
#[derive(Default)]
pub(super) struct Parser {
    aliased_values: usize,
    aliased_bytes: usize,
    /// A limit was reached, and nothing more is to be parsed.
    pub exhausted: bool,
}

/// The parts between `---` and `...` lines, each with the number of its first line. YAML allows such a line nowhere
/// within a document.
pub(super) fn split(text: &str) -> impl Iterator<Item = (usize, String)> {
    let lines = text.lines().flat_map(|line| line.split('\r')).map(|line| line.trim_start_matches(BYTE_ORDER_MARK));
    let mut lines = (1..).zip(lines).peekable();
    std::iter::from_fn(move || {
        let (mut number, first) = lines.next()?;
        let rest = after_marker(first).unwrap_or(first);
        let mut part = format!("{rest}\n");
        if rest.is_empty() {
            (number, part) = (number + 1, String::new());
        }
        while let Some((_, line)) = lines.next_if(|(_, line)| after_marker(line).is_none()) {
            part.extend([line, "\n"]);
        }
        Some((number, part))
    })
}

fn after_marker(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("---").or_else(|| line.strip_prefix("..."))?;
    (rest.is_empty() || rest.starts_with([' ', '\t'])).then(|| rest.trim_start())
}

fn is_content(line: &str) -> bool {
    !(line.trim().is_empty() || line.trim_start().starts_with('#') || line.starts_with('%'))
}

impl Parser {
    /// A part holds one YAML document or none, or any number of JSON values.
    pub fn parse(&mut self, first_line: usize, part: &str) -> Result<Vec<Document>, Fault> {
        let Some(start) = part.lines().position(is_content) else { return Ok(Vec::new()) };
        let mut json_fault = None;
        if part.trim_start().starts_with(['{', '[']) {
            match json(first_line, part) {
                Ok(documents) => return Ok(documents),
                // YAML in flow style starts alike, but seldom with a quoted key.
                Err(fault) => json_fault = Some(fault).filter(|_| part.contains("\":")),
            }
        }
        match self.yaml(first_line, part) {
            Ok((value, doubled_key)) => Ok(vec![Document { line: first_line + start, value, doubled_key }]),
            Err(_) if self.exhausted => Err(Fault { line: first_line + start, message: too_many_aliases() }),
            Err(fault) => Err(usual_cause(first_line, part).or(json_fault).unwrap_or(fault)),
        }
    }

    fn yaml(&mut self, first_line: usize, part: &str) -> Result<(Value, Option<Fault>), Fault> {
        let (parsed, doubled_key) = match from_yaml(part, DuplicateKeyPolicy::Error) {
            Err(error @ YamlError::DuplicateMappingKey { .. }) => {
                (from_yaml(part, DuplicateKeyPolicy::LastWins), Some(yaml_fault(first_line, &error)))
            }
            parsed => (parsed, None),
        };
        let value = parsed.map_err(|error| {
            self.exhausted = is_alias_limit(&error);
            yaml_fault(first_line, &error)
        })?;
        // Without aliases, a document has fewer values, and no more bytes of text, than it has bytes.
        let (values, bytes) = weigh(&value);
        self.aliased_values += values.saturating_sub(part.len());
        self.aliased_bytes += bytes.saturating_sub(part.len());
        self.exhausted = self.aliased_values > MAX_ALIASED_VALUES || self.aliased_bytes > MAX_ALIASED_BYTES;
        if self.exhausted {
            Err(Fault { line: first_line, message: too_many_aliases() })
        } else {
            Ok((value, doubled_key))
        }
    }
}

fn json(first_line: usize, part: &str) -> Result<Vec<Document>, Fault> {
    let mut stream = serde_json::Deserializer::from_str(part).into_iter::<Value>();
    let (mut documents, mut line, mut counted) = (Vec::new(), first_line, 0);
    loop {
        let start = part.len() - part[stream.byte_offset()..].trim_start().len();
        line += part[counted..start].matches('\n').count();
        counted = start;
        match stream.next() {
            None => return Ok(documents),
            Some(Ok(value)) => documents.push(Document { line, value, doubled_key: None }),
            Some(Err(error)) => {
                return Err(syntax_fault("JSON", first_line, error.line(), error.column(), &error.to_string()));
            }
        }
    }
}

fn from_yaml(part: &str, duplicate_keys: DuplicateKeyPolicy) -> Result<Value, YamlError> {
    let options = serde_saphyr::options! {
        // A snippet could show a line of a Secret.
        with_snippet: false,
        duplicate_keys: duplicate_keys,
        emit_comments: false,
        non_finite_float_policy: serde_saphyr::options::NonFiniteFloatPolicy::AsString,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_VALUES },
        budget: serde_saphyr::budget! {
            max_events: 2 * MAX_BYTES,
            max_nodes: MAX_BYTES,
            max_depth: MAX_DEPTH,
            max_total_scalar_bytes: part.len() + MAX_ALIASED_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_with_options(part, options)
}

fn is_alias_limit(error: &YamlError) -> bool {
    use serde_saphyr::budget::BudgetBreach;
    match error {
        YamlError::Budget { breach, .. } => !matches!(breach, BudgetBreach::Depth { .. }),
        YamlError::AliasError { error, .. } => is_alias_limit(error),
        other => matches!(
            other,
            YamlError::AliasReplayLimitExceeded { .. } | YamlError::AliasReplayStackDepthExceeded { .. }
        ),
    }
}

fn too_many_aliases() -> String {
    let mebibytes = MAX_ALIASED_BYTES >> 20;
    format!("YAML aliases expand past the limit of {MAX_ALIASED_VALUES} values or {mebibytes} MiB; use fewer of them")
}

/// How many values it holds, and how many bytes of text.
fn weigh(value: &Value) -> (usize, usize) {
    let add = |(values, bytes), (more_values, more_bytes)| (values + more_values, bytes + more_bytes);
    match value {
        Value::String(text) => (1, text.len()),
        Value::Array(items) => items.iter().map(weigh).fold((1, 0), add),
        Value::Object(fields) => fields.iter().map(|(key, value)| add((0, key.len()), weigh(value))).fold((1, 0), add),
        _ => (1, 0),
    }
}

fn yaml_fault(first_line: usize, error: &YamlError) -> Fault {
    let (line, column) = error.location().map_or((1, 1), |at| (at.line() as usize, at.column() as usize));
    syntax_fault("YAML", first_line, line, column, &error.render_with_formatter(&UserMessageFormatter))
}

/// Both parsers end their message with a line number that counts from the start of the part.
fn syntax_fault(format: &str, first_line: usize, line: usize, column: usize, message: &str) -> Fault {
    let cause = message.rsplit_once(" at line ").map_or(message, |(cause, _)| cause);
    Fault {
        line: first_line + line.saturating_sub(1),
        message: format!("invalid {format} at column {column}: {cause}"),
    }
}

/// Explains bad syntax better than the parser can.
fn usual_cause(first_line: usize, part: &str) -> Option<Fault> {
    [("{{", TEMPLATE), (":\u{a0}", NO_BREAK_SPACE), ("\u{a0}\u{a0}", NO_BREAK_SPACE)].into_iter().find_map(
        |(sign, message)| {
            let line = part.lines().position(|line| is_content(line) && line.contains(sign))?;
            Some(Fault { line: first_line + line, message: message.to_owned() })
        },
    )
}
