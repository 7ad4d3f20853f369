//! Lists, compares and edits trees in memory, at a cost that follows the change and not the repository.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Repo;
use super::objects::Kind;
use super::tree_format::{encode, parse};
use crate::types::Oid;
use crate::{Error, Result};

/// The cache starts afresh once it holds this many entries, which is about 3 MB.
const CACHED_ENTRIES: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    File,
    Executable,
    Symlink,
    Submodule,
    Folder,
}

impl Mode {
    pub(crate) fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Submodule => "160000",
            Self::Folder => "40000",
        }
    }

    pub(crate) fn parse(octal: &[u8]) -> Option<Self> {
        let bits = u32::from_str_radix(str::from_utf8(octal).ok()?, 8).ok()?;
        match bits & 0o170_000 {
            0o100_000 if bits & 0o100 == 0 => Some(Self::File),
            0o100_000 => Some(Self::Executable),
            0o120_000 => Some(Self::Symlink),
            0o160_000 => Some(Self::Submodule),
            0o040_000 => Some(Self::Folder),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub mode: Mode,
    pub oid: Oid,
}

/// A file that differs between two trees. A rename is a removal and an addition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

#[derive(Debug, Clone)]
pub enum Edit {
    /// Stores these very bytes, with no line-ending or other filter. An executable stays one.
    Write(PathBuf, Vec<u8>),
    /// Puts an entry of another tree at the path, or with None removes what is there.
    Set(PathBuf, Option<Entry>),
}

pub(super) type Tree = BTreeMap<OsString, Entry>;

/// Trees by their own id or their commit's, and how many entries they hold.
#[derive(Default)]
pub(super) struct Cache(Mutex<(FxHashMap<Oid, Loaded>, usize)>);

type Loaded = (Oid, Arc<Tree>);

/// The tree that was listed last and its files, from which the next listing differs little.
pub(super) type Listed = Mutex<Option<(Oid, BTreeSet<PathBuf>)>>;

impl Cache {
    fn get(&self, key: &Oid) -> Option<Loaded> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).0.get(key).cloned()
    }

    pub fn put(&self, key: Oid, loaded: Loaded) {
        let (trees, entries) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if *entries > CACHED_ENTRIES {
            trees.clear();
            *entries = 0;
        }
        *entries += loaded.1.len() + 1;
        trees.insert(key, loaded);
    }
}

impl Repo {
    /// The id of a commit's tree.
    pub fn tree_id(&self, commit: &Oid) -> Result<Oid> {
        Ok(self.load(commit)?.0)
    }

    pub fn entry(&self, tree: &Oid, path: impl AsRef<Path>) -> Result<Option<Entry>> {
        let mut found = Some(Entry { mode: Mode::Folder, oid: self.tree_id(tree)? });
        for name in path.as_ref().components().filter(|name| *name != Component::CurDir) {
            found = self.children(found.as_ref())?.get(name.as_os_str()).cloned();
        }
        Ok(found)
    }

    /// Every file, link and submodule in a tree, in order.
    pub fn files(&self, tree: &Oid) -> Result<Vec<PathBuf>> {
        let mut listed = self.0.listed.lock().unwrap_or_else(PoisonError::into_inner);
        // The last tree may have been pruned since.
        let known = listed.take().and_then(|(last, files)| Some((self.changes(&last, tree).ok()?, files)));
        let files = match known {
            None => self.entries(tree)?.into_iter().map(|(path, _)| path).collect(),
            Some((changes, mut files)) => {
                for Change { path, after, .. } in changes {
                    if after.is_some() {
                        files.insert(path);
                    } else {
                        files.remove(&path);
                    }
                }
                files
            }
        };
        Ok(listed.insert((tree.clone(), files)).1.iter().cloned().collect())
    }

    /// Like [`Repo::files`], with each one's mode and id.
    pub fn entries(&self, tree: &Oid) -> Result<Vec<(PathBuf, Entry)>> {
        let mut changes = Vec::new();
        self.compare(Path::new(""), &Tree::new(), &self.load(tree)?.1, &mut changes)?;
        Ok(changes.into_iter().filter_map(|change| Some((change.path, change.after?))).collect())
    }

