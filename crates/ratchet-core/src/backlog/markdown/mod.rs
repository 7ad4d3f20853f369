//! One reader for checkboxes in Markdown, of every dialect.

mod dialect;
mod obsidian;
mod order;
mod scan;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dialect::Dialect;
use rustc_hash::FxHashMap;
pub(super) use scan::lines;
use scan::{BodyLine, after_bullet};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::sheet::{Naming, Rigour, Sheet, Spot, fault};
use super::wording::opens;
use super::{Mark, Place, Task, all_checks};
use crate::Result;
use crate::types::TaskId;

const LONGEST_ID: usize = 100;

pub(super) fn read(path: &Path, text: &str) -> Result<Sheet> {
    let place = Place::File(path.to_owned());
    let outline = scan::scan(&place, text)?;
    let dialect = Dialect::of(path, &outline);
    let sections = dialect.sections(&outline.headings);
    let mut sheet = Sheet::new(place.clone());
    sheet.tasks.reserve(outline.items.len());
    if outline.items.iter().find(|item| matches!(item.mark, 'x' | 'X')).is_some_and(|item| item.mark == 'X') {
        sheet.ticked = "X";
    }
    for (line, why) in &outline.passed_over {
        sheet.warn(*line, why);
    }

    let rigour = if dialect == Dialect::Obsidian { Rigour::Loose } else { Rigour::MayDangle };
    let file_seed = xxh3_64(path.as_os_str().as_bytes());
    let mut task_of_item: Vec<Option<u32>> = Vec::with_capacity(outline.items.len());
    let mut parallel_in_phase = Vec::new();
    for item in &outline.items {
        let Some(mark) = dialect.mark(item) else {
            task_of_item.push(None);
            continue;
        };
        let (label, section) = (dialect.label(item.text), sections[item.headings as usize]);
        let parent = item.parent.and_then(|parent| task_of_item[parent as usize]);
        let above = parent.map(|parent| &sheet.tasks[parent as usize]);
        let seed = above.map_or(file_seed, |above| xxh3_64_with_seed(above.title.as_bytes(), file_seed));
        let (id, naming) = match label.id {
            Some(id) => (id.to_owned(), Naming::Native),
            None => (derived_id(label.title, seed), Naming::Derived),
        };
        let mut task = Task::new(&sheet.place, item.line, id, label.title.to_owned(), mark);
        task.parent = parent;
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
        let index = sheet.push(task, Spot { naming, mark, whole: item.whole.clone() });
        label.after.into_iter().for_each(|target| sheet.link(index, target, rigour));
        task_of_item.push(Some(index));
        parallel_in_phase.push(label.parallel.then_some(section.phase));
    }

    let mut body: Vec<&BodyLine<'_>> = outline.body.iter().collect();
    body.sort_by_key(|line| line.item);
    for lines in body.chunk_by(|a, b| a.item == b.item) {
        if let Some(task) = task_of_item[lines[0].item as usize] {
            read_body(&mut sheet, task, lines)?;
        }
    }
    number_repeats(&mut sheet);
    sheet.settle_families()?;
    if matches!(dialect, Dialect::SpecKit | Dialect::Kiro | Dialect::OpenSpec) {
        let waves = order::waves(&sheet, &outline)?;
        order::arrange(&mut sheet, &parallel_in_phase, &waves);
    }
    Ok(sheet)
}

/// Six characters that depend on the file, the parent and the title, and not on the line.
fn derived_id(title: &str, seed: u64) -> String {
    const LETTERS: &[u8; 32] = b"abcdefghjkmnpqrstvwxyz0123456789";
    let hash = xxh3_64_with_seed(title.as_bytes(), seed);
    // It starts with a letter, so that nothing takes it for a number.
    let first = (hash >> 32) % 22;
    let places = std::iter::once(first).chain((0..5).map(|place| (hash >> (5 * place)) & 31));
    places.map(|place| char::from(LETTERS[place as usize])).collect()
}

