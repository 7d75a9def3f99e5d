//! Keeps the generated parts of the docs in step with the code. `BERTH_UPDATE_DOCS=1 cargo test` rewrites them.

use clap::{Args, Command};

use super::Flags;

fn flags() -> String {
    let (mut page, mut heading) = (String::new(), None);
    for flag in Flags::augment_args(Command::new("flags")).get_arguments() {
        if heading != flag.get_help_heading() {
            heading = flag.get_help_heading();
            page += &format!("\n## {}\n\n| Flag | Meaning | Default |\n|---|---|---|\n", heading.unwrap());
        }
        let help = flag.get_help().unwrap().to_string();
        let (meaning, stated) = help.split_once(" [default: ").unwrap_or((&help, ""));
        let default =
            flag.get_default_values().first().map_or(stated.trim_end_matches(']'), |one| one.to_str().unwrap());
        let takes_value = flag.get_action().takes_values() && !flag.is_require_equals_set();
        let value = flag.get_value_names().filter(|_| takes_value).map(|names| format!(" {}", names[0]));
        page += &format!("| `--{}{}` | {meaning} | {default} |\n", flag.get_long().unwrap(), value.unwrap_or_default());
    }
    page.trim_start().to_owned()
}

fn metrics() -> String {
    let mut table = "| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n".to_owned();
    for (kind, metric) in crate::metrics::catalogue::ALL {
        table += &format!("| `{}` | {kind} | {} | {} |\n", metric.name, metric.labels.join(", "), metric.help);
    }
    table
}

fn assert_current(name: &str, generated: &str) {
    let path = format!("{}/../../docs/{name}", env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(&path).unwrap();
    let (before, rest) = page.split_once("<!-- generated -->\n").unwrap();
    let (_, after) = rest.split_once("<!-- end -->\n").unwrap();
    let current = format!("{before}<!-- generated -->\n{generated}<!-- end -->\n{after}");
    if std::env::var_os("BERTH_UPDATE_DOCS").is_some() {
        std::fs::write(&path, &current).unwrap();
    }
    assert_eq!(std::fs::read_to_string(&path).unwrap(), current, "docs/{name} is stale; set BERTH_UPDATE_DOCS=1");
}

#[test]
fn the_flag_reference_is_current() {
    assert_current("flags.md", &flags());
}

#[test]
fn the_metric_reference_is_current() {
    assert_current("operating.md", &metrics());
}

#[test]
fn the_annotation_reference_is_current() {
    assert_current("annotations.md", &berth_core::annotations::reference());
}

#[test]
fn the_defaults_in_the_help_are_those_of_the_options() {
    let mut arguments = vec!["berth".to_owned(), "run".to_owned()];
    for flag in Flags::augment_args(Command::new("flags")).get_arguments() {
        let help = flag.get_help().unwrap().to_string();
        let stated = help.split_once("[default: ").map(|(_, value)| value.trim_end_matches(']'));
        // The others are described in words.
        if let Some(value) = stated.filter(|value| !value.contains(' ') && !["all", "--node-port"].contains(value)) {
            arguments.push(format!("--{}={value}", flag.get_long().unwrap()));
        }
    }
    assert!(arguments.len() > 10, "{arguments:?}");
    let super::Command::Run(run) = super::parse(arguments.iter().map(Into::into).collect()).unwrap() else { panic!() };
    assert_eq!(run.flags.options(Default::default()), Default::default());
}
