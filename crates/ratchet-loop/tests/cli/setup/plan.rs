use ratchet_testkit::model_server::{ModelServer, Step};
use ratchet_testkit::{ScriptedAgent, TestEnv};

pub const PLAN: &str = "- [ ] Set up the tests
  - id: scaffold
  - check: `python3 -m unittest tests.test_smoke`
- [ ] Add `double` to calc.py
  - id: double
  - after: scaffold
  - check: `python3 -m unittest tests.test_double`
";

fn with_document() -> TestEnv {
    let env = crate::env();
    env.write("PRD.md", "A calculator that doubles. The staging password=hunter2222\n");
    env.commit_all("Start");
    env
}

fn scripted(env: &TestEnv, script: &str) -> ScriptedAgent {
    let agent = ScriptedAgent::new(env, script);
    env.write(agent.notes.join("plan"), PLAN);
    env.write("ratchet.toml", agent.settings());
    agent
}

#[test]
fn an_agent_may_write_the_plan_or_print_it() {
    for script in [
        "cp $NOTES/plan TODO.md; echo junk > junk.py; echo Done",
        "cp $NOTES/plan PLAN.md",
        "echo 'Here it is:'; echo '```markdown'; cat $NOTES/plan; echo '```'; echo 'Anything else?'",
    ] {
        let env = with_document();
        let agent = scripted(&env, script);
        let plan = env.ratchet(&["plan", "PRD.md", "--json"]).expect(0).json();
        assert_eq!(plan["tasks"][1]["depends_on"][0], "scaffold");
        assert_eq!(env.read("TODO.md"), PLAN);
        assert_eq!(env.git(&["status", "--short"]), "?? TODO.md\n?? ratchet.toml");
        assert!(agent.prompts("plan")[0].contains("doubles. The staging password=[REDACTED]"));
    }
}

#[test]
fn a_model_can_plan() {
    let (env, server) =
        (with_document(), ModelServer::script([Step::text(format!("FILE: TODO.md\nCONTENT:\n{PLAN}END"))]));
    env.write("ratchet.toml", server.settings("main"));
    env.ratchet(&["plan", "PRD.md", "--agent", "main"])
        .expect(0)
        .says("Wrote 2 tasks to TODO.md. Cost: unknown");
    assert_eq!(env.read("TODO.md"), PLAN);
}

#[test]
fn a_faulty_draft_goes_back_with_the_complaint() {
    for (spoil, complaint) in [
        ("/check:/d", "has no `check:`"),
        ("/id: double/d", "has no `id:`"),
        ("s/after: scaffold/after: scafold/", "scafold"),
        ("s/id: scaffold/&\\n  - after: double/", "cycle"),
        ("s/test_double/& || true/", "cannot fail"),
        ("s/test_double/& (/", "not a valid shell command"),
        ("s/\\[ \\]/[x]/", "not an open task"),
    ] {
        let env = with_document();
        let agent = scripted(
            &env,
            &format!("if [ $CALL = 1 ]; then sed '{spoil}' $NOTES/plan; else cat $NOTES/plan; fi"),
        );
        env.ratchet(&["plan", "PRD.md"]).expect(0).says(complaint);
        assert!(agent.prompts("plan")[1].split("<refused>").next().unwrap().contains(complaint));
        assert_eq!(env.read("TODO.md"), PLAN);
    }
}

#[test]
fn an_agent_that_never_gives_a_plan_leaves_no_file() {
    let env = with_document();
    let agent = scripted(&env, "echo 'All planned!'");
    env.ratchet(&["plan", "PRD.md"]).expect(2).says("no usable tasks in 3 tries: it holds no task");
    assert_eq!((agent.calls(), env.root.join("TODO.md").exists()), (3, false));
}

#[test]
fn bad_input_is_refused_before_the_agent_runs() {
    let env = with_document();
    let agent = scripted(&env, "cat $NOTES/plan");
    env.write("TODO.md", "mine\n");
    env.write("empty.md", " \n");
    env.ratchet(&["plan", "PRD.md"]).expect(2).says("TODO.md exists").says("--output");
    env.ratchet(&["plan", "empty.md", "-o", "next.md"]).expect(2).says("is empty");
    env.ratchet(&["plan", "absent.md", "-o", "next.md"]).expect(2).says("cannot read");
    env.ratchet(&["plan", "--accept"]).expect(2).says("no task is proposed");
    assert_eq!((agent.calls(), env.read("TODO.md").as_str()), (0, "mine\n"));
    env.ratchet(&["plan", "PRD.md", "-o", "next.md"]).expect(0);
}

#[test]
fn a_second_plan_fits_beside_the_first() {
    let env = with_document();
    let agent =
        scripted(&env, "if [ $CALL = 1 ]; then cat $NOTES/plan; else sed s/scaffold/start/ $NOTES/plan; fi");
    env.write("TODO.md", "- [x] Begin\n  - id: scaffold\n");
    env.ratchet(&["plan", "PRD.md", "-o", "next.md"]).expect(0).says("the id `scaffold` is in use");
    assert_eq!(
        (agent.calls(), crate::backlog::listed(&env, "id").join(" ")),
        (2, "scaffold start double".into())
    );
}

#[test]
fn the_plan_goes_where_the_settings_look_for_it() {
    let env = with_document();
    let agent = scripted(&env, "sed s/scaffold/s$CALL/g\\;s/id:.double/id:d$CALL/ $NOTES/plan");
    env.write("ratchet.toml", agent.settings().replace("[work]\n", "[work]\nbacklog = [\"plan.md\"]\n"));
    env.ratchet(&["plan", "PRD.md"]).expect(0).says("to plan.md").says("`ratchet work`");
    env.ratchet(&["plan", "PRD.md", "-o", "next.md"]).expect(0).says("`ratchet work next.md`");
}
