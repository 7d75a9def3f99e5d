//! A Kubernetes API in memory, since a real server cannot run in paused time. It has what Berth's client relies on:
//! versions, watches, finalizers, generations and status subresources. It has no schemas or admission.

mod http;
mod store;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;

use self::store::Store;
pub use self::store::{Key, Refusal};

/// What goes wrong with the controller's requests.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weather {
    /// Of a hundred requests, how many are answered with 500.
    pub refused: u8,
    /// Of a hundred writes, how many take effect but get no answer.
    pub unanswered: u8,
    /// How long a change takes to reach a watch.
    pub lag: Duration,
}

type Observer = Box<dyn FnMut(&str, &Key) + Send>;

/// Clones share the objects.
#[derive(Clone)]
pub struct Api(Arc<Shared>);

struct Shared {
    store: Mutex<Store>,
    weather: Mutex<Weather>,
    observer: Mutex<Option<Observer>>,
    news: watch::Sender<()>,
}

impl Api {
    pub fn new() -> Self {
        let (store, weather, observer, news) = Default::default();
        Self(Arc::new(Shared { store, weather, observer, news }))
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.0.store.lock().unwrap()
    }

    fn change<T>(&self, change: impl FnOnce(&mut Store) -> T) -> T {
        let outcome = change(&mut self.store());
        self.0.news.send_replace(());
        outcome
    }

    /// Creates the object, or replaces its annotations, its spec and whatever else it gives.
    pub fn apply(&self, plural: &str, object: &Value) {
        self.change(|store| store.apply(Key::of(plural, object), object));
    }

    pub fn delete(&self, key: &Key) {
        drop(self.change(|store| store.delete(key, &Value::Null)));
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Value>> {
        self.store().get(key).ok()
    }

    pub fn all(&self, plural: &str) -> Vec<(Key, Arc<Value>)> {
        self.store().all(plural).map(|(key, object)| (key.clone(), object.clone())).collect()
    }

    pub fn set_weather(&self, weather: Weather) {
        *self.0.weather.lock().unwrap() = weather;
    }

    /// Ends every watch as expired.
    pub fn compact(&self) {
        self.change(Store::compact);
    }

    /// It gets the method and the object of each write of the controller's, before the answer is sent.
    pub fn observe(&self, observer: Option<Observer>) {
        *self.0.observer.lock().unwrap() = observer;
    }
}
