//! The user's git settings, read once.

use super::{Repo, nul_split};
use crate::Result;
use crate::error::once;

/// Names and values, in the order in which later ones override earlier ones.
pub(crate) struct Config(Vec<(String, String)>);

impl Repo {
    pub(crate) fn config(&self) -> Result<&Config> {
        once(&self.0.config, || {
            let listing = self.git(["config", "--list", "-z"]).with_users_settings().run()?;
            let pairs = nul_split(&listing).map(|item| {
                let item = item.to_string_lossy();
                let (name, value) = item.split_once('\n').unwrap_or((&item, "true"));
                (name.to_owned(), value.to_owned())
            });
            Ok(Config(pairs.collect()))
        })
    }
}

impl Config {
    /// `name` has its section and key in lower case, as git lists them.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all().rfind(|(known, _)| *known == name).map(|(_, value)| value)
    }

    pub fn is_on(&self, name: &str) -> bool {
        let off = ["", "0", "false", "no", "off"];
        self.get(name).is_some_and(|value| !off.iter().any(|word| value.eq_ignore_ascii_case(word)))
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}
