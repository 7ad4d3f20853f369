//! Works out what a landing writes in the checkout that has the branch, path by path.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::mover::{Draft, Mover, Writes};
use super::obstacles::{foreign_lock, inspect, without_checkout};
use super::{Outcome, Plan};
use crate::git::{Change, Checkout, Entry, Mode, Repo, index_line, nul_split};
use crate::host::crash_point;
use crate::{Error, Result, text};

/// What a landing will write besides the ref.
#[derive(Default)]
pub(super) struct Update {
    draft: Option<Draft>,
    writes: Writes,
    /// Backlog files with the user's edits.
    edited: Vec<PathBuf>,
    /// How the files that it overwrites were before they were inspected.
    seen: Vec<(PathBuf, Option<Stamp>)>,
}

type Stamp = (u64, u64, i64, i64);

fn stamp(file: &Path) -> Option<Stamp> {
    let found = file.symlink_metadata().ok()?;
    Some((found.ino(), found.len(), found.ctime(), found.ctime_nsec()))
}

impl Update {
    /// The inner error says what is in the way.
    pub fn work_out<P>(repo: &Repo, plan: &Plan<P>) -> Result<Result<Self, String>> {
        if plan.from == plan.to {
            return Ok(Ok(Self::default()));
        }
        let Some(checkout) = repo.checkout_of(&plan.target)? else {
            return Ok(without_checkout(&plan.target).map_or_else(|| Ok(Self::default()), Err));
        };
        let draft = Draft::of(checkout.clone())?;
        let changes = repo.changes(&plan.from, &plan.to)?;
        let files = changes.iter().map(|change| checkout.top.join(&change.path));
        let seen = files.map(|file| (file.clone(), stamp(&file))).collect();
        let edited = match inspect(repo, &checkout, &plan.from, &changes, &plan.ticked_files())? {
            Ok(edited) => edited,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let mut entries = Vec::new();
        for path in &edited {
            let working = fs::read(checkout.top.join(path))
                .ok()
                .map(|bytes| plan.joined(repo, path, bytes))
                .transpose()?;
            let (Some(Some(_)), Some(entry)) = (working, index_entry(repo, &checkout, plan, path)?) else {
                return Ok(Err(format!(
                    "your edits to {} cannot be joined with this change; commit them",
                    path.display()
                )));
            };
            entries.extend(entry);
        }
        let paths =
            changes.into_iter().map(|change| change.path).filter(|path| !edited.contains(path)).collect();
        Ok(Ok(Self { draft: Some(draft), writes: Writes { paths, entries }, edited, seen }))
    }

    pub fn carry_out<P>(&self, mover: &Mover<'_>, plan: &Plan<P>) -> Result<Outcome> {
        let repo = mover.repo;
        if plan.from == plan.to {
            return Ok(Outcome::Landed);
        }
        // Storing the intent can take seconds on a slow card.
        if self.seen.iter().any(|(file, seen)| stamp(file) != *seen) {
            return Ok(Outcome::Moved);
        }
        match mover.run(plan, Some(&plan.target.ref_name()), self.draft.as_ref(), &self.writes) {
            Ok(true) => crash_point(&format!("{}.moved", mover.kind)),
            Ok(false) => return Ok(Outcome::Moved),
            Err(error) => {
                let tip = repo.tip(&plan.target)?;
                let is_ours = tip == plan.from || repo.is_ancestor(&plan.to, &tip)?;
                return if is_ours { Err(error) } else { Ok(Outcome::Moved) };
            }
        }
        if let Some(Draft { checkout, .. }) = &self.draft {
            self.edited.iter().try_for_each(|path| tick_working_file(repo, checkout, plan, path))?;
        }
        Ok(Outcome::Landed)
    }
}

/// The staged version of a backlog file with the landing's change, as `update-index --index-info` reads it.
fn index_entry<P>(repo: &Repo, checkout: &Checkout, plan: &Plan<P>, path: &Path) -> Result<Option<Vec<u8>>> {
    let mut staged = std::ffi::OsString::from(":0:");
    staged.push(path);
    let Ok(bytes) = repo.git(["cat-file", "blob"]).folder(&checkout.top).args([staged]).run() else {
        return Ok(None);
    };
    let Some(joined) = plan.joined(repo, path, bytes)? else { return Ok(None) };
    let mode = repo.entry(&plan.to, path)?.map_or(Mode::File, |entry| entry.mode);
    Ok(Some(index_line(path, Some(&Entry { mode, oid: repo.write_blob(&joined)? }), &plan.to)))
}

/// Reads the file at the last moment, so that what the user has just saved is kept.
fn tick_working_file<P>(repo: &Repo, checkout: &Checkout, plan: &Plan<P>, path: &Path) -> Result<()> {
    let file = checkout.top.join(path);
    if !file.is_file() {
        return Ok(());
    }
    text::rewrite(&file, crate::backlog::LARGEST_FILE, |bytes| {
        Ok(plan.joined(repo, path, bytes.to_vec())?.unwrap_or_else(|| bytes.to_vec()))
    })
}

/// Brings the checkout up to a branch that has moved: the paths that are still as they were, and the ticks.
pub(super) fn roll_forward<P>(mover: &Mover<'_>, plan: &Plan<P>) -> Result<()> {
    let repo = mover.repo;
    loop {
        let Some(checkout) =
            repo.checkout_of(&plan.target)?.filter(|checkout| checkout.operation().is_none())
        else {
            return Ok(());
        };
        if let Some(held) = foreign_lock(&checkout) {
            return Err(Error::conflict(held));
        }
        let writes = left_to_write(repo, &checkout, plan)?;
        if mover.run(plan, None, Some(&Draft::of(checkout.clone())?), &writes)? {
            return plan
                .ticked_files()
                .iter()
                .try_for_each(|path| tick_working_file(repo, &checkout, plan, path));
        }
    }
}

fn left_to_write<P>(repo: &Repo, checkout: &Checkout, plan: &Plan<P>) -> Result<Writes> {
    let differing = |how: &[&str]| {
        let diff = ["diff", "--name-only", "-z", "--no-renames", plan.from.as_str()];
        repo.git(diff).folder(&checkout.top).args(how).args(["--"]).run()
    };
    let (staged, working) = (differing(&["--cached"])?, differing(&[])?);
    let [staged, working] = [&staged, &working].map(|listing| nul_split(listing).collect::<BTreeSet<_>>());
    // A path that a later commit changed again was brought up by whoever made that commit.
    let overtaken: BTreeSet<_> =
        repo.changes(&plan.to, &repo.tip(&plan.target)?)?.into_iter().map(|change| change.path).collect();
    let mut behind = repo.changes(&plan.from, &plan.to)?;
    behind.retain(|change| !staged.contains(&*change.path) && !overtaken.contains(&change.path));
    let mut writes = Writes::default();
    for path in plan.ticked_files().iter().filter(|path| behind.iter().all(|change| change.path != **path)) {
        writes.entries.extend(index_entry(repo, checkout, plan, path)?.unwrap_or_default());
    }
    for Change { path, before, after } in behind {
        let is_untouched = match before {
            Some(_) => !working.contains(&*path),
            None => stamp(&checkout.top.join(&path)).is_none(),
        };
        if is_untouched {
            writes.paths.push(path);
        } else {
            writes.entries.extend(index_line(&path, after.as_ref(), &plan.to));
        }
    }
    Ok(writes)
}
