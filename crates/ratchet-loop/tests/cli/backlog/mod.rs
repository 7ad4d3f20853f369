//! Finding and reading task sources, and ticking each in its own form.

mod real;

use std::fs;

use ratchet_core::Project;
use ratchet_core::backlog::{self, Backlog, Mark};
use ratchet_core::host::Host;
use ratchet_testkit::model_server::{ModelServer, Step};
use ratchet_testkit::{ScriptedAgent, TestEnv};
use serde_json::json;

use crate::env;

fn project(env: &TestEnv) -> Project {
    Project::open(Host::new(&env.root, env.vars.clone())).unwrap()
}

/// One field of every task that `ratchet tasks` lists.
#[track_caller]
pub fn listed(env: &TestEnv, field: &str) -> Vec<String> {
    let tasks = env.ratchet(&["tasks", "--json"]).expect(0).json();
    tasks.as_array().unwrap().iter().map(|task| task[field].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn tick(env: &TestEnv, id: &str, done: bool) {
    let project = project(env);
    let before = Backlog::load(&project).unwrap();
    let at = before.position(id).unwrap();
    backlog::write_back(&project, &before.tasks[at].reference(), done).unwrap();
    assert_eq!(Backlog::load(&project).unwrap().tasks[at].mark == Mark::Done, done);
}

#[test]
fn usual_names_are_read_and_other_tracked_files_wait_to_be_confirmed() {
    let env = env();
    env.write("docs/Tasks.md", "- [ ] Tracked\n");
    env.write("README.md", "- [ ] Roadmap\n- [x] Past\n");
    env.write("prd.json", r#"{"database": "production"}"#);
    for foreign in
        [".github/PULL_REQUEST_TEMPLATE.md", "vendor/a/TODO.md", "openspec/changes/archive/a/tasks.md"]
    {
        env.write(foreign, "- [ ] Foreign\n");
    }
    env.commit_all("Start");
    env.write("TODO.md", "- [ ] Untracked\n");
    env.write("notes.md", "- [ ] Private\n");
    assert_eq!(listed(&env, "title"), ["Untracked", "Tracked"]);
    env.ratchet(&["tasks"]).says("README.md");
    assert_eq!(env.ratchet(&["tasks", "notes.md", "--json"]).json()[0]["title"], "Private");

    let found = backlog::unconfirmed(&project(&env)).unwrap();
    assert_eq!(found, [backlog::Unconfirmed { path: "README.md".into(), open: 1 }]);
    backlog::confirm(&project(&env), &found[0].path).unwrap();
    assert_eq!(listed(&env, "title"), ["Untracked", "Tracked", "Roadmap", "Past"]);
}

#[test]
fn the_branch_chooses_among_specs_and_else_ids_name_their_spec() {
    let env = env();
    env.write("specs/001-cart/tasks.md", "- [ ] T001 Cart\n- [ ] T002 Pay (depends on T001)\n");
    env.write("specs/002-search/tasks.md", "- [ ] T001 Search\n");
    env.write("specs/002-search/plan.md", "");
    env.commit_all("Start");
    assert_eq!(listed(&env, "id"), ["001-cart:T001", "001-cart:T002", "002-search:T001"]);
    tick(&env, "001-cart:T001", true);
    assert!(env.read("specs/001-cart/tasks.md").starts_with("- [x] T001"));

    env.git(&["switch", "-qc", "me/002-more-search"]);
    assert_eq!(
        (listed(&env, "id"), listed(&env, "title")),
        (vec!["T001".to_owned()], vec!["Search".to_owned()])
    );
    let task = &Backlog::load(&project(&env)).unwrap().tasks[0];
    assert_eq!(
        backlog::context_files(&project(&env), task),
        [std::path::Path::new("specs/002-search/plan.md")]
    );
}

#[test]
fn a_damaged_or_missing_source_is_an_error() {
    let env = env();
    env.write("TODO.md", "- [x] Done\n  - id: a\n");
    env.write("prd.json", "{\n\"userStories\": [\n{\"id\": ");
    env.ratchet(&["tasks"]).expect(2).says("prd.json:3: ").says("half written");
    fs::remove_file(env.root.join("prd.json")).unwrap();
    env.write("BACKLOG.md", "\n- [ ] Twin\n  - id: a\n");
    env.ratchet(&["tasks"]).expect(2).says("TODO.md:1: the id `a` is used at BACKLOG.md:2 too");
    env.ratchet(&["tasks", "TOOD.md"]).expect(2).says("cannot read").says("TOOD.md");
}

#[test]
fn only_this_projects_claude_list_is_read() {
    let mut env = env();
    let claude = env.home().join(".claude");
    let slug = env.root.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let task = |subject: &str, id: &str, after: &[&str]| {
        format!(
            "{:#}",
            json!({ "id": id, "subject": subject, "status": "pending", "blockedBy": after, "owner": "a" })
        )
    };
    env.write(claude.join("tasks/ours/2.json"), task("First", "2", &["1"]));
    env.write(claude.join("tasks/ours/10.json"), task("Second", "10", &["2"]));
    env.write(claude.join(format!("projects/{slug}/ours.jsonl")), json!({ "cwd": env.root }).to_string());
    env.write(claude.join("tasks/namesake/1.json"), task("Namesake's", "1", &[]));
    env.write(claude.join(format!("projects/{slug}/namesake.jsonl")), json!({ "cwd": slug }).to_string());
    env.write(claude.join("tasks/other/1.json"), task("Other's", "1", &[]));
    assert_eq!(listed(&env, "title"), ["First", "Second"]);

    tick(&env, "2", true);
    assert_eq!(
        env.read(claude.join("tasks/ours/2.json")),
        task("First", "2", &["1"]).replace("pending", "completed")
    );
    env.set("CLAUDE_CODE_TASK_LIST_ID", "other");
    assert_eq!(listed(&env, "title"), ["Other's"]);
    env.write("ratchet.toml", "[tasks]\nsources = [\"file-checklist\"]\n");
    assert!(listed(&env, "title").is_empty());
}

#[test]
fn beads_are_written_through_bd() {
    let env = env();
    let issue = |id: &str, status: &str| format!("{}\n", json!({ "id": id, "title": "T", "status": status }));
    env.write(".beads/issues.jsonl", issue("a-1", "open") + &issue("a-2", "open"));
    env.ratchet(&["tasks"]).expect(0).says("`bd` is not on PATH");
    let export = issue("a-1", "closed");
    env.add_program("bd", &format!("echo \"$@\" >> calls; [ $1 = update ] || echo '{}'", export.trim()));
    tick(&env, "a-1", true);
    assert_eq!(env.read("calls"), "update --status=closed -- a-1\nexport\n");
    assert_eq!(env.read(".beads/issues.jsonl"), export + &issue("a-2", "open"));

    let project = project(&env);
    let closed = Backlog::load(&project).unwrap().tasks[0].reference();
    let error = backlog::write_back(&project, &closed, false).unwrap_err();
    assert_eq!(error.to_string(), "a-1 is not open after `bd update`");
}

#[test]
fn another_mcp_servers_tasks_are_read_page_by_page() {
    let (env, other) = (env(), env());
    other.write(
        "TODO.md",
        (0..1001).map(|n| format!("- [ ] Task {n}\n")).collect::<String>() + "- [x] Last\n",
    );
    let serve = format!("cd '{}' && exec '{}' mcp", other.root.display(), env!("CARGO_BIN_EXE_ratchet"));
    env.write(
        "ratchet.toml",
        format!("[tasks.servers.other]\ncommand = \"sh\"\nargs = [\"-c\", {serve:?}]\n"),
    );
    let statuses = listed(&env, "status");
    assert_eq!((statuses.len(), &*statuses[0], &*statuses[1001]), (1002, "open", "done"));

    other.write("TODO.md", "- [x] Done\n- [");
    env.ratchet(&["tasks"]).expect(2).says("cannot use the MCP server other").says("TODO.md:2");
    env.write("ratchet.toml", "[tasks.servers.gone]\ncommand = \"no-such-program\"\n");
    env.ratchet(&["tasks"]).expect(2).says("cannot start `no-such-program`");
}

#[test]
fn unticking_brings_back_a_mark_of_progress() {
    let (env, path, text) = (env(), ".kiro/specs/a/tasks.md", "- [-] 1. Core\n  - [-] 1.1 Types\n");
    env.write(path, text);
    tick(&env, "1.1", true);
    assert_eq!(env.read(path), text.replace("[-]", "[x]"));
    tick(&env, "1.1", false);
    assert_eq!(env.read(path), text);
}

#[test]
fn a_number_that_is_no_specs_own_chooses_none() {
    let env = env();
    for spec in ["specs/004-cart", "openspec/changes/2030-01-05-pay", "openspec/changes/2030-02-07-ship"] {
        env.write(format!("{spec}/tasks.md"), "- [ ] Do it\n");
    }
    env.commit_all("Start");
    for branch in ["4-fix-a-typo", "2030-03-01-tidy"] {
        env.git(&["switch", "-qc", branch]);
        assert_eq!(listed(&env, "id").len(), 3, "{branch}");
    }
}

#[test]
fn a_project_that_names_itself_as_a_server_is_refused() {
    let env = env();
    let settings =
        format!("[tasks.servers.me]\ncommand = {:?}\nargs = [\"mcp\"]\n", env!("CARGO_BIN_EXE_ratchet"));
    env.write("ratchet.toml", settings);
    env.ratchet(&["tasks"]).expect(2).says("without end");
}

#[test]
fn text_is_appended_in_the_files_own_form() {
    let env = env();
    let saved =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let file = env.root.join("TODO.md");
    fs::write(&file, saved("# Plan\r\n- [x] A")).unwrap();
    backlog::append(&project(&env), &file, "- [ ] B\n").unwrap();
    assert_eq!(fs::read(&file).unwrap(), saved("# Plan\r\n- [x] A\r\n\r\n- [ ] B\r\n"));
}

#[test]
fn the_agent_and_the_reviewer_are_told_the_headings() {
    let env = env();
    let agent = ScriptedAgent::new(&env, "echo 1 >limit.txt");
    let reviewer = ModelServer::script([Step::text("APPROVED: yes\nREASON: It is done.")]);
    let work = agent.settings().replace("[work]\n", "[work]\nreviewers = [\"judge\"]\n");
    env.write("ratchet.toml", format!("check = \"true\"\n{work}{}", reviewer.settings("judge")));
    env.write("TODO.md", "# Accounts\n## Login\n- [ ] Add a limit\n  - id: limit\n");
    env.commit_all("Start");
    env.ratchet(&["work"]).expect(0);
    for told in [agent.prompts("limit").remove(0), reviewer.requests()[0].text()] {
        assert!(told.contains("It is listed under: Accounts > Login"), "{told}");
    }
}
