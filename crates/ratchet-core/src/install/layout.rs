//! Where each agent keeps its settings, and what ratchet puts there.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{HostAgent, Scope};
use crate::Result;
use crate::host::Host;

/// `task_complete` runs the project's check, which may take far longer than a tool usually may.
pub(super) const TOOL_SECONDS: i64 = 3600;
/// The hook takes milliseconds, unless it has to ask another MCP server for tasks.
const HOOK_SECONDS: i64 = 90;

/// Something of ours in a settings file.
pub(super) enum Entry {
    /// These members, in the object named `ratchet` under this key.
    Server(&'static str, Value),
    /// This element, in the array at this path.
    Element([&'static str; 2], Value),
    /// Codex's server, in TOML.
    CodexServer,
}

pub(super) struct Layout {
    pub entries: Vec<(PathBuf, Entry)>,
    pub skills: PathBuf,
    /// What the user has still to do.
    pub next_step: &'static str,
}

pub(super) fn layout(host: &Host, agent: HostAgent, scope: &Scope, program: &str) -> Result<Layout> {
    let folder = |variable: &str, usual: &str| match host.var(variable) {
        Some(folder) => Ok(PathBuf::from(folder)),
        None => host.home().map(|home| home.join(usual)),
    };
    let command = format!("{} hook stop", shlex::try_quote(program).unwrap_or(program.into()));
    let hook = |event, timeout| {
        Entry::Element(
            ["hooks", event],
            json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] }),
        )
    };
    Ok(match agent {
        HostAgent::Claude => {
            let (own, servers) = match scope {
                Scope::Project(root) => (root.join(".claude"), root.join(".mcp.json")),
                Scope::User => (
                    folder("CLAUDE_CONFIG_DIR", ".claude")?,
                    folder("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"),
                ),
            };
            Layout {
                entries: vec![
                    (servers, Entry::Server("mcpServers", json!({ "command": program, "args": ["mcp"] }))),
                    (own.join("settings.json"), hook("Stop", HOOK_SECONDS)),
                    (
                        own.join("settings.json"),
                        Entry::Element(["permissions", "allow"], json!("mcp__ratchet")),
                    ),
                ],
                skills: own.join("skills"),
                next_step: "Restart Claude Code, accept the server if it asks, and type `/loop /autopilot-loop`.",
            }
        }
        // It ignores a project's settings until the project is trusted, so they always go to the user's.
        HostAgent::Codex => {
            let own = folder("CODEX_HOME", ".codex")?;
            Layout {
                entries: vec![
                    (own.join("config.toml"), Entry::CodexServer),
                    (own.join("hooks.json"), hook("Stop", HOOK_SECONDS)),
                ],
                skills: own.join("skills"),
                next_step: "Codex skips a hook, and says nothing, until you trust it: start `codex`, type `/hooks` and \
                            trust ratchet's. Then ask it to use the autopilot-loop skill.",
            }
        }
        HostAgent::Gemini => {
            let own = match scope {
                Scope::Project(root) => root.join(".gemini"),
                Scope::User => folder("GEMINI_CLI_HOME", "")?.join(".gemini"),
            };
            let server =
                json!({ "command": program, "args": ["mcp"], "trust": true, "timeout": TOOL_SECONDS * 1000 });
            Layout {
                entries: vec![
                    (own.join("settings.json"), Entry::Server("mcpServers", server)),
                    (own.join("settings.json"), hook("AfterAgent", HOOK_SECONDS * 1000)),
                ],
                skills: own.join("skills"),
                next_step: "Restart Gemini CLI, trust the folder if it asks, and ask it to use the autopilot-loop skill.",
            }
        }
        HostAgent::OpenCode => {
            let (own, beside) = match scope {
                Scope::Project(root) => (root.join(".opencode"), root.clone()),
                Scope::User => {
                    let own = folder("XDG_CONFIG_HOME", ".config")?.join("opencode");
                    (own.clone(), own)
                }
            };
            let commented = Some(beside.join("opencode.jsonc")).filter(|file| file.exists());
            let server =
                json!({ "type": "local", "command": [program, "mcp"], "timeout": TOOL_SECONDS * 1000 });
            Layout {
                entries: vec![(
                    commented.unwrap_or_else(|| beside.join("opencode.json")),
                    Entry::Server("mcp", server),
                )],
                skills: own.join("skills"),
                next_step: "Restart OpenCode and ask it to use the autopilot-loop skill. It has no stop hook, so the \
                            skill alone keeps it going.",
            }
        }
    })
}
