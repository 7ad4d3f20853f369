//! The user's working trees: what each has checked out, and what is in the middle of happening there.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Entry, Repo, Target, nul_joined};
use crate::host::GitLocation;
use crate::types::Oid;
use crate::{Context, Result, word_enum};

/// The main working tree or a linked one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkout {
    pub top: PathBuf,
    pub git_dir: PathBuf,
}

word_enum! {
    /// Something that the user has begun with git and not finished.
    pub enum Operation {
        Rebase = "rebase",
        Merge = "merge",
        CherryPick = "cherry-pick",
        Revert = "revert",
        Bisect = "bisect",
    }
}

impl Checkout {
    pub fn operation(&self) -> Option<Operation> {
        let signs = [
            ("rebase-merge", Operation::Rebase),
            ("rebase-apply", Operation::Rebase),
            ("MERGE_HEAD", Operation::Merge),
            ("CHERRY_PICK_HEAD", Operation::CherryPick),
            ("REVERT_HEAD", Operation::Revert),
            ("sequencer", Operation::CherryPick),
            ("BISECT_START", Operation::Bisect),
        ];
        signs.into_iter().find(|(file, _)| self.git_dir.join(file).exists()).map(|(_, operation)| operation)
    }

    /// The branch to which a rebase or bisection will return, while it has HEAD detached.
    pub(super) fn borrowed_branch(&self) -> Option<String> {
        let read = |file| Some(fs::read_to_string(self.git_dir.join(file)).ok()?.trim_end().to_owned());
        match read("rebase-merge/head-name").or_else(|| read("rebase-apply/head-name")) {
            Some(name) => name.strip_prefix("refs/heads/").map(String::from),
            // From a detached HEAD it holds a commit's id.
            None => {
                read("BISECT_START").filter(|n| n.len() < 40 || n.contains(|c: char| !c.is_ascii_hexdigit()))
            }
        }
    }
}

impl From<GitLocation> for Checkout {
    fn from(location: GitLocation) -> Self {
        Self { top: location.top, git_dir: location.git_dir }
    }
}

impl Repo {
    /// The working tree that the project is in.
    pub fn checkout(&self) -> Checkout {
        self.location().clone().into()
    }

    /// The working tree that has the target checked out, or is rebasing it.
    pub fn checkout_of(&self, target: &Target) -> Result<Option<Checkout>> {
        let others = if *target == Target::Detached { Vec::new() } else { self.other_checkouts() };
        for checkout in std::iter::once(self.checkout()).chain(others) {
            let borrowed = checkout.borrowed_branch().map(Target::Branch);
            if borrowed.as_ref() == Some(target) || self.head_of(&checkout)? == *target {
                return Ok(Some(checkout));
            }
        }
        Ok(None)
    }

    fn other_checkouts(&self) -> Vec<Checkout> {
        let common = &self.location().common_dir;
        let linked =
            fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten().filter_map(|entry| {
                let pointer = fs::read_to_string(entry.path().join("gitdir")).ok()?;
                entry.path().join(pointer.trim_end_matches('\n')).canonicalize().ok()
            });
        let found =
            linked.chain([common.clone()]).filter_map(|dot_git| GitLocation::around(dot_git.parent()?));
        found.filter(|other| other.common_dir == *common && other.top != self.top()).map(Into::into).collect()
    }

    pub(super) fn head_of(&self, checkout: &Checkout) -> Result<Target> {
        let stored = fs::read_to_string(checkout.git_dir.join("HEAD")).context(|| "cannot read HEAD")?;
        let name = match stored.trim_end().strip_prefix("ref: ") {
            // The reftable format keeps only a placeholder in the file.
            Some("refs/heads/.invalid") => {
                let name =
                    self.git(["symbolic-ref", "-q", "HEAD"]).folder(&checkout.top).accepting(&[0, 1])?;
                String::from_utf8_lossy(&name).trim_end().to_owned()
            }
            name => name.unwrap_or_default().to_owned(),
        };
        Ok(name.strip_prefix("refs/heads/").map_or(Target::Detached, |name| Target::Branch(name.into())))
    }

    /// A commit on HEAD of the user's files as they are, untracked ones included and ignored ones not.
    /// Their index and files are not touched.
    pub fn snapshot_checkout(&self) -> Result<Oid> {
        let git_dir = &self.location().git_dir;
        let folder =
            tempfile::Builder::new().prefix("ratchet-").tempdir().context(|| "cannot make a folder")?;
        let index = folder.path().join("index");
        copy_index(&git_dir.join("index"), &index).context(|| "cannot copy git's index")?;
        let head = self.head()?;
        let private = |args: &[&str]| self.git(args).index(&index).settings(["core.splitIndex=false"]);
        // A nested repository with no commit cannot be added; the rest still is, and git exits with 1.
        private(&["add", "--all", "--ignore-errors"]).settings(["core.safecrlf=false"]).accepting(&[0, 1])?;
        self.commit(&private(&["write-tree"]).oid()?, &head, "The working tree")
    }
}

/// Copies an index, if there is one, with its time, from which git tells which entries it may trust.
pub(crate) fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let mut source = match File::open(from) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let (mut copy, metadata) = (File::create(to)?, source.metadata()?);
    io::copy(&mut source, &mut copy)?;
    copy.set_permissions(metadata.permissions())?;
    copy.set_modified(metadata.modified()?)
}

/// What makes `update-index -z --index-info` set a path, or remove it. `any_id` gives the length of ids.
pub(crate) fn index_line(path: &Path, entry: Option<&Entry>, any_id: &Oid) -> Vec<u8> {
    let head = match entry {
        Some(entry) => format!("{} {}\t", entry.mode.octal(), entry.oid),
        None => format!("0 {}\t", "0".repeat(any_id.as_str().len())),
    };
    [head.into_bytes(), nul_joined([path])].concat()
}

/// Whether a lock file of git's is there, and stays for two seconds.
pub(crate) fn lingers(lock: &Path) -> bool {
    (0..40).all(|_| lock.is_file().then(|| std::thread::sleep(Duration::from_millis(50))).is_some())
}
