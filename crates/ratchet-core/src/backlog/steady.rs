//! Git removes a file before it writes the new version. A reading in between would find the backlog empty.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::Project;

/// A lock that is older was left behind, or waits for a person's commit message.
const LONGEST_WRITE: Duration = Duration::from_secs(3);

/// Gives a reading during which neither a landing nor the user's git was writing the checkout.
pub(crate) fn read_steadily<T>(project: &Project, mut read: impl FnMut() -> T) -> T {
    let Some(git) = &project.git else { return read() };
    let start = Instant::now();
    loop {
        let is_last = start.elapsed() > LONGEST_WRITE;
        let before = index_at_rest(&git.git_dir);
        if before.is_some() || is_last {
            let reading = read();
            if is_last || index_at_rest(&git.git_dir) == before {
                return reading;
            }
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// None while it is locked. Whoever writes the checkout replaces the index before letting go.
fn index_at_rest(git_dir: &Path) -> Option<(u64, i64, i64)> {
    let locked = git_dir.join("index.lock").metadata().and_then(|lock| lock.modified());
    if locked.is_ok_and(|since| since.elapsed().is_ok_and(|age| age < LONGEST_WRITE)) {
        return None;
    }
    let index = git_dir.join("index").metadata();
    Some(index.map_or((0, 0, 0), |index| (index.ino(), index.mtime(), index.mtime_nsec())))
}
