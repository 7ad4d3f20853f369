//! What calls cost, and what has been spent.

use std::fmt::{self, Display};
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ledger::{Account, Totals, day_of, usd};
use crate::config::budget::Price;
use crate::store::Millis;
use crate::types::{LoopKind, Tokens};
use crate::{Project, Result};

/// What one call or agent run cost, or may cost. The default is a call of unknown cost.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Charge {
    pub tokens: Tokens,
    /// None when the price is unknown; the tokens are then what is limited.
    pub usd: Option<f64>,
    /// A subscription pays, so the dollars are what the API would have charged.
    pub notional: bool,
}

impl Charge {
    pub fn at(price: Option<Price>, tokens: Tokens) -> Self {
        Self { tokens, usd: price.map(|price| price.cost(tokens)), notional: false }
    }

    pub fn usd(usd: f64) -> Self {
        Self { usd: Some(usd), ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Spend {
    pub tokens: Tokens,
    /// The cost of the calls that have a price. Null when only calls with no known price cost anything.
    pub cost_usd: Option<f64>,
    /// Some calls have no known price, and are missing from `cost_usd`.
    pub unpriced: bool,
    /// Some of `cost_usd` is what a subscription's calls would have cost through the API.
    pub notional: bool,
    /// Reserved for calls that are running or whose cost was never learned. It counts towards the limits.
    pub unsettled_usd: f64,
    /// The share of input tokens that came from the prompt cache, from 0 to 1.
    pub cache_hit_rate: Option<f64>,
}

impl Default for Spend {
    fn default() -> Self {
        Totals::default().into()
    }
}

impl From<Totals> for Spend {
    fn from(totals: Totals) -> Self {
        let (money, unpriced) = (totals.paid + totals.notional, totals.unpriced_calls > 0);
        let input = totals.tokens.total() - totals.tokens.output;
        Self {
            tokens: totals.tokens,
            cost_usd: (money > 0 || !unpriced).then(|| usd(money)),
            unpriced,
            notional: totals.notional > 0,
            unsettled_usd: usd(totals.held.money),
            cache_hit_rate: (input > 0).then(|| totals.tokens.cache_read as f64 / input as f64),
        }
    }
}

/// "$1.20", "$1.20 notional", "$1.20 plus unpriced calls" or "unknown (5000 tokens, no price)".
impl Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let notional = if self.notional { " notional" } else { "" };
        let unpriced = if self.unpriced { " plus unpriced calls" } else { "" };
        match (self.cost_usd, self.tokens.total()) {
            (Some(cost), _) => write!(f, "{}{notional}{unpriced}", dollars(cost)),
            (None, 0) => f.write_str("unknown"),
            (None, tokens) => write!(f, "unknown ({tokens} tokens, no price)"),
        }
    }
}

/// An amount for people, in which a small cost never reads as none.
pub fn dollars(usd: f64) -> String {
    match usd {
        ..=0.0 | 0.01.. => format!("${usd:.2}"),
        0.0001.. => format!("${usd:.4}"),
        _ => "under $0.0001".to_owned(),
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct DaySpend {
    /// In UTC.
    pub day: Date,
    pub spend: Spend,
}

pub(super) fn spent(project: &Project, account: &Account) -> Result<Spend> {
    project.store.read(|db| Totals::read(db, account)).map(Spend::from)
}

/// What all loops have spent since midnight, UTC.
pub fn spent_today(project: &Project) -> Result<Spend> {
    spent(project, &Account::day(day_of(project.now())))
}

pub fn spent_by_run(project: &Project, source: LoopKind, run: impl Display) -> Result<Spend> {
    spent(project, &Account::run(source, run))
}

/// What a task or a fix has cost, over all runs.
pub fn spent_by_subject(project: &Project, source: LoopKind, subject: impl Display) -> Result<Spend> {
    spent(project, &Account::subject(source, subject))
}

/// The last `days` days, today first.
pub fn spent_by_day(project: &Project, days: u16) -> Result<Vec<DaySpend>> {
    let back = std::iter::successors(Some(day_of(project.now())), |day| day.yesterday().ok());
    project.store.read(|db| {
        let of = |day| Ok(DaySpend { day, spend: Totals::read(db, &Account::day(day))?.into() });
        back.take(days.into()).map(of).collect()
    })
}

/// Forgets totals that last changed before `before`, but none that a limit may still need.
pub fn prune(project: &Project, before: Timestamp) -> Result<()> {
    let yesterday = project.now().saturating_sub(Duration::from_hours(24)).unwrap_or(Timestamp::MIN);
    project.store.write(|tx| {
        tx.execute("DELETE FROM spend WHERE at < ?", [Millis(before.min(yesterday))])?;
        Ok(())
    })
}
