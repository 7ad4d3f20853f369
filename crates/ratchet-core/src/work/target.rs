//! Reads the backlog as it stands on the branch that work lands on.

use std::path::Path;

use crate::backlog::{self, Backlog, LARGEST_FILE, Mark};
use crate::git::Repo;
use crate::types::Oid;
use crate::{Project, Result, text};

pub(super) fn read_backlog(project: &Project) -> Result<Backlog> {
    let Some(branch) = project.settings.work.branch.as_deref().filter(|_| project.git.is_some()) else {
        return Backlog::load(project);
    };
    let repo = Repo::open(project)?;
    if repo.target(Some(branch))? == repo.target(None)? {
        return Backlog::load(project);
    }
    match repo.resolve(&format!("refs/heads/{branch}"))? {
        Some(tip) => read_from(project, &repo, &tip),
        None => Backlog::load(project),
    }
}

/// Ticks that landed at `tip` are not in the checkout, and the user's uncommitted edits are not at `tip`.
pub(super) fn read_from(project: &Project, repo: &Repo, tip: &Oid) -> Result<Backlog> {
    let head = repo.head()?;
    Backlog::load_with(project, |path: &Path| {
        let Some(landed) = repo.read(tip, path)? else { return Ok(None) };
        let file = repo.top().join(path);
        let edited =
            if file.exists() { text::read_bytes(&file, LARGEST_FILE)? } else { return Ok(Some(landed)) };
        if repo.read(&head, path)?.is_some_and(|committed| committed == edited) {
            return Ok(Some(landed));
        }
        let landed = Backlog::parse(path, &landed)?;
        let done: rustc_hash::FxHashSet<_> =
            landed.tasks.iter().filter(|task| task.mark == Mark::Done).map(|task| &task.id).collect();
        backlog::tick_all(path, &edited, |task| done.contains(&task.id)).map(Some)
    })
}
