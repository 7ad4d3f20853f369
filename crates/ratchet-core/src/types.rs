//! Ids and small values that more than one loop uses.

use std::borrow::Borrow;
use std::fmt;
use std::ops::AddAssign;

use compact_str::CompactString;
use jiff::Timestamp;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
        #[serde(transparent)]
        #[schema(value_type = String)]
        pub struct $name(CompactString);

        impl $name {
            pub fn new(text: impl Into<CompactString>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl ToSql for $name {
            fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
                self.as_str().to_sql(column)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_str().map(Self::new)
            }
        }
    };
}

/// Declares an enum whose variants are spelled the same in JSON, in the store and on screen.
#[macro_export]
macro_rules! word_enum {
    ($(#[$doc:meta])* $vis:vis enum $name:ident { $($(#[$note:meta])* $variant:ident = $word:tt),+ $(,)? }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, utoipa::ToSchema)]
        $(#[$doc])*
        $vis enum $name {
            $($(#[$note])* #[serde(rename = $word)] $variant),+
        }

        impl $name {
            #[allow(dead_code, reason = "not every private enum is listed")]
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(word: &str) -> $crate::Result<Self> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err($crate::Error::invalid(format!(
                        "`{word}` is not one of {}", [$($word),+].join(", ")
                    ))),
                }
            }
        }

        impl rusqlite::ToSql for $name {
            fn to_sql(&self, column: rusqlite::types::Assign) -> rusqlite::Result<()> {
                self.as_str().to_sql(column)
            }
        }

        impl rusqlite::types::FromSql for $name {
            fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
                value.as_str()?.parse().map_err(rusqlite::types::FromSqlError::other)
            }
        }
    };
}

text_id! {
    /// Names a task across all sources, and survives the task's line moving.
    TaskId
}

text_id! {
    /// A git object name in full hexadecimal.
    Oid
}

impl Oid {
    pub fn short(&self) -> &str {
        self.0.get(..8).unwrap_or(&self.0)
    }
}

/// A proposed change, whoever wrote it: a base, and a commit on it that a ref under `refs/ratchet/` keeps.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Candidate {
    pub base: Oid,
    pub commit: Oid,
}

word_enum! {
    pub enum LoopKind {
        Work = "work",
        Learn = "learn",
        Evolve = "evolve",
    }
}

word_enum! {
    /// Why a task counts as done.
    pub enum Proof {
        /// The task's own check failed before the change and passes after it.
        Checked = "checked",
        /// The change brings a test that fails without it, and the reviewer agrees that it tests the task.
        Tested = "tested",
        /// A reviewer in a fresh conversation said yes.
        Reviewed = "reviewed",
        /// A person ran `ratchet approve`.
        Approved = "approved",
    }
}

/// Tokens of one or more calls. The four counts do not overlap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Tokens {
    pub fn total(&self) -> u64 {
        self.input + self.output + self.cache_read + self.cache_write
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input += other.input;
        self.output += other.output;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
    }
}

word_enum! {
    pub enum OutageKind {
        /// Too many requests just now.
        RateLimit = "rate_limit",
        /// A subscription's window or a daily quota is used up.
        UsageLimit = "usage_limit",
        /// Overloaded, failing, unreachable or too slow.
        Unavailable = "unavailable",
        /// The key or login was refused, or there is none.
        Auth = "auth",
        /// The account has no credit.
        Billing = "billing",
    }
}

/// A provider's failure to answer. It spends no attempt, scores no zero and approves nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Outage {
    pub kind: OutageKind,
    pub message: String,
    /// When the provider said that it would answer again.
    pub until: Option<Timestamp>,
}

impl Outage {
    pub fn new(kind: OutageKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), until: None }
    }

    /// Whether waiting is useless, because only a person can mend it.
    pub fn needs_person(&self) -> bool {
        matches!(self.kind, OutageKind::Auth | OutageKind::Billing)
    }
}

/// What came of a person's command.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[schema(as = CommandAnswer)]
pub struct Answer {
    /// False when the command was taken, but a check stood in its way.
    pub ok: bool,
    pub message: String,
}

impl Answer {
    pub fn ok(message: impl Into<String>) -> Self {
        Self { ok: true, message: message.into() }
    }
}
