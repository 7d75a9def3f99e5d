//! Answers the requests of a Kubernetes client, with no socket between them.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Method, Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use serde_json::{Value, json};
use tokio::time::{sleep, sleep_until};

use super::store::Answer;
use super::{Api, Key, Refusal, Weather};

const LATENCY: Duration = Duration::from_millis(5);

type Body = UnsyncBoxBody<Bytes, Infallible>;

/// The objects that a list or a watch asks for.
#[derive(Clone)]
struct Selection {
    within: Key,
    query: BTreeMap<String, String>,
}

impl Selection {
    fn terms(&self, selector: &str) -> impl Iterator<Item = &str> {
        self.query.get(selector).into_iter().flat_map(|terms| terms.split(','))
    }

    fn has(&self, key: &Key, object: &Value) -> bool {
        let labels = &object["metadata"]["labels"];
        let has_label = |term: &str| match (term.split_once("!="), term.split_once('=')) {
            (Some((name, value)), _) => labels[name] != value,
            (_, Some((name, value))) => labels[name] == value,
            _ => !labels[term].is_null(),
        };
        key.plural == self.within.plural
            && ["", &key.namespace].contains(&self.within.namespace.as_str())
            && self.terms("fieldSelector").all(|term| term.strip_prefix("metadata.name=") == Some(&key.name))
            && self.terms("labelSelector").all(has_label)
    }
}

/// Also tells whether the path is that of a status.
fn key_of(path: &str) -> (Key, bool) {
    let parts: Vec<_> = path.split('/').skip(if path.starts_with("/api/") { 3 } else { 4 }).collect();
    let (namespace, rest) = match &parts[..] {
        ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
        all => ("", all),
    };
    (Key::new(rest[0], namespace, rest.get(1).unwrap_or(&"")), rest.get(2) == Some(&"status"))
}

fn status(Refusal(code, reason): Refusal) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": reason})
}

fn respond(answer: Answer) -> Response<Body> {
    let (code, body) = answer.map_or_else(|refusal| (refusal.0, status(refusal).into()), |object| (200, object));
    Response::builder().status(code).body(Full::from(body.to_string()).boxed_unsync()).unwrap()
}

/// A merge patch. Conditions merge by their type, as in a strategic one, which is the only kind that has any.
fn patched(object: &Value, mut patch: Value) -> Value {
    if let Some(Value::Array(given)) = patch.pointer_mut("/status/conditions") {
        let kept = object["status"]["conditions"].as_array().into_iter().flatten();
        let kept: Vec<_> = kept.filter(|old| given.iter().all(|new| new["type"] != old["type"])).cloned().collect();
        given.extend(kept);
    }
    let mut object = object.clone();
    json_patch::merge(&mut object, &patch);
    object
}

impl Api {
    pub fn client(&self) -> kube::Client {
        let api = self.clone();
        kube::Client::new(tower::service_fn(move |request| api.clone().answer(request)), "default")
    }

    fn weather(&self) -> Weather {
        *self.0.weather.lock().unwrap()
    }

    async fn answer(self, request: Request<kube::client::Body>) -> io::Result<Response<Body>> {
        sleep(LATENCY).await;
        if fastrand::u8(..100) < self.weather().refused {
            return Ok(respond(Err(Refusal(500, "InternalError"))));
        }
        let (head, body) = request.into_parts();
        let (mut key, is_status) = key_of(head.uri.path());
        if head.method == Method::GET {
            let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
            return Ok(self.read(Selection { within: key, query }));
        }

        let body: Value = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap();
        if head.method == Method::POST {
            key.name = Key::of("", &body).name;
        }
        let answer = self.change(|store| match head.method {
            // Nothing reads them back.
            Method::POST if key.plural == "events" => Ok(Arc::new(body)),
            Method::POST => store.create(key.clone(), body),
            Method::PUT => store.update(&key, body, is_status),
            Method::PATCH => store.update(&key, patched(&*store.get(&key)?, body), is_status),
            Method::DELETE => store.delete(&key, &body["preconditions"]),
            _ => Err(Refusal(405, "MethodNotAllowed")),
        });
        if let Some(observer) = &mut *self.0.observer.lock().unwrap() {
            observer(head.method.as_str(), &key);
        }
        sleep(LATENCY).await;
        match fastrand::u8(..100) < self.weather().unanswered {
            true => Err(io::ErrorKind::ConnectionReset.into()),
            false => Ok(respond(answer)),
        }
    }

    fn read(&self, selection: Selection) -> Response<Body> {
        if selection.query.contains_key("watch") {
            return self.watch(selection);
        }
        let store = self.store();
        if !selection.within.name.is_empty() {
            return respond(store.get(&selection.within));
        }
        let found = store.all(&selection.within.plural).filter(|(key, object)| selection.has(key, object));
        let items: Vec<_> = found.map(|(_, object)| object).collect();
        respond(Ok(Arc::new(json!({"metadata": {"resourceVersion": store.version().to_string()}, "items": items}))))
    }

    fn watch(&self, selection: Selection) -> Response<Body> {
        let number = |name: &str| selection.query[name].parse::<usize>().unwrap();
        let (from, lifetime) = (number("resourceVersion"), Duration::from_secs(number("timeoutSeconds") as u64));
        let events = stream::unfold((self.clone(), selection, Some(from)), async |(api, selection, version)| {
            let (event, version) = api.next_event(&selection, version?).await;
            Some((Ok(Frame::data(Bytes::from(format!("{event}\n")))), (api, selection, version)))
        });
        Response::new(BodyExt::boxed_unsync(StreamBody::new(events.take_until(sleep(lifetime)))))
    }

    /// Also gives the version to go on from, unless the watch is over.
    async fn next_event(&self, selection: &Selection, mut version: usize) -> (Value, Option<usize>) {
        let mut news = self.0.news.subscribe();
        loop {
            let next = self
                .store()
                .after(version)
                .map(|change| change.map(|change| selection.has(&change.key, &change.object).then(|| change.clone())));
            match next {
                Err(refusal) => return (json!({"type": "ERROR", "object": status(refusal)}), None),
                Ok(None) => drop(news.changed().await),
                Ok(Some(None)) => version += 1,
                Ok(Some(Some(change))) => {
                    sleep_until(change.at + LATENCY + self.weather().lag).await;
                    return (json!({"type": change.kind, "object": change.object}), Some(version + 1));
                }
            }
        }
    }
}
