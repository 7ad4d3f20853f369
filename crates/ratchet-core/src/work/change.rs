//! What ratchet itself does to the backlog files in an agent's change.

use std::path::PathBuf;

use super::attempts::{Claim, FollowUp};
use super::shop::Shop;
use crate::backlog::{self, Backlog};
use crate::git::{Edit, Repo};
use crate::landing::Tick;
use crate::types::{Candidate, Oid};
use crate::{ErrorKind, Result};

/// Undoes what the agent did to existing tasks, and keeps the open ones that it added. Those that it
/// wrote into an untracked backlog, which a slot lacks, cannot be committed and are returned.
pub(super) fn guard_backlog(
    shop: &Shop,
    backlog: &Backlog,
    candidate: &Candidate,
) -> Result<(Candidate, Vec<FollowUp>)> {
    let repo = &shop.repo;
    let (mut edits, mut follow_ups) = (Vec::new(), Vec::new());
    for path in &shop.guarded_files(&backlog.files)? {
        let original = repo.entry(&candidate.base, path)?;
        if original == repo.entry(&candidate.commit, path)? {
            continue;
        }
        let before = repo.read(&candidate.base, path)?;
        let changed = repo.read(&candidate.commit, path)?.unwrap_or_default();
        let kept = backlog::guard(path, before.as_deref().unwrap_or_default(), &changed);
        edits.push(match &before {
            Some(before) if *before != kept => Edit::Write(path.clone(), kept.clone()),
            _ => Edit::Set(path.clone(), original),
        });
        if before.is_none()
            && let Ok(added) = Backlog::parse(path, &kept)
        {
            let is_new = |title: &str| backlog.tasks.iter().all(|known| *known.title != *title);
            let added = added.tasks.into_iter().filter(|task| task.is_workable() && is_new(&task.title));
            follow_ups.extend(added.map(|task| FollowUp { title: task.title.to_string(), body: task.body }));
        }
    }
    Ok((repo.amend(candidate, &edits)?, follow_ups))
}

/// A backlog file whose tasks differ between two trees, as when a commit hook has ticked one. Its layout may differ.
pub(super) fn altered_backlog(
    shop: &Shop,
    claims: &[Claim],
    before: &Oid,
    after: &Oid,
) -> Result<Option<PathBuf>> {
    if shop.repo.tree_id(before)? == shop.repo.tree_id(after)? {
        return Ok(None);
    }
    let claimed: Vec<_> =
        claims.iter().filter_map(|claim| claim.task.place.file().map(PathBuf::from)).collect();
    for path in shop.guarded_files(&claimed)? {
        let tasks = |tree| -> Result<Option<Vec<_>>> {
            let backlog = shop.repo.read(tree, &path)?.and_then(|bytes| Backlog::parse(&path, &bytes).ok());
            Ok(backlog.map(|backlog| backlog.tasks.into_iter().map(|task| (task.mark, task.check)).collect()))
        };
        if tasks(before)? != tasks(after)? {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// `tree` with the claimed tasks marked, where it has them, and the marks that it got.
pub(super) fn mark(repo: &Repo, tree: &Oid, claims: &[Claim], done: bool) -> Result<(Oid, Vec<Tick>)> {
    let (mut tree, mut ticks) = (repo.tree_id(tree)?, Vec::new());
    for Claim { task, .. } in claims {
        let Some(path) = task.place.file() else { continue };
        let Some(bytes) = repo.read(&tree, path)? else { continue };
        match backlog::set_mark(path, &bytes, &task.id, done) {
            Ok(marked) => tree = repo.edit_tree(&tree, &[Edit::Write(path.into(), marked)])?,
            // The task, or the mending of the file, is among the user's uncommitted edits.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Invalid) => continue,
            Err(error) => return Err(error),
        }
        ticks.push(Tick { path: path.into(), task: task.id.clone(), done });
    }
    Ok((tree, ticks))
}
