//! Work that would hold up an async thread. A runtime of one thread does it in place, so that its order is fixed.

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::task::{self, JoinError};

fn has_one_thread() -> bool {
    Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread
}

/// Other tasks go on meanwhile, but nothing else of this one does.
pub fn in_place<T>(work: impl FnOnce() -> T) -> T {
    if has_one_thread() { work() } else { task::block_in_place(work) }
}

/// For work that need not be waited for once its future is dropped.
pub async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, JoinError> {
    if has_one_thread() { Ok(work()) } else { task::spawn_blocking(work).await }
}
