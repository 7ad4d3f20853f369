//! The learn loop: evals in, tested instincts out. It changes memory, never source code.

mod cycles;
mod marks;
mod retrieval;
mod schedule;
mod study;
#[cfg(test)]
mod tests;
mod trials;
mod views;

pub use cycles::{Cycle, cycles};
use jiff::Timestamp;
pub use retrieval::ExampleMatch;
pub use schedule::LearnLoop;
pub use views::{Grid, GridRow, Status, StyleStanding, grid, status};

use crate::budget::{Meter, Spend};
use crate::eval::{self, Briefing, Progress, Report, Runner, Summary};
use crate::git::Repo;
use crate::host::{Cancel, crash_point};
use crate::memory::{self, Key, Scope};
use crate::stats::Trend;
use crate::store::Millis;
use crate::suite::Suite;
use crate::types::LoopKind;
use crate::{Error, ErrorKind, Project, Result};

const CYCLE_LOCK: &str = "learn-cycle";

/// Runs one cycle now. While another runs, in any thread or process, it fails with `Conflict`.
///
/// Each step stores its work as it goes, so a cycle that is killed loses no lesson and pays for none twice.
pub fn run_cycle(project: &Project, progress: &Progress, cancel: &Cancel) -> Result<Cycle> {
    let Some(_alone) = project.store.try_lock(CYCLE_LOCK)? else {
        return Err(
            Error::conflict("a learn cycle is running already").with_hint("follow it with `ratchet log`")
        );
    };
    let started = project.now();
    let number = project.store.read(cycles::next_number)?;
    let mut suite = Suite::load(project, number.into())?;
    let written = suite.fingerprint();
    study::follow_edits(project, &suite)?;
    take_turn(&mut suite, number, project.settings.learn.cases_per_cycle.get() as usize);
    let runner = Runner::new(project, &suite, todays_meter(project), progress, cancel)?;
    let earlier = cycles::like(project, &suite.name, &runner.target_name)?;
    let unchanged = earlier
        .first()
        .is_some_and(|last| fingerprint(project, written).is_ok_and(|now| now == last.fingerprint));

    let mut report = observe(&runner)?;
    crash_point("learn.observed");
    let scope = scope(&runner)?;
    let mut cycle = Cycle::new(number, started, &scope.name, &report.summary, &earlier);
    cycle.weak_areas = eval::weak_areas_with(project, &report.summary)?;
    if cycle.significant && cycle.trend == Some(Trend::Declining) {
        trials::reopen(&runner, &scope)?;
    }

    study::study(&runner, &scope, &report, &mut cycle)?;
    retrieval::choose(&runner, &scope, &mut cycle)?;
    let tested = trials::test(&runner, &scope, &report, &mut cycle)?;
    crash_point("learn.tested");
    cycle.pruned = memory::prune_instincts(project)?.pruned;

    if unchanged && !tested.found_news && cycle.taught_nothing(earlier.first()) {
        cycle.idle_cycles = earlier.first().map_or(0, |last| last.idle_cycles) + 1;
    }
    cycle.fingerprint = fingerprint(project, written)?;
    cycle.duration_ms = runner.started.elapsed().as_millis() as u64;
    project.store.write(|tx| cycles::record(tx, &mut cycle, &mut report, earlier.first()))?;
    crash_point("learn.recorded");
    Ok(cycle)
}

/// Runs the suite with what memory holds. Cut off, or with half of it in error, it has no score to learn from.
fn observe(runner: &Runner<'_>) -> Result<Report> {
    let briefing = Briefing::new(runner)?;
    let (cases, before) = (runner.suite.cases.len(), runner.meter.spent()?);
    let run = runner.run("running the suite", cases, |case| Ok((case, briefing.recall(case)?)))?;
    let halted = run.halted;
    let mut report = Report::new(runner, Some(&briefing), run)?;
    let summary = &report.summary;
    let usable = !halted && summary.score.is_some() && summary.errors * 2 <= summary.total;
    match report.trouble.take() {
        Some(error) if *error.kind() == ErrorKind::Limit => {
            require_affordable(runner, &before, summary)?;
            let message = format!("the learn loop has spent its budget for today: {error}");
            Err(Error::limit(message)
                .with_hint("wait for midnight UTC, or raise `learn.day_usd` or the `[budget]` limits"))
        }
        Some(error) if !usable => Err(error),
        _ => Ok(report),
    }
}

