//! Reads the listeners of a Service, and what each asks of its target groups.

use std::collections::{BTreeMap, BTreeSet};

use super::backends::{self, check_thresholds};
use super::service::Reader;
use crate::annotations::table::backends::{ATTRIBUTES, CHECK_PORT, NODE_LABELS, PROTOCOL, TARGET_TYPE};
use crate::annotations::table::services::*;
use crate::annotations::{Values, Weights};
use crate::model::target_attribute::{
    END_WHEN_UNHEALTHY, PRESERVE_CLIENT, PROXY_PROTOCOL, STICKY, UNHEALTHY_DRAINING, is_sticky,
};
use crate::model::{
    BackendSettings, Config, Destination, Pairs, Port, Protocol, Relay, ServicePort, ServiceRef, Share, TargetType,
};
use crate::text::{quote, some};

/// Far above any quota, it keeps a Placement small.
const MAX_PORTS: usize = 200;

impl<'a> Reader<'a> {
    /// For a configuration that has its certificates. `own` are the values that the Service itself states.
    pub(super) fn relays(
        &self,
        values: &Values,
        own: &Values,
        config: &mut Config,
        warnings: &mut Vec<String>,
    ) -> Result<(), String> {
        let secure = self.secure_ports(values, config)?;
        for (number, ports) in self.by_number()? {
            let protocol = match (&ports[..], self.service.port(&number.to_string()), secure.contains(&number)) {
                ([_], None, _) => Protocol::Udp,
                ([_], _, false) => Protocol::Tcp,
                ([_], _, true) => Protocol::Tls,
                (_, _, false) if !values.is(JOIN_PORTS, "false") => Protocol::TcpUdp,
                (_, _, false) => return Err(format!("port {number} has both TCP and UDP, but {JOIN_PORTS} is false")),
                (_, _, true) => {
                    return Err(format!(
                        "port {number} has UDP too, so it cannot end TLS; leave it out of {TLS_PORTS}"
                    ));
                }
            };
            let listener = Port { port: number, protocol };
            let relay = self.relay(values, own, listener, &ports, warnings);
            config.relays.push(relay.map_err(|fault| format!("for port {number}, {fault}"))?);
            config.ports.push(listener);
        }
        if config.ports.iter().all(|port| !port.protocol.is_secure()) {
            config.named_certificates.clear();
        }
        warnings.extend(idle(own, config));
        Ok(())
    }

