//! Listeners and their certificates.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::whole::{commit, edit_listener};
use super::*;
use crate::model::*;

const DEFAULT_POLICY: &str = "ELBSecurityPolicy-2016-08";

const ALPN_POLICIES: [&str; 5] = ["None", "HTTP1Only", "HTTP2Only", "HTTP2Optional", "HTTP2Preferred"];

/// The names of TLS policies, after `ELBSecurityPolicy-`.
const POLICIES: &str = "2015-05 2016-08 TLS-1-0-2015-04 TLS-1-1-2017-01 TLS-1-2-2017-01 TLS-1-2-Ext-2018-06 \
    FS-2018-06 FS-1-1-2019-08 FS-1-2-2019-08 FS-1-2-Res-2019-08 FS-1-2-Res-2020-10 \
    TLS13-1-0-2021-06 TLS13-1-1-2021-06 TLS13-1-2-2021-06 TLS13-1-3-2021-06 \
    TLS13-1-2-Res-2021-06 TLS13-1-2-Ext1-2021-06 TLS13-1-2-Ext2-2021-06 \
    TLS13-1-0-FIPS-2023-04 TLS13-1-1-FIPS-2023-04 TLS13-1-2-FIPS-2023-04 TLS13-1-3-FIPS-2023-04 \
    TLS13-1-2-Res-FIPS-2023-04 TLS13-1-2-Ext0-FIPS-2023-04 TLS13-1-2-Ext1-FIPS-2023-04 TLS13-1-2-Ext2-FIPS-2023-04 \
    TLS13-1-0-PQ-2025-09 TLS13-1-2-PQ-2025-09 TLS13-1-3-PQ-2025-09 \
    TLS13-1-2-Res-PQ-2025-09 TLS13-1-2-Ext1-PQ-2025-09 TLS13-1-2-Ext2-PQ-2025-09 \
    TLS13-1-2-FIPS-PQ-2025-09 TLS13-1-3-FIPS-PQ-2025-09 TLS13-1-2-Res-FIPS-PQ-2025-09 TLS13-1-0-FIPS-PQ-2025-09 \
    TLS13-1-2-Ext0-FIPS-PQ-2025-09 TLS13-1-2-Ext1-FIPS-PQ-2025-09 TLS13-1-2-Ext2-FIPS-PQ-2025-09 \
    TLS13-1-2-RFC9151-FIPS-2023-07 TLS13-1-3-RFC9151-FIPS-2023-07 TLS13-1-2-Ext0-RFC9151-FIPS-2023-07 \
    TLS13-1-2-RFC9151-INTEROP1-FIPS-2023-07 TLS13-1-2-RFC9151-INTEROP2-FIPS-2023-07 \
    TLS13-1-2-RFC9151-INTEROP3-FIPS-2023-07 TLS13-1-2-RFC9151-INTEROP4-FIPS-2023-07";

fn find<'a>(world: &'a World, arn: &str) -> Result<(&'a LoadBalancer, &'a Listener)> {
    world.listeners().find(|(_, listener)| listener.arn == arn).ok_or_else(|| ApiError::not_found(arn))
}

/// The listener in the call's `ListenerArn`.
pub(super) fn named<'a>(world: &'a World, input: &Input) -> Result<&'a Listener> {
    Ok(find(world, &arn(input, "ListenerArn", LISTENER)?)?.1)
}

pub(super) fn describe(world: &mut World, input: &Input) -> Result<Value> {
    let arns = arns(input, "ListenerArns", LISTENER)?;
    let mut found: Vec<_> = match (optional_arn(input, "LoadBalancerArn", LOAD_BALANCER)?, arns.is_empty()) {
        (Some(arn), true) => {
            let lb = world.load_balancer(&arn)?;
            lb.listeners.iter().map(|listener| (lb, listener)).collect()
        }
        (None, false) => arns.iter().map(|arn| find(world, arn)).collect::<Result<_>>()?,
        _ => return Err(ApiError::new(INVALID, "either a load balancer or listener ARNs must be given")),
    };
    found.retain(|(_, listener)| world.visible(&listener.arn));
    paged(input, "Listeners", found, |(_, listener)| listener.arn.clone(), |(lb, listener)| shown(lb, listener))
}

