//! A disk that really fills up and a clock that really jumps, both set up by `.ci/real/faults`.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use ratchet_core::host::Cancel;
use ratchet_testkit::{Ran, TestEnv};

use super::scenarios::{ALL, Hazard, for_each};

struct FullDisk {
    room: u64,
    has_filled: bool,
}

impl Hazard for FullDisk {
    fn run(&mut self, env: &TestEnv, args: &[&str]) -> Ran {
        let filler = env.scratch().join("filler");
        let mut file = File::create(&filler).unwrap();
        while file.write_all(&[0; 1 << 16]).is_ok() {}
        file.set_len(file.metadata().unwrap().len() - self.room).unwrap();
        let cramped = env.ratchet(args);
        drop(file);
        fs::remove_file(filler).unwrap();
        println!("with {} bytes free: {cramped}", self.room);
        if cramped.code != Some(2) {
            return cramped;
        }
        self.has_filled = true;
        env.ratchet(args)
    }
}

#[test]
#[ignore = "needs TMPDIR to be a small file system of its own"]
fn full_disk() {
    let small_disk = std::env::var("RATCHET_SMALL_DISK").ok();
    assert_eq!(small_disk.as_deref().map(Path::new), Some(&*std::env::temp_dir()));
    for_each(&ALL, |scenario| {
        // Each amount of room runs out at another step, until there is enough.
        let stops = (0..).take_while(|&step| {
            fastrand::seed(step);
            let mut disk = FullDisk { room: step * (16 << 10) + step * step * 4096, has_filled: false };
            scenario(&mut disk);
            disk.has_filled
        });
        assert!(stops.count() >= 3, "the disk hardly filled up");
    });
}

/// Through libfaketime, which reads the offset from a file at each look at the clock.
struct JumpingClock;

impl Hazard for JumpingClock {
    fn run(&mut self, env: &TestEnv, args: &[&str]) -> Ran {
        let offset = env.scratch().join("clock-offset");
        let jump = |days: i32| {
            fs::write(offset.with_extension("new"), format!("{days:+}d")).unwrap();
            fs::rename(offset.with_extension("new"), &offset).unwrap();
        };
        let library = std::env::var("RATCHET_FAKETIME").unwrap();
        let faked = |mut command: std::process::Command| {
            command.env("LD_PRELOAD", &library).env("FAKETIME_TIMESTAMP_FILE", &offset);
            let switches = ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"];
            Ran::from(command.envs(switches.map(|name| (name, "1"))).output().unwrap())
        };
        jump(40_000);
        let mut date = env.command("date");
        date.arg("+%Y");
        assert!(faked(date).stdout.starts_with("21"), "the clock is not faked");
        jump(0);

        let (finished, mut random) = (Cancel::default(), fastrand::Rng::with_seed(fastrand::u64(..)));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while finished.sleep(Duration::from_millis(20)).is_ok() {
                    // Further apart than `retention.days`, finished records would rightly be pruned.
                    jump(random.i32(-44..44));
                }
            });
            let _ends_the_jumps = finished.on_drop();
            faked(env.ratchet_command(args))
        })
    }
}

#[test]
#[ignore = "needs libfaketime"]
fn jumping_clock() {
    for seed in 0..3 {
        println!("seed {seed}");
        fastrand::seed(seed);
        for_each(&ALL, |scenario| scenario(&mut JumpingClock));
    }
}
