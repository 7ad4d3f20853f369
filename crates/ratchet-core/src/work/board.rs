//! The backlog together with what ratchet has done about it.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::attempts::{self, Attempt, AttemptState};
use super::record::{Hold, TaskRecord};
use crate::backlog::{self, Backlog, Mark, Place, Source, Task};
use crate::store::{Page, Paging};
use crate::types::{LoopKind, TaskId};
use crate::{Project, Result, word_enum};

word_enum! {
    #[schema(as = TaskStatus)]
    pub enum Status {
        Open = "open",
        Running = "running",
        /// A person must act. A task that is behind others is `open`.
        Waiting = "waiting",
        Done = "done",
        Parked = "parked",
        Skipped = "skipped",
    }
}

/// Tasks by status. Parents are left out, since they are only their children.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Counts {
    pub open: u32,
    pub running: u32,
    pub waiting: u32,
    pub done: u32,
    pub parked: u32,
    pub skipped: u32,
}

impl Counts {
    /// Those that are neither done, parked nor skipped.
    pub fn remaining(&self) -> u32 {
        self.open + self.running + self.waiting
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct TaskView {
    pub id: TaskId,
    pub title: String,
    pub status: Status,
    pub source: Source,
    pub depends_on: Vec<TaskId>,
    /// Its file and line, or where else it is kept.
    pub origin: String,
    pub parent: Option<TaskId>,
    pub check: Option<String>,
    /// An unfinished task that holds it back.
    pub blocked_by: Option<TaskId>,
    /// Why it is waiting, parked or skipped.
    pub reason: Option<String>,
    /// Failed attempts since it was opened or retried.
    pub failures: u32,
}

/// Tasks are addressed by their position in `backlog.tasks`.
pub struct Board {
    pub backlog: Arc<Backlog>,
    pub statuses: Vec<Status>,
    pub blockers: Vec<Option<u32>>,
    /// Attempts that are on their way to landing, oldest first.
    pub live: Vec<Attempt>,
    records: FxHashMap<usize, TaskRecord>,
    live_by_task: FxHashMap<usize, usize>,
}

impl Board {
    pub fn load(project: &Project) -> Result<Self> {
        Self::over(project, Arc::new(super::target::read_backlog(project)?))
    }

    /// This board, or else the one that holds the task `id`, even if its run named its file on the command line.
    pub(super) fn holding(self, project: &Project, id: &str) -> Result<Self> {
        let latest = project.store.read(|db| attempts::of_task(db, &TaskId::new(id)))?.pop();
        let claim = latest
            .as_ref()
            .and_then(|latest| latest.details.tasks.iter().find(|claim| claim.task.id.as_str() == id));
        match (claim.map(|claim| &claim.task.place), &project.git) {
            (Some(Place::File(file)), Some(git))
                if !self.backlog.files.contains(file) && git.top.join(file).exists() =>
            {
                Self::load(&backlog::only_files(project.clone(), &[git.top.join(file)]))
            }
            _ => Ok(self),
        }
    }

    /// Adds the store's present state to a backlog that was read before.
    pub fn over(project: &Project, backlog: Arc<Backlog>) -> Result<Self> {
        let (records, live) = project.store.read(|db| Ok((TaskRecord::all(db)?, attempts::live(db)?)))?;
        let loop_runs = !live.is_empty() && project.store.is_locked(LoopKind::Work.as_str())?;
        Ok(Self::new(backlog, records, live, loop_runs))
    }

    pub(super) fn new(
        backlog: Arc<Backlog>,
        mut stored: FxHashMap<TaskId, TaskRecord>,
        live: Vec<Attempt>,
        loop_runs: bool,
    ) -> Self {
        let claims = live.iter().enumerate().flat_map(|(index, attempt)| {
            attempt.details.tasks.iter().map(move |claim| (&claim.task.id, (index, claim.fingerprint)))
        });
        let claims: FxHashMap<_, _> = claims.collect();
        let (mut records, mut live_by_task) = (FxHashMap::default(), FxHashMap::default());
        if !stored.is_empty() || !claims.is_empty() {
            for (at, task) in backlog.tasks.iter().enumerate() {
                let record =
                    stored.remove(&task.id).filter(|record| record.fingerprint == task.fingerprint());
                records.extend(record.map(|record| (at, record)));
                let claim =
                    claims.get(&task.id).filter(|(_, fingerprint)| *fingerprint == task.fingerprint());
                live_by_task.extend(claim.map(|(index, _)| (at, *index)));
            }
        }
        let mut board =
            Self { backlog, statuses: Vec::new(), blockers: Vec::new(), live, records, live_by_task };
        board.statuses = (0..board.backlog.tasks.len()).map(|at| board.standing(at, loop_runs).0).collect();
        board.blockers = board.backlog.blockers(|at| board.is_finished(at));
        board
    }

    /// A task's status, with the reason for any that a person may wonder at.
    fn standing(&self, at: usize, loop_runs: bool) -> (Status, Option<&str>) {
        let (task, record) = (self.task(at), self.record(at));
        match (task.mark, record.and_then(|record| record.hold.as_ref())) {
            (Mark::Done, _) | (_, Some(Hold::TickOwed(_))) => return (Status::Done, None),
            (Mark::Cancelled, _) => return (Status::Skipped, Some("its source has it as cancelled")),
            (_, Some(Hold::Skipped)) => return (Status::Skipped, Some("a person skipped it")),
            (_, Some(Hold::Parked(reason))) => return (Status::Parked, Some(reason)),
            (_, None) => {}
        }
        if let Some(attempt) = self.live_attempt(at) {
            return match attempt.state {
                AttemptState::Waiting | AttemptState::Blocked => (Status::Waiting, attempt.reason.as_deref()),
                _ if loop_runs => (Status::Running, None),
                _ => (Status::Open, None),
            };
        }
        match task.mark {
            _ if record.is_some_and(|record| record.released) => (Status::Open, None),
            _ if task.optional => (Status::Skipped, Some("it is optional")),
            _ if task.is_parent => (Status::Open, None),
            Mark::Failed => (Status::Parked, Some("its source has it as failed")),
            Mark::Held => (Status::Waiting, Some("its source has it as blocked or in review")),
            Mark::Unknown => (Status::Waiting, Some("its mark is not one that ratchet knows")),
            _ if task.needs_person => (Status::Waiting, Some("it reads as a task that only a person can do")),
            _ => (Status::Open, None),
        }
    }

    pub fn task(&self, at: usize) -> &Task {
        &self.backlog.tasks[at]
    }

    pub fn record(&self, at: usize) -> Option<&TaskRecord> {
        self.records.get(&at)
    }

    pub fn next_attempt_number(&self, at: usize) -> u32 {
        self.record(at).map_or(0, |record| record.failures) + 1
    }

    pub fn live_attempt(&self, at: usize) -> Option<&Attempt> {
        self.live_by_task.get(&at).map(|&index| &self.live[index])
    }

    /// The positions of an attempt's tasks; none if one was done, skipped, reworded or removed since it began.
    pub fn claimed_by(&self, attempt: &Attempt) -> Option<Vec<usize>> {
        let own = self.live_by_task.iter().filter(|(_, index)| self.live[**index].id == attempt.id);
        let wanted = |at: &usize| !matches!(self.statuses[*at], Status::Done | Status::Skipped);
        let mut positions: Vec<_> = own.map(|(at, _)| *at).filter(wanted).collect();
        positions.sort_by_key(|&at| attempt.task_ids().position(|id| *id == self.task(at).id));
        (positions.len() == attempt.details.tasks.len()).then_some(positions)
    }

    /// Whether the tasks after it may go ahead. A person's skip lets them; a source's "cancelled" does not.
    pub fn is_finished(&self, at: usize) -> bool {
        let skipped = || self.record(at).is_some_and(|record| record.hold == Some(Hold::Skipped));
        self.statuses[at] == Status::Done || skipped()
    }

    /// Whether an agent may have it once nothing blocks it.
    pub(super) fn is_free(&self, at: usize) -> bool {
        self.statuses[at] == Status::Open && !self.task(at).is_parent
    }

    /// The tasks that an agent could start now.
    pub fn ready(&self) -> impl Iterator<Item = usize> {
        (0..self.statuses.len()).filter(|&at| self.is_free(at) && self.blockers[at].is_none())
    }

    /// Whether a run would have a task to start, or a change to judge or land.
    pub fn has_work(&self) -> bool {
        let moves =
            |attempt: &&Attempt| matches!(attempt.state, AttemptState::Proposed | AttemptState::Queued);
        let mut moving = self.live.iter().filter(moves);
        self.ready().next().is_some()
            || moving.any(|attempt| attempt.is_ours() && self.claimed_by(attempt).is_some())
    }

    pub fn with_status(&self, status: Status) -> impl Iterator<Item = usize> {
        (0..self.statuses.len()).filter(move |&at| self.statuses[at] == status && !self.task(at).is_parent)
    }

    /// Waiting tasks, then parked ones.
    pub fn needing_a_person(&self) -> impl Iterator<Item = TaskView> {
        self.with_status(Status::Waiting).chain(self.with_status(Status::Parked)).map(|at| self.view(at))
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        for (status, _) in self.statuses.iter().zip(&self.backlog.tasks).filter(|(_, task)| !task.is_parent) {
            *match status {
                Status::Open => &mut counts.open,
                Status::Running => &mut counts.running,
                Status::Waiting => &mut counts.waiting,
                Status::Done => &mut counts.done,
                Status::Parked => &mut counts.parked,
                Status::Skipped => &mut counts.skipped,
            } += 1;
        }
        counts
    }

    pub fn view(&self, at: usize) -> TaskView {
        let (task, status) = (self.task(at), self.statuses[at]);
        let id_at = |other: u32| self.task(other as usize).id.clone();
        TaskView {
            id: task.id.clone(),
            title: task.title.to_string(),
            status,
            source: task.source(),
            depends_on: self.backlog.depends_on(at),
            origin: task.origin(),
            parent: task.parent.map(id_at),
            check: task.check.clone(),
            blocked_by: self.blockers[at].filter(|_| status == Status::Open && !task.is_parent).map(id_at),
            reason: self.standing(at, false).1.map(str::to_owned),
            failures: self.record(at).map_or(0, |record| record.failures),
        }
    }

    pub fn page(&self, status: Option<Status>, paging: Paging) -> Page<TaskView> {
        let wanted =
            || (0..self.statuses.len()).filter(|&at| status.is_none_or(|status| self.statuses[at] == status));
        let shown = wanted().skip(paging.offset as usize).take(paging.limit as usize);
        Page { items: shown.map(|at| self.view(at)).collect(), total: wanted().count() as u32 }
    }
}
