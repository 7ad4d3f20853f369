//! Which ready task goes next. Pure functions of the board and the history.

use std::cmp::Reverse;
use std::path::Path;

use rustc_hash::FxHashSet;

use super::board::{Board, Status};
use super::history::History;
use crate::backlog::{Priority, Task};

/// Only this many of the best tasks are compared for likely conflicts.
const SHORTLIST: usize = 32;
/// The most tasks that land together because they begin with a failing test.
const LARGEST_GROUP: usize = 8;
/// How far below a failing test's task its implementation is looked for.
const REACH: usize = 50;
/// Retries that land less often than this wait behind fresh tasks.
const HOPELESS: f64 = 0.2;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pick {
    /// One task, or tasks that write failing tests and then the one that makes them pass.
    pub tasks: Vec<usize>,
    /// How many tasks stand in the longest line behind it.
    pub chain: u32,
    /// A better-ranked task was passed over, because it may touch the same files as running work.
    pub avoids_conflict: bool,
}

impl Pick {
    /// The task that gives the attempt its name.
    pub fn named(&self) -> usize {
        *self.tasks.last().expect("a pick has a task")
    }
}

/// Lower goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    /// A retry goes at once, while its conversation is warm.
    turn: u8,
    priority: Priority,
    chain: Reverse<u32>,
    pub position: usize,
}

pub(super) fn rank(board: &Board, history: &History, chains: &[u32], position: usize) -> Rank {
    let turn = match board.record(position).and_then(|record| record.last_attempt) {
        None => 1,
        Some(_) if history.retries.chance() < HOPELESS => 2,
        Some(_) => 0,
    };
    let chain = Reverse(chains.get(position).copied().unwrap_or(0));
    Rank { turn, priority: board.task(position).priority, chain, position }
}

pub fn choose(board: &Board, history: &History) -> Option<Pick> {
    let chains = board.backlog.chain_lengths();
    let mut ranks: Vec<_> = board.ready().map(|at| rank(board, history, &chains, at)).collect();
    if ranks.len() > SHORTLIST {
        ranks.select_nth_unstable(SHORTLIST);
        ranks.truncate(SHORTLIST);
    }
    ranks.sort_unstable();

    let running = || board.with_status(Status::Running);
    let busy: FxHashSet<_> = running().flat_map(|at| likely_files(board, at)).collect();
    let may_conflict = |at| !busy.is_empty() && likely_files(board, at).any(|name| busy.contains(name));
    // A task that has collided once waits for a clear road, or the same tasks would collide again and again.
    let has_collided = |at| board.record(at).is_some_and(|record| record.collisions > 0);
    ranks.retain(|rank| !(has_collided(rank.position) && may_conflict(rank.position)));

    let first = *ranks.first()?;
    let peers = ranks.iter().take_while(|rank| (rank.turn, rank.priority) == (first.turn, first.priority));
    let best = peers.copied().find(|rank| !may_conflict(rank.position)).unwrap_or(first);
    Some(Pick { tasks: group(board, best.position), chain: best.chain.0, avoids_conflict: best != first })
}

/// The names of the files that a task changed before, or that its words mention.
fn likely_files(board: &Board, at: usize) -> impl Iterator<Item = &str> {
    let recorded = board.record(at).into_iter().flat_map(|record| &record.paths);
    let proposed = board.live_attempt(at).into_iter().flat_map(|attempt| &attempt.details.paths);
    let changed = recorded.chain(proposed).map(Path::new);
    changed.chain(mentioned_files(board.task(at))).filter_map(|path| path.file_name()?.to_str())
}

fn mentioned_files(task: &Task) -> impl Iterator<Item = &Path> {
    let in_a_path = |c: char| c.is_alphanumeric() || "._-/".contains(c);
    let words =
        [&*task.title, &*task.body].into_iter().flat_map(move |text| text.split(move |c| !in_a_path(c)));
    let is_file = |path: &&Path| {
        let extension = path.extension().and_then(|extension| extension.to_str());
        extension.is_some_and(|extension| extension.len() <= 5 && extension.starts_with(char::is_alphabetic))
    };
    words.map(|word| Path::new(word.trim_end_matches('.'))).filter(is_file)
}

/// A failing test cannot land alone, so its task takes its implementation along.
fn group(board: &Board, chosen: usize) -> Vec<usize> {
    let mut members = vec![chosen];
    let task = board.task(chosen);
    if !task.test_first {
        return members;
    }
    let below = (chosen + 1..board.statuses.len()).take(REACH);
    let mut makers = below
        .filter(|&at| board.is_free(at) && !board.task(at).test_first && board.task(at).place == task.place);
    let dependant = makers.clone().find(|&at| board.backlog.depends_on(at).contains(&task.id));
    let mut wanted: Vec<_> = dependant.or_else(|| makers.next()).into_iter().collect();
    while let Some(&next) = wanted.last()
        && members.len() + wanted.len() <= LARGEST_GROUP
    {
        match board.backlog.blockers(|at| board.is_finished(at) || members.contains(&at))[next] {
            None if board.task(next).test_first => members.extend(wanted.pop()),
            None => return [members, vec![next]].concat(),
            Some(blocker) if board.is_free(blocker as usize) => wanted.push(blocker as usize),
            Some(_) => break,
        }
    }
    vec![chosen]
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::backlog::{Backlog, Mark};

    /// Tasks in a shuffled order, each after a few that have a lower number.
    fn random_backlog(random: &mut fastrand::Rng) -> Backlog {
        let entry = |n: usize| {
            let title = if random.u8(..5) == 0 { "Write a failing test for" } else { "Change" };
            let after =
                (0..n).filter(|_| random.usize(..n) < 1).map(|other| format!("  - after: t{other}\n"));
            format!("- [ ] {title} part{}.py\n  - id: t{n}\n{}", n % 4, after.collect::<String>())
        };
        let mut entries: Vec<_> = (0..25).map(entry).collect();
        random.shuffle(&mut entries);
        Backlog::parse(Path::new("TODO.md"), entries.concat().as_bytes()).unwrap()
    }

    #[test]
    fn every_task_starts_once_after_its_dependencies_and_no_worker_idles_while_one_is_ready() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut board =
                Board::new(Arc::new(random_backlog(&mut random)), Default::default(), Vec::new(), true);
            let (workers, mut running) = (random.usize(1..5), Vec::new());
            loop {
                while running.len() < workers && board.ready().next().is_some() {
                    let pick = choose(&board, &History::default()).expect("a task is ready");
                    for &at in &pick.tasks {
                        assert_eq!(
                            (board.statuses[at], board.task(at).mark),
                            (Status::Open, Mark::Open),
                            "seed {seed}"
                        );
                        let is_met = |other: usize| {
                            board.statuses[other] == Status::Done
                                || pick.tasks.contains(&other) && board.statuses[other] == Status::Running
                        };
                        let needed = board.backlog.depends_on(at);
                        assert!(
                            needed.iter().all(|id| is_met(board.backlog.position(id.as_str()).unwrap())),
                            "seed {seed}"
                        );
                        board.statuses[at] = Status::Running;
                    }
                    running.push(pick);
                }
                if running.is_empty() {
                    break;
                }
                running
                    .swap_remove(random.usize(..running.len()))
                    .tasks
                    .iter()
                    .for_each(|&at| board.statuses[at] = Status::Done);
                board.blockers = board.backlog.blockers(|at| board.is_finished(at));
            }
            assert_eq!(board.counts().done, 25, "seed {seed}");
        }
    }
}
