use jiff::{SignedDuration, Timestamp};
use ratchet_testkit::TestEnv;

use super::*;
use crate::budget::Meter;
use crate::host::{Cancel, Clock, Host};
use crate::stats::{MOST_PAIRS, Pair};
use crate::store::Paging;
use crate::types::LoopKind;

/// A project in `env`, on a simulated clock.
pub fn open(env: &TestEnv) -> Project {
    let clock = Clock::simulated("2030-01-01T00:00:00Z".parse::<Timestamp>().unwrap());
    Project::open(Host { clock, ..Host::new(&env.root, env.vars.clone()) }).unwrap()
}

fn teach(project: &Project, issue: &str, fix: &str) -> Lesson {
    add_lesson(project, NewLesson { issue: issue.into(), fix: fix.into(), ..NewLesson::default() }).unwrap()
}

fn patterns(recalled: Recalled) -> Vec<String> {
    recalled.instincts.into_iter().map(|instinct| instinct.pattern).collect()
}

fn put(project: &Project, instinct: Instinct) -> Instinct {
    edit(project, |edit| edit.add_instinct(instinct)).unwrap()
}

fn rule(pattern: &str) -> Instinct {
    Instinct { pattern: pattern.into(), ..Instinct::default() }
}

fn newest(project: &Project) -> ChangeId {
    project.store.read(last_change).unwrap()
}

#[test]
fn recall_gives_what_is_related_within_the_budget() {
    let env = TestEnv::new();
    let project = open(&env);
    teach(&project, "the migration locked the orders table", "Add columns without a default value");
    teach(&project, "a flaky login test", "Freeze the clock");
    let recalled = recall(&project, "Write a migration for the orders table", 500).unwrap();
    assert!(recalled.render().contains("- (unproven) Add columns without a default value"));
    assert_eq!(recalled.instincts.len(), 1);
    assert_eq!(recall(&project, "Translate the footer", 500).unwrap().render(), "");
    assert_eq!(recall(&project, "Write a migration for the orders table", 30).unwrap().render(), "");
}

#[test]
fn near_duplicates_merge_but_opposites_do_not() {
    let env = TestEnv::new();
    let project = open(&env);
    let first = teach(&project, "import fails in tests", "Run the tests from the project root folder");
    let again = teach(&project, "Imports failed in the tests", "Run tests from the project's root folder.");
    assert_eq!((again.id, again.occurrences), (first.id, 2));
    assert_ne!(
        teach(&project, "import fails in tests", "Never run the tests from the project root folder").id,
        first.id
    );
    assert_eq!(counts(&project).unwrap().instincts, 2);
    for fixes in [
        ["Use tabs instead of spaces", "Use spaces instead of tabs"],
        [
            "Send late parcel refund claims straight to the billing desk",
            "Send late parcel refund claims straight to the shipping desk",
        ],
    ] {
        assert_eq!(fixes.map(|fix| teach(&project, "wrong", fix).occurrences), [1, 1], "{fixes:?}");
    }
}

#[test]
fn deleting_a_lesson_withdraws_only_what_rests_on_it_alone() {
    let env = TestEnv::new();
    let project = open(&env);
    let [first, second] =
        [teach(&project, "slow query", "Add an index"), teach(&project, "typo", "Spell it out")];
    let shared = put(&project, Instinct { lessons: vec![first.id, second.id], ..rule("Measure first") });
    assert_eq!(delete_lesson(&project, first.id).unwrap().len(), 1);
    assert_eq!(instinct(&project, shared.id).unwrap().lessons, [second.id]);
    assert!(recall(&project, "slow query", 500).unwrap().instincts.is_empty());
    assert_eq!(delete_lesson(&project, second.id).unwrap().len(), 2);
}

#[test]
fn every_change_can_be_undone_and_redone() {
    let env = TestEnv::new();
    let project = open(&env);
    let lesson = teach(&project, "slow query", "Add an index");
    let (added, before) = (newest(&project), export(&project).unwrap());
    teach(&project, "slow query", "Add an index");
    let merged = newest(&project);
    delete_lesson(&project, lesson.id).unwrap();
    let deleted = newest(&project);

    assert!(undo(&project, merged).unwrap_err().to_string().contains(&deleted.to_string()));
    undo(&project, deleted).unwrap();
    assert!(undo(&project, deleted).is_err());
    undo(&project, merged).unwrap();
    assert_eq!(export(&project).unwrap(), before);

    let undoing = undo(&project, added).unwrap();
    assert_eq!(counts(&project).unwrap().instincts, 0);
    undo(&project, undoing.id).unwrap();
    assert_eq!(patterns(recall(&project, "slow query", 500).unwrap()), ["Add an index"]);
    assert_eq!(history(&project, Paging::ALL).unwrap().total, 7);
}

