//! Runs `setup` in a slot when that is needed, and `teardown` when the slot is given back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Slot;
use super::leftovers::{holds_packages, remove};
use super::survey::stamp;
use crate::git::Mode;
use crate::host::Cancel;
use crate::process::{Finished, Job, Profile};
use crate::types::Oid;
use crate::{Context, Result};

const FILE: &str = "prepared.json";
const SETUP_TIMEOUT: Duration = Duration::from_mins(30);
const TEARDOWN_TIMEOUT: Duration = Duration::from_mins(2);

/// A change to any of these makes `setup` run again.
const MANIFESTS: [&str; 20] = [
    "package.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    ".npmrc",
    ".yarnrc.yml",
    "pnpm-workspace.yaml",
    "patches",
    "pyproject.toml",
    "uv.lock",
    "poetry.lock",
    "requirements.txt",
    "requirements-dev.txt",
    "setup.py",
    "setup.cfg",
    "go.mod",
    "Cargo.lock",
    "Gemfile.lock",
    "composer.lock",
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Prepared {
    /// Stands for the command and the manifests with which `setup` last succeeded.
    pub key: Option<u64>,
    /// `setup` has begun, and `teardown` has not followed.
    owes_teardown: bool,
    /// Untracked paths that `setup` made, from the top of the working tree.
    pub made: BTreeMap<String, Made>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Made {
    /// An ignored file or folder, or a build cache, which stays whatever happens in it.
    Ignored,
    /// A file that git would commit, with its stamp. Once a job changes it, it is part of that job's work.
    Plain(u64),
}

impl Prepared {
    pub fn read(home: &Path) -> Self {
        let stored: Self = fs::read(home.join(FILE))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default();
        // A run that was killed may have left a database half made.
        Self { key: stored.key.filter(|_| !stored.owes_teardown), ..stored }
    }
}

impl Slot {
    /// Runs `setup` unless it has run with the manifests of the commit that the slot was just switched to.
    /// Returns its run if it failed.
    pub fn prepare(&mut self, setup: Option<&str>, cancel: &Cancel) -> Result<Option<Finished>> {
        let Some(commit) = self.commit.clone() else { return Ok(None) };
        let Some(setup) = setup else { return self.undo_setup(&commit).map(|()| None) };
        let key = Some(self.setup_key(setup, &commit)?);
        // `git clean` in the slot, for one, takes away what `setup` made.
        let is_there = |path: &String| self.top.join(path).symlink_metadata().is_ok();
        if self.prepared.key == key && self.prepared.made.keys().all(is_there) {
            return Ok(None);
        }
        self.tear_down()?;
        self.remove_packages()?;
        (self.prepared.key, self.prepared.owes_teardown) = (None, self.project.settings.teardown.is_some());
        self.save_prepared()?;
        let finished = self.run(
            Job::shell(setup, self.dir()).timeout(SETUP_TIMEOUT).read_only_home(),
            Profile::Standard,
            cancel,
        )?;
        if !finished.success() {
            self.switch_to(&commit)?;
            return self.remove_packages().map(|()| Some(finished));
        }
        (self.prepared.made, self.prepared.key) = (self.made(&commit)?, key);
        self.save_prepared()?;
        self.switch_to(&commit).map(|()| None)
    }

    /// For a commit that needs no `setup`, in a slot where another did.
    fn undo_setup(&mut self, commit: &Oid) -> Result<()> {
        if self.prepared.made.is_empty() {
            return Ok(());
        }
        self.tear_down()?;
        self.remove_packages()?;
        self.forget_setup()?;
        self.touched = true;
        self.switch_to(commit)
    }

    /// Most installers only add, so a package that the manifest no longer lists would still be found.
    fn remove_packages(&self) -> Result<()> {
        let is_installed =
            |path: &&PathBuf| holds_packages(path) && !self.is_copied(path) && self.is_reachable(path);
        self.caches.iter().filter(is_installed).try_for_each(|path| remove(&self.top.join(path)))
    }

    /// Covers the command, the submodules, the files that it names, and the manifests in the root, in the top
    /// of a monorepo and in the folders that it names.
    fn setup_key(&self, setup: &str, commit: &Oid) -> Result<u64> {
        let words = setup.split(|c: char| c.is_whitespace() || "'\";&|()=<>".contains(c));
        let named = words
            .map(|word| self.project.prefix().join(word))
            .chain([self.project.prefix().into(), PathBuf::new()]);
        let mut identity = setup.to_owned();
        let named: BTreeSet<_> = named.collect();
        for path in named.iter().chain(&self.submodules) {
            let file = self.repo.entry(commit, path)?.filter(|entry| entry.mode != Mode::Folder);
            identity.extend(file.map(|entry| entry.oid.to_string()));
        }
        for manifest in named.iter().flat_map(|folder| MANIFESTS.map(|name| folder.join(name))) {
            identity.extend(self.repo.entry(commit, manifest)?.map(|entry| entry.oid.to_string()));
        }
        Ok(xxh3_64(identity.as_bytes()))
    }

    fn made(&self, commit: &Oid) -> Result<BTreeMap<String, Made>> {
        let mut strays = self.differences(commit)?.strays;
        strays.retain(|path| !self.is_copied(path) && !path.ends_with("__pycache__"));
        let mut untracked = BTreeSet::new();
        for part in strays.iter().flat_map(|path| path.ancestors()) {
            if !untracked.contains(part) && self.repo.entry(commit, part)?.is_none() {
                untracked.insert(part);
            }
        }
        let ignored = self.ignored(untracked)?;
        let filled = |path: &&PathBuf| {
            fs::read_dir(self.top.join(path)).is_ok_and(|mut inside| inside.next().is_some())
        };
        let made = strays.iter().filter_map(|path| {
            let found = self.top.join(path).symlink_metadata().ok()?;
            Some(match path.ancestors().filter(|part| ignored.contains(*part)).last() {
                Some(outermost) => (outermost, Made::Ignored),
                None if found.is_dir() && filled(&path) => (&**path, Made::Ignored),
                None => (&**path, Made::Plain(stamp(&found))),
            })
        });
        let submodules = self.submodules.iter().filter(filled).map(|path| (&**path, Made::Ignored));
        Ok(made.chain(submodules).map(|(path, made)| (path.to_string_lossy().into_owned(), made)).collect())
    }

    /// For a slot that was emptied. A `teardown` that was owed still is.
    pub(super) fn forget_setup(&mut self) -> Result<()> {
        self.prepared = Prepared { owes_teardown: self.prepared.owes_teardown, ..Prepared::default() };
        self.save_prepared()
    }

    fn tear_down(&mut self) -> Result<()> {
        let Some(teardown) = self.project.settings.teardown.clone().filter(|_| self.prepared.owes_teardown)
        else {
            return Ok(());
        };
        // It runs when the loop is being stopped too, and its failure must not keep `setup` from trying.
        self.run(
            Job::shell(&teardown, self.dir()).timeout(TEARDOWN_TIMEOUT),
            Profile::Standard,
            &Cancel::default(),
        )?;
        (self.prepared.key, self.prepared.owes_teardown) = (None, false);
        self.save_prepared()
    }

    fn save_prepared(&self) -> Result<()> {
        fs::write(self.home.join(FILE), serde_json::to_vec(&self.prepared)?)
            .context(|| "cannot write to the slot")
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // Failing this, the next run empties the slot.
        if let Some(commit) = self.commit.clone().filter(|_| self.loan.is_some()) {
            let _ = self.switch_to(&commit);
        }
        // If it cannot run now it stays owed, and runs before the next `setup`.
        let _ = self.tear_down();
    }
}
