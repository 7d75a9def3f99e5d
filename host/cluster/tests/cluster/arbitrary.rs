//! Arbitrary manifests: nothing panics, and each problem says where it is.

use std::panic::catch_unwind;

use berth_cluster::manifests::parse;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::manifests::SHOP;

const SERVICE: &str = "---
apiVersion: v1
kind: Service
metadata: {name: edge, annotations: {service.beta.kubernetes.io/aws-load-balancer-scheme: internal}}
spec:
  type: LoadBalancer
  loadBalancerSourceRanges: [10.0.0.0/8]
  ports: [{port: 53, protocol: UDP, targetPort: dns, nodePort: 30053}]
";

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\r", "\t", " ", "---\n", "\n...\n", "%YAML 1.1\n", "- ", ": ", "? ", "|", ">-", "#", "'", "\"", "\\", "\\u", "[", "]",
    "{", "}", ",", "{{", "&a ", "*a", "<<: *a\n", "!!binary ", "!!int ", "!x ", "~", ".inf", "0x", "1e999", "-0",
    "99999999999999999999", "\0", "\u{1b}[2J", "\u{85}", "\u{a0}", "\u{2028}", "\u{feff}", "é", "🦀", "kind: List\n", "items:",
];

fn garble(rng: &mut Rng, text: &str) -> String {
    let at = text.floor_char_boundary(rng.usize(..=text.len()));
    let end = text.floor_char_boundary(rng.usize(at..=text.len().min(at + 20)));
    let piece = PIECES[rng.usize(..PIECES.len())];
    let inserted = match rng.u8(..6) {
        0 => String::new(),
        1 => text[at..end].repeat(2),
        2 => piece.repeat(1 << rng.u8(..9)),
        3 => rng.char(..).to_string(),
        _ => piece.to_owned(),
    };
    format!("{}{inserted}{}", &text[..at], &text[if rng.bool() { at } else { end }..])
}

/// Puts a value of any type in any place.
fn retype(rng: &mut Rng, value: &mut Value) {
    let inner = match value {
        _ if rng.u8(..10) == 0 => None,
        Value::Array(items) => rng.choice(items.iter_mut()),
        Value::Object(fields) => rng.choice(fields.values_mut()),
        _ => None,
    };
    if let Some(inner) = inner {
        return retype(rng, inner);
    }
    let text = garble(rng, value.as_str().unwrap_or_default());
    let choices = [
        json!(null),
        json!(true),
        json!(-1),
        json!(1.5),
        json!(u64::MAX),
        json!([value]),
        json!({&text: value}),
        json!(text),
    ];
    *value = choices[rng.usize(..choices.len())].clone();
}

/// Tells whether it was read.
fn check(text: &str) -> bool {
    let Err(problems) = catch_unwind(|| parse("in.yaml", text)).unwrap_or_else(|_| panic!("{text:?}")) else {
        return true;
    };
    assert!(!problems.0.is_empty());
    for problem in problems.0.iter().take(100) {
        let said = problem.to_string();
        assert!(said.starts_with("in.yaml:") && problem.line.is_some() && problem.object.is_some(), "{said}\n{text:?}");
        assert!(!said.contains(char::is_control), "{said:?}");
    }
    false
}

/// `BERTH_SEEDS=100..5000` tries others.
#[test]
fn any_text_is_read_or_refused_with_its_file_line_and_object() {
    let seeds = std::env::var("BERTH_SEEDS").unwrap_or("0..4".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let yaml = format!("{SHOP}{SERVICE}");
    let objects = parse("good", &yaml).unwrap().objects;
    let json = serde_json::to_string_pretty(&json!({"kind": "List", "items": objects})).unwrap();
    let mut outcomes = std::collections::BTreeSet::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let rng = &mut Rng::with_seed(seed);
        for _ in 0..50 {
            for good in [&yaml, &json, ""] {
                let text = (0..rng.usize(1..6)).fold(good.to_owned(), |text, _| garble(rng, &text));
                outcomes.insert(check(&text));
            }
            for mut object in objects.clone() {
                retype(rng, &mut object);
                outcomes.insert(check(&object.to_string()));
            }
        }
    }
    assert_eq!(outcomes.len(), 2, "some are to be read, and some refused");
}

#[test]
fn the_deepest_input_that_is_allowed_fits_the_stack() {
    let nested = |depth: usize| format!("kind: Other\na: {}{}", "{a: ".repeat(depth - 1), "}".repeat(depth - 1));
    let read = move || {
        assert_eq!(parse("in.yaml", &nested(100)).unwrap().ignored, 1);
        assert!(parse("in.yaml", &nested(101)).unwrap_err().to_string().contains("nested more than 100 levels"));
    };
    std::thread::Builder::new().stack_size(berth_cluster::bounds::STACK_BYTES).spawn(read).unwrap().join().unwrap();
}

#[test]
fn values_are_counted_over_the_texts_of_one_input() {
    use berth_cluster::bounds::{Bounds, Excess, Unparsed};
    let mut bounds = Bounds::with_values(10);
    bounds.admit_json(r#"{"a": [true, -1.5e3, "x\", [y"]}"#).unwrap();
    assert_eq!(bounds.yaml("a: [b]", Default::default()).unwrap(), [json!({"a": ["b"]})]);
    assert!(matches!(bounds.yaml("one", Default::default()), Err(Unparsed::Excess(Excess::Values(10)))));
    assert_eq!(bounds.admit_json("1"), Err(Excess::Values(10)));
}
