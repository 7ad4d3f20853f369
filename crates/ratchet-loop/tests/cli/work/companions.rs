//! What accompanies a run: a stronger agent, an inhibitor of sleep, and progress at a terminal.

use ratchet_testkit::Ran;
use ratchet_testkit::model_server::{ModelServer, Step};

use super::*;

#[test]
fn the_stronger_agent_takes_the_second_attempt() {
    let server = ModelServer::script([Step::text("FILE: one.txt\nCONTENT:\ndone\nEND")]);
    let work = format!("stronger = 'big'\n{}", server.settings("big"));
    let project = Fixture::with_settings(&task("one"), "echo wrong > other.txt", "", &work);
    assert_eq!(counts(&project.work(&[]).expect(0)), [1, 0, 0, 2]);
    assert_eq!((project.agent.calls(), project.read("one.txt")), (1, "done\n".into()));
}

#[test]
fn sleep_is_inhibited_while_a_run_lasts_and_not_after_a_kill() {
    let project = Fixture::new(&task("one"), r#"touch "$NOTES/started"; sleep 100"#);
    let held = project.scratch().join("held");
    let inhibitor = format!(r#"echo "$1" > '{0}'; shift 3; "$@"; rm '{0}'"#, held.display());
    project.add_program("systemd-inhibit", &inhibitor);
    let run = project.start(&[]);
    project.await_signal("started");
    wait_until("sleep is inhibited", || {
        std::fs::read(&held).is_ok_and(|what| what == b"--what=sleep:idle\n")
    });
    drop(run);
    wait_until("the inhibitor has ended", || !held.exists());
}

#[test]
fn a_terminal_shows_the_running_task_and_a_pipe_gets_plain_lines() {
    let waits = format!(r#"until [ -e "$NOTES/seen" ]; do sleep 0.02; done; {HONEST}"#);
    let project = Fixture::new(&tasks(2), &waits);
    let terminal = r"
import os, pty, re, signal, sys
signal.alarm(100)
def watch(fd):
    shown = os.read(fd, 65536)
    if re.search(rb'agent +\d+s  t1  Make t1.txt', shown):
        open(sys.argv[2], 'w').close()
    return shown
pty.spawn([sys.argv[1], 'work', '--max-iterations', '1'], watch)";
    let mut python = project.command("python3");
    python.env("TERM", "xterm").args(["-c", terminal, env!("CARGO_BIN_EXE_ratchet")]);
    Ran::from(python.arg(project.agent.notes.join("seen")).output().unwrap()).expect(0).says("\x1b[");
    let piped = project.ratchet(&["work"]).expect(0).to_string();
    assert!(piped.contains("t2") && !piped.contains(['\x1b', '\r']), "{piped}");
    assert_eq!(project.landed(), ["t1", "t2"]);
}
