//! What a job may do, in terms that every kind of sandbox can enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    Hidden,
    Read,
    Write,
}

#[derive(Debug)]
pub(super) struct Policy {
    /// By real path, parents first. The deepest rule above a file decides.
    rules: BTreeMap<PathBuf, Access>,
    /// The symbolic links on the way to those paths, with their targets.
    links: BTreeMap<PathBuf, PathBuf>,
    /// Folders in which writes are thrown away instead of refused, where the sandbox can do that.
    throwaways: BTreeSet<PathBuf>,
    /// The paths that were set or limited. In a throwaway folder too, they are as their rule says.
    pinned: BTreeSet<PathBuf>,
    pub network: bool,
}

impl Policy {
    pub fn new(everything: Access, network: bool) -> Self {
        let rules = BTreeMap::from([("/".into(), everything)]);
        Self { rules, links: BTreeMap::new(), throwaways: BTreeSet::new(), pinned: BTreeSet::new(), network }
    }

    /// Replaces any rule for the same path. A path that does not exist is left out.
    pub fn set(&mut self, path: &Path, access: Access) {
        if let Some(real) = self.resolve(path) {
            self.pinned.insert(real.clone());
            self.rules.insert(real, access);
        }
    }

    /// Gives at least `access`.
    pub fn allow(&mut self, path: &Path, access: Access) {
        if let Some(real) = self.resolve(path).filter(|real| self.access(real) < access) {
            self.rules.insert(real, access);
        }
    }

    /// Gives at most `access`, except where a deeper rule gives more.
    pub fn limit(&mut self, path: &Path, access: Access) {
        let Ok(real) = path.canonicalize() else { return };
        if self.access(&real) > access {
            self.rules.insert(real.clone(), access);
        }
        self.pinned.insert(real);
    }

    /// Call it once the rules are complete. A folder that may really be written stays so.
    pub fn throw_away_writes(&mut self, folder: &Path) {
        let real = folder.canonicalize().ok();
        let real = real.filter(|real| real.parent().is_some() && self.access(real) < Access::Write);
        self.throwaways.extend(real);
    }

    /// Keeps a real path as its rule says, inside a throwaway folder too.
    pub fn pin(&mut self, path: &Path) {
        self.pinned.insert(path.to_owned());
    }

    pub fn throwaways(&self) -> impl Iterator<Item = &Path> {
        self.throwaways.iter().map(PathBuf::as_path)
    }

    pub fn is_throwaway(&self, folder: &Path) -> bool {
        self.throwaways.contains(folder)
    }

    /// Parents first.
    pub fn pinned(&self) -> impl Iterator<Item = &Path> {
        self.pinned.iter().map(PathBuf::as_path)
    }

    /// Makes `path` and all below it unwritable, whatever the rules say.
    pub fn freeze(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        let below = self.rules.iter_mut().filter(|(ruled, _)| ruled.starts_with(&real));
        below.for_each(|(_, access)| *access = Access::Read.min(*access));
        self.limit(&real, Access::Read);
    }

    /// What may be done with a real path.
    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|folder| self.rules.get(folder)).copied().unwrap_or(Access::Hidden)
    }

    /// Whether a rule names exactly this path.
    pub fn names(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| self.rules.contains_key(&real))
    }

    /// The rules that differ from what is around them, parents first.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, Access)> {
        let rules = self.rules.iter().map(|(path, access)| (path.as_path(), *access));
        rules.filter(|(path, access)| path.parent().is_none_or(|parent| self.access(parent) != *access))
    }

    /// The links that lie in hidden folders, but lead to something that is allowed.
    pub fn hidden_links(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.links.iter().filter(|(link, _)| self.access(link) == Access::Hidden)
    }

    /// Like `canonicalize`, and notes each link that it follows.
    fn resolve(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        if real != path {
            self.note_links(path, MOST_LINKS);
        }
        Some(real)
    }

    fn note_links(&mut self, path: &Path, depth: usize) -> Option<()> {
        let mut reached = PathBuf::new();
        for component in path.components() {
            if component == Component::ParentDir {
                reached.pop();
                continue;
            }
            reached.push(component);
            if let Ok(target) = reached.read_link() {
                self.note_links(&reached.parent()?.join(&target), depth.checked_sub(1)?);
                self.links.insert(reached.clone(), target);
                reached = reached.canonicalize().ok()?;
            }
        }
        Some(())
    }
}
