//! Makes assertions of what a suite file says.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jsonschema::Validator;
use regex::Regex;
use serde_json::Value;

use super::{Assertion, Check, TextCheck, files, plain};
use crate::{Error, Result, text};

const KINDS: &str = "equals, contains, icontains, contains-any, contains-all, icontains-any, icontains-all, \
    starts-with, regex, is-json, contains-json, levenshtein, latency, cost, llm-rubric, command";
const DEFAULT_DISTANCE: f64 = 5.0;

/// Compiles each pattern and schema once however many cases share it.
#[derive(Default)]
pub(super) struct Compiler {
    patterns: HashSet<String>,
    schemas: HashMap<String, Arc<Validator>>,
}

impl Compiler {
    pub(super) fn assertion(
        &mut self,
        written: &str,
        value: &Value,
        threshold: Option<f64>,
    ) -> Result<Assertion> {
        let kind = written.strip_prefix("not-").unwrap_or(written);
        let needs = |what: &str| Error::invalid(format!("`{written}` needs {what}"));
        let text = || {
            let scalar = !value.is_array() && !value.is_object();
            Some(plain(value))
                .filter(|text| scalar && !text.is_empty())
                .ok_or_else(|| needs("a text as its `value`"))
        };
        let limit = || threshold.ok_or_else(|| needs("a `threshold`"));
        let any_case = kind.starts_with('i');
        let check = match kind {
            "equals" if value.is_null() => return Err(needs("a `value`")),
            "equals" if value.is_array() || value.is_object() => {
                Check::Text(TextCheck::EqualsJson(value.clone()))
            }
            "equals" => Check::Text(TextCheck::Equals(plain(value))),
            "contains" | "icontains" => {
                Check::Text(TextCheck::Contains { parts: vec![text()?], all: true, any_case })
            }
            "contains-any" | "contains-all" | "icontains-any" | "icontains-all" => {
                // Every answer holds an empty text.
                let parts = Some(list(value))
                    .filter(|parts| {
                        !(value.is_object() || parts.is_empty() || parts.contains(&String::new()))
                    })
                    .ok_or_else(|| needs("a list of texts, none of them empty, as its `value`"))?;
                Check::Text(TextCheck::Contains { parts, all: kind.ends_with("all"), any_case })
            }
            "starts-with" => Check::Text(TextCheck::StartsWith(text()?)),
            "regex" => Check::Text(TextCheck::Matches(self.pattern(&text()?)?)),
            "is-json" => Check::Text(TextCheck::IsJson(self.schema(value)?)),
            "contains-json" => Check::Text(TextCheck::ContainsJson(self.schema(value)?)),
            "levenshtein" => Check::Text(TextCheck::Within {
                text: text()?,
                distance: threshold.unwrap_or(DEFAULT_DISTANCE),
            }),
            "latency" => Check::Latency(limit()?),
            "cost" => Check::Cost(limit()?),
            "llm-rubric" if threshold > Some(1.0) => return Err(needs("a `threshold` from 0 to 1")),
            "llm-rubric" => Check::Rubric { rubric: text()?, threshold },
            "command" => Check::Command(text()?),
            _ => {
                return Err(Error::invalid(format!(
                    "ratchet lacks the assertion `{}`",
                    text::one_line(written, 60)
                ))
                .with_hint(format!("it has {KINDS}, and their `not-` forms")));
            }
        };
        let value = if value.is_null() { String::new() } else { format!(" {value}") };
        let threshold = threshold.map(|threshold| format!(" (threshold {threshold})")).unwrap_or_default();
        Ok(Assertion {
            negated: kind != written,
            ..Assertion::new(check, format!("{written}{value}{threshold}"))
        })
    }

    fn pattern(&mut self, source: &str) -> Result<String> {
        let pattern = from_javascript(source);
        if !self.patterns.contains(&pattern) {
            Regex::new(&pattern).map_err(|cause| {
                let why = cause.to_string().lines().next_back().unwrap_or_default().replace("error: ", "");
                Error::invalid(format!("cannot use the regex `{}`: {why}", text::one_line(source, 60)))
            })?;
            self.patterns.insert(pattern.clone());
        }
        Ok(pattern)
    }

    fn schema(&mut self, value: &Value) -> Result<Option<Arc<Validator>>> {
        let source = plain(value);
        if source.is_empty() || self.schemas.contains_key(&source) {
            return Ok(self.schemas.get(&source).cloned());
        }
        let schema = if value.is_string() { files::yaml(&source)? } else { value.clone() };
        // Draft 7 with formats is what promptfoo's validator reads.
        let compiled = jsonschema::draft7::options().should_validate_formats(true).build(&schema);
        let compiled =
            compiled.map_err(|cause| Error::invalid(format!("its JSON schema is not valid: {cause}")))?;
        Ok(Some(self.schemas.entry(source).or_insert(Arc::new(compiled)).clone()))
    }
}

/// A list, or one text with commas between its parts and quotes around a part that holds one.
fn list(value: &Value) -> Vec<String> {
    if let Value::Array(items) = value {
        return items.iter().map(plain).collect();
    }
    let (text, mut quoted) = (plain(value), false);
    let parts = text.split(|c| {
        quoted ^= c == '"';
        c == ',' && !quoted
    });
    let unquoted =
        |part: &str| part.strip_prefix('"')?.strip_suffix('"').map(|inner| inner.replace("\"\"", "\""));
    let parts = parts.map(str::trim).filter(|part| !part.is_empty());
    parts.map(|part| unquoted(part).unwrap_or_else(|| part.to_owned())).collect()
}

/// Respells what JavaScript reads otherwise: its classes are ASCII, and a brace or bracket that
/// opens nothing stands for itself.
fn from_javascript(pattern: &str) -> String {
    let (mut ours, mut in_class) = (String::new(), false);
    let mut rest = pattern.chars();
    while let Some(c) = rest.next() {
        let counts = || {
            let after = rest.as_str();
            after.starts_with(|c: char| c.is_ascii_digit())
                && after.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',').starts_with('}')
        };
        match c {
            '{' if !counts() => ours += r"\{",
            '[' | '&' | '~' if in_class => ours.extend(['\\', c]),
            '\\' => match rest.next() {
                Some('d') => ours += "[0-9]",
                Some('D') => ours += "[^0-9]",
                Some('w') => ours += "[0-9A-Za-z_]",
                Some('W') => ours += "[^0-9A-Za-z_]",
                Some('b') if !in_class => ours += r"(?-u:\b)",
                Some(angle @ ('<' | '>')) => ours.push(angle),
                other => ours.extend(std::iter::once(c).chain(other)),
            },
            _ => {
                in_class = (in_class || c == '[') && c != ']';
                ours.push(c);
            }
        }
    }
    ours
}
