//! The `[evolve]` settings.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;
use crate::word_enum;

word_enum! {
    /// A loop whose results count as quality scores.
    pub enum ScoringLoop {
        Work = "work",
        Learn = "learn",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EvolveSettings {
    /// Log files or globs, from the project's root, or `journald:UNIT`.
    pub logs: Vec<String>,
    /// A command that shows the failure before a fix and must not after it. It runs in the strict sandbox.
    pub replay: Option<String>,
    /// The model that proposes fixes: a name under `[models]`, an agent CLI or `local`. When absent, the work agent.
    pub model: Option<String>,
    /// Models that must all say yes. When absent, the proposing model, afresh. With `[]`, a person approves each fix.
    pub reviewers: Option<Vec<String>>,
    /// Runs in the project's root after a fix or a revert, such as `systemctl restart app`.
    pub reload: Option<String>,
    /// Files or globs that are the target when quality falls.
    pub main_loop: Vec<String>,
    /// Files or globs that are the target when API calls fail.
    pub router: Vec<String>,
    /// Globs of the files that a fix may change. When empty, any source file. Never tests, settings or CI files.
    pub allow: Vec<String>,
    /// A self-test that runs in the project's root each cycle. Its output is read as a log, and gives a score.
    pub dream: Option<String>,
    /// The name under which log lines give a score from 0 to 10, such as `quality` for `quality=8.5`.
    pub score_field: Option<String>,
    /// Loops whose results count as scores too. `ratchet score` always does.
    pub scores_from: Vec<ScoringLoop>,
    /// The time between cycles.
    pub interval: Span,
    /// How long probation waits for the next score before it decides on what it has.
    pub probation: Span,
    /// How long `replay`, `dream` or `reload` may run.
    pub timeout: Span,
    /// Fixes that are tried in one cycle.
    pub candidates: NonZeroU32,
    /// Rejected or reverted fixes for one failure before it becomes a backlog task.
    pub max_attempts: NonZeroU32,
}

impl Default for EvolveSettings {
    fn default() -> Self {
        let number = |n| NonZeroU32::new(n).expect("not zero");
        Self {
            logs: Vec::new(),
            replay: None,
            model: None,
            reviewers: None,
            reload: None,
            main_loop: Vec::new(),
            router: Vec::new(),
            allow: Vec::new(),
            dream: None,
            score_field: None,
            scores_from: Vec::new(),
            interval: Span::minutes(10),
            probation: Span::minutes(120),
            timeout: Span::minutes(5),
            candidates: number(3),
            max_attempts: number(6),
        }
    }
}

impl EvolveSettings {
    /// Whether the loop has anything to observe.
    pub fn is_configured(&self) -> bool {
        !self.logs.is_empty() || self.dream.is_some()
    }
}
