//! Reads `--config` again whenever it changes.

use std::path::PathBuf;

use berth_core::model::AnnotationRules;
use tokio::sync::watch;

use crate::cli::{self, Command, Flags};
use crate::{blocking, files};

#[derive(Clone, Default, PartialEq)]
pub struct Configured {
    /// The last that were good.
    pub annotations: AnnotationRules,
    /// Why the file is not wholly in force.
    pub trouble: Option<String>,
}

/// It goes through the command line again, so that what beats the file at the start still does.
pub async fn run(path: PathBuf, started: Flags, configured: watch::Sender<Configured>) {
    let fixed = |flags: &Flags| format!("{:?}", Flags { annotations: None, ..flags.clone() });
    loop {
        let before = files::stamp(&path).await;
        let last = configured.borrow().annotations.clone();
        let next = match blocking::in_place(|| cli::parse(std::env::args_os().collect())) {
            Ok(Command::Run(run)) => Configured {
                trouble: (fixed(&run.flags) != fixed(&started)).then(|| {
                    format!("{}: flags other than annotations have changed, and need a restart", path.display())
                }),
                annotations: run.flags.annotations.unwrap_or_default(),
            },
            Ok(_) => return,
            Err(error) => Configured {
                annotations: last.clone(),
                trouble: Some(format!("{error}; the last good configuration stays in force")),
            },
        };
        if next.annotations != last {
            tracing::info!("the annotations of {} have changed", path.display());
        }
        super::update(&configured, next);
        files::changed(&path, before).await;
    }
}
