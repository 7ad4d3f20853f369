//! What a run would do, worked out without running an agent or a check.

use serde::Serialize;

use super::board::{Board, Status, TaskView};
use super::history::History;
use super::roster::Roster;
use super::schedule;
use crate::gate::Gate;
use crate::git::Repo;
use crate::text::count;
use crate::{Project, Result, budget};

/// More than a run could work; ordering costs a pass over the backlog for each.
const MOST_ORDERED: usize = 500;
/// Rough figures for a hosted agent, until the project has its own.
const GUESSED_SECONDS: f64 = 300.0;
const GUESSED_USD: f64 = 1.0;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DryRun {
    pub agent: Option<String>,
    pub target: String,
    pub check: Option<String>,
    pub quick_check: Option<String>,
    pub setup: Option<String>,
    /// The order for one worker, if every task lands.
    pub order: Vec<TaskView>,
    /// Tasks that are not in `order`.
    pub held: u32,
    pub iterations: u32,
    pub seconds: f64,
    pub cost_usd: Option<f64>,
    /// Where the estimate comes from.
    pub basis: String,
    /// The limit that would stop the run early.
    pub limit: Option<String>,
}

pub fn dry_run(project: &Project) -> Result<DryRun> {
    let (settings, work) = (&project.settings, &project.settings.work);
    let repo = Repo::open(project)?;
    let mut board = Board::load(project)?;
    super::require_tasks(project, &board)?;
    let history = project.store.read(History::read)?;
    let (counts, chains) = (board.counts(), board.backlog.chain_lengths());

    let (mut order, mut longest_chain) = (Vec::new(), 0);
    while let Some(pick) = schedule::choose(&board, &history).filter(|_| order.len() < MOST_ORDERED) {
        longest_chain = longest_chain.max(chains.get(pick.tasks[0]).map_or(1, |behind| behind + 1));
        for at in pick.tasks {
            order.push(board.view(at));
            board.statuses[at] = Status::Done;
        }
        board.blockers = board.backlog.blockers(|at| board.is_finished(at));
    }

    let tasks = order.len() as f64;
    let per_task =
        if history.mean_seconds.is_some() { history.attempts_per_task(work.max_attempts.get()) } else { 1.0 };
    let in_line = (tasks / f64::from(work.jobs.get())).ceil().max(f64::from(longest_chain).min(tasks));
    let seconds = in_line * per_task * history.mean_seconds.unwrap_or(GUESSED_SECONDS);
    let guessed_usd = (history.mean_seconds.is_none() && work.agent_cmd.is_none()).then_some(GUESSED_USD);
    let cost_usd = history.mean_cost_usd.or(guessed_usd).map(|each| each * tasks * per_task);
    let iterations = (tasks * per_task).round() as u32;
    let limits = [
        (iterations > work.max_iterations.get()).then(|| count(work.max_iterations, "iteration")),
        (cost_usd > Some(settings.budget.run_usd))
            .then(|| format!("its budget of {}", budget::dollars(settings.budget.run_usd))),
        (seconds > work.timeout.0.as_secs_f64()).then(|| format!("its time limit of {}", work.timeout)),
    ];
    let checks = Gate::new(project, &repo, Vec::new()).foreseen_checks(&repo.head()?)?;
    Ok(DryRun {
        agent: Roster::resolve(project).ok().map(|roster| roster.first().name().to_owned()),
        target: repo.target(work.branch.as_deref())?.to_string(),
        check: checks.check.map(|choice| choice.command),
        quick_check: checks.quick_check,
        setup: checks.setup.map(|choice| choice.command),
        held: counts.remaining() + counts.parked - order.len() as u32,
        order,
        iterations,
        seconds,
        cost_usd,
        basis: match history.first_attempts.decided + history.retries.decided {
            0 => "a rough guess, since nothing is recorded here yet".to_owned(),
            recorded => format!("from the last {} here", count(recorded, "attempt")),
        },
        limit: limits.into_iter().flatten().next(),
    })
}
