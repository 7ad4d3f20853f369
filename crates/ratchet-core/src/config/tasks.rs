//! The `[tasks]` settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::word_enum;

word_enum! {
    /// The kinds of source that `taskSources` chooses among.
    pub enum Source {
        /// Claude Code's task list.
        Team = "team-tasks",
        /// Tasks of other MCP servers, and those kept in the store.
        Swarm = "swarm-tasks",
        /// Backlog files of every dialect.
        Files = "file-checklist",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TaskSettings {
    /// The kinds of source that are read. `taskSources` over MCP can narrow them.
    #[serde(alias = "taskSources")]
    pub sources: Vec<Source>,
    /// The Claude Code task list to read. When absent, `CLAUDE_CODE_TASK_LIST_ID`, or else the newest list of
    /// a conversation in this project.
    pub team_list: Option<String>,
    /// MCP servers by name, whose `task_list` is read and whose `task_complete` or `task_update` is called.
    pub servers: BTreeMap<String, TaskServer>,
}

impl Default for TaskSettings {
    fn default() -> Self {
        Self { sources: Source::ALL.to_vec(), team_list: None, servers: BTreeMap::new() }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskServer {
    /// The program that serves MCP on standard input and output. It runs in the project's folder, unconfined.
    pub command: String,
    /// Its arguments.
    #[serde(default)]
    pub args: Vec<String>,
    /// Variables to add to its environment.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}
