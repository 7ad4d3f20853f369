//! Whether a change is still wanted, asked at the last moment before it lands. A full check can take
//! many minutes, and a person may have skipped, ticked or reworded the task meanwhile.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;

use super::attempts::{Attempt, Claim};
use super::record::{Hold, TaskRecord};
use super::shop::Shop;
use crate::backlog::{Backlog, LARGEST_FILE, Mark};
use crate::{Result, text};

pub(super) const UNWANTED: &str = "the task was ticked, skipped, reworded or removed meanwhile";

/// The position of the first of `attempts` that is no longer wanted.
pub(super) fn first_unwanted<'a>(
    shop: &Shop,
    attempts: impl Iterator<Item = &'a Attempt>,
) -> Result<Option<usize>> {
    let records = shop.project.store.read(TaskRecord::all)?;
    let is_checked_out = shop.repo.target(None)? == shop.target;
    let mut files: BTreeMap<&Path, Option<Backlog>> = BTreeMap::new();
    let mut is_wanted = |Claim { task, fingerprint, .. }: &'a Claim| {
        if records.get(&task.id).is_some_and(|record| record.hold == Some(Hold::Skipped)) {
            return false;
        }
        let Some(path) = task.place.file().filter(|_| is_checked_out) else { return true };
        if let Entry::Vacant(unread) = files.entry(path) {
            let bytes = text::read_bytes(&shop.repo.top().join(path), LARGEST_FILE);
            unread.insert(bytes.and_then(|bytes| Backlog::parse(path, &bytes)).ok());
        }
        // A file that cannot be read just now says nothing against it.
        files[path].as_ref().is_none_or(|file| {
            let mut open = file.tasks.iter().filter(|task| task.mark != Mark::Done);
            open.any(|task| task.fingerprint() == *fingerprint)
        })
    };
    Ok(attempts
        .enumerate()
        .find_map(|(at, attempt)| (!attempt.details.tasks.iter().all(&mut is_wanted)).then_some(at)))
}
