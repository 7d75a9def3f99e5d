//! Lets each of [`Flags`] also come from a `BERTH_*` variable or from `--config`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Args, Command};
use serde_json::Value;

use super::Flags;
use crate::exit::bad_input;

const MAX_CONFIG_BYTES: u64 = 1 << 20;

type Defaults = BTreeMap<String, Vec<String>>;

pub(super) fn add(command: Command, arguments: &[OsString]) -> anyhow::Result<Command> {
    let flags = Flags::augment_args(Command::new("flags"));
    let names: BTreeSet<String> = flags.get_arguments().filter_map(|flag| Some(flag.get_long()?.to_owned())).collect();
    let defaults = match config_path(arguments) {
        Some(path) => read(&path, &flags).map_err(|fault| bad_input(format!("{}: {fault}", path.display())))?,
        None => Defaults::new(),
    };
    Ok(layer(command, &names, &defaults))
}

fn layer(command: Command, names: &BTreeSet<String>, defaults: &Defaults) -> Command {
    let command = command.mut_args(|flag| {
        let Some(name) = flag.get_long().and_then(|name| names.get(name)) else { return flag };
        let flag = flag.env(format!("BERTH_{}", name.to_uppercase().replace('-', "_"))).hide_env(true);
        match defaults.get(name) {
            Some(values) => flag.default_values(values).hide_default_value(true),
            None => flag,
        }
    });
    command.mut_subcommands(|inner| layer(inner, names, defaults))
}

fn config_path(arguments: &[OsString]) -> Option<PathBuf> {
    let named = arguments.iter().enumerate().find_map(|(index, argument)| match argument.to_str()? {
        "--config" => arguments.get(index + 1).cloned(),
        other => other.strip_prefix("--config=").map(OsString::from),
    });
    named.or_else(|| std::env::var_os("BERTH_CONFIG")).map(PathBuf::from)
}

fn read(path: &Path, flags: &Command) -> Result<Defaults, String> {
    let text = crate::commands::read_text(path, MAX_CONFIG_BYTES)?;
    let document: Value = serde_saphyr::from_str(&text).map_err(|error| error.without_snippet().to_string())?;
    let entries = match document {
        Value::Object(entries) => entries,
        Value::Null => return Ok(Defaults::new()),
        _ => return Err("it must be a map from flags to values, such as `cluster-id: prod`".to_owned()),
    };
    let mut defaults = Defaults::new();
    for (name, value) in entries.into_iter().filter(|(_, value)| !value.is_null()) {
        let values = match value {
            Value::Array(items) => items.iter().map(text_of).collect(),
            single => vec![text_of(&single)],
        };
        check(flags, &name, &values).map_err(|fault| format!("{}: {fault}", berth_core::text::quote(&name)))?;
        defaults.insert(name, values);
    }
    Ok(defaults)
}

/// A map, as the policy's settings are, becomes JSON.
fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Tries the values now, so that a fault is laid at the file's door and not the command line's.
fn check(flags: &Command, name: &str, values: &[String]) -> Result<(), String> {
    let flag = flags.get_arguments().find(|flag| flag.get_long() == Some(name) && name != "config");
    let flag = flag.ok_or("there is no such flag; see `berth run --help`")?;
    let action = if matches!(flag.get_action(), clap::ArgAction::Append) {
        flag.get_action().clone()
    } else {
        clap::ArgAction::Set
    };
    let probe = Command::new("config").no_binary_name(true).arg(flag.clone().action(action).num_args(1));
    let error = probe.try_get_matches_from(values.iter().map(|value| format!("--{name}={value}"))).err();
    error.map_or(Ok(()), |error| Err(error.to_string().lines().next().unwrap_or_default().replace("error: ", "")))
}
