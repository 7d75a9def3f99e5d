//! Reads the files that a user names, and notices when one has changed.

use std::io::Read;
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

/// A text file of at most `limit` bytes, without its byte order mark. The caller names the file.
pub fn read_text(path: &Path, limit: u64) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = |file: std::fs::File| {
        // A buffer that grows is copied, and takes three times the room meanwhile.
        bytes.reserve_exact(usize::try_from(file.metadata()?.len().min(limit) + 1).unwrap_or_default());
        file.take(limit + 1).read_to_end(&mut bytes)
    };
    std::fs::File::open(path).and_then(read).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > limit {
        return Err(format!("it is larger than {} MiB", limit >> 20));
    }
    let text = String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text")?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}
