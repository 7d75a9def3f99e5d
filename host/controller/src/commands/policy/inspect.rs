//! `berth policy inspect`.

use std::io::Write;

use berth_core::text::line;
use berth_sandbox::to_component;
use clap::Args;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

use super::load::{Loaded, load};
use super::size;
use crate::cli::Format;
use crate::exit::{print, print_json};
use crate::policies::Loader;

const CONFIG_MAP_BYTES: usize = 1 << 20;

#[derive(Args)]
pub struct Arguments {
    /// builtin:NAME, a file, configmap://NAMESPACE/NAME/KEY, oci://REFERENCE or https://URL#sha256=DIGEST
    #[arg(value_name = "REF")]
    policy: String,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Facts<'a> {
    name: &'a str,
    version: &'a str,
    digest: &'a str,
    /// Of the component, in bytes.
    size: usize,
    gzipped_size: usize,
    fits_config_map: bool,
    settings_schema: &'a serde_json::Value,
}

pub async fn inspect(arguments: Arguments) -> anyhow::Result<()> {
    let Loaded { bytes, compiled, .. } = load(&Loader::unconnected()?, &arguments.policy).await?;
    let component = to_component(&bytes)?;
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&component)?;
    let gzipped_size = gzip.finish()?.len();
    let description = compiled.description();
    let facts = Facts {
        name: &description.name,
        version: &description.version,
        digest: compiled.digest(),
        size: component.len(),
        gzipped_size,
        fits_config_map: gzipped_size < CONFIG_MAP_BYTES,
        settings_schema: &description.settings_schema,
    };
    match arguments.output {
        Format::Json => print_json(&facts),
        Format::Text => print(&text(&facts)),
    }
}

fn text(facts: &Facts) -> String {
    let Facts { name, version, digest, settings_schema, .. } = facts;
    let fit = match (facts.size < CONFIG_MAP_BYTES, facts.fits_config_map) {
        (true, _) => "fits",
        (false, true) => "fits when gzipped",
        (false, false) => "does not fit, even gzipped; use `berth policy push`",
    };
    let (plain, gzipped) = (size(facts.size), size(facts.gzipped_size));
    let schema: String = format!("{settings_schema:#}").lines().map(|one| format!("  {}\n", line(one, 1000))).collect();
    format!(
        "Name:       {name}\nVersion:    {version}\nDigest:     {digest}\nSize:       {plain} ({gzipped} gzipped)\n\
         ConfigMap:  {fit}\nSettings:\n{schema}"
    )
}
