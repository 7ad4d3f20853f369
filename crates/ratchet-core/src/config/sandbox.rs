//! The `[sandbox]` settings.

use std::num::NonZeroU32;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;

crate::word_enum! {
    /// What confines agents and checks.
    pub enum SandboxKind {
        Bubblewrap = "bubblewrap",
        Landlock = "landlock",
        SandboxExec = "sandbox-exec",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// When false, agents and checks can change anything that you can.
    pub enabled: bool,
    /// Uses only this sandbox. When absent, the first that works: bubblewrap, then Landlock; `sandbox-exec` on macOS.
    pub kind: Option<SandboxKind>,
    /// More folders that may be written. `~` is your home; other relative paths start at the project.
    pub write: Vec<PathBuf>,
    /// More folders that model-written code in learn and evolve may read.
    pub read: Vec<PathBuf>,
    /// More programs that model-written code in evolve may run.
    pub programs: Vec<String>,
    /// Environment variables that model-written code in learn and evolve may see.
    pub env: Vec<String>,
    /// Megabytes of memory for one run of model-written code in learn and evolve.
    pub memory_mb: NonZeroU32,
    /// How long model-written code in learn and evolve may run, where no other time limit applies.
    pub timeout: Span,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            kind: None,
            write: Vec::new(),
            read: Vec::new(),
            programs: Vec::new(),
            env: Vec::new(),
            memory_mb: NonZeroU32::new(2048).expect("not zero"),
            timeout: Span::minutes(10),
        }
    }
}
