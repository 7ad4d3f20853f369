//! The one way to change memory, which records what was there before, and the way back.

use std::fmt;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row};
use serde::Serialize;
use utoipa::ToSchema;

use super::index::Pending;
use super::rows::{self, Item, Table};
use super::{ChangeId, Instinct, InstinctId, Lesson, LessonId, Scope};
use crate::store::{Event, Json, Millis, Page, Paging, Tx};
use crate::types::LoopKind;
use crate::{Error, Project, Result, text};

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Change {
    pub id: ChangeId,
    pub at: Timestamp,
    pub description: String,
    pub undone: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct ChangeDetail {
    pub change: Change,
    pub items: Page<ChangedItem>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct ChangedItem {
    pub id: String,
    /// The item as it was before the change; null when the change made it.
    #[schema(value_type = Option<Object>)]
    pub before: Option<serde_json::Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum MemoryEvent {
    MemoryChanged { change: ChangeId, description: String },
}

impl fmt::Display for MemoryEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::MemoryChanged { change, description } = self;
        write!(f, "{change}: {description}")
    }
}

impl Event for MemoryEvent {
    fn source(&self) -> LoopKind {
        LoopKind::Learn
    }

    fn subject(&self) -> Option<String> {
        let Self::MemoryChanged { change, .. } = self;
        Some(change.to_string())
    }
}

/// One change in the making.
pub struct Edit<'a> {
    pub tx: &'a Tx<'a>,
    /// Given out at the first write, so that an edit which changes nothing leaves no trace.
    id: Option<ChangeId>,
    description: String,
    index: Pending,
}

/// Runs `action` as one change, in one transaction.
pub fn edit<T>(project: &Project, action: impl FnOnce(&mut Edit<'_>) -> Result<T>) -> Result<T> {
    project.store.write(|tx| {
        let mut edit = Edit { tx, id: None, description: String::new(), index: Pending::default() };
        let value = action(&mut edit)?;
        if let Some(change) = edit.id {
            edit.index.flush(tx)?;
            let description = text::one_line(&edit.description, 200);
            tx.prepare_cached("UPDATE memory_changes SET description = ? WHERE id = ?")?
                .execute((&description, change.0))?;
            tx.emit(&MemoryEvent::MemoryChanged { change, description })?;
        }
        Ok(value)
    })
}

impl Edit<'_> {
    pub fn describe(&mut self, description: impl Into<String>) {
        self.description = description.into();
    }

    /// Stores an item, new or changed, and returns its number.
    pub(super) fn put<T: Item>(&mut self, item: &T) -> Result<i64> {
        let old: Option<T> = rows::get(self.tx, item.number())?;
        old.iter().try_for_each(|old| old.unlink(self.tx))?;
        let number = item.save(self.tx)?;
        self.record(number, old.as_ref(), Some(item))?;
        Ok(number)
    }

    pub(super) fn remove<T: Item>(&mut self, item: &T) -> Result<()> {
        item.unlink(self.tx)?;
        self.tx
            .prepare_cached(&format!("DELETE FROM {} WHERE id = ?", T::TABLE))?
            .execute([item.number()])?;
        self.record(item.number(), Some(item), None)
    }

    fn record<T: Item>(&mut self, number: i64, old: Option<&T>, new: Option<&T>) -> Result<()> {
        let change = self.id()?;
        self.tx.prepare_cached("INSERT OR IGNORE INTO memory_before VALUES (?, ?, ?, ?)")?.execute((
            change.0,
            T::TABLE,
            number,
            old.map(Json),
        ))?;
        let [before, after] = [old, new].map(|item| item.map(T::shelves).unwrap_or_default());
        if before != after {
            before.0.into_iter().for_each(|shelf| self.index.remove(shelf, number, &before.1));
            after.0.into_iter().for_each(|shelf| self.index.add(shelf, number, &after.1));
        }
        Ok(())
    }

    fn id(&mut self) -> Result<ChangeId> {
        if let Some(id) = self.id {
            return Ok(id);
        }
        self.tx
            .execute("INSERT INTO memory_changes (at, description) VALUES (?, '')", [Millis(self.tx.now)])?;
        Ok(*self.id.insert(ChangeId(self.tx.last_insert_rowid())))
    }

    /// Puts back the items of one kind as they were before `change`.
    fn restore<T: Item>(&mut self, change: ChangeId) -> Result<()> {
        let mut query =
            self.tx.prepare("SELECT item, body FROM memory_before WHERE change = ? AND kind = ?")?;
        let rows = query.query_map((change.0, T::TABLE), |row| row.try_into())?;
        for (number, before) in rows.collect::<Result<Vec<(i64, Option<Json<T>>)>, _>>()? {
            match (before, rows::get::<T>(self.tx, number)?) {
                (Some(Json(before)), _) => drop(self.put(&before)?),
                (None, Some(made)) => self.remove(&made)?,
                (None, None) => {}
            }
        }
        Ok(())
    }
}

