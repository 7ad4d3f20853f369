//! promptfoo's tests as a sheet: a column for each variable, and assertions in words under `__expected`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::{MOST_CASES, sheet, too_many_cases};
use crate::{Context, Error, Result, text};

/// Each row as the test that it would be in YAML.
pub(super) fn tests(text: &str) -> Result<Vec<Value>> {
    let found = sheet::find(text, has_assertions as fn(&[String]) -> bool);
    let (header, rows) = found.or_else(|| sheet::find(text, (|_| true) as fn(&[String]) -> bool)).unzip();
    let mut tests = Vec::new();
    for row in rows.into_iter().flatten() {
        let (line, cells) = row?;
        if tests.len() == MOST_CASES {
            return Err(too_many_cases());
        }
        tests.push(test(header.iter().flatten().zip(cells)).context(|| format!("line {line}"))?);
    }
    Ok(tests)
}

pub(super) fn has_assertions(header: &[String]) -> bool {
    header.iter().any(|title| is_assertion(title))
}

fn is_assertion(title: &str) -> bool {
    title.trim().trim_end_matches(|c: char| c.is_ascii_digit()) == "__expected"
}

fn test<'a>(cells: impl Iterator<Item = (&'a String, String)>) -> Result<Value> {
    let (mut test, mut vars, mut metadata, mut asserts) = (Map::new(), Map::new(), Map::new(), Vec::new());
    for (title, cell) in cells {
        let title = title.trim();
        let (map, name) = match title.strip_prefix("__") {
            None => (&mut vars, title),
            Some(_) if cell.trim().is_empty() => continue,
            Some(_) if is_assertion(title) => {
                asserts.push(assertion(cell.trim()));
                continue;
            }
            Some("metric") => continue,
            Some(name @ ("description" | "threshold")) => (&mut test, name),
            Some(other) => match other.strip_prefix("metadata:") {
                Some(name) => (&mut metadata, name),
                None => {
                    return Err(Error::invalid(format!(
                        "ratchet lacks the column `{}`",
                        text::one_line(title, 40)
                    )));
                }
            },
        };
        if map.insert(name.to_owned(), cell.into()).is_some() && !name.is_empty() {
            return Err(Error::invalid(format!("it has `{}` twice", text::one_line(title, 40))));
        }
    }
    let parts = [("vars", vars.into()), ("metadata", metadata.into()), ("assert", asserts.into())];
    test.extend(parts.map(|(name, part)| (name.to_owned(), part)));
    Ok(test.into())
}

/// `TYPE: VALUE`, `TYPE(THRESHOLD): VALUE`, a type that needs no value, or else the exact answer.
fn assertion(cell: &str) -> Value {
    static WORDED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)^([a-z][a-z-]*)(?:\(([0-9.]+)\))?(?::(.*))?$").expect("a valid pattern")
    });
    let worded = WORDED.captures(cell).and_then(|parts| {
        let [kind, threshold, value] = [1, 2, 3].map(|place| parts.get(place).map(|part| part.as_str()));
        let kind = kind.map(|kind| if kind == "grade" { "llm-rubric" } else { kind })?;
        let plain = kind.trim_start_matches("not-");
        let stands_alone = threshold.is_some() || plain.starts_with("is-") || plain.starts_with("contains-");
        // promptfoo's default in a sheet, which allows no edit.
        let threshold = threshold.or((plain == "levenshtein").then_some("0.75"));
        let is_worded = value.map_or(stands_alone, |value| !value.starts_with("//"));
        is_worded.then(|| json!({"type": kind, "threshold": threshold, "value": value.map(str::trim)}))
    });
    worded.unwrap_or_else(|| json!({"type": "equals", "value": cell}))
}
