//! What an answer must satisfy. The assertions that promptfoo has mean here what they mean there.

use std::sync::Arc;

use jsonschema::Validator;
use regex::Regex;
use serde_json::Value;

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
    /// A valid pattern. Compiled, each can take megabytes, and a suite may have thousands.
    Matches(String),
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
            Self::Matches(pattern) => {
                Regex::new(pattern).expect("it compiled when it was read").is_match(answer)
            }
            Self::IsJson(schema) => serde_json::from_str(answer).is_ok_and(|value| fits(schema, value)),
            Self::ContainsJson(schema) => json_objects(answer).into_iter().any(|object| fits(schema, object)),
            Self::Within { text, distance } => is_within(answer, text, *distance as usize),
        }
    }
}

/// Whether at most `edits` edits make one text the other. Ukkonen's method: it follows each diagonal of the
/// table as far as so many edits reach, so long texts cost no more than their length times `edits`.
fn is_within(first: &str, second: &str, edits: usize) -> bool {
    let [first, second] = [first, second].map(|text| text.chars().collect::<Vec<_>>());
    let (short, long) = if first.len() <= second.len() { (first, second) } else { (second, first) };
    if edits >= long.len() || long.len() - short.len() > edits {
        return edits >= long.len();
    }
    // On diagonal `d`, place `i` of the short text lies beside place `i + d - middle` of the long one.
    let middle = edits + 1;
    let mut reached: Vec<Option<usize>> = vec![None; 2 * middle + 1];
    for spent in 0..=edits {
        let mut left = None;
        for d in middle - spent.min(short.len())..=middle + spent {
            let past = |place: Option<usize>| place.map(|place| place + 1);
            let start =
                if spent == 0 { Some(0) } else { left.max(past(reached[d])).max(past(reached[d + 1])) };
            left = reached[d];
            reached[d] = start.map(|start| {
                let start = start.min(short.len()).min(long.len() + middle - d);
                let pairs = short[start..].iter().zip(&long[start + d - middle..]);
                start + pairs.take_while(|(a, b)| a == b).count()
            });
        }
        if reached[middle + long.len() - short.len()] == Some(short.len()) {
            return true;
        }
    }
    false
}

/// The outermost JSON objects in a text. The reader's limit on nesting keeps the search linear.
pub fn json_objects(text: &str) -> Vec<Value> {
    let (mut objects, mut next) = (Vec::new(), 0);
    while let Some(start) = text[next..].find('{').map(|offset| next + offset) {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        next = start + 1;
        if let Some(Ok(object)) = values.next() {
            objects.push(object);
            next = start + values.byte_offset();
        }
    }
    objects
}

/// As in JavaScript, 1 and 1.0 are one number. Whole numbers keep all their digits.
fn same_json(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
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
