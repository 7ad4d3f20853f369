//! The branch that work lands on, and the refs under `refs/ratchet/` that keep candidates alive.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fmt, fs};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Repo, lingers};
use crate::error::once;
use crate::types::Oid;
use crate::{Error, Project, Result};

/// Where commits land. It is fixed when a run starts, so a user who switches branch does not move it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// By its short name, such as `main`.
    Branch(String),
    /// The detached HEAD of the project's working tree.
    Detached,
}

impl Target {
    pub(crate) fn ref_name(&self) -> String {
        match self {
            Self::Branch(name) => format!("refs/heads/{name}"),
            Self::Detached => "HEAD".into(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Branch(name) => f.write_str(name),
            Self::Detached => f.write_str("the detached HEAD"),
        }
    }
}

/// Projects of one monorepo share its refs, so each gets a folder of its own.
pub(super) fn namespace(prefix: &Path) -> String {
    match prefix.as_os_str().as_bytes() {
        [] => "refs/ratchet/".into(),
        path => format!("refs/ratchet/projects/{:016x}/", xxhash_rust::xxh3::xxh3_64(path)),
    }
}

impl Repo {
    /// The commit that the user has checked out.
    pub fn head(&self) -> Result<Oid> {
        self.resolve("HEAD")?.ok_or_else(|| {
            Error::invalid("the repository has no commit yet")
                .with_hint("run `ratchet init`, or `git add -A && git commit -m \"First commit\"`")
        })
    }

    /// The named branch, or else what is checked out. This writes nothing; see [`Repo::ensure`].
    pub fn target(&self, branch: Option<&str>) -> Result<Target> {
        let Some(name) = branch else {
            let checkout = self.checkout();
            return Ok(match checkout.borrowed_branch() {
                Some(name) => Target::Branch(name),
                None => self.head_of(&checkout)?,
            });
        };
        let target = Target::Branch(name.to_owned());
        let well_formed = self.git(["check-ref-format", &target.ref_name()]).output()?.status.success();
        if !well_formed || name.starts_with('-') || name == "HEAD" {
            return Err(Error::invalid(format!("`{name}` cannot be the name of a branch"))
                .with_hint("choose one such as `ratchet/tonight`"));
        }
        Ok(target)
    }

    /// Makes the branch at HEAD if it does not exist, and returns its tip.
    pub fn ensure(&self, target: &Target) -> Result<Oid> {
        if self.resolve(&target.ref_name())?.is_none() {
            let (name, head) = (target.ref_name(), self.head()?);
            self.git(["update-ref", "-m", "ratchet: created from HEAD", &name, head.as_str(), ""]).run()?;
        }
        self.tip(target)
    }

    /// Where the target is now. It costs no process.
    pub fn tip(&self, target: &Target) -> Result<Oid> {
        match self.resolve(&target.ref_name())? {
            Some(tip) => Ok(tip),
            None => self.head().and(Err(Error::not_found(format!("the branch {target} does not exist"))
                .with_hint("make it again, or start ratchet on another branch"))),
        }
    }

    /// Keeps a commit and its history from `git gc`, under a name such as `work/12`.
    pub fn pin(&self, name: &str, commit: &Oid) -> Result<()> {
        self.sync(commit, None)?;
        self.update_refs(&format!("update {}{name}\0{commit}\0\0", self.0.namespace))
    }

    /// Drops pins. A name that is not pinned is no error.
    pub fn unpin(&self, names: impl IntoIterator<Item = impl fmt::Display>) -> Result<()> {
        let delete = |name| format!("delete {}{name}\0\0", self.0.namespace);
        self.update_refs(&names.into_iter().map(delete).collect::<String>())
    }

    /// The full name of a pin, to show to a person.
    pub fn pin_name(&self, name: &str) -> String {
        format!("{}{name}", self.0.namespace)
    }

    fn update_refs(&self, commands: &str) -> Result<()> {
        let request = format!("start\0{commands}commit\0");
        let update = || {
            self.0.pins.talk(&self.git(["update-ref", "--stdin", "-z"]), |updater| {
                updater.ask(request.as_bytes())?;
                updater.line().map(drop)
            })
        };
        update().or_else(|error| if self.remove_stale_pin_locks() { update() } else { Err(error) })
    }

    /// Only ratchet writes its pins, and for an instant, so a lock that stays there was left by a kill.
    fn remove_stale_pin_locks(&self) -> bool {
        let folder = self.location().common_dir.join(&self.0.namespace);
        let files = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
        let locks: Vec<_> = files
            .map(ignore::DirEntry::into_path)
            .filter(|file| file.extension().is_some_and(|kind| kind == "lock"))
            .collect();
        locks.iter().any(|lock| lingers(lock))
            && locks.iter().filter(|lock| fs::remove_file(lock).is_ok()).count() > 0
    }

    /// The tags, in the form of a `packed-refs` file.
    pub(crate) fn tags(&self) -> Result<&[u8]> {
        let list = || self.git(["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags/"]).run();
        Ok(once(&self.0.tags, list)?)
    }
}

/// Drops the project's pins of commits made before `before`, but for those of `keep`, and lets git pack
/// its loose objects if it finds that due.
pub fn prune(project: &Project, before: Timestamp, keep: &[Oid]) -> Result<()> {
    if project.git.is_none() {
        return Ok(());
    }
    let repo = Repo::open(project)?;
    let namespace = &repo.0.namespace;
    let format = "--format=%(committerdate:unix) %(objectname) %(refname)";
    let listing = repo.git(["for-each-ref", format, namespace]).text()?;
    let expired: Vec<_> = listing
        .lines()
        .filter_map(|line| {
            let (made, rest) = line.split_once(' ')?;
            let (commit, name) = rest.split_once(' ')?;
            let name = name.strip_prefix(namespace).filter(|name| !name.starts_with("projects/"))?;
            let old = made.parse::<i64>().ok()? < before.as_second();
            (old && !keep.contains(&Oid::new(commit))).then_some(name)
        })
        .collect();
    if !expired.is_empty() {
        repo.unpin(expired)?;
    }
    // As after `git commit`, a collection that cannot run now is no failure.
    repo.git(["gc", "--auto", "--quiet"]).settings(["gc.autoDetach=false"]).output().map(drop)
}
