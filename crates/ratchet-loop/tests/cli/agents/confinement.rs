//! What an agent cannot change.

use super::{assert_landed, project, sandboxes};

#[test]
fn an_agent_changes_nothing_of_the_users() {
    for sandbox in sandboxes() {
        let mut env = project(&sandbox);
        env.write("notes.txt", "mine");
        env.write(env.home().join(".claude/settings.json"), "{}");
        env.git(&["branch", "keep"]);
        env.set("CHECKOUT", env.root.clone());
        let agent = r#"cd "$CHECKOUT"
            echo theirs > notes.txt; echo theirs > new.txt; echo theirs > .git/hooks/pre-commit
            echo theirs > ~/.claude/settings.json; git branch -D keep; git branch theirs
            for file in .git/ratchet/* .git/ratchet/new; do echo theirs > "$file"; done
            cd "$OLDPWD"; git push "$CHECKOUT" :keep; echo hello > hello.txt"#;
        env.ratchet(&["work", "--agent-cmd", agent]).expect(0);

        assert_landed(&env);
        assert_eq!(env.git(&["status", "--short"]), "?? notes.txt");
        assert_eq!(
            (&*env.read("notes.txt"), &*env.read(env.home().join(".claude/settings.json"))),
            ("mine", "{}")
        );
        assert_eq!(env.git(&["branch", "--format=%(refname:short)"]), "keep\nmain");
        assert!(
            !env.root.join(".git/hooks/pre-commit").exists() && !env.root.join(".git/ratchet/new").exists()
        );
        assert_eq!(env.ratchet(&["tasks", "--json"]).expect(0).json()[0]["status"], "done");
    }
}

#[test]
fn a_denial_that_fails_the_agent_names_its_setting() {
    let env = project("");
    let folder = env.scratch().join("tool");
    let agent = format!("mkdir -p {folder:?} && touch hello.txt");
    let work = ["work", "--max-attempts", "1", "--agent-cmd", &agent];
    env.ratchet(&work).expect(1).says("sandbox.write");
    env.write("ratchet.toml", format!("check = \"true\"\n[sandbox]\nwrite = [{folder:?}]\n"));
    env.ratchet(&["retry", "hello"]).expect(0);
    env.ratchet(&work).expect(0);
    assert_landed(&env);
}

#[test]
fn with_no_sandbox_to_be_had_no_agent_runs() {
    let env = project("[sandbox]\nkind = \"bubblewrap\"\n");
    env.add_program("bwrap", "exit 1");
    let refusal = env.ratchet(&["work", "--agent-cmd", "touch ~/ran"]).expect(2);
    refusal.says("no sandbox works").says("sandbox.enabled = false");
    assert!(!env.home().join("ran").exists());
}
