//! The rows of running totals.

use std::fmt::Display;
use std::ops::{Add, Neg};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use rusqlite::{Connection, OptionalExtension};

use super::Charge;
use crate::Result;
use crate::store::{Millis, Tx};
use crate::types::{LoopKind, Tokens};

/// Money is whole billionths of a dollar, so that reserving and releasing leaves no remainder.
const PER_DOLLAR: f64 = 1e9;
/// No single count goes past this, so that an absurd figure from a server cannot overflow a total.
const LARGEST_COUNT: u64 = 1 << 48;

pub fn money(usd: f64) -> i64 {
    (usd * PER_DOLLAR).round() as i64
}

pub fn usd(money: i64) -> f64 {
    money as f64 / PER_DOLLAR
}

pub fn day_of(moment: Timestamp) -> Date {
    Offset::UTC.to_datetime(moment).date()
}

/// When the day's budget next starts afresh.
pub fn next_day(now: Timestamp) -> Timestamp {
    let midnight = day_of(now).tomorrow().and_then(|day| Offset::UTC.to_timestamp(day.into()));
    midnight.unwrap_or(Timestamp::MAX)
}

#[derive(Debug, Clone)]
pub struct Account(String);

impl Account {
    pub fn day(day: Date) -> Self {
        Self(format!("day {day}"))
    }

    pub fn run(source: LoopKind, run: impl Display) -> Self {
        Self(format!("run {source} {run}"))
    }

    pub fn subject(source: LoopKind, subject: impl Display) -> Self {
        Self(format!("subject {source} {subject}"))
    }
}

/// What the limits count: money, and the tokens of unpriced models.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Amount {
    pub money: i64,
    pub tokens: i64,
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { money: self.money + other.money, tokens: self.tokens + other.tokens }
    }
}

impl Neg for Amount {
    type Output = Self;

    fn neg(self) -> Self {
        Self { money: -self.money, tokens: -self.tokens }
    }
}

/// An account's totals, or a change to them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Totals {
    pub tokens: Tokens,
    pub paid: i64,
    pub notional: i64,
    pub unpriced_calls: i64,
    pub unpriced_tokens: i64,
    pub held: Amount,
}

impl Totals {
    pub fn of(charge: &Charge) -> Self {
        let Tokens { input, output, cache_read, cache_write } = charge.tokens;
        let [input, output, cache_read, cache_write] =
            [input, output, cache_read, cache_write].map(|count| count.min(LARGEST_COUNT));
        let mut totals =
            Self { tokens: Tokens { input, output, cache_read, cache_write }, ..Self::default() };
        match charge.usd.map(|usd| money(usd).clamp(0, LARGEST_COUNT as i64)) {
            Some(money) if charge.notional => totals.notional = money,
            Some(money) => totals.paid = money,
            None => (totals.unpriced_calls, totals.unpriced_tokens) = (1, totals.tokens.total() as i64),
        }
        totals
    }

    /// All that counts towards the limits, settled or not.
    pub fn counted(&self, count_notional: bool) -> Amount {
        let money = self.paid + if count_notional { self.notional } else { 0 };
        Amount { money, tokens: self.unpriced_tokens } + self.held
    }

    pub fn read(db: &Connection, account: &Account) -> Result<Self> {
        let mut query = db.prepare_cached(
            "SELECT input, output, cache_read, cache_write, paid, notional, unpriced_calls, unpriced_tokens,
                held_money, held_tokens FROM spend WHERE account = ?",
        )?;
        let found = query.query_row([&account.0], |row| {
            let count = |column| row.get::<_, i64>(column).map(i64::unsigned_abs);
            Ok(Self {
                tokens: Tokens {
                    input: count(0)?,
                    output: count(1)?,
                    cache_read: count(2)?,
                    cache_write: count(3)?,
                },
                paid: row.get(4)?,
                notional: row.get(5)?,
                unpriced_calls: row.get(6)?,
                unpriced_tokens: row.get(7)?,
                held: Amount { money: row.get(8)?, tokens: row.get(9)? },
            })
        });
        Ok(found.optional()?.unwrap_or_default())
    }

    pub fn add_to(&self, tx: &Tx<'_>, account: &Account) -> Result<()> {
        tx.prepare_cached(
            "INSERT INTO spend VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
             ON CONFLICT DO UPDATE SET at = ?2, input = input + ?3, output = output + ?4,
                cache_read = cache_read + ?5, cache_write = cache_write + ?6, paid = paid + ?7,
                notional = notional + ?8, unpriced_calls = unpriced_calls + ?9,
                unpriced_tokens = unpriced_tokens + ?10, held_money = held_money + ?11,
                held_tokens = held_tokens + ?12",
        )?
        .execute((
            &account.0,
            Millis(tx.now),
            self.tokens.input as i64,
            self.tokens.output as i64,
            self.tokens.cache_read as i64,
            self.tokens.cache_write as i64,
            self.paid,
            self.notional,
            self.unpriced_calls,
            self.unpriced_tokens,
            self.held.money,
            self.held.tokens,
        ))?;
        Ok(())
    }
}
