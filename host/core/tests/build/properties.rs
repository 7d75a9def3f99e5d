//! Seeded properties. `BERTH_SEEDS=100..5000` tries others.

use std::collections::BTreeMap;

use berth_core::build::usage;
use berth_core::model::{Action, Backend, Config, Destination, Jwt, Protection, Protocol, Quota, Settings};
use berth_core::routing::Request;
use berth_core::text::list;
use fastrand::Rng;

use crate::random::{self, Claims, NAMES};
use crate::world::{HTTP, LB, World, backend, claim};

fn seeds(default: u64) -> std::ops::Range<u64> {
    let Ok(given) = std::env::var("BERTH_SEEDS") else { return 0..default };
    let (first, end) = given.split_once("..").expect("BERTH_SEEDS must be FROM..TO");
    first.parse().unwrap()..end.parse().unwrap()
}

fn update(world: &mut World, old: &Claims, new: &Claims) {
    for name in NAMES.into_iter().filter(|name| old.get(name) != new.get(name)) {
        match new.get(name) {
            Some(config) => world.put(name, config.clone()),
            None => world.remove(name),
        }
    }
}

fn used(world: &World, claims: &Claims) -> BTreeMap<Quota, usize> {
    let ids: Vec<_> = claims.keys().map(|name| claim(name)).collect();
    usage(&world.snapshot, &Settings::new(), &ids.iter().zip(claims.values()).collect::<Vec<_>>())
}

/// Leaves no free priority between any two rules.
fn crowd(world: &mut World, first: u16) {
    let found = world.snapshot.inventory.holdings.contains_key(LB).then(|| world.load_balancer());
    for listener in found.into_iter().flat_map(|found| found.listeners.values_mut()) {
        listener.rules = (first..).zip(listener.rules.values().cloned()).collect();
    }
}

#[test]
fn wanted_rules_mean_what_the_specification_says() {
    for seed in seeds(200) {
        let (mut rng, mut claims, mut world) = (Rng::with_seed(seed), Claims::new(), World::new());
        for _ in 0..rng.usize(1..40) {
            random::edit(&mut rng, &mut claims);
        }
        update(&mut world, &Claims::new(), &claims);
        let layout = world.layout();
        for (port, host, path) in random::requests() {
            let answer = match layout.answer(port, &Request::get(host, path)) {
                None => "refused".to_owned(),
                Some((_, Action::Respond(response))) => response.status.to_string(),
                Some((_, action)) => match &layout.target_groups[action.serving().unwrap()].backend {
                    Backend::Service(service, _) => service.to_string(),
                    Backend::Nodes => unreachable!(),
                },
            };
            assert_eq!(answer, random::specified(&claims, port, host, path), "seed {seed}: {host}:{port}{path}");
        }
        let rules: Vec<_> = layout.listeners.values().flat_map(|listener| &listener.rules).collect();
        assert_eq!(used(&world, &claims)[&Quota::Rules], rules.len(), "seed {seed}");
        assert_eq!(used(&world, &claims)[&Quota::TargetGroups], layout.target_groups.len(), "seed {seed}");
        for rule in rules {
            let values = || rule.matcher.hosts.iter().chain(&rule.matcher.paths);
            assert!(values().count() <= 5 && values().flat_map(|value| value.matches('*')).count() <= 5);
        }
    }
}

/// Makes rounds of edits, and after every step compares each request's answer with its old and its wanted one.
/// Returns how many rounds ended waiting for a quota.
fn run_edits(seed: u64, rounds: usize, tight: bool) -> usize {
    let (mut rng, mut claims, mut world) = (Rng::with_seed(seed), Claims::new(), World::new());
    let requests = random::requests();
    let is_served = |answer: &str| answer.contains('/');
    let mut stuck = 0;
    for round in 0..rounds {
        let old = claims.clone();
        for _ in 0..if round == 0 { 15 } else { rng.usize(1..5) } {
            random::edit(&mut rng, &mut claims);
        }
        update(&mut world, &old, &claims);
        if round > 0 && rng.u8(..3) == 0 {
            crowd(&mut world, rng.choice([1, 20_000, 49_900]).unwrap());
        }
        if tight {
            let most = |quota| used(&world, &old)[&quota].max(used(&world, &claims)[&quota]);
            let (rules, target_groups) = (most(Quota::Rules), most(Quota::TargetGroups) + 1);
            world.limit(Quota::Rules, rules);
            world.limit(Quota::TargetGroups, target_groups);
        }
        let wanted: Vec<_> =
            requests.iter().map(|&(p, host, path)| random::specified(&claims, p, host, path)).collect();
        let mut last: Vec<_> = requests.iter().map(|&(port, host, path)| world.get(port, host, path)).collect();
        let mut check = |world: &World, change: &_| {
            for ((&(port, host, path), wanted), last) in requests.iter().zip(&wanted).zip(&mut last) {
                let now = world.get(port, host, path);
                // At a full quota, the routes of a claim that is gone may have to go before their heirs come.
                let given_up = tight && !claims.contains_key(&last[..1]);
                let promised = is_served(last) && is_served(wanted) && !given_up;
                assert!(
                    !promised || now == *last || now == *wanted,
                    "seed {seed}, round {round}: {host}:{port}{path} went from {last} to {now}, not {wanted}: {change}"
                );
                *last = now;
            }
        };
        // A crash may cut any run short.
        for _ in 0..rng.usize(..4) {
            world.pass(rng.usize(1..4), &mut check);
        }
        // And the next edit may come before this one is built.
        if !tight && round > 0 && rng.u8(..4) == 0 {
            continue;
        }
        world.converge_checking(&mut check);

        let members = world.layout().members;
        if members.values().all(|standing| standing.built) {
            assert!(last == wanted, "seed {seed}, round {round}: built, but not as specified");
        } else {
            let names_quota = members.values().flat_map(|it| &it.waiting).any(|reason| reason.contains("quota"));
            assert!(tight && names_quota, "seed {seed}, round {round}: stuck with {members:#?}");
            stuck += 1;
            world.snapshot.options.quotas.0.clear();
            world.converge_checking(&mut check);
            assert!(last == wanted, "seed {seed}, round {round}: room did not help");
        }
    }
    stuck
}

