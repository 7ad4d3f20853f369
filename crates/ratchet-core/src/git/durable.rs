//! Git does not wait for loose objects to reach the disk. After a power cut, a ref that did reach it can
//! then name an empty file, and the repository is broken until a person mends it.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use super::tree::Tree;
use super::{Mode, Repo};
use crate::types::Oid;
use crate::{Context, Result};

/// Writes that wait together share one flush of the disk.
const SIDE_BY_SIDE: usize = 8;

impl Repo {
    /// Waits until the disk has `commit` and what it adds, and the same for its ancestors after `since`.
    pub(crate) fn sync(&self, commit: &Oid, since: Option<&Oid>) -> Result<()> {
        let files = self.loose_files(commit, since)?;
        let sync = |file: &PathBuf| match File::open(file) {
            // It is in a pack, and git does wait for those.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            opened => opened?.sync_data(),
        };
        let synced = std::thread::scope(|scope| {
            let shares = files.chunks(files.len().div_ceil(SIDE_BY_SIDE).max(1));
            let threads: Vec<_> =
                shares.map(|share| scope.spawn(move || share.iter().try_for_each(sync))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("it does not panic"))
        });
        synced.context(|| "cannot write to the repository")
    }

    pub(super) fn loose_files(&self, commit: &Oid, since: Option<&Oid>) -> Result<Vec<PathBuf>> {
        let (mut ids, mut next) = (Vec::new(), Some(commit.clone()));
        while let Some(commit) = next.filter(|commit| Some(commit) != since) {
            let parent = self.parent(&commit)?;
            let old = parent.as_ref().map(|parent| self.load(parent)).transpose()?.map(|loaded| loaded.1);
            let (tree, new) = self.load(&commit)?;
            self.list_added(&old.unwrap_or_default(), &new, &mut ids)?;
            ids.extend([tree, commit]);
            next = parent.filter(|_| since.is_some());
        }
        let objects = self.location().common_dir.join("objects");
        let file =
            |id: &Oid| id.as_str().split_at_checked(2).map(|(head, rest)| objects.join(head).join(rest));
        Ok(ids.iter().filter_map(file).collect())
    }

    fn list_added(&self, old: &Tree, new: &Tree, ids: &mut Vec<Oid>) -> Result<()> {
        for (name, entry) in new.iter().filter(|(name, entry)| old.get(*name) != Some(entry)) {
            if entry.mode == Mode::Folder {
                self.list_added(&*self.children(old.get(name))?, &*self.children(Some(entry))?, ids)?;
            }
            ids.push(entry.oid.clone());
        }
        Ok(())
    }
}
