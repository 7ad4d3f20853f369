//! The evidence from running cases with and without something.

use serde::{Deserialize, Serialize};
use statrs::function::beta::beta_reg;
use utoipa::ToSchema;

/// Testing ends here, decided or not.
pub const MOST_PAIRS: u32 = 400;
/// The shares of disagreeing pairs that something helpful might win, against a half for chance.
const HELPFUL_SHARES: [f64; 4] = [0.6, 0.7, 0.8, 0.95];
/// By Ville's inequality, chance reaches this ratio one time in twenty at most, however often we look.
const ACCEPT_AT: f64 = 20.0;
/// No fewer wins reach that ratio.
const FEWEST_WINS: u32 = 7;
const GIVE_UP_AT: f64 = 0.2;
/// The part of a loss that failing both ways in a weak area counts for.
const WEAK_FAILURE: f64 = 0.1;

/// Whether one case passed with the thing under test, and without it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pair {
    pub with: bool,
    pub without: bool,
    pub in_weak_area: bool,
}

/// Pairs of runs, by how they came out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Tally {
    /// Passed only with it.
    pub wins: u32,
    /// Passed only without it.
    pub losses: u32,
    pub both_passed: u32,
    pub both_failed: u32,
    /// Those of `both_failed` that were in a weak area.
    pub weak_failures: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Helps,
    DoesNotHelp,
    Undecided,
}

impl Tally {
    pub fn add(&mut self, pair: Pair) {
        match (pair.with, pair.without) {
            (true, false) => self.wins += 1,
            (false, true) => self.losses += 1,
            (true, true) => self.both_passed += 1,
            (false, false) => {
                self.both_failed += 1;
                self.weak_failures += u32::from(pair.in_weak_area);
            }
        }
    }

    pub fn pairs(&self) -> u32 {
        [self.wins, self.losses, self.both_passed, self.both_failed].into_iter().fold(0, u32::saturating_add)
    }

    /// The sequential test, which may be asked after every pair.
    pub fn verdict(&self) -> Verdict {
        match self.likelihood_ratio() {
            ACCEPT_AT.. => Verdict::Helps,
            ..=GIVE_UP_AT => Verdict::DoesNotHelp,
            _ => Verdict::Undecided,
        }
    }

    /// Whether it could have been accepted, and still speaks more for a gain than for chance.
    pub fn upholds_proof(&self) -> bool {
        self.wins >= FEWEST_WINS && self.likelihood_ratio() >= 1.0
    }

    fn likelihood_ratio(&self) -> f64 {
        let (wins, losses) = (f64::from(self.wins), f64::from(self.losses));
        let ratio = |share: f64| (wins * (2.0 * share).ln() + losses * (2.0 - 2.0 * share).ln()).exp();
        HELPFUL_SHARES.map(ratio).iter().sum::<f64>() / HELPFUL_SHARES.len() as f64
    }

    /// The posterior probability that it wins more pairs than it loses, from a uniform prior.
    pub fn confidence(&self) -> f64 {
        let losses = f64::from(self.losses) + WEAK_FAILURE * f64::from(self.weak_failures);
        let probability = beta_reg(1.0 + losses, 1.0 + f64::from(self.wins), 0.5);
        (probability * 1e4).round() / 1e4
    }

    /// The points by which it raises the pass rate.
    pub fn gain(&self) -> f64 {
        100.0 * (f64::from(self.wins) - f64::from(self.losses)) / f64::from(self.pairs().max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(wins: u32, losses: u32) -> Tally {
        Tally { wins, losses, ..Tally::default() }
    }

    #[test]
    fn proof_takes_seven_straight_wins() {
        assert_eq!(tally(FEWEST_WINS - 1, 0).verdict(), Verdict::Undecided);
        assert_eq!(tally(FEWEST_WINS, 0).verdict(), Verdict::Helps);
        assert_eq!(tally(0, 2).verdict(), Verdict::Undecided);
        assert_eq!(tally(0, 3).verdict(), Verdict::DoesNotHelp);
    }

    #[test]
    fn confidence_is_the_beta_posterior() {
        assert_eq!(tally(0, 0).confidence(), 0.5);
        assert_eq!(tally(1, 0).confidence(), 0.75);
        assert_eq!(tally(0, 2).confidence(), 0.125);
        assert_eq!(Tally { both_passed: 50, both_failed: 50, ..tally(0, 0) }.confidence(), 0.5);
    }

    #[test]
    fn in_a_weak_area_only_what_never_helps_sinks() {
        let weak =
            |wins, losses, ties| Tally { both_failed: ties, weak_failures: ties, ..tally(wins, losses) };
        assert!(weak(0, 0, 20).confidence() < 0.2);
        // From 5% to 15%, over 100 pairs.
        assert!(weak(14, 4, 81).confidence() > 0.5);
    }
}
