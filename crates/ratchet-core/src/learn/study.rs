//! Turns a run's failures into lessons and rules, and its right answers into examples.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use super::{Cycle, learnable, marks};
use crate::eval::{CaseResult, Outcome, Report, Runner};
use crate::host::crash_point;
use crate::memory::{
    self, Edit, Example, Failure, Instinct, InstinctKind, Key, LessonId, NewLesson, Reflection, Scope, Source,
};
use crate::model::{Model, estimate_tokens};
use crate::suite::{Case, Suite};
use crate::{ErrorKind, Project, Result, text};

type Studied<'a> = (&'a Case, &'a CaseResult);

enum Explained {
    Added,
    Merged,
    Dropped,
    Waiting,
}

/// A suite with this many rules or examples in use gets no more of that kind.
fn most_in_use(suite: &Suite) -> u32 {
    // Variants have no end, and a loop that always learns from them never rests.
    if suite.is_generated() { 100 } else { 5000 }
}

/// Withdraws the examples of cases that have since been corrected or held out.
pub fn follow_edits(project: &Project, suite: &Suite) -> Result<()> {
    let known = memory::audience(project, &suite.name, suite.instruction)?.filter(|known| known.same_task);
    let Some(known) = known.filter(|_| !suite.is_generated()) else { return Ok(()) };
    let mut by_key = HashMap::<_, Vec<&Case>>::new();
    suite.cases.iter().for_each(|case| by_key.entry(case.key()).or_default().push(case));
    let is_outdated = |instinct: &Instinct| {
        let source = instinct.origin.and_then(|origin| by_key.get(&origin));
        let (Some(cases), Some(kept)) = (source, &instinct.example) else { return false };
        !cases.iter().any(|case| {
            let answer = case.solution.as_ref().unwrap_or(&kept.answer);
            !case.held_out && Example::as_stored(&case.input, answer) == *kept
        })
    };
    memory::edit(project, |edit| {
        let withdrawn = edit.withdraw_examples(&known.scope.name, is_outdated)?;
        for example in withdrawn.iter().filter_map(|instinct| instinct.example.as_ref()) {
            marks::clear(edit.tx, marks::of_example(&known.scope, example))?;
        }
        let withdrawn = text::count(withdrawn.len(), "example");
        edit.describe(format!("withdrew {withdrawn} that {} no longer gives", suite.name));
        Ok(())
    })
}

pub fn study(runner: &Runner<'_>, scope: &Scope, report: &Report, cycle: &mut Cycle) -> Result<()> {
    let cases =
        learnable(runner.suite).into_iter().map(|place| (&runner.suite.cases[place], &report.results[place]));
    let cases: Vec<Studied<'_>> = cases.filter(|(_, result)| result.outcome != Outcome::Error).collect();
    let failed: Vec<_> =
        cases.iter().copied().filter(|(_, result)| result.outcome == Outcome::Failed).collect();
    if failed.is_empty() {
        return Ok(());
    }
    // With the failures alone, the nearest example would often be of another answer. Fresh variants have no end.
    cycle.examples_added =
        keep_examples(runner, scope, if runner.suite.is_generated() { &failed } else { &cases })?;
    match runner.reflector()? {
        Some(reflector) => explain_all(runner, &reflector, scope, failed, cycle)?,
        None => cycle
            .warnings
            .push("failures are not explained, since `learn.reflector` names no model".to_owned()),
    }
    Ok(())
}

fn keep_examples(runner: &Runner<'_>, scope: &Scope, cases: &[Studied<'_>]) -> Result<u32> {
    memory::edit(runner.project, |edit| {
        let in_use = |edit: &Edit<'_>| edit.in_use(&scope.name, InstinctKind::Example);
        let before = in_use(edit)?;
        let mut room = most_in_use(runner.suite).saturating_sub(before);
        for &(case, result) in cases {
            let mark = marks::of_case(scope, case);
            if room > 0
                && !marks::is_set(edit.tx, mark)?
                && add_example(edit, runner, scope, (case, result), None)?
            {
                marks::set(edit.tx, runner.suite, mark)?;
                room -= 1;
            }
        }
        // Some were there already, from a copy of the case or from an import.
        let added = in_use(edit)?.saturating_sub(before);
        edit.describe(format!("added {} from {}", text::count(added, "example"), runner.suite.name));
        Ok(added)
    })
}

