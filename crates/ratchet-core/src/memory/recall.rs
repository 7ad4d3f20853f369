//! Finds the instincts that bear on an input, and words them for a prompt.

use std::fmt::Write;

use rusqlite::Connection;
use serde::Serialize;
use utoipa::ToSchema;

use super::instincts::IN_USE;
use super::words::{Terms, terms};
use super::{Audience, Example, Instinct, InstinctId, InstinctKind, Key, State, Style, index, rows, scopes};
use crate::model::estimate_tokens;
use crate::{Error, Project, Result, text};

const MOST_RULES: usize = 5;
const MOST_EXAMPLES: usize = 3;
/// How many of the nearest examples have a say in which answer is the common one.
pub(super) const VOTERS: usize = 8;
const HEADING: &str = "Lessons from earlier runs. Those marked unproven are still being tested.";

/// Instincts for one prompt, the most relevant first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, ToSchema)]
#[serde(transparent)]
pub struct Recalled {
    pub instincts: Vec<Instinct>,
}

impl Recalled {
    pub fn ids(&self) -> Vec<InstinctId> {
        self.instincts.iter().map(|instinct| instinct.id).collect()
    }

    /// All of it as a passage for a prompt; empty when nothing was recalled.
    pub fn render(&self) -> String {
        passage(self.instincts.iter())
    }

    /// The rules alone, for a prompt that shows the examples as turns.
    pub fn render_rules(&self) -> String {
        passage(self.instincts.iter().filter(|instinct| instinct.example.is_none()))
    }

    /// The nearest comes last, next to the question, where a model heeds it most.
    pub fn examples(&self) -> impl Iterator<Item = &Example> {
        self.instincts.iter().rev().filter_map(|instinct| instinct.example.as_ref())
    }
}

fn passage<'a>(instincts: impl Iterator<Item = &'a Instinct>) -> String {
    let lines: Vec<_> = instincts.map(line).collect();
    if lines.is_empty() { String::new() } else { format!("{HEADING}\n{}", lines.join("\n")) }
}

pub(super) fn line(instinct: &Instinct) -> String {
    let mut line = String::from(if instinct.state == State::Proven { "- " } else { "- (unproven) " });
    let _ = match &instinct.example {
        Some(Example { input, answer }) => write!(line, "Example input: {input}\nRight answer: {answer}"),
        None if instinct.scope.is_some() || instinct.trigger.is_empty() => {
            write!(line, "{}", instinct.pattern)
        }
        None => write!(line, "{} (Seen when: {})", instinct.pattern, text::one_line(&instinct.trigger, 160)),
    };
    line.replace('\n', "\n  ")
}

/// The instincts that are related to `input`, within about `token_budget` tokens.
/// Of what suites taught, only proven rules are among them.
pub fn recall(project: &Project, input: &str, token_budget: u32) -> Result<Recalled> {
    recall_as(project, input, None, token_budget)
}

/// What a case of the named suite would get for `input`, found by words.
pub fn recall_for_suite(project: &Project, suite: &str, input: &str, token_budget: u32) -> Result<Recalled> {
    let all = scopes(project)?;
    let Some(scope) = all.iter().find(|scope| scope.name == suite) else {
        let names: Vec<_> = all.iter().map(|scope| scope.name.as_str()).collect();
        let error = Error::not_found(format!("nothing has been learned from a suite named {suite}"));
        return Err(error.with_hint(format!("suites in memory: [{}]", names.join(", "))));
    };
    recall_as(project, input, Some(&Audience { scope: scope.clone(), same_task: true }), token_budget)
}

fn recall_as(project: &Project, input: &str, audience: Option<&Audience>, budget: u32) -> Result<Recalled> {
    let query = Query { input, case: None, audience, nearest: None };
    let found = project.store.read(|db| Candidates::find(db, &query))?;
    Ok(found.select(Some(Style::Both), budget))
}

pub struct Query<'a> {
    pub input: &'a str,
    /// The case that is about to be scored, whose own instincts are left out.
    pub case: Option<Key>,
    pub audience: Option<&'a Audience>,
    /// The scope's nearest examples by a sentence model, in place of those by words.
    pub nearest: Option<&'a [(InstinctId, f32)]>,
}

/// What could go into one prompt, best first, each with its relevance.
#[derive(Debug, Clone, Default)]
pub struct Candidates {
    rules: Vec<(Instinct, f32)>,
    examples: Vec<(Instinct, f32)>,
}

