//! The work loop: a backlog in, verified commits out.
//!
//! The `dispatcher` gives each ready task to a `worker`, whose agent proposes a change for the gate
//! to judge. The `queue` lands what passed. Every step is an `attempts` row first, so a restart
//! goes on from wherever the last run was killed.

pub mod attempts;
mod awake;
mod board;
pub mod cache;
mod change;
mod control;
mod detail;
mod dispatcher;
mod dry_run;
pub mod events;
mod history;
mod lesson;
mod next;
pub mod outcome;
pub(crate) mod prompt;
mod proposal;
mod publish;
mod queue;
mod reader;
pub(crate) mod record;
mod recovery;
mod retention;
mod roster;
mod runs;
pub(crate) mod schedule;
mod seats;
mod shop;
mod summary;
mod target;
mod undo;
mod view;
mod wanted;
mod worker;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use board::{Board, Counts, Status, TaskView};
pub use control::{approve, retry, skip};
pub use detail::{AttemptDetail, TaskDetail, agent_output, attempt_detail, task_detail};
pub use dry_run::{DryRun, dry_run};
pub use history::{History, Tally};
use jiff::Timestamp;
pub use next::{Action, Prediction};
pub use publish::Publish;
pub use reader::BoardReader;
pub use retention::prune;
pub use runs::{Run, StopReason};
pub use summary::{Landing, Summary};
pub use undo::undo;

use self::events::WorkEvent;
use self::roster::Roster;
use self::shop::Shop;
use self::view::View;
use crate::driver::{self, Loop, Patience, Step};
use crate::host::Cancel;
use crate::types::LoopKind;
use crate::{Error, ErrorKind, Project, Result, backlog, budget};

const MOST_JOBS: u32 = 64;
/// How often an idle `--watch` looks for a change. A look costs a few file times and no tokens.
const WATCH_EVERY: Duration = Duration::from_millis(250);
/// How often it tries again to land a change that the user's uncommitted work is in the way of.
const UNBLOCK_EVERY: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// When nothing is ready, wait for more. A limit still ends the loop, unless `work.renew_daily` is set.
    pub watch: bool,
    pub publish: Option<Publish>,
}

/// Works the backlog as the owner of the work loop. Once a run has begun, a stop or a failure is in its summary.
pub fn run(project: &Project, options: Options, cancel: &Cancel) -> Result<Summary> {
    if project.settings.work.jobs.get() > MOST_JOBS {
        return Err(Error::invalid(format!("at most {MOST_JOBS} tasks can be worked at once"))
            .with_hint("lower `-j`"));
    }
    if options.watch {
        // Said at once, and not when the first task comes in the night.
        Shop::open(project)?;
        Roster::resolve(project)?;
    }
    let patience = if options.watch { Patience::Unattended } else { Patience::Attended };
    let mut work = WorkLoop { project: project.clone(), options, last: None };
    match (driver::drive(project, &mut work, patience, cancel), work.last) {
        (Ok(()), Some(summary)) => Ok(summary),
        (Err(error), Some(summary)) if *error.kind() == ErrorKind::Interrupted => {
            Ok(Summary { stop_reason: StopReason::Interrupted, ..summary })
        }
        (Err(error), Some(summary)) => {
            Ok(Summary { error: Some(error.to_string()), hint: error.hint().map(str::to_owned), ..summary })
        }
        (result, _) => Err(result.err().unwrap_or_else(Error::interrupted)),
    }
}

struct WorkLoop {
    project: Project,
    options: Options,
    last: Option<Summary>,
}

impl Loop for WorkLoop {
    const KIND: LoopKind = LoopKind::Work;

    fn step(&mut self, now: Timestamp, cancel: &Cancel) -> Result<Step> {
        if self.options.watch {
            self.wait_for_work(cancel)?;
        }
        let is_at_a_limit = match self.one_run(cancel) {
            Err(_) if self.options.watch && Board::load(&self.project).is_err() => false,
            stop_reason => stop_reason?.is_limit(),
        };
        cancel.check()?;
        let limit = self.last.as_ref().filter(|_| is_at_a_limit).map(Summary::headline);
        Ok(match limit {
            _ if !self.options.watch => Step::Done,
            None => Step::WakeAt { when: now, why: "looking for more work".to_owned() },
            Some(why) if self.project.settings.work.renew_daily => {
                Step::WakeAt { when: budget::next_day(self.project.now()), why }
            }
            Some(why) => Step::GiveUp { why },
        })
    }
}

