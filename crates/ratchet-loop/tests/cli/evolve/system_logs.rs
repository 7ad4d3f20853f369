//! The real journalctl and logrotate, on files of the test's own. See .ci/real/evolve.

use ratchet_core::evolve;
use ratchet_core::host::Cancel;
use ratchet_core::store::Paging;

use super::*;

/// Reads what is new, and gives each failure so far with its count.
fn recorded(env: &TestEnv) -> Vec<String> {
    let project = project(env);
    evolve::catch_up(&project, &Cancel::default()).unwrap();
    let groups = evolve::failures(&project, Paging::ALL).unwrap().items;
    let mut lines: Vec<_> =
        groups.iter().map(|group| format!("{}x {}", group.failure.count, group.failure.headline)).collect();
    lines.sort();
    lines
}

fn run(env: &TestEnv, script: &str) {
    let output = env.command("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
}

/// Writes one journal file from entries of a unit, a priority and a message.
fn write_journal(env: &TestEnv, number: usize, entries: &[(&str, u8, &str)]) {
    let mut export = Vec::new();
    for (index, (unit, priority, message)) in entries.iter().enumerate() {
        let (time, boot) = (number * 100 + index, "a".repeat(32));
        let fields = format!(
            "__REALTIME_TIMESTAMP=1700000000000{time}\n__MONOTONIC_TIMESTAMP={time}\n_BOOT_ID={boot}\n\
             _SYSTEMD_UNIT={unit}.service\n_PID=7\nSYSLOG_IDENTIFIER={unit}\nPRIORITY={priority}\nMESSAGE\n"
        );
        let length = (message.len() as u64).to_le_bytes();
        export.extend([fields.as_bytes(), &length, message.as_bytes(), b"\n\n"].concat());
    }
    env.write("entries", export);
    run(
        env,
        &format!("mkdir -p journal; systemd-journal-remote -o \"$PWD/journal/{number}.journal\" entries"),
    );
}

#[test]
#[ignore = "needs journalctl and systemd-journal-remote"]
fn each_entry_of_a_unit_is_read_once_though_the_journal_drops_old_files() {
    let env = crate::env();
    env.write("ratchet.toml", "[evolve]\nlogs = ['journald:shop']\n");
    env.commit_all("Start");
    env.add_program("journalctl", "exec /usr/bin/journalctl --directory=journal \"$@\"");
    let trace =
        "Traceback (most recent call last):\n  File \"app.py\", line 2, in f\n    d[k]\nKeyError: 'k'";
    let mut entries: Vec<_> = trace.lines().map(|line| ("shop", 6, line)).collect();
    entries.extend([
        ("shop", 3, trace),
        ("other", 3, "not ours"),
        ("shop", 6, "\x1b[31mERROR\x1b[0m in red"),
        ("shop", 7, "the request timed out"),
        ("shop", 3, "out of stock"),
    ]);
    write_journal(&env, 1, &entries);
    for _ in 0..2 {
        assert_eq!(recorded(&env), ["1x in red", "1x out of stock", "2x KeyError: 'k'"]);
    }
    write_journal(&env, 2, &[("shop", 3, "out of stock")]);
    run(&env, "rm journal/1.journal");
    assert_eq!(recorded(&env), ["1x in red", "2x KeyError: 'k'", "2x out of stock"]);
    env.ratchet(&["evolve", "failures", "journald:shpo"]).expect(2).says("no entry of shpo");
}

#[test]
#[ignore = "needs logrotate"]
fn each_line_is_read_once_however_logrotate_is_set() {
    let modes = ["create", "nocreate\ncompress", "copytruncate", "copytruncate\ncompress\ndelaycompress"];
    for (mode, pattern) in modes.into_iter().flat_map(|mode| [(mode, "app.log"), (mode, "app.log*")]) {
        let env = crate::env();
        env.write("ratchet.toml", format!("[evolve]\nlogs = ['{pattern}']\n"));
        env.write("rules", format!("\"{}/app.log\" {{\nrotate 9\n{mode}\n}}\n", env.root.display()));
        env.commit_all("Start");
        let mut lines = 0;
        for rotations in [0, 1, 1, 2, 0, 3] {
            for round in 0..=rotations {
                if round > 0 {
                    run(&env, "logrotate --force --state state rules");
                }
                lines += 1;
                run(&env, &format!("echo 'ERROR job {lines} broke' >>app.log"));
            }
            let seen = recorded(&env);
            assert!(seen[0].starts_with(&format!("{lines}x ")), "{mode}, {pattern}: {seen:?} of {lines}");
        }
    }
}