#[test]
fn pruning_takes_both_low_confidence_and_thirty_days() {
    let env = TestEnv::new();
    let project = open(&env);
    put(&project, Instinct { confidence: 0.199, ..rule("doubted") });
    put(&project, Instinct { confidence: 0.2, ..rule("on the edge") });
    let thirty_days_on = project.now() + SignedDuration::from_hours(30 * 24);
    project.host.clock.set(thirty_days_on - SignedDuration::from_secs(1));
    put(&project, Instinct { confidence: 0.0, ..rule("young") });
    assert_eq!(prune_instincts(&project).unwrap(), Pruned { pruned: 0, remaining: 3 });
    project.host.clock.set(thirty_days_on);
    assert_eq!(prune_instincts(&project).unwrap(), Pruned { pruned: 1, remaining: 2 });
    assert!(recall(&project, "doubted", 500).unwrap().instincts.is_empty());
}

#[test]
fn what_a_suite_taught_stays_with_it_until_a_rule_is_proven() {
    let env = TestEnv::new();
    let project = open(&env);
    let scope = Some("tickets.csv".to_owned());
    let example = Some(Example { input: "refund my order".into(), answer: "billing".into() });
    put(&project, Instinct { example, scope: scope.clone(), state: State::Proven, ..Instinct::default() });
    let learned = put(&project, Instinct { scope, ..rule("A refund needs the order number") });
    assert!(recall(&project, "refund my order", 500).unwrap().instincts.is_empty());
    let win = Pair { with: true, without: false, in_weak_area: false };
    let prove = |instinct: &mut Instinct| (0..7).all(|case| instinct.observe(Key(case), win, false));
    edit(&project, |edit| edit.update_instinct(learned.id, prove)).unwrap();
    assert_eq!(recall(&project, "refund my order", 500).unwrap().ids(), [learned.id]);
}

#[test]
fn a_case_counts_once_and_never_for_its_own_instinct() {
    let win = Pair { with: true, without: false, in_weak_area: false };
    let mut instinct = Instinct { origin: Some(Key(1)), ..rule("x") };
    assert_eq!([1, 2, 2, 3].map(|case| instinct.observe(Key(case), win, false)), [false, true, false, true]);
}

#[test]
fn a_proof_lapses_when_later_pairs_undo_it() {
    let example = Instinct { kind: InstinctKind::Example, ..rule("x") };
    for (mut instinct, wins, losses) in [(rule("x"), 7, 4), (example, 1, 1)] {
        for case in 0..wins + losses {
            assert_eq!(instinct.state == State::Proven, case >= wins, "{case} of {wins}");
            instinct.observe(
                Key(case),
                Pair { with: case < wins, without: case >= wins, in_weak_area: false },
                true,
            );
        }
        assert_eq!(instinct.state, State::Trial);
    }
}

#[test]
fn retention_removes_only_a_suites_lessons_that_no_instinct_rests_on() {
    let env = TestEnv::new();
    let project = open(&env);
    let source = Source { scope: "s.csv", case: Key(1), input: "x" };
    for (fix, source) in [("Spent", Some(&source)), ("By hand", None), ("In use", Some(&source))] {
        let new = NewLesson { issue: "x".into(), fix: fix.into(), ..NewLesson::default() };
        edit(&project, |edit| edit.write_lesson(new, source)).unwrap();
    }
    [1, 2].into_iter().for_each(|id| drop(delete_instinct(&project, InstinctId(id)).unwrap()));
    let left = |before| {
        prune(&project, before).unwrap();
        export(&project).unwrap().lessons.into_iter().map(|lesson| lesson.fix).collect::<Vec<_>>()
    };
    assert_eq!(left(project.now()).len(), 3);
    assert_eq!(left(Timestamp::MAX), ["By hand", "In use"]);
}

#[test]
fn outcomes_of_work_are_counted_but_move_no_confidence() {
    let env = TestEnv::new();
    let project = open(&env);
    let id = put(&project, rule("Keep it short")).id;
    for success in [true, false, false] {
        project.store.write(|tx| record_outcome(tx, &[id], success)).unwrap();
    }
    let Instinct { uses, successes, failures, confidence, .. } = instinct(&project, id).unwrap();
    assert_eq!((uses, successes, failures, confidence), (3, 1, 2, 0.5));
}

