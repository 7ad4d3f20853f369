//! Reusable working copies in which agents and checks run.
//!
//! A slot keeps its path and its build products between tasks. Ratchet reads and writes it with the
//! user's git directory and a private index; the `.git` inside it is for the agent alone, is never
//! opened outside the sandbox, and is made anew at each switch.

mod copies;
mod leftovers;
mod own_git;
mod setup;
mod snapshot;
#[cfg(test)]
mod tests;

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
pub use snapshot::Refusal;
use xxhash_rust::xxh3::xxh3_64;

use self::setup::Prepared;
use crate::git::{Git, Mode, Repo};
use crate::host::Cancel;
use crate::process::{Finished, Flow, Job, Line, Profile, Sandbox};
use crate::store::Lock;
use crate::types::Oid;
use crate::{Context, Project, Result};

/// The user's settings must not make git trust a file's times or skip a file in a slot.
const EXACT: [&str; 8] = [
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustCtime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    "index.skipHash=true",
];

/// Ours until it is dropped, which runs `teardown`.
pub struct Slot {
    project: Project,
    repo: Repo,
    sandbox: Sandbox,
    number: u32,
    /// Holds the working tree, and beside it what no job may write.
    home: PathBuf,
    top: PathBuf,
    dir: PathBuf,
    /// The commit that it was last switched to.
    commit: Option<Oid>,
    /// Whether a job may have changed it since.
    touched: bool,
    prepared: Prepared,
    _lock: Lock,
}

/// What a job needs in order to run in a slot.
#[derive(Debug, Clone)]
pub struct Workplace {
    /// The project's root.
    pub dir: PathBuf,
    /// The top of the working tree, which is above `dir` in a monorepo.
    pub top: PathBuf,
    pub number: u32,
}

impl Workplace {
    pub fn admit(&self, job: Job) -> Job {
        job.writable(&self.top).env("RATCHET_SLOT", self.number.to_string())
    }
}

impl Slot {
    /// The project's lowest slot that no process has.
    pub fn acquire(project: &Project, repo: &Repo, sandbox: &Sandbox) -> Result<Self> {
        let folder = slots_of(project)?;
        let make = |path: &Path| fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
        make(&folder).context(|| format!("cannot make {}", folder.display()))?;
        let folder = folder.canonicalize().context(|| format!("cannot find {}", folder.display()))?;
        let mut number = 0;
        let lock = loop {
            match Lock::try_take(&folder.join(format!("{number}.lock")))? {
                Some(lock) => break lock,
                None => number += 1,
            }
        };
        let home = folder.join(number.to_string());
        // Some tools name things after their folder, so it has the checkout's name.
        let top = home.join("tree").join(repo.top().file_name().unwrap_or("project".as_ref()));
        make(&top).context(|| format!("cannot make {}", top.display()))?;
        let dir = top.join(project.prefix()).components().collect();
        let (project, repo, sandbox, prepared) =
            (project.clone(), repo.clone(), sandbox.clone(), Prepared::read(&home));
        Ok(Self {
            project,
            repo,
            sandbox,
            number,
            home,
            top,
            dir,
            commit: None,
            touched: true,
            prepared,
            _lock: lock,
        })
    }

    /// The project's root inside the slot.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Hands the slot to something that may change it.
    pub fn workplace(&mut self) -> Workplace {
        self.touched = true;
        Workplace { dir: self.dir.clone(), top: self.top.clone(), number: self.number }
    }

    /// Runs a job whose folder is in the slot.
    pub fn run(&mut self, job: Job, profile: Profile, cancel: &Cancel) -> Result<Finished> {
        let job = self.workplace().admit(job);
        self.sandbox.run(&job, profile, cancel)
    }

