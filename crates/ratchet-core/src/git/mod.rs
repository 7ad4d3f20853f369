//! The user's repository, through the git program. Paths are relative to the top of the working tree.
//!
//! Reading and writing objects starts no process: a few long-lived ones serve every request.
//! Wherever a `tree` is asked for, a commit will do.

mod checkout;
mod command;
mod commit;
mod config;
mod durable;
mod helper;
mod merge;
mod objects;
mod refs;
#[cfg(test)]
pub(crate) mod tests;
mod tree;
mod tree_format;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use checkout::{Checkout, Operation};
pub(crate) use checkout::{copy_index, index_line, lingers};
pub use command::is_safe_to_inherit;
pub(crate) use command::{Git, nul_joined, nul_split};
pub use merge::{Conflict, Rebased};
pub use refs::{Target, prune};
pub use tree::{Change, Edit, Entry, Mode};

use crate::host::{GitLocation, Host};
use crate::{Error, Project, Result};

const OLDEST_VERSION: (u32, u32) = (2, 39);

/// Cheap to clone, and for any number of threads. Open one and share it, since clones share their processes.
#[derive(Clone)]
pub struct Repo(Arc<Shared>);

struct Shared {
    launcher: command::Launcher,
    location: GitLocation,
    /// Where this project's pins are, ending in a slash.
    namespace: String,
    objects: objects::Objects,
    trees: tree::Cache,
    listed: tree::Listed,
    pins: helper::Helper,
    config: OnceLock<config::Config>,
    identity: OnceLock<commit::Identity>,
    tags: OnceLock<Vec<u8>>,
}

impl Repo {
    /// Starts no process.
    pub fn open(project: &Project) -> Result<Self> {
        Self::at(&project.host, project.require_git()?.clone(), project.prefix())
    }

    fn at(host: &Arc<Host>, location: GitLocation, prefix: &Path) -> Result<Self> {
        Ok(Self(Arc::new(Shared {
            launcher: command::Launcher::new(host)?,
            location,
            namespace: refs::namespace(prefix),
            objects: Default::default(),
            trees: Default::default(),
            listed: Default::default(),
            pins: Default::default(),
            config: OnceLock::new(),
            identity: OnceLock::new(),
            tags: OnceLock::new(),
        })))
    }

    /// The repository of the submodule at `path`, if the user has checked it out.
    pub(crate) fn submodule(&self, path: &Path) -> Result<Option<Self>> {
        let top = self.top().join(path);
        let location = GitLocation::around(&top).filter(|location| location.top == top);
        location.map(|location| Self::at(&self.0.launcher.host, location, Path::new(""))).transpose()
    }

    /// The top of the user's working tree.
    pub fn top(&self) -> &Path {
        &self.0.location.top
    }

    pub(crate) fn location(&self) -> &GitLocation {
        &self.0.location
    }

    /// Fails, with the next step, unless commits can be made here: git is new enough, there is a first
    /// commit and an identity, and signing works if it is on.
    pub fn require_ready(&self) -> Result<()> {
        let version = self.version()?;
        let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
        if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) < OLDEST_VERSION {
            let (major, minor) = OLDEST_VERSION;
            return Err(Error::invalid(format!("git {version} is too old"))
                .with_hint(format!("install git {major}.{minor} or later")));
        }
        let head = self.head()?;
        self.identity()?;
        if self.signs()? {
            self.commit_signed(&head, &head, "Try signing")?;
        }
        Ok(())
    }

    /// Such as `2.39.5`.
    pub fn version(&self) -> Result<String> {
        Ok(self.git(["version"]).text()?.trim_start_matches("git version ").to_owned())
    }
}

/// Those that lie inside no other. Git refuses to be given both a folder that becomes a file and a path in it.
pub(crate) fn outermost<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<&'a Path> {
    let all: BTreeSet<_> = paths.into_iter().map(PathBuf::as_path).collect();
    all.iter().copied().filter(|path| !path.ancestors().skip(1).any(|folder| all.contains(folder))).collect()
}

/// The first few paths, for a message.
pub fn list_paths(paths: &[impl AsRef<Path>]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<_> = paths.iter().take(SHOWN).map(|path| path.as_ref().to_string_lossy()).collect();
    match paths.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
