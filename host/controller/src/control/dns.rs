//! Looks up the names that a move waits on.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use futures::stream::{self, StreamExt};
use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::NetError;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::{RData, RecordType};
use hickory_resolver::{Resolver, TokioResolver};
use tokio::sync::watch;
use tokio::time::sleep;

type Answers = BTreeMap<String, BTreeSet<String>>;

const AT_ONCE: usize = 8;

/// A load balancer's addresses change, and caches lag. So an answer is all that two rounds in a row have shown.
pub async fn run(
    server: Option<SocketAddr>,
    interval: Duration,
    mut questions: watch::Receiver<BTreeSet<String>>,
    answers: watch::Sender<Answers>,
) {
    let mut last = Answers::new();
    loop {
        let names = questions.borrow_and_update().clone();
        let round = if names.is_empty() { Answers::new() } else { ask(server, &names).await };
        let both = round.iter().filter_map(|(name, leads)| Some((name.clone(), leads | last.get(name)?)));
        super::update(&answers, both.collect());
        last = round;
        if !names.is_empty() {
            sleep(interval).await;
        } else if questions.changed().await.is_err() {
            return;
        }
    }
}

/// Leaves out the names for which there was no clear answer.
async fn ask(server: Option<SocketAddr>, names: &BTreeSet<String>) -> Answers {
    let resolver = match resolver(server) {
        Ok(resolver) => resolver,
        Err(error) => {
            tracing::warn!("cannot check DNS for a move: {error}; set --move-dns-resolver, or --move-dns-check off");
            return Answers::new();
        }
    };
    let lookups: Vec<_> = names.iter().map(|name| leads(resolver.clone(), name.clone())).collect();
    let outcomes: Vec<_> = stream::iter(lookups).buffer_unordered(AT_ONCE).collect().await;
    outcomes.into_iter().flatten().collect()
}

fn resolver(server: Option<SocketAddr>) -> Result<TokioResolver, NetError> {
    let mut builder = match server {
        None => Resolver::builder_tokio()?,
        Some(address) => {
            let mut server = NameServerConfig::udp_and_tcp(address.ip());
            server.connections.iter_mut().for_each(|connection| connection.port = address.port());
            Resolver::builder_with_config(
                ResolverConfig::from_name_servers(vec![server]),
                TokioRuntimeProvider::default(),
            )
        }
    };
    builder.options_mut().use_hosts_file = ResolveHosts::Never;
    builder.build()
}

/// The alias is asked for on its own, because one that leads nowhere shows in no address lookup.
async fn leads(resolver: TokioResolver, name: String) -> Option<(String, BTreeSet<String>)> {
    // A load balancer's DNS name has the capitals of its name.
    let mut leads = BTreeSet::from([name.to_ascii_lowercase()]);
    for kind in [RecordType::CNAME, RecordType::A, RecordType::AAAA] {
        // The final dot keeps the cluster's search domains out of it.
        match resolver.lookup(format!("{name}."), kind).await {
            Ok(found) => leads.extend(found.answers().iter().filter_map(|record| match &record.data {
                RData::A(address) => Some(address.to_string()),
                RData::AAAA(address) => Some(address.to_string()),
                RData::CNAME(alias) => Some(alias.to_ascii().trim_end_matches('.').to_ascii_lowercase()),
                _ => None,
            })),
            Err(error) if error.is_no_records_found() => {}
            Err(error) => {
                tracing::debug!("cannot look up {name}: {error}");
                return None;
            }
        }
    }
    Some((name, leads))
}
