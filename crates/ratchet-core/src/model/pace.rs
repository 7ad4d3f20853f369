//! How many calls to one model run at once, and how soon each may start.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, select};
use jiff::Timestamp;

use crate::host::{Cancel, Clock};
use crate::{Error, Result};

const MOST_AT_ONCE: usize = 256;

pub struct Pace {
    /// A call puts one message in, and takes one out when it ends.
    seats: (Sender<()>, Receiver<()>),
    gap: Duration,
    next_start: Mutex<Timestamp>,
    down: AtomicBool,
}

impl Pace {
    /// The pace that all loops of this process keep for the model that `key` names.
    pub fn shared(key: String, concurrency: usize, per_minute: Option<NonZeroU32>) -> Arc<Self> {
        static IN_USE: Mutex<BTreeMap<String, Weak<Pace>>> = Mutex::new(BTreeMap::new());
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let pace = Arc::new(Self {
                seats: crossbeam_channel::bounded(concurrency.min(MOST_AT_ONCE)),
                gap: per_minute.map_or(Duration::ZERO, |calls| Duration::from_mins(1) / calls.get()),
                next_start: Mutex::new(Timestamp::MIN),
                down: AtomicBool::new(false),
            });
            in_use.insert(key, Arc::downgrade(&pace));
            pace
        })
    }

    pub fn concurrency(&self) -> usize {
        self.seats.0.capacity().unwrap_or(1)
    }

    /// Waits for a free seat, and then for the time at which the next call may start.
    pub fn take_turn(&self, clock: &Clock, cancel: &Cancel) -> Result<Seat<'_>> {
        select! {
            send(self.seats.0, ()) -> _ => {}
            recv(cancel.receiver()) -> _ => return Err(Error::interrupted()),
        }
        let seat = Seat(&self.seats.1);
        let start = {
            let mut next = self.next_start();
            // Anything later is from before the clock was set back.
            let latest = clock.after(super::LONGEST_WAIT + self.gap * self.concurrency() as u32);
            if *next > latest {
                *next = clock.now();
            }
            let start = clock.now().max(*next);
            if !self.gap.is_zero() {
                *next = start.saturating_add(self.gap).unwrap_or(start);
            }
            start
        };
        clock.sleep_until(start, cancel)?;
        Ok(seat)
    }

    /// Keeps every caller back, since a rate limit that one met holds for all.
    pub fn hold_until(&self, when: Timestamp) {
        let mut next = self.next_start();
        *next = when.max(*next);
    }

    /// Whether the last question to end got no answer.
    pub fn is_down(&self) -> bool {
        self.down.load(Ordering::Relaxed)
    }

    pub fn set_down(&self, down: bool) {
        self.down.store(down, Ordering::Relaxed);
    }

    fn next_start(&self) -> MutexGuard<'_, Timestamp> {
        self.next_start.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Seat<'a>(&'a Receiver<()>);

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let _ = self.0.recv();
    }
}