/// Returns whether the case has a right answer that fits in a prompt.
fn add_example(
    edit: &mut Edit<'_>,
    runner: &Runner<'_>,
    scope: &Scope,
    (case, result): Studied<'_>,
    lesson: Option<LessonId>,
) -> Result<bool> {
    let whole = result.outcome == Outcome::Passed && result.answer.len() < CaseResult::LONGEST_ANSWER;
    let Some(answer) = case.solution.as_ref().or(whole.then_some(&result.answer)) else { return Ok(false) };
    // Beyond this, no text of an instinct could be stored.
    let room = runner.project.settings.learn.recall_tokens.min(5000);
    let tokens = estimate_tokens(&case.input).max(estimate_tokens(&case.topic)) + estimate_tokens(answer);
    if tokens > room.into() || answer.trim().is_empty() {
        return Ok(false);
    }
    edit.add_instinct(Instinct {
        example: Some(Example { input: case.input.clone(), answer: answer.clone() }),
        trigger: case.topic.clone(),
        scope: Some(scope.name.clone()),
        origin: Some(case.key()),
        lessons: lesson.into_iter().collect(),
        ..Instinct::default()
    })?;
    Ok(true)
}

fn explain_all(
    runner: &Runner<'_>,
    reflector: &Model,
    scope: &Scope,
    failed: Vec<Studied<'_>>,
    cycle: &mut Cycle,
) -> Result<()> {
    let mark = |case: &Case| case.fingerprint().and(&scope.name).and(reflector.id());
    let (mut fresh, mut seen) = (Vec::new(), HashSet::new());
    for studied in failed {
        if seen.insert(mark(studied.0))
            && !runner.project.store.read(|db| marks::is_set(db, mark(studied.0)))?
        {
            fresh.push(studied);
        }
    }
    let rules = memory::edit(runner.project, |edit| edit.in_use(&scope.name, InstinctKind::Rule))?;
    let room = most_in_use(runner.suite).saturating_sub(rules);
    let most = runner.project.settings.learn.reflections_per_cycle.min(room);
    let turn = fresh.len().min(most as usize);
    let (trouble, halted) = (OnceLock::new(), OnceLock::new());
    let fates = runner.each("explaining failures", turn, reflector.concurrency(), |index| {
        if halted.get().is_some() {
            return Ok(Explained::Waiting);
        }
        match ask(runner, reflector, fresh[index]) {
            Ok(reflection) => keep_lesson(runner, scope, fresh[index], reflection, mark(fresh[index].0)),
            Err(error) if *error.kind() == ErrorKind::Interrupted => Err(error),
            Err(error) => {
                // Any other error may be about this case alone, which comes first again in the next cycle.
                if matches!(error.kind(), ErrorKind::Limit | ErrorKind::Outage(_)) {
                    let _ = halted.set(());
                }
                trouble.get_or_init(|| format!("some failures are not explained yet: {error}"));
                Ok(Explained::Waiting)
            }
        }
    })?;
    if most > 0 {
        cycle.reflections_waiting = (fresh.len() - turn) as u32;
    }
    for fate in fates {
        *match fate {
            Explained::Added => &mut cycle.lessons_added,
            Explained::Merged => &mut cycle.lessons_merged,
            Explained::Dropped => &mut cycle.reflections_dropped,
            Explained::Waiting => &mut cycle.reflections_waiting,
        } += 1;
    }
    cycle.warnings.extend(trouble.into_inner());
    Ok(())
}

fn ask(runner: &Runner<'_>, reflector: &Model, (case, result): Studied<'_>) -> Result<Option<Reflection>> {
    let parts: [(_, &str); 4] = [
        ("Instruction", &case.system),
        ("Input", &case.input),
        ("The answer given", if result.answer.is_empty() { "(nothing)" } else { &result.answer }),
        ("Why it failed", &result.reason),
    ];
    memory::reflect(reflector, &Failure(&parts), &runner.meter, runner.cancel)
}

fn keep_lesson(
    runner: &Runner<'_>,
    scope: &Scope,
    (case, result): Studied<'_>,
    reflection: Option<Reflection>,
    mark: Key,
) -> Result<Explained> {
    let fate = memory::edit(runner.project, |edit| {
        marks::set(edit.tx, runner.suite, mark)?;
        let Some(Reflection { cause, fix }) = reflection else { return Ok(Explained::Dropped) };
        let issue = text::one_line(&format!("\"{}\" failed; {}", result.name, result.reason), 300);
        let new = NewLesson { issue, cause, fix, stack: String::new(), tags: vec![case.area.clone()] };
        let source = Source { scope: &scope.name, case: case.key(), input: &case.topic };
        let lesson = edit.write_lesson(new, Some(&source))?;
        if marks::is_set(edit.tx, marks::of_case(scope, case))? {
            add_example(edit, runner, scope, (case, result), Some(lesson.id))?;
        }
        Ok(if lesson.occurrences == 1 { Explained::Added } else { Explained::Merged })
    })?;
    crash_point("learn.lesson");
    Ok(fate)
}
