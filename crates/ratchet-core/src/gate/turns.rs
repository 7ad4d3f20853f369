//! Who may run a check now: one asker for each tree and command, and alone when that is wanted.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::Result;
use crate::host::Cancel;

const CANCEL_POLL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Turns {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    claimed: HashSet<String>,
    running: usize,
    started: u64,
    /// Someone runs alone, or waits for the others to finish in order to.
    reserved: bool,
}

pub struct Claim<'a>(&'a Turns, String);

pub struct Turn<'a> {
    turns: &'a Turns,
    alone: bool,
    number: u64,
    joined_others: bool,
}

impl Turns {
    /// Waits until nobody else is finding the result that `key` names.
    pub fn claim(&self, key: &str, cancel: &Cancel) -> Result<Claim<'_>> {
        self.wait(cancel, |state| !state.claimed.contains(key))?.claimed.insert(key.to_owned());
        Ok(Claim(self, key.to_owned()))
    }

    pub fn take(&self, alone: bool, cancel: &Cancel) -> Result<Turn<'_>> {
        let mut state = self.wait(cancel, |state| !state.reserved)?;
        state.reserved = alone;
        state.running += 1;
        state.started += 1;
        let turn = Turn { turns: self, alone, number: state.started, joined_others: state.running > 1 };
        drop(state);
        if alone {
            drop(self.wait(cancel, |state| state.running == 1)?);
        }
        Ok(turn)
    }

    fn wait(&self, cancel: &Cancel, ready: impl Fn(&State) -> bool) -> Result<MutexGuard<'_, State>> {
        let mut state = self.lock();
        while !ready(&state) {
            cancel.check()?;
            state = self.changed.wait_timeout(state, CANCEL_POLL).unwrap_or_else(PoisonError::into_inner).0;
        }
        Ok(state)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn<'_> {
    /// Whether another check has run during this turn.
    pub fn was_crowded(&self) -> bool {
        !self.alone && (self.joined_others || self.turns.lock().started != self.number)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut state = self.turns.lock();
        state.running -= 1;
        state.reserved &= !self.alone;
        self.turns.changed.notify_all();
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.lock().claimed.remove(&self.1);
        self.0.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn company_is_noticed_and_a_turn_alone_waits_for_it_to_leave() {
        let (turns, live, cancelled) = (Turns::default(), Cancel::default(), Cancel::default());
        cancelled.cancel();
        let first = turns.take(false, &live).unwrap();
        assert!(!first.was_crowded());
        assert!(turns.take(false, &live).unwrap().was_crowded() && first.was_crowded());
        assert!(turns.take(true, &cancelled).is_err());
        drop(first);
        let alone = turns.take(true, &cancelled).unwrap();
        assert!(turns.take(false, &cancelled).is_err() && !alone.was_crowded());
    }
}