pub(super) fn create(world: &mut World, input: &Input) -> Result<Value> {
    let mut lb = world.load_balancer(&arn(input, "LoadBalancerArn", LOAD_BALANCER)?)?.clone();
    let (default_authentication, default_action) =
        actions::read(world, input, "DefaultActions", None)?.ok_or_else(|| input.missing("DefaultActions"))?;
    let mut listener = Listener {
        arn: String::new(),
        port: input.number("Port", 1..=u16::MAX)?.ok_or_else(|| input.missing("Port"))?,
        protocol: read_protocol(input, lb.kind)?.ok_or_else(|| input.missing("Protocol"))?,
        ssl_policy: None,
        alpn_policy: None,
        default_certificate: None,
        certificates: BTreeSet::new(),
        mutual_tls: MutualTls::OFF,
        attributes: BTreeMap::new(),
        default_authentication,
        default_action,
        rules: Vec::new(),
        tags: tags::read(input)?,
        default_rule_arn: String::new(),
        default_rule_tags: Tags::new(),
    };
    read_tls(world, input, &mut listener)?;
    input.finish()?;

    let same = |old: &&Listener| {
        (old.protocol, &old.default_action) == (listener.protocol, &listener.default_action)
            && (&old.ssl_policy, &old.default_certificate) == (&listener.ssl_policy, &listener.default_certificate)
            && old.alpn_policy == listener.alpn_policy
            && (&old.mutual_tls, &old.default_authentication)
                == (&listener.mutual_tls, &listener.default_authentication)
    };
    if let Some(old) = lb.listener(listener.port).filter(same) {
        return Ok(json!({"Listeners": [shown(&lb, old)]}));
    }
    listener.arn = world.new_arn(&lb.arn.replacen(":loadbalancer/", ":listener/", 1));
    listener.default_rule_arn = rules::new_arn(world, &listener.arn);
    let reply = json!({"Listeners": [shown(&lb, &listener)]});
    lb.listeners.push(listener);
    commit(world, lb)?;
    Ok(reply)
}

pub(super) fn modify(world: &mut World, input: &Input) -> Result<Value> {
    let (mut lb, index) = edit_listener(world, &arn(input, "ListenerArn", LISTENER)?)?;
    let listener = &mut lb.listeners[index];
    listener.port = input.number("Port", 1..=u16::MAX)?.unwrap_or(listener.port);
    let protocol = read_protocol(input, lb.kind)?.unwrap_or(listener.protocol);
    let gains_udp = protocol != listener.protocol && protocol.carries(Transport::Udp);
    let allowed = !gains_udp || lb.address_type == AddressType::Ipv4;
    ensure!(allowed, INVALID_CONFIGURATION, "a dual-stack listener cannot change to {protocol}");
    let gains_tls = protocol.is_secure() && !listener.protocol.is_secure();
    ensure!(!gains_tls || input.has("SslPolicy"), INVALID, "a change to {protocol} needs a policy");
    listener.protocol = protocol;
    if let Some(actions) = actions::read(world, input, "DefaultActions", listener.default_authentication.as_ref())? {
        (listener.default_authentication, listener.default_action) = actions;
    }
    read_tls(world, input, listener)?;
    input.finish()?;
    let reply = json!({"Listeners": [shown(&lb, &lb.listeners[index])]});
    commit(world, lb)?;
    Ok(reply)
}

pub(super) fn delete(world: &mut World, input: &Input) -> Result<Value> {
    let (mut lb, index) = edit_listener(world, &arn(input, "ListenerArn", LISTENER)?)?;
    input.finish()?;
    lb.listeners.remove(index);
    commit(world, lb)?;
    Ok(json!({}))
}

fn read_protocol(input: &Input, kind: Kind) -> Result<Option<Protocol>> {
    match protocol(input, "Protocol")? {
        Some(other) if other.kind() != kind => {
            Err(input.invalid("Protocol", format!("{other} is not for type {kind}")))
        }
        protocol => Ok(protocol),
    }
}

fn read_alpn(input: &Input, listener: &mut Listener) -> Result<()> {
    let (mut policies, tls) = (input.texts("AlpnPolicy"), listener.protocol == Protocol::Tls);
    ensure!(policies.len() <= usize::from(tls), INVALID, "a TLS listener takes one ALPN policy, and any other none");
    for policy in &policies {
        ensure!(ALPN_POLICIES.contains(&policy.as_str()), "ALPNPolicyNotFound", "'{policy}' does not exist");
    }
    listener.alpn_policy = policies.pop().or(listener.alpn_policy.take()).filter(|_| tls);
    Ok(())
}

