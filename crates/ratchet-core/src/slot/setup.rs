//! Runs `setup` in a slot when that is needed, and `teardown` when the slot is given back.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Slot;
use crate::host::Cancel;
use crate::process::{Finished, Job, Profile};
use crate::{Context, Result};

const FILE: &str = "prepared.json";
const SETUP_TIMEOUT: Duration = Duration::from_mins(30);
const TEARDOWN_TIMEOUT: Duration = Duration::from_mins(2);

/// A change to any of these makes `setup` run again.
const MANIFESTS: [&str; 16] = [
    "package.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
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
    key: Option<u64>,
    /// `setup` has begun, and `teardown` has not followed.
    owes_teardown: bool,
    /// Untracked paths that `setup` made, from the top of the working tree.
    pub made: Vec<PathBuf>,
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
        let (Some(setup), Some(commit)) = (setup, self.commit.clone()) else { return Ok(None) };
        let mut identity = setup.to_owned();
        for name in MANIFESTS {
            identity.extend(
                self.repo
                    .entry(&commit, self.project.prefix().join(name))?
                    .map(|entry| entry.oid.to_string()),
            );
        }
        let key = Some(xxh3_64(identity.as_bytes()));
        if self.prepared.key == key {
            return Ok(None);
        }
        self.tear_down()?;
        (self.prepared.key, self.prepared.owes_teardown) = (None, self.project.settings.teardown.is_some());
        self.save_prepared()?;
        let finished =
            self.run(Job::shell(setup, self.dir()).timeout(SETUP_TIMEOUT), Profile::Standard, cancel)?;
        if !finished.success() {
            return Ok(Some(finished));
        }
        let is_lasting = |path: &PathBuf| !self.is_copied(path) && !path.ends_with("__pycache__");
        (self.prepared.made, self.prepared.key) =
            (self.untracked()?.into_iter().filter(is_lasting).collect(), key);
        self.save_prepared()?;
        self.switch_to(&commit).map(|()| None)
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
        // If it cannot run now it stays owed, and runs before the next `setup`.
        let _ = self.tear_down();
    }
}
