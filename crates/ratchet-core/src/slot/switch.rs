//! Makes a slot hold one commit: by the paths that differ where it can, and file by file where it must.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::leftovers::{is_litter, remove, remove_with_emptied_folders};
use super::private_git::in_tree;
use super::survey::{Differences, Survey};
use super::{Slot, own_git};
use crate::git::{Mode, Repo, index_line, nul_joined};
use crate::types::Oid;
use crate::{Context, Result};

/// Below this many files, one git process that looks at all of them is cheaper than two that do not.
const FEW_FILES: usize = 500;

impl Slot {
    /// Makes the slot hold exactly that commit's files, besides build caches, what `setup` made and `copy`.
    pub fn switch_to(&mut self, commit: &Oid) -> Result<()> {
        self.switch_with_head(commit, commit)
    }

    /// As [`Self::switch_to`], but the slot's own git sees the difference from `head` as staged.
    pub fn switch_with_head(&mut self, commit: &Oid, head: &Oid) -> Result<()> {
        if self.touched || self.commit.as_ref() != Some(commit) {
            // A commit that is not there is no reason to throw a warm slot away.
            self.repo.tree_id(commit)?;
            self.take_copies_out()?;
            let is_updated = matches!(self.update(commit), Ok(true));
            let is_first = self.commit.take().is_none();
            if self.complete(commit, is_updated).is_err() {
                // A kill, a pruned object or a job's mischief broke it, and nothing in it is worth keeping.
                self.empty()?;
                self.complete(commit, false)
                    .context(|| format!("cannot fill the slot {}", self.top.display()))?;
            }
            if !self.is_behind_link(&self.dir) {
                fs::create_dir_all(&self.dir).context(|| format!("cannot make {}", self.dir.display()))?;
            }
            self.bring_copies(commit, is_first)?;
            (self.commit, self.touched, self.own_head) = (Some(commit.clone()), false, None);
        }
        if self.own_head.as_ref() != Some(head) {
            own_git::write(self, head)?;
            self.own_head = Some(head.clone());
        }
        Ok(())
    }

    fn complete(&mut self, commit: &Oid, is_updated: bool) -> Result<()> {
        if !is_updated {
            self.fill(commit)?;
        }
        self.put_originals_back()?;
        if self.touched || !is_updated {
            self.fill_submodules(&self.repo, commit, &self.top, &self.submodules)?;
        }
        Ok(())
    }

    /// How the slot differs from `commit`, which it was last switched to. Its `.git` is left out.
    pub(super) fn differences(&self, commit: &Oid) -> Result<Differences> {
        let is_tracked = |path: &Path| self.repo.entry(commit, path).is_ok_and(|entry| entry.is_some());
        let passes_over = |path: &Path| {
            path.ends_with(".git")
                || self.submodules.contains(path)
                || (self.is_kept(path) || is_litter(path)) && !is_tracked(path)
        };
        let files = || self.repo.files(commit).map_err(std::io::Error::other);
        let mut found =
            self.survey.compare(&self.top, passes_over, files).context(|| "cannot read the slot")?;
        found.strays.retain(|path| path != Path::new(".git") && !self.submodules.contains(path));
        Ok(found)
    }

