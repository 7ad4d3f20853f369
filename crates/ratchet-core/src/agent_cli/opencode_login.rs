//! OpenCode 2 keeps its logins in the database that holds its conversations and permissions.
//!
//! In the sandbox it has a database of its own. The logins are copied there before a run, and those
//! that it refreshed are copied back.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, params_from_iter};

use super::home::Home;

const DATABASE: &str = "opencode.db";
const COLUMNS: &str =
    "id, value, time_updated, integration_id, label, connector_id, method_id, active, time_created";

pub(super) struct Logins {
    users: PathBuf,
    private: PathBuf,
}

impl Logins {
    /// None when there is nothing to copy: no sandbox, no login, or version 1.
    pub fn of(home: &Home) -> Option<Self> {
        let private = home.private.as_ref()?.canonicalize().ok()?.join("data/opencode").join(DATABASE);
        let users = home.users.join(DATABASE).canonicalize().ok()?;
        (!read(&users).ok()?.is_empty()).then_some(Self { users, private })
    }

    /// Whether OpenCode has yet to make the private database.
    pub fn lack_a_place(&self) -> bool {
        read(&self.private).is_err()
    }

    pub fn lend(&self) -> rusqlite::Result<()> {
        let (logins, mut private) = (read(&self.users)?, open(&self.private)?);
        let change = private.transaction()?;
        change.execute("DELETE FROM credential", [])?;
        let insert = format!("INSERT INTO credential ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
        logins.iter().try_for_each(|login| change.execute(&insert, params_from_iter(login)).map(drop))?;
        change.commit()
    }

    pub fn take_back(&self) -> rusqlite::Result<()> {
        let users = open(&self.users)?;
        let update =
            "UPDATE credential SET value = ?2, time_updated = ?3 WHERE id = ?1 AND time_updated < ?3";
        let logins = read(&self.private)?;
        logins.iter().try_for_each(|login| users.execute(update, params_from_iter(&login[..3])).map(drop))
    }
}

/// An agent can write the private database's folder, so no link is followed.
fn open(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NOFOLLOW;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(Duration::from_secs(10))?;
    Ok(connection)
}

fn read(path: &Path) -> rusqlite::Result<Vec<Vec<Value>>> {
    let connection = open(path)?;
    let mut query = connection.prepare(&format!("SELECT {COLUMNS} FROM credential LIMIT 1000"))?;
    let width = query.column_count();
    query.query_map([], |row| (0..width).map(|column| row.get(column)).collect())?.collect()
}