    /// Its ports under each number: one, or a TCP and a UDP one.
    fn by_number(&self) -> Result<BTreeMap<u16, Vec<&'a ServicePort>>, String> {
        let mut all: BTreeMap<u16, Vec<&ServicePort>> = BTreeMap::new();
        for of_protocol in [&self.service.ports, &self.service.udp_ports] {
            let mut seen = BTreeSet::new();
            for port in of_protocol {
                if !seen.insert(port.port) {
                    return Err(format!("spec.ports has port {} twice", port.port));
                }
                all.entry(port.port).or_default().push(port);
            }
        }
        match all.len() {
            _ if self.front.has_sctp => Err("spec.ports has an SCTP port, and AWS has no listener for that".to_owned()),
            0 => Err("spec.ports is empty, so there is nothing to serve".to_owned()),
            1..=MAX_PORTS => Ok(all),
            _ => Err(format!("spec.ports has more than {MAX_PORTS} ports; split the Service")),
        }
    }

    fn secure_ports(&self, values: &Values, config: &Config) -> Result<BTreeSet<u16>, String> {
        let Self { service, .. } = self;
        if config.named_certificates.is_empty() {
            return Ok(BTreeSet::new());
        }
        if !values.has(TLS_PORTS) || values.items(TLS_PORTS).any(|item| item == "*") {
            return Ok(service.ports.iter().map(|port| port.port).collect());
        }
        let number = |item: &str| match service.port(item) {
            Some(port) => Ok(port.port),
            None => Err(format!("{TLS_PORTS}: {} is not one of its TCP ports", quote(item))),
        };
        values.items(TLS_PORTS).map(number).collect()
    }

    fn relay(
        &self,
        values: &Values,
        own: &Values,
        listener: Port,
        ports: &[&ServicePort],
        warnings: &mut Vec<String>,
    ) -> Result<Relay, String> {
        let mut stated = backends::settings(self.snapshot.options.target_mode, values);
        if own.is(TYPE, "nlb-ip") && !own.has(TARGET_TYPE) && !self.layers.imposes(TARGET_TYPE) {
            stated.target_type = Some(TargetType::Ip);
        }
        stated.protocol = match listener.protocol {
            Protocol::Tls if !values.is(PROTOCOL, "ssl") => Protocol::Tcp,
            protocol => protocol,
        };
        stated.attributes = self.attributes(values, listener.port);
        let has_node_ports = ports.iter().all(|port| port.node_port.is_some());
        let by_ports = if has_node_ports { TargetType::Instance } else { TargetType::Ip };
        let settings = BackendSettings { target_type: stated.target_type.or(Some(by_ports)), ..stated.clone() };
        self.check_targets(&settings, ports)?;
        self.check_health(&settings, ports, warnings)?;
        check_attributes(&settings.attributes, listener.protocol).map_err(|fault| format!("{ATTRIBUTES}: {fault}"))?;

        let to = ServiceRef { service: self.name.name.to_string(), port: listener.port.to_string() };
        let mut relay = Relay::new(listener.port, to.clone(), settings);
        relay.alpn = values.get(ALPN).filter(|policy: &String| listener.protocol.is_secure() && policy != "None");
        if let Some(weights) = values.json(&format!("{ACTIONS}:{}", member(listener))) {
            weigh(&mut relay, to, weights, listener, &stated)?;
        }
        Ok(relay)
    }

    /// What the operator imposes comes last, so that no other key goes round it.
    fn attributes(&self, values: &Values, port: u16) -> Pairs {
        let map = |name: &str| -> Pairs { values.entries(name).map(|(key, it)| (key.into(), it.into())).collect() };
        let mut all = Pairs::new();
        for imposed in [false, true] {
            let is_due = |name: &str| self.layers.imposes(name) == imposed;
            let entries = |name: &str| {
                let mut entries = map(name);
                entries.retain(|key, _| is_due(&format!("{name}:{key}")));
                entries
            };
            all.extend(entries(ATTRIBUTES));
            let is_listed = values.items(PROXY_PORTS).any(|item| item == port.to_string());
            if values.has(PROXY_PORTS) && is_due(PROXY_PORTS) {
                all.remove(PROXY_PROTOCOL);
            }
            if (is_listed && is_due(PROXY_PORTS)) || (values.has(PROXY) && is_due(PROXY)) {
                all.insert(PROXY_PROTOCOL.to_owned(), "true".to_owned());
            }
            all.extend(entries(&format!("{PORT_ATTRIBUTES}:{port}")));
        }
        all
    }

    /// A TCP_UDP target group sends both to one port.
    fn check_targets(&self, settings: &BackendSettings, ports: &[&ServicePort]) -> Result<(), String> {
        let number = |port: &ServicePort| port.target_port.parse::<u16>().ok();
        match (settings.target_type, ports) {
            (Some(TargetType::Instance), _) if ports.iter().any(|port| port.node_port.is_none()) => {
                Err("there is no nodePort; allocate one, or set nlb-target-type to ip".to_owned())
            }
            (Some(TargetType::Instance), [tcp, udp]) if tcp.node_port != udp.node_port => {
                Err("TCP and UDP need the same nodePort".to_owned())
            }
            (Some(TargetType::Ip), [tcp, udp]) if number(tcp).zip(number(udp)).is_some_and(|(a, b)| a != b) => {
                Err("TCP and UDP need the same targetPort".to_owned())
            }
            _ => Ok(()),
        }
    }

    fn check_health(
        &self,
        settings: &BackendSettings,
        ports: &[&ServicePort],
        warnings: &mut Vec<String>,
    ) -> Result<(), String> {
        let to_nodes = settings.target_type == Some(TargetType::Instance);
        let sends_header = settings.attributes.get(PROXY_PROTOCOL).is_some_and(|value| value == "true");
        let check = settings.health_check_of(self.service, settings.target_type.unwrap_or(TargetType::Ip));
        if check.timeout_seconds > check.interval_seconds {
            return Err(format!(
                "healthcheck-timeout ({}) must not be above healthcheck-interval ({})",
                check.timeout_seconds, check.interval_seconds
            ));
        }
        let is_code = |code: &str| code.parse().is_ok_and(|code: u16| (200..=599).contains(&code));
        if check.protocol.is_http() && !check.success_codes.split([',', '-']).all(is_code) {
            return Err(format!("healthcheck-success-codes ({}) must be from 200 to 599", quote(&check.success_codes)));
        }
        if let Some(name) = settings.health_check.port_name() {
            let checked =
                self.service.port(name).ok_or_else(|| format!("{CHECK_PORT} ({name}) is no TCP port of it"))?;
            if !to_nodes && !ports.contains(&checked) && checked.target_port.parse::<u16>().is_err() {
                return Err(format!(
                    "{CHECK_PORT} ({name}) has a named targetPort, and AWS checks every pod on one number; give the number"
                ));
            }
        }
        let warning = format!(
            "health checks carry the PROXY header too, which kube-proxy does not take on healthCheckNodePort; use ip \
             targets, or set {CHECK_PORT} and healthcheck-protocol"
        );
        let local = self.service.local_check_port().filter(|_| to_nodes && settings.protocol != Protocol::Udp);
        if local.is_some_and(|port| check.port == port.to_string()) && check.protocol.is_http() && sends_header {
            warnings.extend((!warnings.contains(&warning)).then_some(warning));
        }
        Ok(())
    }
}

