//! `berth policy push`.

use anyhow::Context;
use berth_sandbox::source::{self, FetchError, OciReference};
use clap::Args;

use super::load::{Loaded, load};
use crate::exit::{bad_input, print};
use crate::policies::Loader;

#[derive(Args)]
pub struct Arguments {
    /// What `berth policy build` made
    #[arg(value_name = "FILE")]
    policy: String,
    /// oci://REGISTRY/REPOSITORY:TAG. Credentials come from AWS for ECR, else from Docker's config.json
    #[arg(value_name = "REFERENCE")]
    target: String,
}

pub async fn push(arguments: Arguments) -> anyhow::Result<()> {
    let target: OciReference = arguments.target.parse().map_err(bad_input)?;
    let loader = Loader::unconnected()?;
    // A controller may follow the tag, so what does not load is never published.
    let Loaded { wish, bytes, .. } = load(&loader, &arguments.policy).await?;
    let failure = || format!("cannot push to {target}");
    crate::terminal::progress(format!("pushing to {target}"));
    let credentials = loader.credentials(&wish, &target).await.with_context(failure)?;
    match source::push(&target, &bytes, credentials.as_ref()).await {
        Err(error @ FetchError::PushToDigest) => Err(bad_input(format!("{}: {error}", failure()))),
        pushed => print(&format!("{}\n", pushed.with_context(failure)?)),
    }
}
