//! Finds the backlog files. It starts no process, but to look for unconfirmed ones.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use utoipa::ToSchema;

use super::document::Document;
use super::{LARGEST_FILE, Place, Task};
use crate::git::Repo;
use crate::store::state;
use crate::text::read_bytes;
use crate::{Project, Result};

const CONFIRMED: &str = "backlog.confirmed";

/// In any letter case.
const USUAL_NAMES: [&str; 9] = [
    "todo.md",
    "todos.md",
    "todo",
    "tasks.md",
    "backlog.md",
    "fix_plan.md",
    "@fix_plan.md",
    "implementation_plan.md",
    "prd.json",
];
const USUAL_FOLDERS: [&str; 6] = ["", "docs", "tasks", ".ralph", "ralph", "scripts/ralph"];
const TOOL_FILES: [&str; 2] = [".taskmaster/tasks/tasks.json", ".beads/issues.jsonl"];
/// Each holds one folder per spec, with a `tasks.md`.
const SPEC_FOLDERS: [&str; 3] = ["specs", ".kiro/specs", "openspec/changes"];
const BESIDE_A_SPEC: [&str; 6] =
    ["spec.md", "requirements.md", "proposal.md", "plan.md", "design.md", "data-model.md"];
/// Boxes under these are somebody else's, or a form to fill in.
const NEVER_BACKLOGS: [&str; 14] = [
    ".github",
    ".gitlab",
    ".specify",
    ".claude",
    ".agents",
    "node_modules",
    "vendor",
    "vendored",
    "third_party",
    "third-party",
    "archive",
    "archives",
    "archived",
    "checklists",
];

/// A tracked file with open boxes, which is worked only once it is named or confirmed.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Unconfirmed {
    /// From the top of the working tree.
    #[schema(value_type = String)]
    pub path: PathBuf,
    pub open: usize,
}

pub(super) fn top(project: &Project) -> &Path {
    project.git.as_ref().map_or(&project.root, |git| &git.top)
}

/// The files named in the settings, or else the usual and the confirmed ones, each once.
pub fn files(project: &Project) -> Result<Vec<PathBuf>> {
    let (root, top) = (&project.root, top(project));
    let mut found: Vec<PathBuf> = project.settings.work.backlog.iter().map(|file| root.join(file)).collect();
    if found.is_empty() {
        for folder in USUAL_FOLDERS {
            found.extend(children(&root.join(folder), |name| {
                USUAL_NAMES.iter().any(|usual| name.eq_ignore_ascii_case(usual))
            }));
        }
        found.retain(|file| {
            file.extension().is_some_and(|end| end.eq_ignore_ascii_case("md")) || looks_like_backlog(file)
        });
        found.extend(TOOL_FILES.map(|file| root.join(file)));
        found.extend(specs(project));
        let confirmed: Vec<PathBuf> = project.store.state(CONFIRMED)?.unwrap_or_default();
        found.extend(confirmed.iter().map(|file| top.join(file)));
        found.retain(|file| file.is_file());
    }
    let real_top = top.canonicalize().unwrap_or_else(|_| top.to_owned());
    let mut seen = BTreeSet::new();
    let resolved = found.into_iter().map(|file| {
        // A link is followed, since a tick must change the file that git tracks.
        let file = file.canonicalize().unwrap_or(file);
        file.strip_prefix(&real_top).map(Path::to_owned).unwrap_or(file)
    });
    Ok(resolved.filter(|file| seen.insert(file.clone())).collect())
}

/// `prd.json` is also what people call their production settings, and `todo` a program.
fn looks_like_backlog(file: &Path) -> bool {
    use std::io::Read;
    let mut start = Vec::new();
    let read = fs::File::open(file).and_then(|file| file.take(64 << 10).read_to_end(&mut start));
    if file.extension().is_none() {
        return String::from_utf8_lossy(&start).lines().any(super::starts_task);
    }
    // One that cannot be read, or is half written, must be reported and not passed over.
    read.is_err()
        || memchr::memmem::find(&start, b"userStories").is_some()
        || serde_json::from_slice::<serde::de::IgnoredAny>(&start).is_err()
}

