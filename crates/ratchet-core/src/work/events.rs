//! What the work loop writes in the journal.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::runs::StopReason;
use crate::store::{Event, Notice};
use crate::text::{count, span};
use crate::types::{LoopKind, Oid, Proof, TaskId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum WorkEvent {
    RunStarted { run: i64, tasks: u32, agent: String, target: String, resumed: bool },
    RunFinished { run: i64, stop_reason: StopReason, headline: String },
    AttemptStarted { task: TaskId, attempt: i64, number: u32, title: String },
    AttemptFailed { task: TaskId, attempt: i64, reason: String },
    AttemptUndecided { task: TaskId, attempt: i64, reason: String },
    TaskLanded { task: TaskId, attempt: i64, proof: Proof, commit: Option<Oid> },
    TaskWaiting { task: TaskId, attempt: i64, reason: String },
    TaskParked { task: TaskId, reason: String },
    TaskApproved { task: TaskId },
    TaskRetried { task: TaskId },
    TaskSkipped { task: TaskId },
    TaskUndone { task: TaskId, commit: Option<Oid> },
    ProviderPaused { name: String, reason: String, seconds: u64 },
    Remark { text: String },
}

impl fmt::Display for WorkEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = |commit: &Option<Oid>| {
            commit.as_ref().map(|commit| format!(" as {}", commit.short())).unwrap_or_default()
        };
        match self {
            Self::RunStarted { tasks, agent, target, resumed, .. } => {
                let verb = if *resumed { "resuming" } else { "working on" };
                write!(f, "{verb} {} with {agent}, landing on {target}", count(tasks, "task"))
            }
            Self::RunFinished { headline, .. } => f.write_str(headline),
            Self::AttemptStarted { task, number: 1, title, .. } => write!(f, "{task}: started: {title}"),
            Self::AttemptStarted { task, number, .. } => write!(f, "{task}: attempt {number} started"),
            Self::AttemptFailed { task, reason, .. } => write!(f, "{task}: refused: {reason}"),
            Self::AttemptUndecided { task, reason, .. } => write!(f, "{task}: no attempt spent: {reason}"),
            Self::TaskLanded { task, proof, commit, .. } => {
                write!(f, "{task}: landed{} ({proof})", at(commit))
            }
            Self::TaskWaiting { task, reason, .. } => write!(f, "{task}: waits for you: {reason}"),
            Self::TaskParked { task, reason } => write!(f, "{task}: parked: {reason}"),
            Self::TaskApproved { task } => write!(f, "{task}: approved by a person"),
            Self::TaskRetried { task } => write!(f, "{task}: opened for another try"),
            Self::TaskSkipped { task } => write!(f, "{task}: skipped by a person"),
            Self::TaskUndone { task, commit } => write!(f, "{task}: undone{}", at(commit)),
            Self::ProviderPaused { name, reason, seconds } => {
                write!(f, "{name} rests for {}: {reason}", span(Duration::from_secs(*seconds)))
            }
            Self::Remark { text } => f.write_str(text),
        }
    }
}

impl Event for WorkEvent {
    fn source(&self) -> LoopKind {
        LoopKind::Work
    }

    fn subject(&self) -> Option<String> {
        match self {
            Self::AttemptStarted { task, .. }
            | Self::AttemptFailed { task, .. }
            | Self::AttemptUndecided { task, .. }
            | Self::TaskLanded { task, .. }
            | Self::TaskWaiting { task, .. }
            | Self::TaskParked { task, .. }
            | Self::TaskApproved { task }
            | Self::TaskRetried { task }
            | Self::TaskSkipped { task }
            | Self::TaskUndone { task, .. } => Some(task.to_string()),
            _ => None,
        }
    }

    fn notice(&self) -> Option<Notice> {
        match self {
            Self::RunFinished { stop_reason, .. } if stop_reason.is_limit() => Some(Notice::Budget),
            Self::RunFinished { stop_reason: StopReason::Interrupted, .. } => None,
            Self::RunFinished { .. } => Some(Notice::Finished),
            Self::TaskParked { .. } => Some(Notice::Parked),
            Self::TaskWaiting { .. } => Some(Notice::Waiting),
            _ => None,
        }
    }
}
