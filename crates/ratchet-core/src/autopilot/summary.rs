//! The board in brief. It is kept on disk until the backlog or the store changes, so that the hook and
//! `status` cost the same at any size.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::handout::Terms;
use crate::backlog::{Places, Source, Stamp, read_steadily};
use crate::redact::redact;
use crate::types::LoopKind;
use crate::work::{Board, Counts, Prediction, Status};
use crate::{Project, Result};

const FILE_NAME: &str = "summary.json";
const MOST_WARNINGS: usize = 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub completed: u32,
    /// Failed, cancelled and skipped tasks count here; parents and optional tasks that are open do not.
    pub total: u32,
    /// Rounded down, so that 100 means all; 0 when there are no tasks.
    pub percent: u32,
}

impl Share {
    fn new(completed: u32, total: u32) -> Self {
        Self { completed, total, percent: (u64::from(completed) * 100 / u64::from(total.max(1))) as u32 }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    /// What it was made from; none if that cannot be trusted to show a change.
    key: Option<String>,
    pub counts: Counts,
    pub next: Prediction,
    /// The first few.
    pub warnings: Vec<String>,
    pub(super) by_source: BTreeMap<Source, Share>,
    pub(super) terms: Option<Terms>,
}

impl Summary {
    pub(super) fn of(project: &Project, board: &Board, sources: &[Source]) -> Result<Self> {
        let mut tallies = [(0, 0); Source::ALL.len()];
        for (task, &status) in board.backlog.tasks.iter().zip(&board.statuses) {
            if !(task.is_parent || task.optional && status == Status::Skipped) {
                let (completed, total) = &mut tallies[task.source() as usize];
                *completed += u32::from(status == Status::Done);
                *total += 1;
            }
        }
        let share =
            |source: Source| (source, Share::new(tallies[source as usize].0, tallies[source as usize].1));
        let (next, pick) = board.next_with_pick(project)?;
        Ok(Self {
            key: None,
            counts: board.counts(),
            next,
            warnings: board
                .backlog
                .warnings
                .iter()
                .take(MOST_WARNINGS)
                .map(|one| redact(one).into_owned())
                .collect(),
            by_source: sources.iter().copied().map(share).collect(),
            terms: pick.map(|pick| Terms::of(project, board, &pick.tasks)).transpose()?,
        })
    }

    pub(super) fn overall(&self) -> Share {
        let sum = |part: fn(&Share) -> u32| self.by_source.values().map(part).sum();
        Share::new(sum(|share| share.completed), sum(|share| share.total))
    }
}

pub fn summary(project: &Project) -> Result<Summary> {
    refresh(project, None).map(Arc::unwrap_or_clone)
}

pub(super) fn refresh(project: &Project, known: Option<Arc<Summary>>) -> Result<Arc<Summary>> {
    read_steadily(project, || kept_or_read(project, known.clone()))
}

fn kept_or_read(project: &Project, known: Option<Arc<Summary>>) -> Result<Arc<Summary>> {
    let places = Places::find(project)?;
    let key = key(project, places.stamp(project)?)?;
    let file = project.store.dir().join(FILE_NAME);
    let is_current = |summary: &Arc<Summary>| key.is_some() && summary.key == key;
    let saved = || serde_json::from_slice(&std::fs::read(&file).ok()?).ok().map(Arc::new);
    if let Some(summary) = known.filter(is_current).or_else(|| saved().filter(is_current)) {
        return Ok(summary);
    }
    let board = match project.settings.work.branch {
        Some(_) => Board::load(project)?,
        None => Board::over(project, Arc::new(places.read(project, |_| Ok(None))?))?,
    };
    let summary = Summary { key, ..Summary::of(project, &board, &places.sources)? };
    let save = || {
        let mut draft = tempfile::NamedTempFile::new_in(project.store.dir()).ok()?;
        draft.write_all(&serde_json::to_vec(&summary).ok()?).ok()?;
        draft.persist(&file).ok()
    };
    // It is only a cache: a failure to save it, or a copy that a power cut tore, costs one more reading.
    if summary.key.is_some() {
        save();
    }
    Ok(Arc::new(summary))
}

fn key(project: &Project, stamp: Stamp) -> Result<Option<String>> {
    // A branch's backlog is in a commit, which the stamp does not see.
    if !stamp.is_settled || project.settings.work.branch.is_some() {
        return Ok(None);
    }
    let changes: i64 = project.store.read(|db| {
        Ok(db.prepare_cached("SELECT count FROM board_changes")?.query_row([], |row| row.get(0))?)
    })?;
    let loop_runs = project.store.is_locked(LoopKind::Work.as_str())?;
    Ok(Some(format!("{} {:x} {changes} {loop_runs}", env!("CARGO_PKG_VERSION"), stamp.hash)))
}
