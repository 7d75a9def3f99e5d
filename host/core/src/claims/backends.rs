//! Reads what an Ingress and its Services ask of their target groups.

use std::collections::BTreeSet;

use super::Problem;
use super::ingress::Reader;
use crate::annotations::table::backends::*;
use crate::annotations::{self, Values, table};
use crate::model::target_attribute::{self as attribute, is_sticky, value};
use crate::model::{
    BackendSettings, Config, Destination, HealthCheckSettings, IngressBackend, ObjectName, Pairs, PlacementSpec,
    Protocol, ProtocolVersion, Snapshot, TargetMode, TargetType,
};
use crate::text::list;

impl Reader<'_> {
    /// What holds for one of its Services, of the annotations that may stand on a Service. `values` are the
    /// claim's own. The warnings are about the Service alone, and [`Self::backends`] reports them.
    pub(super) fn backend_values(&self, values: &Values, service: &str) -> Result<Values, String> {
        let name = ObjectName::new(&self.name.namespace, service);
        let Some(service) = self.snapshot.cluster.services.get(&name) else { return Ok(values.of_backends()) };
        let about = |message: String| format!("Service {name}: {message}");
        let own = annotations::read_backend(&service.annotations).map_err(about)?;
        let mut values = self.layers.around_service(values, own);
        values.warnings = std::mem::take(&mut values.warnings).into_iter().map(about).collect();
        Ok(values)
    }

    /// For a configuration that has its ports and routes.
    pub(super) fn backends(
        &self,
        values: &Values,
        config: &mut Config,
        warnings: &mut Vec<String>,
    ) -> Result<(), String> {
        config.backend_settings = self.settings(values);
        for service in config.backends().map(|backend| backend.service.clone()).collect::<BTreeSet<_>>() {
            let name = ObjectName::new(&self.name.namespace, &service);
            let mut values = self.backend_values(values, &service)?;
            warnings.append(&mut values.warnings);
            let settings = self.settings(&values);
            let checked =
                check(&settings, config).and_then(|()| self.check_against(&name, &settings, config, warnings));
            checked.map_err(|fault| format!("for Service {name}, {fault}"))?;
            if !self.snapshot.cluster.services.contains_key(&name) {
                config.missing_services.insert(service);
            } else if settings != config.backend_settings {
                config.service_settings.insert(service, settings);
            }
        }
        check_splits(config)
    }

    /// In `nodes` mode the one backend is the proxy, which all claims share and the flags describe.
    pub(super) fn check_proxied(&self, values: &Values, warnings: &mut Vec<String>) -> Result<(), String> {
        let settings = self.settings(values);
        if (settings.protocol, settings.protocol_version) != Default::default() {
            return Err(format!(
                "{PROTOCOL} and {PROTOCOL_VERSION} ask for {} with {}, but in nodes mode requests go to the proxy in \
                 plain HTTP/1.1; remove them, and tell the proxy how to reach the Service",
                settings.protocol, settings.protocol_version
            ));
        }
        let idle = |values: &Values| {
            let stated = table::backends::ROWS.iter().map(|row| row.name).filter(|name| values.has_row(name));
            let stated: Vec<_> = stated.collect();
            (!stated.is_empty())
                .then(|| format!("no effect in nodes mode, where every request goes to the proxy: {}", list(stated)))
        };
        warnings.extend(idle(values));
        let paths = self.object.rules.iter().flat_map(|rule| &rule.paths);
        let services = paths.map(|path| &path.backend).chain(&self.object.default_backend).filter_map(|to| match to {
            IngressBackend::Service(to) => Some(ObjectName::new(&self.name.namespace, &to.service)),
            IngressBackend::Unusable(_) => None,
        });
        for name in services.collect::<BTreeSet<_>>() {
            let Some(service) = self.snapshot.cluster.services.get(&name) else { continue };
            let remark = annotations::read_backend(&service.annotations).map_or_else(Some, |own| idle(&own));
            warnings.extend(remark.map(|remark| format!("Service {name}: {remark}")));
        }
        Ok(())
    }

    fn settings(&self, values: &Values) -> BackendSettings {
        settings(self.snapshot.options.target_mode, values)
    }

    /// What depends on the Service's ports. A backend that cannot be served at all is the build stage's to report.
    fn check_against(
        &self,
        name: &ObjectName,
        settings: &BackendSettings,
        config: &Config,
        warnings: &mut Vec<String>,
    ) -> Result<(), String> {
        let Some(service) = self.snapshot.cluster.services.get(name) else { return Ok(()) };
        let used = config.backends().filter(|to| to.service == name.name).filter_map(|to| service.port(&to.port));
        let mut to_pods = false;
        for port in used {
            // A manifest has no NodePorts yet.
            let has_node_port = port.node_port.is_some() || service.service_type == "NodePort";
            let by_service = if has_node_port { TargetType::Instance } else { TargetType::Ip };
            let is_ip = settings.target_type.unwrap_or(by_service) == TargetType::Ip;
            to_pods |= is_ip;
            let Some(checked) = settings.health_check.port_name() else { continue };
            let checked =
                service.port(checked).ok_or_else(|| format!("{CHECK_PORT} ({checked}) is no TCP port of it"))?;
            if is_ip && checked != port && checked.target_port.parse::<u16>().is_err() {
                return Err(format!(
                    "{CHECK_PORT} ({}) has a named targetPort, and AWS checks every pod on one number; give the number",
                    checked.name
                ));
            }
        }
        if to_pods && !settings.node_labels.is_empty() {
            warnings.push(format!("{NODE_LABELS} has no effect on Service {name}, whose targets are pods"));
        }
        Ok(())
    }
}