/// Takes back a change. That is a change too, which is returned, and can be undone in its turn.
pub fn undo(project: &Project, id: ChangeId) -> Result<Change> {
    let undoing = edit(project, |edit| {
        let change = find(edit.tx, id)?;
        if change.undone {
            return Err(Error::conflict(format!("{id} is undone already")));
        }
        if let Some(later) = built_on_by(edit.tx, id)? {
            return Err(Error::conflict(format!("{later} has since changed the same items as {id}"))
                .with_hint(format!("undo it first with `ratchet instincts undo {later}`")));
        }
        edit.describe(format!("undid {id} ({})", change.description));
        edit.restore::<Instinct>(id)?;
        edit.restore::<Lesson>(id)?;
        edit.restore::<Scope>(id)?;
        let undoing = edit.id()?;
        let redone = "UPDATE memory_changes SET undone = 0 WHERE id = (SELECT undoes FROM memory_changes WHERE id = ?)";
        edit.tx.execute(redone, [id.0])?;
        edit.tx.execute("UPDATE memory_changes SET undone = 1 WHERE id = ?", [id.0])?;
        edit.tx.execute("UPDATE memory_changes SET undoes = ? WHERE id = ?", [id.0, undoing.0])?;
        Ok(undoing)
    })?;
    project.store.read(|db| find(db, undoing))
}

/// The newest standing change that undoing `id` would overwrite. What `id` made can always be removed.
fn built_on_by(db: &Connection, id: ChangeId) -> Result<Option<ChangeId>> {
    let sql = "SELECT max(later.change) FROM memory_before AS ours
        JOIN memory_before AS later ON (later.kind, later.item) = (ours.kind, ours.item) AND later.change > ?1
        JOIN memory_changes AS made ON made.id = later.change
        WHERE ours.change = ?1 AND ours.body IS NOT NULL AND NOT made.undone AND coalesce(made.undoes, 0) < ?1";
    Ok(db.query_row(sql, [id.0], |row| row.get::<_, Option<i64>>(0))?.map(ChangeId))
}

/// The changes to memory, newest first.
pub fn history(project: &Project, paging: Paging) -> Result<Page<Change>> {
    project.store.read(|db| {
        let mut query =
            db.prepare_cached("SELECT * FROM memory_changes ORDER BY id DESC LIMIT ? OFFSET ?")?;
        let items = query.query_map([paging.limit, paging.offset], from_row)?.collect::<Result<_, _>>()?;
        Ok(Page { items, total: db.query_row("SELECT count(*) FROM memory_changes", [], |row| row.get(0))? })
    })
}

/// One change, with the items that it touched.
pub fn change(project: &Project, id: ChangeId, paging: Paging) -> Result<ChangeDetail> {
    let item = |row: &Row<'_>| {
        let number = row.get("item")?;
        let id = match row.get("kind")? {
            Table::Lessons => LessonId(number).to_string(),
            Table::Instincts => InstinctId(number).to_string(),
            Table::Scopes => format!("scope-{number}"),
        };
        Ok(ChangedItem { id, before: row.get::<_, Option<Json<_>>>("body")?.map(|json| json.0) })
    };
    project.store.read(|db| {
        let mut query = db.prepare("SELECT * FROM memory_before WHERE change = ? LIMIT ? OFFSET ?")?;
        let items = query.query_map((id.0, paging.limit, paging.offset), item)?.collect::<Result<_, _>>()?;
        let total =
            db.query_row("SELECT count(*) FROM memory_before WHERE change = ?", [id.0], |row| row.get(0))?;
        Ok(ChangeDetail { change: find(db, id)?, items: Page { items, total } })
    })
}

/// Stays the same for as long as memory does.
pub fn last_change(db: &Connection) -> Result<ChangeId> {
    Ok(ChangeId(db.query_row("SELECT coalesce(max(id), 0) FROM memory_changes", [], |row| row.get(0))?))
}

fn find(db: &Connection, id: ChangeId) -> Result<Change> {
    db.query_row("SELECT * FROM memory_changes WHERE id = ?", [id.0], from_row).optional()?.ok_or_else(|| {
        Error::not_found(format!("there is no {id}")).with_hint("list them with `ratchet instincts history`")
    })
}

fn from_row(row: &Row<'_>) -> rusqlite::Result<Change> {
    Ok(Change {
        id: ChangeId(row.get("id")?),
        at: row.get::<_, Millis>("at")?.0,
        description: row.get("description")?,
        undone: row.get("undone")?,
    })
}
