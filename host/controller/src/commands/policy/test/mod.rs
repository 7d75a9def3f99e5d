//! `berth policy test`: the author's [`cases`] first, then the checks on [`generated`] clusters.

mod cases;
mod compare;
mod generated;
mod tally;
mod world;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::ensure;
use berth_core::conformance::Vocabulary;
use berth_core::model::Snapshot;
use berth_core::text::{count, quote};
use berth_sandbox::{Compiled, SettingsError};
use cases::Case;
use clap::Args;
use serde_json::json;
use tally::Tally;

use super::load::load;
use crate::exit::{bad_input, print};
use crate::policies::Loader;

#[derive(Args)]
pub struct Arguments {
    /// A file, or anything else that --policy takes
    policy: String,
    /// YAML files of cases. Without any, only the checks on generated clusters run
    cases: Vec<PathBuf>,
    #[command(flatten)]
    generated: generated::Arguments,
}

type File = (PathBuf, Vec<(Case, Snapshot)>);

pub async fn test(Arguments { policy, cases, generated }: Arguments) -> anyhow::Result<()> {
    if cases.is_empty() && generated.rounds == 0 {
        return Err(bad_input("with no cases and --rounds 0 there is nothing to test"));
    }
    // Before the policy is compiled, which may take long.
    let files = cases.into_iter().map(|path| cases::read(&path).map(|cases| (path, cases)));
    let files = files.collect::<anyhow::Result<Vec<File>>>()?;
    let compiled = load(&Loader::unconnected()?, &policy).await?.compiled;
    tokio::task::block_in_place(|| run(&compiled, &files, &generated))
}

fn run(compiled: &Compiled, files: &[File], generated: &generated::Arguments) -> anyhow::Result<()> {
    let mut settings = generated.settings.clone();
    if settings.is_empty() && files.is_empty() {
        settings.push("{}".to_owned());
    }
    for one in &settings {
        compiled.configure(one).map_err(|error| bad_input(format!("{error}; give others with --settings")))?;
    }
    let description = compiled.description();
    print(&format!("{} {} ({})\n", description.name, description.version, compiled.digest()))?;

    let (mut tally, mut words, mut accepted) = (Tally::default(), Vocabulary::default(), BTreeSet::new());
    for (path, cases) in files {
        tally.heading(&path.display().to_string())?;
        for (case, start) in cases {
            words.learn(&start.cluster);
            accepted.extend(run_case(compiled, case, start, &mut tally)?);
        }
    }
    if settings.is_empty() {
        settings.extend(accepted);
    }
    for one in settings.iter().filter(|_| generated.rounds > 0) {
        tally.heading(&format!("{} with the settings {one}", count(generated.rounds, "generated cluster")))?;
        let policy = compiled.configure(one)?;
        generated::run(generated, &policy, &words, &mut tally)?;
        tally.usage.add(policy.take_usage());
    }
    tally.conclude()?;
    ensure!(tally.failed == 0, "{} failed", count(tally.failed, "test"));
    Ok(())
}

/// Gives the case's settings, if the policy takes them.
fn run_case(compiled: &Compiled, case: &Case, start: &Snapshot, tally: &mut Tally) -> anyhow::Result<Option<String>> {
    let mut settings = json!(case.settings);
    settings.sort_all_objects();
    let settings = settings.to_string();
    let policy = compiled.configure(&settings);
    let faults = match (&policy, &case.expect.settings_error) {
        (Ok(policy), None) => compare::differences(&case.expect, start, policy),
        (Ok(_), Some(_)) => vec!["settingsError: the policy accepts these settings".to_owned()],
        (Err(SettingsError::Rejected(reason)), Some(part)) if reason.contains(part) => Vec::new(),
        (Err(error), Some(part)) => vec![format!("settingsError: expected {}, but {error}", quote(part))],
        (Err(error), None) => vec![error.to_string()],
    };
    tally.record(&case.name, &faults)?;
    let Ok(policy) = policy else { return Ok(None) };
    tally.usage.add(policy.take_usage());
    Ok(Some(settings))
}
