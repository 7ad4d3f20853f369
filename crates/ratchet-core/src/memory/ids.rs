//! The names of things in memory.

use std::fmt;
use std::str::FromStr;

use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use xxhash_rust::xxh3::Xxh3;

use crate::{Error, Result};

macro_rules! numbered_id {
    ($name:ident, $word:literal) => {
        #[doc = concat!("Such as `", $word, "-12`. Zero stands for one that is not stored yet.")]
        #[derive(
            Debug,
            Clone,
            Copy,
            Default,
            PartialEq,
            Eq,
            Hash,
            PartialOrd,
            Ord,
            Serialize,
            Deserialize,
            ToSchema,
        )]
        #[serde(try_from = "String", into = "String")]
        #[schema(value_type = String)]
        pub struct $name(pub(crate) i64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&format!(concat!($word, "-{}"), self.0))
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                let number = text.trim().trim_start_matches(concat!($word, "-")).parse::<u32>();
                let unknown =
                    |_| Error::not_found(format!(concat!("`{}` is no id such as ", $word, "-12"), text));
                number.map(|number| Self(number.into())).map_err(unknown)
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.to_string()
            }
        }
    };
}

numbered_id!(LessonId, "lesson");
numbered_id!(InstinctId, "instinct");
numbered_id!(ChangeId, "change");

/// A hash that stands for some texts. It has 53 bits, which every JSON reader keeps exactly.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(transparent)]
pub struct Key(pub(crate) i64);

impl Key {
    pub fn of<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Self {
        let mut hash = Xxh3::new();
        for part in parts {
            hash.update(part.as_ref());
            hash.update(&[0xff]);
        }
        Self((hash.digest() >> 11) as i64)
    }

    /// Names a case by what it asks, so that a copy in another row or suite is the same case.
    pub fn of_case(input: &str) -> Self {
        Self::of(input.to_lowercase().split_whitespace())
    }

    #[must_use]
    pub fn and(self, part: impl AsRef<[u8]>) -> Self {
        Self::of([&self.bytes()[..], part.as_ref()])
    }

    pub fn bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }
}

impl ToSql for Key {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(column)
    }
}

impl FromSql for Key {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Self)
    }
}
