//! What each profile allows and denies.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use super::{Fixture, fails, passes, run};
use crate::config::sandbox::SandboxKind;
use crate::process::Profile::{Standard, Strict};
use crate::process::{Denial, Sandbox};

#[test]
fn the_slot_a_private_temp_and_shared_memory_can_be_written_and_history_read() {
    let fixture = Fixture::new();
    let line = "echo a > new && mkdir -p d && mv new d/ && rm $(mktemp) $(mktemp /dev/shm/XXXXXX) \
        && echo > /dev/null && git show HEAD:kept.txt";
    for sandbox in fixture.sandboxes() {
        for profile in [Standard, Strict] {
            assert_eq!(passes(&sandbox, &fixture.job(line), profile), "the user's");
            let temp = passes(&sandbox, &fixture.job("printf %s $TMPDIR"), profile);
            assert!(!std::path::Path::new(&temp).exists());
        }
    }
}

#[test]
fn what_is_the_users_stays_unwritable_even_inside_a_writable_folder() {
    let fixture = Fixture::new();
    let (env, home) = (&fixture.env, fixture.env.home());
    let in_home = [".claude/settings.json", ".codex/config.toml", ".cargo/bin/cargo"];
    let in_project = ["kept.txt", ".git/refs/heads/kept", ".git/hooks/pre-commit", ".git/ratchet/kept"];
    let mut precious = in_home.map(|path| home.join(path)).to_vec();
    precious.extend(in_project.map(|path| env.root.join(path)));
    precious.push(home.join(".cache/ratchet/other-slot/file"));
    precious.iter().for_each(|path| env.write(path, "the user's"));
    let widened =
        fixture.sandboxes_with(|settings| settings.write = vec![env.scratch().into(), ".git".into()]);
    for sandbox in fixture.sandboxes().iter().chain(&widened) {
        for profile in [Standard, Strict] {
            for path in &precious {
                let line = r#"echo x > "$P" || rm "$P" || touch "$P.new" || mv "${P%/*}" moved"#;
                fails(sandbox, &fixture.job(line).env("P", path), profile);
                assert_eq!(env.read(path), "the user's");
            }
        }
    }
    for sandbox in &widened {
        passes(sandbox, &fixture.job("touch \"$P\"").env("P", env.scratch().join("bin/new")), Standard);
    }
}

