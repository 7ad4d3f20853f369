//! Lessons and instincts.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Evidence, InstinctId, Key, LessonId, State};
use crate::redact::redact;
use crate::stats::Pair;
use crate::{Error, Result, text, word_enum};

/// The most bytes in one text of a lesson or an instinct.
pub(super) const LONGEST_TEXT: usize = 16 << 10;
const MOST_TAGS: usize = 32;

/// What went wrong, why, and what to do about it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Lesson {
    pub id: LessonId,
    pub issue: String,
    pub cause: String,
    pub fix: String,
    pub stack: String,
    pub tags: Vec<String>,
    /// The suite that taught it, if one did.
    pub scope: Option<String>,
    /// How often it was learned; near-duplicates add to this.
    pub occurrences: u32,
    pub created: Timestamp,
    pub updated: Timestamp,
}

word_enum! {
    #[derive(Default)]
    pub enum InstinctKind {
        #[default]
        Rule = "rule",
        Example = "example",
    }
}

/// An input with a right answer, shown to a model as earlier turns.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Example {
    pub input: String,
    pub answer: String,
}

/// What goes into prompts: a rule or a worked example.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Instinct {
    pub id: InstinctId,
    pub kind: InstinctKind,
    /// The rule, or the example in one line.
    pub pattern: String,
    /// It is recalled for inputs that are like this text.
    pub trigger: String,
    pub example: Option<Example>,
    pub tags: Vec<String>,
    /// The suite that taught it. Other prompts do not get it, unless it is a proven rule.
    pub scope: Option<String>,
    /// The case that it came from, which is never scored with it.
    pub origin: Option<Key>,
    pub lessons: Vec<LessonId>,
    pub state: State,
    /// The posterior probability that it helps. Only paired runs move it.
    pub confidence: f64,
    pub evidence: Evidence,
    /// Prompts that it was in, and how those ended. These measure the tasks as much as the instinct.
    pub uses: u32,
    pub successes: u32,
    pub failures: u32,
    pub created: Timestamp,
    pub updated: Timestamp,
}

impl Default for Instinct {
    fn default() -> Self {
        Self {
            id: InstinctId::default(),
            kind: InstinctKind::Rule,
            pattern: String::new(),
            trigger: String::new(),
            example: None,
            tags: Vec::new(),
            scope: None,
            origin: None,
            lessons: Vec::new(),
            state: State::Trial,
            confidence: 0.5,
            evidence: Evidence::default(),
            uses: 0,
            successes: 0,
            failures: 0,
            created: Timestamp::UNIX_EPOCH,
            updated: Timestamp::UNIX_EPOCH,
        }
    }
}

impl Example {
    pub(crate) fn as_stored(input: &str, answer: &str) -> Self {
        Self { input: stored(input), answer: stored(answer) }
    }
}

impl Lesson {
    /// Makes text from outside fit to be stored.
    pub(super) fn checked(mut self) -> Result<Self> {
        clean([&mut self.issue, &mut self.cause, &mut self.fix, &mut self.stack], &mut self.tags)?;
        if self.issue.is_empty() || self.fix.is_empty() {
            return Err(Error::invalid("a lesson needs an `issue` and a `fix`"));
        }
        self.occurrences = self.occurrences.max(1);
        Ok(self)
    }

    pub(super) fn fingerprint(&self) -> Key {
        Key::of([self.scope.as_deref().unwrap_or_default(), &self.issue, &self.cause, &self.fix])
    }
}

impl Instinct {
    /// Makes text from outside fit to be stored.
    pub(super) fn checked(mut self) -> Result<Self> {
        let example = self.example.iter_mut().flat_map(|example| [&mut example.input, &mut example.answer]);
        clean(example.chain([&mut self.pattern, &mut self.trigger]), &mut self.tags)?;
        self.kind = if self.example.is_some() { InstinctKind::Example } else { InstinctKind::Rule };
        if let Some(Example { input, answer }) = &self.example {
            if self.trigger.is_empty() {
                self.trigger.clone_from(input);
            }
            self.origin.get_or_insert(Key::of_case(&self.trigger));
            self.pattern =
                format!("{} → {}", text::one_line(&self.trigger, 100), text::one_line(answer, 100));
        }
        if self.pattern.is_empty() {
            return Err(Error::invalid("an instinct needs a `pattern` or an `example`"));
        }
        if !(0.0..=1.0).contains(&self.confidence) {
            return Err(Error::invalid(format!("confidence is from 0 to 1, and {} is not", self.confidence)));
        }
        Ok(self)
    }

    /// The same for the same rule, and for two examples of one input.
    pub(super) fn fingerprint(&self) -> Key {
        let text = self.example.as_ref().map_or(&self.pattern, |example| &example.input);
        Key::of([self.scope.as_deref().unwrap_or_default(), self.kind.as_str(), text, &self.trigger])
    }

    /// Whether a pair of runs of `case` would be news about this instinct.
    pub fn wants(&self, case: Key) -> bool {
        self.state != State::Retired && self.origin != Some(case) && self.evidence.wants(case)
    }

    /// Takes in a pair of runs that differ in this rule alone, or in a bundle of examples. Returns whether it counted.
    pub fn observe(&mut self, case: Key, pair: Pair, bundle_proven: bool) -> bool {
        let counted = self.wants(case) && self.evidence.count(case, pair);
        if counted {
            self.judge(bundle_proven);
        }
        counted
    }

    /// Sets state and confidence by the evidence. An example meets too few cases to be proven alone,
    /// so it shares its bundle's proof while it has a part in the gain.
    pub(super) fn judge(&mut self, bundle_proven: bool) {
        let pairs = &self.evidence.pairs;
        self.confidence = pairs.confidence();
        self.state = match (self.kind, self.state.after(pairs)) {
            (InstinctKind::Rule, state) | (_, state @ State::Retired) => state,
            _ if bundle_proven && pairs.gain() > 0.0 => State::Proven,
            _ => State::Trial,
        };
    }
}

fn stored(text: &str) -> String {
    redact(text.trim()).into_owned()
}

fn clean<'a>(texts: impl IntoIterator<Item = &'a mut String>, tags: &'a mut Vec<String>) -> Result<()> {
    tags.retain(|tag| !tag.trim().is_empty());
    if tags.len() > MOST_TAGS {
        return Err(Error::invalid(format!("{} tags are over the limit of {MOST_TAGS}", tags.len())));
    }
    for text in texts.into_iter().chain(tags) {
        if text.len() > LONGEST_TEXT {
            let message =
                format!("`{}` is over the limit of {} KiB", text::one_line(text, 40), LONGEST_TEXT >> 10);
            return Err(Error::invalid(message).with_hint("shorten it: it has to fit in a prompt"));
        }
        *text = stored(text);
    }
    Ok(())
}
