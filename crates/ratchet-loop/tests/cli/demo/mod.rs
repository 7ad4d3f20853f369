//! `ratchet demo`.

mod real;

use ratchet_testkit::TestEnv;
use ratchet_testkit::model_server::{ModelServer, Request, Step};

/// Writes `total` and mends the till. It fails the other tasks, and routes only with examples to go by.
fn answer(request: &Request) -> Step {
    let (whole, question) = (request.text(), request.last_turn());
    Step::text(if whole.contains("You mend one failure") {
        "FILE: till.py\nDESCRIPTION: Turn the price into text\nFIND:\n+ price\nREPLACE:\n+ str(price)\nEND"
    } else if whole.contains("Write `total`") {
        "```python\ndef total(prices):\n    return sum(prices)\n```"
    } else if question.contains("parcel")
        && whole.contains("Where is my parcel?")
        && !question.contains("Where")
    {
        "delivery"
    } else {
        "I do not know."
    })
}

/// A machine where git has no identity, and is told to sign with a program that fails.
fn new_machine(server: &ModelServer) -> TestEnv {
    let env = crate::env();
    env.write(
        env.home().join(".gitconfig"),
        "[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n[gpg]\nprogram = false\n",
    );
    env.write("ratchet.toml", server.settings("scripted"));
    env
}

#[test]
fn each_part_reports_what_the_model_really_did() {
    let server = ModelServer::answering(answer);
    let mut env = new_machine(&server);
    let outcome =
        env.ratchet(&["demo", "--model", "scripted", "--folder", "shop", "--json"]).expect(0).json();
    env.root.push("shop");

    let backlog = env.read("TODO.md");
    assert!(backlog.contains("[x] Write `total`") && backlog.matches("[x]").count() == 1, "{backlog}");
    assert_eq!(outcome["work"]["needs_person"].as_array().unwrap().len(), 4);

    assert_eq!([&outcome["learn"]["before"]["passed"], &outcome["learn"]["after"]["passed"]], [0, 1]);
    let unseen = "It has been two weeks and no parcel";
    let prompts = server.requests().into_iter().map(|request| request.text());
    // The work part shows a capable model all of the project's files.
    let showings = prompts.filter(|prompt| prompt.contains(unseen) && !prompt.contains("Write `")).count();
    assert_eq!(showings, 2, "once for each score, and never to learn from");

    assert_eq!(outcome["evolve"]["fix"]["result"], "waiting");
    assert!(!env.read("till.py").contains("str(price)"));
    env.ratchet(&["approve", "fix-1"]).expect(0);
    assert!(env.read("till.py").contains("str(price)"));
    assert_eq!(env.git(&["status", "--porcelain"]).trim(), "");
}

#[test]
fn one_part_runs_alone_and_admits_a_failure() {
    let server = ModelServer::answering(|_| Step::text("No idea."));
    let ran = new_machine(&server).ratchet(&["demo", "evolve", "--model", "scripted", "--folder", "shop"]);
    let ran = ran.expect(0).says("TypeError").says("No fix passed the gates");
    assert!(!ran.stdout.contains("== Work"));
}

#[test]
fn a_folder_with_files_in_it_is_left_alone() {
    let env = crate::env();
    env.write("TODO.md", "mine");
    env.ratchet(&["demo", "--folder", "."]).expect(2).says("is not empty");
    assert_eq!(env.read("TODO.md"), "mine");
    assert!(!env.root.join(".git").exists());
}

#[test]
#[cfg(feature = "local")]
fn missing_weights_end_the_demo_before_any_task() {
    let mut env = crate::env();
    env.set("HF_HUB_OFFLINE", "1");
    let ran = env.ratchet(&["demo", "--folder", "shop"]).expect(1).says("cannot download");
    assert!(!ran.stdout.contains("== Work"));
}
