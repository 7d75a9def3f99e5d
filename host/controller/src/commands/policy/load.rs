//! Loads the policy that a command names.

use berth_sandbox::Compiled;

use crate::exit::bad_input;
use crate::policies::{Loader, Wish};

pub struct Loaded {
    pub wish: Wish,
    pub bytes: Vec<u8>,
    pub compiled: Compiled,
}

pub async fn load(loader: &Loader, reference: &str) -> anyhow::Result<Loaded> {
    let wish = Wish { source: reference.parse().map_err(bad_input)?, settings: String::new(), pull_secret: None };
    crate::terminal::progress("loading the policy");
    let bytes = loader.fetch(&wish).await.map_err(bad_input)?.bytes;
    let compiled = tokio::task::block_in_place(|| loader.compile(bytes.clone()));
    let compiled = compiled.map_err(|error| bad_input(format!("{}: {error}", wish.source)))?;
    Ok(Loaded { wish, bytes, compiled })
}
