//! What every write to AWS and to Kubernetes passes through, so that only a replica that holds the Lease makes one.
//!
//! The election moves a deadline on, and each write compares that with the clock itself. So writes stop on time even
//! if the election's task never runs again.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

/// It starts shut. Clones share everything.
#[derive(Clone, Default)]
pub struct Fence {
    term: watch::Sender<Term>,
    under_way: watch::Sender<usize>,
}

#[derive(Clone, Copy, Default)]
struct Term {
    until: Option<Instant>,
    /// No write starts, but those under way may end.
    ending: bool,
}

impl Term {
    fn lasts(&self) -> bool {
        self.until.is_some_and(|until| Instant::now() < until)
    }

    fn admits(&self) -> bool {
        self.lasts() && !self.ending
    }
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Stopped {
    #[error("it was not sent, because this replica does not lead")]
    Unsent,
    /// It may or may not have taken effect.
    #[error("it was given up, because the Lease was not renewed in time")]
    Abandoned,
}

impl Fence {
    pub fn open_until(&self, until: Instant) {
        self.term.send_modify(|term| term.until = Some(until));
    }

    /// Abandons the writes that are under way too.
    pub fn shut(&self) {
        self.term.send_modify(|term| term.until = None);
    }

    pub fn is_open(&self) -> bool {
        self.term.borrow().admits()
    }

    pub async fn until_open(&self) {
        drop(self.term.subscribe().wait_for(Term::admits).await);
    }

    pub async fn until_shut(&self) {
        self.while_true(Term::admits).await;
    }

    /// Lets no more writes start, for good, and waits for those under way. True if they ended within the term.
    pub async fn drain(&self) -> bool {
        self.term.send_modify(|term| term.ending = true);
        let mut under_way = self.under_way.subscribe();
        tokio::select! {
            biased;
            () = self.while_true(Term::lasts) => false,
            _ = under_way.wait_for(|count| *count == 0) => true,
        }
    }

    /// Makes one attempt at one write. `write` must not have been polled yet.
    pub async fn pass<T>(&self, write: impl Future<Output = T>) -> Result<T, Stopped> {
        // Counted first, so that a drain either sees it or stops it.
        let _counted = Counted::new(&self.under_way);
        if !self.is_open() {
            return Err(Stopped::Unsent);
        }
        let (mut write, mut lapse) = (pin!(write), pin!(self.while_true(Term::lasts)));
        // A request may wait for credentials or a connection before it leaves, and a process that has been frozen
        // may run it before any timer fires. So the clock is read before each step that it takes.
        poll_fn(|context| {
            let lasts = self.term.borrow().lasts();
            if !lasts || lapse.as_mut().poll(context).is_ready() {
                return Poll::Ready(Err(Stopped::Abandoned));
            }
            write.as_mut().poll(context).map(Ok)
        })
        .await
    }

    async fn while_true(&self, holds: fn(&Term) -> bool) {
        let mut changes = self.term.subscribe();
        loop {
            let term = *changes.borrow_and_update();
            let Some(until) = term.until.filter(|_| holds(&term)) else { return };
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = sleep_until(until) => {}
            }
        }
    }
}

struct Counted<'a>(&'a watch::Sender<usize>);

impl<'a> Counted<'a> {
    fn new(count: &'a watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
