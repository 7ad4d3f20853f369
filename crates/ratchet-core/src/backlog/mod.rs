//! Task sources: backlog files, Claude Code's task list, MCP servers and the store, as one graph.

mod document;
mod find;
mod graph;
mod guard;
mod json;
mod markdown;
mod places;
mod server;
mod sheet;
mod stamp;
mod steady;
mod stored;
mod task;
mod team;
#[cfg(test)]
mod tests;
mod title;
mod wording;
mod write;

use std::path::{Path, PathBuf};

pub use document::{LARGEST_FILE, set_mark, tick_all};
pub use find::{Unconfirmed, confirm, context_files, files, unconfirmed};
pub use guard::guard;
pub use markdown::starts_task;
pub(crate) use places::Places;
pub use stamp::{Stamp, stamp, watched_paths};
pub(crate) use steady::read_steadily;
pub use stored::{NewTask, TaskEdit, add_task, edit_task, prune};
pub use task::{Mark, Place, Priority, Task, TaskRef, all_checks};
pub use title::{Caption, Title};
pub use write::{append, write_back};

use self::document::Document;
use self::graph::{Graph, Joined};
use self::sheet::Sheet;
pub use crate::config::tasks::Source;
use crate::store::Tx;
use crate::text::{nearest, one_line};
use crate::types::TaskId;
use crate::{Error, Project, Result};

/// The key under which a choice of sources made over MCP is stored.
const CHOSEN_SOURCES: &str = "backlog.sources";

#[derive(Debug, Clone, Default)]
pub struct Backlog {
    /// In the order of their places, and then as written.
    pub tasks: Vec<Task>,
    /// The backlog files, as in [`Place`]. An agent's changes to them go through [`guard`].
    pub files: Vec<PathBuf>,
    /// Things that were read past, each with its file and line.
    pub warnings: Vec<String>,
    graph: Graph,
}

impl Backlog {
    /// Reads every source. Only an MCP server in the settings makes it start a process.
    pub fn load(project: &Project) -> Result<Self> {
        Self::load_with(project, |_| Ok(None))
    }

    /// As [`Self::load`], but a file's content is what `committed` gives for its path, if anything.
    pub fn load_with(
        project: &Project,
        committed: impl Fn(&Path) -> Result<Option<Vec<u8>>>,
    ) -> Result<Self> {
        read_steadily(project, || Places::find(project)?.read(project, &committed))
    }

    /// Reads one file's content alone.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        Self::join(vec![Document::decode(path, bytes)?.read()?], vec![path.to_owned()])
    }

    fn join(sheets: Vec<Sheet>, files: Vec<PathBuf>) -> Result<Self> {
        let Joined { tasks, graph, warnings } = graph::join(sheets)?;
        Ok(Self { tasks, files, warnings, graph })
    }

    /// The position of the task with this id; the error names the nearest one.
    pub fn position(&self, id: &str) -> Result<usize> {
        self.tasks.iter().position(|task| task.id.as_str() == id).ok_or_else(|| {
            let id = one_line(id, graph::LONGEST_QUOTED_ID);
            let hint = match nearest(&id, self.tasks.iter().map(|task| task.id.as_str())) {
                Some(likely) => format!("the nearest is `{likely}`; `ratchet tasks` lists them all"),
                None => "the backlog is empty".to_owned(),
            };
            Error::not_found(format!("no task has the id `{id}`")).with_hint(hint)
        })
    }

    /// For each task, the position of an unfinished task that holds it back; none when it is ready.
    /// `finished` is asked by position. It takes time linear in the size of the backlog.
    pub fn blockers(&self, finished: impl Fn(usize) -> bool) -> Vec<Option<u32>> {
        self.graph.blockers(&self.tasks, finished)
    }

    /// For each task, the length of the longest chain of open tasks that wait for it.
    pub fn chain_lengths(&self) -> Vec<u32> {
        self.graph.chain_lengths(&self.tasks)
    }

    /// The tasks that the one at `position` comes directly after, for showing. Schedule by [`Self::blockers`].
    pub fn depends_on(&self, position: usize) -> Vec<TaskId> {
        let direct = self.graph.direct(position as u32, self.tasks.len() as u32);
        direct.into_iter().map(|other| self.tasks[other as usize].id.clone()).collect()
    }

    /// A task's parent, that one's parent, and so on. An agent needs their words too.
    pub fn ancestors(&self, task: &Task) -> impl Iterator<Item = &Task> {
        let parent = |task: &Task| task.parent.map(|parent| &self.tasks[parent as usize]);
        std::iter::successors(parent(task), move |task| parent(task))
    }
}

/// The kinds of source in use: those in the settings, less any that were left out over MCP.
pub fn sources(project: &Project) -> Result<Vec<Source>> {
    let allowed = &project.settings.tasks.sources;
    let chosen: Vec<Source> = project.store.state(CHOSEN_SOURCES)?.unwrap_or_default();
    let both: Vec<Source> = chosen.into_iter().filter(|source| allowed.contains(source)).collect();
    Ok(if both.is_empty() { allowed.clone() } else { both })
}

pub fn choose_sources(tx: &Tx<'_>, sources: &[Source]) -> Result<()> {
    tx.set_state(CHOSEN_SOURCES, &sources)
}

/// The project with only these files as its backlog, as named on the command line; unchanged if there are none.
pub fn only_files(project: Project, files: &[PathBuf]) -> Project {
    if files.is_empty() {
        return project;
    }
    let files = files.iter().map(|file| project.host.cwd.join(file)).collect();
    project.with_settings(|settings| {
        settings.work.backlog = files;
        settings.tasks.sources = vec![Source::Files];
    })
}
