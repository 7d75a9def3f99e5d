//! A stand-in for a recursive DNS resolver, over UDP. Its answers may not be cached.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use tokio::net::UdpSocket;
use tokio::task::JoinSet;

use crate::process::lock;

const HEADER_LENGTH: usize = 12;
const A: u16 = 1;
const CNAME: u16 = 5;
const AAAA: u16 = 28;
const CLASS_IN: u16 = 1;
/// A response, with recursion desired and available.
const RESPONSE: u16 = 0x8180;
const NO_ERROR: u16 = 0;
const SERVFAIL: u16 = 2;
const NXDOMAIN: u16 = 3;
const LONGEST_CHAIN: usize = 8;

pub struct Dns {
    address: SocketAddr,
    zone: Arc<Mutex<Zone>>,
    _task: JoinSet<()>,
}

#[derive(Default)]
struct Zone {
    entries: BTreeMap<String, Entry>,
    asked: Vec<String>,
}

enum Entry {
    Addresses(Vec<IpAddr>),
    Alias(String),
    Failure,
}

impl Dns {
    /// At first, every name is NXDOMAIN.
    pub async fn start() -> Self {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("no loopback port is free");
        let address = socket.local_addr().expect("it is bound");
        let zone = Arc::new(Mutex::new(Zone::default()));
        let (shared, mut task) = (zone.clone(), JoinSet::new());
        task.spawn(async move {
            let mut buffer = [0; 1500];
            loop {
                let Ok((length, client)) = socket.recv_from(&mut buffer).await else { continue };
                let reply = lock(&shared).reply(&buffer[..length]);
                if let Some(reply) = reply {
                    socket.send_to(&reply, client).await.ok();
                }
            }
        });
        Self { address, zone, _task: task }
    }

    /// The value for `--move-dns-resolver`.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A or AAAA records.
    pub fn set_a(&self, name: &str, addresses: &[impl Copy + Into<IpAddr>]) {
        self.set(name, Entry::Addresses(addresses.iter().map(|&address| address.into()).collect()));
    }

    /// As on a real resolver, a query for an address ends in NXDOMAIN unless the target has an entry too.
    pub fn set_cname(&self, name: &str, target: &str) {
        self.set(name, Entry::Alias(canonical(target)));
    }

    /// Answers SERVFAIL for this name.
    pub fn set_failing(&self, name: &str) {
        self.set(name, Entry::Failure);
    }

    pub fn remove(&self, name: &str) {
        lock(&self.zone).entries.remove(&canonical(name));
    }

    /// The name in each query so far.
    pub fn asked(&self) -> Vec<String> {
        lock(&self.zone).asked.clone()
    }

    fn set(&self, name: &str, entry: Entry) {
        lock(&self.zone).entries.insert(canonical(name), entry);
    }
}

impl Zone {
    /// `None` for a malformed query.
    fn reply(&mut self, query: &[u8]) -> Option<Vec<u8>> {
        let (name, rest) = decode_name(query.get(HEADER_LENGTH..)?)?;
        let [high, low, _, _] = *rest.first_chunk()?;
        let question = &query[HEADER_LENGTH..query.len() - rest.len() + 4];
        let (code, answers) = self.look_up(&name, u16::from_be_bytes([high, low]));
        self.asked.push(name);
        let header = [RESPONSE | code, 1, answers.len() as u16, 0, 0].map(u16::to_be_bytes).concat();
        Some([&query[..2], &header, question, &answers.concat()].concat())
    }

    fn look_up<'a>(&'a self, mut name: &'a str, wanted: u16) -> (u16, Vec<Vec<u8>>) {
        let mut answers = Vec::new();
        for _ in 0..LONGEST_CHAIN {
            match self.entries.get(name) {
                None => return (NXDOMAIN, answers),
                Some(Entry::Failure) => break,
                Some(Entry::Addresses(addresses)) => {
                    answers.extend(addresses.iter().filter_map(|address| match (address, wanted) {
                        (IpAddr::V4(address), A) => Some(record(name, A, &address.octets())),
                        (IpAddr::V6(address), AAAA) => Some(record(name, AAAA, &address.octets())),
                        _ => None,
                    }));
                    return (NO_ERROR, answers);
                }
                Some(Entry::Alias(target)) => {
                    answers.push(record(name, CNAME, &encode_name(target)));
                    if wanted == CNAME {
                        return (NO_ERROR, answers);
                    }
                    name = target;
                }
            }
        }
        (SERVFAIL, Vec::new())
    }
}

fn canonical(name: &str) -> String {
    name.trim_end_matches('.').to_ascii_lowercase()
}

fn record(name: &str, kind: u16, data: &[u8]) -> Vec<u8> {
    // The two zeros are the time to live.
    let fields = [kind, CLASS_IN, 0, 0, data.len() as u16].map(u16::to_be_bytes).concat();
    [&encode_name(name), &fields, data].concat()
}

fn encode_name(name: &str) -> Vec<u8> {
    name.split('.').chain([""]).flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes())).collect()
}

/// The name, and what follows it.
fn decode_name(mut bytes: &[u8]) -> Option<(String, &[u8])> {
    let mut labels = Vec::new();
    loop {
        let (length, rest) = bytes.split_first()?;
        let (label, rest) = rest.split_at_checked(usize::from(*length))?;
        if label.is_empty() {
            return Some((canonical(&labels.join(".")), rest));
        }
        labels.push(std::str::from_utf8(label).ok()?);
        bytes = rest;
    }
}
