//! Takes an agent's hands off the tasks in a backlog file.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::document::{Document, Format, read_text};
use super::markdown::{line_end, lines};
use super::sheet::{Link, Sheet, span};
use super::{Task, graph};

/// Past this the comparison gets coarser, and drops more of the agent's text.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// What may be kept of an agent's version of a backlog file: every task of `base` exactly as it was,
/// the open tasks that the agent added, and in Markdown its changes to text outside tasks.
/// Pass no bytes for a file that is absent. When in doubt the answer is `base`.
pub fn guard(path: &Path, base: &[u8], changed: &[u8]) -> Vec<u8> {
    let kept = || {
        let (ours, theirs) = (Document::decode(path, base).ok()?, Document::decode(path, changed).ok()?);
        let old = Version { sheet: ours.read().ok()?, text: &ours.text };
        let new = Version { sheet: theirs.read().ok()?, text: &theirs.text };
        let drafts = match Format::of(path) {
            Format::Markdown => markdown_drafts(&old, &new),
            Format::Json => vec![json_draft(&old, &new)?],
            Format::Beads => Vec::new(),
        };
        let faithful = drafts
            .iter()
            .find(|draft| read_text(path, draft).is_ok_and(|sheet| is_faithful(&old.sheet, sheet)))?;
        Some(ours.encode(faithful))
    };
    let is_worth_reading = base != changed && !changed.is_empty();
    is_worth_reading.then(kept).flatten().unwrap_or_else(|| base.to_vec())
}

struct Version<'a> {
    text: &'a str,
    sheet: Sheet,
}

impl Version<'_> {
    fn ids(&self) -> FxHashSet<&str> {
        self.sheet.tasks.iter().map(|task| task.id.as_str()).collect()
    }

    /// For each task, whether it is open and `other` has none with its id or its title.
    fn additions_to(&self, other: &Self) -> Vec<bool> {
        let ids = other.ids();
        let titles: FxHashSet<&str> = other.sheet.tasks.iter().map(|task| &*task.title).collect();
        let is_new = |task: &Task| !ids.contains(task.id.as_str()) && !titles.contains(&*task.title);
        self.sheet.tasks.iter().map(|task| task.mark.is_open() && is_new(task)).collect()
    }

    /// The lines, and for each the innermost task that it belongs to.
    fn owned_lines(&self) -> (Vec<&str>, Vec<Option<usize>>) {
        let lines: Vec<&str> = lines(self.text).collect();
        let mut owners = vec![None; lines.len()];
        for (index, (task, spot)) in self.sheet.tasks.iter().zip(&self.sheet.spots).enumerate() {
            let count = self::lines(&self.text[span(&spot.whole)]).count();
            owners[task.line as usize - 1..][..count].fill(Some(index));
        }
        (lines, owners)
    }
}

/// Ways to merge, the most generous first: additions where they stand, additions at the end, and none.
fn markdown_drafts(old: &Version<'_>, new: &Version<'_>) -> Vec<String> {
    let ((old_lines, old_owners), (new_lines, new_owners)) = (old.owned_lines(), new.owned_lines());
    let (old_keys, new_keys) = (line_keys(old, &old_lines), line_keys(new, &new_lines));
    let hunks = capture_diff_slices_deadline(
        Algorithm::Myers,
        &old_keys,
        &new_keys,
        Some(Instant::now() + DIFF_TIME),
    );

    // A new task that stands where another went missing is that task, reworded.
    let mut added = new.additions_to(old);
    let surviving = new.ids();
    let starting_in = |version: &Version<'_>, lines: Range<usize>| {
        let before = |line: usize| version.sheet.tasks.partition_point(|task| task.line as usize <= line);
        before(lines.start)..before(lines.end)
    };
    for hunk in hunks.iter().filter(|hunk| hunk.tag() == DiffTag::Replace) {
        let gone = old.sheet.tasks[starting_in(old, hunk.old_range())].iter();
        let mut arrivals: Vec<usize> = starting_in(new, hunk.new_range()).collect();
        arrivals.retain(|&task| added[task] || !new.sheet.tasks[task].mark.is_open());
        let gone: Vec<_> = gone.filter(|task| !surviving.contains(task.id.as_str())).collect();
        if gone.len() * arrivals.len() > 400 {
            arrivals.drain(..).for_each(|task| added[task] = false);
        }
        for gone in gone {
            let likeness =
                |at: &usize| strsim::sorensen_dice(&gone.title, &new.sheet.tasks[arrivals[*at]].title);
            if let Some(likest) = (0..arrivals.len()).max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
                added[arrivals.remove(likest)] = false;
            }
        }
    }

    let line_end = line_end(old.text);
    let push = |text: &mut String, line: &str| {
        if !text.is_empty() && !text.ends_with(['\n', '\r']) {
            text.push_str(line_end);
        }
        text.push_str(line);
    };
    let push_new =
        |text: &mut String, line: &str| push(text, &[line.trim_end_matches(['\r', '\n']), line_end].concat());
    let merge = |with_additions: bool| {
        let mut text = String::new();
        for hunk in &hunks {
            let is_equal = hunk.tag() == DiffTag::Equal;
            hunk.old_range()
                .filter(|&at| is_equal || old_owners[at].is_some())
                .for_each(|at| push(&mut text, old_lines[at]));
            let is_kept =
                |&at: &usize| !is_equal && new_owners[at].is_none_or(|task| with_additions && added[task]);
            hunk.new_range().filter(is_kept).for_each(|at| push_new(&mut text, new_lines[at]));
        }
        text
    };
    let mut appended = old.text.to_owned();
    for (line, owner) in new_lines.iter().zip(&new_owners) {
        if let Some(task) = owner.filter(|&task| added[task]) {
            let first = new_lines[new.sheet.tasks[task].line as usize - 1];
            let margin = &first[..first.len() - first.trim_start().len()];
            push_new(&mut appended, line.strip_prefix(margin).unwrap_or(line));
        }
    }
    vec![merge(true), appended, merge(false)]
}

