//! Input, output, limits and the end of descendants.

use std::fs::File;
use std::time::Duration;

use ratchet_testkit::wait_until;

use super::{Fixture, passes, run};
use crate::ErrorKind;
use crate::host::Cancel;
use crate::process::Profile::{Standard, Strict};
use crate::process::{Ending, Flow, Job, Sandbox};

const SOON: Duration = Duration::from_millis(100);

/// Leaves a process in a session of its own, deaf to signals, which holds the lock on `held` while it lives.
const DAEMON: &str = r#"python3 -c '
import fcntl, os, signal, time
signal.signal(signal.SIGINT, signal.SIG_IGN)
fcntl.flock(held := open("held", "w"), fcntl.LOCK_EX)
if os.fork() == 0:
    os.setsid()
    time.sleep(600)'"#;

fn daemon_lives(fixture: &Fixture) -> bool {
    File::open(fixture.slot.join("held")).unwrap().try_lock().is_err()
}

#[test]
fn input_output_and_status_pass_through() {
    let fixture = Fixture::new();
    for sandbox in fixture.sandboxes_and_none() {
        let job = fixture.job("wc -c | tr -d ' '; echo $WORD >&2; echo end; exit 7").env("WORD", "warning");
        let job = job.stdin(vec![b'x'; 300_000]);
        let merged = run(&sandbox, &job, Standard);
        assert_eq!((merged.ending, &*merged.output), (Ending::Exited(7), "300000\nwarning\nend\n"));
        let split = run(&sandbox, &job.split_streams(), Strict);
        assert_eq!((&*split.output, &*split.stderr), ("300000\nend\n", "warning\n"));
        assert_eq!(run(&sandbox, &fixture.job("kill -9 $$"), Standard).ending, Ending::Exited(137));
        passes(&sandbox, &fixture.job("true").stdin(vec![b'x'; 300_000]), Standard);
        let missing = sandbox.run(&Job::new("no-such-program", &fixture.slot), Standard, &Cancel::default());
        assert_eq!(missing.unwrap_err().kind(), &ErrorKind::NotFound);
    }
}

#[test]
fn each_limit_has_its_own_ending() {
    let fixture = Fixture::new();
    let sandbox = Sandbox::unconfined(&fixture.project());
    assert_eq!(run(&sandbox, &fixture.job("yes").timeout(SOON), Standard).ending, Ending::TimedOut);
    assert_eq!(run(&sandbox, &fixture.job("sleep 600").silence(SOON), Standard).ending, Ending::Silent);
    let chatty = fixture.job("while :; do echo done; sleep 0.01; done");
    let lingered = sandbox.stream(&chatty, Standard, &Cancel::default(), |_| Flow::Done(SOON));
    assert_eq!(lingered.unwrap().ending, Ending::Lingered);
}

#[test]
fn a_stopped_job_gets_sigint_first_and_its_last_words_are_heard() {
    let fixture = Fixture::new();
    for sandbox in fixture.sandboxes_and_none() {
        let job = fixture.job("trap 'echo spent; exit' INT; echo ready; while :; do sleep 0.05; done");
        let mut heard = Vec::new();
        let finished = sandbox.stream(&job, Standard, &Cancel::default(), |line| {
            heard.push(line.text.to_owned());
            Flow::Stop
        });
        assert_eq!(finished.unwrap().ending, Ending::Stopped);
        assert_eq!(heard, ["ready", "spent"], "{:?}", sandbox.kind());
    }
}

#[test]
fn no_descendant_outlives_the_job_or_its_cancelling() {
    let fixture = Fixture::new();
    for sandbox in fixture.sandboxes_and_none() {
        passes(&sandbox, &fixture.job(DAEMON), Standard);
        assert!(!daemon_lives(&fixture), "{:?}", sandbox.kind());

        let cancel = Cancel::default();
        let deaf = fixture.job(&format!("{DAEMON}; trap '' INT; echo ready; sleep 600"));
        let cancelled = sandbox.stream(&deaf, Standard, &cancel, |_| {
            assert!(daemon_lives(&fixture));
            cancel.cancel();
            Flow::Continue
        });
        assert_eq!(cancelled.unwrap_err().kind(), &ErrorKind::Interrupted);
        assert!(!daemon_lives(&fixture), "{:?}", sandbox.kind());
    }
}

#[test]
fn a_reload_command_may_leave_a_service_that_goes_on_printing() {
    let fixture = Fixture::new();
    let service = "(until [ -e go ] || [ ! -e kept.txt ]; do sleep 0.02; done; echo serving; touch served) &";
    passes(&Sandbox::unconfined(&fixture.project()), &fixture.job(service).leave_running(), Standard);
    fixture.env.write(fixture.slot.join("go"), "");
    wait_until("the service has printed", || fixture.slot.join("served").exists());
}

#[test]
fn memory_is_capped_over_all_descendants() {
    let fixture = Fixture::new();
    let hog = "python3 -c 'import time; held = b\"x\" * (40 << 20); time.sleep(600)'";
    for sandbox in fixture.sandboxes() {
        let job = fixture.job(&format!("{hog} & {hog}")).memory(64 << 20);
        assert_eq!(run(&sandbox, &job, Strict).ending, Ending::OutOfMemory);
    }
}
