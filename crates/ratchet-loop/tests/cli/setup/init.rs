use ratchet_testkit::model_server::{Fault, ModelServer, Step};

#[test]
fn init_writes_what_it_finds_and_overwrites_nothing() {
    let env = crate::env();
    env.add_program("claude", "");
    env.write("Cargo.toml", "[package]\nname = \"x\"\n");
    env.write("src/main_loop.rs", "");
    env.write("src/router.rs", "");
    env.commit_all("Start");
    env.ratchet(&["init"]).expect(0).says("cargo test");
    let written = env.read("ratchet.toml");
    for line in [
        "check = \"cargo test",
        "agent = \"claude\"",
        "main_loop = [\"src/main_loop.rs\"]",
        "router = [\"src/router.rs\"]",
    ] {
        assert!(written.contains(&format!("\n{line}")), "{line} in {written}");
    }
    env.write("ratchet.toml", "# mine\n");
    env.ratchet(&["init", "--yes"]).expect(0).says("left as it is");
    assert_eq!(
        (env.read("ratchet.toml").as_str(), env.git(&["rev-list", "--count", "HEAD"]).as_str()),
        ("# mine\n", "1")
    );
}

#[test]
fn every_example_in_the_written_file_is_a_valid_setting() {
    let env = crate::env();
    env.ratchet(&["init"]).expect(0).says("ratchet init --yes");
    assert!(!env.root.join(".git").exists());
    let written = env.read("ratchet.toml");
    let uncommented = written.lines().map(|line| match line.strip_prefix("# ") {
        Some(setting) if setting.contains(" = ") || setting.starts_with('[') => setting,
        _ => line,
    });
    let settings =
        ratchet_core::config::Settings::parse(&uncommented.collect::<Vec<_>>().join("\n")).unwrap();
    assert_eq!((settings.copy, settings.models.len()), (vec![".env".to_owned()], 1));
}

#[test]
fn the_first_commit_holds_no_secret_even_a_staged_one() {
    for staged in [false, true] {
        let env = crate::env();
        let key = format!("KEY = 'sk-{}'\n", "a1B2".repeat(8));
        for (path, text) in [
            ("PRD.md", "x"),
            (".env", "A=1"),
            ("api/.env.local", "A=1"),
            (".env.example", "A="),
            ("keys.py", &key),
        ] {
            env.write(path, text);
        }
        if staged {
            env.git(&["init", "-q"]);
            env.git(&["add", "-A"]);
        }
        env.write("node_modules/a/index.js", "");
        env.ratchet(&["init", "--yes"]).expect(0).says("keys.py");
        assert_eq!(
            env.git(&["ls-tree", "-r", "--name-only", "HEAD"]),
            ".env.example\n.gitignore\nPRD.md\nratchet.toml"
        );
    }
}

#[test]
fn init_makes_no_repository_of_a_home_folder() {
    let mut env = crate::env();
    env.root = env.home();
    env.ratchet(&["init", "--yes"]).expect(2).says("far more than one project");
}

#[test]
fn doctor_names_every_problem_at_once() {
    let env = crate::env();
    env.write("ratchet.toml", "[work]\nagent = 'mian'\n[models.main]\nprovider = 'anthropic'\nmodel = 'm'\n");
    env.write("TODO.md", "- [ ] One\n  - id: a\n  - after: a\n");
    let findings = env.ratchet(&["doctor", "--json"]).expect(2).json();
    let problems = findings.as_array().unwrap().iter().filter(|finding| finding["health"] == "problem");
    assert_eq!(
        problems.map(|finding| &finding["name"]).collect::<Vec<_>>(),
        ["git", "agent", "model main", "backlog"]
    );
    env.write("ratchet.toml", "chekc = 'x'");
    env.ratchet(&["doctor"]).expect(2).says("did you mean `check`?");
}

#[test]
fn doctor_spends_nothing_unless_asked() {
    let (env, server) = (crate::env(), ModelServer::script([Step::text("OK"), Step::error(Fault::BadKey)]));
    env.write(
        "ratchet.toml",
        format!("check = 'test -f ratchet.toml'\n[work]\nagent = 'main'\n{}", server.settings("main")),
    );
    env.commit_all("Start");
    env.ratchet(&["doctor"]).expect(0).says("No problems");
    assert_eq!(server.calls(), 0);
    env.ratchet(&["doctor", "--ask", "--run-check"]).expect(0).says("answered in").says("passes in a slot");
    env.ratchet(&["doctor", "--ask"]).expect(2).says("HTTP 401").says("api_key_env");
}

#[test]
fn doctor_tries_the_other_loops_that_run_would_start() {
    let env = crate::env();
    let evolve = "[evolve]\nlogs = ['app.log']\nmodel = 'nobody'";
    env.write("ratchet.toml", format!("[learn]\nsuite = 'suite.csv'\ncommand = 'cat'\n{evolve}"));
    env.commit_all("Start");
    let health = |name: &str| {
        let findings = env.ratchet(&["doctor", "--json"]).json();
        findings.as_array().unwrap().iter().find(|finding| finding["name"] == name).unwrap()["health"].clone()
    };
    assert_eq!([health("learn"), health("evolve")], ["problem", "problem"]);
    env.write("suite.csv", "input,expected\na,a\n");
    assert_eq!(health("learn"), "ok");
}
