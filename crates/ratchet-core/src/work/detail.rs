//! One task or attempt in full, for `show` and the dashboard.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use serde::Serialize;
use utoipa::ToSchema;

use super::attempts::{self, Attempt, Texts};
use super::board::{Board, TaskView};
use crate::budget::{self, Spend};
use crate::git::Repo;
use crate::redact::redact;
use crate::types::LoopKind;
use crate::{Project, Result, text};

const LONGEST_DIFF: usize = 200_000;
const OUTPUT_SHOWN: u64 = 16 << 10;

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct TaskDetail {
    #[serde(flatten)]
    pub task: TaskView,
    pub body: String,
    pub spend: Spend,
    /// Oldest first.
    pub attempts: Vec<Attempt>,
    pub latest: Option<AttemptDetail>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct AttemptDetail {
    #[serde(flatten)]
    pub attempt: Attempt,
    #[serde(flatten)]
    pub texts: Texts,
    /// None when there was no change, or git no longer has it.
    pub diff: Option<String>,
    pub output_file: Option<String>,
    /// The ref that keeps its change.
    pub kept_at: Option<String>,
}

pub fn task_detail(project: &Project, board: Board, id: &str) -> Result<TaskDetail> {
    let board = board.holding(project, id)?;
    let at = board.backlog.position(id)?;
    let task = board.task(at);
    let attempts = project.store.read(|db| attempts::of_task(db, &task.id))?;
    Ok(TaskDetail {
        task: board.view(at),
        body: task.body.clone(),
        spend: budget::spent_by_subject(project, LoopKind::Work, id)?,
        latest: attempts.last().map(|latest| attempt_detail(project, latest.id)).transpose()?,
        attempts,
    })
}

pub fn attempt_detail(project: &Project, id: i64) -> Result<AttemptDetail> {
    let attempt = project.store.read(|db| attempts::get(db, id))?;
    let texts = project.store.read(|db| attempt.texts(db))?;
    let (mut diff, mut kept_at) = (None, None);
    if let Some(candidate) = &attempt.details.candidate {
        let repo = Repo::open(project)?;
        let whole = repo.diff(&candidate.base, &candidate.commit).ok().filter(|diff| !diff.is_empty());
        diff = whole.map(|whole| redact(&text::clip(&whole, LONGEST_DIFF)).into_owned());
        kept_at = diff.is_some().then(|| repo.pin_name(&attempt.pin()));
    }
    let output_file = Some(attempt.output_file(project)).filter(|file| file.exists());
    Ok(AttemptDetail {
        attempt,
        texts,
        diff,
        output_file: output_file.map(|file| file.display().to_string()),
        kept_at,
    })
}

/// The end of what an attempt's agent has printed so far.
pub fn agent_output(project: &Project, attempt: &Attempt) -> String {
    let read = || -> std::io::Result<Vec<u8>> {
        let mut file = File::open(attempt.output_file(project))?;
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(OUTPUT_SHOWN)))?;
        let mut bytes = Vec::new();
        file.take(OUTPUT_SHOWN).read_to_end(&mut bytes).map(|_| bytes)
    };
    String::from_utf8_lossy(&read().unwrap_or_default()).into_owned()
}
