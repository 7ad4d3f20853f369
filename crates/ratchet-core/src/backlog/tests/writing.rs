use proptest::prelude::*;

use super::dialects::{PRD, TASK_MASTER};
use super::*;
use crate::backlog::{LARGEST_FILE, guard, set_mark, tick_all};
use crate::text::rewrite;
use crate::types::TaskId;

fn set(path: &str, text: &str, id: &str, done: bool) -> String {
    String::from_utf8(set_mark(Path::new(path), text.as_bytes(), &TaskId::new(id), done).unwrap()).unwrap()
}

#[test]
fn the_last_required_child_ticks_its_parents() {
    let (path, open) =
        (".kiro/tasks.md", "- [ ] 1. A\n  - [X] 1.1 B\n  - [ ] 1.2 C\n    - [ ] 1.2.1 D\n  - [ ]* 1.3 E\n");
    let done = set(path, open, "1.2.1", true);
    assert_eq!(done, open.replace("[ ] ", "[X] "));
    assert_eq!(set(path, &done, "-kiro:1.2.1", false), open);
    assert_eq!(set(path, &set(path, &done, "1.3", true), "1.3", false), done);
}

#[test]
fn a_tick_in_json_changes_one_value() {
    assert_eq!(set("prd.json", PRD, "US-2", true), PRD.replace(r#"" : false"#, r#"" : true"#));
    let done = set("a.json", &set("a.json", TASK_MASTER, "2.1", true), "2.2", true);
    assert_eq!(done.matches("\"done\"").count(), 4);
    assert_eq!(set("a.json", &set("a.json", &done, "2.1", false), "2.2", false), TASK_MASTER);
}

#[test]
fn ticking_many_at_once_is_as_ticking_each() {
    let outline = "- [ ] 1. A\n  - [-] 1.1 B\n  - [ ] 1.2 C\n    - [ ] 1.2.1 D\n- [ ] 2. E\n  - [ ] 2.1 F\n  - [ ] 2.2 G\n";
    let wanted = ["1.1", "1.2.1", "2.1", "2.2"];
    for (path, text, ids) in
        [(".kiro/tasks.md", outline, &wanted[..3]), ("a.json", TASK_MASTER, &wanted[2..])]
    {
        let at_once = tick_all(Path::new(path), text.as_bytes(), |task| ids.contains(&task.id.as_str()));
        let in_turn = ids.iter().fold(text.to_owned(), |text, id| set(path, &text, id, true));
        assert_eq!(String::from_utf8(at_once.unwrap()).unwrap(), in_turn);
    }
}

#[test]
fn an_edit_made_during_a_write_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    for (name, before, id) in [("TODO.md", "- [ ] Late\n  - id: a\n", "a"), ("prd.json", PRD, "US-1")] {
        let file = folder.path().join(name);
        std::fs::write(&file, before).unwrap();
        let mut edit = Some(before.replace("Late", "Later"));
        rewrite(&file, LARGEST_FILE, |bytes| {
            edit.take().into_iter().for_each(|text| std::fs::write(&file, text).unwrap());
            set_mark(Path::new(name), bytes, &TaskId::new(id), true)
        })
        .unwrap();
        assert_eq!(
            std::fs::read_to_string(&file).unwrap(),
            set(name, before, id, true).replace("Late", "Later")
        );
    }
}

/// A flat backlog as some editor saves it.
fn saved_backlog() -> impl Strategy<Value = Vec<u8>> {
    let select = |options: &'static [&'static str]| prop::sample::select(options);
    let task = (
        select(&["- ", "*\t", "+  ", "12. ", "3) "]),
        select(&[" ", "x"]),
        "[a-cé☃]{1,3}",
        select(&["", " \t", "\n\tbody", "\n\n# Next"]),
    );
    (prop::collection::vec(task, 1..8), select(&["\n", "\r\n", "\r"]), any::<bool>(), 0..4).prop_map(
        |(tasks, line_end, ends_line, encoding)| {
            let lines: Vec<_> = tasks
                .iter()
                .map(|(bullet, mark, title, rest)| format!("{bullet}[{mark}] {title}{rest}"))
                .collect();
            let text = (lines.join("\n") + if ends_line { "\n" } else { "" }).replace('\n', line_end);
            let marked = format!("\u{feff}{text}");
            match encoding {
                0 => text.into_bytes(),
                1 => marked.into_bytes(),
                2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            }
        },
    )
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_tick_changes_one_byte_and_can_be_taken_back(bytes in saved_backlog(), pick: prop::sample::Index) {
        let path = Path::new("TODO.md");
        let mut expected = Backlog::parse(path, &bytes).unwrap().tasks;
        let task = pick.get_mut(&mut expected);
        let (id, done) = (task.id.clone(), task.mark != Mark::Done);
        task.mark = if done { Mark::Done } else { Mark::Open };
        let changed = set_mark(path, &bytes, &id, done).unwrap();
        prop_assert_eq!(changed.len(), bytes.len());
        prop_assert_eq!(changed.iter().zip(&bytes).filter(|(a, b)| a != b).count(), 1);
        prop_assert_eq!(Backlog::parse(path, &changed).unwrap().tasks, expected);
        prop_assert_eq!(&set_mark(path, &changed, &id, done).unwrap(), &changed);
        prop_assert_eq!(&set_mark(path, &changed, &id, !done).unwrap(), &bytes);
        prop_assert_eq!(guard(path, &bytes, &changed), bytes);
    }
}

#[test]
fn a_task_that_is_gone_is_not_taken_for_one_whose_id_ends_alike() {
    let tick = |id| set_mark(Path::new("TODO.md"), b"- [ ] A\n  - id: login\n", &TaskId::new(id), true);
    assert_eq!(*tick("api:login").unwrap_err().kind(), crate::ErrorKind::NotFound);
    assert!(tick("TODO:login").is_ok());
}
