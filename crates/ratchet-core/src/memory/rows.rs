//! How each kind of item lies in its table and on the shelves of the index.

use rusqlite::{Connection, Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::words::{Terms, terms};
use super::{Instinct, InstinctId, InstinctKind, Lesson, LessonId, Scope, State};
use crate::store::{Json, Millis};
use crate::{Result, word_enum};

word_enum! {
    pub enum Table {
        Lessons = "lessons",
        Instincts = "instincts",
        Scopes = "memory_scopes",
    }
}

pub trait Item: Serialize + DeserializeOwned {
    const TABLE: Table;

    /// Zero until it is stored.
    fn number(&self) -> i64;
    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self>;
    /// Inserts or updates its row, and returns the row's id.
    fn save(&self, db: &Connection) -> Result<i64>;

    /// Removes what other tables hold about it.
    fn unlink(&self, _db: &Connection) -> Result<()> {
        Ok(())
    }

    /// The shelves on which it can be found, and by which terms.
    fn shelves(&self) -> (Vec<String>, Terms) {
        Default::default()
    }
}

/// The items that match `clause`, which is SQL from `WHERE` on.
pub fn select<T: Item>(db: &Connection, clause: &str, params: impl Params) -> Result<Vec<T>> {
    let mut query = db.prepare_cached(&format!("SELECT * FROM {} {clause}", T::TABLE))?;
    Ok(query.query_map(params, T::from_row)?.collect::<Result<_, _>>()?)
}

pub fn get<T: Item>(db: &Connection, number: i64) -> Result<Option<T>> {
    Ok(select(db, "WHERE id = ?", [number])?.pop())
}

pub fn count(db: &Connection, table: Table, clause: &str, params: impl Params) -> Result<u32> {
    let mut query = db.prepare_cached(&format!("SELECT count(*) FROM {table} {clause}"))?;
    Ok(query.query_row(params, |row| row.get(0))?)
}

pub fn instinct_shelf(kind: InstinctKind, scope: Option<&str>) -> String {
    format!("{kind}/{}", scope.unwrap_or_default())
}

pub fn lesson_shelf(scope: Option<&str>) -> String {
    format!("lesson/{}", scope.unwrap_or_default())
}

fn body<T: DeserializeOwned>(row: &Row<'_>) -> rusqlite::Result<T> {
    Ok(row.get::<_, Json<T>>("body")?.0)
}

fn upsert(db: &Connection, sql: &str, params: impl Params) -> Result<i64> {
    db.prepare_cached(sql)?.execute(params)?;
    Ok(db.last_insert_rowid())
}

impl Item for Lesson {
    const TABLE: Table = Table::Lessons;

    fn number(&self) -> i64 {
        self.id.0
    }

    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self { id: LessonId(row.get("id")?), ..body(row)? })
    }

    fn save(&self, db: &Connection) -> Result<i64> {
        let values = (self.id.0, self.fingerprint(), self.occurrences, Json(self));
        upsert(db, "REPLACE INTO lessons VALUES (nullif(?, 0), ?, ?, ?)", values)
    }

    fn shelves(&self) -> (Vec<String>, Terms) {
        (vec![lesson_shelf(self.scope.as_deref())], terms(&self.fix))
    }
}

impl Item for Instinct {
    const TABLE: Table = Table::Instincts;

    fn number(&self) -> i64 {
        self.id.0
    }

    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        let (successes, failures): (u32, u32) = (row.get("successes")?, row.get("failures")?);
        let uses = successes.saturating_add(failures);
        Ok(Self { id: InstinctId(row.get("id")?), uses, successes, failures, ..body(row)? })
    }

    fn save(&self, db: &Connection) -> Result<i64> {
        let sql = "REPLACE INTO instincts VALUES (nullif(?1, 0), ?2, ?3, ?4, ?5, ?6, ?7,
            coalesce((SELECT successes FROM instincts WHERE id = ?1), ?8),
            coalesce((SELECT failures FROM instincts WHERE id = ?1), ?9), ?10)";
        let values = (
            self.id.0,
            self.fingerprint(),
            self.scope.as_deref().unwrap_or_default(),
            self.kind,
            self.state,
            self.confidence,
            Millis(self.created),
            self.successes,
            self.failures,
            Json(self),
        );
        let id = upsert(db, sql, values)?;
        for lesson in &self.lessons {
            db.prepare_cached("REPLACE INTO instinct_lessons VALUES (?, ?)")?.execute((lesson.0, id))?;
        }
        Ok(id)
    }

    fn unlink(&self, db: &Connection) -> Result<()> {
        for lesson in &self.lessons {
            db.prepare_cached("DELETE FROM instinct_lessons WHERE lesson = ? AND instinct = ?")?
                .execute((lesson.0, self.id.0))?;
        }
        Ok(())
    }

    fn shelves(&self) -> (Vec<String>, Terms) {
        let own = instinct_shelf(self.kind, self.scope.as_deref());
        let shelves = match (self.state, self.kind, &self.scope) {
            (State::Retired, ..) => return Default::default(),
            (State::Proven, InstinctKind::Rule, Some(_)) => vec![own, instinct_shelf(self.kind, None)],
            _ => vec![own],
        };
        let rule = if self.kind == InstinctKind::Rule { self.pattern.as_str() } else { "" };
        (shelves, terms(&format!("{} {rule} {}", self.tags.join(" "), self.trigger)))
    }
}

impl Item for Scope {
    const TABLE: Table = Table::Scopes;

    fn number(&self) -> i64 {
        self.number
    }

    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self { number: row.get("id")?, ..body(row)? })
    }

    fn save(&self, db: &Connection) -> Result<i64> {
        upsert(
            db,
            "REPLACE INTO memory_scopes VALUES (nullif(?, 0), ?, ?)",
            (self.number, &self.name, Json(self)),
        )
    }
}
