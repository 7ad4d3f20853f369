//! The one meter for every paid call: reserve, call, settle.
//!
//! Totals live in the store, so limits hold across threads, processes and crashes.

mod ledger;
mod meter;
mod prices;
mod spend;
#[cfg(test)]
mod tests;

pub use ledger::next_day;
pub use meter::{Meter, Reservation};
pub use prices::{PRICES_DATED, latest_price, price_of};
pub use spend::{
    Charge, DaySpend, Spend, dollars, prune, spent_by_day, spent_by_run, spent_by_subject, spent_today,
};