/// Lines as they are compared: without their ends, and a task's first line without its mark.
fn line_keys<'a>(version: &Version<'a>, lines: &[&'a str]) -> Vec<(&'a str, &'a str)> {
    let mut keys: Vec<_> = lines.iter().map(|line| (line.trim_end(), "")).collect();
    for (task, spot) in version.sheet.tasks.iter().zip(&version.sheet.spots) {
        let line = lines[task.line as usize - 1];
        let mark = span(&(spot.mark.start - spot.whole.start..spot.mark.end - spot.whole.start));
        keys[task.line as usize - 1] = (&line[..mark.start], line[mark.end..].trim_end());
    }
    keys
}

/// The base, with the new top-level tasks after its last one.
fn json_draft(old: &Version<'_>, new: &Version<'_>) -> Option<String> {
    let last = old.sheet.tasks.iter().rposition(|task| task.parent.is_none())?;
    let last = span(&old.sheet.spots[last].whole);
    let before = &old.text[..last.start];
    let gap = &before[before.trim_end().len()..];
    let mut text = old.text[..last.end].to_owned();
    for (index, is_added) in new.additions_to(old).into_iter().enumerate() {
        if is_added && new.sheet.tasks[index].parent.is_none() {
            text.extend([",", gap, &new.text[span(&new.sheet.spots[index].whole)]]);
        }
    }
    Some(text + &old.text[last.end..])
}

/// Whether a draft means by every old task what the base meant, and adds only open tasks that fit the graph.
fn is_faithful(base: &Sheet, mut draft: Sheet) -> bool {
    fn meanings(sheet: &Sheet) -> FxHashMap<&str, (Task, Option<&str>, Vec<&str>)> {
        let id = |index: u32| sheet.tasks[index as usize].id.as_str();
        let meaning =
            |task: &Task| (Task { line: 0, parent: None, ..task.clone() }, task.parent.map(id), Vec::new());
        let mut all: FxHashMap<_, _> =
            sheet.tasks.iter().map(|task| (task.id.as_str(), meaning(task))).collect();
        for link in &sheet.links {
            all.entry(id(link.task)).and_modify(|(_, _, after)| after.push(&*link.target));
        }
        all
    }
    let (old, new) = (meanings(base), meanings(&draft));
    let is_same = old.iter().all(|(id, meaning)| new.get(id) == Some(meaning));
    // An old task would have to wait for a new child.
    let adds_only_open = new.iter().filter(|(id, _)| !old.contains_key(*id)).all(|(_, (task, parent, _))| {
        task.mark.is_open() && parent.is_none_or(|parent| !old.contains_key(parent))
    });
    let in_order = draft
        .tasks
        .iter()
        .map(|task| &task.id)
        .filter(|id| old.contains_key(id.as_str()))
        .eq(base.tasks.iter().map(|task| &task.id));
    // An old task may come after one in another file, which cannot be seen from here.
    let is_foreign = |link: &Link| {
        old.contains_key(draft.tasks[link.task as usize].id.as_str()) && !new.contains_key(&*link.target)
    };
    let is_acceptable = is_same && adds_only_open && in_order && keeps_order(base, &draft);
    draft.links = draft.links.iter().filter(|link| !is_foreign(link)).cloned().collect();
    is_acceptable && graph::join(vec![draft]).is_ok()
}

/// Whether no old task was freed from waiting for the stage before it, as by a changed heading.
fn keeps_order(base: &Sheet, draft: &Sheet) -> bool {
    draft.order.stages.len() >= base.order.stages.len() && draft.order.waits.len() >= base.order.waits.len()
}