    pub fn stream(
        &mut self,
        job: Job,
        profile: Profile,
        cancel: &Cancel,
        on_line: impl FnMut(Line<'_>) -> Flow,
    ) -> Result<Finished> {
        let job = self.workplace().admit(job);
        self.sandbox.stream(&job, profile, cancel, on_line)
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// Makes the slot hold exactly that commit's files, besides build caches, what `setup` made and `copy`.
    pub fn switch_to(&mut self, commit: &Oid) -> Result<()> {
        self.switch_with_head(commit, commit)
    }

    /// As [`Self::switch_to`], but the slot's own git sees the difference from `head` as staged.
    pub fn switch_with_head(&mut self, commit: &Oid, head: &Oid) -> Result<()> {
        if self.touched || self.commit.as_ref() != Some(commit) {
            self.commit = None;
            if self.check_out(commit).is_err() {
                // A kill, a pruned object or a job's mischief broke it, and nothing in it is worth keeping.
                self.empty()?;
                self.check_out(commit).context(|| format!("cannot fill the slot {}", self.top.display()))?;
            }
            self.bring_copies()?;
            (self.commit, self.touched) = (Some(commit.clone()), false);
        }
        own_git::write(self, head)
    }

    fn check_out(&mut self, commit: &Oid) -> Result<()> {
        leftovers::remove(&self.top.join(".git"))?;
        self.git(&["read-tree", "--reset", "-u", commit.as_str()]).run()?;
        if self.touched {
            self.remove_leftovers()?;
        }
        if self.repo.entry(commit, ".gitmodules")?.is_some() {
            self.check_out_submodules(&self.repo, commit, &self.top)?;
        }
        fs::create_dir_all(&self.dir).context(|| format!("cannot make {}", self.dir.display()))
    }

    /// Their files come from the user's own copies. One that the user has not checked out stays empty.
    fn check_out_submodules(&self, repo: &Repo, commit: &Oid, top: &Path) -> Result<()> {
        for (path, entry) in
            repo.entries(commit)?.into_iter().filter(|(_, entry)| entry.mode == Mode::Submodule)
        {
            let Some(inner) = repo.submodule(&path)? else { continue };
            if inner.resolve(entry.oid.as_str())?.is_some() {
                let top = top.join(path);
                let index = self.home.join(format!("index-{:016x}", xxh3_64(top.as_os_str().as_bytes())));
                in_tree(&inner, &top, &index, &["read-tree", "--reset", "-u", entry.oid.as_str()]).run()?;
                in_tree(&inner, &top, &index, &["clean", "-qffdx"]).run()?;
                self.check_out_submodules(&inner, &entry.oid, &top)?;
            }
        }
        Ok(())
    }

    fn empty(&mut self) -> Result<()> {
        leftovers::remove(&self.home)?;
        self.prepared = Prepared::default();
        fs::create_dir_all(&self.top).context(|| format!("cannot make {}", self.top.display()))
    }

    fn index(&self) -> PathBuf {
        self.home.join("index")
    }

    fn git(&self, args: &[&str]) -> Git<'_> {
        in_tree(&self.repo, &self.top, &self.index(), args)
    }
}

fn in_tree<'a>(repo: &'a Repo, top: &'a Path, index: &Path, args: &[&str]) -> Git<'a> {
    let git = repo.git(args).settings(EXACT).folder(top).index(index);
    git.env("GIT_DIR", &repo.location().git_dir).env("GIT_WORK_TREE", top)
}

fn slots_of(project: &Project) -> Result<PathBuf> {
    let key = xxh3_64(project.store.dir().as_os_str().as_bytes());
    Ok(project.host.cache_dir()?.join(format!("slots/{key:016x}")))
}

/// Removes the slots, of any project, that were last used before `before`.
pub fn prune(project: &Project, before: Timestamp) -> Result<()> {
    let list = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    for home in list(&project.host.cache_dir()?.join("slots")).flat_map(|slots| list(&slots)) {
        let is_old = home
            .metadata()
            .and_then(|folder| folder.modified())
            .is_ok_and(|used| used < std::time::SystemTime::from(before));
        if home.is_dir()
            && is_old
            && let Some(_unused) = Lock::try_take(&home.with_extension("lock"))?
        {
            leftovers::remove(&home)?;
        }
    }
    Ok(())
}
