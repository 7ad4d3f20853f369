//! The export of a beads database: one issue on each line.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::{Source, Word, body, priority};
use crate::Result;
use crate::backlog::sheet::{Rigour, Sheet, Spot};
use crate::backlog::{Mark, Place, Priority, Task};

#[derive(Deserialize)]
struct Record {
    #[serde(rename = "_type")]
    kind: Option<String>,
}

#[derive(Deserialize)]
struct Issue {
    id: String,
    title: String,
    description: Option<String>,
    design: Option<String>,
    acceptance_criteria: Option<String>,
    notes: Option<String>,
    status: Option<String>,
    priority: Option<Word>,
    issue_type: Option<String>,
    dependencies: Option<Vec<Dependency>>,
}

#[derive(Deserialize)]
struct Dependency {
    depends_on_id: String,
    #[serde(rename = "type")]
    kind: String,
}

pub(in crate::backlog) fn read(path: &Path, text: &str) -> Result<Sheet> {
    let mut sheet = Sheet::new(Place::Beads(path.to_owned()));
    let mut source = Source::new(&path.display(), text);
    let (mut epics, mut children) = (FxHashMap::default(), Vec::new());
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        if line.contains("\"_type\"")
            && source.parse::<Record>(line)?.kind.is_some_and(|kind| kind != "issue")
        {
            continue;
        }
        let issue: Issue = source.parse(line)?;
        let status = issue.status.as_deref().unwrap_or("open");
        if status == "tombstone" {
            continue;
        }
        let index = sheet.tasks.len() as u32;
        if issue.issue_type.as_deref() == Some("epic") {
            epics.insert(issue.id.clone(), index);
        }
        let number = source.line(line);
        let mut task = Task::new(&sheet.place, number, issue.id, issue.title, Mark::from_status(status));
        task.body = body([
            ("", issue.description),
            ("Design: ", issue.design),
            ("Acceptance criteria:\n", issue.acceptance_criteria),
            ("Notes: ", issue.notes),
        ]);
        task.priority = priority(issue.priority.as_ref()).unwrap_or(Priority::HIGHEST);
        task.optional = status == "deferred";
        if task.mark == Mark::Unknown {
            sheet.warn(number, format_args!("the status `{status}` is unknown, and is not done"));
        }
        sheet.push(task, Spot::ELSEWHERE)?;
        for Dependency { depends_on_id, kind } in issue.dependencies.into_iter().flatten() {
            match kind.as_str() {
                "parent-child" => children.push((index, depends_on_id)),
                "blocks" | "conditional-blocks" | "waits-for" => {
                    sheet.link(index, depends_on_id, Rigour::MayDangle)
                }
                _ => {}
            }
        }
    }
    let positions: FxHashMap<String, u32> = match children.is_empty() {
        true => FxHashMap::default(),
        false => sheet.tasks.iter().map(|task| task.id.to_string()).zip(0..).collect(),
    };
    for (child, parent) in children {
        // An epic is only the sum of its children; any other parent has work of its own, which comes last.
        if let Some(&epic) = epics.get(&parent) {
            sheet.tasks[child as usize].parent = Some(epic);
        } else if let Some(&parent) = positions.get(&parent) {
            sheet.link(parent, sheet.tasks[child as usize].id.to_string(), Rigour::MayDangle);
        }
    }
    sheet.settle_families()?;
    Ok(sheet)
}
