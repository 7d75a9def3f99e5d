//! `berth policy new`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;

use super::language::{COMMON, Kit, Language, WIT};
use crate::exit::{bad_input, print};

const TEMPLATE_NAME: &str = "my-policy";
const SDK_NAME: &str = "berth-policy";
const MAX_NAME_LENGTH: usize = 60;
/// Here the template is a member of the workspace in `policies/`, which holds these.
const OWN_WORKSPACE: &str = r#"
[workspace]

# Berth compiles a policy each time it loads one, so small code means a quick start.
[profile.release]
opt-level = "z"
lto = true
codegen-units = 1
panic = "abort"
strip = true
"#;

#[derive(Args)]
pub struct Arguments {
    /// A new or empty folder. The policy is named after it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[arg(long, default_value = "rust")]
    lang: Language,
}

pub fn create(Arguments { folder, lang }: Arguments) -> anyhow::Result<()> {
    require_empty(&folder)?;
    let (name, kit) = (name(&folder), lang.kit());
    for (path, template) in kit.files.iter().chain(&[COMMON, WIT]).copied().flatten() {
        let file = folder.join(if *path == "gitignore" { ".gitignore" } else { path });
        let written = fs::create_dir_all(file.parent().unwrap_or(&folder))
            .and_then(|()| fs::write(&file, content(path, template, &kit, &name)));
        written.with_context(|| format!("cannot write {}", file.display()))?;
    }
    let next: String = commands(&kit).map(|command| format!("  {command}\n")).concat();
    print(&format!("Made the policy {name}; its code is {}. In {}, run:\n\n{next}", kit.source, folder.display()))
}

fn require_empty(folder: &Path) -> anyhow::Result<()> {
    let fault = match fs::read_dir(folder).map(|mut entries| entries.next()) {
        Ok(None) => return Ok(()),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Ok(Some(_)) => "it is not empty".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(bad_input(format!("{}: {fault}; name a new or empty folder", folder.display())))
}

/// The folder's name, as Cargo and npm both allow it.
fn name(folder: &Path) -> String {
    let whole = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let text = whole.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let words = text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("-");
    name.truncate(MAX_NAME_LENGTH);
    match name.trim_end_matches('-') {
        "" => TEMPLATE_NAME.to_owned(),
        // A workspace cannot hold a second package with the name of the SDK.
        name if name == SDK_NAME || name.starts_with(|first: char| first.is_ascii_digit()) => {
            format!("my-{name}")
        }
        name => name.to_owned(),
    }
}

fn commands(kit: &Kit) -> [&str; 4] {
    [kit.install, kit.unit_test, "berth policy build", "berth policy test policy.wasm cases.yaml"]
}

fn content(path: &str, template: &str, kit: &Kit, name: &str) -> String {
    let text = match path {
        "README.md" => template
            .replace("{commands}", &commands(kit).join("\n"))
            .replace("{source}", kit.source)
            .replace("{sdk}", kit.sdk),
        "Cargo.toml" => template.replace("../../sdk", "vendor/berth-policy") + OWN_WORKSPACE,
        "Cargo.lock" => return lock_file(template, name),
        _ => template.to_owned(),
    };
    text.replace(TEMPLATE_NAME, name)
}

/// The versions that the built-in policies are tested with, as Cargo would write them for this project alone.
fn lock_file(workspace: &str, name: &str) -> String {
    let mut entries = workspace.trim_end().split("\n\n");
    let header = entries.next().unwrap_or_default();
    let is_needed = |entry: &&str| {
        entry.contains("\nsource = ") || [SDK_NAME, TEMPLATE_NAME].contains(&package_name(entry).unwrap_or_default())
    };
    let mut packages: Vec<_> = entries.filter(is_needed).map(|entry| entry.replace(TEMPLATE_NAME, name)).collect();
    packages.sort_by(|one, other| package_name(one).cmp(&package_name(other)));
    format!("{header}\n\n{}\n", packages.join("\n\n"))
}

fn package_name(entry: &str) -> Option<&str> {
    entry.split('"').nth(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_gives_a_name_that_cargo_and_npm_take() {
        let long = format!("{}-b", "a".repeat(MAX_NAME_LENGTH - 1));
        for (folder, expected) in [
            ("By Team_v2", "by-team-v2"),
            ("日本", "my-policy"),
            ("2027", "my-2027"),
            ("berth-policy", "my-berth-policy"),
            (&long, &long[..MAX_NAME_LENGTH - 1]),
        ] {
            assert_eq!(name(&Path::new("no-such-parent").join(folder)), expected);
        }
    }
}
