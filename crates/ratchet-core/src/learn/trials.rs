//! Runs cases with and without instincts, within a budget, and updates confidence from the pairs.
//!
//! A rule is tested by itself against no memory. A style is tested as a bundle against the proven rules,
//! which every prompt gets, so that it has no credit for them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::SignedDuration;

use super::{Cycle, learnable};
use crate::Result;
use crate::eval::{Briefing, Outcome, Report, Runner};
use crate::memory::{
    self, Candidates, Instinct, InstinctId, InstinctKind, Key, Recalled, Scope, State, Style,
};
use crate::stats::Pair;
use crate::store::Millis;

/// An outcome serves as half of a pair for this long; a provider's model drifts.
const OUTCOMES_LAST: SignedDuration = SignedDuration::from_hours(3);
/// Every style gets the first number of pairs, and up to the second while it is close to the best.
const RACE_PAIRS: (u32, u32) = (8, 24);
const CLOSE_POINTS: f64 = 20.0;
const CASES_PER_ROUND: usize = 4;
const PAIRS_PER_RULE: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Style(Style),
    Rule(InstinctId),
}

struct Wanted {
    subject: Subject,
    place: usize,
    with: Recalled,
    without: Recalled,
}

struct Observed {
    subject: Subject,
    case: Key,
    instincts: Vec<InstinctId>,
    pair: Pair,
}

pub struct Tested {
    /// Whether some pair told anything, or there are more to run.
    pub found_news: bool,
}

struct Trials<'a> {
    runner: &'a Runner<'a>,
    cycle: &'a mut Cycle,
    /// With the evidence of this cycle so far.
    scope: Scope,
    candidates: Vec<(usize, Candidates)>,
    conditions: Key,
    outcomes: HashMap<Key, bool>,
    tried: HashSet<(Subject, Key)>,
    observed: Vec<Observed>,
    runs_left: u32,
    more_to_run: bool,
}

pub fn test<'a>(
    runner: &'a Runner<'a>,
    scope: &Scope,
    report: &Report,
    cycle: &'a mut Cycle,
) -> Result<Tested> {
    let briefing = Briefing::new(runner)?;
    let with_candidates = |place| Ok((place, briefing.candidates(place)?));
    let current = memory::scopes(runner.project)?.into_iter().find(|current| current.name == scope.name);
    // A case that cannot be run would come first in every round.
    let usable =
        learnable(runner.suite).into_iter().filter(|&place| report.results[place].outcome != Outcome::Error);
    let mut trials = Trials {
        runner,
        cycle,
        scope: current.unwrap_or_else(|| scope.clone()),
        candidates: usable.map(with_candidates).collect::<Result<_>>()?,
        conditions: runner.conditions()?,
        outcomes: HashMap::new(),
        tried: HashSet::new(),
        observed: Vec::new(),
        runs_left: runner.project.settings.learn.trials_per_cycle,
        more_to_run: false,
    };
    let scored = report.results.iter().enumerate();
    trials.remember(
        scored.filter_map(|(place, result)| Some((place, &result.instincts[..], result.passed()?))),
    )?;

    while trials.race(|trials, style| trials.is_contender(style))? {}
    if let Some(best) = trials.scope.best_style(&runner.target_name) {
        let wanted = trials.pairs_of(best, usize::MAX);
        trials.run(wanted)?;
    }
    trials.try_rules()?;
    while trials.race(|trials, _| trials.proven_gain().is_none())? {}
    trials.finish()
}

/// A significant fall says that what was measured no longer holds, so the styles race again.
pub fn reopen(runner: &Runner<'_>, scope: &Scope) -> Result<()> {
    memory::edit(runner.project, |edit| {
        edit.tx.execute("DELETE FROM learn_outcomes", [])?;
        edit.describe(format!("the score of {} fell, so its styles are on trial again", scope.name));
        let forget = |scope: &mut Scope| scope.styles.retain(|record| record.target != runner.target_name);
        let scope = edit.update_scope(&scope.name, forget)?;
        edit.judge_examples(&scope).map(drop)
    })
}