    /// Writes only what differs. False if that cannot be known.
    fn update(&mut self, commit: &Oid) -> Result<bool> {
        let Some(old) = self.commit.clone() else { return Ok(false) };
        let found = if self.touched { self.differences(&old)? } else { Differences::default() };
        let changes = self.repo.changes(&old, commit)?;
        let entries = || changes.iter().flat_map(|change| [&change.before, &change.after]).flatten();
        if entries().any(|entry| entry.mode == Mode::Submodule) {
            return Ok(false);
        }
        // What a snapshot put in the index is among the paths that may be wrong.
        let staged = std::mem::take(&mut self.staged);
        let doubtful = changes
            .into_iter()
            .map(|change| change.path)
            .chain(found.modified)
            .chain(found.missing)
            .chain(staged);
        let mut wanted = BTreeMap::new();
        for path in doubtful {
            let entry = self.repo.entry(commit, &path)?.filter(|entry| entry.mode != Mode::Folder);
            wanted.insert(path, entry);
        }
        if self.touched {
            self.sweep(found.strays)?;
        }
        for path in wanted.keys().filter(|path| self.is_reachable(path)) {
            remove_with_emptied_folders(&self.top, path)?;
        }
        wanted.keys().for_each(|path| self.survey.forget(path));
        let written = || wanted.iter().filter(|(_, entry)| entry.is_some()).map(|(path, _)| path);
        if !wanted.is_empty() && self.survey.len() < FEW_FILES {
            self.git(&["read-tree", "--reset", "-u", commit.as_str()])?.run()?;
        } else if !wanted.is_empty() {
            let lines = wanted.iter().flat_map(|(path, entry)| index_line(path, entry.as_ref(), commit));
            self.git(&["update-index", "-z", "--index-info"])?.input(lines.collect::<Vec<_>>()).run()?;
            if written().next().is_some() {
                self.git(&["checkout-index", "-f", "-u", "-z", "--stdin"])?
                    .input(nul_joined(written()))
                    .run()?;
            }
        }
        let index = self.index();
        self.survey.note(&self.top, written(), &index).context(|| "cannot read the slot")?;
        Ok(true)
    }

    /// Lets git look at every file.
    fn fill(&mut self, commit: &Oid) -> Result<()> {
        // Git's times are whole seconds, so it can miss an edit that the survey sees.
        let known = self.survey.compare(
            &self.top,
            |path| path.ends_with(".git") || self.is_kept(path),
            || Ok(Vec::new()),
        );
        for path in known.context(|| "cannot read the slot")?.modified {
            remove(&self.top.join(path))?;
        }
        let (files, submodules) = files_and_submodules(&self.repo, commit)?;
        (self.survey, self.staged, self.submodules) = (Survey::expecting(&files), Vec::new(), submodules);
        self.sweep(self.differences(commit)?.strays)?;
        self.git(&["read-tree", "--reset", "-u", commit.as_str()])?.run()?;
        let index = self.index();
        self.survey.note(&self.top, &files, &index).context(|| "cannot read the slot")
    }

    /// Their files come from the user's own copies. One that the user has not checked out is left empty,
    /// unless `setup` fills it.
    fn fill_submodules(
        &self,
        repo: &Repo,
        commit: &Oid,
        top: &Path,
        paths: &BTreeSet<PathBuf>,
    ) -> Result<()> {
        for path in paths {
            let top = top.join(path);
            let source = repo.submodule(path)?.zip(repo.entry(commit, path)?);
            let source =
                source.filter(|(inner, entry)| matches!(inner.resolve(entry.oid.as_str()), Ok(Some(_))));
            let is_from_setup = self.prepared.made.contains_key(&*path.to_string_lossy());
            if top.is_symlink() || !top.is_dir() || source.is_none() && !is_from_setup {
                remove(&top)?;
                fs::create_dir_all(&top).context(|| format!("cannot make {}", top.display()))?;
            }
            let Some((inner, entry)) = source else { continue };
            let index = self.home.join(format!("index-{:016x}", xxh3_64(top.as_os_str().as_bytes())));
            in_tree(&inner, &top, &index, &["read-tree", "--reset", "-u", entry.oid.as_str()])?.run()?;
            in_tree(&inner, &top, &index, &["clean", "-qffdx"])?.run()?;
            self.fill_submodules(&inner, &entry.oid, &top, &files_and_submodules(&inner, &entry.oid)?.1)?;
        }
        Ok(())
    }

    pub(super) fn empty(&mut self) -> Result<()> {
        remove(&self.home)?;
        (self.survey, self.caches, self.loan) = Default::default();
        fs::create_dir_all(&self.top).context(|| format!("cannot make {}", self.top.display()))?;
        self.forget_setup()
    }
}

fn files_and_submodules(repo: &Repo, commit: &Oid) -> Result<(Vec<PathBuf>, BTreeSet<PathBuf>)> {
    let (mut files, mut submodules) = (Vec::new(), BTreeSet::new());
    for (path, entry) in repo.entries(commit)? {
        if entry.mode == Mode::Submodule {
            submodules.insert(path);
        } else {
            files.push(path);
        }
    }
    Ok((files, submodules))
}
