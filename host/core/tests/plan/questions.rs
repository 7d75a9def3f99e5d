//! What tests ask of a world: where a request goes, and what an edit takes.

use std::sync::Arc;

use berth_core::model::*;
use berth_core::routing::Request;

use crate::manifests::*;
use crate::world::World;

impl World {
    pub fn with_services(mut self, names: &[&str]) -> Self {
        let port = ServicePort { port: 80, target_port: "8080".to_owned(), ..ServicePort::default() };
        let service = Arc::new(Service { ports: vec![port], ..Service::default() });
        self.snapshot.cluster.services.extend(names.iter().map(|name| (object_name(name), service.clone())));
        self
    }

    pub fn action(&self, name: &str, port: u16, request: &Request) -> Option<&Action> {
        let at = self.snapshot.inventory.holdings.get(self.placement(name).spec.load_balancer.as_ref()?)?;
        let listener = at.load_balancer.as_ref()?.listeners.get(&port)?;
        let rule = listener.rules.values().find(|rule| rule.matcher.as_ref().is_some_and(|it| it.accepts(request)));
        Some(rule.map_or(&listener.spec.default_action, |rule| &rule.action))
    }

    /// What the Ingress's load balancer does with a request, with Services for target groups.
    pub fn tell(&self, name: &str, port: u16, request: &Request) -> String {
        let Some(action) = self.action(name, port, request) else { return "refused".to_owned() };
        let groups = self.snapshot.inventory.holdings.values().flat_map(|has| &has.target_groups);
        let words = groups.fold(action.to_string(), |words, (name, group)| {
            words.replace(name.as_str(), group.tags[tags::BACKEND].trim_end_matches(":80"))
        });
        words.replace("forward to ", "").replace("answer ", "")
    }

    pub fn fetch(&self, name: &str, port: u16, host: &str, path: &str) -> String {
        self.tell(name, port, &Request::get(host, path))
    }

    pub fn rules(&self, name: &str, port: u16) -> usize {
        self.published(name).listeners[&port].rules.len()
    }

    /// The calls that an edit takes.
    pub fn edit(&mut self, manifest: Manifest) -> Vec<String> {
        self.writes.clear();
        self.apply(manifest);
        self.rest();
        let call = |change| serde_json::to_value(change).unwrap()["call"].as_str().unwrap().to_owned();
        self.writes.iter().map(call).collect()
    }

    pub fn record(&self, name: &str) -> &LoadBalancerSpec {
        &self.snapshot.records.load_balancers[&self.home(name)].spec
    }

    pub fn live(&mut self, name: &str) -> &mut LoadBalancer {
        let home = self.home(name);
        Arc::make_mut(self.snapshot.inventory.holdings.get_mut(&home).unwrap()).load_balancer.as_mut().unwrap()
    }

    /// Applies the manifest, and sees it refused in these words.
    #[track_caller]
    pub fn assert_refuses(&mut self, manifest: Manifest, words: &str) {
        let name = manifest.name.to_string();
        self.apply(manifest);
        self.rest();
        self.assert_says(&name, "Accepted", words);
    }
}
