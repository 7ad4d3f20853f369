//! A disk that really fills up: a small file system in memory, mounted by `.ci/real/faults`.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use super::{assert_each_landed_once, untidy_project};

#[test]
#[ignore = "needs TMPDIR to be a small file system of its own"]
fn a_full_disk_stops_the_run_and_a_restart_finishes_it() {
    assert_eq!(
        std::env::var("RATCHET_SMALL_DISK").ok().as_deref().map(Path::new),
        Some(&*std::env::temp_dir())
    );
    let mut stopped = 0;
    // Each amount of room runs out at another step.
    for room in (0..24).map(|step| step * (72 << 10) + step * step * 4096) {
        let project = untidy_project("");
        project.ratchet(&["status"]).expect(0);
        let filler = project.scratch().join("filler");
        let mut file = File::create(&filler).unwrap();
        while file.write_all(&[0; 1 << 16]).is_ok() {}
        file.set_len(file.metadata().unwrap().len() - room).unwrap();

        let cramped = project.work(&[]);
        drop(file);
        fs::remove_file(filler).unwrap();
        let context = format!("with {room} bytes free: {cramped}");
        assert!(matches!(cramped.code, Some(0 | 2)), "{context}");
        stopped += u32::from(cramped.code == Some(2));
        let resumed = project.work(&[]);
        assert_eq!(resumed.code, Some(0), "{context}\n{resumed}");
        assert_each_landed_once(&project, &context);
    }
    assert!(stopped >= 5, "the disk filled up only {stopped} times");
}
