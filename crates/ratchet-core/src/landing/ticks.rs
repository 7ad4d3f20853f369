//! Carries ticks into a version of the backlog that has the user's own edits.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Plan;
use crate::git::{Edit, Rebased, Repo};
use crate::types::{Candidate, TaskId};
use crate::{ErrorKind, Result, backlog};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tick {
    /// From the top of the working tree.
    pub path: PathBuf,
    pub task: TaskId,
    pub done: bool,
}

impl<P> Plan<P> {
    pub(super) fn ticked_files(&self) -> Vec<PathBuf> {
        let files: std::collections::BTreeSet<_> = self.ticks.iter().map(|tick| tick.path.clone()).collect();
        files.into_iter().collect()
    }

    /// `theirs` with what the landing does to the file at `path`; none if the two cannot be joined.
    pub(super) fn joined(&self, repo: &Repo, path: &Path, theirs: Vec<u8>) -> Result<Option<Vec<u8>>> {
        let (Some(before), Some(after)) = (repo.read(&self.from, path)?, repo.read(&self.to, path)?) else {
            return Ok(None);
        };
        let (Some(before), Some(theirs)) = (self.ticked(path, before), self.ticked(path, theirs)) else {
            return Ok(None);
        };
        if before == after {
            return Ok(Some(theirs));
        }
        // An agent added tasks too. With the ticks on all three sides, they alone are left to merge.
        let version = |bytes, parent| {
            repo.commit(&repo.edit_tree(&self.from, &[Edit::Write(path.into(), bytes)])?, parent, "Backlog")
        };
        let base = version(before, &self.from)?;
        let (commit, onto) = (version(after, &base)?, version(theirs, &base)?);
        match repo.rebase(&Candidate { base: base.clone(), commit }, &onto)? {
            Rebased::Merged(tree) => repo.read(&tree, path),
            Rebased::Conflict(_) => Ok(None),
        }
    }

    /// A version that lacks a task needs no tick for it. One that cannot be read gives none.
    fn ticked(&self, path: &Path, bytes: Vec<u8>) -> Option<Vec<u8>> {
        self.ticks.iter().filter(|tick| tick.path == path).try_fold(bytes, |bytes, tick| {
            match backlog::set_mark(path, &bytes, &tick.task, tick.done) {
                Err(error) if *error.kind() == ErrorKind::NotFound => Some(bytes),
                marked => marked.ok(),
            }
        })
    }
}
