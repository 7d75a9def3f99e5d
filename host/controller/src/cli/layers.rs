//! Lets each of [`Flags`] also come from a `BERTH_*` variable or from `--config`.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use berth_cluster::bounds::Bounds;
use berth_core::text::quote;
use clap::{Arg, Args, Command};
use serde_json::Value;

use super::Flags;
use crate::exit::bad_input;

const MAX_CONFIG_BYTES: u64 = 1 << 20;

type Defaults = BTreeMap<String, Vec<String>>;

pub(super) fn add(command: Command, arguments: &[OsString]) -> anyhow::Result<Command> {
    let flags = Flags::augment_args(Command::new("flags"));
    let names: BTreeSet<String> = flags.get_arguments().filter_map(|flag| Some(flag.get_long()?.to_owned())).collect();
    for flag in flags.get_arguments() {
        let Some(name) = flag.get_long().map(variable) else { continue };
        if let Some(value) = value_of(&name).and_then(|value| value.into_string().ok()) {
            check(flag, &[value]).map_err(|fault| bad_input(format!("{name}: {fault}")))?;
        }
    }
    let defaults = match config_path(arguments) {
        Some(path) => read(&path, &flags).map_err(|fault| bad_input(format!("{}: {fault}", path.display())))?,
        None => Defaults::new(),
    };
    Ok(layer(command, &names, &defaults))
}

fn layer(command: Command, names: &BTreeSet<String>, defaults: &Defaults) -> Command {
    let command = command.mut_args(|flag| {
        let Some(name) = flag.get_long().and_then(|name| names.get(name)) else { return flag };
        let variable = variable(name);
        let flag = if value_of(&variable).is_some() { flag.env(variable).hide_env(true) } else { flag };
        let takes_values = flag.get_action().takes_values();
        match defaults.get(name) {
            Some(values) => flag.default_values(values).hide_default_value(takes_values),
            None => flag,
        }
    });
    command.mut_subcommands(|inner| layer(inner, names, defaults))
}

fn variable(flag: &str) -> String {
    format!("BERTH_{}", flag.to_uppercase().replace('-', "_"))
}

/// Templates leave a variable empty where they have no value for it.
fn value_of(variable: &str) -> Option<OsString> {
    std::env::var_os(variable).filter(|value| !value.is_empty())
}

fn config_path(arguments: &[OsString]) -> Option<PathBuf> {
    let named = arguments.iter().enumerate().find_map(|(index, argument)| match argument.to_str()? {
        "--config" => arguments.get(index + 1).cloned(),
        other => other.strip_prefix("--config=").map(OsString::from),
    });
    named.or_else(|| value_of("BERTH_CONFIG")).map(PathBuf::from)
}

fn read(path: &Path, flags: &Command) -> Result<Defaults, String> {
    let text = crate::files::read_text(path, MAX_CONFIG_BYTES)?;
    let mut documents = Bounds::default().yaml(&text, Default::default()).map_err(|error| error.to_string())?;
    let entries = match documents.pop() {
        _ if !documents.is_empty() => {
            return Err("it has several YAML documents; remove the --- between them".to_owned());
        }
        Some(Value::Object(entries)) => entries,
        Some(Value::Null) | None => return Ok(Defaults::new()),
        Some(_) => return Err("it must be a map from flags to values, such as `cluster-id: prod`".to_owned()),
    };
    let mut defaults = Defaults::new();
    for (name, value) in entries.into_iter().filter(|(_, value)| !value.is_null()) {
        let values = values(flags, &name, value).map_err(|fault| format!("{}: {fault}", quote(&name)))?;
        defaults.insert(name, values);
    }
    Ok(defaults)
}

fn values(flags: &Command, name: &str, value: Value) -> Result<Vec<String>, String> {
    let flag = flags.get_arguments().find(|flag| flag.get_long() == Some(name) && name != "config");
    let flag = flag.ok_or("there is no such flag; see `berth run --help`")?;
    let takes_text = flag.get_value_parser().type_id() == TypeId::of::<String>();
    let text_of = |value: Value| match value {
        Value::String(text) => Ok(text),
        Value::Object(_) if name == "policy-settings" => Ok(value.to_string()),
        // Checked here, since clap's message would repeat the whole map.
        Value::Object(_) if name == "annotations" => {
            super::flags::annotation_rules(&value.to_string()).map(|_| value.to_string())
        }
        // YAML reads `1.10` as 1.1 and `no` as false, and what was written is lost by now.
        _ if takes_text => Err(format!("it is read as {value}, and must be text; put it in quotes")),
        _ => Ok(value.to_string()),
    };
    let items = if let Value::Array(items) = value { items } else { vec![value] };
    let values = items.into_iter().map(text_of).collect::<Result<Vec<_>, _>>()?;
    check(flag, &values).map(|()| values)
}

/// Tries the values now, so that a fault is laid at the door of the file or variable, and not the command line's.
fn check(flag: &Arg, values: &[String]) -> Result<(), String> {
    let name = flag.get_long().unwrap_or_default();
    let action = if matches!(flag.get_action(), clap::ArgAction::Append) {
        flag.get_action().clone()
    } else {
        clap::ArgAction::Set
    };
    let probe = Command::new("config").no_binary_name(true).arg(flag.clone().action(action).num_args(1));
    let error = probe.try_get_matches_from(values.iter().map(|value| format!("--{name}={value}"))).err();
    error.map_or(Ok(()), |error| Err(error.to_string().lines().next().unwrap_or_default().replace("error: ", "")))
}
