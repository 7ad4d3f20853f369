//! The loops feed each other in one `ratchet run`.

use ratchet_testkit::model_server::{ModelServer, Step};
use ratchet_testkit::wait_until;

use super::{APP, Served, crash, fix};
use crate::work::Fixture;

#[test]
fn a_failure_too_big_for_evolve_becomes_a_task_whose_lesson_reaches_a_later_prompt() {
    let too_big = "    a = total\n    b = len(values)\n    c = a / b\n    d = c\n    return d";
    let model = ModelServer::script([Step::text(fix(
        "Rewrite the average",
        "    return totl / len(values)",
        too_big,
    ))]);
    // The task's check runs the very file that is mended, which always takes a reviewer.
    let reviewer = ModelServer::script([Step::text("APPROVED: yes\nREASON: it uses the right name")]);
    let evolve = "[evolve]\nlogs = ['app.log']\nreplay = 'python3 app.py'\nmodel = 'main'\ninterval = '1s'\nmax_attempts = 1";
    let script = r#"case $RATCHET_TASK_ID.$CALL in
        later.*) touch later.txt;;
        *.1) sed -i.old 's/totl/totals/' app.py; rm app.py.old;;
        *) sed -i.old 's/totl/total/' app.py; rm app.py.old;;
    esac"#;
    let settings = format!(
        "reviewers = ['second']\n{evolve}\n{}{}",
        model.settings("main"),
        reviewer.settings("second")
    );
    let project = Fixture::with_settings("", script, "", &settings);
    project.write("app.py", APP);
    project.write(".gitignore", "*.log\n");
    project.commit_all("Add the app");
    crash(&project);

    let served = Served::start(&project, "run");
    wait_until("the failure's task has landed", || project.landed().len() == 1);
    let task = served.get(&format!("/api/tasks/{}", project.landed()[0]));
    let states: Vec<_> =
        task["attempts"].as_array().unwrap().iter().map(|attempt| &attempt["state"]).collect();
    assert_eq!(states, ["failed", "landed"]);
    assert_eq!(served.get("/api/fixes")["items"][0]["result"], "rejected");
    assert_eq!(project.read("app.py"), APP.replace("totl", "total"));

    project.write("TODO.md", "- [ ] Guard average in app.py against another NameError: name is not defined\n  - id: later\n  - check: `test -f later.txt`\n");
    wait_until("the later task has landed", || project.landed().len() == 2);
    let instinct = served.get("/instincts")[0].clone();
    assert!(project.agent.prompts("later")[0].contains(instinct["pattern"].as_str().unwrap()), "{instinct}");
}
