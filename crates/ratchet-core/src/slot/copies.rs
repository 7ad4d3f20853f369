//! The ignored files that `copy` brings from the checkout, such as `.env`.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::mirror::mirror;
use super::{Slot, leftovers};
use crate::types::Oid;
use crate::{Context, Error, Result, redact};

/// A larger file is data rather than a secret, and is not looked for in changes and prompts.
const LARGEST_SECRET: u64 = 64 << 10;
/// Likewise for the files of a folder past this many.
const MOST_SECRETS: usize = 100;

impl Slot {
    /// From the top of the working tree.
    pub(super) fn copies(&self) -> impl Iterator<Item = PathBuf> {
        let from_top = |name| {
            self.project.prefix().join(name).components().filter(|part| *part != Component::CurDir).collect()
        };
        self.project.settings.copy.iter().map(from_top)
    }

    pub(super) fn is_copied(&self, path: &Path) -> bool {
        self.copies().any(|copy| path.starts_with(copy))
    }

    /// Files are copied afresh, since a job may have changed them. Folders can be large, and are brought up
    /// to date only at a run's first switch.
    pub(super) fn bring_copies(&self, commit: &Oid, is_first: bool) -> Result<()> {
        for path in self.copies() {
            let (from, to) = (self.repo.top().join(&path), self.top.join(&path));
            let refusal = |why| {
                Error::invalid(format!("`copy` names {}, which {why}", path.display()))
                    .with_hint("correct `copy` in ratchet.toml")
            };
            if path.as_os_str().is_empty()
                || !path.components().all(|part| matches!(part, Component::Normal(name) if name != ".git"))
            {
                return Err(refusal("is not a path inside the project"));
            }
            if !from.exists() {
                return Err(refusal("does not exist"));
            }
            if self.repo.entry(commit, &path)?.is_some() {
                return Err(refusal("git tracks; `copy` is for ignored files"));
            }
            let has_folder = from.is_dir() && to.symlink_metadata().is_ok_and(|found| found.is_dir());
            if !self.is_reachable(&path) || has_folder && !is_first {
                continue;
            }
            if !has_folder {
                leftovers::remove(&to)?;
            }
            fs::create_dir_all(to.parent().unwrap_or(&to))
                .and_then(|()| mirror(&from.canonicalize()?, &to))
                .context(|| format!("cannot copy {} into a slot", path.display()))?;
        }
        self.secrets().for_each(|(_, text)| redact::register_file(&text));
        Ok(())
    }

    /// The small text files among the copies and in copied folders, with their content.
    pub(super) fn secrets(&self) -> impl Iterator<Item = (PathBuf, String)> {
        let inside = |path| {
            let walk = ignore::WalkBuilder::new(self.repo.top().join(path)).standard_filters(false).build();
            walk.flatten().take(MOST_SECRETS).map(ignore::DirEntry::into_path)
        };
        self.copies().flat_map(inside).filter_map(|file| {
            file.metadata().ok().filter(|found| found.is_file() && found.len() <= LARGEST_SECRET)?;
            Some((file.strip_prefix(self.repo.top()).ok()?.to_owned(), fs::read_to_string(file).ok()?))
        })
    }
}
