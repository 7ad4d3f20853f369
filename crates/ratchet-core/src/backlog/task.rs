//! A task as every source reports it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Caption, Title, wording};
use crate::config::tasks::Source;
use crate::text::one_line;
use crate::types::TaskId;
use crate::word_enum;

word_enum! {
    /// What a task's source says of it. Only `Done` counts as completed.
    pub enum Mark {
        Open = "open",
        InProgress = "in_progress",
        Done = "done",
        Cancelled = "cancelled",
        Failed = "failed",
        /// Blocked or in review: a person moves it on.
        Held = "held",
        /// A mark that the dialect does not define.
        Unknown = "unknown",
    }
}

impl Mark {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Open | Self::InProgress)
    }

    /// Reads the status words of Task Master, beads, Claude Code and MCP servers.
    pub fn from_status(status: &str) -> Self {
        match &*status.to_ascii_lowercase() {
            "pending" | "open" | "todo" | "queued" | "deferred" => Self::Open,
            "in-progress" | "in_progress" | "in progress" | "running" | "assigned" => Self::InProgress,
            "done" | "completed" | "closed" => Self::Done,
            "cancelled" | "canceled" | "deleted" | "tombstone" => Self::Cancelled,
            "failed" => Self::Failed,
            "blocked" | "review" => Self::Held,
            _ => Self::Unknown,
        }
    }
}

/// Lower goes first. A source's own numbers are used as they are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Priority(pub u32);

impl Priority {
    pub const HIGHEST: Self = Self(0);
    pub const HIGH: Self = Self(1);
    pub const MEDIUM: Self = Self(2);
    pub const NORMAL: Self = Self(3);
    pub const LOW: Self = Self(4);
    pub const LOWEST: Self = Self(5);

    pub fn from_word(word: &str) -> Option<Self> {
        Some(match word.to_ascii_lowercase().as_str() {
            "critical" | "urgent" | "highest" => Self::HIGHEST,
            "high" => Self::HIGH,
            "medium" => Self::MEDIUM,
            "normal" | "none" => Self::NORMAL,
            "low" => Self::LOW,
            "lowest" => Self::LOWEST,
            number => Self(number.trim_start_matches('p').parse().ok()?),
        })
    }
}

/// Where tasks are kept. Paths are from the top of the working tree, or absolute when outside it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// A Markdown or JSON file, which [`set_mark`](super::set_mark) ticks.
    File(PathBuf),
    /// The export of a beads database, which only `bd` may write.
    Beads(PathBuf),
    /// The folder of one of Claude Code's task lists.
    Team(PathBuf),
    /// An MCP server, by its name in the settings.
    Server(String),
    Store,
}

impl Place {
    pub fn source(&self) -> Source {
        match self {
            Self::File(_) | Self::Beads(_) => Source::Files,
            Self::Team(_) => Source::Team,
            Self::Server(_) | Self::Store => Source::Swarm,
        }
    }

    /// A word that sets its ids apart from another place's: a spec's folder, or a file's name.
    pub(super) fn scope(&self) -> String {
        let name = match self {
            Self::File(path) => {
                let folder = path.parent().and_then(|folder| folder.file_name());
                let is_generic = path.file_stem().is_some_and(|stem| stem == "tasks");
                folder.filter(|_| is_generic).or(path.file_stem()).unwrap_or_default().to_string_lossy()
            }
            Self::Beads(_) => "beads".into(),
            Self::Team(_) => "team".into(),
            Self::Server(name) => name.into(),
            Self::Store => "ratchet".into(),
        };
        name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-")
    }

    /// An id without the scope that the whole backlog may have put before it.
    pub(super) fn local_id<'a>(&self, id: &'a str) -> &'a str {
        let scoped =
            id.strip_prefix(&self.scope()).and_then(|rest| rest.trim_start_matches('_').strip_prefix(':'));
        scoped.unwrap_or(id)
    }

    /// The file whose tick can be part of a commit. Other places need [`write_back`](super::write_back).
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) if path.is_relative() => Some(path),
            _ => None,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) | Self::Beads(path) | Self::Team(path) => path.display().fmt(f),
            Self::Server(name) => write!(f, "MCP server {name}"),
            Self::Store => f.write_str("ratchet's store"),
        }
    }
}

/// All that is needed to tick a task later, in another process too.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskRef {
    pub id: TaskId,
    pub place: Place,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Task {
    pub id: TaskId,
    pub title: Title,
    /// The nearest heading above it.
    pub caption: Option<Arc<Caption>>,
    pub body: String,
    /// A parent is `Done` when its children are, whatever its own box shows.
    pub mark: Mark,
    pub place: Arc<Place>,
    /// From 1; 0 where the place has no lines.
    pub line: u32,
    pub check: Option<String>,
    pub priority: Priority,
    /// Struck through, deferred or starred: not worked, not counted, and no step in an order.
    pub optional: bool,
    /// It is finished through its children, and never given to an agent.
    pub is_parent: bool,
    /// Its wording says that only a person can do it.
    pub needs_person: bool,
    /// It asks for a test that fails until a later task is done.
    pub test_first: bool,
    /// The position of its parent in [`Backlog::tasks`](super::Backlog::tasks).
    pub parent: Option<u32>,
}

impl Task {
    pub(super) fn new(
        place: &Arc<Place>,
        line: u32,
        id: impl Into<CompactString>,
        title: impl Into<Title>,
        mark: Mark,
    ) -> Self {
        let title: Title = title.into();
        // A title goes into an environment variable and a commit's first line.
        // With no early exit, many bytes are looked at in one step.
        let has_controls = title.bytes().fold(false, |found, byte| found | byte.is_ascii_control());
        let title = if has_controls { one_line(&title, usize::MAX).into() } else { title };
        Self {
            id: TaskId::new(id),
            needs_person: wording::needs_person(&title),
            test_first: wording::is_test_first(&title),
            title,
            caption: None,
            body: String::new(),
            mark,
            place: Arc::clone(place),
            line,
            check: None,
            priority: Priority::NORMAL,
            optional: false,
            is_parent: false,
            parent: None,
        }
    }

    pub fn source(&self) -> Source {
        self.place.source()
    }

    pub fn reference(&self) -> TaskRef {
        TaskRef { id: self.id.clone(), place: Place::clone(&self.place) }
    }

    /// "TODO.md:12".
    pub fn origin(&self) -> String {
        match self.line {
            0 => self.place.to_string(),
            line => format!("{}:{line}", self.place),
        }
    }

    /// Whether the backlog is unfinished without it.
    pub fn is_required(&self) -> bool {
        !self.optional && self.mark != Mark::Cancelled
    }

    /// Whether an agent may be given it once nothing blocks it.
    pub fn is_workable(&self) -> bool {
        self.mark.is_open() && !self.optional && !self.is_parent && !self.needs_person
    }

    /// Changes when the task is reworded, or when its id passes to another, as `T001` does in each new spec.
    pub fn fingerprint(&self) -> u64 {
        let parts: [&str; 4] =
            [&self.place.to_string(), &self.title, &self.body, self.check.as_deref().unwrap_or("")];
        parts.iter().fold(0, |seed, part| xxh3_64_with_seed(part.as_bytes(), seed))
    }
}

/// One shell command that passes when each of these does.
pub fn all_checks<'a>(checks: impl IntoIterator<Item = &'a str>) -> Option<String> {
    match checks.into_iter().collect::<Vec<_>>()[..] {
        [] => None,
        [only] => Some(only.to_owned()),
        // The line ends keep a comment in one from swallowing the next.
        ref several => Some(format!("({}\n)", several.join("\n) && ("))),
    }
}
