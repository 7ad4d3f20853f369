//! Holds one run within its own limits and the day's.

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rusqlite::Connection;

use super::ledger::{Account, Amount, Totals, day_of, money, usd};
use super::spend::spent;
use super::{Charge, Spend, dollars};
use crate::host::Cancel;
use crate::store::Tx;
use crate::types::LoopKind;
use crate::{Error, Project, Result};

/// How often a call that waits for the run's other calls to settle looks again.
const RECHECK: Duration = Duration::from_millis(50);

/// Cheap to clone. Make one for each run, and share it among the run's workers.
#[derive(Clone)]
pub struct Meter {
    run: Arc<Run>,
    subject: Option<Account>,
}

struct Run {
    project: Project,
    source: LoopKind,
    account: Account,
    /// What this meter's calls in flight hold. It is locked around each use of the store, so the two agree.
    in_flight: Mutex<Amount>,
}

/// What is left under the tighter limit of one kind, and which limit that is.
#[derive(Clone, Copy)]
struct Room {
    left: i64,
    limit: i64,
    daily: bool,
}

struct Rooms {
    money: Room,
    tokens: Room,
}

impl Meter {
    pub fn new(project: &Project, source: LoopKind, run: impl Display) -> Self {
        let account = Account::run(source, run);
        let run = Run { project: project.clone(), source, account, in_flight: Mutex::default() };
        Self { run: Arc::new(run), subject: None }
    }

    /// The same meter, which also keeps the totals of one task or fix.
    #[must_use]
    pub fn for_subject(&self, subject: impl Display) -> Self {
        Self { run: self.run.clone(), subject: Some(Account::subject(self.run.source, subject)) }
    }

    /// What the run has spent.
    pub fn spent(&self) -> Result<Spend> {
        spent(&self.run.project, &self.run.account)
    }

    /// Fails with `Limit` when a budget is used up. The run's own calls in flight do not count.
    pub fn check(&self) -> Result<()> {
        let in_flight = self.in_flight();
        let rooms = self.run.project.store.read(|db| self.rooms(db, &self.today()))?;
        // A limit of zero forbids that kind of call, and leaves the others free to run.
        let least = |room: Room| i64::from(room.limit > 0 || room.left < 0);
        rooms.admit(Amount { money: least(rooms.money), tokens: least(rooms.tokens) }, *in_flight)
    }

    /// The dollars that are neither spent nor reserved, under the run's limit and the day's.
    pub fn usd_left(&self) -> Result<f64> {
        let rooms = self.run.project.store.read(|db| self.rooms(db, &self.today()))?;
        Ok(usd(rooms.money.left.max(0)))
    }

    /// Sets aside the most that a call can cost, or fails with `Limit`.
    ///
    /// It waits while only the run's other calls in flight are in the way, so hold one at a time.
    pub fn reserve(&self, most: &Charge, cancel: &Cancel) -> Result<Reservation> {
        let wanted = self.counted(most);
        self.hold(wanted, wanted, cancel)
    }

    /// Like [`Meter::reserve`], but takes what is left if that is less. For work that can be ended midway.
    pub fn reserve_up_to(&self, most: &Charge, cancel: &Cancel) -> Result<Reservation> {
        let wanted = self.counted(most);
        self.hold(Amount { money: wanted.money.min(1), tokens: wanted.tokens.min(1) }, wanted, cancel)
    }

    fn hold(&self, least: Amount, most: Amount, cancel: &Cancel) -> Result<Reservation> {
        loop {
            let day = self.today();
            let mut in_flight = self.in_flight();
            let granted = self.run.project.store.write(|tx| {
                let rooms = self.rooms(tx, &day)?;
                if rooms.admit(least, Amount::default()).is_err() {
                    return rooms.admit(least, *in_flight).map(|()| None);
                }
                let held = Amount {
                    money: most.money.min(rooms.money.left.max(0)),
                    tokens: most.tokens.min(rooms.tokens.left.max(0)),
                };
                self.post(tx, &day, &Totals { held, ..Totals::default() })?;
                Ok(Some(held))
            })?;
            if let Some(held) = granted {
                *in_flight = *in_flight + held;
                return Ok(Reservation { meter: self.clone(), day, held });
            }
            drop(in_flight);
            cancel.sleep(RECHECK)?;
        }
    }

