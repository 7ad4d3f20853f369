//! Turns what is in a slot into a commit in the user's repository.

use std::collections::BTreeSet;
use std::fmt;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::Slot;
use super::leftovers::{is_litter, remove};
use super::survey::Differences;
use crate::git::nul_joined;
use crate::types::Oid;
use crate::{Error, Result};

const LARGEST_CHANGE: u64 = 100 << 20;
const MOST_FILES: usize = 20_000;
/// A shorter copied file, such as `DEBUG=1`, turns up in other files by chance.
const SHORTEST_SECRET: usize = 16;

/// Why what is in the slot cannot become a candidate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    NestedRepository(PathBuf),
    HoldsCopy {
        path: PathBuf,
        copy: PathBuf,
    },
    TooLarge,
    /// Git's own words.
    Unreadable(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NestedRepository(path) => {
                write!(f, "{} is a git repository of its own; remove its .git", path.display())
            }
            Self::HoldsCopy { path, copy } => write!(
                f,
                "{} holds the content of {}, which must not be committed",
                path.display(),
                copy.display()
            ),
            Self::TooLarge => write!(
                f,
                "the change has over {MOST_FILES} files or {} MiB; ignore what is generated",
                LARGEST_CHANGE >> 20
            ),
            Self::Unreadable(why) => write!(f, "the change cannot be stored: {why}"),
        }
    }
}

impl Slot {
    /// One commit on `base` with the slot's files, whatever the slot's own git has been told.
    pub fn snapshot(&mut self, base: &Oid, message: &str) -> Result<Result<Oid, Refusal>> {
        let commit = self.commit.clone().ok_or_else(|| Error::system("the slot holds no commit"))?;
        self.touched = true;
        let [present, gone, kept] = match self.changed(&commit) {
            Ok(changed) => changed,
            Err(error) => return blame(error),
        };
        if let Some(refusal) = self.objection(&commit, &present) {
            return Ok(Err(refusal));
        }
        // Removals first, so that a folder can take a file's place.
        for (paths, how) in [(gone, "--force-remove"), (present, "--replace")] {
            if !paths.is_empty() {
                let input = nul_joined(&paths);
                self.staged.extend(paths);
                if let Err(error) =
                    self.git(&["update-index", "--add", how, "-z", "--stdin"])?.input(input).run()
                {
                    return blame(error);
                }
            }
        }
        let tree = if self.staged.is_empty() { commit } else { self.git(&["write-tree"])?.oid()? };
        let snapshot = self.repo.commit(&tree, base, message)?;
        self.note_snapshot(&snapshot, kept);
        Ok(Ok(snapshot))
    }

    /// The files to store, with the `.git` of any nested repository; the paths that are no longer files; and
    /// the caches and the like, which stay out.
    fn changed(&self, commit: &Oid) -> Result<[Vec<PathBuf>; 3]> {
        let Differences { modified, mut strays, missing } = self.differences(commit)?;
        // Git would wait for ever on a pipe that is named `.gitignore`.
        let is_pipe = |path: &PathBuf| path.symlink_metadata().is_ok_and(|found| found.file_type().is_fifo());
        let paths = modified.iter().chain(&strays).map(|path| self.top.join(path));
        paths.filter(is_pipe).try_for_each(|pipe| remove(&pipe))?;
        let kept = strays.extract_if(.., |path| self.is_kept(path)).collect();
        strays.retain(|path| !is_litter(path) && !self.is_copied(path));
        strays.retain(|path| path.ends_with(".git") || self.holds_file(path));
        let ignored = self.ignored(strays.iter().map(|path| &**path))?;
        strays.retain(|path| !ignored.contains(path));
        let (mut present, mut gone): (Vec<_>, Vec<_>) =
            modified.into_iter().partition(|path| self.holds_file(path));
        present.extend(strays);
        gone.extend(missing);
        // An earlier snapshot may have stored a file that has gone since.
        let stored: BTreeSet<_> = present.iter().collect();
        gone.extend(self.staged.iter().filter(|path| !stored.contains(path)).cloned());
        Ok([present, gone, kept])
    }

    /// Whether a file or link is at `path`, and not behind a link.
    fn holds_file(&self, path: &Path) -> bool {
        self.top.join(path).symlink_metadata().is_ok_and(|found| found.is_file() || found.is_symlink())
            && self.is_reachable(path)
    }

    fn objection(&self, commit: &Oid, changed: &[PathBuf]) -> Option<Refusal> {
        if let Some(nested) = changed.iter().find(|path| path.ends_with(".git")) {
            return Some(Refusal::NestedRepository(nested.with_file_name("")));
        }
        if self.is_behind_link(&self.dir) {
            return Some(Refusal::Unreadable("the project's folder has become a link".into()));
        }
        let size = |path: &PathBuf| {
            self.top.join(path).symlink_metadata().ok().filter(|found| found.is_file()).map(|file| file.len())
        };
        if changed.len() > MOST_FILES || changed.iter().filter_map(size).sum::<u64>() > LARGEST_CHANGE {
            return Some(Refusal::TooLarge);
        }
        let secrets: Vec<_> =
            self.secrets().filter(|(_, text)| text.trim().len() >= SHORTEST_SECRET).collect();
        changed.iter().filter(|path| !secrets.is_empty() && size(path).is_some()).find_map(|path| {
            let content = fs::read(self.top.join(path)).ok()?;
            let holds =
                |content: &[u8], text: &str| memchr::memmem::find(content, text.trim().as_bytes()).is_some();
            // A `.env` is often a plain copy of a tracked example, which may still be edited.
            let held_before =
                |text| matches!(self.repo.read(commit, path), Ok(Some(old)) if holds(&old, text));
            let (copy, _) = secrets.iter().find(|(_, text)| holds(&content, text) && !held_before(text))?;
            Some(Refusal::HoldsCopy { path: path.clone(), copy: copy.clone() })
        })
    }
}

/// A file that git cannot take is the agent's doing. A full disk is not.
fn blame(error: Error) -> Result<Result<Oid, Refusal>> {
    let said = error.to_string();
    let is_the_files_fault =
        ["Permission denied", "unsupported file type", "Invalid path", "File name too long"]
            .iter()
            .any(|sign| said.contains(sign));
    if is_the_files_fault { Ok(Err(Refusal::Unreadable(said))) } else { Err(error) }
}
