//! Ralph's `prd.json`.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Source, Word, body, priority};
use crate::Result;
use crate::backlog::sheet::{Rigour, Sheet};
use crate::backlog::{Mark, Priority, Task};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Story<'a> {
    id: Word,
    title: String,
    description: Option<String>,
    #[serde(alias = "acceptance_criteria")]
    acceptance_criteria: Option<Vec<String>>,
    notes: Option<String>,
    check: Option<String>,
    priority: Option<Word>,
    depends_on: Option<Vec<Word>>,
    /// Other names for `dependsOn`, under which people also list what is no story.
    #[serde(alias = "depends_on", alias = "blockedBy", alias = "after")]
    dependencies: Option<Vec<Word>>,
    #[serde(borrow)]
    passes: &'a RawValue,
}

pub(super) fn read<'a>(sheet: &mut Sheet, source: &mut Source<'a>, stories: &'a RawValue) -> Result<()> {
    (sheet.ticked, sheet.unticked) = ("true", "false");
    for raw in source.parse::<Vec<&RawValue>>(stories.get())? {
        let story: Story<'_> = source.parse(raw.get())?;
        let mark = if source.parse(story.passes.get())? { Mark::Done } else { Mark::Open };
        let mut task = Task::new(&sheet.place, source.line(raw.get()), story.id.0, story.title, mark);
        let criteria =
            story.acceptance_criteria.map(|all| all.iter().map(|one| format!("- {one}\n")).collect());
        task.body =
            body([("", story.description), ("Acceptance criteria:\n", criteria), ("Notes: ", story.notes)]);
        task.check = story.check.filter(|check| !check.trim().is_empty());
        task.priority = priority(story.priority.as_ref()).unwrap_or(Priority(u32::MAX));
        let index = sheet.push(task, source.spot(raw, story.passes))?;
        for (targets, rigour) in [(story.depends_on, Rigour::Strict), (story.dependencies, Rigour::MayDangle)]
        {
            targets.into_iter().flatten().for_each(|target| sheet.link(index, target.0, rigour));
        }
    }
    Ok(())
}
