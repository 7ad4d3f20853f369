//! Keeps an agent away from what the checks use and no commit holds: build caches, what `setup` made,
//! copied folders and submodules. The agent gets copies in their places, and the originals wait outside
//! the working tree, where no job may write.

use std::fs;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::Slot;
use super::leftovers::{holds_packages, remove};
use super::mirror::mirror;
use crate::git::outermost;
use crate::types::Oid;
use crate::{Context, Result};

/// Exists for as long as an agent has the slot.
const ORIGINALS: &str = "originals";
/// Where the copies wait between agents, so that only what has changed is copied again.
const SPARES: &str = "spares";

#[derive(Default)]
pub(super) struct Loan {
    /// Where the agent has copies.
    paths: Vec<PathBuf>,
    /// What was made of its work.
    snapshot: Option<Oid>,
    /// The folders of packages that it made itself.
    installed: Vec<PathBuf>,
}

impl Slot {
    pub(super) fn lend(&mut self) -> Result<()> {
        if self.loan.is_some() {
            return Ok(());
        }
        let copied: Vec<_> = self.copies().filter(|path| self.top.join(path).is_dir()).collect();
        let paths = outermost(self.caches.iter().chain(&self.submodules).chain(&copied));
        let is_there =
            |path: &&Path| self.is_reachable(path) && self.top.join(path).symlink_metadata().is_ok();
        let paths: Vec<_> = paths.into_iter().filter(is_there).map(PathBuf::from).collect();
        for folder in [ORIGINALS, SPARES] {
            fs::create_dir_all(self.home.join(folder)).context(|| "cannot write to the slot")?;
        }
        let wanted: rustc_hash::FxHashSet<_> = paths.iter().map(|path| self.aside(SPARES, path)).collect();
        let spares = fs::read_dir(self.home.join(SPARES)).into_iter().flatten().flatten();
        spares
            .map(|spare| spare.path())
            .filter(|spare| !wanted.contains(spare))
            .try_for_each(|spare| remove(&spare))?;

        self.loan = Some(Loan::default());
        for path in paths {
            let [place, original, spare] =
                [self.top.join(&path), self.aside(ORIGINALS, &path), self.aside(SPARES, &path)];
            let failure = || format!("cannot copy {} for the agent", place.display());
            if mirror(&place, &spare).is_err() {
                // The last agent may have left it unreadable.
                remove(&spare)?;
                mirror(&place, &spare).context(failure)?;
            }
            fs::rename(&place, &original).context(failure)?;
            self.loan.get_or_insert_default().paths.push(path);
            fs::rename(&spare, &place).context(failure)?;
        }
        Ok(())
    }

    /// `untracked` are the paths that `snapshot` left out.
    pub(super) fn note_snapshot(&mut self, snapshot: &Oid, untracked: Vec<PathBuf>) {
        let Some(loan) = &mut self.loan else { return };
        let is_new = |path: &PathBuf| holds_packages(path) && !loan.paths.contains(path);
        loan.installed = untracked.into_iter().filter(is_new).collect();
        loan.snapshot = Some(snapshot.clone());
    }

    /// The submodules, installed packages and copied folders that were edited here by the agent that made
    /// `change`. No check sees those edits, and they do not land.
    pub fn dropped_edits(&self, change: &Oid) -> Result<Vec<PathBuf>> {
        let Some(Loan { paths, snapshot: Some(snapshot), installed }) = &self.loan else {
            return Ok(Vec::new());
        };
        let was_edited = |path: &&PathBuf| {
            (self.submodules.contains(*path) || holds_packages(path) || self.is_copied(path))
                && (!self.is_reachable(path)
                    || mirror(&self.aside(ORIGINALS, path), &self.top.join(path)).unwrap_or(true))
        };
        let edited: Vec<_> = paths.iter().filter(was_edited).chain(installed).cloned().collect();
        // A change from before a restart is judged in whichever slot is idle. Amending keeps the message.
        let is_its = edited.is_empty() || self.repo.message(snapshot)? == self.repo.message(change)?;
        Ok(if is_its { edited } else { Vec::new() })
    }

    /// The first half of taking the slot back, before its files are switched.
    pub(super) fn take_copies_out(&self) -> Result<()> {
        for path in self.loan.iter().flat_map(|loan| &loan.paths).filter(|path| self.is_reachable(path)) {
            let place = self.top.join(path);
            if fs::rename(&place, self.aside(SPARES, path)).is_err() {
                remove(&place)?;
            }
        }
        Ok(())
    }

    /// The second half. What has no place in the new commit goes.
    pub(super) fn put_originals_back(&mut self) -> Result<()> {
        let Some(loan) = self.loan.take() else { return Ok(()) };
        for path in loan.paths {
            let place = self.top.join(&path);
            let is_back = self.is_reachable(&path)
                && fs::create_dir_all(place.parent().unwrap_or(&place)).is_ok()
                && fs::rename(self.aside(ORIGINALS, &path), &place).is_ok();
            if !is_back {
                self.prepared.key = None;
            } else if !self.submodules.contains(&path) {
                self.keep_or_remove(path)?;
            }
        }
        remove(&self.home.join(ORIGINALS))
    }

    /// Whether a run was killed while an agent had it, so that nothing in it can be trusted.
    pub(super) fn was_left_on_loan(&self) -> bool {
        self.home.join(ORIGINALS).exists()
    }

    fn aside(&self, folder: &str, path: &Path) -> PathBuf {
        self.home.join(folder).join(format!("{:016x}", xxh3_64(path.as_os_str().as_encoded_bytes())))
    }
}
