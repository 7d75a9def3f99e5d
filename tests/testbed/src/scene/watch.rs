//! Make before break: checks what is served after every single call to AWS.

use std::sync::{Arc, Mutex};

use berth_simulator::{Outcome, Request, Simulator};

/// Holds what went wrong so far, or nothing once it has ended.
#[must_use = "a watch asserts nothing until it ends"]
pub struct Watch(Arc<Mutex<Option<Vec<String>>>>);

impl Watch {
    /// From now on, each request must be sure to reach one of its backends.
    pub fn start(aws: &Simulator, requests: impl IntoIterator<Item = (Request, &'static [&'static str])>) -> Self {
        let requests: Vec<_> = requests.into_iter().collect();
        let unserved = move |aws: &Simulator| -> Vec<String> {
            let check = |(request, backends): &(Request, &[&str])| {
                let fits = |outcome: &Outcome| outcome.backend().is_some_and(|name| backends.contains(&name));
                let outcomes = aws.resolve(request).map(|resolution| resolution.outcomes);
                let served = outcomes.as_ref().is_ok_and(|outcomes| outcomes.iter().all(fits));
                (!served).then(|| format!("{}{} gets {outcomes:?}", request.host, request.path))
            };
            requests.iter().filter_map(check).collect()
        };
        Self::of(aws, unserved)
    }

    /// From now on, `faults` must find none.
    pub fn of(aws: &Simulator, faults: impl Fn(&Simulator) -> Vec<String> + Send + 'static) -> Self {
        assert_eq!(faults(aws), [""; 0], "it is broken before the watch starts");
        let watch = Self(Arc::new(Mutex::new(Some(Vec::new()))));
        let breaks = watch.0.clone();
        aws.observe(move |aws, call| {
            if let Some(breaks) = breaks.lock().unwrap().as_mut().filter(|breaks| breaks.is_empty()) {
                breaks.extend(faults(aws).into_iter().map(|what| format!("{what}\nafter {call}")));
            }
        });
        watch
    }

    #[track_caller]
    pub fn end(self) {
        let breaks = self.0.lock().unwrap().take().unwrap_or_default();
        assert!(breaks.is_empty(), "the watch saw:\n{}", breaks.join("\n"));
    }
}
