//! Named places at which a test can have ratchet killed.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::sys::signal::{Signal, raise};

/// `RATCHET_CRASH_AT=PREFIX[:N]` kills the process at the Nth point whose name starts with PREFIX.
static WANTED: LazyLock<Option<(String, u64)>> = LazyLock::new(|| {
    let wanted = std::env::var("RATCHET_CRASH_AT").ok()?;
    let (prefix, nth) = wanted.split_once(':').unwrap_or((&wanted, "1"));
    Some((prefix.to_owned(), nth.parse().ok()?))
});
static PASSED: AtomicU64 = AtomicU64::new(0);

pub fn crash_point(name: &str) {
    if let Some((prefix, nth)) = &*WANTED
        && name.starts_with(prefix)
        && PASSED.fetch_add(1, Ordering::SeqCst) + 1 == *nth
    {
        let _ = raise(Signal::SIGKILL);
    }
}