    fn rooms(&self, db: &Connection, day: &Account) -> Result<Rooms> {
        let limits = &self.run.project.settings.budget;
        let run = Totals::read(db, &self.run.account)?.counted(limits.count_notional);
        let day = Totals::read(db, day)?.counted(limits.count_notional);
        let room = |limit: i64, used: i64, daily| Room { left: limit.saturating_sub(used), limit, daily };
        let tighter = |run, day| std::cmp::min_by_key(day, run, |room: &Room| room.left);
        let count = |tokens: u64| i64::try_from(tokens).unwrap_or(i64::MAX);
        Ok(Rooms {
            money: tighter(
                room(money(limits.run_usd), run.money, false),
                room(money(limits.day_usd), day.money, true),
            ),
            tokens: tighter(
                room(count(limits.run_tokens), run.tokens, false),
                room(count(limits.day_tokens), day.tokens, true),
            ),
        })
    }

    fn post(&self, tx: &Tx<'_>, day: &Account, change: &Totals) -> Result<()> {
        let mut accounts = [day, &self.run.account].into_iter().chain(&self.subject);
        accounts.try_for_each(|account| change.add_to(tx, account))
    }

    fn counted(&self, charge: &Charge) -> Amount {
        Totals::of(charge).counted(self.run.project.settings.budget.count_notional)
    }

    fn today(&self) -> Account {
        Account::day(day_of(self.run.project.now()))
    }

    fn in_flight(&self) -> MutexGuard<'_, Amount> {
        self.run.in_flight.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Rooms {
    /// Whether `wanted` fits, once `freed` is given back.
    fn admit(&self, wanted: Amount, freed: Amount) -> Result<()> {
        let short = |room: Room, wanted: i64, freed| wanted > 0 && wanted > room.left.saturating_add(freed);
        let period = |room: Room| if room.daily { "day" } else { "run" };
        if short(self.money, wanted.money, freed.money) {
            let (period, limit) = (period(self.money), dollars(usd(self.money.limit)));
            let state = match self.money.left + freed.money {
                ..=0 => "is spent".to_owned(),
                left => format!(
                    "has {} left, and the next call may cost {}",
                    dollars(usd(left)),
                    dollars(usd(wanted.money))
                ),
            };
            let otherwise = if self.money.daily { "wait for midnight, UTC" } else { "start another run" };
            return Err(Error::limit(format!("the {period}'s budget of {limit} {state}"))
                .with_hint(format!("raise `budget.{period}_usd`, or {otherwise}")));
        }
        if short(self.tokens, wanted.tokens, freed.tokens) {
            let (period, limit) = (period(self.tokens), self.tokens.limit);
            return Err(Error::limit(format!(
                "the {period}'s budget of {limit} tokens for models with no known price is spent"
            ))
            .with_hint(format!(
                "raise `budget.{period}_tokens`, or give the model a `price` (0 if it is free)"
            )));
        }
        Ok(())
    }
}

/// Money or tokens set aside for one call. If it is never settled, all of it goes on counting.
#[must_use]
pub struct Reservation {
    meter: Meter,
    /// A call belongs to the day on which it began.
    day: Account,
    held: Amount,
}

impl Reservation {
    /// The dollars that are set aside.
    pub fn usd(&self) -> f64 {
        usd(self.held.money)
    }

    /// Grows the reservation to cover what a long call has cost so far, or is about to.
    /// On `Limit`, end the call and then settle as usual.
    pub fn cover(&mut self, so_far: &Charge) -> Result<()> {
        let over = self.meter.counted(so_far) + -self.held;
        let more = Amount { money: over.money.max(0), tokens: over.tokens.max(0) };
        if more == Amount::default() {
            return Ok(());
        }
        let mut in_flight = self.meter.in_flight();
        let fits = self.meter.run.project.store.write(|tx| {
            let fits = self.meter.rooms(tx, &self.day)?.admit(more, Amount::default());
            self.meter.post(tx, &self.day, &Totals { held: more, ..Totals::default() })?;
            Ok(fits)
        })?;
        (*in_flight, self.held) = (*in_flight + more, self.held + more);
        fits
    }

    /// Records what the call really cost, even if that is more than was set aside.
    pub fn settle(mut self, charge: &Charge) -> Result<()> {
        let change = Totals { held: -self.held, ..Totals::of(charge) };
        let mut in_flight = self.meter.in_flight();
        self.meter.run.project.store.write(|tx| self.meter.post(tx, &self.day, &change))?;
        *in_flight = *in_flight + -std::mem::take(&mut self.held);
        Ok(())
    }

    /// Gives it all back, for a call that was refused or never made.
    pub fn release(self) -> Result<()> {
        self.settle(&Charge::usd(0.0))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut in_flight = self.meter.in_flight();
        *in_flight = *in_flight + -self.held;
    }
}
