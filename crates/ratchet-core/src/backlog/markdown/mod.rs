//! One reader for checkboxes in Markdown, of every dialect.

mod body;
mod captions;
mod dialect;
mod field;
mod ids;
mod obsidian;
mod order;
mod scan;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use dialect::Dialect;
use field::Field;
use rustc_hash::FxHashMap;
pub use scan::starts_task;
pub(super) use scan::{line_end, lines};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::sheet::{Naming, Rigour, Sheet, Spot, fault};
use super::{Mark, Place, Task, Title};
use crate::Result;

pub(super) fn read(path: &Path, text: &str) -> Result<Sheet> {
    let place = Place::File(path.to_owned());
    let source = Arc::new(text.to_owned());
    let mut outline = scan::scan(&place, &source)?;
    let dialect = Dialect::of(path, &outline);
    let sections = dialect.sections(&outline.headings);
    let mut sheet = Sheet::new(place.clone());
    sheet.tasks.reserve(outline.items.len());
    sheet.spots.reserve(outline.items.len());
    if outline.items.iter().find(|item| matches!(item.mark, 'x' | 'X')).is_some_and(|item| item.mark == 'X') {
        sheet.ticked = "X";
    }
    for (line, why) in &outline.passed_over {
        sheet.warn(*line, why);
    }

    let rigour = if dialect == Dialect::Obsidian { Rigour::Loose } else { Rigour::MayDangle };
    let file_seed = xxh3_64(path.as_os_str().as_bytes());
    let mut seeds = FxHashMap::default();
    let mut task_of_item: Vec<Option<u32>> = Vec::with_capacity(outline.items.len());
    let is_ordered = matches!(dialect, Dialect::SpecKit | Dialect::Kiro | Dialect::OpenSpec);
    let mut parallel_in_phase = Vec::new();
    for item in &mut outline.items {
        let Some(mark) = dialect.mark(item) else {
            task_of_item.push(None);
            continue;
        };
        let (label, section) = (dialect.label(item.text), sections[item.headings as usize]);
        let parent = item.parent.and_then(|parent| task_of_item[parent as usize]);
        let above = parent.map(|parent| &sheet.tasks[parent as usize]);
        let seed = above.map_or(file_seed, |above| {
            *seeds.entry(parent).or_insert_with(|| xxh3_64_with_seed(above.title.as_bytes(), file_seed))
        });
        if parent.is_some() && Field::of(item.text).is_some_and(is_boxed_field) {
            return Err(fault(&place, item.line, "this field has a box, which would make it a subtask")
                .with_hint("take the `[ ]` out"));
        }
        let (id, naming) = match label.id {
            Some(id) => (id.into(), Naming::Native),
            None => (ids::derived(label.title, seed), Naming::Derived),
        };
        let mut task = Task::new(&sheet.place, item.line, id, Title::within(&source, label.title), mark);
        (task.parent, task.caption) = (parent, item.caption.take());
        task.priority = label
            .priority
            .or(above.map(|above| above.priority))
            .or(section.priority)
            .unwrap_or(task.priority);
        task.test_first |= section.test_first;
        task.optional = section.optional
            || item.starred
            || is_struck_through(label.title)
            || (item.mark, dialect) == ('~', Dialect::OpenSpec);
        if mark == Mark::Unknown {
            sheet.warn(item.line, format_args!("the mark [{}] is unknown, and is not done", item.mark));
        }
        let mark = item.mark_at..item.mark_at + item.mark.len_utf8() as u32;
        let index = sheet.push(task, Spot { naming, mark, whole: item.whole.clone() })?;
        label.after.into_iter().for_each(|target| sheet.link(index, target, rigour));
        task_of_item.push(Some(index));
        if is_ordered {
            parallel_in_phase.push(label.parallel.then_some(section.phase));
        }
    }

    outline.body.sort_by_key(|line| line.item);
    for lines in outline.body.chunk_by(|a, b| a.item == b.item) {
        if let Some(task) = task_of_item[lines[0].item as usize] {
            body::read(&mut sheet, task, lines)?;
        }
    }
    ids::part_repeats(&mut sheet);
    sheet.settle_families()?;
    if is_ordered {
        let waves = order::waves(&sheet, &outline)?;
        order::arrange(&mut sheet, &parallel_in_phase, &waves);
    }
    Ok(sheet)
}

fn is_struck_through(title: &str) -> bool {
    title.strip_prefix("~~").and_then(|rest| rest.split_once("~~")).is_some_and(|(_, after)| {
        // "~~Old~~ New" is a correction; "~~Old~~ (dropped)" is a remark.
        let after = after.trim_start();
        !after.starts_with(|c: char| c.is_alphanumeric() || "`→".contains(c))
            && !["->", "=>"].iter().any(|arrow| after.starts_with(arrow))
    })
}

/// Editors start each new line of a checklist with a box.
fn is_boxed_field(field: Field<'_>) -> bool {
    field.is_unmistakable() && !field.value.is_empty()
}