/// Ends the loop if no day's budget could pay for the run, since each day would pay for its start in vain.
fn require_affordable(runner: &Runner<'_>, before: &Spend, run: &Summary) -> Result<()> {
    let (after, settings) = (runner.meter.spent()?, &runner.project.settings);
    let usd = after.cost_usd.unwrap_or_default() - before.cost_usd.unwrap_or_default();
    let tokens = if after.unpriced { after.tokens.total() - before.tokens.total() } else { 0 };
    let part_of_day = f64::max(
        usd / settings.learn.day_usd.min(settings.budget.day_usd),
        tokens as f64 / settings.budget.run_tokens.min(settings.budget.day_tokens) as f64,
    );
    let cases_a_day = f64::from(run.passed + run.failed) / part_of_day;
    // A run that began on the last of the budget says too little.
    if part_of_day > 0.5 && cases_a_day < run.total.into() {
        let message =
            format!("a day's budget pays for about {cases_a_day:.0} of a cycle's {} cases", run.total);
        let half = (cases_a_day / 2.0).max(1.0);
        return Err(Error::invalid(message).with_hint(format!(
            "set `learn.cases_per_cycle` to {half:.0}, or raise `learn.day_usd` or the `[budget]` limits"
        )));
    }
    Ok(())
}

/// One run for the whole day, so that the run's limits are daily ones, across restarts too.
fn todays_meter(project: &Project) -> Meter {
    let capped = project.clone().with_settings(|settings| settings.budget.run_usd = settings.learn.day_usd);
    Meter::new(&capped, LoopKind::Learn, project.now().strftime("%F"))
}

/// Leaves a large suite with the cases whose turn it is, drawn from all over it.
fn take_turn(suite: &mut Suite, cycle: u32, most: usize) {
    let total = suite.cases.len();
    if total > most {
        suite.cases.sort_by_cached_key(|case| case.key());
        suite.cases.rotate_left(cycle as usize * most % total);
        suite.cases.truncate(most);
    }
}

/// The scope that this suite's lessons go into, which is its own unless another suite sets the same task.
fn scope(runner: &Runner<'_>) -> Result<Scope> {
    let Runner { project, suite, .. } = *runner;
    let shared = memory::audience(project, &suite.name, suite.instruction)?.filter(|known| known.same_task);
    let name = shared.map_or_else(|| suite.name.clone(), |known| known.scope.name);
    memory::edit(project, |edit| {
        edit.describe(format!("noted which task {name} sets"));
        edit.update_scope(&name, |scope| scope.instruction = suite.instruction)
    })
}

/// Stands for all that a cycle starts from: the suite, the settings, memory, and a tested program's commit.
fn fingerprint(project: &Project, suite: Key) -> Result<Key> {
    let settings = serde_json::to_string(&(&project.settings.learn, &project.settings.models))?;
    let key = suite.and(settings).and(project.store.read(memory::last_change)?.to_string());
    let commit = project.settings.learn.command.as_ref().and_then(|_| Repo::open(project).ok()?.head().ok());
    Ok(commit.map_or(key, |commit| key.and(commit.to_string())))
}

/// The places of the cases that may be learned from, in an order that has nothing to do with their content.
fn learnable(suite: &Suite) -> Vec<usize> {
    let mut places: Vec<_> = (0..suite.cases.len()).filter(|&place| !suite.cases[place].held_out).collect();
    places.sort_by_cached_key(|&place| suite.cases[place].key());
    places
}

/// Forgets cycles, runs and changes from before `before`.
pub fn prune(project: &Project, before: Timestamp) -> Result<()> {
    project.store.write(|tx| {
        for table in ["learn_cycles", "learn_studied", "learn_outcomes"] {
            tx.execute(&format!("DELETE FROM {table} WHERE at < ?"), [Millis(before)])?;
        }
        Ok(())
    })?;
    eval::prune(project, before)?;
    memory::prune(project, before)
}
