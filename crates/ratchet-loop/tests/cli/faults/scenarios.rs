//! A short life of each loop, with what must be true at its end whatever went wrong on the way.

use std::sync::LazyLock;

use ratchet_testkit::model_server::{ModelServer, Request, Step};
use ratchet_testkit::{Ran, TestEnv};

use super::{assert_each_landed_once, assert_nothing_is_left, untidy_project};
use crate::web::{APP, SUITE, crash, fix};
use crate::work::{Fixture, HONEST, task};

const YES: &str = "APPROVED: yes\nREASON: it is right";

pub type Scenario = fn(&mut dyn Hazard);

/// Something that goes wrong while ratchet runs.
pub trait Hazard {
    /// Runs a command, and again as a user would if it was cut short.
    fn run(&mut self, env: &TestEnv, args: &[&str]) -> Ran {
        env.ratchet(args)
    }

    fn serve(&mut self, answer: fn(&Request) -> Step) -> ModelServer {
        ModelServer::answering(answer)
    }
}

pub const ALL: [(&str, Scenario); 6] = [
    ("model_work", model_work),
    ("learn", learn),
    ("evolve", evolve),
    ("work", work),
    ("retry", retry),
    ("undo", undo),
];
pub const WITH_A_MODEL: &[(&str, Scenario)] = ALL.split_at(3).0;

pub fn for_each(scenarios: &[(&str, Scenario)], play: impl Fn(Scenario)) {
    for (name, scenario) in scenarios {
        println!("== {name}");
        play(*scenario);
    }
}

/// Each task lands exactly once, beside the user's uncommitted work.
fn work(hazard: &mut dyn Hazard) {
    let project = untidy_project();
    let jobs = fastrand::u8(1..=3).to_string();
    hazard.run(&project, &["work", "-j", &jobs]).expect(0);
    assert_each_landed_once(&project);
}

/// A model does one task and reviews another. Their backlog is outside git, so ticks are a step of their own.
fn model_work(hazard: &mut dyn Hazard) {
    let model = hazard.serve(|request| match request.model() {
        "second" => Step::text(YES),
        _ if request.last_turn().contains("Make one.txt") => Step::text("FILE: one.txt\nCONTENT:\none\nEND"),
        _ => Step::text("FILE: notes.md\nCONTENT:\nNotes\nEND"),
    });
    let env = crate::env();
    env.write("ratchet.toml", with_models("[work]\nagent = 'main'\nreviewers = ['second']\n", &model));
    env.commit_all("Start");
    let backlog = task("one") + "- [ ] Write the notes\n";
    env.write("TODO.md", &backlog);
    hazard.run(&env, &["work"]).expect(0);
    assert_eq!(env.git(&["log", "--format=%s"]), "Write the notes\nMake one.txt\nStart");
    assert_eq!((env.read("one.txt"), env.read("notes.md")), ("one\n".into(), "Notes\n".into()));
    assert_eq!(env.read("TODO.md"), backlog.replace("[ ]", "[x]"));
    assert_eq!(env.git(&["status", "--porcelain"]), "?? TODO.md");
    assert!(!env.ratchet(&["log", "--json"]).expect(0).stdout.contains("attempt_failed"));
    assert_nothing_is_left(&env);
}

/// A task that is refused and then passes yields one lesson.
fn retry(hazard: &mut dyn Hazard) {
    let script = format!(
        r#"if grep -q '^ *it is broken' "$PROMPT"; then rm -f broken; {HONEST}; else {HONEST}; touch broken; fi"#
    );
    let project = Fixture::new(&task("one"), &script);
    hazard.run(&project, &["work"]).expect(0);
    assert_eq!(project.landed(), ["one"]);
    let lessons = project.ratchet(&["lessons", "--json"]).expect(0).json();
    assert_eq!(lessons.as_array().map(Vec::len), Some(1), "{lessons}");
    assert_eq!((&lessons[0]["cause"], &lessons[0]["occurrences"]), (&"it is broken".into(), &1.into()));
    assert_nothing_is_left(&project);
}

