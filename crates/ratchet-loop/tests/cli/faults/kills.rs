//! Kills ratchet at each crash point in turn and at random moments, and starts it again until it is done.
//! `RATCHET_KILLS` says how many random kills each scenario gets at least, and `RATCHET_SEED` where they fall.

use std::process::Stdio;
use std::time::{Duration, Instant};

use ratchet_testkit::{Ran, TestEnv};

use super::scenarios::{ALL, Hazard, for_each};

/// After this many kills a command is left to finish, so that a round ends.
const KILLS_IN_A_ROW: u32 = 6;

struct KillAt {
    nth_point: u32,
    was_reached: bool,
}

impl Hazard for KillAt {
    fn run(&mut self, env: &TestEnv, args: &[&str]) -> Ran {
        let mut command = env.ratchet_command(args);
        let ran =
            Ran::from(command.env("RATCHET_CRASH_AT", format!(":{}", self.nth_point)).output().unwrap());
        self.was_reached |= ran.code.is_none();
        if ran.code.is_none() { env.ratchet(args) } else { ran }
    }
}

#[test]
fn at_every_crash_point() {
    for_each(&ALL, |scenario| {
        let points = (1..).take_while(|&nth_point| {
            println!("point {nth_point}");
            fastrand::seed(nth_point.into());
            let mut kill = KillAt { nth_point, was_reached: false };
            scenario(&mut kill);
            kill.was_reached
        });
        assert!(points.count() >= 3, "the crash points were not reached");
    });
}

struct RandomKills {
    kills: u32,
    /// How long the last command took that was left to finish.
    whole_run: Duration,
}

impl Hazard for RandomKills {
    fn run(&mut self, env: &TestEnv, args: &[&str]) -> Ran {
        for tries in 0.. {
            let (mut command, started) = (env.ratchet_command(args), Instant::now());
            let at_a_point = fastrand::bool();
            if at_a_point && tries < KILLS_IN_A_ROW {
                command.env("RATCHET_CRASH_AT", format!(":{}", fastrand::u32(1..=8)));
            }
            let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            if !at_a_point && tries < KILLS_IN_A_ROW {
                std::thread::sleep(self.whole_run.mul_f64(fastrand::f64()));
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
fn at_random() {
    for_each(&ALL, |scenario| {
        let setting = |name, otherwise| std::env::var(name).map_or(otherwise, |text| text.parse().unwrap());
        let mut killer = RandomKills { kills: 0, whole_run: Duration::from_millis(300) };
        let mut seed = setting("RATCHET_SEED", 0);
        while killer.kills < setting("RATCHET_KILLS", 5) {
            println!("RATCHET_SEED={seed}");
            fastrand::seed(seed.into());
            scenario(&mut killer);
            seed += 1;
        }
        println!("survived {} kills", killer.kills);
    });
}
