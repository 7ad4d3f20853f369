//! Decides on noisy scores. The threshold is the rule; the measured noise says when to act on it.

use statrs::statistics::Statistics;

use crate::scores::{Score, ScoreKind};

/// Scores before a fix that it is compared with. Fixes are made when scores are low, so a short
/// baseline would hide harm behind the rebound.
pub const BASELINE: u32 = 32;
/// The counts of new scores at which probation looks.
pub const LOOKS: [usize; 4] = [8, 16, 24, 32];
/// A fix goes back when the mean falls by more than this.
const TOLERATED_FALL: f64 = 0.5 + 1e-9;
/// A fix is kept early only when a fall of this much is ruled out.
const HARMFUL_FALL: f64 = 1.0;
const ERRORS_TO_REVERT: f64 = 2.5;
const ERRORS_TO_KEEP: f64 = 2.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Comparison {
    pub before: f64,
    pub after: f64,
    pub count: usize,
    /// The standard error of the difference.
    error: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    Keep(Comparison),
    Revert(Comparison),
    Watch,
}

impl Comparison {
    /// Neither side may be empty.
    fn of(before: &[f64], after: &[f64]) -> Self {
        let squares = |values: &[f64]| values.population_variance() * values.len() as f64;
        let (m, n) = (before.len() as f64, after.len() as f64);
        let variance = (squares(before) + squares(after)) / (m + n - 2.0).max(1.0);
        let error = (variance.max(0.0) * (1.0 / m + 1.0 / n)).sqrt();
        Self { before: before.mean(), after: after.mean(), count: after.len(), error }
    }

    fn fall(&self) -> f64 {
        self.before - self.after
    }

    fn fell_by(&self, errors: f64) -> bool {
        self.fall() > TOLERATED_FALL.max(errors * self.error)
    }

    fn outcome(self, errors: f64) -> Outcome {
        if self.fell_by(errors) { Outcome::Revert(self) } else { Outcome::Keep(self) }
    }
}

/// What the scores since a fix say so far.
pub fn judge(baseline: &[f64], since: &[f64]) -> Outcome {
    for look in LOOKS.into_iter().filter(|look| *look <= since.len() && !baseline.is_empty()) {
        let seen = Comparison::of(baseline, &since[..look]);
        if look == LOOKS[LOOKS.len() - 1] {
            return seen.outcome(0.0);
        }
        let harmless = !seen.fell_by(0.0) && seen.fall() + ERRORS_TO_KEEP * seen.error < HARMFUL_FALL;
        if harmless || seen.fell_by(ERRORS_TO_REVERT) {
            return seen.outcome(ERRORS_TO_REVERT);
        }
    }
    Outcome::Watch
}

/// What the scores say when no more will come. `Watch` means that there are too few to say anything.
pub fn judge_finally(baseline: &[f64], since: &[f64]) -> Outcome {
    match since.len() {
        count if count < 3 || baseline.is_empty() => Outcome::Watch,
        count if count < LOOKS[0] => Comparison::of(baseline, since).outcome(ERRORS_TO_REVERT),
        _ => Comparison::of(baseline, since).outcome(0.0),
    }
}

/// The latest scores against those before them, if they are clearly lower.
pub fn downward_trend(scores: &[Score]) -> Option<Comparison> {
    let recent = LOOKS[0].min(scores.len() / 2);
    let (before, after) = scores.split_at(scores.len() - recent);
    let (before, after) = on_one_scale(before, after);
    (recent >= 3).then(|| Comparison::of(&before, &after)).filter(|seen| seen.fell_by(ERRORS_TO_KEEP))
}