#[test]
fn the_index_finds_the_best_match_in_any_block() {
    let env = TestEnv::new();
    let project = open(&env);
    let instincts = (0..4200).map(|n| rule(&format!("shared w{} w{}", n % 70, 100 + n / 70))).collect();
    import(&project, Archive { instincts, ..Archive::default() }).unwrap();
    for wanted in ["shared w3 w100", "shared w69 w159"] {
        assert_eq!(patterns(recall(&project, wanted, 500).unwrap())[0], wanted);
    }
}

#[test]
fn a_retry_yields_a_lesson_without_a_model() {
    let env = TestEnv::new();
    let project = open(&env);
    let output = "Traceback\nImportError: no module named slug\n\nFAILED";
    let retry = Retry { task: "Add slugify", reason: "the check failed", output, diff: "+++ b/slug.py\n" };
    let meter = Meter::new(&project, LoopKind::Work, 1);
    let lesson =
        add_lesson(&project, lesson_of_retry(None, &retry, &meter, &Cancel::default()).unwrap()).unwrap();
    assert_eq!(lesson.cause, "ImportError: no module named slug");
    assert!(recall(&project, "Use slugify for titles", 500).unwrap().render().contains("slug.py"));
}

#[test]
fn reflections_are_read_as_models_write_them() {
    for reply in [
        "CAUSE: It guessed.\nFIX: Count first.",
        "Sure!\n\n**Cause:** It guessed.\r\n**Fix:** Count\nfirst.\n\nHope that helps.",
        "```\n1. Root cause: It guessed.\n2. Fix: Count first.\n```",
        "## Cause\nIt guessed.\n## Fix\nCount first.",
        "CAUSE: It guessed. FIX: Count first.",
        "```json\n{\"cause\": \"It guessed.\", \"fix\": \"Count first.\"}\n```",
    ] {
        let read = reflect::parse(reply).unwrap_or_else(|| panic!("{reply}"));
        assert_eq!([read.cause, read.fix], ["It guessed.", "Count first."], "{reply}");
    }
    for unusable in
        ["", "No idea.", "CAUSE: unknown", "CAUSE: <why it went wrong>\nFIX: <a rule>", "CAUSE: x\nFIX: ..."]
    {
        assert_eq!(reflect::parse(unusable), None, "{unusable}");
    }
}

#[test]
fn no_reply_makes_the_reflection_reader_panic() {
    let pieces = ["CAUSE", "fix", ":", "\n", "**", "{", "}", "\"", "é", "```", " ", "<", ">", "数"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        reflect::parse(&(0..random.usize(..20)).map(|_| random.choice(pieces).unwrap()).collect::<String>());
    }
}

/// The share of instincts that end proven, and the mean pairs that they took.
/// Chance makes a fifth of pairs disagree, and `effect` adds wins to that.
fn simulate(effect: f64) -> (f64, f64) {
    const INSTINCTS: u32 = 4000;
    let mut random = fastrand::Rng::with_seed(1);
    let (mut proven, mut pairs) = (0, 0);
    for _ in 0..INSTINCTS {
        let mut instinct = rule("simulated");
        while instinct.state == State::Trial && instinct.evidence.pairs.pairs() < MOST_PAIRS {
            let (with, without) = match random.f64() {
                draw if draw < 0.1 + effect => (true, false),
                draw if draw < 0.2 + effect => (false, true),
                _ => [random.bool(); 2].into(),
            };
            assert!(instinct.observe(
                Key(random.i64(..)),
                Pair { with, without, in_weak_area: false },
                false
            ));
            pairs += 1;
        }
        proven += u32::from(instinct.state == State::Proven);
    }
    (f64::from(proven) / f64::from(INSTINCTS), f64::from(pairs) / f64::from(INSTINCTS))
}

#[test]
fn a_useless_instinct_is_proven_at_most_5_percent_of_the_time() {
    let (proven, _) = simulate(0.0);
    assert!(proven <= 0.05, "{proven}");
}

#[test]
fn one_worth_20_points_is_proven_93_percent_of_the_time_within_65_pairs() {
    let (proven, pairs) = simulate(0.2);
    assert!(proven >= 0.93 && pairs <= 65.0, "{proven} in {pairs} pairs");
}
