//! Ratchet is killed in the middle of a landing.

use super::*;

#[test]
fn a_restart_lands_exactly_once_and_keeps_the_users_edits() {
    for point in ["intended", "moved", "acted", "recorded"] {
        let project = fixture(HONEST);
        project.write("TODO.md", task("one") + "\nMy notes\n");
        project.write("staged", "mine");
        project.git(&["add", "staged"]);
        let mut doomed = project.ratchet_command(&["work"]);
        let ended = doomed.env("RATCHET_CRASH_AT", format!("landing.{point}")).output().unwrap();
        assert_eq!(ended.status.code(), None, "{point}");

        project.work(&[]).expect(0);
        assert_eq!(project.git(&["log", "--format=%s"]), "Make one.txt\nStart", "{point}");
        assert_eq!(project.read("TODO.md"), task("one").replace("[ ]", "[x]") + "\nMy notes\n", "{point}");
        assert_eq!(project.git(&["status", "--porcelain"]), " M TODO.md\nA  staged", "{point}");
        assert_eq!((project.agent.calls(), project.status_of("one")), (1, "done".into()), "{point}");
    }
}
