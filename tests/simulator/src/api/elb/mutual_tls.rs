//! Mutual TLS on listeners, and reading trust stores.

use serde_json::{Value, json};

use super::*;
use crate::model::*;

/// Applies the call's `MutualAuthentication` to a listener whose protocol is settled. What is left out is kept, but
/// `verify` has to name its trust store each time.
pub(super) fn read(world: &World, input: &Input, listener: &mut Listener) -> Result<()> {
    let config = input.nested("MutualAuthentication");
    if listener.protocol == Protocol::Tls && config.is_some() {
        return Err(ApiError::not_simulated("mutual TLS on Network Load Balancers"));
    }
    if listener.protocol != Protocol::Https {
        ensure!(config.is_none(), INVALID, "{} takes no mutual authentication", listener.protocol);
        listener.mutual_tls = MutualTls::OFF;
    }
    let Some(config) = config else { return Ok(()) };
    let mode: MutualTlsMode = config.parsed("Mode")?.ok_or_else(|| config.missing("Mode"))?;
    let trust_store = optional_arn(&config, "TrustStoreArn", TRUST_STORE)?;
    let ignore_expiry: Option<bool> = config.parsed("IgnoreClientCertificateExpiry")?;
    let advertise = config.one_of("AdvertiseTrustStoreCaNames", &["on", "off"])?;
    if mode != MutualTlsMode::Verify {
        let bare = trust_store.is_none() && ignore_expiry.is_none() && advertise.is_none();
        ensure!(bare, INVALID, "the mutual authentication mode '{mode}' takes no other setting");
        listener.mutual_tls = MutualTls { mode, ..MutualTls::OFF };
        return Ok(());
    }
    let arn = trust_store.ok_or_else(|| config.missing("TrustStoreArn"))?;
    world.trust_stores.get(&arn).ok_or_else(|| ApiError::not_found(&arn))?;
    listener.mutual_tls = MutualTls {
        mode,
        trust_store: Some(arn),
        ignore_expiry: ignore_expiry.unwrap_or(listener.mutual_tls.ignore_expiry),
        advertise_ca_names: advertise.map_or(listener.mutual_tls.advertise_ca_names, |value| value == "on"),
    };
    Ok(())
}

pub(super) fn shown(settings: &MutualTls) -> Value {
    if settings.mode != MutualTlsMode::Verify {
        return json!({"Mode": settings.mode.as_str()});
    }
    json!({
        "Mode": settings.mode.as_str(),
        "TrustStoreArn": settings.trust_store,
        "TrustStoreAssociationStatus": "active",
        "IgnoreClientCertificateExpiry": settings.ignore_expiry,
        "AdvertiseTrustStoreCaNames": if settings.advertise_ca_names { "on" } else { "off" },
    })
}

pub(super) fn describe_trust_stores(world: &mut World, input: &Input) -> Result<Value> {
    let (arns, names) = (arns(input, "TrustStoreArns", TRUST_STORE)?, input.texts("Names"));
    ensure!(arns.is_empty() || names.is_empty(), INVALID, "names and ARNs cannot be given together");
    ensure!(names.len() <= 20, INVALID, "Names: at most 20 can be given at a time");
    names.iter().try_for_each(|name| check_name(name))?;
    let keys = [arns, names].concat();
    let is_it = |store: &TrustStore, key: &String| store.arn == *key || store.name == *key;
    for key in &keys {
        let exists = world.trust_stores.values().any(|store| is_it(store, key));
        ensure!(exists, "TrustStoreNotFound", "'{key}' does not exist");
    }
    let found = world.trust_stores.values().filter(|store| keys.is_empty() || keys.iter().any(|key| is_it(store, key)));
    let show = |store: &TrustStore| {
        json!({
            "TrustStoreArn": store.arn,
            "Name": store.name,
            "Status": "ACTIVE",
            "NumberOfCaCertificates": 1,
            "TotalRevokedEntries": 0,
        })
    };
    paged(input, "TrustStores", found, |store| store.arn.clone(), show)
}