#[test]
fn every_step_makes_before_it_breaks() {
    for seed in seeds(12) {
        run_edits(seed, 10, false);
    }
}

#[test]
fn at_full_quotas_edits_stay_safe_and_seldom_wait() {
    // A rate of a few in a hundred needs a larger sample than the other properties do.
    let rounds = 10;
    let stuck: usize = seeds(48).map(|seed| run_edits(seed, rounds, true)).sum();
    assert!(stuck * 25 <= seeds(48).count() * rounds, "{stuck} rounds waited for a quota");
}

/// On HTTPS, with a token asked for wherever the Service is `u`.
fn protecting(claims: &Claims) -> Claims {
    let jwt = Jwt { jwks_endpoint: "https://id.io".into(), issuer: "id".into(), additional_claims: [].into() };
    let asked = |to: &Destination| (*to == backend("u")).then(|| Protection::Jwt(jwt.clone()));
    let mut claims = claims.clone();
    for config in claims.values_mut() {
        config.ports.iter_mut().for_each(|port| port.protocol = Protocol::Https);
        config.named_certificates = vec!["certificate".into()];
        config.routes.iter_mut().for_each(|route| route.protection = asked(&route.backend));
        config.default_protection = config.default_backend.as_ref().and_then(asked);
    }
    claims
}

#[test]
fn no_step_opens_what_is_protected_or_lets_it_fall_through() {
    for seed in seeds(12) {
        let (mut rng, mut claims, mut world) = (Rng::with_seed(seed), Claims::new(), World::new());
        let requests = random::requests();
        for round in 0..8 {
            let old = protecting(&claims);
            (0..if round == 0 { 15 } else { rng.usize(1..5) }).for_each(|_| random::edit(&mut rng, &mut claims));
            update(&mut world, &old, &protecting(&claims));
            let wanted: Vec<_> =
                requests.iter().map(|&(p, host, path)| random::specified(&claims, p, host, path)).collect();
            let is_open =
                |world: &World, &(p, host, path): &_| world.action(p, host, path).is_some_and(Action::is_open);
            let mut were_open: Vec<bool> = requests.iter().map(|request| is_open(&world, request)).collect();
            let mut check = |world: &World, change: &_| {
                for ((request, wanted), was_open) in requests.iter().zip(&wanted).zip(&mut were_open) {
                    let (now, open) = (world.get(request.0, request.1, request.2), is_open(world, request));
                    let exposed = open && (now.ends_with("/u") || (wanted.ends_with("/u") && !*was_open));
                    assert!(!exposed, "seed {seed}, round {round}: {request:?} is open to {now} after: {change}");
                    *was_open = open;
                }
            };
            for _ in 0..rng.usize(..4) {
                world.pass(rng.usize(1..4), &mut check);
            }
            world.converge_checking(&mut check);
            let answers: Vec<_> = requests.iter().map(|&(port, host, path)| world.get(port, host, path)).collect();
            assert!(answers == wanted, "seed {seed}, round {round}: not as specified");
        }
    }
}

#[test]
fn claims_come_and_go_without_moving_the_rules_of_others() {
    for seed in seeds(30) {
        let (mut rng, mut claims, mut world) = (Rng::with_seed(seed), Claims::new(), World::new());
        for _ in 0..30 {
            random::edit(&mut rng, &mut claims);
        }
        let deep_wildcards = rng.bool();
        let mut seen: BTreeMap<_, u16> = BTreeMap::new();
        let arrivals = claims.iter().map(|(name, config)| (name, Some(config)));
        for (name, config) in arrivals.chain(claims.keys().skip(1).map(|name| (name, None))) {
            match config {
                Some(config) => {
                    world.put(name, Config { order: 0, ports: vec![HTTP], deep_wildcards, ..config.clone() })
                }
                None => world.remove(name),
            }
            let changes = world.converge();
            let rules =
                world.listener(80).rules.iter().map(|(priority, rule)| (rule.matcher.clone().unwrap(), *priority));
            let now: BTreeMap<_, _> = rules.collect();
            // What stands under a guard's host depends on the wildcards of all.
            for (matcher, priority) in now.iter().filter(|(it, _)| !it.hosts.iter().any(|host| host.starts_with("*.*")))
            {
                let stayed = seen.get(matcher).is_none_or(|old| old == priority);
                assert!(stayed, "seed {seed}: {name} moved {matcher}: {}", list(&changes));
            }
            seen = now;
        }
    }
}