impl Candidates {
    pub fn find(db: &Connection, query: &Query<'_>) -> Result<Self> {
        let words = terms(query.input);
        let mut rules = gather(db, query, &words, InstinctKind::Rule)?;
        let merit = |(rule, relevance): &(Instinct, f32)| f64::from(*relevance) * rule.confidence;
        let unproven = |(rule, _): &(Instinct, f32)| rule.state != State::Proven;
        rules.sort_by(|a, b| unproven(a).cmp(&unproven(b)).then(merit(b).total_cmp(&merit(a))));
        rules.truncate(MOST_RULES);
        let mut examples = gather(db, query, &words, InstinctKind::Example)?;
        examples.sort_by(|a, b| b.1.total_cmp(&a.1));
        examples.truncate(VOTERS);
        Ok(Self { rules, examples })
    }

    pub fn rules(&self) -> impl Iterator<Item = &Instinct> {
        self.rules.iter().map(|(rule, _)| rule)
    }

    /// The answer that the near examples give, the nearer counting for more.
    pub fn common_answer(&self) -> Option<&str> {
        let support = |answer: &str| -> f32 {
            let agreeing = self.examples.iter().filter(|(example, _)| answer_of(example) == Some(answer));
            agreeing.map(|(_, relevance)| relevance * relevance).sum()
        };
        let answers = self.examples.iter().rev().filter_map(|(example, _)| answer_of(example));
        answers.max_by(|a, b| support(a).total_cmp(&support(b)))
    }

    /// What a prompt in `style` gets. Proven rules go in whatever the style, and with none.
    pub fn select(&self, style: Option<Style>, token_budget: u32) -> Recalled {
        let with_rules = matches!(style, Some(Style::Both | Style::Rules));
        let common = self.common_answer();
        let shown = |example: &&Instinct| match style {
            Some(Style::Both | Style::Examples) => true,
            Some(Style::Agreeing) => answer_of(example) == common,
            Some(Style::Rules) | None => false,
        };
        let examples = self.examples.iter().map(|(example, _)| example).filter(shown).take(MOST_EXAMPLES);
        let proven = self.rules().filter(|rule| rule.state == State::Proven);
        let on_trial = self.rules().filter(|rule| with_rules && rule.state != State::Proven);
        let mut room = u64::from(token_budget).saturating_sub(estimate_tokens(HEADING));
        let fits = |instinct: &&Instinct| {
            room.checked_sub(estimate_tokens(&line(instinct)) + 1).map(|left| room = left).is_some()
        };
        Recalled { instincts: proven.chain(examples).chain(on_trial).filter(fits).cloned().collect() }
    }
}

fn answer_of(instinct: &Instinct) -> Option<&str> {
    instinct.example.as_ref().map(|example| example.answer.as_str())
}

fn gather(
    db: &Connection,
    query: &Query<'_>,
    words: &Terms,
    kind: InstinctKind,
) -> Result<Vec<(Instinct, f32)>> {
    // Some of the best may turn out to be the case's own.
    const WANTED: usize = VOTERS + 2;
    let mut hits = Vec::new();
    if let Some(Audience { scope, same_task }) = query.audience {
        hits = match query.nearest {
            Some(nearest) if kind == InstinctKind::Example => {
                nearest.iter().map(|(id, near)| (id.0, *near)).collect()
            }
            _ => {
                index::search(db, &rows::instinct_shelf(kind, Some(&scope.name)), words, !same_task, WANTED)?
            }
        };
        // Within one task, a trusted rule holds whatever the words, and any example shows the form.
        if *same_task && (kind == InstinctKind::Rule || hits.len() <= MOST_EXAMPLES) {
            let trusted =
                format!("SELECT id FROM instincts {IN_USE} ORDER BY confidence DESC, id LIMIT {MOST_RULES}");
            for id in db.prepare_cached(&trusted)?.query_map((&scope.name, kind), |row| row.get(0))? {
                hits.push((id?, 0.0));
            }
        }
    }
    hits.extend(index::search(db, &rows::instinct_shelf(kind, None), words, true, WANTED)?);
    let mut found: Vec<(Instinct, f32)> = Vec::new();
    for (number, relevance) in hits {
        if found.iter().all(|(known, _)| known.id.0 != number)
            && let Some(instinct) = rows::get::<Instinct>(db, number)?
            && instinct.state != State::Retired
            && (query.case.is_none() || instinct.origin != query.case)
        {
            found.push((instinct, relevance));
        }
    }
    Ok(found)
}
