//! Backlogs from public repositories, each at the path that it has there.

use std::path::{Path, PathBuf};

use ratchet_core::backlog::{self, Backlog, Mark};

use super::{listed, project};
use crate::env;

/// The file; its tasks, done tasks and optional open tasks; and the first rounds of ready tasks, as ids
/// or, where the dialect has none, as lines. These were read off the files by each tool's rules.
const SAMPLES: [(&str, [usize; 3], &str); 13] = [
    (
        "speckit-1.md",
        [28, 0, 0],
        "T001 | T002 | T003 | T004 | T005 | T006 | T007 | T008 T009 T010 T011 T012 T013 T014 T015 T016 | T017 | T018 | T019 | T020 | T021 | T022 T023 | T024 | T025 | T026",
    ),
    ("speckit-2.md", [50, 38, 0], "T039 T040 T041 T042 T043 T044 T045 T046 | T047 | T048 T049 | T050"),
    ("kiro-1.md", [59, 47, 11], "10"),
    ("kiro-3.md", [118, 118, 0], ""),
    ("openspec-1.md", [38, 0, 0], "1.1 | 1.2 | 1.3 | 1.4 | 2.1 | 2.2"),
    ("ralph-fixplan-1.md", [28, 8, 0], "4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23"),
    ("ralph-fixplan-4.md", [19, 0, 0], "4 5 6 7 10 11 12 15 16 17 18 21 22 23 24 27 28 29 30"),
    (
        "obsidian-1.md",
        [17, 0, 0],
        "ya44g5 Is-A-Valid_ID iv0euw rukpy8 27 33 | g7317o 16 i38dxn | rot7gb 23 | mvplec",
    ),
    ("obsidian-3.md", [10, 3, 0], "7 14 16"),
    ("ralph-prd-1.json", [8, 8, 0], ""),
    ("ralph-prd-3.json", [5, 0, 0], "TEST-001 TEST-002 TEST-003 | TEST-004 | TEST-005"),
    (
        "taskmaster-1.json",
        [68, 44, 0],
        "13.3 9.1 10 11 12 | 14.4 9.2 | 9.3 15.1 | 15.2 | 15.3 | 16 | 17 | 18 | 19.1",
    ),
    (
        "beads-1.jsonl",
        [24, 17, 0],
        "media_server-68i media_server-a6e media_server-esj media_server-vod media_server-yrg media_server-cv2 media_server-v9k",
    ),
];

fn samples() -> PathBuf {
    Path::new(&std::env::var("RATCHET_SAMPLES").unwrap()).join("backlogs")
}

fn rounds(backlog: &Backlog, text: &str) -> String {
    let mut done: Vec<bool> = backlog.tasks.iter().map(|task| task.mark == Mark::Done).collect();
    let name = |&at: &usize| match &backlog.tasks[at] {
        task if text.contains(task.id.as_str()) || task.id.as_str().contains('.') => task.id.to_string(),
        task => task.line.to_string(),
    };
    let rounds = std::iter::from_fn(|| {
        let blockers = backlog.blockers(|at| done[at]);
        let is_ready = |&at: &usize| !done[at] && backlog.tasks[at].is_workable() && blockers[at].is_none();
        let mut ready: Vec<usize> = (0..done.len()).filter(is_ready).collect();
        ready.sort_by_key(|&at| backlog.tasks[at].priority);
        ready.iter().for_each(|&at| done[at] = true);
        (!ready.is_empty()).then(|| ready.iter().map(name).collect::<Vec<_>>().join(" "))
    });
    rounds.collect::<Vec<_>>().join(" | ")
}

#[test]
#[ignore = "needs the sample backlogs"]
fn each_reads_as_its_tool_means_it() {
    let index = std::fs::read_to_string(samples().join("SOURCES.tsv")).unwrap();
    assert_eq!(index.lines().count() - 1, SAMPLES.len());
    for (name, counts, order) in SAMPLES {
        let text = std::fs::read_to_string(samples().join(name)).unwrap();
        let usual = index.lines().find(|row| row.starts_with(name)).unwrap().split('\t').nth(2).unwrap();
        for path in [usual, name] {
            let backlog = Backlog::parse(Path::new(path), text.as_bytes()).unwrap();
            let done = backlog.tasks.iter().filter(|task| task.mark == Mark::Done).count();
            let optional = backlog.tasks.iter().filter(|task| task.optional && task.mark.is_open()).count();
            assert_eq!([backlog.tasks.len(), done, optional], counts, "{path}");
            let seen = rounds(&backlog, &text);
            assert!(
                seen == order || !order.is_empty() && seen.starts_with(&format!("{order} | ")),
                "{path}: {seen}"
            );
        }
        let env = env();
        env.write(usual, &text);
        if name.starts_with("obsidian") || usual.starts_with("examples") || usual.starts_with("testing") {
            env.write("ratchet.toml", format!("[work]\nbacklog = [{usual:?}]\n"));
        }
        assert_eq!(listed(&env, "id").len(), counts[0], "{name}");
        assert_eq!(Backlog::load(&project(&env)).unwrap().files, [Path::new(usual)]);
    }
}

#[test]
#[ignore = "needs the sample backlogs"]
fn ticking_any_task_and_unticking_it_gives_the_same_bytes() {
    for (name, ..) in SAMPLES.iter().filter(|(name, ..)| !name.starts_with("beads")) {
        let (env, text) = (env(), std::fs::read_to_string(samples().join(name)).unwrap());
        env.write(name, &text);
        let project = backlog::only_files(project(&env), &[name.into()]);
        let before = Backlog::load(&project).unwrap();
        for (at, task) in before.tasks.iter().enumerate().filter(|(_, task)| !task.is_parent) {
            let done = task.mark != Mark::Done;
            backlog::write_back(&project, &task.reference(), done).unwrap();
            assert_eq!(Backlog::load(&project).unwrap().tasks[at].mark == Mark::Done, done);
            backlog::write_back(&project, &task.reference(), !done).unwrap();
            if done {
                assert!(env.read(name) == text, "{name}: {}", task.id);
            } else {
                // Done tasks go the other way round, which may close a parent that was left open.
                assert_eq!(Backlog::load(&project).unwrap().tasks[at], *task, "{name}");
                env.write(name, &text);
            }
        }
    }
}
