//! From a requirements document to a backlog, and at the end back to the document.

mod author;
mod prompts;
mod review;
mod validate;

use std::io::Write;
use std::path::{Path, PathBuf};

use author::Author;
pub use review::{Remaining, accept_proposed, review_remaining};
use serde::{Deserialize, Serialize};

use crate::backlog::{self, Backlog};
use crate::budget::{Meter, Spend};
use crate::host::Cancel;
use crate::redact::redact;
use crate::types::{LoopKind, TaskId};
use crate::{Context, Error, Project, Result, text};

const LARGEST_DOCUMENT: u64 = 1 << 20;
const REMEMBERED: &str = "plan.last";

/// Both paths are from the project's root.
#[derive(Serialize, Deserialize)]
struct Remembered {
    document: PathBuf,
    backlog: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlannedTask {
    pub id: TaskId,
    pub title: String,
    pub depends_on: Vec<TaskId>,
    pub check: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Plan {
    /// From the project's root.
    pub file: PathBuf,
    pub tasks: Vec<PlannedTask>,
    pub spend: Spend,
    /// False when `work.backlog` leaves the file out, so that it has to be named to `ratchet work`.
    #[serde(skip)]
    pub is_read: bool,
}

/// Has the agent write a backlog for `document` into `output`, a new file; by default [`usual_file`].
/// `on_refusal` hears why each draft that is sent back was refused.
pub fn plan(
    project: &Project,
    document: &Path,
    output: Option<&Path>,
    on_refusal: impl Fn(&str),
    cancel: &Cancel,
) -> Result<Plan> {
    let document = project.host.cwd.join(document);
    let requirements = read_document(&document)?;
    let output =
        output.map_or_else(|| project.root.join(usual_file(project)), |path| project.host.cwd.join(path));
    let file = from_root(project, &output);
    let unusable = |why| {
        Error::invalid(format!("{} {why}", file.display()))
            .with_hint("name a new Markdown file with `--output`")
    };
    if output.symlink_metadata().is_ok() {
        return Err(unusable("exists, and ratchet overwrites nothing"));
    }
    let folder = output
        .parent()
        .filter(|folder| folder.is_dir())
        .ok_or_else(|| unusable("is in no existing folder"))?;
    if !is_markdown(&output) {
        return Err(unusable("does not end in .md"));
    }

    let meter = Meter::new(project, LoopKind::Work, format!("plan-{}", uuid::Uuid::new_v4()));
    // It cannot be read while `work.backlog` names the file that is about to be made.
    let present = Backlog::load(project).unwrap_or_default();
    let name = Path::new(output.file_name().unwrap_or_default());
    let (markdown, backlog) = Author::new(project, cancel)?.draft(
        &prompts::plan(name, &requirements),
        name,
        &meter,
        |draft| Ok((draft.to_owned(), validate::validate(project, &present, name, draft, cancel)?)),
        on_refusal,
    )?;

    let create = || std::fs::File::create_new(&output)?.write_all(markdown.as_bytes());
    create().context(|| format!("cannot write {}", output.display()))?;
    let top = project.require_git()?.top.as_path();
    let real = folder.canonicalize().context(|| format!("cannot find {}", folder.display()))?.join(name);
    let from_top = real.strip_prefix(top).unwrap_or(&real);
    backlog::confirm(project, from_top)?;
    let is_read = backlog::files(project)?.iter().any(|read| read == from_top);
    let remembered = Remembered { document: from_root(project, &document), backlog: file.clone() };
    project.store.write(|tx| tx.set_state(REMEMBERED, &remembered))?;
    Ok(Plan { file, tasks: tasks_of(&backlog), spend: meter.spent()?, is_read })
}

/// The first Markdown file in `work.backlog`, or else TODO.md.
fn usual_file(project: &Project) -> PathBuf {
    project
        .settings
        .work
        .backlog
        .iter()
        .find(|file| is_markdown(file))
        .map_or("TODO.md".into(), PathBuf::clone)
}

fn is_markdown(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}

fn from_root(project: &Project, path: &Path) -> PathBuf {
    path.strip_prefix(&project.root).unwrap_or(path).to_owned()
}

fn read_document(path: &Path) -> Result<String> {
    let text = text::read_text(path, LARGEST_DOCUMENT)?;
    let fault = match &text {
        text if text.trim().is_empty() => "is empty",
        text if text.contains('\0') || text.starts_with("%PDF") => "is not plain text",
        text => return Ok(redact(&text.replace("\r\n", "\n")).into_owned()),
    };
    Err(Error::invalid(format!("{} {fault}", path.display()))
        .with_hint("describe what is to be built, as Markdown or plain text"))
}

fn tasks_of(backlog: &Backlog) -> Vec<PlannedTask> {
    let leaves = backlog.tasks.iter().enumerate().filter(|(_, task)| !task.is_parent);
    let planned = leaves.map(|(position, task)| PlannedTask {
        id: task.id.clone(),
        title: task.title.to_string(),
        depends_on: backlog.depends_on(position),
        check: task.check.clone(),
    });
    planned.collect()
}
