//! What the autopilot writes in the journal, beside the work loop's events for each attempt.

use std::fmt;

use serde::Serialize;

use crate::store::Event;
use crate::types::{LoopKind, TaskId};

#[derive(Debug, Serialize)]
#[serde(tag = "type")]
pub(super) enum AutopilotEvent<'a> {
    #[serde(rename = "autopilot_enabled")]
    Enabled,
    #[serde(rename = "autopilot_disabled")]
    Disabled { reason: &'a str, iterations: u32 },
    #[serde(rename = "autopilot_reset")]
    Reset,
    #[serde(rename = "autopilot_iteration")]
    Iteration { iteration: u32, task: Option<&'a TaskId> },
    #[serde(rename = "autopilot_stalled")]
    Stalled { task: &'a TaskId },
    #[serde(rename = "autopilot_note")]
    Note { entry: &'a str },
}

impl fmt::Display for AutopilotEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Enabled => f.write_str("the autopilot is on"),
            Self::Disabled { reason, .. } => write!(f, "the autopilot is off: {reason}"),
            Self::Reset => f.write_str("the autopilot's counter and timer start again"),
            Self::Iteration { iteration, task: Some(task) } => {
                write!(f, "{task}: autopilot iteration {iteration}")
            }
            Self::Iteration { iteration, task: None } => {
                write!(f, "autopilot iteration {iteration}: no task is ready")
            }
            Self::Stalled { task } => {
                write!(f, "{task}: the hook lets go, since the task is never handed in")
            }
            Self::Note { entry } => write!(f, "the agent notes: {entry}"),
        }
    }
}

impl Event for AutopilotEvent<'_> {
    fn source(&self) -> LoopKind {
        LoopKind::Work
    }

    fn subject(&self) -> Option<String> {
        match self {
            Self::Iteration { task: Some(task), .. } | Self::Stalled { task } => Some(task.to_string()),
            _ => None,
        }
    }
}
