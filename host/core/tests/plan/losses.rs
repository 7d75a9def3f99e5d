//! Ways to lose records, and estates to lose them from.

use std::sync::Arc;

use berth_core::model::*;

use crate::balanced::{A, B, service};
use crate::manifests::*;
use crate::policies::*;
use crate::world::World;

pub type Loss = fn(&mut Records);

pub const ALL: Loss = |records| *records = Records::default();
pub const PLACEMENTS: Loss = |records| records.placements.clear();
pub const LOAD_BALANCERS: Loss = |records| records.load_balancers.clear();
pub const LEDGER: Loss = |records| records.ledger = Ledger::default();
pub const ONE_OF_EACH: Loss = |records| drop((records.placements.pop_last(), records.load_balancers.pop_first()));
pub const LOSSES: [Loss; 5] = [ALL, PLACEMENTS, LOAD_BALANCERS, LEDGER, ONE_OF_EACH];

pub const BARE: &str = "service.beta.kubernetes.io/aws-load-balancer-disable-nlb-sg";
pub const NARROW: &str = "10.0.0.0/8";

impl World {
    pub fn lose(&mut self, loss: Loss) {
        loss(&mut self.snapshot.records);
        self.planner = Default::default();
    }

    pub fn managed(&mut self, at: &LoadBalancerId) -> &mut LoadBalancerRecord {
        Arc::make_mut(self.snapshot.records.load_balancers.get_mut(at).unwrap())
    }

    /// The message of a ManagedLoadBalancer's condition, or nothing.
    pub fn said_of(&self, at: &LoadBalancerId, kind: &str) -> &str {
        let conditions = &self.snapshot.records.load_balancers[at].status.conditions;
        conditions.iter().find(|one| one.kind == kind).map_or("", |one| &one.message)
    }

    pub fn force_delete(&mut self, name: &str) {
        self.snapshot.cluster.ingresses.remove(&object_name(name));
    }

    #[track_caller]
    pub fn assert_restored(&self, before: &str, estate: usize) {
        assert_eq!(self.writes, [], "estate {estate}");
        let after = self.essentials();
        let differing = before.lines().zip(after.lines()).find(|(old, new)| old != new);
        assert_eq!((differing, &self.snapshot.records.ledger.waiting_plan), (None, &None), "estate {estate}");
    }

    /// What has to come back of the records.
    pub fn essentials(&self) -> String {
        let records = &self.snapshot.records;
        let placements = records.placements.values().map(|one| {
            let PlacementSpec { claim, key, load_balancer, accepted, applying, published, leaving, .. } = &one.spec;
            (claim, key, load_balancer, accepted, applying, published, leaving, &one.status.state)
        });
        let load_balancers = records.load_balancers.iter().map(|(id, one)| {
            let LoadBalancerSpec { key, name, arn, overflow, scheme, tags, unattributed, .. } = &one.spec;
            (id, key, name, arn, overflow, scheme, tags, unattributed, &one.status.state)
        });
        format!("{:#?}\n{:#?}", Vec::from_iter(placements), Vec::from_iter(load_balancers))
    }
}

pub const ESTATES: [fn() -> World; 12] = [
    || {
        let mut world = World::new();
        world.limit(Quota::Rules, 2);
        let mut world = world.serving([secure("a"), secure("b"), secure("c"), ingress("d").with(SCHEME, PUBLIC)]);
        world.delete("a");
        world.serving([])
    },
    || {
        let first = member("a").with(SCHEME, PUBLIC).with(CIDRS, NARROW).with(CERTIFICATE, "arn:1");
        let second = member("b").with(CERTIFICATE, "arn:2").with(SSL_POLICY, "ELBSecurityPolicy-TLS13-1-3-2021-06");
        World::new().serving([first, second, member("c")])
    },
    || {
        let redirects = secure("c").with(PORTS, r#"[{"HTTP": 80}, {"HTTPS": 443}]"#);
        let redirects = redirects.with("alb.ingress.kubernetes.io/ssl-redirect", "443");
        let manifests = [bare("a").default_backend(), bare("b").route("*.b.test", "/api"), redirects];
        World::under(together("split")).serving(manifests)
    },
    || {
        let marked = |group: &mut berth_core::policy::RawGroup| {
            (group.tags, group.resource_prefix) = (vec![pair("team", "shop")], Some("shop".to_owned()));
        };
        let policy = together("refuse").imposing(CIDRS, NARROW).each_group("marked", marked);
        World::under(policy).serving([ingress("a"), ingress("b")])
    },
    || World::new().balancing([service(A).ranges(NARROW).tcp(&[80, 81]), service(B).udp(&[53])]),
    || {
        let mut world = World::new();
        world.snapshot.options.target_mode = TargetMode::Nodes;
        world.serving([secure("a"), secure("b")])
    },
    || {
        let mut world = World::under(together("split")).importing();
        world.issue("a/tls", &["a.test"]);
        world.issue("b/tls", &["b.test"]);
        world.serving([ingress("a").secret("tls"), ingress("b").secret("tls")])
    },
    || World::under(by_certificate().imposing(BARE, "true")).balancing([service(A)]),
    // These would be public, had they been placed as they are now.
    || {
        let world = World::new().serving([ingress("c")]).balancing([service(A)]);
        let zalando = ingress("c").with("zalando.org/aws-load-balancer-shared", "true");
        world.serving([zalando]).balancing([service(A).with("type", "nlb")])
    },
    // Edits have used up the room that newcomers leave.
    || {
        let mut world = World::new();
        world.limit(Quota::Rules, 20);
        let grown = (0..18).fold(secure("a"), |manifest, path| manifest.route("a.test", &format!("/{path}")));
        world.serving([secure("a"), secure("b")]).serving([grown])
    },
    // The older Ingress has asked for the route of the younger.
    || {
        let world = World::under(together("split")).serving([ingress("x/a"), ingress("x/b")]);
        world.serving([ingress("x/a").route("b.test", "/")])
    },
    || {
        let world = World::under(together("split")).serving([ingress("a").with(SHARE, "guest")]);
        world.serving([bare("guest").route("a.test", "/guest")])
    },
];