fn is_struck_through(title: &str) -> bool {
    title.strip_prefix("~~").and_then(|rest| rest.split_once("~~")).is_some_and(|(_, after)| {
        // "~~Old~~ New" is a correction; "~~Old~~ (dropped)" is a remark.
        !after.trim_start().starts_with(char::is_alphanumeric)
    })
}

/// Takes `id:`, `check:` and `after:` out of a task's lines; the rest is its body.
fn read_body(sheet: &mut Sheet, index: u32, lines: &[&BodyLine<'_>]) -> Result<()> {
    let indent = |text: &str| text.len() - text.trim_ascii_start().len();
    let margin = lines.iter().filter(|line| !line.text.is_empty()).map(|line| indent(line.text)).min();
    let mut body = String::new();
    let mut previous = lines[0].line;
    for line in lines {
        let bullet = after_bullet(line.text.trim_start()).filter(|_| !line.is_code);
        let is_field = match bullet {
            Some(text) => read_field(sheet, index, line.line, text)?,
            None => {
                let text = line.text.trim_start();
                !line.is_code && text.starts_with("check: `") && read_field(sheet, index, line.line, text)?
            }
        };
        if !is_field {
            if !body.is_empty() {
                body.push_str(if line.line > previous + 1 { "\n\n" } else { "\n" });
            }
            body.push_str(line.text.get(margin.unwrap_or(0)..).unwrap_or(""));
        }
        previous = line.line;
    }
    sheet.tasks[index as usize].body = body;
    Ok(())
}

fn read_field(sheet: &mut Sheet, index: u32, line: u32, text: &str) -> Result<bool> {
    let Some((key, value)) = text.split_once(':') else { return Ok(false) };
    let value = value.trim();
    let code = code_span(value);
    // "Check: the page loads" and "After: a short list" are prose; "Check: `make`" is not.
    let is = |name: &str| key == name || code.is_some() && key.len() == name.len() && opens(key, name);
    let task = &mut sheet.tasks[index as usize];
    let wrong = |message: &str, hint: &str| Err(fault(&sheet.place, line, message).with_hint(hint));
    if is("id") {
        let id = code.unwrap_or(value);
        let spot = &mut sheet.spots[index as usize];
        if id.is_empty()
            || id.len() > LONGEST_ID
            || id.contains(|c: char| c.is_whitespace() || c.is_control() || c == ',')
        {
            return wrong("an id is one word of at most 100 bytes", "write it like `- id: login-page`");
        } else if spot.naming == Naming::Explicit {
            return wrong("this task has an id already", "keep one `id:`");
        }
        (task.id, spot.naming) = (TaskId::new(id), Naming::Explicit);
    } else if is("check") {
        let command = code.unwrap_or(value);
        if command.is_empty() || code.is_none() && value.starts_with('`') {
            return wrong("a check is one command, on one line", "write it like - check: `make test`");
        }
        task.check = all_checks(task.check.as_deref().into_iter().chain([command]));
    } else if key == "after" {
        let targets = value.split([',', ' ', '\t', '`']).filter(|target| !target.is_empty());
        targets.for_each(|target| sheet.link(index, target, Rigour::Strict));
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// The inside of a value that is one code span, perhaps with a remark after it.
fn code_span(value: &str) -> Option<&str> {
    let inside = value.trim_start_matches('`');
    let ticks = &value[..value.len() - inside.len()];
    let (code, remark) = inside.split_once(ticks).filter(|_| !ticks.is_empty())?;
    (!remark.contains('`')).then(|| code.trim())
}

/// Gives the second task with one title or label the id `ID-2`, and so on. Real spec-kit files repeat labels.
fn number_repeats(sheet: &mut Sheet) {
    let mut seen: FxHashMap<&str, u32> = FxHashMap::default();
    seen.reserve(sheet.tasks.len());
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