/// A route to a missing Service answers 503, so only a working watch may say that one is.
pub(super) fn check_missing(
    snapshot: &Snapshot,
    config: &Config,
    record: Option<&PlacementSpec>,
) -> Result<(), Problem> {
    let known = record.and_then(PlacementSpec::latest).map(|latest| &latest.missing_services);
    let mut new = config.missing_services.iter().filter(|name| known.is_none_or(|known| !known.contains(*name)));
    new.next().filter(|_| snapshot.cluster.may_lack_services).map_or(Ok(()), |name| {
        let message = format!("Service {name} has not been seen, and the watch of Services is broken");
        Err(Problem::new("WaitingForServices", message))
    })
}

pub(super) fn settings(mode: TargetMode, values: &Values) -> BackendSettings {
    let by_mode = match mode {
        TargetMode::Ip => Some(TargetType::Ip),
        TargetMode::Instance => Some(TargetType::Instance),
        TargetMode::Auto | TargetMode::Nodes => None,
    };
    let map = |name| values.entries(name).map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    BackendSettings {
        target_type: values.get(TARGET_TYPE).or(by_mode),
        node_labels: map(NODE_LABELS),
        protocol: values.get(PROTOCOL).unwrap_or_default(),
        protocol_version: values.get(PROTOCOL_VERSION).unwrap_or_default(),
        health_check: HealthCheckSettings {
            protocol: values.get(CHECK_PROTOCOL),
            port: values.get(CHECK_PORT),
            path: values.get(CHECK_PATH),
            interval_seconds: values.get(CHECK_INTERVAL),
            timeout_seconds: values.get(CHECK_TIMEOUT),
            healthy_threshold: values.get(HEALTHY_THRESHOLD),
            unhealthy_threshold: values.get(UNHEALTHY_THRESHOLD),
            success_codes: values.get(SUCCESS_CODES),
        },
        attributes: map(ATTRIBUTES),
    }
}

