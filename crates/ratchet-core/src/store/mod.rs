//! The SQLite database that holds all state, and the locks beside it.
//!
//! Each module keeps the queries for its own tables; their definitions are in `schema/`.

mod columns;
mod intents;
mod journal;
mod lock;
mod open;

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

pub use columns::{Json, Millis, Page, Paging};
pub use intents::Intent;
use jiff::Timestamp;
pub use journal::{Entry, Event, JournalFilter, Notice, Tone};
pub use lock::Lock;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::host::Clock;
use crate::{ErrorKind, Result};

/// Idle connections beyond this are closed, since each holds a page cache.
const IDLE_CONNECTIONS: usize = 3;

/// Cheap to clone. Any number of threads and processes may use one store at once.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    dir: PathBuf,
    clock: Clock,
    idle: Mutex<Vec<Connection>>,
    /// Threads queue here, which is fairer and faster than SQLite's sleeping retries.
    writing: Mutex<()>,
    failure: Mutex<Option<String>>,
}

/// An open write transaction. State and its journal entries commit together or not at all.
pub struct Tx<'a> {
    connection: &'a Connection,
    pub now: Timestamp,
}

impl Deref for Tx<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection
    }
}

impl Store {
    /// The folder of the database, for files that belong beside it.
    pub fn dir(&self) -> &Path {
        &self.0.dir
    }

    /// Reads from one snapshot, without waiting for a writer.
    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.with_connection(|connection| query(&*connection.transaction()?))
    }

    /// Runs `change` in one transaction, which an error rolls back. Do not nest it, and do nothing slow in it.
    pub fn write<T>(&self, change: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.write_with(false, change)
    }

    /// A durable write reaches the disk before it returns; any other survives a kill but not a power cut.
    fn write_with<T>(&self, durable: bool, change: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        let _turn = self.0.writing.lock().unwrap_or_else(PoisonError::into_inner);
        self.with_connection(|connection| {
            connection.pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" })?;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = change(&Tx { connection: &transaction, now: self.0.clock.now() })?;
            transaction.commit()?;
            Ok(value)
        })
    }

    /// Reads a value that [`Tx::set_state`] stored.
    pub fn state<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.read(|connection| state(connection, key))
    }

    /// The store's latest failure in this process, once. The journal cannot tell of it.
    pub fn take_failure(&self) -> Option<String> {
        self.0.failure.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn with_connection<T>(&self, action: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let idle = || self.0.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let mut connection = spare.map_or_else(|| open::connect(&self.0.dir), Ok)?;
        let result = action(&mut connection);
        if let Some(error) = result.as_ref().err().filter(|error| *error.kind() == ErrorKind::System) {
            *self.0.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(error.with_its_hint());
        }
        let mut idle = idle();
        if idle.len() < IDLE_CONNECTIONS {
            idle.push(connection);
        }
        result
    }
}

/// Reads a small value that needs no table of its own. Keys start with their module's name.
pub fn state<T: DeserializeOwned>(connection: &Connection, key: &str) -> Result<Option<T>> {
    let mut query = connection.prepare_cached("SELECT value FROM state WHERE key = ?")?;
    Ok(query.query_row([key], |row| row.get::<_, Json<T>>(0)).optional()?.map(|json| json.0))
}

impl Tx<'_> {
    pub fn set_state<T: Serialize>(&self, key: &str, value: &T) -> Result<()> {
        self.prepare_cached("REPLACE INTO state (key, value) VALUES (?, ?)")?.execute((key, Json(value)))?;
        Ok(())
    }

    pub fn clear_state(&self, key: &str) -> Result<()> {
        self.prepare_cached("DELETE FROM state WHERE key = ?")?.execute([key])?;
        Ok(())
    }
}