/// A task is reverted once, and no tick outlives its code.
fn undo(hazard: &mut dyn Hazard) {
    let project = Fixture::new(&task("one"), HONEST);
    project.git(&["rm", "-q", "--cached", "TODO.md"]);
    project.git(&["commit", "-q", "--amend", "--no-edit"]);
    project.work(&[]).expect(0);
    hazard.run(&project, &["undo", "one"]);
    assert_eq!(project.git(&["log", "--format=%s"]), "Revert \"Make one.txt\"\nMake one.txt\nStart");
    assert_eq!((project.read("TODO.md"), project.status_of("one")), (task("one"), "parked".into()));
    assert_eq!(project.git(&["status", "--porcelain"]), "?? TODO.md");
    assert_nothing_is_left(&project);
}

/// No lesson is lost, and none is written or counted twice.
fn learn(hazard: &mut dyn Hazard) {
    struct Calm;
    impl Hazard for Calm {}
    static UNDISTURBED: LazyLock<Vec<String>> = LazyLock::new(|| lessons(&mut Calm));
    assert_eq!(UNDISTURBED.len(), 2);
    assert_eq!(lessons(hazard), *UNDISTURBED);
}

fn lessons(hazard: &mut dyn Hazard) -> Vec<String> {
    let model = hazard.serve(|request| match request.text() {
        text if !text.contains("CAUSE") => Step::text("green"),
        text if text.contains("snow") => {
            Step::text("CAUSE: Winter scenes confuse it\nFIX: Remember that fresh snow reflects all light")
        }
        _ => Step::text("CAUSE: Minerals are unfamiliar\nFIX: Picture a lump of carbon before answering"),
    });
    let env = crate::env();
    env.write("suite.csv", SUITE);
    let settings = "[learn]\nsuite = 'suite.csv'\nmodel = 'main'\nheld_out_percent = 0\n";
    env.write("ratchet.toml", with_models(settings, &model));
    let ran = hazard.run(&env, &["learn", "--cycles", "1", "--json"]);
    assert_eq!(ran.json().as_array().map(Vec::len), Some(1), "{ran}");
    assert_nothing_is_left(&env);
    let stored = env.ratchet(&["lessons", "--json"]).expect(0).json();
    let mut all: Vec<_> = (stored.as_array().unwrap().iter())
        .map(|lesson| format!("{} {}", lesson["fix"], lesson["occurrences"]))
        .collect();
    all.sort();
    all
}

/// A fix is applied once, keeps its probation, and is reverted once.
fn evolve(hazard: &mut dyn Hazard) {
    let model = hazard.serve(|request| match request.model() {
        "main" => Step::text(fix(
            "Use the right name",
            "    return totl / len(values)",
            "    return total / len(values)",
        )),
        _ => Step::text(YES),
    });
    let env = crate::env();
    let settings =
        "[evolve]\nlogs = ['app.log']\nreplay = 'python3 app.py'\nmodel = 'main'\nreviewers = ['second']\n";
    env.write("ratchet.toml", with_models(settings, &model));
    env.write("app.py", APP);
    env.write(".gitignore", "*.log\n");
    env.commit_all("Start");
    crash(&env);
    for (score, result, commits, app) in
        [("8", "applied", "2", APP.replace("totl", "total")), ("3", "reverted", "3", APP.to_owned())]
    {
        (0..8).for_each(|_| drop(env.ratchet(&["score", score]).expect(0)));
        hazard.run(&env, &["evolve", "--cycles", "1"]).expect(0);
        let history = env.ratchet(&["evolve", "history", "--json"]).expect(0).json();
        assert_eq!(history[0]["result"], result, "{history}");
        assert_eq!((&*env.git(&["rev-list", "--count", "HEAD"]), env.read("app.py")), (commits, app));
        assert_eq!(env.git(&["status", "--porcelain"]), "");
    }
    assert_nothing_is_left(&env);
}

/// The short time-out is for a server that stalls. A call that it cuts off needlessly is only tried again.
fn with_models(settings: &str, server: &ModelServer) -> String {
    let model = |name| server.settings(name) + "timeout = '2s'\nretries = 6\n";
    [settings, &model("main"), &model("second")].join("\n")
}
