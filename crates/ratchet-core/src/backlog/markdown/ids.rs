//! Ids for tasks that have none, and for those that share one.

use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::backlog::Task;
use crate::backlog::sheet::{Naming, Sheet};
use crate::types::TaskId;

/// Six characters that depend on the words and the seed, and not on the line.
pub(super) fn derived(words: &str, seed: u64) -> CompactString {
    const LETTERS: &[u8; 32] = b"abcdefghjkmnpqrstvwxyz0123456789";
    let hash = xxh3_64_with_seed(words.as_bytes(), seed);
    // It starts with a letter, so that nothing takes it for a number.
    let places = [(hash >> 32) % 22, hash, hash >> 5, hash >> 10, hash >> 15, hash >> 20];
    CompactString::from_utf8(places.map(|place| LETTERS[(place & 31) as usize])).expect("it is ASCII")
}

pub(super) fn part_repeats(sheet: &mut Sheet) {
    let mut seen = FxHashSet::default();
    seen.reserve(sheet.tasks.len());
    sheet.has_unique_ids = sheet.tasks.iter().all(|task| seen.insert(task.id.as_str()));
    if !sheet.has_unique_ids {
        part_by_caption(sheet);
        number(sheet);
    }
}

/// One title under two headings is two tasks. Told apart by their order alone, one would get the
/// other's tick when a section is added, moved or deleted during the work.
fn part_by_caption(sheet: &mut Sheet) {
    let mut first_captions = FxHashMap::default();
    let differs = |task: &&Task| {
        *first_captions.entry(task.id.clone()).or_insert_with(|| task.caption.clone()) != task.caption
    };
    let shared: FxHashSet<TaskId> = sheet.tasks.iter().filter(differs).map(|task| task.id.clone()).collect();
    for (task, spot) in sheet.tasks.iter_mut().zip(&sheet.spots) {
        if spot.naming == Naming::Derived && shared.contains(&task.id) {
            let trail = task.caption.as_ref().map(|caption| caption.trail()).unwrap_or_default();
            task.id = TaskId::new(derived(&trail, xxh3_64(task.id.as_str().as_bytes())));
        }
    }
}

/// Gives the second task with one title or label the id `ID-2`, and so on. Real spec-kit files repeat labels.
fn number(sheet: &mut Sheet) {
    let mut seen: FxHashMap<&str, u32> = FxHashMap::default();
    let mut repeats = Vec::new();
    for (index, task) in sheet.tasks.iter().enumerate() {
        let count = seen.entry(task.id.as_str()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 && sheet.spots[index].naming != Naming::Explicit {
            repeats.push((index, TaskId::new(format!("{}-{count}", task.id))));
        }
    }
    for (index, id) in repeats {
        let Task { line, id: label, .. } = &sheet.tasks[index];
        if sheet.spots[index].naming == Naming::Native {
            sheet.warn(*line, format!("{label} is used above, so this task is {id}"));
        }
        sheet.tasks[index].id = id;
    }
}