/// Applies what depends on the protocol, once that is settled: policies, certificate, mutual TLS and attributes.
fn read_tls(world: &World, input: &Input, listener: &mut Listener) -> Result<()> {
    mutual_tls::read(world, input, listener)?;
    read_alpn(input, listener)?;
    listener_attributes::fit(listener);
    let (policy, certificate) = (input.text("SslPolicy"), read_certificate(input)?);
    let protocol = listener.protocol;
    if !protocol.is_secure() {
        ensure!(policy.is_none() && certificate.is_none(), INVALID, "{protocol} takes no certificate or policy");
        (listener.ssl_policy, listener.default_certificate) = (None, None);
        listener.certificates.clear();
        return Ok(());
    }
    if let Some(policy) = &policy {
        let name = policy.strip_prefix("ELBSecurityPolicy-");
        ensure!(POLICIES.split(' ').any(|known| Some(known) == name), "SSLPolicyNotFound", "'{policy}' does not exist");
    }
    if let Some(arn) = &certificate {
        check_usable(world, listener, arn)?;
    }
    listener.ssl_policy = policy.or(listener.ssl_policy.take()).or(Some(DEFAULT_POLICY.into()));
    listener.default_certificate = certificate.or(listener.default_certificate.take());
    ensure!(listener.default_certificate.is_some(), INVALID, "{protocol} needs a certificate");
    Ok(())
}

fn read_certificate(input: &Input) -> Result<Option<String>> {
    match &input.items("Certificates")[..] {
        [] => Ok(None),
        [one] if one.text("IsDefault").is_some() => Err(one.invalid("IsDefault", "it must not be set")),
        [one] => one.required("CertificateArn").map(Some),
        _ => Err(input.invalid("Certificates", "only one can be given in a call")),
    }
}

/// A listener may keep a certificate that has expired, but not take one on.
fn check_usable(world: &World, listener: &Listener, arn: &str) -> Result<()> {
    ensure!(arn.starts_with("arn:"), INVALID, "the certificate ARN '{arn}' is not valid");
    ensure!(world.certificates.contains_key(arn), "CertificateNotFound", "'{arn}' does not exist");
    let status = world.certificates[arn].status_at(world.date());
    let usable = status == CertificateStatus::Issued || listener.all_certificates().any(|own| own == arn);
    ensure!(usable, "UnsupportedCertificate", "'{arn}' is {status}");
    let too_large = listener.protocol == Protocol::Tls && world.certificates[arn].key_type == KeyType::Rsa4096;
    ensure!(!too_large, "UnsupportedCertificate", "a Network Load Balancer takes RSA keys of at most 3072 bits");
    Ok(())
}

pub(super) fn describe_certificates(world: &mut World, input: &Input) -> Result<Value> {
    let listener = named(world, input)?;
    let default = listener.default_certificate.iter().map(|arn| (arn, true));
    let all = default.chain(listener.certificates.iter().map(|arn| (arn, false)));
    let show = |(arn, is_default)| json!({"CertificateArn": arn, "IsDefault": is_default});
    paged(input, "Certificates", all, |(arn, is_default)| format!("{arn} {is_default}"), show)
}

pub(super) fn add_certificates(world: &mut World, input: &Input) -> Result<Value> {
    let (mut lb, index) = edit_listener(world, &arn(input, "ListenerArn", LISTENER)?)?;
    let arn = read_certificate(input)?.ok_or_else(|| input.missing("Certificates"))?;
    input.finish()?;
    let listener = &mut lb.listeners[index];
    ensure!(listener.protocol.is_secure(), INVALID, "{} takes no certificate", listener.protocol);
    check_usable(world, listener, &arn)?;
    listener.certificates.insert(arn.clone());
    commit(world, lb)?;
    Ok(json!({"Certificates": [{"CertificateArn": arn, "IsDefault": false}]}))
}

pub(super) fn remove_certificates(world: &mut World, input: &Input) -> Result<Value> {
    let (mut lb, index) = edit_listener(world, &arn(input, "ListenerArn", LISTENER)?)?;
    let arn = read_certificate(input)?.ok_or_else(|| input.missing("Certificates"))?;
    input.finish()?;
    let listener = &mut lb.listeners[index];
    let only_default = !listener.certificates.remove(&arn) && listener.default_certificate == Some(arn);
    ensure!(!only_default, "OperationNotPermitted", "the default certificate cannot be removed");
    commit(world, lb)?;
    Ok(json!({}))
}

fn shown(lb: &LoadBalancer, listener: &Listener) -> Value {
    json!({
        "ListenerArn": listener.arn,
        "LoadBalancerArn": lb.arn,
        "Port": listener.port,
        "Protocol": listener.protocol.as_str(),
        "SslPolicy": listener.ssl_policy,
        "AlpnPolicy": listener.alpn_policy.as_ref().map(|policy| [policy]),
        "Certificates": listener.default_certificate.as_ref().map(|arn| json!([{"CertificateArn": arn}])),
        "MutualAuthentication": (listener.protocol == Protocol::Https).then(|| mutual_tls::shown(&listener.mutual_tls)),
        "DefaultActions": actions::shown(listener.default_authentication.as_ref(), &listener.default_action, None),
    })
}
