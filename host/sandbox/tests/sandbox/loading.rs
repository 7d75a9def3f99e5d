//! What the sandbox loads, and what it says of the rest.

use std::fs;
use std::io::Write;

use berth_core::policy::{Policy, PolicyError};
use berth_sandbox::{LoadError, MAX_MODULE_BYTES, fixtures, to_component};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::support::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn refusal(text: &str) -> LoadError {
    SANDBOX.compile(&wat::parse_str(text).unwrap()).unwrap_err()
}

/// A component whose exports have the right names and the wrong types, after `prelude` has been instantiated.
fn impostor(prelude: &str) -> String {
    let exports =
        ["describe", "check-settings", "group", "name", "retire"].map(|name| format!(r#"(export "{name}" (func $f))"#));
    format!(
        r#"(component
            (core module $m {prelude} (func (export "f")))
            (core instance $i (instantiate $m))
            (func $f (canon lift (core func $i "f")))
            (instance $decide {})
            (export "berth:policy/decide@1.0.0" (instance $decide)))"#,
        exports.concat()
    )
}

/// The example, with text in it changed for text of the same length.
fn patched(from: &str, to: &str) -> Vec<u8> {
    let mut bytes = fs::read(fixtures::BY_LABEL).unwrap();
    for start in 0..bytes.len() {
        if bytes[start..].starts_with(from.as_bytes()) {
            bytes[start..start + from.len()].copy_from_slice(to.as_bytes());
        }
    }
    bytes
}

#[test]
fn a_gzipped_core_module_loads_under_the_digest_of_its_content() {
    let module = fs::read(fixtures::BY_LABEL_CORE).unwrap();
    let compiled = SANDBOX.compile(&gzip(&module)).unwrap();
    assert_eq!(compiled.digest(), format!("sha256:{}", sha256(&module)));
    assert_eq!(compiled.configure("{}").unwrap().name(&context(), &name_request("red")).unwrap(), "red-lb");
    assert_eq!(to_component(&module).unwrap(), fs::read(fixtures::BY_LABEL).unwrap());
}

#[test]
fn only_the_major_version_has_to_agree() {
    assert_eq!(SANDBOX.compile(&patched("@1.0.0", "@1.4.0")).unwrap().description().name, "example-by-label");
    assert!(matches!(SANDBOX.compile(&patched("@1.0.0", "@2.0.0")), Err(LoadError::Version(_))));
}

#[test]
fn a_name_that_could_forge_a_log_line_is_refused() {
    let error = SANDBOX.compile(&patched("example-by-label", "example\nby-label")).unwrap_err();
    assert!(matches!(&error, LoadError::Description(cause) if cause.contains(r"example\nby-label")), "{error}");
}

#[test]
fn size_is_limited_before_and_after_inflating() {
    assert_eq!(SANDBOX.compile(&vec![0; MAX_MODULE_BYTES + 1]).unwrap_err(), LoadError::TooLarge);
    assert_eq!(SANDBOX.compile(&gzip(&[0; 1 << 20]).repeat(1_000)).unwrap_err(), LoadError::TooLarge);
}

#[test]
fn broken_bytes_are_told_apart() {
    let component = fs::read(fixtures::BY_LABEL).unwrap();
    for bytes in [&b""[..], b"<html>", b"(component)"] {
        assert_eq!(SANDBOX.compile(bytes).unwrap_err(), LoadError::NotWasm);
    }
    assert!(matches!(SANDBOX.compile(&component[..component.len() / 2]), Err(LoadError::Invalid(_))));
    assert!(matches!(SANDBOX.compile(&gzip(&component)[..1_000]), Err(LoadError::Gzip(_))));
}

#[test]
fn wasi_is_refused_with_the_flag_that_removes_it() {
    let error = refusal(r#"(component (import "wasi:sockets/tcp@0.2.0" (instance)))"#);
    assert_eq!(error, LoadError::ForeignImport("wasi:sockets/tcp@0.2.0".into()));
    assert!(error.to_string().contains("--stub-wasi"));
    assert_eq!(
        refusal(r#"(module (import "wasi_snapshot_preview1" "fd_write" (func)))"#),
        LoadError::ForeignImport("wasi_snapshot_preview1".into())
    );
}

#[test]
fn wrong_exports_are_named() {
    assert_eq!(refusal(r#"(module (func (export "main")))"#), LoadError::MissingExport(vec!["main".into()]));
    let mismatch = |text: &str, culprit| {
        let error = refusal(text);
        assert!(matches!(&error, LoadError::Mismatch(cause) if cause.contains(culprit)), "{error}");
    };
    mismatch(&impostor("").replace("retire", "resign"), "retire");
    mismatch(&impostor(""), "type");
    mismatch(
        &impostor("").replacen(
            "(component",
            r#"(component (import "berth:policy/host@1.0.0" (instance (export "now" (func))))"#,
            1,
        ),
        "now",
    );
}

#[test]
fn limits_hold_while_the_instance_starts() {
    let spin = "(func $spin (loop $again (br $again))) (start $spin)";
    assert!(matches!(refusal(&impostor(spin)), LoadError::Describe(PolicyError::OutOfFuel(_))));
    // Each of these memories is within the limit.
    for greedy in ["(memory 3000) (memory 3000)", "(table 100000000 funcref)"] {
        assert!(matches!(refusal(&impostor(greedy)), LoadError::Describe(PolicyError::OutOfMemory(_))), "{greedy}");
    }
}

#[test]
fn threads_are_refused() {
    assert!(matches!(refusal(&impostor("(memory 1 1 shared)")), LoadError::Invalid(_)));
}
