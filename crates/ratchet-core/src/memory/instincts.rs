//! Adding, listing, deleting and pruning instincts.

use jiff::SignedDuration;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::rows::{self, Table};
use super::{Edit, Example, Instinct, InstinctId, InstinctKind, Key, Scope, State, edit};
use crate::store::{Millis, Page, Paging, Tx};
use crate::{Error, Project, Result, text};

const PRUNE_BELOW: f64 = 0.2;
const PRUNE_AT_AGE: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Debug, Clone, Default, PartialEq, Deserialize, ToSchema)]
#[serde(default)]
pub struct NewInstinct {
    /// The rule. An example needs none.
    pub pattern: String,
    /// The kind of input that it is for.
    pub trigger: String,
    pub example: Option<Example>,
    pub tags: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub struct InstinctFilter {
    pub state: Option<State>,
    pub kind: Option<InstinctKind>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
pub struct Pruned {
    pub pruned: u32,
    pub remaining: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
pub struct Counts {
    pub lessons: u32,
    pub instincts: u32,
    pub proven: u32,
    pub retired: u32,
}

/// Adds an instinct that rests on no lesson, on trial.
pub fn add_instinct(project: &Project, new: NewInstinct) -> Result<Instinct> {
    let NewInstinct { pattern, trigger, example, tags } = new;
    edit(project, |edit| {
        let added = edit.add_instinct(Instinct { pattern, trigger, example, tags, ..Instinct::default() })?;
        edit.describe(format!("added {}: {}", added.id, added.pattern));
        Ok(added)
    })
}

impl Edit<'_> {
    /// One that is there already gains the lessons of `new`. A new answer to an example's input replaces it.
    pub fn add_instinct(&mut self, new: Instinct) -> Result<Instinct> {
        let mut new = Instinct { created: self.tx.now, updated: self.tx.now, ..new }.checked()?;
        match twin(self.tx, new.fingerprint())? {
            Some(mut old) if old.example == new.example => {
                new.lessons.retain(|lesson| !old.lessons.contains(lesson));
                if !new.lessons.is_empty() {
                    old.lessons.append(&mut new.lessons);
                    self.put(&old)?;
                }
                return Ok(old);
            }
            Some(outdated) => self.remove(&outdated)?,
            None => {}
        }
        new.id = InstinctId(self.put(&new)?);
        Ok(new)
    }

    /// Stores what `change` does to an instinct, if it says that it did something. Returns the changed instinct.
    pub fn update_instinct(
        &mut self,
        id: InstinctId,
        change: impl FnOnce(&mut Instinct) -> bool,
    ) -> Result<Option<Instinct>> {
        // A person may have deleted it while the cycle ran.
        let Some(mut instinct) = rows::get::<Instinct>(self.tx, id.0)? else { return Ok(None) };
        if !change(&mut instinct) {
            return Ok(None);
        }
        instinct.updated = self.tx.now;
        self.put(&instinct)?;
        Ok(Some(instinct))
    }

    /// Gives or takes back the proof that examples have from their bundle. Returns how many gained it.
    pub fn judge_examples(&mut self, scope: &Scope) -> Result<u32> {
        let mut proven = 0;
        for mut example in self.examples(&scope.name)? {
            let was = example.state;
            example.judge(scope.examples_proven());
            if example.state != was {
                proven += u32::from(example.state == State::Proven);
                self.put(&Instinct { updated: self.tx.now, ..example })?;
            }
        }
        Ok(proven)
    }

    /// Removes the examples of a suite that `is_outdated` picks, and returns them.
    pub fn withdraw_examples(
        &mut self,
        scope: &str,
        is_outdated: impl FnMut(&Instinct) -> bool,
    ) -> Result<Vec<Instinct>> {
        let outdated: Vec<_> = self.examples(scope)?.into_iter().filter(is_outdated).collect();
        outdated.iter().try_for_each(|example| self.remove(example))?;
        Ok(outdated)
    }

    fn examples(&self, scope: &str) -> Result<Vec<Instinct>> {
        rows::select(self.tx, IN_USE, (scope, InstinctKind::Example))
    }

    /// How many instincts of one kind a suite has in use.
    pub fn in_use(&self, scope: &str, kind: InstinctKind) -> Result<u32> {
        rows::count(self.tx, Table::Instincts, IN_USE, (scope, kind))
    }
}

pub(super) const IN_USE: &str = "WHERE scope = ? AND kind = ? AND state != 'retired'";

pub(super) fn twin(db: &Connection, fingerprint: Key) -> Result<Option<Instinct>> {
    Ok(rows::select(db, "WHERE fingerprint = ?", [fingerprint])?.pop())
}

/// Instincts, the most confident first.
pub fn instincts(project: &Project, filter: InstinctFilter, paging: Paging) -> Result<Page<Instinct>> {
    let wanted = "WHERE (?1 IS NULL OR state = ?1) AND (?2 IS NULL OR kind = ?2)";
    project.store.read(|db| {
        let page = format!("{wanted} ORDER BY confidence DESC, id LIMIT ?3 OFFSET ?4");
        let mut items: Vec<Instinct> =
            rows::select(db, &page, (filter.state, filter.kind, paging.limit, paging.offset))?;
        items.iter_mut().for_each(|instinct| instinct.evidence.cases = Vec::new());
        // With no condition, SQLite counts an index and reads no row.
        let total = match (filter.state, filter.kind) {
            (None, None) => rows::count(db, Table::Instincts, "", [])?,
            values => rows::count(db, Table::Instincts, wanted, values)?,
        };
        Ok(Page { items, total })
    })
}

pub fn instinct(project: &Project, id: InstinctId) -> Result<Instinct> {
    project.store.read(|db| find(db, id))
}

/// Deletes an instinct, and returns it. Its lessons stay.
pub fn delete_instinct(project: &Project, id: InstinctId) -> Result<Instinct> {
    edit(project, |edit| {
        let instinct = find(edit.tx, id)?;
        edit.remove(&instinct)?;
        edit.describe(format!("deleted {id}: {}", instinct.pattern));
        Ok(instinct)
    })
}

/// Removes the instincts that are under 0.2 confidence and at least 30 days old.
pub fn prune_instincts(project: &Project) -> Result<Pruned> {
    edit(project, |edit| {
        let limits = (PRUNE_BELOW, Millis(edit.tx.now - PRUNE_AT_AGE));
        let weak: Vec<Instinct> = rows::select(edit.tx, "WHERE confidence < ? AND created <= ?", limits)?;
        weak.iter().try_for_each(|instinct| edit.remove(instinct))?;
        edit.describe(format!("pruned {}", text::count(weak.len(), "instinct")));
        Ok(Pruned { pruned: weak.len() as u32, remaining: rows::count(edit.tx, Table::Instincts, "", [])? })
    })
}

/// Notes how a prompt with these instincts ended. With no run beside it, that moves no confidence.
pub fn record_outcome(tx: &Tx<'_>, used: &[InstinctId], success: bool) -> Result<()> {
    let mut count = tx.prepare_cached(
        "UPDATE instincts SET successes = min(successes + ?1, 1 << 31), failures = min(failures + NOT ?1, 1 << 31)
        WHERE id = ?2",
    )?;
    used.iter().try_for_each(|id| Ok(count.execute((success, id.0)).map(drop)?))
}

pub fn counts(project: &Project) -> Result<Counts> {
    project.store.read(|db| {
        let states =
            "SELECT count(*) FILTER (WHERE state = ?), count(*) FILTER (WHERE state = ?) FROM instincts";
        let (proven, retired) =
            db.query_row(states, [State::Proven, State::Retired], |row| row.try_into())?;
        Ok(Counts {
            lessons: rows::count(db, Table::Lessons, "", [])?,
            instincts: rows::count(db, Table::Instincts, "", [])?,
            proven,
            retired,
        })
    })
}

fn find(db: &Connection, id: InstinctId) -> Result<Instinct> {
    let unknown =
        || Error::not_found(format!("there is no {id}")).with_hint("list them with `ratchet instincts`");
    rows::get(db, id.0)?.ok_or_else(unknown)
}
