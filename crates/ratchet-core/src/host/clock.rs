//! The time of day, real or simulated.

use std::fs::Metadata;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;

use super::Cancel;
use crate::Result;

/// A sleeper looks at the time of day this often, to notice a suspend.
const LONGEST_NAP: Duration = Duration::from_secs(10);

/// Whether a file is known to have last changed before `time`.
pub fn is_older(file: io::Result<Metadata>, time: Timestamp) -> bool {
    file.and_then(|file| file.modified()).is_ok_and(|at| Timestamp::try_from(at).is_ok_and(|at| at < time))
}

#[derive(Clone)]
pub struct Clock(Option<Arc<Mutex<Timestamp>>>);

impl Clock {
    pub fn real() -> Self {
        Self(None)
    }

    /// A clock that moves only when it is slept on or set.
    pub fn simulated(start: Timestamp) -> Self {
        Self(Some(Arc::new(Mutex::new(start))))
    }

    pub fn now(&self) -> Timestamp {
        self.0.as_ref().map_or_else(Timestamp::now, |now| *now.lock().expect("no holder panics"))
    }

    /// Moves a simulated clock. The real one is left alone.
    pub fn set(&self, to: Timestamp) {
        if let Some(now) = &self.0 {
            *now.lock().expect("no holder panics") = to;
        }
    }

    /// The moment that is `duration` from now.
    pub fn after(&self, duration: Duration) -> Timestamp {
        self.now().saturating_add(duration).unwrap_or(Timestamp::MAX)
    }

    /// How long it is until `when`; zero once that has passed.
    pub fn until(&self, when: Timestamp) -> Duration {
        when.duration_since(self.now()).try_into().unwrap_or_default()
    }

    /// Sleeps until `when`, but no longer than that was at first, so that a clock set back costs nothing.
    pub fn sleep_until(&self, when: Timestamp, cancel: &Cancel) -> Result<()> {
        let mut left = self.until(when);
        while !left.is_zero() {
            if self.0.is_some() {
                self.set(when);
                break;
            }
            let nap = left.min(LONGEST_NAP);
            cancel.sleep(nap)?;
            left = (left - nap).min(self.until(when));
        }
        cancel.check()
    }
}
