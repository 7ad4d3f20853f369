//! The tasks of one place, as read and before they are joined with the others.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use super::{Mark, Place, Task};
use crate::{Error, Result};

/// Tasks may nest this deep.
pub(super) const DEEPEST: usize = 32;

/// A place may hold this many tasks.
pub(super) const MOST_TASKS: usize = 200_000;

/// Who chose a task's id, which decides what happens when two are the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Naming {
    /// The user, with `id:`. It is never changed, so a clash is an error.
    Explicit,
    /// The dialect, which starts again in every file.
    Native,
    /// Ratchet, from the title.
    Derived,
}

/// How a task is written in its place.
#[derive(Debug, Clone)]
pub(super) struct Spot {
    pub naming: Naming,
    /// The text that a tick replaces; empty where nothing is ticked by editing.
    pub mark: Range<u32>,
    /// All the text that is the task's own.
    pub whole: Range<u32>,
}

impl Spot {
    pub const ELSEWHERE: Self = Self { naming: Naming::Native, mark: 0..0, whole: 0..0 };
}

pub(super) fn span(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Where in `whole` its slice `part` is.
pub(super) fn range_in(whole: &str, part: &str) -> Range<u32> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start as u32..(start + part.len()) as u32
}

/// "`task` comes after the task called `target`".
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Link {
    pub task: u32,
    pub target: String,
    pub rigour: Rigour,
}

/// What a dialect's own tool puts up with in a link. Ratchet then warns, and goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rigour {
    Strict,
    /// The target may be missing, as when it was removed.
    MayDangle,
    /// Obsidian's: it may also be part of a cycle, and a cancelled target holds nothing back.
    Loose,
}

/// Tasks that wait together, for the stage before them. Stages keep an order linear in size.
#[derive(Debug, Default)]
pub(super) struct Stage {
    /// What must be finished before the stage opens, beside all that the `previous` stage needed.
    pub needs: Range<u32>,
    pub previous: Option<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Order {
    pub stages: Vec<Stage>,
    /// The tasks that `Stage::needs` points into.
    pub needed: Vec<u32>,
    /// A task, and the stage that it waits for.
    pub waits: Vec<(u32, u32)>,
}

#[derive(Debug)]
pub(super) struct Sheet {
    pub place: Arc<Place>,
    pub tasks: Vec<Task>,
    pub spots: Vec<Spot>,
    pub links: Vec<Link>,
    pub order: Order,
    pub warnings: Vec<String>,
    /// What a tick writes, and what taking it back writes.
    pub ticked: &'static str,
    pub unticked: &'static str,
    /// A parent that its tool left open after its last child is a task still, and is not taken for done.
    pub parents_need_closing: bool,
    /// Its reader has seen that no two ids are the same, so they need no second look.
    pub has_unique_ids: bool,
}

impl Sheet {
    pub fn new(place: Place) -> Self {
        Self {
            place: Arc::new(place),
            tasks: Vec::new(),
            spots: Vec::new(),
            links: Vec::new(),
            order: Order::default(),
            warnings: Vec::new(),
            ticked: "x",
            unticked: " ",
            parents_need_closing: false,
            has_unique_ids: false,
        }
    }

    pub fn push(&mut self, task: Task, spot: Spot) -> Result<u32> {
        if self.tasks.len() == MOST_TASKS {
            return Err(too_many(&self.place, task.line));
        }
        self.tasks.push(task);
        self.spots.push(spot);
        Ok(self.tasks.len() as u32 - 1)
    }

    pub fn link(&mut self, task: u32, target: impl Into<String>, rigour: Rigour) {
        self.links.push(Link { task, target: target.into(), rigour });
    }

    pub fn warn(&mut self, line: u32, message: impl Display) {
        self.warnings.push(format!("{}:{line}: {message}", self.place));
    }

    /// Finds a task by its id in the whole backlog, which may have gained a `scope:` prefix.
    pub fn position(&self, id: &str) -> Option<usize> {
        let find = |id: &str| self.tasks.iter().position(|task| task.id.as_str() == id);
        find(id).or_else(|| find(self.place.local_id(id)))
    }

    /// The task's parent, that one's parent, and so on.
    pub fn ancestors(&self, task: usize) -> impl Iterator<Item = usize> {
        let parent = |task: usize| self.tasks[task].parent.map(|parent| parent as usize);
        std::iter::successors(parent(task), move |&task| parent(task))
    }

    /// Passes "optional" and what waits for a person down to children, and "done" up to parents.
    pub fn settle_families(&mut self) -> Result<()> {
        let mut children = Vec::new();
        for (index, task) in self.tasks.iter().enumerate().filter(|(_, task)| task.parent.is_some()) {
            let depth = self.ancestors(index).take(DEEPEST).count();
            if depth == DEEPEST {
                return Err(too_deep(&self.place, task.line));
            }
            children.push((depth, index));
        }
        if children.is_empty() {
            return Ok(());
        }
        children.sort_unstable();
        let parent_of = |task: &Task| task.parent.expect("only children are listed") as usize;
        for &(_, child) in &children {
            let parent = parent_of(&self.tasks[child]);
            let above = &self.tasks[parent];
            let (is_required, mark, needs_person) = (above.is_required(), above.mark, above.needs_person);
            let task = &mut self.tasks[child];
            task.optional |= !is_required;
            task.needs_person |= needs_person;
            if task.mark.is_open() && matches!(mark, Mark::Held | Mark::Unknown) {
                task.mark = mark;
            }
        }
        let mut unfinished = vec![false; self.tasks.len()];
        for &(_, child) in children.iter().rev() {
            self.finish_parent(child, unfinished[child]);
            let (task, parent) = (&self.tasks[child], parent_of(&self.tasks[child]));
            if task.is_required() {
                unfinished[parent] |= task.mark != Mark::Done;
                // One with a check of its own is a task that comes after its children.
                self.tasks[parent].is_parent = self.tasks[parent].check.is_none();
            }
        }
        for (index, unfinished) in unfinished.into_iter().enumerate() {
            self.finish_parent(index, unfinished);
        }
        Ok(())
    }

    fn finish_parent(&mut self, index: usize, has_unfinished_child: bool) {
        let task = &mut self.tasks[index];
        if task.is_parent && !has_unfinished_child && task.mark.is_open() {
            if self.parents_need_closing { task.is_parent = false } else { task.mark = Mark::Done }
        }
    }
}

/// For each task, whether it waits for children.
pub(super) fn with_children(tasks: &[Task]) -> Vec<bool> {
    let mut found = vec![false; tasks.len()];
    let parents = tasks.iter().filter(|task| task.is_required()).filter_map(|task| task.parent);
    parents.for_each(|parent| found[parent as usize] = true);
    found
}

pub(super) fn fault(place: &impl Display, line: u32, message: impl Display) -> Error {
    Error::invalid(format!("{place}:{line}: {message}"))
}

pub(super) fn too_many(place: &Place, line: u32) -> Error {
    fault(place, line, "there are over 200,000 tasks").with_hint("move what is finished to an archive")
}

pub(super) fn too_deep(place: &Place, line: u32) -> Error {
    fault(place, line, format!("tasks nest more than {DEEPEST} deep"))
        .with_hint("flatten the list, and see that no task is its own parent")
}
