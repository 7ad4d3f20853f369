//! One attempt at a fix, from its proposal to the end of its probation.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::runners::Runner;
use crate::logs::Failure;
use crate::memory::InstinctId;
use crate::scores::Score;
use crate::types::{Candidate, Oid};
use crate::word_enum;

word_enum! {
    pub enum FixResult {
        Rejected = "rejected",
        Waiting = "waiting",
        /// It has landed and is on probation.
        Applied = "applied",
        Kept = "kept",
        Reverted = "reverted",
    }
}

word_enum! {
    /// What a waiting fix waits for.
    pub enum FixWait {
        /// `ratchet approve`.
        Person = "person",
        /// A gate that could not finish. The next cycle tries it again.
        Gates = "gates",
        /// The end of another fix's probation, or for the checkout to let it land.
        Turn = "turn",
    }
}

word_enum! {
    /// In the order in which they run, which is cheapest first.
    pub enum FixGate {
        /// Whether the edit can be read, and matches in one place.
        Edit = "edit",
        /// Whether it was refused before.
        History = "history",
        Policy = "policy",
        Syntax = "syntax",
        Sandbox = "sandbox",
        /// The project's check, in the sandbox too.
        Check = "check",
        Review = "review",
    }
}

word_enum! {
    pub enum GateVerdict {
        Passed = "passed",
        Failed = "failed",
        Undecided = "undecided",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GateResult {
    pub gate: FixGate,
    pub verdict: GateVerdict,
    pub detail: String,
}

impl FixGate {
    pub(super) fn gives(self, verdict: GateVerdict, detail: impl AsRef<str>) -> GateResult {
        let detail = crate::text::clip(&crate::redact::redact(detail.as_ref().trim()), 3000).into_owned();
        GateResult { gate: self, verdict, detail }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Fix {
    /// Such as `fix-12`.
    pub id: String,
    pub at: Timestamp,
    pub description: String,
    /// From the project's root.
    pub file: String,
    pub result: FixResult,
    pub reason: String,
    /// The commit that applied it.
    pub commit: Option<Oid>,
    pub revert_commit: Option<Oid>,
    pub waits_for: Option<FixWait>,
    /// Whether a person has approved it, which settles every gate that is undecided.
    pub approved: bool,
    /// The model that proposed it, or whoever handed it in.
    pub author: String,
    /// The failure that it cites, as it was when the fix was proposed.
    pub failure: Failure,
    /// Why its file was the target.
    pub targeting: String,
    pub diff: String,
    pub gates: Vec<GateResult>,
    /// A script that shows the failure, where `replay` and the check do not.
    pub reproduction: Option<String>,
    /// Names the change, however it is spaced.
    pub key: Option<String>,
    pub candidate: Option<Candidate>,
    /// The instincts that were in its prompt.
    pub instincts: Vec<InstinctId>,
    pub probation: Option<Probation>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Probation {
    pub started: Timestamp,
    /// When it is decided on what there is. Each score moves it on.
    pub deadline: Timestamp,
    /// Where the fix landed; None for a detached HEAD.
    pub branch: Option<String>,
    pub baseline: Vec<Score>,
    /// The scores since the fix.
    pub scores: Vec<Score>,
    /// Scores up to this id came before the fix ran.
    pub scores_after: i64,
    /// Whether the service has been reloaded, and what it logged before that set aside.
    pub settled: bool,
    /// Processes that still run the old code.
    pub old_processes: Vec<Runner>,
    /// Ids by which the log names such processes.
    pub old_pids: Vec<u32>,
    /// Lines of source that only the old code has.
    pub old_lines: Vec<String>,
    /// The numbers of the lines that the fix wrote.
    pub new_lines: Vec<u32>,
    /// Why it must go back, once that is decided.
    pub condemned: Option<String>,
}

/// A fix with the exchange that it came from.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct FixDetail {
    #[serde(flatten)]
    pub fix: Fix,
    pub prompt: String,
    pub reply: String,
}

impl Fix {
    /// A fix that has no edit yet, and no id.
    pub(super) fn draft(failure: &Failure, author: &str, targeting: &str, at: Timestamp) -> Self {
        Self {
            id: String::new(),
            at,
            description: "No usable edit".to_owned(),
            file: String::new(),
            result: FixResult::Waiting,
            reason: "its gates have not finished".to_owned(),
            commit: None,
            revert_commit: None,
            waits_for: Some(FixWait::Gates),
            approved: false,
            author: author.to_owned(),
            failure: failure.clone(),
            targeting: targeting.to_owned(),
            diff: String::new(),
            gates: Vec::new(),
            reproduction: None,
            key: None,
            candidate: None,
            instincts: Vec::new(),
            probation: None,
        }
    }

    pub(super) fn pin(&self) -> String {
        format!("evolve/{}", self.id)
    }

    pub(super) fn set(&mut self, result: FixResult, reason: impl AsRef<str>) {
        self.reason = crate::text::one_line(&crate::redact::redact(reason.as_ref()), 400);
        (self.result, self.waits_for) = (result, None);
    }

    pub(super) fn wait(&mut self, what: FixWait, reason: impl AsRef<str>) {
        self.set(FixResult::Waiting, reason);
        self.waits_for = Some(what);
    }

    /// Notes a gate's result, and rejects the fix if it failed.
    pub(super) fn note(&mut self, result: GateResult) {
        if result.verdict == GateVerdict::Failed {
            self.set(
                FixResult::Rejected,
                format!("{}: {}", result.gate, result.detail.lines().next().unwrap_or_default()),
            );
        }
        self.gates.retain(|earlier| earlier.gate != result.gate);
        self.gates.push(result);
        self.gates.sort_by_key(|result| result.gate);
    }

    pub(super) fn gate(&self, verdict: GateVerdict) -> Option<&GateResult> {
        self.gates.iter().find(|result| result.verdict == verdict)
    }
}
