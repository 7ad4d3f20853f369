//! Reusable working copies in which agents and checks run.
//!
//! A slot keeps its path and its build products between tasks. Ratchet reads and writes it with the
//! user's git directory and a private index; the `.git` inside it is for the agent alone, is never
//! opened outside the sandbox, and is made anew at each switch.

mod copies;
mod leftovers;
mod loan;
mod mirror;
mod own_git;
mod private_git;
mod setup;
mod snapshot;
mod survey;
mod switch;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
pub use snapshot::Refusal;
use xxhash_rust::xxh3::xxh3_64;

use self::loan::Loan;
use self::setup::Prepared;
use self::survey::Survey;
use crate::git::{Git, Repo};
use crate::host::{Cancel, is_older};
use crate::process::{Finished, Flow, Job, Line, Profile, Sandbox};
use crate::store::Lock;
use crate::types::Oid;
use crate::{Context, Error, Project, Result};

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
    survey: Survey,
    submodules: BTreeSet<PathBuf>,
    /// The untracked paths that outlast a switch, and that no agent has had.
    caches: BTreeSet<PathBuf>,
    /// Set from when an agent gets the slot until the next switch.
    loan: Option<Loan>,
    /// The paths that a snapshot has put in the index since.
    staged: Vec<PathBuf>,
    /// HEAD of the `.git` inside it.
    own_head: Option<Oid>,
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
        let job = job.writable(&self.top).env("RATCHET_SLOT", self.number.to_string());
        // Poetry would use the environment that the user has activated, or one in a cache that agents write.
        if self.dir.join("poetry.lock").exists() {
            return job.env("POETRY_VIRTUALENVS_IN_PROJECT", "true").without_env("VIRTUAL_ENV");
        }
        job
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
        let mut slot = Self {
            project,
            repo,
            sandbox,
            number,
            home,
            top,
            dir,
            commit: None,
            touched: true,
            survey: Survey::default(),
            submodules: BTreeSet::new(),
            caches: BTreeSet::new(),
            loan: None,
            staged: Vec::new(),
            own_head: None,
            prepared,
            _lock: lock,
        };
        if slot.was_left_on_loan() {
            slot.empty()?;
        }
        Ok(slot)
    }

    /// The project's root inside the slot.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Hands the slot to an agent. The next switch undoes all that it does there.
    pub fn lend_to_agent(&mut self) -> Result<Workplace> {
        let place = self.workplace();
        self.lend().map(|()| place)
    }

    fn workplace(&mut self) -> Workplace {
        self.touched = true;
        Workplace { dir: self.dir.clone(), top: self.top.clone(), number: self.number }
    }

    /// Runs a job whose folder is in the slot.
    pub fn run(&mut self, job: Job, profile: Profile, cancel: &Cancel) -> Result<Finished> {
        let job = self.admit(job, profile)?;
        self.sandbox.run(&job, profile, cancel)
    }

    pub fn stream(
        &mut self,
        job: Job,
        profile: Profile,
        cancel: &Cancel,
        on_line: impl FnMut(Line<'_>) -> Flow,
    ) -> Result<Finished> {
        let job = self.admit(job, profile)?;
        self.sandbox.stream(&job, profile, cancel, on_line)
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// Whether `folder`, or one above it in the slot, is a link. Writing there would leave the slot.
    fn is_behind_link(&self, folder: &Path) -> bool {
        folder.ancestors().take_while(|folder| *folder != self.top).any(Path::is_symlink)
    }

    /// Whether no link is on the way to `path`, which is from the top.
    fn is_reachable(&self, path: &Path) -> bool {
        !self.is_behind_link(self.top.join(path).parent().unwrap_or(&self.top))
    }

    /// The sandbox lets a job write its own folder, wherever a link leads.
    fn admit(&mut self, mut job: Job, profile: Profile) -> Result<Job> {
        // The strict profile's home is new each time, and Go would build its standard library again.
        if profile == Profile::Strict && self.dir.join("go.mod").exists() {
            let cache = self.home.join("go-build");
            fs::create_dir_all(&cache).context(|| format!("cannot make {}", cache.display()))?;
            job = job.writable(&cache).env("GOCACHE", cache);
        }
        if self.is_behind_link(&self.dir) {
            return Err(Error::invalid(format!("{} has become a link", self.project.prefix().display())));
        }
        Ok(self.workplace().admit(job))
    }

    fn index(&self) -> PathBuf {
        self.home.join("index")
    }

    fn git(&self, args: &[&str]) -> Result<Git<'_>> {
        private_git::in_tree(&self.repo, &self.top, &self.index(), args)
    }
}

fn slots_of(project: &Project) -> Result<PathBuf> {
    let key = xxh3_64(project.store.dir().as_os_str().as_bytes());
    Ok(project.host.cache_dir()?.join(format!("slots/{key:016x}")))
}

/// Removes the slots, of any project, that were last used before `before`.
pub fn prune(project: &Project, before: Timestamp) -> Result<()> {
    let list = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    for home in list(&project.host.cache_dir()?.join("slots")).flat_map(|slots| list(&slots)) {
        if home.is_dir()
            && is_older(home.metadata(), before)
            && let Some(_unused) = Lock::try_take(&home.with_extension("lock"))?
        {
            leftovers::remove(&home)?;
        }
    }
    Ok(())
}
