//! The languages that `new` and `build` know, and the files of a new project in each.

use std::path::Path;

use clap::ValueEnum;

use crate::exit::bad_input;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Language {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
}

/// A path in the project, and its content.
pub type Files = &'static [(&'static str, &'static str)];

/// Embeds files of this repository's folder `$from`, for the project's folder `$to`.
macro_rules! files {
    ($from:literal => $to:literal: $($name:literal),+) => {
        &[$((concat!($to, $name), include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../", $from, $name)))),+]
    };
}

pub const COMMON: Files = files!("policies/templates/" => "": "README.md", "cases.yaml", "gitignore");
pub const WIT: Files = files!("wit/" => "wit/": "policy.wit");
const RUST: Files = files!("policies/templates/rust/" => "": "Cargo.toml", "src/lib.rs");
const RUST_LOCK: Files = files!("policies/" => "": "Cargo.lock");
/// Two folders deep, as it is here, so that it finds the WIT.
const RUST_SDK: Files = files!("policies/sdk/" => "vendor/berth-policy/":
    "Cargo.toml", "src/answer.rs", "src/guest.rs", "src/input.rs", "src/keys.rs", "src/lib.rs", "src/log.rs",
    "src/naming.rs", "src/retirement.rs", "src/testing/builders.rs", "src/testing/cluster.rs", "src/testing/mod.rs");
const PYTHON: Files = files!("policies/templates/python/" => "":
    "berth.py", "berth_guest.py", "policy.py", "requirements.txt", "test_policy.py");
const JS: Files = files!("policies/templates/js/" => "":
    "berth.js", "berth-guest.js", "berth-testing.js", "jsconfig.json", "package.json", "policy.js", "policy.test.js");

pub struct Kit {
    pub files: &'static [Files],
    /// The file to edit. It also tells the language of a project.
    pub source: &'static str,
    pub sdk: &'static str,
    /// Installs the compiler, in the project's folder.
    pub install: &'static str,
    pub unit_test: &'static str,
}

impl Language {
    pub fn kit(self) -> Kit {
        match self {
            Self::Rust => Kit {
                files: &[RUST, RUST_LOCK, RUST_SDK],
                source: "src/lib.rs",
                sdk: "`vendor/berth-policy/`",
                install: "rustup target add wasm32-unknown-unknown",
                unit_test: "cargo test",
            },
            Self::Python => Kit {
                files: &[PYTHON],
                source: "policy.py",
                sdk: "`berth.py`, `berth_guest.py`",
                install: "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
                unit_test: "python3 -m unittest",
            },
            Self::Js => Kit {
                files: &[JS],
                source: "policy.js",
                sdk: "`berth*.js`",
                install: "npm install",
                unit_test: "npm test",
            },
        }
    }

    pub fn of(project: &Path) -> anyhow::Result<Self> {
        let found = Self::value_variants().iter().filter(|language| project.join(language.kit().source).is_file());
        let fault = match found.collect::<Vec<_>>()[..] {
            [language] => return Ok(*language),
            [] => "it has no src/lib.rs, policy.py or policy.js; name a folder that `berth policy new` made",
            _ => "it has policies in several languages; choose one with --lang",
        };
        Err(bad_input(format!("{}: {fault}", project.display())))
    }
}
