//! The `[work]` settings.

use std::num::NonZeroU32;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorkSettings {
    /// The backlog files. When empty, the usual names are found.
    pub backlog: Vec<PathBuf>,
    /// `claude`, `codex`, `gemini`, `opencode`, or a name under `[models]`. When absent, the first CLI on PATH.
    pub agent: Option<String>,
    /// Any program as the agent: the prompt on standard input, the slot as its folder.
    pub agent_cmd: Option<String>,
    /// Agents to use, in order, while the first is at a usage limit or down.
    pub fallback: Vec<String>,
    /// A stronger agent for a task's later attempts: a CLI or a name under `[models]`.
    pub stronger: Option<String>,
    /// The first attempt that `stronger` takes.
    pub stronger_from_attempt: NonZeroU32,
    /// Models that must all say yes. An agent CLI or a hosted model defaults to itself, afresh.
    pub reviewers: Option<Vec<String>>,
    /// How many tasks are worked at once, up to 64.
    pub jobs: NonZeroU32,
    /// Attempts at a task before it is parked.
    pub max_attempts: NonZeroU32,
    /// Attempts in one run, over all tasks.
    pub max_iterations: NonZeroU32,
    /// Working time of one run. Waiting for a usage limit or for new tasks does not count.
    pub timeout: Span,
    /// Whether `ratchet run` and `--watch`, at a run's limit, begin another run at the next midnight (UTC).
    pub renew_daily: bool,
    /// How long one attempt's agent may run. It grows with a slow check.
    pub attempt_timeout: Span,
    /// How long an agent CLI may print nothing. It grows with a slow check.
    pub silence_timeout: Span,
    /// The branch to land on, made if need be. When absent, the current one.
    pub branch: Option<String>,
    /// The requirements document against which a finished backlog is reviewed.
    pub requirements: Option<PathBuf>,
}

impl Default for WorkSettings {
    fn default() -> Self {
        let number = |n| NonZeroU32::new(n).expect("not zero");
        Self {
            backlog: Vec::new(),
            agent: None,
            agent_cmd: None,
            fallback: Vec::new(),
            stronger: None,
            stronger_from_attempt: number(2),
            reviewers: None,
            jobs: number(1),
            max_attempts: number(3),
            max_iterations: number(50),
            timeout: Span::minutes(240),
            renew_daily: false,
            attempt_timeout: Span::minutes(45),
            silence_timeout: Span::minutes(10),
            branch: None,
            requirements: None,
        }
    }
}
