//! What the gate writes in the journal.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Choice;
use crate::store::Event;
use crate::types::LoopKind;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum GateEvent {
    CheckPinned { check: Choice },
    CheckChosen { check: Option<Choice>, setup: Option<Choice> },
    BaselineMeasured { summary: String },
    CheckWarning { warning: String },
    FlakyTest { name: String },
    ChecksTakeTurns { because: String },
}

impl Event for GateEvent {
    fn source(&self) -> LoopKind {
        LoopKind::Work
    }
}

impl fmt::Display for GateEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CheckPinned { check } => {
                write!(f, "found the check `{}`, because {}", check.command, check.why)
            }
            Self::CheckChosen { check, setup } => {
                match check {
                    Some(check) => {
                        write!(f, "trying the check `{}`, chosen because {}", check.command, check.why)?
                    }
                    None => f.write_str("no check yet: tasks land on their own checks or on review")?,
                }
                setup.iter().try_for_each(|setup| {
                    write!(f, "; the setup is `{}`, because {}", setup.command, setup.why)
                })
            }
            Self::BaselineMeasured { summary } => write!(f, "before any change, {summary}"),
            Self::CheckWarning { warning } => write!(f, "warning: {warning}"),
            Self::FlakyTest { name } => {
                write!(
                    f,
                    "flaky: {name} both failed and passed on one tree, so it counts for and against nobody"
                )
            }
            Self::ChecksTakeTurns { because } => {
                write!(
                    f,
                    "{because} failed only side by side with other checks, so checks now run one at a time"
                )
            }
        }
    }
}