    pub fn changes(&self, from: &Oid, to: &Oid) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        self.compare(Path::new(""), &self.load(from)?.1, &self.load(to)?.1, &mut changes)?;
        Ok(changes)
    }

    /// A unified diff, with renames. A file over 1 MiB shows as binary.
    pub fn diff(&self, from: &Oid, to: &Oid) -> Result<String> {
        let git = self.git(["diff-tree", "-p", "-M", "--no-ext-diff", "--no-textconv", "--end-of-options"]);
        let git = git.settings(["core.quotePath=false", "core.bigFileThreshold=1m"]);
        Ok(String::from_utf8_lossy(&git.args([from.as_str(), to.as_str()]).run()?).into_owned())
    }

    /// The id of the tree that `edits`, in order, make of `tree`.
    pub fn edit_tree(&self, tree: &Oid, edits: &[Edit]) -> Result<Oid> {
        let mut wanted = Vec::new();
        for edit in edits {
            wanted.push(match edit {
                Edit::Set(path, entry) => (names(path)?, entry.clone()),
                Edit::Write(path, bytes) => {
                    let old = self.entry(tree, path)?.map(|entry| entry.mode);
                    let mode = old.filter(|mode| *mode == Mode::Executable).unwrap_or(Mode::File);
                    (names(path)?, Some(Entry { mode, oid: self.write_blob(bytes)? }))
                }
            });
        }
        let wanted = wanted.iter().map(|(names, entry)| (&names[..], entry.as_ref())).collect();
        let (id, old) = self.load(tree)?;
        let new = self.edited(&old, wanted)?;
        if new == *old { Ok(id) } else { self.write_tree(new) }
    }

    fn edited(&self, tree: &Tree, wanted: Vec<(&[&OsStr], Option<&Entry>)>) -> Result<Tree> {
        let mut tree = tree.clone();
        let mut deeper: BTreeMap<&OsStr, Vec<_>> = BTreeMap::new();
        for (names, entry) in wanted {
            match (names, entry) {
                ([name], Some(entry)) => drop(tree.insert(name.into(), entry.clone())),
                ([name], None) => drop(tree.remove(*name)),
                _ => deeper.entry(names[0]).or_default().push((&names[1..], entry)),
            }
        }
        for (name, wanted) in deeper {
            let old = self.children(tree.get(name))?;
            let new = self.edited(&old, wanted)?;
            if new != *old {
                self.put_folder(&mut tree, name, new)?;
            }
        }
        Ok(tree)
    }

    /// Git keeps no empty folder.
    pub(super) fn put_folder(&self, parent: &mut Tree, name: &OsStr, folder: Tree) -> Result<()> {
        if folder.is_empty() {
            parent.remove(name);
        } else {
            parent.insert(name.into(), Entry { mode: Mode::Folder, oid: self.write_tree(folder)? });
        }
        Ok(())
    }

    fn compare(&self, folder: &Path, from: &Tree, to: &Tree, changes: &mut Vec<Change>) -> Result<()> {
        for name in from.keys().chain(to.keys()).collect::<BTreeSet<_>>() {
            let (old, new) = (from.get(name), to.get(name));
            if old == new {
                continue;
            }
            let path = folder.join(name);
            if [old, new].into_iter().flatten().any(|entry| entry.mode == Mode::Folder) {
                self.compare(&path, &*self.children(old)?, &*self.children(new)?, changes)?;
            }
            let [before, after] = [old, new].map(|entry| entry.filter(|e| e.mode != Mode::Folder).cloned());
            if before != after {
                changes.push(Change { path, before, after });
            }
        }
        Ok(())
    }

    /// What is in a folder. Anything else has nothing in it.
    pub(super) fn children(&self, entry: Option<&Entry>) -> Result<Arc<Tree>> {
        match entry {
            Some(Entry { mode: Mode::Folder, oid }) => Ok(self.load(oid)?.1),
            _ => Ok(Arc::default()),
        }
    }

    pub(super) fn load(&self, tree: &Oid) -> Result<Loaded> {
        if let Some(loaded) = self.0.trees.get(tree) {
            return Ok(loaded);
        }
        let (id, bytes) = self.contents(&format!("{tree}^{{tree}}"))?;
        let damaged = || Error::system(format!("the tree {id} is damaged")).with_hint("run `git fsck`");
        let entries = Arc::new(parse(&bytes, id.as_str().len() / 2).ok_or_else(damaged)?);
        self.0.trees.put(tree.clone(), (id.clone(), entries.clone()));
        Ok((id, entries))
    }

    pub(super) fn write_tree(&self, tree: Tree) -> Result<Oid> {
        let id = self.write_object(Kind::Tree, &encode(&tree))?;
        self.0.trees.put(id.clone(), (id.clone(), Arc::new(tree)));
        Ok(id)
    }
}

/// The parts of a path that a tree can hold.
fn names(path: &Path) -> Result<Vec<&OsStr>> {
    let parts = path.components().filter(|part| *part != Component::CurDir).map(|part| match part {
        Component::Normal(name) if !name.eq_ignore_ascii_case(".git") && !name.as_bytes().contains(&0) => {
            Some(name)
        }
        _ => None,
    });
    let names = parts.collect::<Option<Vec<_>>>().filter(|names| !names.is_empty());
    names.ok_or_else(|| Error::invalid(format!("{} is not a path inside the repository", path.display())))
}