/// As the keys of annotations spell a listener.
fn member(listener: Port) -> String {
    format!("{}-{}", listener.protocol, listener.port)
}

/// `stated` leaves the target type of each other Service to that Service.
fn weigh(
    relay: &mut Relay,
    own: ServiceRef,
    weights: Weights,
    listener: Port,
    stated: &BackendSettings,
) -> Result<(), String> {
    let Weights { own: weight, others: mut split, decrypt } = weights;
    if split.stickiness_seconds.is_some() && listener.protocol.is_secure() {
        return Err("a TLS listener cannot have targetGroupStickinessConfig".to_owned());
    }
    let decrypts = stated.protocol == Protocol::Tcp;
    if let Some((name, _)) = decrypt.iter().find(|(_, wanted)| listener.protocol.is_secure() && **wanted != decrypts) {
        return Err(format!(
            "decrypt for {name} goes against {PROTOCOL}, and one listener cannot send both TCP and TLS"
        ));
    }
    let others = split.services.iter().map(|share| &share.to.service).filter(|name| **name != own.service);
    relay.service_settings = others.map(|name| (name.clone(), stated.clone())).collect();
    split.services.push(Share { to: own, weight });
    split.services.sort();
    split.target_groups.sort();
    relay.to = Destination::Split { split };
    Ok(())
}

/// What AWS would refuse, though each value is good alone.
fn check_attributes(all: &Pairs, listener: Protocol) -> Result<(), String> {
    let is = |key: &str, value: &str| all.get(key).is_some_and(|own| own == value);
    let (udp, drains) = (listener.carries_udp(), all.get(UNHEALTHY_DRAINING).is_some_and(|value| value != "0"));
    let faults = [
        (udp && is(PRESERVE_CLIENT, "false"), format!("{PRESERVE_CLIENT} cannot be false with UDP")),
        (udp && is(END_WHEN_UNHEALTHY, "true"), format!("{END_WHEN_UNHEALTHY} cannot be true with UDP")),
        (is_sticky(all) && listener.is_secure(), format!("{STICKY} cannot be true behind a TLS listener")),
        (
            drains && !udp && !is(END_WHEN_UNHEALTHY, "false"),
            format!("{UNHEALTHY_DRAINING} needs {END_WHEN_UNHEALTHY}=false"),
        ),
    ];
    faults.into_iter().find(|(holds, _)| *holds).map_or_else(|| check_thresholds(all), |(_, fault)| Err(fault))
}

/// A warning for each thing that the Service states and none of its ports has a use for.
fn idle(own: &Values, config: &Config) -> Vec<String> {
    let mut warnings = Vec::new();
    let is_plain = config.ports.iter().all(|port| !port.protocol.is_secure());
    let of_tls = [(TLS_PORTS, own.has(TLS_PORTS)), (ALPN, own.has(ALPN) && !own.is(ALPN, "None"))];
    let of_tls = of_tls.into_iter().filter(|(_, stated)| *stated && is_plain);
    warnings.extend(of_tls.map(|(name, _)| format!("{name} has no effect, since no port ends TLS; set ssl-cert")));
    let to_pods = config.relays.iter().any(|relay| relay.settings.target_type == Some(TargetType::Ip));
    if to_pods && own.has_row(NODE_LABELS) {
        warnings.push(format!("{NODE_LABELS} has no effect where the targets are pods"));
    }
    let numbers: Vec<String> = config.ports.iter().map(|port| port.port.to_string()).collect();
    let listeners: Vec<String> = config.ports.iter().map(|port| member(*port)).collect();
    let members = |name: &str| own.entries(name).filter_map(|(entry, _)| entry.split(':').next()).collect();
    let named: [(&str, BTreeSet<&str>, &[String]); 3] = [
        (PROXY_PORTS, own.items(PROXY_PORTS).collect(), &numbers),
        (ATTRIBUTES, members(PORT_ATTRIBUTES), &numbers),
        ("actions", members(ACTIONS), &listeners),
    ];
    for (name, stated, known) in named {
        let absent: Vec<_> = stated.into_iter().filter(|it| known.iter().all(|own| own != it)).map(quote).collect();
        warnings.extend((!absent.is_empty()).then(|| format!("{name}: it does not listen on {}", some(absent))));
    }
    warnings
}
