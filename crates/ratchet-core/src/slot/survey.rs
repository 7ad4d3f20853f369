//! Finds what jobs did to a slot from the files' metadata alone, with no process and no index to read.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::thread;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Writing a larger file takes longer than a tick of the file system's clock.
const LARGEST_HASHED: u64 = 1 << 20;
/// In folders.
const WORTH_A_THREAD: usize = 16;

/// The files of the commit that a slot holds, as they were when it was switched to it.
#[derive(Default)]
pub(super) struct Survey {
    /// By the hash of the path, which keeps 50,000 files under 2 MB.
    files: FxHashMap<u64, Seen>,
}

struct Seen {
    stamp: u64,
    /// Of a file so fresh that another write could leave its times as they are.
    content: Option<u64>,
}

/// How a slot differs from its survey.
#[derive(Default)]
pub(super) struct Differences {
    pub modified: Vec<PathBuf>,
    /// Files that are not the commit's, empty folders, and the folders that were not entered.
    pub strays: Vec<PathBuf>,
    pub missing: Vec<PathBuf>,
}

#[derive(Default)]
struct Findings {
    differences: Differences,
    /// The keys of the commit's files that are there.
    met: Vec<u64>,
    folders: Vec<PathBuf>,
}

impl Survey {
    /// Knows the files by name only, so that all of them count as modified.
    pub fn expecting(paths: &[PathBuf]) -> Self {
        Self { files: paths.iter().map(|path| (key(path), Seen { stamp: 0, content: None })).collect() }
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    /// Notes `paths` as they now are. `clock` is a file that was written after them.
    pub fn note<'a>(
        &mut self,
        top: &Path,
        paths: impl IntoIterator<Item = &'a PathBuf>,
        clock: &Path,
    ) -> io::Result<()> {
        let now = changed_at(&clock.metadata()?);
        for path in paths {
            let file = top.join(path);
            let found = file.symlink_metadata()?;
            let is_fresh = changed_at(&found) >= now && found.is_file() && found.len() <= LARGEST_HASHED;
            let content = is_fresh.then(|| fs::read(&file)).transpose()?.map(|bytes| xxh3_64(&bytes));
            self.files.insert(key(path), Seen { stamp: stamp(&found), content });
        }
        Ok(())
    }

    pub fn forget(&mut self, path: &Path) {
        self.files.remove(&key(path));
    }

    /// Follows no link, and does not enter the folders that `passes_over` names. `files` lists the commit's
    /// files, and is called only if some are missing.
    pub fn compare(
        &self,
        top: &Path,
        passes_over: impl Fn(&Path) -> bool,
        files: impl FnOnce() -> io::Result<Vec<PathBuf>>,
    ) -> io::Result<Differences> {
        let mut all = Findings::default();
        let mut level = vec![PathBuf::new()];
        while !level.is_empty() {
            let mut next = Vec::new();
            for found in self.look_side_by_side(top, &level)? {
                for folder in found.folders {
                    if passes_over(&folder) { &mut all.differences.strays } else { &mut next }.push(folder);
                }
                all.met.extend(found.met);
                all.differences.modified.extend(found.differences.modified);
                all.differences.strays.extend(found.differences.strays);
            }
            level = next;
        }
        let Findings { mut differences, mut met, .. } = all;
        if met.len() < self.files.len() {
            met.sort_unstable();
            let is_missing = |key| self.files.contains_key(&key) && met.binary_search(&key).is_err();
            differences.missing = files()?.into_iter().filter(|path| is_missing(key(path))).collect();
        }
        Ok(differences)
    }

    fn look_side_by_side(&self, top: &Path, folders: &[PathBuf]) -> io::Result<Vec<Findings>> {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
        let mut shares = folders.chunks(folders.len().div_ceil(*CORES).max(WORTH_A_THREAD));
        let own = shares.next().unwrap_or_default();
        thread::scope(|scope| {
            let others: Vec<_> = shares.map(|share| scope.spawn(move || self.look(top, share))).collect();
            let others = others.into_iter().map(|thread| thread.join().expect("it does not panic"));
            [self.look(top, own)].into_iter().chain(others).collect()
        })
    }

    /// Looks at what is directly in the folders.
    fn look(&self, top: &Path, folders: &[PathBuf]) -> io::Result<Findings> {
        let mut found = Findings::default();
        for folder in folders {
            let (mut is_empty, seed) = (true, folder_key(folder));
            for entry in fs::read_dir(top.join(folder))? {
                let entry = entry?;
                let name = entry.file_name();
                is_empty = false;
                let (path, key) = (|| folder.join(&name), xxh3_64_with_seed(name.as_encoded_bytes(), seed));
                if entry.file_type()?.is_dir() {
                    found.folders.push(path());
                } else if let Some(seen) = self.files.get(&key) {
                    found.met.push(key);
                    let is_same = |hash| fs::read(entry.path()).is_ok_and(|bytes| xxh3_64(&bytes) == hash);
                    if seen.stamp != stamp(&entry.metadata()?) || !seen.content.is_none_or(is_same) {
                        found.differences.modified.push(path());
                    }
                } else {
                    found.differences.strays.push(path());
                }
            }
            if is_empty && folder.file_name().is_some() {
                found.differences.strays.push(folder.clone());
            }
        }
        Ok(found)
    }
}

fn folder_key(folder: &Path) -> u64 {
    xxh3_64(folder.as_os_str().as_encoded_bytes())
}

fn key(path: &Path) -> u64 {
    let name = path.file_name().unwrap_or_default();
    xxh3_64_with_seed(name.as_encoded_bytes(), folder_key(path.parent().unwrap_or(path)))
}

fn changed_at(file: &Metadata) -> (i64, i64) {
    (file.ctime(), file.ctime_nsec())
}

/// The time of the last change is among these, and no job can set that back.
pub(super) fn stamp(file: &Metadata) -> u64 {
    let parts = [file.ctime() as u64, file.ctime_nsec() as u64, file.ino(), file.len(), file.mode().into()];
    xxh3_64(parts.map(u64::to_le_bytes).as_flattened())
}
