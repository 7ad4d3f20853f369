use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::env;

/// Every file and folder, with each file's content.
fn contents(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut all = BTreeMap::new();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            all.extend(contents(&path));
        }
        all.insert(path.clone(), std::fs::read_to_string(path).unwrap_or_default());
    }
    all
}

#[test]
fn it_merges_repeats_and_undoes_for_every_agent() {
    let env = env();
    env.write(".mcp.json", r#"{"mcpServers": {"theirs": {"command": "x"}}}"#);
    env.write(
        ".claude/settings.json",
        "{\n\t\"hooks\": {\"Stop\": [{\"hooks\": [{\"command\": \"beep\"}]}]}\n}\n",
    );
    env.write("opencode.jsonc", "{\r\n  // mine\r\n  \"theme\": \"dark\",\r\n}\r\n");
    env.write(
        "../home/.codex/config.toml",
        "# mine\nmodel = \"m\"\n\n[mcp_servers.theirs]\ncommand = \"x\"\n",
    );
    env.write("../home/.config/other", "");
    let before = contents(env.scratch());
    for (agent, file, words) in [
        ("claude", ".claude/settings.json", "ratchet hook stop"),
        ("codex", "../home/.codex/config.toml", "[mcp_servers.ratchet]"),
        ("gemini", ".gemini/settings.json", "AfterAgent"),
        ("opencode", "opencode.jsonc", "\"type\": \"local\""),
    ] {
        for scope in [&[][..], &["--user"]] {
            let run = |more: &[&str]| env.ratchet(&[&["install", agent], scope, more].concat()).expect(0);
            run(&[]).says("skills/autopilot-loop/SKILL.md");
            assert!(!scope.is_empty() || env.read(file).contains(words), "{}", env.read(file));
            run(&[]).says("Nothing needed changing");
            run(&["--undo"]);
            assert_eq!(contents(env.scratch()), before, "{agent} {scope:?}");
        }
    }
}

#[test]
fn it_leaves_the_users_own_skill_and_damaged_settings_alone() {
    let env = env();
    env.write(".claude/skills/evolver/SKILL.md", "Mine");
    env.write(".claude/settings.json", "{\n\"hooks\": ");
    env.ratchet(&["install", "claude"]).expect(2).says("settings.json").says("line 2");
    assert!(!env.root.join(".mcp.json").exists());

    env.write(".claude/settings.json", "");
    env.ratchet(&["install", "claude"]).expect(0).says("kept your own");
    let edited = env.read(".claude/skills/autopilot-loop/SKILL.md") + "My addition\n";
    env.write(".claude/skills/autopilot-loop/SKILL.md", &edited);
    env.ratchet(&["install", "claude", "--undo"]).expect(0);
    assert_eq!(env.read(".claude/skills/evolver/SKILL.md"), "Mine");
    assert_eq!(env.read(".claude/skills/autopilot-loop/SKILL.md"), edited);
    assert!(!env.root.join(".claude/skills/autonomous-loops").exists());
}
