//! How often chance alone is called a significant trend, in seeded simulation.

use super::{Sample, Trend};

const CYCLES: usize = 20_000;

/// The shares of cycles with a trend and with a significant one, when nothing changes.
fn false_trends(cases: usize, pass_rate: f64) -> (f64, f64) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut history: Vec<Sample> = Vec::new();
    let (mut judged, mut trends, mut significant) = (0.0, 0.0, 0.0);
    for cycle in 0..CYCLES {
        // Short histories are the noisiest, so start afresh often.
        if cycle % 20 == 0 {
            history.clear();
        }
        let sample = Sample::of((0..cases).map(|_| (f64::from(random.f64() < pass_rate), 1.0))).unwrap();
        if let Some(movement) = sample.movement(&history) {
            judged += 1.0;
            trends += f64::from(movement.trend != Trend::Stable);
            significant += f64::from(movement.significant);
        }
        history.insert(0, sample);
    }
    (trends / judged, significant / judged)
}

#[test]
fn chance_is_a_significant_trend_in_at_most_5_percent_of_cycles() {
    let (trends, significant) = false_trends(8, 0.7);
    assert!(trends > 0.8 && significant <= 0.05, "{trends} {significant}");
    for (cases, pass_rate) in [(3, 0.5), (8, 0.5), (8, 0.95), (30, 0.7), (100, 0.5)] {
        let (_, significant) = false_trends(cases, pass_rate);
        assert!(significant <= 0.05, "{cases} cases at {pass_rate}: {significant}");
    }
}
