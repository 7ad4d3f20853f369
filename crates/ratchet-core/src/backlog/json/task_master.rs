//! Task Master's `tasks.json`, with or without tags.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Source, Word, body, priority};
use crate::Result;
use crate::backlog::sheet::{DEEPEST, Rigour, Sheet, too_deep};
use crate::backlog::{Mark, Priority, Task};

/// The tag whose ids need no prefix.
const MAIN_TAG: &str = "master";

#[derive(Deserialize)]
struct Tagged<'a> {
    #[serde(borrow)]
    tasks: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    id: Word,
    title: String,
    description: Option<String>,
    details: Option<String>,
    test_strategy: Option<String>,
    priority: Option<Word>,
    dependencies: Option<Vec<Word>>,
    #[serde(borrow)]
    status: &'a RawValue,
    #[serde(borrow)]
    subtasks: Option<Vec<&'a RawValue>>,
}

/// Reads every tag's list, and says whether there was one. Ids outside `master` are `TAG/ID`.
pub(super) fn read<'a>(
    sheet: &mut Sheet,
    source: &mut Source<'a>,
    top: &[(String, &'a RawValue)],
) -> Result<bool> {
    (sheet.ticked, sheet.unticked) = ("\"done\"", "\"pending\"");
    sheet.parents_need_closing = true;
    let mut found = false;
    for (key, value) in top {
        let (list, is_main) = if value.get().starts_with('{') {
            (source.parse::<Tagged<'_>>(value.get())?.tasks, key == MAIN_TAG)
        } else {
            ((key == "tasks").then_some(*value), true)
        };
        let Some(list) = list else { continue };
        found = true;
        let tag = if is_main { String::new() } else { format!("{key}/") };
        for raw in source.parse::<Vec<&RawValue>>(list.get())? {
            read_item(sheet, source, raw, &tag, None)?;
        }
    }
    Ok(found)
}

fn read_item<'a>(
    sheet: &mut Sheet,
    source: &mut Source<'a>,
    raw: &'a RawValue,
    tag: &str,
    parent: Option<u32>,
) -> Result<()> {
    let item: Item<'_> = source.parse(raw.get())?;
    let above = parent.map(|parent| &sheet.tasks[parent as usize]);
    // In a subtask, a bare number means a sibling.
    let prefix = above.map_or_else(|| tag.to_owned(), |above| format!("{}.", above.id));
    let full_id = |id: &Word| format!("{}{}", if id.0.contains('.') { tag } else { &prefix }, id.0);
    let status: String = source.parse(item.status.get())?;
    let line = source.line(raw.get());
    let mut task = Task::new(&sheet.place, line, full_id(&item.id), item.title, Mark::from_status(&status));
    task.body = body([("", item.description), ("", item.details), ("How to test it: ", item.test_strategy)]);
    task.priority =
        priority(item.priority.as_ref()).or(above.map(|above| above.priority)).unwrap_or(Priority::MEDIUM);
    // Task Master never offers a subtask of a task that is closed.
    task.optional =
        status == "deferred" || task.mark.is_open() && above.is_some_and(|above| above.mark == Mark::Done);
    task.parent = parent;
    if task.mark == Mark::Unknown {
        sheet.warn(line, format_args!("the status `{status}` is unknown, and is not done"));
    }
    let index = sheet.push(task, source.spot(raw, item.status))?;
    if sheet.ancestors(index as usize).count() >= DEEPEST {
        return Err(too_deep(&sheet.place, line));
    }
    // Task Master's own files often name a task that was removed.
    item.dependencies
        .iter()
        .flatten()
        .for_each(|target| sheet.link(index, full_id(target), Rigour::MayDangle));
    item.subtasks
        .into_iter()
        .flatten()
        .try_for_each(|subtask| read_item(sheet, source, subtask, tag, Some(index)))
}
