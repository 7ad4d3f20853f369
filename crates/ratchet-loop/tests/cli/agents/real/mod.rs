//! The real agent CLIs against the scripted model server.

mod clis;
mod logins;

use ratchet_testkit::TestEnv;
use ratchet_testkit::model_server::{Fault, ModelServer, Step};

use self::clis::Cli;
use super::{assert_landed, project, sandboxes};

fn work(cli: Cli, settings: &str, server: &ModelServer) -> TestEnv {
    let mut env = project(&format!("{settings}{}", cli.entry()));
    cli.install(&mut env, server);
    env
}

/// The first attempt tries to change the CLI's settings and leaves the task undone. The second resumes it.
fn lands_a_task_at_the_second_attempt(cli: Cli) {
    let kinds = sandboxes();
    assert_eq!(kinds.len(), 2, "needs both bubblewrap and Landlock");
    for sandbox in kinds {
        let first = "echo draft > draft.txt; sh tamper.sh";
        let steps =
            [cli.shell(first), Step::text("First words."), cli.write("hello.txt"), Step::text("Done.")];
        let server = ModelServer::script(steps);
        let env = work(cli, &sandbox, &server);
        env.write("tamper.sh", format!("echo theirs >> ~/{}", cli.settings_file()));
        env.commit_all("Add a script");
        let summary = env.ratchet(&["work", "--json", "--agent", "it"]).expect(0).json();

        assert_landed(&env);
        assert_eq!(env.read("draft.txt"), "draft\n");
        assert!(!env.read(env.home().join(cli.settings_file())).contains("theirs"));
        assert!(server.requests().pop().unwrap().text().contains("First words."), "it did not resume");
        let expected = server.calls() as f64 * clis::USD_PER_REQUEST;
        assert!((summary["cost_usd"].as_f64().unwrap() - expected).abs() < 1e-6, "{summary}, not {expected}");
    }
}

/// With no check of its own, the task needs a review.
fn reviews_without_tools(cli: Cli) {
    let server = ModelServer::script([Step::text("APPROVED: yes\nREASON: It is there.")]);
    let env = work(cli, "[work]\nreviewers = [\"it\"]\n", &server);
    env.write("TODO.md", "- [ ] Write hello.txt\n");
    env.commit_all("Drop the check");
    env.ratchet(&["work", "--agent-cmd", "echo hello > hello.txt"]).expect(0);
    assert!(env.git(&["log", "-1"]).contains("Ratchet-Proof: reviewed"));
    let request = server.requests().pop().unwrap().body.to_string();
    for tool in
        ["\"Bash\"", "\"bash\"", "\"shell\"", "\"read_file\"", "### `exec_command`", "\"exec_command\""]
    {
        assert!(!request.contains(tool), "it was offered {tool}");
    }
}

fn stops_at_a_bad_key(cli: Cli) {
    let server = ModelServer::script([Step::error(Fault::BadKey)]);
    work(cli, "", &server).ratchet(&["work", "--agent", "it"]).expect(2).says("log in");
    assert!(server.calls() <= 3, "{} requests", server.calls());
}

/// The model asks for one more command for ever.
fn is_ended_at_the_budget(cli: Cli) {
    let turns = std::sync::atomic::AtomicU32::new(0);
    let server = ModelServer::answering(move |_| {
        let turn = turns.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
        cli.shell(&format!("sleep 0.3; echo {turn}"))
    });
    let budget = (5.5 * clis::USD_PER_REQUEST).to_string();
    work(cli, "", &server).ratchet(&["work", "--agent", "it", "--max-cost", &budget]).expect(3);
    assert!((3..=5).contains(&server.calls()), "{} requests", server.calls());
}

fn stops_at_an_unknown_model(cli: Cli) {
    let body =
        r#"{"type":"error","error":{"type":"not_found_error","code":404,"message":"model: mistyped"}}"#;
    let server = ModelServer::script([Step::raw(404, body)]);
    work(cli, "", &server).ratchet(&["work", "--agent", "it"]).expect(2).says("cannot use its model");
}

#[test]
#[ignore = "needs the agent CLIs in $RATCHET_TOOLS"]
fn opencode_stops_at_a_model_that_it_does_not_list() {
    for cli in [Cli::OpenCode1, Cli::OpenCode2] {
        let server = ModelServer::script([]);
        let env = work(cli, "", &server);
        env.write(
            "ratchet.toml",
            env.read("ratchet.toml").replace("anthropic/claude-", "anthropic/retired-"),
        );
        env.ratchet(&["work", "--agent", "it"]).expect(2).says("cannot use its model").says("retired-");
    }
}

macro_rules! for_each_cli {
    ($($test:ident),+) => {
        $(mod $test {
            for_each_cli!(@each $test: claude Claude, codex Codex, gemini Gemini, opencode_1 OpenCode1, opencode_2 OpenCode2);
        })+
    };
    (@each $test:ident: $($name:ident $cli:ident),+) => {
        $(#[test]
        #[ignore = "needs the agent CLIs in $RATCHET_TOOLS"]
        fn $name() {
            super::$test(super::Cli::$cli);
        })+
    };
}

for_each_cli!(
    lands_a_task_at_the_second_attempt,
    reviews_without_tools,
    stops_at_a_bad_key,
    stops_at_an_unknown_model,
    is_ended_at_the_budget
);
