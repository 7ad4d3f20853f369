//! What the gate is asked, and what it answers.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Checks;
use super::review::Opinion;
use crate::process::Profile;
use crate::types::{Candidate, Oid, Proof, TaskId};

/// A change, and the task that it is said to do.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Submission {
    pub task: TaskId,
    pub title: String,
    pub body: String,
    /// The task's own `check:`. It runs on the candidate, where the box is still open.
    pub own_check: Option<String>,
    pub candidate: Candidate,
    /// The candidate with its tick, on which the project's check runs. Without a tick, the candidate's commit.
    pub ticked: Oid,
    /// Backlog files, from the top of the working tree. A change to these alone counts as empty.
    pub backlog_files: Vec<PathBuf>,
    /// The agent's last words. They never count in its favour.
    pub last_words: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Judgement {
    pub verdict: Verdict,
    pub evidence: Evidence,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass(Proof),
    /// `reason` is one line; `output` is for the agent's next attempt.
    Fail {
        reason: String,
        output: String,
    },
    /// The checks hold, but only a person can say that the task is done.
    NeedsPerson {
        reason: String,
    },
}

/// What a verdict rests on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    /// The agent changed nothing outside the backlog.
    pub empty: bool,
    /// The project has no check yet, or the one that was found runs no test.
    pub unchecked: bool,
    /// One line for each thing that was run, with its result.
    pub steps: Vec<String>,
    /// Why the change needs a review, whatever its checks say.
    pub concerns: Vec<String>,
    /// Tests or checks that both failed and passed on one tree. No lesson is to be drawn from them.
    pub flaky: Vec<String>,
    pub reviews: Vec<Opinion>,
}

/// A tree that is about to land.
#[derive(Debug, Clone, Copy)]
pub struct Trial<'a> {
    pub base: &'a Oid,
    pub commit: &'a Oid,
    /// Checks of the tasks in it, which must still pass.
    pub own_checks: &'a [String],
    pub profile: Profile,
    /// The caller splits it when it is broken, so a failure is not worth running the whole check again.
    pub divisible: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Holds,
    Broken { reason: String, output: String },
}

/// What the check does on the tip, before any change.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Preflight {
    pub checks: Checks,
    pub baseline: Baseline,
    pub duration: Option<Duration>,
    /// Things that the user should know, but that do not stop the run. They are in the journal too.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Baseline {
    NoCheck,
    Green,
    /// These tests fail. Changes can land as long as no other does.
    RedTests {
        failing: Vec<String>,
    },
    /// It fails and names no test, or finds none, so only a change that mends it can land.
    Red {
        output: String,
    },
}
