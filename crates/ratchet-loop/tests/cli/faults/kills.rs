//! Kills each loop at its crash points and at random moments, and starts it again until it is done.
//! `RATCHET_KILLS` says how many kills each loop gets at least, and `RATCHET_SEED` where they fall.

use std::process::Stdio;
use std::time::{Duration, Instant};

use ratchet_testkit::model_server::{ModelServer, Step};
use ratchet_testkit::{Ran, TestEnv};

use super::{assert_each_landed_once, assert_nothing_is_left, untidy_project};
use crate::web::{APP, SUITE, crash, fix};

/// After this many kills a command is left to finish, so that a round ends.
const KILLS_IN_A_ROW: u32 = 6;

struct Killer {
    random: fastrand::Rng,
    kills: u32,
    /// How long the last command took that was left to finish.
    whole_run: Duration,
}

/// Plays rounds until there have been enough kills.
fn rounds(name: &str, round: impl Fn(&mut Killer, &str)) {
    let setting = |name, otherwise| std::env::var(name).map_or(otherwise, |text| text.parse().unwrap());
    let mut killer = Killer { random: fastrand::Rng::new(), kills: 0, whole_run: Duration::from_millis(300) };
    for seed in setting("RATCHET_SEED", 0).. {
        killer.random.seed(seed.into());
        round(&mut killer, &format!("RATCHET_SEED={seed}"));
        if killer.kills >= setting("RATCHET_KILLS", 8) {
            return println!("{name}: {} kills", killer.kills);
        }
    }
}

impl Killer {
    fn run_to_the_end(&mut self, env: &TestEnv, args: &[&str]) -> Ran {
        for tries in 0.. {
            let (mut command, started) = (env.ratchet_command(args), Instant::now());
            let at_a_point = self.random.bool();
            if at_a_point && tries < KILLS_IN_A_ROW {
                command.env("RATCHET_CRASH_AT", format!(":{}", self.random.u32(1..=8)));
            }
            let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            if !at_a_point && tries < KILLS_IN_A_ROW {
                std::thread::sleep(self.whole_run.mul_f64(self.random.f64()));
                child.kill().unwrap();
            }
            let ran = Ran::from(child.wait_with_output().unwrap());
            if ran.code.is_some() {
                self.whole_run = started.elapsed();
                return ran;
            }
            self.kills += 1;
        }
        unreachable!("the last try is not killed")
    }
}

#[test]
fn work_lands_each_task_exactly_once() {
    rounds("work", |killer, seed| {
        let project = untidy_project("");
        let jobs = killer.random.u8(1..=3).to_string();
        killer.run_to_the_end(&project, &["work", "-j", &jobs]).expect(0);
        assert_each_landed_once(&project, seed);
    });
}

#[test]
fn learn_loses_no_lesson_and_writes_none_twice() {
    let model = ModelServer::answering(|request| match request.text() {
        text if !text.contains("CAUSE") => Step::text("green"),
        text if text.contains("snow") => {
            Step::text("CAUSE: Winter scenes confuse it\nFIX: Remember that fresh snow reflects all light")
        }
        _ => Step::text("CAUSE: Minerals are unfamiliar\nFIX: Picture a lump of carbon before answering"),
    });
    let lessons = |killer: Option<&mut Killer>, seed: &str| {
        let env = crate::env();
        env.write("suite.csv", SUITE);
        env.write(
            "ratchet.toml",
            format!(
                "[learn]\nsuite = 'suite.csv'\nmodel = 'main'\nheld_out_percent = 0\n{}",
                model.settings("main")
            ),
        );
        let args = ["learn", "--cycles", "1", "--json"];
        let ran = killer.map_or_else(|| env.ratchet(&args), |killer| killer.run_to_the_end(&env, &args));
        assert_eq!(ran.json().as_array().map(Vec::len), Some(1), "{seed}: {ran}");
        assert_nothing_is_left(&env, seed);
        let stored = env.ratchet(&["lessons", "--json"]).expect(0).json();
        let mut all: Vec<_> = stored
            .as_array()
            .unwrap()
            .iter()
            .map(|lesson| format!("{} {}", lesson["fix"], lesson["occurrences"]))
            .collect();
        all.sort();
        all
    };
    let undisturbed = lessons(None, "no kills");
    assert_eq!(undisturbed.len(), 2);
    rounds("learn", |killer, seed| assert_eq!(lessons(Some(killer), seed), undisturbed, "{seed}"));
}

#[test]
fn evolve_applies_once_keeps_its_probation_and_reverts_once() {
    let model = ModelServer::answering(|request| match request.model() {
        "main" => Step::text(fix(
            "Use the right name",
            "    return totl / len(values)",
            "    return total / len(values)",
        )),
        _ => Step::text("APPROVED: yes\nREASON: it is right"),
    });
    rounds("evolve", |killer, seed| {
        let env = crate::env();
        let settings = "[evolve]\nlogs = ['app.log']\nreplay = 'python3 app.py'\nmodel = 'main'\nreviewers = ['second']\n";
        env.write("ratchet.toml", [settings, &model.settings("main"), &model.settings("second")].join("\n"));
        env.write("app.py", APP);
        env.write(".gitignore", "*.log\n");
        env.commit_all("Start");
        crash(&env);
        for (score, result, commits, app) in
            [("8", "applied", "2", APP.replace("totl", "total")), ("3", "reverted", "3", APP.to_owned())]
        {
            (0..8).for_each(|_| drop(env.ratchet(&["score", score]).expect(0)));
            killer.run_to_the_end(&env, &["evolve", "--cycles", "1"]).expect(0);
            let history = env.ratchet(&["evolve", "history", "--json"]).expect(0).json();
            assert_eq!(history[0]["result"], result, "{seed}: {history}");
            assert_eq!(
                (&*env.git(&["rev-list", "--count", "HEAD"]), env.read("app.py")),
                (commits, app),
                "{seed}"
            );
            assert_eq!(env.git(&["status", "--porcelain"]), "", "{seed}");
        }
        assert_nothing_is_left(&env, seed);
    });
}
