//! Measures whether words or a sentence model find the better examples. It costs no call to a model.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Cycle, learnable};
use crate::Result;
use crate::eval::{Briefing, Runner};
use crate::memory::{self, Retrieval, Scope, likeness};

/// Fewer cases cannot tell the two apart, and are not worth a download.
const FEWEST_CASES: usize = 24;

/// How like a case's right answer the answer of its near examples is, from 0 to 100, by how they are found.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ExampleMatch {
    pub words: f64,
    pub sentences: f64,
}

/// Words win a tie, since they cost nothing.
pub fn choose(runner: &Runner<'_>, scope: &Scope, cycle: &mut Cycle) -> Result<()> {
    let cases = &runner.suite.cases;
    let solved = |place: usize| Some((place, cases[place].solution.as_deref()?));
    let solved: Vec<_> = learnable(runner.suite).into_iter().filter_map(solved).collect();
    if cycle.examples_added == 0 || solved.len() < FEWEST_CASES {
        return Ok(());
    }
    let measure = |briefing: &Briefing<'_>| -> Result<f64> {
        let mut sum = 0.0;
        for &(place, solution) in &solved {
            sum += briefing.candidates(place)?.common_answer().map_or(0.0, |found| likeness(found, solution));
        }
        Ok(100.0 * sum / solved.len() as f64)
    };
    let by_words = Briefing::by_words(runner)?;
    let words = measure(&by_words)?;
    let by_sentences = by_words.by_sentences(runner)?;
    if by_sentences.retrieval() == Retrieval::Words {
        cycle.warnings.extend(by_sentences.warning);
        return Ok(());
    }
    let sentences = measure(&by_sentences)?;
    cycle.example_match = Some(ExampleMatch { words, sentences });
    let better = if sentences > words { Retrieval::Sentences } else { Retrieval::Words };
    memory::edit(runner.project, |edit| {
        edit.describe(format!(
            "examples are found by {better} (match by words {words:.0}, by sentences {sentences:.0})"
        ));
        edit.update_scope(&scope.name, |scope| scope.retrieval = better).map(drop)
    })
}
