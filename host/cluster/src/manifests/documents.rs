//! Splits a text into YAML or JSON documents and parses each, so that one bad document hides no other.

use serde_json::Value;
use serde_saphyr::options::DuplicateKeyPolicy;
use serde_saphyr::{Error as YamlError, UserMessageFormatter};

use crate::bounds::{Bounds, Excess, Unparsed};

const BYTE_ORDER_MARK: char = '\u{feff}';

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

#[derive(Default)]
pub(super) struct Parser {
    bounds: Bounds,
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
            self.bounds.admit_json(part).map_err(|excess| self.refuse(first_line + start, excess))?;
            match json(first_line, part) {
                Ok(documents) => return Ok(documents),
                // YAML in flow style starts alike, but seldom with a quoted key.
                Err(fault) => json_fault = Some(fault).filter(|_| part.contains("\":")),
            }
        }
        let (parsed, doubled_key) = match self.yaml(part, DuplicateKeyPolicy::Error) {
            Err(Unparsed::Syntax(error @ YamlError::DuplicateMappingKey { .. })) => {
                (self.yaml(part, DuplicateKeyPolicy::LastWins), Some(yaml_fault(first_line, &error)))
            }
            parsed => (parsed, None),
        };
        match parsed {
            Ok(value) => Ok(vec![Document { line: first_line + start, value, doubled_key }]),
            Err(Unparsed::Excess(excess)) => Err(self.refuse(first_line + start, excess)),
            Err(Unparsed::Syntax(error)) => {
                Err(usual_cause(first_line, part).or(json_fault).unwrap_or_else(|| yaml_fault(first_line, &error)))
            }
        }
    }

    fn yaml(&mut self, part: &str, duplicate_keys: DuplicateKeyPolicy) -> Result<Value, Unparsed> {
        let options = serde_saphyr::options! {
            duplicate_keys: duplicate_keys,
            non_finite_float_policy: serde_saphyr::options::NonFiniteFloatPolicy::AsString,
        };
        let mut documents = self.bounds.yaml(part, options)?;
        Ok(if documents.len() > 1 { Value::Array(documents) } else { documents.pop().unwrap_or_default() })
    }

    /// Depth is a fault of one document, and the other limits hold for all the input.
    fn refuse(&mut self, line: usize, excess: Excess) -> Fault {
        self.exhausted |= excess != Excess::Depth;
        Fault { line, message: excess.to_string() }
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