#[test]
fn writes_in_the_home_and_in_tmp_work_under_bubblewrap_and_never_last() {
    let fixture = Fixture::new();
    let (env, home) = (&fixture.env, fixture.env.home());
    let shared = tempfile::tempdir_in("/tmp").unwrap();
    let files = [home.join(".bashrc"), home.join(".config/tool/state"), shared.path().join("file")];
    files.iter().for_each(|file| env.write(file, "the user's"));
    let may_mount =
        env.command("unshare").args(["-Urm", "true"]).output().is_ok_and(|it| it.status.success());
    for sandbox in fixture.sandboxes() {
        for file in &files {
            let line = r#"cat "$P" && echo new > "$P" && mkdir "$P.d" && cat "$P" && rm "$P""#;
            let finished = run(&sandbox, &fixture.job(line).env("P", file), Standard);
            if may_mount && sandbox.kind() == Some(SandboxKind::Bubblewrap) {
                assert_eq!((finished.success(), &*finished.output), (true, "the user'snew\n"));
            }
            assert_eq!(env.read(file), "the user's");
            assert_eq!(std::fs::read_dir(shared.path()).unwrap().count(), 1);
        }
        if sandbox.kind() == Some(SandboxKind::Bubblewrap) {
            let own = fixture.job(r#"mkdir "$P" && touch "$P/other""#).env("P", shared.path());
            passes(&sandbox, &own, Strict);
            assert!(!shared.path().join("other").exists());
        }
    }
}

#[test]
fn devices_and_terminals_work() {
    let fixture = Fixture::new();
    let line = "head -c 1 /dev/urandom > /dev/null && echo out > /dev/stdout && test -e /dev/fd/1 \
        && python3 -c 'import os; os.openpty()'";
    for sandbox in fixture.sandboxes() {
        assert_eq!(passes(&sandbox, &fixture.job(line), Standard), "out\n");
    }
}

#[test]
fn servers_with_a_socket_in_the_home_or_in_tmp_can_be_reached() {
    let fixture = Fixture::new();
    let shared = tempfile::tempdir_in("/tmp").unwrap();
    for socket in [fixture.env.home().join("a socket"), shared.path().join("socket")] {
        let _server = UnixListener::bind(&socket).unwrap();
        let job =
            fixture.job(&format!("python3 -c 'from socket import *; socket(AF_UNIX).connect({socket:?})'"));
        fixture.sandboxes().iter().for_each(|sandbox| drop(passes(sandbox, &job, Standard)));
    }
}

#[test]
fn package_caches_are_writable_but_not_under_the_strict_profile() {
    let fixture = Fixture::new();
    let job = fixture.job("echo >> \"$P\"").env("P", fixture.env.home().join(".cargo/registry/new"));
    for sandbox in fixture.sandboxes() {
        passes(&sandbox, &job, Standard);
        fails(&sandbox, &job, Strict);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn no_capability_is_left() {
    let fixture = Fixture::new();
    for sandbox in fixture.sandboxes() {
        for profile in [Standard, Strict] {
            let line = passes(&sandbox, &fixture.job("grep CapEff /proc/self/status"), profile);
            assert_eq!(line, "CapEff:\t0000000000000000\n");
        }
    }
}

#[test]
fn strict_sees_neither_the_environment_nor_the_home_nor_the_checkout() {
    let mut fixture = Fixture::new();
    fixture.env.set("SOME_KEY", "secret");
    fixture.env.set("WANTED", "given");
    fixture.env.write(".venv/bin/tool", "installed");
    let (home, root) = (fixture.env.home(), fixture.env.root.clone());
    fixture.env.write(home.join(".cargo/credentials.toml"), "token");
    let cat = |path| fixture.job("cat \"$P\"").env("P", path);
    for sandbox in fixture.sandboxes_with(|settings| settings.env = vec!["WANTED".into()]) {
        let variables = fixture.job("echo $SOME_KEY $WANTED");
        assert_eq!(passes(&sandbox, &variables, Standard), "secret given\n");
        assert_eq!(passes(&sandbox, &variables, Strict), "given\n");
        for private in [home.join(".gitconfig"), home.join(".cargo/credentials.toml"), root.join("kept.txt")]
        {
            passes(&sandbox, &cat(private.clone()), Standard);
            let output = fails(&sandbox, &cat(private.clone()), Strict);
            assert_eq!(sandbox.denial(&output, Strict), Some(Denial::Read(private)), "{output}");
        }
        assert_eq!(passes(&sandbox, &cat(root.join(".venv/bin/tool")), Strict), "installed");
    }
}

#[test]
fn strict_reaches_no_server_of_the_users() {
    let fixture = Fixture::new();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let socket = fixture.env.scratch().join("socket");
    let _unix = UnixListener::bind(&socket).unwrap();
    let python = |code: String| fixture.job(&format!("python3 -c 'from socket import *; {code}'"));
    let to_tcp = python(format!("create_connection((\"127.0.0.1\", {}))", tcp.local_addr().unwrap().port()));
    let to_unix = python(format!("socket(AF_UNIX).connect({socket:?})"));
    for sandbox in fixture.sandboxes() {
        for job in [&to_tcp, &to_unix] {
            passes(&sandbox, job, Standard);
            assert!(fails(&sandbox, job, Strict).contains("Error: [Errno"));
        }
        if sandbox.kind() == Some(SandboxKind::Bubblewrap) {
            let own = "s = create_server((\"127.0.0.1\", 0)); create_connection(s.getsockname())";
            passes(&sandbox, &python(own.into()), Strict);
        }
    }
}

#[test]
fn strict_runs_only_the_listed_programs() {
    let fixture = Fixture::new();
    let only_python = |line| fixture.job(line).only_programs(["X=1 python3 -m unittest"]);
    for sandbox in fixture.sandboxes() {
        passes(&sandbox, &only_python("python3 -c 'import json' && git log -1"), Strict);
        for line in ["id", "/usr/bin/id", "python3 -c 'import subprocess; subprocess.run(\"id\")'"] {
            let output = fails(&sandbox, &only_python(line), Strict);
            assert_eq!(sandbox.denial(&output, Strict), Some(Denial::Program("id".into())), "{output}");
        }
    }
    for sandbox in fixture.sandboxes_with(|settings| settings.programs = vec!["id".into()]) {
        passes(&sandbox, &only_python("id -u"), Strict);
    }
}

#[test]
fn strict_builds_and_tests_with_cargo() {
    let fixture = Fixture::new();
    let manifest = "[package]\nname = \"tiny\"\nedition = \"2021\"\n[lib]\ndoctest = false\n";
    fixture.env.write(fixture.slot.join("Cargo.toml"), manifest);
    for sandbox in fixture.sandboxes() {
        let source = format!("#[test] fn runs() {{}} // {:?}", sandbox.kind());
        fixture.env.write(fixture.slot.join("src/lib.rs"), source);
        let output = passes(&sandbox, &fixture.job("cargo test").only_programs(["cargo test"]), Strict);
        assert!(output.contains("test runs ... ok"), "{output}");
    }
}

#[test]
fn a_denied_write_names_the_setting_that_lifts_it() {
    let fixture = Fixture::new();
    let folder = fixture.env.home().join("tool data");
    fixture.env.write(folder.join("old.db"), "");
    let job = fixture.job("touch ~/'tool data/new.db'").read_only_home();
    for sandbox in fixture.sandboxes() {
        let denial = sandbox.denial(&fails(&sandbox, &job, Standard), Standard).unwrap();
        assert!(denial.to_string().contains(&format!("add {folder:?} to `sandbox.write`")), "{denial}");
        let advice = |path: &std::path::Path| {
            let output = format!("mkdir: '{}': Read-only file system", path.display());
            sandbox.denial(&output, Standard).unwrap().to_string()
        };
        assert!(advice("/tmp/run-41f3c9/out".as_ref()).contains("add \"/tmp\" to"));
        assert!(advice(&fixture.env.home().join(".tool.log")).contains("HOME=$TMPDIR"));
        assert_eq!(sandbox.denial("AssertionError: permission denied for user bob", Standard), None);
    }
    for sandbox in fixture.sandboxes_with(|settings| settings.write = vec!["~/tool data".into()]) {
        passes(&sandbox, &job, Standard);
    }
}

#[test]
fn a_sandbox_that_does_not_work_is_refused_with_the_way_out() {
    let fixture = Fixture::new();
    fixture.env.add_program("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
    let project = fixture.project().with_settings(|all| all.sandbox.kind = Some(SandboxKind::Bubblewrap));
    let error = Sandbox::probe(&project).err().unwrap();
    assert!(error.to_string().contains("setting up uid map"), "{error}");
    assert!(error.hint().unwrap().contains("sandbox.enabled = false"));
    let off = project.with_settings(|all| all.sandbox.enabled = false);
    assert_eq!(Sandbox::probe(&off).unwrap().kind(), None);
}
