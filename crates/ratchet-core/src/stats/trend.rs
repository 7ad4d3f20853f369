//! A suite's score: its band, its noise and its trend.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::word_enum;

/// An area whose mean is under this is weak.
pub const WEAK_BELOW: f64 = 65.0;
const TREND_POINTS: f64 = 3.0;
/// The previous average is over at most this many cycles.
const TREND_WINDOW: usize = 10;
const Z_95: f64 = 1.96;

word_enum! {
    pub enum Band {
        Excellent = "excellent",
        Good = "good",
        Fair = "fair",
        Poor = "poor",
    }
}

impl Band {
    pub fn of(score: f64) -> Self {
        match score {
            80.0.. => Self::Excellent,
            WEAK_BELOW.. => Self::Good,
            50.0.. => Self::Fair,
            _ => Self::Poor,
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::Excellent => "keep the patterns",
            Self::Good => "make minor improvements",
            Self::Fair => "look into the weak areas",
            Self::Poor => "review lessons and instincts",
        }
    }
}

word_enum! {
    pub enum Trend {
        Improving = "improving",
        Stable = "stable",
        Declining = "declining",
    }
}

/// Where the true score lies, with 95% confidence.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

/// A score from 0 to 100, and how much stands behind it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub score: f64,
    /// The number of equally weighted cases that would be as noisy.
    pub size: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Movement {
    pub trend: Trend,
    /// Whether the change is clear of the suite's own noise.
    pub significant: bool,
}

impl Sample {
    /// From each case's score (0 to 1) and weight. None when nothing has weight.
    pub fn of(cases: impl IntoIterator<Item = (f64, f64)>) -> Option<Self> {
        let (mut earned, mut weights, mut squares) = (0.0, 0.0, 0.0);
        for (score, weight) in cases {
            earned += score * weight;
            weights += weight;
            squares += weight * weight;
        }
        (squares > 0.0)
            .then(|| Self { score: tenths(100.0 * earned / weights), size: weights * weights / squares })
    }

    /// Wilson's interval. Partial credit varies less than pass or fail, so for it this is on the wide side.
    pub fn interval(self) -> Interval {
        let (share, spread) = (self.score / 100.0, Z_95 * Z_95 / self.size);
        let reach = (spread * (share * (1.0 - share) + spread / 4.0)).sqrt();
        let bound = |offset: f64| tenths((100.0 * (share + spread / 2.0 + offset) / (1.0 + spread)).max(0.0));
        Interval { low: bound(-reach), high: bound(reach) }
    }

    /// Compares this score with the average of `previous`, newest first. The third cycle is the first with a trend.
    pub fn movement(self, previous: &[Self]) -> Option<Movement> {
        let previous = &previous[..previous.len().min(TREND_WINDOW)];
        if previous.len() < 2 {
            return None;
        }
        let cycles = previous.len() as f64;
        let average = previous.iter().map(|sample| sample.score).sum::<f64>() / cycles;
        let change = ((self.score - average) * 1e6).round() / 1e6;
        let trend = match change {
            TREND_POINTS.. => Trend::Improving,
            _ if change <= -TREND_POINTS => Trend::Declining,
            _ => Trend::Stable,
        };
        let pooled = (self.score + average * cycles) / (cycles + 1.0) / 100.0;
        let scatter = 1.0 / self.size
            + previous.iter().map(|sample| 1.0 / sample.size).sum::<f64>() / (cycles * cycles);
        // A few cases move the score in steps; without this allowance chance passes more than 5% of the time.
        let noise = Z_95 * (pooled * (1.0 - pooled) * scatter).sqrt() + scatter / 2.0;
        Some(Movement { trend, significant: trend != Trend::Stable && change.abs() > 100.0 * noise })
    }
}

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn movement(size: f64, previous: &[f64], score: f64) -> Option<(Trend, bool)> {
        let previous: Vec<_> = previous.iter().map(|&score| Sample { score, size }).collect();
        Sample { score, size }.movement(&previous).map(|moved| (moved.trend, moved.significant))
    }

    #[test]
    fn bands_change_at_their_edges() {
        let bands = [100.0, 80.0, 79.9, 65.0, 64.9, 50.0, 49.9, 0.0].map(|score| Band::of(score).as_str());
        assert_eq!(bands, ["excellent", "excellent", "good", "good", "fair", "fair", "poor", "poor"]);
    }

    #[test]
    fn a_trend_is_three_points_from_the_third_cycle_on() {
        assert_eq!(movement(8.0, &[10.0], 90.0), None);
        assert_eq!(movement(8.0, &[60.1, 64.1], 65.1), Some((Trend::Improving, false)));
        assert_eq!(movement(8.0, &[60.1, 64.1], 65.0), Some((Trend::Stable, false)));
        assert_eq!(movement(8.0, &[60.1, 64.1], 59.2), Some((Trend::Stable, false)));
        assert_eq!(movement(8.0, &[60.1, 64.1], 59.1), Some((Trend::Declining, false)));
    }

    #[test]
    fn significance_depends_on_the_size_of_the_suite() {
        assert_eq!(movement(8.0, &[75.0; 5], 62.5), Some((Trend::Declining, false)));
        assert_eq!(movement(200.0, &[75.0; 5], 62.5), Some((Trend::Declining, true)));
        assert_eq!(movement(8.0, &[100.0; 2], 25.0), Some((Trend::Declining, true)));
    }

    #[test]
    fn the_interval_is_wilsons() {
        assert_eq!(Sample { score: 80.0, size: 10.0 }.interval(), Interval { low: 49.0, high: 94.3 });
        assert_eq!(Sample { score: 0.0, size: 8.0 }.interval(), Interval { low: 0.0, high: 32.4 });
    }

    #[test]
    fn uneven_weights_count_as_fewer_cases() {
        assert_eq!(Sample::of([(1.0, 3.0), (0.0, 1.0)]), Some(Sample { score: 75.0, size: 1.6 }));
        assert_eq!(Sample::of([(1.0, 0.0)]), None);
    }
}
