//! Puts each real CLI on PATH, and points it at the scripted server.

use std::path::PathBuf;

use ratchet_testkit::TestEnv;
use ratchet_testkit::model_server::{ModelServer, Step};
use serde_json::json;

/// The server's usual 580 tokens, at the price in [`Cli::entry`].
pub const USD_PER_REQUEST: f64 = 0.58;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cli {
    Claude,
    Codex,
    Gemini,
    OpenCode1,
    OpenCode2,
}

impl Cli {
    /// Settings that name it `it`.
    pub fn entry(self) -> String {
        let (provider, model) = match self {
            Self::Claude => ("claude", "sonnet"),
            Self::Codex => ("codex", "gpt-6.3-astra"),
            Self::Gemini => ("gemini-cli", "flash"),
            Self::OpenCode1 | Self::OpenCode2 => ("opencode", "anthropic/claude-sonnet-4-6"),
        };
        format!(
            "[models.it]\nprovider = {provider:?}\nmodel = {model:?}\nprice = {{ input = 1000, output = 1000 }}\n"
        )
    }

    /// In the home.
    pub fn settings_file(self) -> &'static str {
        match self {
            Self::Claude => ".claude/settings.json",
            Self::Codex => ".codex/config.toml",
            Self::Gemini => ".gemini/settings.json",
            Self::OpenCode1 | Self::OpenCode2 => ".config/opencode/opencode.json",
        }
    }

    pub fn install(self, env: &mut TestEnv, server: &ModelServer) {
        let (name, program) = match self {
            Self::Claude => ("claude", "agent-clis/node_modules/@anthropic-ai/claude-code-linux-x64/claude"),
            Self::Codex => ("codex", "agent-clis/node_modules/.bin/codex"),
            Self::Gemini => ("gemini", "agent-clis/node_modules/.bin/gemini"),
            Self::OpenCode1 => ("opencode", "agent-clis/node_modules/opencode-linux-x64/bin/opencode"),
            Self::OpenCode2 => ("opencode", "opencode2/node_modules/@opencode/cli-linux-x64/bin/opencode"),
        };
        let program = PathBuf::from(std::env::var("RATCHET_TOOLS").unwrap()).join(program);
        std::os::unix::fs::symlink(program, env.scratch().join("bin").join(name)).unwrap();
        let url = server.url();
        let (variables, settings): (&[(&str, &str)], String) = match self {
            Self::Claude => (
                &[
                    ("ANTHROPIC_BASE_URL", &url),
                    ("ANTHROPIC_API_KEY", "dummy"),
                    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                ],
                "{}".to_owned(),
            ),
            Self::Codex => (
                &[("MOCK_KEY", "dummy")],
                format!(
                    "model_provider = \"mock\"\nanalytics.enabled = false\n\
                     features = {{ plugins = false, apps = false }}\n\
                     [model_providers.mock]\nname = \"mock\"\nbase_url = \"{url}/v1\"\n\
                     wire_api = \"responses\"\nenv_key = \"MOCK_KEY\"\n"
                ),
            ),
            Self::Gemini => (
                &[("GOOGLE_GEMINI_BASE_URL", &url), ("GEMINI_API_KEY", "dummy")],
                json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "privacy": {"usageStatisticsEnabled": false},
                })
                .to_string(),
            ),
            Self::OpenCode1 | Self::OpenCode2 => (
                &[
                    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                    ("npm_config_offline", "true"),
                    ("ANTHROPIC_API_KEY", "dummy"),
                ],
                json!({"provider": {"anthropic": {"options": {"baseURL": format!("{url}/v1")}}}}).to_string(),
            ),
        };
        variables.iter().for_each(|(name, value)| env.set(name, value));
        env.write(env.home().join(self.settings_file()), settings);
    }

    pub fn shell(self, line: &str) -> Step {
        match self {
            Self::Claude => Step::tool("Bash", json!({"command": line})),
            Self::Codex => {
                Step::tool("exec", json!(format!("text(await tools.exec_command({}))", json!({"cmd": line}))))
            }
            Self::Gemini => Step::tool("run_shell_command", json!({"command": line})),
            Self::OpenCode1 => Step::tool("bash", json!({"command": line, "description": "Run it"})),
            Self::OpenCode2 => Step::tool("shell", json!({"command": line, "description": "Run it"})),
        }
    }

    pub fn write(self, path: &str) -> Step {
        match self {
            Self::Claude => Step::tool("Write", json!({"file_path": path, "content": "hello"})),
            Self::Codex => {
                let patch = format!("*** Begin Patch\n*** Add File: {path}\n+hello\n*** End Patch");
                Step::tool("exec", json!(format!("text(await tools.apply_patch({patch:?}))")))
            }
            Self::Gemini => Step::tool("write_file", json!({"file_path": path, "content": "hello"})),
            Self::OpenCode1 => Step::tool("write", json!({"filePath": path, "content": "hello"})),
            Self::OpenCode2 => Step::tool("write", json!({"path": path, "content": "hello"})),
        }
    }
}