impl Trials<'_> {
    fn record(&self, style: Style) -> memory::StyleRecord {
        self.scope.record(&self.runner.target_name, style)
    }

    fn gain(&self, style: Style) -> f64 {
        self.record(style).evidence.pairs.gain()
    }

    /// The gain of the style in use, once it is proven.
    fn proven_gain(&self) -> Option<f64> {
        let best = self.scope.best_style(&self.runner.target_name)?;
        (self.record(best).state == State::Proven).then(|| self.gain(best))
    }

    fn is_contender(&self, style: Style) -> bool {
        let best = Style::ALL.iter().map(|&other| self.gain(other)).fold(0.0, f64::max);
        let pairs = self.record(style).evidence.pairs.pairs();
        pairs < RACE_PAIRS.0
            || (best > 0.0 && pairs < RACE_PAIRS.1 && self.gain(style) >= best - CLOSE_POINTS)
    }

    /// One round for the styles that `enters` admits, on the same cases. Returns whether any pair came of it.
    fn race(&mut self, enters: impl Fn(&Self, Style) -> bool) -> Result<bool> {
        let entrants = Style::ALL.iter().filter(|&&style| enters(self, style));
        let mut wanted: Vec<_> = entrants.flat_map(|&style| self.pairs_of(style, CASES_PER_ROUND)).collect();
        wanted.sort_by_key(|wanted| self.runner.suite.cases[wanted.place].key());
        self.run(wanted)
    }

    fn pairs_of(&self, style: Style, most: usize) -> Vec<Wanted> {
        let (record, subject) = (self.record(style), Subject::Style(style));
        let open = self.candidates.iter().filter(|(place, _)| {
            let case = self.runner.suite.cases[*place].key();
            record.state != State::Retired
                && record.evidence.wants(case)
                && !self.tried.contains(&(subject, case))
        });
        let budget = self.runner.project.settings.learn.recall_tokens;
        let wanted = open.map(|(place, found)| Wanted {
            subject,
            place: *place,
            with: found.select(Some(style), budget),
            without: found.select(None, budget),
        });
        wanted
            .filter(|wanted| wanted.with.instincts.len() > wanted.without.instincts.len())
            .take(most)
            .collect()
    }

    /// Tries each rule alone, the most promising first, unless rules are known to do little for this model.
    fn try_rules(&mut self) -> Result<()> {
        if self.proven_gain().is_some_and(|best| self.gain(Style::Rules) < best / 4.0) {
            return Ok(());
        }
        let mut by_rule = BTreeMap::<_, Vec<Wanted>>::new();
        for (place, found) in &self.candidates {
            for rule in found.rules().filter(|rule| rule.wants(self.runner.suite.cases[*place].key())) {
                let rank = (rule.state, Reverse(rule.confidence.to_bits()), rule.id);
                let pairs = by_rule.entry(rank).or_default();
                if pairs.len() < PAIRS_PER_RULE {
                    let (with, without) = (Recalled { instincts: vec![rule.clone()] }, Recalled::default());
                    pairs.push(Wanted { subject: Subject::Rule(rule.id), place: *place, with, without });
                }
            }
        }
        self.run(by_rule.into_values().flatten().collect()).map(drop)
    }

    fn outcome_key(&self, place: usize, instincts: &[InstinctId]) -> Key {
        let case = self.runner.suite.cases[place].fingerprint().and(self.conditions.bytes());
        instincts.iter().fold(case, |key, id| key.and(id.0.to_le_bytes()))
    }

    /// Stores outcomes at once, so that a kill wastes none, and takes in all that are still fresh.
    fn remember<'i>(
        &mut self,
        outcomes: impl Iterator<Item = (usize, &'i [InstinctId], bool)>,
    ) -> Result<()> {
        self.outcomes = self.runner.project.store.write(|tx| {
            tx.execute("DELETE FROM learn_outcomes WHERE at < ?", [Millis(tx.now - OUTCOMES_LAST)])?;
            let mut add = tx.prepare_cached("REPLACE INTO learn_outcomes VALUES (?, ?, ?)")?;
            for (place, instincts, passed) in outcomes {
                add.execute((self.outcome_key(place, instincts), Millis(tx.now), passed))?;
            }
            let mut all = tx.prepare_cached("SELECT key, passed FROM learn_outcomes")?;
            Ok(all.query_map([], |row| <(Key, bool)>::try_from(row))?.collect::<Result<_, _>>()?)
        })?;
        Ok(())
    }

    /// Completes those of the pairs that the budget allows. Returns whether there were any.
    fn run(&mut self, wanted: Vec<Wanted>) -> Result<bool> {
        let (mut runs, mut planned) = (Vec::new(), HashSet::new());
        for Wanted { place, with, without, .. } in &wanted {
            let halves = [with, without].map(|half| (self.outcome_key(*place, &half.ids()), half));
            let missing: Vec<_> = halves
                .into_iter()
                .filter(|(key, _)| !self.outcomes.contains_key(key) && !planned.contains(key))
                .collect();
            let Some(left) = self.runs_left.checked_sub(missing.len() as u32) else {
                self.more_to_run = self.runner.project.settings.learn.trials_per_cycle > 1;
                continue;
            };
            self.runs_left = left;
            planned.extend(missing.iter().map(|(key, _)| *key));
            runs.extend(missing.into_iter().map(|(_, half)| (*place, half)));
        }
        let run = self
            .runner
            .run("testing instincts", runs.len(), |index| Ok((runs[index].0, runs[index].1.clone())))?;
        self.cycle.trial_runs += runs.len() as u32;
        if let Some(error) = run.trouble {
            if run.halted || error.outage().is_some() {
                (self.runs_left, self.more_to_run) = (0, true);
            }
            let warning = format!("some instincts are not tested yet: {error}");
            if !self.cycle.warnings.contains(&warning) {
                self.cycle.warnings.push(warning);
            }
        }
        let results = runs.iter().zip(&run.results);
        self.remember(
            results
                .filter_map(|((place, _), result)| Some((*place, &result.instincts[..], result.passed()?))),
        )?;
        let before = self.observed.len();
        wanted.iter().for_each(|wanted| self.observe(wanted));
        Ok(self.observed.len() > before)
    }

    fn observe(&mut self, Wanted { subject, place, with, without }: &Wanted) {
        let (case, instincts) = (&self.runner.suite.cases[*place], with.ids());
        self.tried.insert((*subject, case.key()));
        let outcome = |instincts| self.outcomes.get(&self.outcome_key(*place, instincts)).copied();
        let without = without.ids();
        let (Some(with), Some(without)) = (outcome(&instincts), outcome(&without)) else { return };
        let pair = Pair {
            with,
            without,
            in_weak_area: self.cycle.weak_areas.iter().any(|area| area.name == case.area),
        };
        if let Subject::Style(style) = *subject {
            let mut record = self.record(style);
            record.evidence.count(case.key(), pair);
            record.state = record.state.after(&record.evidence.pairs);
            self.scope.set_record(record);
        }
        self.observed.push(Observed { subject: *subject, case: case.key(), instincts, pair });
    }

    /// Stores all the evidence as one change.
    fn finish(self) -> Result<Tested> {
        let best = self.scope.best_style(&self.runner.target_name);
        // Where rules are in the prompt too, they may be what helps or harms.
        let credited = best.filter(|best| best.is_of_examples()).unwrap_or(Style::Examples);
        let bundle_proven = self.scope.examples_proven();
        let mut by_instinct = BTreeMap::<InstinctId, Vec<&Observed>>::new();
        for observed in &self.observed {
            observed.instincts.iter().for_each(|id| by_instinct.entry(*id).or_default().push(observed));
        }
        let weigh = |instinct: &mut Instinct, Observed { subject, case, pair, .. }: &Observed| {
            let is_tested = match *subject {
                Subject::Rule(_) => true,
                Subject::Style(style) => style == credited && instinct.kind == InstinctKind::Example,
            };
            is_tested && instinct.observe(*case, *pair, bundle_proven)
        };
        let cycle = self.cycle;
        memory::edit(self.runner.project, |edit| {
            for (id, pairs) in by_instinct {
                let mut was = State::Trial;
                let updated = edit.update_instinct(id, |instinct| {
                    was = instinct.state;
                    pairs.iter().filter(|observed| weigh(instinct, observed)).count() > 0
                })?;
                let became = updated.as_ref().map(|instinct| instinct.state).filter(|state| *state != was);
                cycle.instincts_updated += u32::from(updated.is_some());
                cycle.proven += u32::from(became == Some(State::Proven));
                cycle.retired += u32::from(became == Some(State::Retired));
            }
            cycle.proven += edit.judge_examples(&self.scope)?;
            let style = best.map_or("proven rules only", Style::as_str);
            edit.describe(format!(
                "weighed {}; style in use: {style}",
                crate::text::count(self.observed.len(), "pair")
            ));
            edit.update_scope(&self.scope.name, |scope| scope.styles.clone_from(&self.scope.styles))
        })?;
        let telling = self.observed.iter().any(|observed| !(observed.pair.with && observed.pair.without));
        Ok(Tested { found_news: telling || self.more_to_run })
    }
}
