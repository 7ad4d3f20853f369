//! However a run ends, nothing that its agent started is left.

use std::fs::File;
use std::process::{Child, Command, Stdio};

use ratchet_testkit::{TestEnv, wait_until};

use super::{assert_landed, project, sandboxes};

/// Both processes ignore signals, and one has a session of its own. The lock is held while either lives.
const STUBBORN: &str = r#"exec python3 -c '
import fcntl, os, signal, time
for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
    signal.signal(number, signal.SIG_IGN)
fcntl.flock(held := open(os.path.expanduser("~/notes/held"), "w"), fcntl.LOCK_EX)
if os.fork() == 0:
    os.setsid()
    open(os.path.expanduser("~/notes/ready"), "w")
time.sleep(300)'"#;

fn agent_lives(env: &TestEnv) -> bool {
    File::open(env.home().join("notes/held")).unwrap().try_lock().is_err()
}

fn start(sandbox: &str) -> (TestEnv, Child) {
    let env = project(&format!("{sandbox}write = [\"~/notes\"]\n"));
    std::fs::create_dir(env.home().join("notes")).unwrap();
    let mut work = env.ratchet_command(&["work", "--agent-cmd", STUBBORN]);
    let ratchet = work.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the agent has started", || env.home().join("notes/ready").exists());
    assert!(agent_lives(&env));
    (env, ratchet)
}

fn with_each_sandbox_and_none(test: impl Fn(&str) + Sync) {
    let tables: Vec<_> = sandboxes().into_iter().chain(["[sandbox]\nenabled = false\n".to_owned()]).collect();
    std::thread::scope(|scope| tables.iter().for_each(|table| _ = scope.spawn(|| test(table))));
}

#[test]
fn signals_and_stop_end_every_descendant() {
    for signal in ["-INT", "-TERM"] {
        with_each_sandbox_and_none(|sandbox| {
            let (env, mut ratchet) = start(sandbox);
            Command::new("kill").args([signal, &ratchet.id().to_string()]).status().unwrap();
            assert_eq!(ratchet.wait().unwrap().code(), Some(130));
            assert!(!agent_lives(&env), "{sandbox}");
        });
    }
    let (env, mut ratchet) = start("[sandbox]\n");
    env.ratchet(&["stop"]).expect(0);
    ratchet.wait().unwrap();
    assert!(!agent_lives(&env));
}

#[test]
fn nothing_outlives_kill_9_and_a_restart_does_the_task() {
    with_each_sandbox_and_none(|sandbox| {
        let (env, mut ratchet) = start(sandbox);
        ratchet.kill().unwrap();
        ratchet.wait().unwrap();
        wait_until("the agent is gone", || !agent_lives(&env));
        env.ratchet(&["work", "--agent-cmd", "touch hello.txt"]).expect(0);
        assert_landed(&env);
    });
}

#[test]
fn the_watchdog_names_the_limit_that_ended_an_agent() {
    for setting in ["attempt_timeout", "silence_timeout"] {
        let env = project(&format!("[work]\nmax_attempts = 1\n{setting} = \"300ms\"\n"));
        super::limits::add_claude(&env, "sleep 300");
        env.ratchet(&["work", "--agent", "claude"]).expect(1).says(&format!("work.{setting}"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_flood_of_output_costs_little_memory_and_disk() {
    // The agent waits until the test has read ratchet's peak memory.
    let agent = "head -c 250000000 /dev/zero | tr '\\0' x; yes $(printf %0999d 0) | head -c 250000000
        touch hello.txt ~/notes/ready; until [ -e ~/notes/seen ]; do sleep 0.05; done";
    let env = project("[sandbox]\nwrite = [\"~/notes\"]\n");
    let mut work = env.ratchet_command(&["work", "--agent-cmd", agent]);
    let mut ratchet = work.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the agent has printed it all", || env.home().join("notes/ready").exists());
    let status = env.read(format!("/proc/{}/status", ratchet.id()));
    env.write(env.home().join("notes/seen"), "");
    assert!(ratchet.wait().unwrap().success());

    let first_number = |text: &str| text.split_whitespace().next().unwrap().parse::<u64>().unwrap();
    let field = |name| first_number(status.split_once(name).unwrap().1);
    // A debug build's code is many times the size of a release build's, so mapped files are left out.
    let peak_kb = field("VmHWM:") - field("RssFile:");
    assert!(peak_kb < 30_000, "{peak_kb} kB");
    let stored = env.command("du").args(["-sk", ".git/ratchet"]).output().unwrap().stdout;
    assert!(first_number(&String::from_utf8_lossy(&stored)) < 10_000);
}
