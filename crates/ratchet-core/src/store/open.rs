//! Opens the database, brings its format up to date, and explains its failures.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode};

use super::{Lock, Shared, Store};
use crate::host::Clock;
use crate::{Context, Error, Result};

const FILE_NAME: &str = "ratchet.db";
/// Outlives a database that was emptied or removed, which SQLite would take for a new one.
const MARKER: &str = "created";
const SMALLEST_PAGE: u64 = 512;

/// One entry per stored format. A released entry never changes: append another.
const FORMATS: [&str; 1] = [concat!(
    include_str!("schema/journal.sql"),
    include_str!("schema/budget.sql"),
    include_str!("schema/backlog.sql"),
    include_str!("schema/gate.sql"),
    include_str!("schema/work.sql"),
    include_str!("schema/autopilot.sql"),
    include_str!("schema/learn.sql"),
    include_str!("schema/evolve.sql"),
)];

const DAMAGE_HINT: &str = "ratchet leaves it as it is; restore its whole folder from a backup, salvage it \
    with sqlite3's `.recover`, or move the folder away to start afresh (commits and ticks are in git and stay)";

impl Store {
    pub fn exists(dir: &Path) -> bool {
        dir.join(FILE_NAME).exists() || dir.join(MARKER).exists()
    }

    /// Moves the store in `former` to `dir`, unless that has one.
    pub fn adopt(former: &Path, dir: &Path) -> Result<()> {
        let is_left = || !Self::exists(dir) && !former.is_symlink() && former.join(MARKER).exists();
        if !is_left() {
            return Ok(());
        }
        match fs::create_dir_all(dir).and_then(|()| fs::rename(former, dir)) {
            Err(cause) if is_left() => Err(Error::system(format!("cannot move {}", former.display()))
                .with_cause(cause)
                .with_hint(format!("move its files to {} yourself", dir.display()))),
            // Another process may have been first.
            _ => Ok(()),
        }
    }

    pub fn open(dir: &Path, clock: Clock) -> Result<Self> {
        let open = || -> Result<Connection> {
            // Prompts, diffs and output are nobody else's business.
            DirBuilder::new().recursive(true).mode(0o700).create(dir).context(|| "cannot make its folder")?;
            let mut connection = connect(dir)?;
            if format(&connection)? != FORMATS.len() {
                migrate(dir, &mut connection)?;
            }
            Ok(connection)
        };
        let connection = open().context(|| format!("cannot open {}", dir.join(FILE_NAME).display()))?;
        let idle = Mutex::new(vec![connection]);
        Ok(Self(Arc::new(Shared {
            dir: dir.to_owned(),
            clock,
            idle,
            writing: Mutex::default(),
            failure: Mutex::default(),
        })))
    }

    /// Reads the whole database, and fails if any of it is damaged.
    pub fn verify(&self) -> Result<()> {
        let finding: String =
            self.read(|db| Ok(db.query_row("PRAGMA quick_check", [], |row| row.get(0))?))?;
        if finding == "ok" { Ok(()) } else { Err(damaged().with_cause(finding)) }
    }
}

pub(super) fn connect(dir: &Path) -> Result<Connection> {
    // Before SQLite looks: beside an empty database it deletes the log, which may be all that is left.
    let is_gone = || !dir.join(FILE_NAME).metadata().is_ok_and(|file| file.len() >= SMALLEST_PAGE);
    if dir.join(MARKER).exists() && is_gone() {
        return Err(damaged().with_cause("it is missing or empty, though it was in use"));
    }
    let connection = Connection::open(dir.join(FILE_NAME))?;
    connection.busy_timeout(Duration::from_secs(60))?;
    connection.set_prepared_statement_cache_capacity(64);
    // A checkpoint on every exit would cost each short command several disk flushes.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch(
        "PRAGMA foreign_keys = ON; PRAGMA wal_autocheckpoint = 200; PRAGMA journal_size_limit = 1048576;",
    )?;
    Ok(connection)
}

fn format(connection: &Connection) -> Result<usize> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize)
}

fn migrate(dir: &Path, connection: &mut Connection) -> Result<()> {
    let _alone = Lock::wait(&dir.join("migrate.lock"))?;
    let found = format(connection)?;
    if found > FORMATS.len() {
        let message = format!("a newer ratchet wrote it in format {found}");
        return Err(Error::invalid(message).with_hint("upgrade ratchet"));
    }
    if found == 0 && dir.join(MARKER).exists() {
        return Err(damaged().with_cause("it states no format, though it was in use"));
    }
    connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;")?;
    let update = connection.transaction()?;
    update.execute_batch(&FORMATS[found..].concat())?;
    update.pragma_update(None, "user_version", FORMATS.len() as u32)?;
    update.commit()?;
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
    // Outside a repository the folder is among the user's files, which may be committed later.
    let marked = fs::write(dir.join(".gitignore"), "*\n").and_then(|()| fs::write(dir.join(MARKER), ""));
    marked.context(|| "cannot mark it as created")
}

fn damaged() -> Error {
    Error::system("the store is damaged").with_hint(DAMAGE_HINT)
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        match cause.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => damaged(),
            Some(ErrorCode::DiskFull) => {
                Self::system("the disk is full").with_hint("free some space and start again")
            }
            _ => Self::system("the store failed"),
        }
        .with_cause(cause)
    }
}

/// Until the log of a large write is emptied, every process that opens the store reads all of it.
impl Drop for Shared {
    fn drop(&mut self) {
        const LARGE: u64 = 2 << 20;
        let is_large =
            self.dir.join(format!("{FILE_NAME}-wal")).metadata().is_ok_and(|log| log.len() > LARGE);
        if let Some(connection) = self.idle.get_mut().ok().and_then(|idle| idle.first()).filter(|_| is_large)
        {
            // While another process is at work it cannot be emptied, and that process will do it.
            let _ = connection.execute_batch("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
        }
    }
}
