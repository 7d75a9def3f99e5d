//! What users ask for, in terms that share nothing with Berth's model.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use fastrand::Rng;

use crate::kubernetes::Key;
use crate::setting::{DOMAIN, Setting, one_in, pick};

pub const NAMESPACES: [&str; 2] = ["shop", "blog"];
/// The Service that the Ingresses of a namespace have in common.
pub const COMMON: &str = "common";

/// The name of an Ingress or a Service. Each has hosts and paths that no other ever asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub namespace: &'static str,
    pub name: &'static str,
    /// For a Service, the first of its two ports.
    pub port: Option<u16>,
}

pub const SLOTS: [Slot; 7] = [
    Slot { namespace: "shop", name: "front", port: None },
    Slot { namespace: "shop", name: "cart", port: None },
    Slot { namespace: "blog", name: "front", port: None },
    Slot { namespace: "shop", name: "db", port: Some(5000) },
    Slot { namespace: "shop", name: "admin", port: None },
    Slot { namespace: "blog", name: "feed", port: None },
    Slot { namespace: "blog", name: "queue", port: Some(6000) },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    Root,
    Api,
    UnderApi,
    Wildcard,
    /// On the host that a namespace's Ingresses share.
    Shared,
}

impl Route {
    pub const ALL: [Self; 5] = [Self::Root, Self::Api, Self::UnderApi, Self::Wildcard, Self::Shared];

    /// The route that gets its requests when it is absent.
    fn parent(self) -> Option<Self> {
        match self {
            Self::UnderApi => Some(Self::Api),
            Self::Api => Some(Self::Root),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Vpc,
    Office,
    Internet,
}

impl Place {
    pub fn address(self) -> Ipv4Addr {
        match self {
            Self::Vpc => Ipv4Addr::new(10, 0, 0, 10),
            Self::Office => Ipv4Addr::new(198, 51, 100, 7),
            Self::Internet => Ipv4Addr::new(203, 0, 113, 10),
        }
    }

    pub fn range(self) -> &'static str {
        match self {
            Self::Vpc => "10.0.0.0/16",
            Self::Office => "198.51.100.0/24",
            Self::Internet => "0.0.0.0/0",
        }
    }
}

/// A request, or a connection to a Service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Visit {
    pub route: Route,
    pub port: u16,
    pub from: Place,
    pub signed_in: bool,
}

impl Slot {
    pub fn key(self) -> Key {
        Key::new(if self.port.is_some() { "services" } else { "ingresses" }, self.namespace, self.name)
    }

    pub fn placement(self) -> Key {
        let kind = if self.port.is_some() { "service" } else { "ingress" };
        Key::new("placements", self.namespace, &format!("{}.{kind}.berth", self.name))
    }

    pub fn ports(self) -> [u16; 2] {
        self.port.map_or([80, 443], |first| [first, first + 1])
    }

    pub fn host(self, route: Route) -> String {
        let Self { namespace, name, .. } = self;
        match route {
            Route::Shared => format!("www.{namespace}.{DOMAIN}"),
            Route::Wildcard => format!("*.{name}.{namespace}.{DOMAIN}"),
            _ => format!("{name}.{namespace}.{DOMAIN}"),
        }
    }

    pub fn path(self, route: Route) -> String {
        match route {
            Route::Api => "/api".to_owned(),
            Route::UnderApi => "/api/v2".to_owned(),
            Route::Shared if self.name != "front" => format!("/{}", self.name),
            _ => "/".to_owned(),
        }
    }

    /// The name of the Service behind a route. A Service is its own backend, at one of two target ports.
    pub fn backend(self, index: u16) -> String {
        match index {
            _ if self.port.is_some() => self.name.to_owned(),
            0 | 1 => format!("{}-{index}", self.name),
            _ => COMMON.to_owned(),
        }
    }
}

