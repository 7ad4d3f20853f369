//! What needs more than git: signing, LFS, the oldest git and another user.

use std::os::unix::process::CommandExt;

use ratchet_testkit::Ran;

use super::*;

#[test]
#[ignore = "needs ssh-keygen"]
fn commits_are_signed() {
    let project = fixture(HONEST);
    let [key, signers] = ["key", "signers"].map(|name| project.home().join(name).display().to_string());
    assert!(
        project
            .command("ssh-keygen")
            .args(["-qt", "ed25519", "-N", "", "-f", &key])
            .status()
            .unwrap()
            .success()
    );
    project.write(&signers, format!("test@example.com {}", project.read(format!("{key}.pub"))));
    for (name, value) in [
        ("gpg.format", "ssh"),
        ("user.signingKey", &key),
        ("gpg.ssh.allowedSignersFile", &signers),
        ("commit.gpgSign", "true"),
    ] {
        project.git(&["config", name, value]);
    }
    lands(&project);
    project.git(&["verify-commit", "HEAD"]);
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_files_are_whole_in_the_slot_and_pointers_in_the_commit() {
    let project = fixture(&format!("grep -q payload old.bin && {HONEST}; seq 5000 > old.bin"));
    project.git(&["lfs", "install", "--local"]);
    project.git(&["lfs", "track", "*.bin"]);
    project.write("old.bin", "payload");
    project.commit_all("Add a large file");
    lands(&project);
    assert!(project.git(&["show", "HEAD:old.bin"]).starts_with("version "));
    assert_eq!(project.read("old.bin").lines().count(), 5000);
}

#[test]
#[ignore = "needs git 2.39, named by $RATCHET_OLDEST_GIT"]
fn the_oldest_git_merges_parallel_edits_and_runs_hooks() {
    let edit = r#"sed -i "s/^$RATCHET_TASK_ID$/done/" lines"#;
    let project = Fixture::new(&(task("one") + &task("two")), &format!("{HONEST}; {edit}"));
    let git = std::env::var("RATCHET_OLDEST_GIT").unwrap();
    std::os::unix::fs::symlink(git, project.scratch().join("bin/git")).unwrap();
    assert!(project.git(&["version"]).contains(" 2.39."));
    project.write("lines", "one\n\n\n\ntwo\n");
    project.commit_all("Add lines");
    project.write_script(".git/hooks/commit-msg", r#"echo 'Seen: yes' >> "$1""#);
    project.work(&["-j", "2"]).expect(0);
    assert_eq!(project.read("lines"), "done\n\n\n\ndone\n");
    assert_eq!(project.git(&["log", "--format=%B"]).matches("Seen: yes").count(), 2);
}

#[test]
#[ignore = "needs a way to run as a user who is not root"]
fn an_ordinary_user_gets_past_folders_that_an_agent_locked() {
    let mess = "mkdir -p locked/in; touch locked/in/file; chmod 0 locked/in locked";
    let project = fixture(&format!("{HONEST}; if [ $CALL = 1 ]; then {mess}; fi"));
    let binary = project.scratch().join("bin/ratchet");
    std::fs::copy(env!("CARGO_BIN_EXE_ratchet"), &binary).unwrap();
    let mut command = project.command(binary);
    if project.command("id").arg("-u").output().unwrap().stdout == b"0\n" {
        assert!(
            project
                .command("chown")
                .args(["-R", "65534:65534"])
                .arg(project.scratch())
                .status()
                .unwrap()
                .success()
        );
        command.uid(65534).gid(65534);
    }
    Ran::from(command.arg("work").output().unwrap()).expect(0);
    assert_eq!(project.read("one.txt"), "one\n");
}
