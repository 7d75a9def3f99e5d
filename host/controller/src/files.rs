//! Notices when a file has changed.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use tokio::time::sleep;

/// Looking is one `stat`, and unlike a file watch it sees the link that the kubelet swaps in a mounted ConfigMap.
const INTERVAL: Duration = Duration::from_millis(500);

pub type Stamp = Option<(u64, u64, i64, i64)>;

pub async fn stamp(path: &Path) -> Stamp {
    tokio::fs::metadata(path).await.ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

/// Waits until the file has changed and then stayed the same, so that half a copy is not read.
pub async fn changed(path: &Path, before: Stamp) {
    let mut last = before;
    loop {
        sleep(INTERVAL).await;
        let now = stamp(path).await;
        if now != before && now == last {
            return;
        }
        last = now;
    }
}
