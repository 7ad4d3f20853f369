//! What an answer must satisfy. The assertions that promptfoo has mean here what they mean there.

use std::sync::Arc;

use jsonschema::Validator;
use regex::Regex;
use serde_json::Value;

/// Looking for JSON from every brace of a longer answer would take quadratic time.
const MOST_BRACES: usize = 1000;

#[derive(Debug, Clone)]
pub struct Assertion {
    pub check: Check,
    /// The `not-` form.
    pub negated: bool,
    /// Its share of the case's score. With none, it cannot fail the case.
    pub weight: f64,
    /// What it asks for, in words.
    pub demand: String,
}

#[derive(Debug, Clone)]
pub enum Check {
    Text(TextCheck),
    /// At most this many milliseconds.
    Latency(f64),
    /// At most this many US dollars.
    Cost(f64),
    /// A model grades the answer by this text.
    Rubric {
        rubric: String,
        threshold: Option<f64>,
    },
    /// A shell line, which gets the answer and must succeed.
    Command(String),
    /// Python that gets the answer's code through `load(...)`, and must run to its end.
    Python(String),
}

/// A check that needs nothing but the answer's text.
#[derive(Debug, Clone)]
pub enum TextCheck {
    Equals(String),
    EqualsTrimmed(String),
    EqualsJson(Value),
    /// These words and no others, in any letter case and punctuation.
    OnlyWords(String),
    Contains {
        parts: Vec<String>,
        all: bool,
        any_case: bool,
    },
    StartsWith(String),
    Matches(Arc<Regex>),
    IsJson(Option<Arc<Validator>>),
    ContainsJson(Option<Arc<Validator>>),
    Within {
        text: String,
        distance: f64,
    },
}

impl Assertion {
    pub(super) fn new(check: Check, demand: impl Into<String>) -> Self {
        Self { check, negated: false, weight: 1.0, demand: demand.into() }
    }

    /// The whole answer that it asks for, if it names one.
    pub(super) fn solution(&self) -> Option<String> {
        use TextCheck::{Equals, EqualsJson, EqualsTrimmed, OnlyWords, Within};
        match &self.check {
            _ if self.negated || self.weight == 0.0 => None,
            Check::Text(Equals(text) | EqualsTrimmed(text) | OnlyWords(text) | Within { text, .. }) => {
                Some(text.clone())
            }
            Check::Text(EqualsJson(value)) => Some(value.to_string()),
            _ => None,
        }
    }
}

impl TextCheck {
    pub fn holds(&self, answer: &str) -> bool {
        let fits = |schema: &Option<Arc<Validator>>, value| {
            schema.as_ref().is_none_or(|schema| schema.is_valid(&value))
        };
        match self {
            Self::Equals(text) => answer == text,
            Self::EqualsTrimmed(text) => answer.trim().replace("\r\n", "\n") == *text,
            Self::EqualsJson(value) => {
                serde_json::from_str(answer).is_ok_and(|given| same_json(value, &given))
            }
            Self::OnlyWords(text) => bare_words(answer) == bare_words(text),
            Self::Contains { parts, all, any_case } => {
                let folded = |text: &str| if *any_case { text.to_lowercase() } else { text.to_owned() };
                let answer = folded(answer);
                let mut found = parts.iter().map(|part| answer.contains(&folded(part)));
                if *all { found.all(|found| found) } else { found.any(|found| found) }
            }
            Self::StartsWith(text) => answer.starts_with(text),
            Self::Matches(pattern) => pattern.is_match(answer),
            Self::IsJson(schema) => serde_json::from_str(answer).is_ok_and(|value| fits(schema, value)),
            Self::ContainsJson(schema) => json_objects(answer).into_iter().any(|object| fits(schema, object)),
            Self::Within { text, distance } => {
                answer.chars().count().abs_diff(text.chars().count()) as f64 <= *distance
                    && strsim::levenshtein(answer, text) as f64 <= *distance
            }
        }
    }
}

/// The outermost JSON objects in a text.
pub fn json_objects(text: &str) -> Vec<Value> {
    let (mut objects, mut next) = (Vec::new(), 0);
    for _ in 0..MOST_BRACES {
        let Some(start) = text[next..].find('{').map(|offset| next + offset) else { break };
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        next = start + 1;
        if let Some(Ok(object)) = values.next() {
            objects.push(object);
            next = start + values.byte_offset();
        }
    }
    objects
}

/// As in JavaScript, 1 and 1.0 are one number.
fn same_json(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_json(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_json(a, b)))
        }
        _ => ours == theirs,
    }
}

fn bare_words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}
