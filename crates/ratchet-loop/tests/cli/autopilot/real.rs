//! The real agent CLIs against a scripted model, the real ruflo server, the MCP SDK and the validators.

use std::path::{Path, PathBuf};
use std::process::Command;

use ratchet_testkit::model_server::{ModelServer, Step};
use ratchet_testkit::{Ran, TestEnv};
use serde_json::{Value, json};

use super::BACKLOG;
use super::client::Client;
use crate::backlog::listed;

const NAMES: [&str; 3] = ["one", "two", "three"];
const SKILLS: [&str; 3] = ["autopilot-loop", "autonomous-loops", "evolver"];

fn tool(path: &str) -> PathBuf {
    Path::new(&std::env::var("RATCHET_TOOLS").unwrap()).join(path)
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The three-task project, with ratchet on PATH.
fn project() -> TestEnv {
    let env = super::project();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_ratchet"), env.scratch().join("bin/ratchet")).unwrap();
    env
}

#[track_caller]
fn run(command: &mut Command) -> Ran {
    Ran::from(command.output().unwrap()).expect(0)
}

fn claude(env: &TestEnv, model: Option<&ModelServer>) -> Command {
    let mut claude = env.command(tool("agent-clis/node_modules/@anthropic-ai/claude-code-linux-x64/claude"));
    claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").env("CLAUDE_CODE_TMPDIR", env.scratch());
    if let Some(model) = model {
        claude.env("ANTHROPIC_BASE_URL", model.url()).env("ANTHROPIC_API_KEY", "dummy");
        claude.args(["--permission-mode", "acceptEdits", "--allowedTools", "mcp__plugin_ratchet_ratchet"]);
        claude.args(["--output-format", "stream-json", "--verbose"]);
    }
    claude
}

fn project_with_plugin() -> TestEnv {
    let env = project();
    run(claude(&env, None).args(["plugin", "marketplace", "add"]).arg(repository()));
    run(claude(&env, None).args(["plugin", "install", "ratchet@ratchet"]));
    env
}

fn plugin_tool(name: &str, input: Value) -> Step {
    Step::tool(&format!("mcp__plugin_ratchet_ratchet__{name}"), input)
}

fn write(env: &TestEnv, name: &str) -> Step {
    Step::tool("Write", json!({ "file_path": env.root.join(name), "content": name }))
}

/// A model that enables the autopilot, then stops after every task, so that only the hook keeps it going.
fn reluctant_model(call: impl Fn(&str) -> Step, write: impl Fn(&str) -> Step) -> ModelServer {
    let tasks =
        NAMES.iter().flat_map(|name| [write(name), call("task_complete"), Step::text("That is all.")]);
    ModelServer::script([call("autopilot_enable"), Step::text("It is on.")].into_iter().chain(tasks))
}

#[track_caller]
fn assert_the_hook_finished(env: &TestEnv, model: &ModelServer, ran: &Ran) {
    assert_eq!(env.read("TODO.md"), BACKLOG.replace("[ ]", "[x]"), "{ran}");
    assert!(model.requests().iter().any(|request| request.text().contains("iteration 3 of 50, 1 task left")));
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_finishes_a_backlog_through_the_skill() {
    let env = project_with_plugin();
    let call = |name: &str| plugin_tool(name, json!({}));
    let mut steps = vec![call("autopilot_enable")];
    for name in NAMES {
        steps.extend([
            call("autopilot_status"),
            call("autopilot_predict"),
            write(&env, name),
            call("task_complete"),
        ]);
        steps.push(plugin_tool("autopilot_log", json!({ "entry": format!("Made {name}") })));
    }
    let model =
        ModelServer::script(steps.into_iter().chain([call("autopilot_disable"), Step::text("All done.")]));
    let ran = run(claude(&env, Some(&model)).args(["-p", "/ratchet:autopilot-loop"]));
    assert_eq!(env.read("TODO.md"), BACKLOG.replace("[ ]", "[x]"), "{ran}");
    let conversation = model.requests().last().unwrap().text();
    assert!(conversation.contains("# One iteration of the autopilot") && !conversation.contains("of 50, "));
    assert!(conversation.contains("\"delaySeconds\":270"));
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_accepts_the_wakeup_that_ratchet_gives() {
    let env = project();
    let mut client = Client::start(&env);
    client.ask("autopilot_enable");
    let wakeup = client.call("autopilot_log", json!({ "entry": "Began" }))["wakeup"].take();
    let steps = [wakeup, json!({ "stop": true })].map(|input| Step::tool("ScheduleWakeup", input));
    let model = ModelServer::script(steps.into_iter().chain([Step::text("Stopped.")]));
    let ran = run(claude(&env, Some(&model)).args(["-p", "/loop go on"]));
    assert!(ran.stdout.contains("scheduled") && !ran.stdout.contains("\"is_error\":true"), "{ran}");
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_finishes_a_backlog_through_the_hook() {
    let env = project_with_plugin();
    let model = reluctant_model(|name| plugin_tool(name, json!({})), |name| write(&env, name));
    let ran = run(claude(&env, Some(&model)).args(["-p", "Turn the autopilot on"]));
    assert_the_hook_finished(&env, &model, &ran);
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_takes_what_install_writes() {
    let env = project();
    env.ratchet(&["install", "claude", "--user"]).expect(0);
    let model = reluctant_model(
        |name| Step::tool(&format!("mcp__ratchet__{name}"), json!({})),
        |name| write(&env, name),
    );
    let ran = run(claude(&env, Some(&model)).args(["-p", "/autopilot-loop"]));
    assert_the_hook_finished(&env, &model, &ran);
}

#[test]
#[ignore = "needs Claude Code"]
fn a_task_that_claude_makes_is_listed() {
    let env = project();
    let create = Step::tool("TaskCreate", json!({ "subject": "Claude's own", "description": "Details" }));
    let model = ModelServer::script([create, Step::text("Noted.")]);
    run(claude(&env, Some(&model)).env("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1").args(["-p", "Plan it"]));
    assert_eq!((&*listed(&env, "title")[3], &*listed(&env, "source")[3]), ("Claude's own", "team-tasks"));
}

#[test]
#[ignore = "needs Gemini CLI"]
fn gemini_finishes_a_backlog_through_the_hook() {
    let env = project();
    let settings = json!({ "security": { "auth": { "selectedType": "gemini-api-key" } }, "privacy": { "usageStatisticsEnabled": false } });
    env.write("../home/.gemini/settings.json", settings.to_string());
    env.ratchet(&["install", "gemini"]).expect(0);
    let model = reluctant_model(
        |name| Step::tool(&format!("mcp_ratchet_{name}"), json!({})),
        |name| Step::tool("write_file", json!({ "file_path": name, "content": name })),
    );
    let mut gemini = env.command(tool("agent-clis/node_modules/.bin/gemini"));
    gemini.env("GOOGLE_GEMINI_BASE_URL", model.url()).env("GEMINI_API_KEY", "dummy");
    gemini.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
    let ran =
        run(gemini.args(["--approval-mode", "auto_edit", "-m", "flash", "-p", "Turn the autopilot on"]));
    assert_the_hook_finished(&env, &model, &ran);
    assert!(model.requests()[0].body.to_string().contains("autopilot-loop"));
}

#[test]
#[ignore = "needs Codex"]
fn codex_calls_the_tools_that_install_registers() {
    let env = project();
    let call =
        |name: &str| Step::tool("exec", json!(format!("text(await tools.mcp__ratchet__{name}({{}}))")));
    let model =
        ModelServer::script([call("autopilot_enable"), call("task_complete"), Step::text("That is all.")]);
    let provider = format!(
        "name = \"mock\"\nbase_url = \"{}/v1\"\nenv_key = \"MOCK_KEY\"\nwire_api = \"responses\"",
        model.url()
    );
    env.write(
        "../home/.codex/config.toml",
        format!("model_provider = \"mock\"\n[model_providers.mock]\n{provider}\n"),
    );
    env.ratchet(&["install", "codex"]).expect(0).says("trust");
    let mut codex = env.command(tool("agent-clis/node_modules/.bin/codex"));
    let ran = run(codex.env("MOCK_KEY", "dummy").args(["exec", "--json", "Turn the autopilot on"]));
    assert!(model.requests()[0].body.to_string().contains("autopilot-loop"));
    assert!(model.requests().last().unwrap().body.to_string().contains("Mend the cause"), "{ran}");

    // Codex runs the hook only once a person trusts it, so it is called here as Codex would call it.
    let rollout =
        run(env.command("find").arg(env.home().join(".codex/sessions")).args(["-name", "*.jsonl"])).stdout;
    let stop = json!({ "session_id": "thread", "cwd": env.root, "transcript_path": rollout.trim() });
    assert_eq!(super::client::hook(&env, &stop.to_string())["decision"], "block");
}

#[test]
#[ignore = "needs OpenCode"]
fn opencode_calls_the_tools_that_install_registers() {
    let env = project();
    env.ratchet(&["install", "opencode"]).expect(0);
    let model =
        ModelServer::script([Step::tool("ratchet_autopilot_predict", json!({})), Step::text("Seen.")]);
    let provider = json!({ "provider": { "anthropic": { "options": { "baseURL": model.url() + "/v1", "apiKey": "dummy" } } } });
    let mut opencode = env.command(tool("agent-clis/node_modules/opencode-linux-x64/bin/opencode"));
    opencode.env("OPENCODE_CONFIG_CONTENT", provider.to_string()).env("npm_config_offline", "true");
    opencode.env("OPENCODE_DISABLE_MODELS_FETCH", "1").env("OPENCODE_DISABLE_AUTOUPDATE", "1");
    let ran =
        run(opencode.args(["run", "-m", "anthropic/claude-sonnet-4-6", "--title", "T", "What is next?"]));
    let conversation = model.requests().last().unwrap().body.to_string();
    assert!(conversation.contains("Work on: Make one") && conversation.contains("autopilot-loop"), "{ran}");
}

#[test]
#[ignore = "needs ruflo"]
fn a_task_on_ruflos_server_is_listed_and_finished() {
    let mut env = project();
    for (name, value) in [
        ("CLAUDE_FLOW_AUTO_UPDATE", "false"),
        ("RUFLO_DAEMON_AUTOSTART", "0"),
        ("RUFLO_HELPERS_LOCKED", "1"),
        ("RUFLO_FUNNEL", "0"),
    ] {
        env.set(name, value);
    }
    let program = tool("ruflo/node_modules/@claude-flow/cli/bin/cli.js");
    let ruflo = || {
        let mut server = env.command("node");
        server.arg(&program).args(["mcp", "start"]);
        Client::of(server)
    };
    let mut theirs = ruflo();
    for number in 0..60 {
        let priority = if number == 0 { "critical" } else { "low" };
        theirs.call(
            "task_create",
            json!({ "type": "feature", "description": format!("Greet {number}"), "priority": priority }),
        );
    }
    let reviewer = ModelServer::script([Step::text("APPROVED: yes\nREASON: It greets.")]);
    let server =
        format!("[tasks.servers.ruflo]\ncommand = \"node\"\nargs = [{program:?}, \"mcp\", \"start\"]\n");
    env.write(
        "ratchet.toml",
        format!("check = \"true\"\n[work]\nreviewers = [\"judge\"]\n{server}{}", reviewer.settings("judge")),
    );
    env.write(".gitignore", ".claude-flow\n");
    assert_eq!(listed(&env, "title").len(), 3 + 60);

    let mut ours = Client::start(&env);
    assert_eq!(ours.ask("autopilot_predict")["action"], "Work on: Greet 0");
    env.write("greeting.txt", "hello");
    assert_eq!(ours.ask("task_complete")["ticked"], true);
    assert!(theirs.call("task_list", json!({ "status": "completed" })).to_string().contains("Greet 0"));
}

#[test]
#[ignore = "needs the MCP SDK for Python"]
fn the_official_client_calls_every_tool() {
    let env = project();
    env.write("app.log", "ERROR cannot reach the database\n");
    env.write("ratchet.toml", env.read("ratchet.toml") + "[evolve]\nlogs = [\"app.log\"]\n");
    let script = repository().join("crates/ratchet-loop/tests/cli/autopilot/sdk_client.py");
    run(env.command(tool("mcp-clients/bin/python")).arg(script));
    assert!(env.read("TODO.md").starts_with("- [x]"));
}

#[test]
#[ignore = "needs Claude Code, skills-ref, opensmartroute and the skills installer"]
fn the_plugin_and_the_skills_validate_and_install() {
    let (env, plugin) = (project(), repository().join("plugin"));
    for folder in [repository(), plugin.clone()] {
        run(claude(&env, None).args(["plugin", "validate", "--strict"]).arg(folder));
    }
    for name in SKILLS {
        let skill = plugin.join("skills").join(name);
        run(env.command(tool("mcp-clients/bin/agentskills")).arg("validate").arg(&skill));
        run(env.command(tool("mcp-clients/bin/osr")).arg("validate").arg(skill.join("ocm.json")));
    }
    let mut installer = env.command("node");
    installer.arg(tool("skills/node_modules/.bin/skills"));
    run(installer.env("DISABLE_TELEMETRY", "1").arg("add").arg(repository()).args([
        "--skill",
        "*",
        "--agent",
        "claude-code",
        "-y",
    ]));
    SKILLS.iter().for_each(|name| {
        assert!(env.read(format!(".claude/skills/{name}/SKILL.md")).contains("cargo install"))
    });
}
