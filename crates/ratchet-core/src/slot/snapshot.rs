//! Turns what is in a slot into a commit in the user's repository.

use std::collections::BTreeSet;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use super::Slot;
use super::leftovers::{CACHES, LITTER};
use crate::git::{Mode, nul_joined, nul_split};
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
        let changed = self.changed(base)?;
        if let Some(refusal) = self.objection(&changed) {
            return Ok(Err(refusal));
        }
        self.touched = true;
        if !changed.is_empty() {
            // Removals first, so that a folder can take a file's place.
            let (present, gone): (Vec<_>, Vec<_>) = changed.iter().partition(|path| self.holds_file(path));
            for (paths, how) in [(gone, "--force-remove"), (present, "--replace")]
                .into_iter()
                .filter(|(paths, _)| !paths.is_empty())
            {
                let update =
                    self.git(&["update-index", "--add", how, "-z", "--stdin"]).input(nul_joined(paths));
                if let Err(error) = update.run() {
                    return blame(error);
                }
            }
        }
        let tree = self.git(&["write-tree"]).oid()?;
        self.repo.commit(&tree, base, message).map(Ok)
    }

    fn changed(&self, base: &Oid) -> Result<BTreeSet<PathBuf>> {
        let never = CACHES.iter().chain(&LITTER).map(|name| format!("--exclude={name}"));
        let listing = self
            .git(&["ls-files", "-z", "-t", "--modified", "--others", "--exclude-standard"])
            .args(never)
            .run()?;
        let mut changed = BTreeSet::new();
        for line in nul_split(&listing).map(|line| line.as_os_str().as_encoded_bytes()) {
            let (tag, path) = line.split_at(2);
            let Some(path) = nul_split(path).next() else { continue };
            let is_ours = match tag {
                b"? " => path.ancestors().any(|part| self.is_kept(part)),
                _ => self.repo.entry(base, path)?.is_some_and(|entry| entry.mode == Mode::Submodule),
            };
            if !is_ours && !self.is_copied(path) {
                changed.insert(path.to_owned());
            }
        }
        Ok(changed)
    }

    /// Whether a file or link is at `path`, and not behind a link.
    fn holds_file(&self, path: &Path) -> bool {
        let behind_link = path.ancestors().skip(1).any(|folder| self.top.join(folder).is_symlink());
        !behind_link && self.top.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir())
    }

    fn objection(&self, changed: &BTreeSet<PathBuf>) -> Option<Refusal> {
        // Git lists a nested repository as a folder, and everything else file by file.
        if let Some(nested) = changed.iter().find(|path| path.as_os_str().as_encoded_bytes().ends_with(b"/"))
        {
            return Some(Refusal::NestedRepository(nested.clone()));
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
            let (copy, _) = secrets
                .iter()
                .find(|(_, text)| memchr::memmem::find(&content, text.trim().as_bytes()).is_some())?;
            Some(Refusal::HoldsCopy { path: path.clone(), copy: copy.clone() })
        })
    }
}

/// A file that git cannot take is the agent's doing. A full disk is not.
fn blame(error: Error) -> Result<Result<Oid, Refusal>> {
    let said = error.to_string();
    let is_the_files_fault =
        ["Permission denied", "unsupported file type", "Invalid path"].iter().any(|sign| said.contains(sign));
    if is_the_files_fault { Ok(Err(Refusal::Unreadable(said))) } else { Err(error) }
}
