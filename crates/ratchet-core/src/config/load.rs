//! Reads `ratchet.toml`, and explains what is wrong with it.

use std::path::Path;

use super::{FILE_NAME, Settings};
use crate::{Error, Result, text};

const SIZE_LIMIT: u64 = 1 << 20;

impl Settings {
    /// The settings of the project at `root`; the defaults when it has no file.
    pub fn load(root: &Path) -> Result<Self> {
        let path = root.join(FILE_NAME);
        if path.symlink_metadata().is_err() {
            return Ok(Self::default());
        }
        Self::parse(&text::read_text(&path, SIZE_LIMIT)?)
    }

    pub fn parse(source: &str) -> Result<Self> {
        toml::from_str(source).map_err(|error| explain(source, &error))
    }
}

fn explain(source: &str, error: &toml::de::Error) -> Error {
    let start = error.span().map_or(0, |span| source.floor_char_boundary(span.start));
    let number = source[..start].matches('\n').count() + 1;
    let place = format!("{FILE_NAME}:{number}");
    let message = error.message();
    let mut quoted = message.split('`').skip(1).step_by(2);
    if message.starts_with("unknown field")
        && let Some(typed) = quoted.next()
    {
        let error = Error::invalid(format!("{place}: unknown setting `{typed}`"));
        let known: Vec<_> = quoted.collect();
        return error.with_hint(match (home_of(typed), text::nearest(typed, known)) {
            (Some(home), _) => format!("`{typed}` belongs {home}"),
            (None, Some(nearest)) => format!("did you mean `{nearest}`?"),
            (None, None) => "remove it".to_owned(),
        });
    }
    // The line itself is not shown: a key pasted here by mistake would reach the logs.
    let line = source.lines().nth(number - 1).unwrap_or_default();
    let hint = if line.contains(['“', '”', '‘', '’']) {
        "that line has curly quotes; use straight ones"
    } else {
        "mend that line; docs/settings.md lists every setting"
    };
    Error::invalid(format!("{place}: {}", message.trim())).with_hint(hint)
}

/// Where a key belongs that is spelled rightly but stands in the wrong section.
fn home_of(key: &str) -> Option<String> {
    let defaults = serde_json::to_value(Settings::default()).ok()?;
    if defaults.get(key).is_some_and(|value| !value.is_object()) {
        return Some("at the top, above the first [section]".to_owned());
    }
    let sections = defaults.as_object()?.iter().filter(|(_, section)| section.get(key).is_some());
    let names: Vec<_> = sections.map(|(name, _)| format!("[{name}]")).collect();
    (!names.is_empty()).then(|| format!("under {}", names.join(" or ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint(source: &str) -> String {
        let error = Settings::parse(source).unwrap_err();
        format!("{error}; {}", error.hint().unwrap())
    }

    #[test]
    fn a_mistyped_key_names_the_nearest() {
        assert_eq!(
            complaint("[work]\njbos = 2"),
            "ratchet.toml:2: unknown setting `jbos`; did you mean `jobs`?"
        );
    }

    #[test]
    fn a_misplaced_key_names_its_section() {
        assert!(complaint("jobs = 2").ends_with("`jobs` belongs under [work] or [learn]"));
        assert!(complaint("[work]\ncheck = 'x'").ends_with("above the first [section]"));
    }

    #[test]
    fn curly_quotes_are_named() {
        assert!(complaint("check = “pytest”").contains("curly quotes"));
    }
}
