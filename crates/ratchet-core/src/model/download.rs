//! Lets a front end show downloads of weights, whichever command begins one.

use std::sync::OnceLock;

/// How far the download of one file has come, in bytes.
#[derive(Debug, Clone, Copy)]
pub struct Download<'a> {
    pub name: &'a str,
    pub done: u64,
    /// Zero until it is known.
    pub total: u64,
}

type Watcher = Box<dyn Fn(Download<'_>) + Send + Sync>;
static WATCHER: OnceLock<Watcher> = OnceLock::new();

/// Sets what shows downloads for this process. Only the first call counts.
pub fn on_download(watcher: impl Fn(Download<'_>) + Send + Sync + 'static) {
    let _ = WATCHER.set(Box::new(watcher));
}

#[cfg(feature = "local")]
pub fn report(download: Download<'_>) {
    if let Some(watcher) = WATCHER.get() {
        watcher(download);
    }
}