impl WorkLoop {
    fn one_run(&mut self, cancel: &Cancel) -> Result<StopReason> {
        let mut shop = Shop::open(&self.project)?;
        let project = &shop.project.clone();
        if let Some(publish) = self.options.publish {
            publish.require_possible(&shop)?;
        }
        recovery::reconcile(&shop)?;
        recovery::unblock(&shop, true)?;
        let board = Board::load(project)?;
        require_tasks(project, &board)?;
        let mut roster = Roster::resolve(project)?;
        shop.prepare(&roster, &board, cancel)?;

        let _awake = awake::StayAwake::start(&project.host);
        let mut run = project.store.write(|tx| {
            let run = Run::resume_or_begin(tx)?;
            let (agent, target) = (roster.first().name().to_owned(), shop.target.to_string());
            let (tasks, resumed) = (board.counts().remaining(), run.iterations > 0);
            tx.emit(&WorkEvent::RunStarted { run: run.id, tasks, agent, target, resumed })?;
            Ok(run)
        })?;
        board.backlog.warnings.iter().take(20).try_for_each(|warning| shop.remark(warning.clone()))?;
        shop.begin_run(run.id);

        let mut view = View::new(Arc::clone(&board.backlog));
        let dispatched = dispatcher::dispatch(&shop, &mut roster, &mut run, &mut view, cancel);

        let so_far = Summary::of(
            project,
            &run,
            *dispatched.as_ref().unwrap_or(&StopReason::Error),
            &view.board(&shop, &[])?,
        )?;
        let (summary, stop_reason) = (self.last.insert(so_far), dispatched?);
        if stop_reason == StopReason::Complete && summary.landed > 0 {
            summary.proposed = shop.missing_from_requirements(cancel)?;
            summary.spend = shop.meter.spent()?;
            summary.cost_usd = summary.spend.cost_usd;
        }
        project.store.write(|tx| {
            Run { ended: Some(tx.now), stop_reason: Some(stop_reason), ..run }.save(tx)?;
            tx.emit(&WorkEvent::RunFinished { run: run.id, stop_reason, headline: summary.headline() })
        })?;
        if let Some(publish) = self.options.publish.filter(|_| stop_reason != StopReason::Interrupted) {
            summary.pull_request = publish.carry_out(&shop, summary, cancel)?;
        }
        Ok(stop_reason)
    }

    /// Returns when a run would have something to do. An unreadable backlog is waited out like an empty one.
    fn wait_for_work(&self, cancel: &Cancel) -> Result<()> {
        let (project, store) = (&self.project, &self.project.store);
        let shop = Shop::open(project)?;
        recovery::reconcile(&shop)?;
        let (mut seen, mut shown) = (None, None);
        let mut unblock_at = Instant::now();
        loop {
            if Instant::now() >= unblock_at {
                recovery::unblock(&shop, false)?;
                unblock_at = Instant::now() + UNBLOCK_EVERY;
            }
            let state =
                backlog::stamp(project).ok().filter(|stamp| stamp.is_settled).zip(Some(store.journal_end()?));
            if state.is_none() || state != seen {
                let why = match Board::load(project) {
                    Ok(board) if board.has_work() => return driver::show_wait(store, LoopKind::Work, None),
                    Ok(_) => "waiting for the backlog to change".to_owned(),
                    Err(error) => format!("waiting for the backlog to be mended: {error}"),
                };
                if shown.as_ref() != Some(&why) {
                    driver::show_wait(store, LoopKind::Work, Some((None, why.clone())))?;
                    shop.remark(shown.insert(why).clone())?;
                }
                seen = state;
            }
            cancel.sleep(WATCH_EVERY)?;
        }
    }
}

fn require_tasks(project: &Project, board: &Board) -> Result<()> {
    if !board.backlog.tasks.is_empty() {
        return Ok(());
    }
    let hint = match backlog::unconfirmed(project)?.first().map(|file| file.path.display()) {
        Some(file) => {
            format!("{file} has open boxes, which `ratchet work {file}` would work; or write a TODO.md")
        }
        None => "write `- [ ] A task` in TODO.md, name another file, or run `ratchet plan FILE`".to_owned(),
    };
    Err(Error::invalid("found no tasks").with_hint(hint))
}
