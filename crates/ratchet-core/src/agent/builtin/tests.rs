use ratchet_testkit::TestEnv;
use ratchet_testkit::model_server::{Fault, ModelServer, Step};

use super::*;
use crate::host::Host;
use crate::types::LoopKind;

const MEND: &str = "FILE: text.py\nFIND:\npass\nREPLACE:\nreturn 1\nEND";

fn assign(env: &TestEnv, task: &str) -> Outcome {
    let project = Project::open(Host::new(&env.root, env.vars.clone())).unwrap();
    let work = Assignment { folder: &env.root, standing: "Be careful.", task, prompt: task, failure: None };
    let meter = Meter::new(&project, LoopKind::Work, 1);
    run(&project, &Model::resolve(&project, "main").unwrap(), &work, &meter, &Cancel::default()).unwrap()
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
    assert_eq!(assign(&env, &format!("Write `slugify`; see {}", private.join(" "))).problem, None);
    assert_eq!(env.read("text.py"), "def slugify(s):\n    return 1\n");
    assert!(server.requests().iter().all(|request| !request.text().contains("hush-hush")));
}

#[test]
fn the_prompt_is_bounded_starts_with_what_matters_and_shrinks_on_overflow() {
    let server =
        ModelServer::script([Step::error(Fault::Overflow), Step::text("READ: a/99.py"), Step::text(MEND)]);
    let env = project_with(&server);
    (0..100).for_each(|n| env.write(format!("a/{n}.py"), format!("filler_{n} = 0\n").repeat(500)));
    assign(&env, "Write `slugify`");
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
    assert!(assign(&env, "Write it").problem.unwrap().contains("not in the file"));
    assert!(server.requests()[1].last_turn().contains("cut off"));
    assert_eq!((server.calls(), env.git(&["status", "--short"])), (ROUNDS, String::new()));

    let server = ModelServer::script([Step::text("Which separator?")]);
    let outcome = assign(&project_with(&server), "Write it");
    assert_eq!((outcome.words.as_str(), outcome.problem, server.calls()), ("Which separator?", None, 1));
}
