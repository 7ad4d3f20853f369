//! Compares a finished backlog's work with the requirements document.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::author::Author;
use super::validate::{task_list, validate};
use super::{PlannedTask, REMEMBERED, Remembered, prompts, read_document, tasks_of, usual_file};
use crate::backlog::{self, Backlog};
use crate::budget::Meter;
use crate::git::Repo;
use crate::host::Cancel;
use crate::model::Model;
use crate::store::{Event, Notice};
use crate::types::{LoopKind, Oid};
use crate::{Context, Error, Project, Result, text};

const REVIEWED: &str = "plan.reviewed";
const DRAFT_FILE: &str = "MISSING.md";

/// What the document asks for and the project lacks. The tasks are proposed, and in no backlog yet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Remaining {
    pub document: PathBuf,
    pub proposed: Vec<PlannedTask>,
}

#[derive(Serialize, Deserialize)]
struct Reviewed {
    /// The commit, and a hash of the document.
    of: (Oid, u64),
    markdown: String,
    remaining: Remaining,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum PlanEvent<'a> {
    RequirementsReviewed(&'a Remaining),
}

impl fmt::Display for Remaining {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a review against {} ", self.document.display())?;
        if self.proposed.is_empty() {
            return f.write_str("found nothing missing");
        }
        let titles: Vec<_> = self.proposed.iter().map(|task| text::one_line(&task.title, 80)).collect();
        write!(
            f,
            "proposes {}, which `ratchet plan --accept` adds: {}",
            text::count(titles.len(), "task"),
            titles.join("; ")
        )
    }
}

impl fmt::Display for PlanEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::RequirementsReviewed(remaining) = self;
        remaining.fmt(f)
    }
}

impl Event for PlanEvent<'_> {
    fn source(&self) -> LoopKind {
        LoopKind::Work
    }

    fn notice(&self) -> Option<Notice> {
        let Self::RequirementsReviewed(remaining) = self;
        (!remaining.proposed.is_empty()).then_some(Notice::Waiting)
    }
}

/// Has the agent, afresh, list what is still missing, and journals that. None if there is no document:
/// `work.requirements`, or the last one planned. One commit is reviewed once against one text.
pub fn review_remaining(project: &Project, meter: &Meter, cancel: &Cancel) -> Result<Option<Remaining>> {
    let planned = project.store.state::<Remembered>(REMEMBERED)?.map(|plan| plan.document);
    let planned = planned.filter(|document| project.root.join(document).exists());
    let Some(document) = project.settings.work.requirements.clone().or(planned) else { return Ok(None) };
    // The embedded model never reviews.
    let agent = project.settings.work.agent.as_deref().and_then(|name| Model::resolve(project, name).ok());
    if agent.is_some_and(|model| !model.can_review()) {
        return Ok(None);
    }
    let requirements = read_document(&project.root.join(&document))?;
    let of = (super::author::tip(project, &Repo::open(project)?)?, xxh3_64(requirements.as_bytes()));
    if let Some(earlier) = project.store.state::<Reviewed>(REVIEWED)?.filter(|earlier| earlier.of == of) {
        return Ok(Some(earlier.remaining));
    }
    let name = Path::new(DRAFT_FILE);
    let taken = Backlog::load(project)?;
    let judge = |draft: &str| {
        let says_complete =
            draft.lines().any(|line| line.trim_matches([' ', '*', '`', '.']) == prompts::NOTHING_MISSING);
        let tasks = match task_list(draft) {
            None if says_complete => return Ok((String::new(), Vec::new())),
            tasks => tasks.unwrap_or_default(),
        };
        let proposed = tasks_of(&validate(project, &taken, name, &tasks, cancel)?);
        Ok((tasks, proposed))
    };
    let (markdown, proposed) = Author::new(project, cancel)?
        .draft(&prompts::review(name, &requirements), name, meter, judge, |_| ())
        .context(|| format!("cannot review the work against {}", document.display()))?;
    let reviewed = Reviewed { of, markdown, remaining: Remaining { document, proposed } };
    project.store.write(|tx| {
        tx.set_state(REVIEWED, &reviewed)?;
        tx.emit(&PlanEvent::RequirementsReviewed(&reviewed.remaining))
    })?;
    Ok(Some(reviewed.remaining))
}

/// Appends the last review's tasks to the planned backlog, if that is still read. Returns the file and the tasks.
pub fn accept_proposed(project: &Project) -> Result<(PathBuf, Vec<PlannedTask>)> {
    let backlog = Backlog::load(project)?;
    let is_new = |task: &PlannedTask| backlog.position(task.id.as_str()).is_err();
    let reviewed = project.store.state::<Reviewed>(REVIEWED)?;
    let Some(Reviewed { markdown, remaining, .. }) =
        reviewed.filter(|last| last.remaining.proposed.iter().all(is_new) && !last.markdown.is_empty())
    else {
        return Err(Error::not_found("no task is proposed")
            .with_hint("`ratchet work` looks for missing work once every task is ticked"));
    };
    let named = &project.settings.work.backlog;
    let planned = project.store.state::<Remembered>(REMEMBERED)?.map(|plan| plan.backlog);
    let file = planned
        .filter(|file| named.is_empty() || named.contains(file))
        .unwrap_or_else(|| usual_file(project));
    backlog::append(project, &project.root.join(&file), &format!("## Still missing\n\n{markdown}"))?;
    Ok((file, remaining.proposed))
}
