//! Tells whether the backlog may have changed, without reading it.

use std::hash::{Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::Xxh3Default;

use super::{Places, Source, find, team};
use crate::store::{Tx, state};
use crate::{Project, Result};

const CHANGES: &str = "backlog.changes";
/// An MCP server tells of no change, so its list counts as changed this often.
const SERVER_POLL_SECONDS: i64 = 30;

#[derive(Debug, Clone, Copy)]
pub struct Stamp {
    /// Differs when the backlog may.
    pub hash: u64,
    /// False while a file is so fresh that another write could leave its times as they are.
    /// What is read then must not be cached.
    pub is_settled: bool,
}

impl PartialEq for Stamp {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

/// Take it before reading the backlog, so that a change in between shows the next time.
pub fn stamp(project: &Project) -> Result<Stamp> {
    Places::find(project)?.stamp(project)
}

impl Places {
    pub fn stamp(&self, project: &Project) -> Result<Stamp> {
        let mut files: Vec<_> = self.files.iter().map(|file| find::top(project).join(file)).collect();
        files.extend(self.team_list.iter().flat_map(|list| team::files(list)));
        let mut hasher = Xxh3Default::new();
        if self.sources.contains(&Source::Swarm) && !project.settings.tasks.servers.is_empty() {
            (project.now().as_second() / SERVER_POLL_SECONDS).hash(&mut hasher);
        }
        (&self.sources, project.store.state::<u64>(CHANGES)?).hash(&mut hasher);
        let mut is_settled = true;
        for file in files {
            file.hash(&mut hasher);
            let Ok(about) = file.metadata() else { continue };
            (about.ino(), about.len(), about.ctime(), about.ctime_nsec(), about.modified().ok())
                .hash(&mut hasher);
            // File times come from the kernel's clock, which ticks coarsely; some disks keep whole seconds.
            let grain = Duration::from_millis(if about.ctime_nsec() == 0 { 2000 } else { 20 });
            let changed = SystemTime::UNIX_EPOCH
                + Duration::new(about.ctime().max(0) as u64, about.ctime_nsec() as u32);
            is_settled &= !changed.elapsed().is_ok_and(|age| age < grain);
        }
        Ok(Stamp { hash: hasher.finish(), is_settled })
    }
}

/// Records a change that no file shows.
pub(super) fn note_change(tx: &Tx<'_>) -> Result<()> {
    tx.set_state(CHANGES, &(state::<u64>(tx, CHANGES)?.unwrap_or(0) + 1))
}

/// Folders to watch, each without its subfolders. Other sources show only in the [`stamp`].
pub fn watched_paths(project: &Project) -> Result<Vec<PathBuf>> {
    let top = find::top(project);
    let mut folders = vec![project.root.clone()];
    folders.extend(find::files(project)?.iter().filter_map(|file| Some(top.join(file).parent()?.to_owned())));
    folders.extend(team::list(project));
    folders.sort();
    folders.dedup();
    Ok(folders)
}