/// AWS keeps a client on one target only if it also keeps it on one target group.
fn check_splits(config: &Config) -> Result<(), String> {
    let splits = config.destinations().filter_map(|to| match to {
        Destination::Split { split } if split.stickiness_seconds.is_none() => Some(split),
        _ => None,
    });
    let weighted = splits.filter(|split| split.services.len() + split.target_groups.len() > 1);
    let mut services = weighted.flat_map(|split| &split.services).map(|share| &share.to.service);
    match services.find(|service| is_sticky(&config.settings_of(service).attributes)) {
        Some(service) => Err(format!(
            "Service {service} has {}=true, so an action that weighs it against others needs \
             targetGroupStickinessConfig",
            attribute::STICKY
        )),
        None => Ok(()),
    }
}

/// What AWS would refuse, though each value is good alone.
fn check(settings: &BackendSettings, config: &Config) -> Result<(), String> {
    let (check, version) = (settings.health_check(), settings.protocol_version);
    if check.timeout_seconds >= check.interval_seconds {
        return Err(format!(
            "{CHECK_TIMEOUT} ({}) must be below {CHECK_INTERVAL} ({})",
            check.timeout_seconds, check.interval_seconds
        ));
    }
    let (low, high) = if version == ProtocolVersion::Grpc { (0, 99) } else { (200, 499) };
    if !check
        .success_codes
        .split([',', '-'])
        .all(|code| code.parse().is_ok_and(|code: u16| (low..=high).contains(&code)))
    {
        let codes = crate::text::line(&check.success_codes, 64);
        return Err(format!(
            "{SUCCESS_CODES} ({codes}) must be from {low} to {high} with {PROTOCOL_VERSION} {version}"
        ));
    }
    if version != ProtocolVersion::Http1 && config.ports.iter().all(|port| port.protocol == Protocol::Http) {
        return Err(format!("{PROTOCOL_VERSION} {version} needs an HTTPS listener; add one to listen-ports"));
    }
    check_attributes(&settings.attributes).map_err(|fault| format!("{ATTRIBUTES}: {fault}"))
}

fn check_attributes(all: &Pairs) -> Result<(), String> {
    use attribute::{ALGORITHM, ANOMALY_MITIGATION, COOKIE_NAME, CROSS_ZONE, SLOW_START, STICKINESS_TYPE, STICKY};
    let (algorithm, sticky) = (value(all, ALGORITHM), is_sticky(all));
    let is_random = algorithm == "weighted_random";
    let clashes = [
        (value(all, SLOW_START) != "0" && algorithm != "round_robin", SLOW_START, ALGORITHM),
        (value(all, ANOMALY_MITIGATION) == "on" && !is_random, ANOMALY_MITIGATION, ALGORITHM),
        (sticky && is_random, STICKY, ALGORITHM),
        (sticky && value(all, CROSS_ZONE) == "false", STICKY, CROSS_ZONE),
    ];
    if let Some((_, one, other)) = clashes.into_iter().find(|(clash, ..)| *clash) {
        return Err(format!("{one}={} does not go with {other}={}", value(all, one), value(all, other)));
    }
    if sticky && value(all, STICKINESS_TYPE) == "app_cookie" && value(all, COOKIE_NAME).is_empty() {
        return Err(format!("{STICKINESS_TYPE}=app_cookie needs {COOKIE_NAME}"));
    }
    check_thresholds(all)
}

pub(super) fn check_thresholds(all: &Pairs) -> Result<(), String> {
    let thresholds =
        [(attribute::DNS_COUNT, attribute::ROUTING_COUNT), (attribute::DNS_PERCENT, attribute::ROUTING_PERCENT)];
    let number = |key: &str| all.get(key)?.parse::<u32>().ok();
    let is_below = |(dns, routing): &(&str, &str)| number(dns).zip(number(routing)).is_some_and(|(a, b)| a < b);
    thresholds.into_iter().find(is_below).map_or(Ok(()), |(dns, routing)| Err(format!("{dns} is below {routing}")))
}
