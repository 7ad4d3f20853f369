//! What evolve writes in the journal.

use std::fmt;

use serde::Serialize;

use crate::store::{Event, Notice};
use crate::text::count;
use crate::types::{LoopKind, Oid, TaskId};

/// Each line starts with "evolve" or a fix's id, by which the log reader knows it for ratchet's own.
#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum EvolveEvent {
    FailureSeen {
        fingerprint: String,
        headline: String,
        occurrences: u64,
    },
    TargetChosen {
        file: String,
        fingerprint: String,
        why: String,
    },
    FixProposed {
        id: String,
        file: String,
        description: String,
    },
    FixRejected {
        id: String,
        reason: String,
    },
    FixWaiting {
        id: String,
        reason: String,
        for_person: bool,
    },
    FixApplied {
        id: String,
        commit: Oid,
        description: String,
    },
    FixKept {
        id: String,
        reason: String,
    },
    FixReverted {
        id: String,
        reason: String,
    },
    FailureHandedOver {
        fingerprint: String,
        task: TaskId,
        why: String,
    },
    Blacklisted {
        description: String,
    },
    BlacklistLifted {
        description: String,
    },
    Reloaded,
    /// Something that a person should see to, and that does not stop the loop.
    EvolveWarning {
        message: String,
    },
}

impl fmt::Display for EvolveEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FailureSeen { headline, occurrences, .. } => {
                write!(f, "evolve saw a new failure, {}: {headline}", count(occurrences, "time"))
            }
            Self::TargetChosen { file, why, .. } => write!(f, "evolve targets {file}: {why}"),
            Self::FixProposed { id, file, description } => {
                write!(f, "{id} proposed for {file}: {description}")
            }
            Self::FixRejected { id, reason } => write!(f, "{id} rejected: {reason}"),
            Self::FixWaiting { id, reason, for_person: true } => {
                write!(f, "{id} waits for `ratchet approve {id}`: {reason}")
            }
            Self::FixWaiting { id, reason, .. } => write!(f, "{id} waits: {reason}"),
            Self::FixApplied { id, commit, description } => {
                write!(f, "{id} applied as {}, on probation: {description}", commit.short())
            }
            Self::FixKept { id, reason } => write!(f, "{id} kept: {reason}"),
            Self::FixReverted { id, reason } => write!(f, "{id} reverted: {reason}"),
            Self::FailureHandedOver { task, why, .. } => {
                write!(f, "evolve added {task} to the backlog: {why}")
            }
            Self::Blacklisted { description } => write!(f, "evolve blacklisted \"{description}\""),
            Self::BlacklistLifted { description } => write!(f, "evolve may try \"{description}\" again"),
            Self::Reloaded => f.write_str("evolve reloaded the service"),
            Self::EvolveWarning { message } => write!(f, "evolve warns: {message}"),
        }
    }
}

impl Event for EvolveEvent {
    fn source(&self) -> LoopKind {
        LoopKind::Evolve
    }

    fn subject(&self) -> Option<String> {
        match self {
            Self::FixProposed { id, .. }
            | Self::FixRejected { id, .. }
            | Self::FixWaiting { id, .. }
            | Self::FixApplied { id, .. }
            | Self::FixKept { id, .. }
            | Self::FixReverted { id, .. } => Some(id.clone()),
            Self::FailureHandedOver { task, .. } => Some(task.to_string()),
            _ => None,
        }
    }

    fn notice(&self) -> Option<Notice> {
        match self {
            Self::FixWaiting { for_person: true, .. } | Self::EvolveWarning { .. } => Some(Notice::Waiting),
            Self::FixReverted { .. } => Some(Notice::Reverted),
            _ => None,
        }
    }
}
