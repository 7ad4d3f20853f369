//! Writing, listing and deleting lessons.

use jiff::Timestamp;
use rusqlite::Connection;
use serde::Deserialize;
use utoipa::ToSchema;

use super::rows::{self, Table};
use super::words::{likeness, only_adds, terms, words};
use super::{Edit, Instinct, InstinctId, Key, Lesson, LessonId, edit, index};
use crate::store::{Page, Paging};
use crate::{Error, Project, Result, text};

/// Fixes that are this alike say the same thing.
const SAME_FIX: f64 = 0.75;
/// Outside a suite, one fix for issues less alike than this is two lessons.
const SAME_ISSUE: f64 = 0.5;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, schemars::JsonSchema, ToSchema)]
#[serde(default)]
pub struct NewLesson {
    /// What went wrong. Required.
    pub issue: String,
    /// Why it went wrong.
    pub cause: String,
    /// What to do next time. Required.
    pub fix: String,
    /// The language or framework that it concerns.
    pub stack: String,
    pub tags: Vec<String>,
}

/// The case of a suite that a lesson came from.
pub struct Source<'a> {
    pub scope: &'a str,
    pub case: Key,
    pub input: &'a str,
}

/// Adds a lesson and its rule, on trial. A near-duplicate counts as one more occurrence of the older lesson.
pub fn add_lesson(project: &Project, new: NewLesson) -> Result<Lesson> {
    edit(project, |edit| edit.write_lesson(new, None))
}

impl Edit<'_> {
    /// A merge leaves the older lesson's words alone, so they still come from one case only.
    pub fn write_lesson(&mut self, new: NewLesson, source: Option<&Source<'_>>) -> Result<Lesson> {
        let NewLesson { issue, cause, fix, stack, tags } = new;
        let (scope, now) = (source.map(|source| source.scope.to_owned()), self.tx.now);
        let mut lesson =
            Lesson { issue, cause, fix, stack, tags, scope, created: now, updated: now, ..Lesson::default() }
                .checked()?;
        if let Some(mut older) = near_duplicate(self.tx, &lesson)? {
            older.occurrences = older.occurrences.saturating_add(1);
            older.updated = now;
            self.put(&older)?;
            self.describe(format!("learned {} again: {}", older.id, older.fix));
            return Ok(older);
        }
        lesson.id = LessonId(self.put(&lesson)?);
        let stack = Some(&lesson.stack).filter(|stack| !stack.is_empty());
        let rule = Instinct {
            pattern: lesson.fix.clone(),
            trigger: source
                .map_or_else(|| lesson.issue.clone(), |source| text::clip(source.input, 2000).into()),
            tags: stack.into_iter().chain(&lesson.tags).take(8).cloned().collect(),
            scope: lesson.scope.clone(),
            origin: source.map(|source| source.case),
            lessons: vec![lesson.id],
            ..Instinct::default()
        };
        self.add_instinct(rule)?;
        self.describe(format!("added {}: {}", lesson.id, lesson.fix));
        Ok(lesson)
    }
}

fn near_duplicate(db: &Connection, new: &Lesson) -> Result<Option<Lesson>> {
    let shelf = rows::lesson_shelf(new.scope.as_deref());
    let mut near: Vec<Lesson> = rows::select(db, "WHERE fingerprint = ?", [new.fingerprint()])?;
    for (number, _) in index::search(db, &shelf, &terms(&new.fix), true, 16)? {
        near.extend(rows::get(db, number)?);
    }
    Ok(near.into_iter().find(|old| {
        likeness(&old.fix, &new.fix) >= SAME_FIX
            && only_adds(&old.fix, &new.fix)
            && decisive_words(&old.fix) == decisive_words(&new.fix)
            && (new.scope.is_some() || likeness(&old.issue, &new.issue) >= SAME_ISSUE)
    }))
}

/// Whether it forbids, and its numbers: one such word turns a fix into another.
fn decisive_words(fix: &str) -> (bool, Vec<&str>) {
    // "t" is what is left of "don't".
    let forbids = |word: &str| matches!(&*word.to_lowercase(), "not" | "never" | "no" | "avoid" | "t");
    (words(fix).any(forbids), words(fix).filter(|word| word.contains(char::is_numeric)).collect())
}

/// Lessons, the most frequent first.
pub fn lessons(project: &Project, paging: Paging) -> Result<Page<Lesson>> {
    project.store.read(|db| {
        let order = "ORDER BY occurrences DESC, id DESC LIMIT ? OFFSET ?";
        let items = rows::select(db, order, [paging.limit, paging.offset])?;
        Ok(Page { items, total: rows::count(db, Table::Lessons, "", [])? })
    })
}

pub fn lesson(project: &Project, id: LessonId) -> Result<Lesson> {
    project.store.read(|db| find(db, id))
}

/// Deletes a lesson and withdraws the instincts that rest on it alone, which it returns.
pub fn delete_lesson(project: &Project, id: LessonId) -> Result<Vec<InstinctId>> {
    edit(project, |edit| {
        let lesson = find(edit.tx, id)?;
        let mut withdrawn = Vec::new();
        let resting = "WHERE id IN (SELECT instinct FROM instinct_lessons WHERE lesson = ?)";
        for mut instinct in rows::select::<Instinct>(edit.tx, resting, [id.0])? {
            let others = instinct.lessons.iter().filter(|other| **other != id);
            if others.filter_map(|other| find(edit.tx, *other).ok()).next().is_none() {
                edit.remove(&instinct)?;
                withdrawn.push(instinct.id);
            } else {
                instinct.lessons.retain(|other| *other != id);
                edit.put(&instinct)?;
            }
        }
        edit.remove(&lesson)?;
        edit.describe(format!("deleted {id} and withdrew {}", text::count(withdrawn.len(), "instinct")));
        Ok(withdrawn)
    })
}

/// Removes the lessons of suites that no instinct rests on, and that were last learned before `before`.
pub(super) fn prune(project: &Project, before: Timestamp) -> Result<()> {
    edit(project, |edit| {
        let mut spent: Vec<Lesson> =
            rows::select(edit.tx, "WHERE id NOT IN (SELECT lesson FROM instinct_lessons)", [])?;
        spent.retain(|lesson| lesson.scope.is_some() && lesson.updated < before);
        edit.describe(format!("pruned {} that no instinct rests on", text::count(spent.len(), "lesson")));
        spent.iter().try_for_each(|lesson| edit.remove(lesson))
    })
}

fn find(db: &Connection, id: LessonId) -> Result<Lesson> {
    let unknown =
        || Error::not_found(format!("there is no {id}")).with_hint("list them with `ratchet lessons`");
    rows::get(db, id.0)?.ok_or_else(unknown)
}
