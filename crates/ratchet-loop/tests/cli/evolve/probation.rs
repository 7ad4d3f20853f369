use jiff::{SignedDuration, Timestamp};
use ratchet_core::driver::Loop;
use ratchet_core::evolve::{EvolveLoop, EvolveOptions};
use ratchet_core::host::{Cancel, Clock, Host};

use super::*;

fn applied(settings: &str, baseline: usize) -> Crashed {
    let app = Crashed::new(&format!("{REPLAY}\n{settings}"), [good_fix()]);
    app.scores("8", baseline);
    assert_fixes(&app.cycle(), &[("applied", "")]);
    app
}

#[test]
fn with_no_scores_the_log_alone_decides_by_the_deadline() {
    let app = applied("probation = '1ms'", 0);
    assert_fixes(&app.cycle(), &[("kept", "deadline")]);
}

#[test]
fn a_clock_that_jumps_neither_ends_a_probation_nor_makes_it_endless() {
    for days in [400, -400] {
        let app = applied("", 0);
        let clock = Clock::simulated(Timestamp::now() + SignedDuration::from_hours(24 * days));
        let host = Host { clock: clock.clone(), ..Host::new(&app.root, app.vars.clone()) };
        let project = ratchet_core::Project::open(host).unwrap();
        let mut looped = EvolveLoop::new(&project, EvolveOptions::default()).unwrap();
        for (cycles, result) in [(8, "applied"), (6, "kept")] {
            for _ in 0..cycles {
                looped.step(clock.now(), &Cancel::default()).unwrap();
                clock.set(clock.now() + SignedDuration::from_mins(10));
            }
            assert_fixes(&history(&app), &[(result, "")]);
        }
    }
}

#[test]
fn a_log_that_cannot_be_read_clears_no_fix() {
    let app = applied("probation = '1ms'", 0);
    app.write("app.log", b"\xff\xfeE\0R\0");
    assert_fixes(&app.cycle(), &[("applied", "until its log can be read")]);
    app.write("app.log", "INFO served\n");
    assert_fixes(&app.cycle(), &[("kept", "deadline")]);
}

#[test]
fn a_fix_whose_lines_crash_as_the_service_starts_is_reverted() {
    let app = applied("reload = 'python3 -c \"import app; app.average([])\" >>app.log 2>&1; true'", 0);
    assert_fixes(&app.cycle(), &[("reverted", "its own lines now crash: ZeroDivisionError")]);
}

#[test]
fn a_fix_after_which_the_reload_fails_is_reverted() {
    let app = applied("reload = 'grep -q totl app.py'", 0);
    assert_fixes(&app.cycle(), &[("reverted", "reload failed twice")]);
    assert_fixes(&app.cycle()[1..2], &[("rejected", "already tried")]);
}

#[test]
fn a_reload_that_fails_with_or_without_the_fix_stops_evolve_and_is_not_held_against_the_change() {
    let app = applied("reload = 'test -e mended.log'", 0);
    app.cycle();
    app.ratchet(&["evolve", "--cycles", "1"]).expect(2).says("reload keeps failing");
    app.write("mended.log", "");
    assert_fixes(&app.cycle(), &[("reverted", "reload"), ("applied", "")]);
}

#[test]
fn a_reverted_fix_leaves_no_low_scores_to_hide_the_next_ones_harm() {
    let second = fix("Sum again", "    return totl / count", "    return sum(values) / count");
    let app = Crashed::new(REPLAY, [good_fix(), second]);
    app.scores("8", 3);
    for index in 0..2 {
        app.cycle();
        app.scores("3", 8);
        assert_fixes(&app.cycle()[index..], &[("reverted", "from 8.00 to 3.00")]);
    }
}

#[test]
fn a_revert_spares_what_the_user_amended_into_the_commit_and_reaches_their_branch() {
    let app = applied("", 3);
    let first = app.git(&["branch", "--show-current"]);
    app.git(&["switch", "-c", "feature"]);
    app.write("mine.txt", "mine");
    app.git(&["add", "mine.txt"]);
    app.git(&["commit", "--amend", "--no-edit"]);
    app.scores("2", 8);
    assert_fixes(&app.cycle(), &[("reverted", "fell")]);
    assert_eq!((app.read("app.py"), app.read("mine.txt")), (APP.into(), "mine".into()));
    assert_eq!(app.git(&["show", &format!("{first}:app.py")]), APP.trim());
}