/// Shifts each kind of score by its own baseline, so that more dreams and fewer tasks is not a fall.
pub fn on_one_scale(baseline: &[Score], since: &[Score]) -> (Vec<f64>, Vec<f64>) {
    let overall = baseline.iter().map(|score| score.value).mean();
    let shift = |kind: ScoreKind| {
        let own = baseline.iter().filter(|score| score.kind == kind).map(|score| score.value).mean();
        if own.is_nan() { 0.0 } else { overall - own }
    };
    let shifted = |scores: &[Score]| scores.iter().map(|score| score.value + shift(score.kind)).collect();
    (shifted(baseline), shifted(since))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scores::ScoreSource;

    const TRIALS: u32 = 10_000;

    struct Rates {
        reverted: f64,
        plain: f64,
        waited: f64,
    }

    /// `drift` is how much of each score's noise carries over into the next.
    fn simulate(noise: f64, fall: f64, drift: f64) -> Rates {
        let mut random = fastrand::Rng::with_seed(1);
        let mut normal =
            || (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos();
        let mut sum = Rates { reverted: 0.0, plain: 0.0, waited: 0.0 };
        for _ in 0..TRIALS {
            let mut level = normal();
            let mut score = |mean: f64| {
                level = drift * level + (1.0 - drift * drift).sqrt() * normal();
                mean + noise * level
            };
            let baseline: Vec<_> = (0..32).map(|_| score(6.0)).collect();
            let since: Vec<_> = (0..32).map(|_| score(6.0 - fall)).collect();
            let outcome = judge(&baseline, &since);
            let (Outcome::Keep(seen) | Outcome::Revert(seen)) = outcome else { panic!("undecided at 32") };
            sum.reverted += f64::from(matches!(outcome, Outcome::Revert(_)));
            sum.plain += f64::from(baseline[24..].mean() - since[..8].mean() > 0.5);
            sum.waited += seen.count as f64;
        }
        let trials = f64::from(TRIALS);
        Rates { reverted: sum.reverted / trials, plain: sum.plain / trials, waited: sum.waited / trials }
    }

    #[test]
    fn in_simulation_neither_error_is_above_the_plain_rules() {
        let mut table = String::new();
        for (noise, drift) in [(0.2, 0.0), (0.5, 0.0), (1.0, 0.0), (2.0, 0.0), (1.0, 0.5), (1.0, 0.9)] {
            let (harmless, harmful) = (simulate(noise, 0.0, drift), simulate(noise, 1.0, drift));
            table += &format!(
                "noise {noise}, drift {drift}: harmless reverted {:.1}% (plain {:.1}%), fall of 1 caught {:.1}% (plain {:.1}%), waited {:.0}\n",
                harmless.reverted * 100.0,
                harmless.plain * 100.0,
                harmful.reverted * 100.0,
                harmful.plain * 100.0,
                harmless.waited,
            );
            if drift == 0.0 {
                assert!(harmless.reverted <= harmless.plain && harmful.reverted >= harmful.plain, "{table}");
                assert!(noise != 1.0 || harmless.reverted <= 0.03 && harmful.reverted >= 0.93, "{table}");
            }
        }
        insta::assert_snapshot!(table, @r"
        noise 0.2, drift 0: harmless reverted 0.0% (plain 0.0%), fall of 1 caught 100.0% (plain 100.0%), waited 8
        noise 0.5, drift 0: harmless reverted 0.5% (plain 2.3%), fall of 1 caught 99.3% (plain 97.5%), waited 8
        noise 1, drift 0: harmless reverted 2.2% (plain 15.8%), fall of 1 caught 94.7% (plain 83.9%), waited 11
        noise 2, drift 0: harmless reverted 15.3% (plain 30.7%), fall of 1 caught 83.1% (plain 68.9%), waited 22
        noise 1, drift 0.5: harmless reverted 12.4% (plain 25.5%), fall of 1 caught 80.9% (plain 74.4%), waited 11
        noise 1, drift 0.9: harmless reverted 26.2% (plain 26.5%), fall of 1 caught 69.7% (plain 73.6%), waited 9
        ");
    }

    #[test]
    fn on_steady_scores_it_is_the_plain_rule_at_eight() {
        assert_eq!(judge(&[8.0; 32], &[2.0; 7]), Outcome::Watch);
        assert!(matches!(judge(&[8.0; 32], &[7.4; 8]), Outcome::Revert(_)));
        assert!(matches!(judge(&[8.3; 32], &[7.8; 8]), Outcome::Keep(_)));
        assert!(matches!(judge(&[8.0], &[7.0; 8]), Outcome::Revert(_)));
        assert_eq!(judge(&[], &[1.0; 32]), Outcome::Watch);
    }

    #[test]
    fn a_change_in_the_mix_of_kinds_is_no_trend() {
        let score = |kind, value| Score {
            id: 0,
            at: jiff::Timestamp::UNIX_EPOCH,
            source: ScoreSource::Given,
            kind,
            value,
        };
        let mixed = [score(ScoreKind::Task, 9.0), score(ScoreKind::Dream, 5.0)].repeat(16);
        assert_eq!(downward_trend(&[&mixed[..], &[score(ScoreKind::Dream, 5.0); 8]].concat()), None);
        assert!(downward_trend(&[&mixed[..], &[score(ScoreKind::Task, 7.0); 8]].concat()).is_some());
        assert_eq!(downward_trend(&[]), None);
    }
}
