//! What goes on beside any running loop: notifications, and pruning once a day.

use std::time::Duration;

use super::retention;
use crate::host::Cancel;
use crate::notify::Notifier;
use crate::{Project, Result};

const EVERY: Duration = Duration::from_secs(1);

/// Runs `action`, and attends to the project meanwhile. Its last notifications are sent before this returns.
pub fn attend<T>(project: &Project, action: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut notifier = Notifier::new(project)?;
    let finished = Cancel::default();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut last_round = false;
            while !last_round {
                last_round = finished.sleep(EVERY).is_err();
                // Either fails only with the store, which keeps the failure to be shown; the next round tries again.
                let _ = notifier.as_mut().map(Notifier::deliver_new);
                let _ = retention::prune_if_due(project);
            }
        });
        let _ends_the_rounds = finished.on_drop();
        action()
    })
}
