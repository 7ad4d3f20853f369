use ratchet_testkit::TestEnv;
use ratchet_testkit::model_server::{Fault, ModelServer, Step};

use super::*;
use crate::host::Host;
use crate::types::LoopKind;

const MEND: &str = "FILE: text.py\nFIND:\npass\nREPLACE:\nreturn 1\nEND";

fn assign(env: &TestEnv, model: &str, task: &str) -> Outcome {
    let project = Project::open(Host::new(&env.root, env.vars.clone())).unwrap();
    let work = Assignment { folder: &env.root, standing: "Be careful.", task, prompt: task, failure: None };
    let meter = Meter::new(&project, LoopKind::Work, 1);
    run(&project, &Model::resolve(&project, model).unwrap(), &work, &meter, &Cancel::default()).unwrap()
}

fn project_with(server: &ModelServer) -> TestEnv {
    let env = TestEnv::new();
    env.write("ratchet.toml", format!("copy = ['conf/*.ini']\n{}", server.settings("main")));
    env.write("text.py", "def slugify(s):\n    pass\n");
    env.write(".gitignore", "ignored.py\n");
    env.commit_all("Start");
    env
}

#[test]
fn private_files_are_never_shown_even_when_asked_for() {
    let private = ["ignored.py", "conf/db.ini", ".env", "deploy.pem", "link.py", ".git/description"];
    let asks = private.map(|path| format!("READ: {path}\n")).concat();
    let server = ModelServer::script([Step::text(asks), Step::text(MEND)]);
    let env = project_with(&server);
    std::os::unix::fs::symlink(env.home().join("notes"), env.root.join("link.py")).unwrap();
    private.iter().for_each(|path| env.write(path, "slugify hush-hush"));
    assert_eq!(assign(&env, "main", &format!("Write `slugify`; see {}", private.join(" "))).problem, None);
    assert_eq!(env.read("text.py"), "def slugify(s):\n    return 1\n");
    assert!(server.requests().iter().all(|request| !request.text().contains("hush-hush")));
}

#[test]
fn the_prompt_is_bounded_starts_with_what_matters_and_shrinks_on_overflow() {
    let server =
        ModelServer::script([Step::error(Fault::Overflow), Step::text("READ: a/99.py"), Step::text(MEND)]);
    let env = project_with(&server);
    (0..100).for_each(|n| env.write(format!("a/{n}.py"), format!("filler_{n} = 0\n").repeat(500)));
    assign(&env, "main", "Write `slugify`");
    let asked: Vec<_> = server.requests().iter().map(|request| request.turns().remove(0)).collect();
    assert!(asked[0].starts_with("<file path=\"text.py\">"));
    assert!(asked[0].len() < 70_000 && asked[1].len() < 20_000);
    assert!(!asked[1].contains("filler_99") && asked[2].contains("filler_99"));
}

#[test]
fn an_unusable_edit_goes_back_with_its_reason_and_a_question_does_not() {
    let server =
        ModelServer::script([Step::text(MEND).at_token_limit(), Step::text(MEND.replace("pass", "absent"))]);
    let env = project_with(&server);
    assert!(assign(&env, "main", "Write it").problem.unwrap().contains("not in the file"));
    assert!(server.requests()[1].last_turn().contains("cut off"));
    assert_eq!((server.calls(), env.git(&["status", "--short"])), (ROUNDS, String::new()));

    let server = ModelServer::script([Step::text("Which separator?")]);
    let outcome = assign(&project_with(&server), "main", "Write it");
    assert_eq!((outcome.words.as_str(), outcome.problem, server.calls()), ("Which separator?", None, 1));
}

#[cfg(feature = "local")]
mod real {
    use super::*;

    #[test]
    #[ignore = "needs SmolLM2-360M-Instruct"]
    fn the_embedded_model_writes_and_mends_small_functions() {
        let tasks = [
            (
                "def double(n):\n    raise NotImplementedError\n",
                "Make `double` return twice n.",
                "double(4) == 8",
            ),
            (
                "X = 1\n",
                "Add `is_even(n)` to small.py: whether n is even.",
                "is_even(2) and not is_even(3) and X",
            ),
            (
                "def shout(text):\n    pass\n",
                "Make `shout` return the text in upper case.",
                "shout('a') == 'A'",
            ),
            (
                "def mean(xs):\n    return sum(x) / len(xs)\n",
                "Fix the NameError in `mean`.",
                "mean([1, 3]) == 2",
            ),
        ];
        let failed: Vec<_> = tasks
            .into_iter()
            .filter_map(|(source, task, check)| {
                let mut env = TestEnv::new();
                env.vars.extend(
                    std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("HF_")),
                );
                env.write("small.py", source);
                let words = assign(&env, "local", task).words;
                let ran = env
                    .command("python3")
                    .args(["-c", &format!("from small import *\nassert {check}")])
                    .status();
                (!ran.unwrap().success()).then_some(words)
            })
            .collect();
        assert!(failed.len() <= 1, "{failed:#?}");
    }
}
