//! Gives a claim the certificates that have been imported from its Secrets.

use std::collections::BTreeSet;

use super::Problem;
use super::ingress::{Reader, host};
use crate::model::{Config, ImportedCertificate, ObjectName, PlacementSpec, TlsSecret, certifies};

/// Far above what a load balancer can present, it bounds the reads that one Ingress can cause.
const MAX_SECRETS: usize = 100;
const MAX_NAME_LENGTH: usize = 253;

impl Reader<'_> {
    pub(super) fn take_imports(&self, config: &mut Config) -> Result<(), Problem> {
        let named = &self.object.tls_secrets;
        if !self.snapshot.options.import_tls_secrets || named.is_empty() {
            return Ok(());
        }
        if named.len() > MAX_SECRETS || named.keys().any(|name| name.len() > MAX_NAME_LENGTH) {
            let message =
                format!("spec.tls may name {MAX_SECRETS} Secrets, each by at most {MAX_NAME_LENGTH} characters");
            return Err(Problem::new("Invalid", message));
        }
        // With no record to say which imports it has, it would seem to have none.
        if let (Some(_), Err(why)) =
            (self.record.and_then(PlacementSpec::found_at), self.snapshot.inventory.imports.get())
        {
            return Err(Problem::new(
                "WaitingForCertificate",
                format!("its imported certificates cannot be listed: {why}"),
            ));
        }
        for (name, listed) in named {
            let mut hosts: BTreeSet<String> = listed.iter().filter_map(|name| host(Some(name))).collect();
            if hosts.is_empty() {
                hosts.extend(self.object.rules.iter().filter_map(|rule| host(rule.host.as_deref())));
            }
            config.tls_secrets.push(TlsSecret { name: name.clone(), hosts });
        }
        config.imported_certificates = self.imported(&config.tls_secrets);
        Ok(())
    }

    /// What it has stays until something else can take its place, also where it now names another Secret.
    fn imported(&self, secrets: &[TlsSecret]) -> Vec<ImportedCertificate> {
        let earlier = self.record.and_then(PlacementSpec::latest).map_or(&[][..], |old| &old.imported_certificates);
        let own = secrets.iter().filter_map(|secret| {
            let current = self.catalogue.imports.current(&ObjectName::new(&self.name.namespace, &secret.name));
            let kept = || earlier.iter().find(|old| old.secret == secret.name).cloned();
            current.map(ImportedCertificate::from).or_else(kept).filter(|found| secret.is_served_by(&found.names))
        });
        let mut all: Vec<ImportedCertificate> = own.collect();
        for old in earlier {
            let is_bare = |host: &String| !all.iter().any(|new| certifies(&new.names, host));
            let is_needed = |secret: &TlsSecret| match secret.hosts.is_empty() {
                true => all.is_empty(),
                false => secret.hosts.iter().any(|host| certifies(&old.names, host) && is_bare(host)),
            };
            if secrets.iter().any(is_needed) && all.iter().all(|new| new.arn != old.arn) {
                all.push(old.clone());
            }
        }
        all
    }
}