#[test]
fn the_same_failure_counts_only_when_the_new_code_logs_it() {
    let app = applied("", 0);
    let old = app.read("app.log");
    app.log(&old);
    assert_fixes(&app.cycle(), &[("applied", "")]);
    app.log(&old.replace("return totl / count", "return scale * totl"));
    assert_fixes(&app.cycle(), &[("reverted", "goes on in the new code")]);
    assert_eq!((app.read("app.py"), app.model.calls()), (APP.into(), 1));
    assert_fixes(&app.cycle()[1..2], &[("rejected", "already tried as fix-1")]);
}

#[test]
fn a_process_that_was_not_restarted_does_not_count_though_its_trace_quotes_the_new_line() {
    let looping = APP.replace("print(average", "import traceback\nfor _ in sys.stdin:\n    try:\n        average([1])\n    except NameError:\n        traceback.print_exc()\nprint(average");
    let app = Crashed::with(&[("app.py", &looping)], REPLAY, [good_fix()], [Step::text(YES)]);
    let log = std::fs::File::create(app.root.join("app.log")).unwrap();
    let mut old =
        app.command("python3").arg("app.py").stdin(std::process::Stdio::piped()).stderr(log).spawn().unwrap();
    let mut fail = |times| {
        std::io::Write::write_all(old.stdin.as_mut().unwrap(), b"\n").unwrap();
        ratchet_testkit::wait_until("it fails", || app.read("app.log").matches("NameError").count() == times);
    };
    fail(1);
    assert_fixes(&app.cycle(), &[("applied", "")]);
    fail(2);
    assert!(app.read("app.log").contains("return total / count"));
    assert_fixes(&app.cycle(), &[("applied", "not been restarted")]);
    old.wait().unwrap();
}

#[test]
fn a_revert_that_conflicts_stops_evolve_until_a_person_settles_it() {
    let app = applied("", 3);
    app.write("app.py", app.read("app.py").replace("total / count", "total / max(count, 1)"));
    app.commit_all("Build on the fix");
    app.scores("2", 8);
    for _ in 0..2 {
        app.ratchet(&["evolve"]).expect(2).says("fix-1 must be reverted").says("conflicts in app.py");
    }
    assert_eq!(app.git(&["status", "--short"]), "");
    ratchet_core::evolve::approve(&project(&app), "fix-1", &Default::default()).unwrap();
    assert_fixes(&app.cycle(), &[("kept", "a person")]);
}

#[test]
fn a_dream_is_both_log_and_score() {
    let app = Crashed::with(
        &[("app.py", APP)],
        &format!("{REPLAY}\ndream = 'python3 app.py && echo score=9'"),
        [good_fix()],
        [Step::text(YES)],
    );
    app.ratchet(&["evolve", "--cycles", "9"]).expect(0);
    assert_fixes(&history(&app), &[("kept", "from 0.00 to 9.00 over 8 scores")]);
}

#[test]
fn a_kill_at_any_step_loses_no_attempt_and_repeats_no_commit() {
    for point in ["proposed", "gated", "intended", "acted", "recorded", "reloaded"] {
        let app = Crashed::new(&format!("{REPLAY}\nreload = 'touch reloaded.log'"), [good_fix()]);
        let killed = || {
            let run = app
                .ratchet_command(&["evolve", "--cycles", "1"])
                .env("RATCHET_CRASH_AT", format!("evolve.{point}"))
                .output();
            run.unwrap().status.code().is_none()
        };
        app.scores("8", 1);
        assert!(killed(), "{point}");
        assert_fixes(&app.cycle(), &[("applied", "")]);
        std::fs::remove_file(app.root.join("reloaded.log")).unwrap();
        if ["intended", "acted"].contains(&point) {
            app.scores("2", 8);
            assert!(killed(), "{point}");
            assert_fixes(&app.cycle()[..1], &[("reverted", "fell")]);
            assert!(app.root.join("reloaded.log").exists());
            assert_eq!(app.git(&["rev-list", "--count", "HEAD"]), "3");
        } else {
            assert_eq!((app.git(&["rev-list", "--count", "HEAD"]), app.model.calls()), ("2".into(), 1));
        }
    }
}
