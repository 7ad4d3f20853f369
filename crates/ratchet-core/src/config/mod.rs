//! The settings in `ratchet.toml`. The comments on their fields become the reference in the docs.

pub mod budget;
pub mod evolve;
pub mod learn;
mod load;
mod mistakes;
pub mod models;
pub mod sandbox;
pub mod serve;
mod span;
pub mod tasks;
pub mod work;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use span::Span;

pub const FILE_NAME: &str = "ratchet.toml";

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The project's check, which must hold on every tree that lands. Found from the project when absent.
    pub check: Option<String>,
    /// A faster check that gates each attempt. `check` then runs once per landing batch.
    pub quick_check: Option<String>,
    /// A glob for the JUnit XML files that the check writes, from which per-test results are read.
    pub junit: Option<String>,
    /// How long a check may run. When absent it follows from how long the check took before.
    pub check_timeout: Option<Span>,
    /// Prepares a slot, such as `uv sync`. Found from the project when absent.
    pub setup: Option<String>,
    /// Undoes `setup` when a slot is given back.
    pub teardown: Option<String>,
    /// Ignored files that a slot needs, such as `.env`. They are never committed or put in a prompt.
    pub copy: Vec<String>,
    pub work: work::WorkSettings,
    pub tasks: tasks::TaskSettings,
    /// Models by name, for `work.agent`, the reviewers, `learn.model` and `evolve.model`.
    pub models: BTreeMap<String, models::ModelSettings>,
    pub budget: budget::BudgetSettings,
    pub learn: learn::LearnSettings,
    pub evolve: evolve::EvolveSettings,
    pub sandbox: sandbox::SandboxSettings,
    pub serve: serve::ServeSettings,
    pub notify: serve::NotifySettings,
    pub retention: RetentionSettings,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionSettings {
    /// Days for which finished attempts, their refs and output, and journal entries are kept.
    pub days: NonZeroU32,
    /// The most journal entries that are kept, however young.
    pub journal_entries: NonZeroU32,
    /// The most megabytes of agent output that are kept, however young.
    pub output_mb: u32,
}

impl Default for RetentionSettings {
    fn default() -> Self {
        let number = |n| NonZeroU32::new(n).expect("not zero");
        Self { days: number(90), journal_entries: number(1_000_000), output_mb: 500 }
    }
}
