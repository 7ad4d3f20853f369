//! One project as every operation sees it: its folders, its settings and its store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use crate::config::{self, Settings};
use crate::host::{GitLocation, Host};
use crate::store::Store;
use crate::{Error, Result};

/// Cheap to clone, and to open: opening starts no process.
#[derive(Clone)]
pub struct Project {
    pub host: Arc<Host>,
    /// Where `ratchet.toml` is or would be. Checks run here, and settings name paths from here.
    /// In a monorepo it lies below the top of the working tree.
    pub root: PathBuf,
    pub git: Option<GitLocation>,
    pub settings: Arc<Settings>,
    pub store: Store,
}

/// Files that make a subfolder of a repository a project of its own.
const PROJECT_MARKERS: [&str; 2] = [config::FILE_NAME, "TODO.md"];

impl Project {
    pub fn open(host: Host) -> Result<Self> {
        crate::redact::register_environment(&host);
        let git = GitLocation::around(&host.cwd);
        let root = find_root(&host.cwd, git.as_ref());
        let settings = Arc::new(Settings::load(&root)?);
        let dir = state_dir(&root, git.as_ref());
        // What was learned and spent before `git init` goes on counting.
        Store::adopt(&state_dir(&root, None), &dir)?;
        let store = Store::open(&dir, host.clock.clone())?;
        Ok(Self { host: Arc::new(host), root, git, settings, store })
    }

    /// Whether ratchet has stored anything for the project around the host's folder.
    pub fn has_state(host: &Host) -> bool {
        let git = GitLocation::around(&host.cwd);
        Store::exists(&state_dir(&find_root(&host.cwd, git.as_ref()), git.as_ref()))
    }

    /// The root of the project around the host's folder, found without opening its store.
    pub fn root_of(host: &Host) -> PathBuf {
        find_root(&host.cwd, GitLocation::around(&host.cwd).as_ref())
    }

    /// The same project with some settings changed, as flags do.
    #[must_use]
    pub fn with_settings(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.settings));
        self
    }

    pub fn require_git(&self) -> Result<&GitLocation> {
        self.git.as_ref().ok_or_else(|| no_repository(&self.root))
    }

    /// Refuses before a project is opened, which outside a repository would leave a store in the folder.
    pub fn require_git_around(host: &Host) -> Result<()> {
        GitLocation::around(&host.cwd).map(drop).ok_or_else(|| no_repository(&host.cwd))
    }

    /// The root, relative to the top of the working tree; empty outside a monorepo.
    pub fn prefix(&self) -> &Path {
        prefix(&self.root, self.git.as_ref())
    }

    pub fn now(&self) -> Timestamp {
        self.host.clock.now()
    }
}

fn no_repository(folder: &Path) -> Error {
    Error::invalid(format!("{} is not in a git repository", folder.display()))
        .with_hint("run `ratchet init` here to make one, or change to your project's folder")
}

fn prefix<'a>(root: &'a Path, git: Option<&GitLocation>) -> &'a Path {
    git.and_then(|git| root.strip_prefix(&git.top).ok()).unwrap_or(Path::new(""))
}

fn find_root(cwd: &Path, git: Option<&GitLocation>) -> PathBuf {
    let top = git.map_or(cwd, |git| &git.top);
    let nearest_with = |marker| {
        let mut inside = cwd.ancestors().take_while(|folder| folder.starts_with(top));
        inside.find(|folder| folder.join(marker).is_file())
    };
    PROJECT_MARKERS.into_iter().find_map(nearest_with).unwrap_or(top).to_owned()
}

/// Under git's common folder, where neither `git clean` nor an agent reaches it. Each project of a
/// monorepo has its own, so that their tasks, budgets and lessons stay apart.
fn state_dir(root: &Path, git: Option<&GitLocation>) -> PathBuf {
    match git {
        None => root.join(".ratchet"),
        Some(git) if root == git.top => git.common_dir.join("ratchet"),
        Some(location) => location.common_dir.join("ratchet/projects").join(prefix(root, git)),
    }
}
