//! What came of running a suite.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::judge::Grade;
use super::target::Answer;
use super::{Briefing, Run, Runner};
use crate::memory::{InstinctId, Retrieval, Style};
use crate::redact::redact;
use crate::stats::{Band, Interval, Sample};
use crate::suite::Case;
use crate::{Error, ErrorKind, Result, text, word_enum};

word_enum! {
    pub enum Outcome {
        Passed = "passed",
        Failed = "failed",
        /// There was no answer, or it could not be judged. The case has no score.
        Error = "error",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CaseResult {
    pub id: String,
    pub name: String,
    pub area: String,
    pub weight: f64,
    pub held_out: bool,
    pub outcome: Outcome,
    /// From 0 to 100.
    pub score: Option<f64>,
    pub latency_ms: Option<u64>,
    /// Redacted, and shortened to about 2,000 bytes.
    pub answer: String,
    /// Why it failed or has no score.
    pub reason: String,
    /// The instincts in its prompt.
    pub instincts: Vec<InstinctId>,
}

impl CaseResult {
    pub(crate) const LONGEST_ANSWER: usize = 2000;

    pub(super) fn undecided(case: &Case, instincts: Vec<InstinctId>) -> Self {
        Self {
            id: redact(&case.id).into(),
            name: redact(&case.name).into(),
            area: case.area.clone(),
            weight: case.weight,
            held_out: case.held_out,
            outcome: Outcome::Error,
            score: None,
            latency_ms: None,
            answer: String::new(),
            reason: String::new(),
            instincts,
        }
    }

    pub(super) fn with_error(self, error: &Error) -> Self {
        Self { reason: text::one_line(&redact(&error.to_string()), 400), ..self }
    }

    pub(super) fn with_grade(self, grade: &Grade, answer: &Answer) -> Self {
        Self {
            outcome: if grade.passed { Outcome::Passed } else { Outcome::Failed },
            score: Some(100.0 * grade.score),
            latency_ms: Some(answer.latency.as_millis() as u64),
            answer: text::clip(&redact(&answer.text), Self::LONGEST_ANSWER).into(),
            reason: text::one_line(&redact(&grade.reason), 1000),
            ..self
        }
    }

    /// None for an error.
    pub fn passed(&self) -> Option<bool> {
        (self.outcome != Outcome::Error).then_some(self.outcome == Outcome::Passed)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AreaScore {
    pub name: String,
    pub score: f64,
}

/// One run of a suite, without its cases.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Summary {
    pub id: i64,
    pub at: Timestamp,
    pub suite: String,
    /// The model or program that was tested.
    pub target: String,
    /// The weighted mean of the cases that could run, from 0 to 100; null when none could.
    pub score: Option<f64>,
    pub passed: u32,
    pub failed: u32,
    pub errors: u32,
    pub total: u32,
    pub interval: Option<Interval>,
    /// How many equally weighted cases would give a score this noisy.
    pub effective_cases: f64,
    pub band: Option<Band>,
    pub advice: Option<String>,
    /// The score of the held-out cases, which played no part in any lesson or choice.
    pub held_out_score: Option<f64>,
    pub areas: Vec<AreaScore>,
    /// Whether prompts could get instincts.
    pub memory: bool,
    /// How they got them; null when no prompt had any, or only proven rules could be used.
    pub style: Option<Style>,
    pub retrieval: Option<Retrieval>,
    pub avg_latency_ms: Option<u64>,
    pub duration_ms: u64,
    /// The budget ran out, which is why cases are errors.
    pub stopped_at_limit: bool,
    pub warnings: Vec<String>,
}

impl Summary {
    pub(crate) fn sample(&self) -> Option<Sample> {
        self.score.map(|score| Sample { score, size: self.effective_cases })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.score, self.interval) {
            (Some(score), Some(Interval { low, high })) => {
                write!(f, "score {score} ({low:.0} to {high:.0})")?
            }
            _ => f.write_str("no score")?,
        }
        write!(f, ", {} of {} passed", self.passed, self.total)?;
        if self.errors > 0 {
            write!(f, ", {}", text::count(self.errors, "error"))?;
        }
        self.held_out_score.iter().try_for_each(|score| write!(f, ", held-out {score}"))
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Report {
    #[serde(flatten)]
    pub summary: Summary,
    pub results: Vec<CaseResult>,
    /// The error that stopped the run early, or else its first. It is not stored.
    #[serde(skip)]
    pub trouble: Option<Error>,
}

impl Report {
    pub(crate) fn new(runner: &Runner<'_>, briefing: Option<&Briefing<'_>>, run: Run) -> Result<Self> {
        runner.cancel.check()?;
        let Run { results, trouble, .. } = run;
        let count = |outcome| results.iter().filter(|result| result.outcome == outcome).count() as u32;
        let whole = sample(&results);
        let mut by_area: BTreeMap<&str, Vec<&CaseResult>> = BTreeMap::new();
        results.iter().for_each(|result| by_area.entry(&result.area).or_default().push(result));
        let area =
            |(name, cases): (&str, _)| Some(AreaScore { name: name.to_owned(), score: sample(cases)?.score });
        let latencies: Vec<_> = results.iter().filter_map(|result| result.latency_ms).collect();
        let band = whole.map(|whole| Band::of(whole.score));
        let used = briefing.filter(|_| results.iter().any(|result| !result.instincts.is_empty()));
        let summary = Summary {
            id: 0,
            at: runner.project.now(),
            suite: runner.suite.name.clone(),
            target: runner.target_name.clone(),
            score: whole.map(|whole| whole.score),
            passed: count(Outcome::Passed),
            failed: count(Outcome::Failed),
            errors: count(Outcome::Error),
            total: results.len() as u32,
            interval: whole.map(Sample::interval),
            effective_cases: whole.map_or(0.0, |whole| whole.size),
            band,
            advice: band.map(|band| band.advice().to_owned()),
            held_out_score: sample(results.iter().filter(|result| result.held_out)).map(|part| part.score),
            areas: by_area.into_iter().filter_map(area).collect(),
            memory: briefing.is_some(),
            style: used.and_then(|briefing| briefing.style),
            retrieval: used.map(Briefing::retrieval),
            avg_latency_ms: latencies.iter().sum::<u64>().checked_div(latencies.len() as u64),
            duration_ms: runner.started.elapsed().as_millis() as u64,
            stopped_at_limit: trouble.as_ref().is_some_and(|error| *error.kind() == ErrorKind::Limit),
            warnings: runner
                .suite
                .warnings
                .iter()
                .chain(briefing.and_then(|it| it.warning.as_ref()))
                .cloned()
                .collect(),
        };
        Ok(Self { summary, results, trouble })
    }
}

fn sample<'a>(results: impl IntoIterator<Item = &'a CaseResult>) -> Option<Sample> {
    Sample::of(results.into_iter().filter_map(|result| Some((result.score? / 100.0, result.weight))))
}