pub(super) fn children(folder: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().to_str().is_some_and(&wanted))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// The task list of the spec that the branch is named after, or else those of all specs.
fn specs(project: &Project) -> Vec<PathBuf> {
    let folders =
        SPEC_FOLDERS.iter().flat_map(|folder| children(&project.root.join(folder), |name| name != "archive"));
    let all: Vec<PathBuf> = folders.map(|spec| spec.join("tasks.md")).filter(|file| file.is_file()).collect();
    if all.len() < 2 {
        return all;
    }
    let head = project.git.as_ref().and_then(|git| fs::read_to_string(git.git_dir.join("HEAD")).ok());
    let branches =
        [project.settings.work.branch.as_deref(), project.host.var("SPECIFY_FEATURE"), head.as_deref()];
    let name = |file: &Path| {
        file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
    };
    // spec-kit lets several branches, `004-fix` and `004-more`, share the spec with their number. A year or
    // a day that several specs begin with is no such number, and nor is the issue in `4-fix`.
    let number = |name: &str| Some(name.split_once('-')?.0.to_owned()).filter(|it| it.parse::<u32>().is_ok());
    for branch in branches.into_iter().flatten().filter_map(|branch| branch.trim().rsplit('/').next()) {
        let same_name = all.iter().find(|file| name(file) == branch);
        let same_number = || {
            let wanted = number(branch);
            let mut numbered = all.iter().filter(|file| wanted.is_some() && number(&name(file)) == wanted);
            numbered.next().filter(|_| numbered.next().is_none())
        };
        if let Some(file) = same_name.or_else(same_number) {
            return vec![file.clone()];
        }
    }
    all
}

/// The spec and plan beside a task's file, from the project's root.
pub fn context_files(project: &Project, task: &Task) -> Vec<PathBuf> {
    let Place::File(file) = &*task.place else { return Vec::new() };
    let file = top(project).join(file);
    let beside = BESIDE_A_SPEC.iter().map(|name| file.with_file_name(name)).filter(|path| path.is_file());
    beside.map(|path| path.strip_prefix(&project.root).map(Path::to_owned).unwrap_or(path)).collect()
}

/// Tracked Markdown files with open boxes that are not part of the backlog. None when files are named.
pub fn unconfirmed(project: &Project) -> Result<Vec<Unconfirmed>> {
    if project.git.is_none() || !project.settings.work.backlog.is_empty() {
        return Ok(Vec::new());
    }
    let repo = Repo::open(project)?;
    let Some(head) = repo.resolve("HEAD")? else { return Ok(Vec::new()) };
    let is_markdown = |path: &PathBuf| {
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md") || end == "markdown")
    };
    let tracked =
        repo.files(&head)?.into_iter().filter(|path| path.starts_with(project.prefix())).filter(is_markdown);
    let worked = files(project)?;
    let is_foreign = |path: &Path| {
        let inside = path.strip_prefix(project.prefix()).unwrap_or(path).to_string_lossy().to_lowercase();
        inside.contains("template") || inside.split('/').any(|part| NEVER_BACKLOGS.contains(&part))
    };
    let with_open_boxes = |path: PathBuf| {
        let bytes = read_bytes(&top(project).join(&path), LARGEST_FILE).ok()?;
        let document =
            Document::decode(&path, &bytes).ok().filter(|document| document.text.contains("[ ]"))?;
        let open = document.read().ok()?.tasks.iter().filter(|task| task.mark.is_open()).count();
        (open > 0).then_some(Unconfirmed { path: path.clone(), open })
    };
    Ok(tracked
        .filter(|path| !worked.contains(path) && !is_foreign(path))
        .filter_map(with_open_boxes)
        .collect())
}

/// Makes an [`Unconfirmed`] file part of the backlog from now on.
pub fn confirm(project: &Project, path: &Path) -> Result<()> {
    project.store.write(|tx| {
        let mut confirmed: BTreeSet<PathBuf> = state(tx, CONFIRMED)?.unwrap_or_default();
        confirmed.insert(path.to_owned());
        tx.set_state(CONFIRMED, &confirmed)
    })
}