/// One version of a claim's manifest.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    /// Each with the index of its backend.
    pub routes: BTreeMap<Route, u16>,
    pub ports: BTreeSet<u16>,
    pub public: bool,
    /// Empty admits everyone.
    pub sources: BTreeSet<Place>,
    pub login: bool,
    pub web_acl: bool,
    /// Its namespace's or the one for all. Without it, one is discovered.
    pub own_certificate: Option<bool>,
    pub group: Option<&'static str>,
    pub instance_targets: bool,
    /// It sets an attribute and a health check.
    pub tuned: bool,
}

impl Spec {
    /// One open route on the first port.
    pub fn plain(slot: Slot) -> Self {
        Self {
            routes: [(Route::Root, 0)].into(),
            ports: [slot.ports()[0]].into(),
            public: true,
            sources: BTreeSet::new(),
            login: false,
            web_acl: false,
            own_certificate: None,
            group: None,
            instance_targets: false,
            tuned: false,
        }
    }

    pub fn random(slot: Slot, setting: &Setting, dice: &mut Rng) -> Self {
        let mut spec = Self { own_certificate: Some(false), ..Self::plain(slot) };
        spec.ports = [pick(dice, &[slot.ports()[0], slot.ports()[1], slot.ports()[1]])].into();
        (0..dice.usize(..5)).for_each(|_| spec.edit(slot, setting, dice));
        spec
    }

    pub fn edit(&mut self, slot: Slot, setting: &Setting, dice: &mut Rng) {
        let route = if slot.port.is_some() { Route::Root } else { pick(dice, &Route::ALL) };
        // A common backend on the shared host would not tell whose route has answered.
        let backend = dice.u16(..if route == Route::Shared || slot.port.is_some() { 2 } else { 3 });
        match dice.u8(..20) {
            // A host has one DNS record, so a claim that shares one cannot leave without the others.
            0..6 if route == Route::Shared && setting.zoned => {}
            0..6 => drop(self.routes.insert(route, backend)),
            6 | 7 if self.routes.len() > 1 => {
                self.routes.remove(&pick(dice, &Vec::from_iter(self.routes.keys().copied())));
            }
            6..10 => self.ports = pick(dice, &[0..1, 1..2, 0..2]).map(|index| slot.ports()[index]).collect(),
            10 => (self.public, self.group) = (!self.public, None),
            11 | 12 => {
                let sources: [&[Place]; 4] = [&[], &[Place::Vpc], &[Place::Office], &[Place::Vpc, Place::Office]];
                (self.sources, self.group) = (pick(dice, &sources).iter().copied().collect(), None);
            }
            13 => self.login = !self.login,
            14 => (self.web_acl, self.group) = (!self.web_acl, None),
            15 => self.own_certificate = pick(dice, &[None, Some(true), Some(false)]),
            16 | 17 => self.group = pick(dice, &[None, Some("open"), Some("open"), Some("staff")]),
            18 => self.instance_targets = !self.instance_targets,
            _ => self.tuned = !self.tuned && one_in(dice, 2),
        }
        self.make_consistent(slot, setting);
    }

    fn make_consistent(&mut self, slot: Slot, setting: &Setting) {
        // The members of a named group state the same, so that none inherits what it did not ask for.
        if let Some(group) = self.group {
            (self.public, self.web_acl) = (true, group == "staff");
            self.sources = [Place::Vpc, Place::Office].into_iter().filter(|_| group == "staff").collect();
        }
        self.login &= slot.port.is_none() && !setting.proxied;
        self.web_acl &= slot.port.is_none();
        if self.login {
            self.ports.insert(443);
        }
    }

    pub fn backend(&self, route: Route) -> Option<u16> {
        std::iter::successors(Some(route), |route| route.parent()).find_map(|route| self.routes.get(&route).copied())
    }

    /// Whether it lets the visit in, wherever that leads.
    pub fn admits(&self, visit: Visit) -> bool {
        self.ports.contains(&visit.port)
            && (self.public || visit.from == Place::Vpc)
            && (self.sources.is_empty() || self.sources.contains(&visit.from))
            && (!self.login || (visit.signed_in && visit.port == 443))
    }

    pub fn wants(&self, visit: Visit) -> bool {
        self.admits(visit) && self.backend(visit.route).is_some()
    }
}
