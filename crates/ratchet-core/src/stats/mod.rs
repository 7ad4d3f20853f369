//! Pure statistics: whether a thing helps, and whether a score really moved.

mod paired;
#[cfg(test)]
mod simulation;
mod trend;

pub use paired::{MOST_PAIRS, Pair, Tally, Verdict};
pub use trend::{Band, Interval, Movement, Sample, Trend, WEAK_BELOW};
