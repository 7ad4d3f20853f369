//! The `id:`, `check:` and `after:` lines under a task, however people type them.
//!
//! A line that may be a field is either read as one or refused with the reason: a check that was taken
//! for description, or cut short, would let a task be ticked on less than the user asked for.

use super::scan::after_bullet;
use crate::backlog::sheet::Rigour;
use crate::backlog::wording::opens;

const LONGEST_ID: usize = 100;
const LONGEST_KEY: usize = 20;
/// Half of what Linux passes to a shell as one argument.
pub(super) const LONGEST_VALUE: usize = 64 << 10;

const EMPHASIS: [char; 3] = ['*', '_', '`'];
const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
const OTHER_WORDS_FOR_AFTER: [&str; 4] = ["depends", "dependson", "blockedby", "comesafter"];
const NO_TASK: [&str; 6] = ["none", "nothing", "n/a", "-", "–", "—"];
/// What may follow a command without changing what it asks for.
const IDLE_REMARKS: [&str; 7] =
    ["", "passes", "should pass", "must pass", "succeeds", "exits 0", "exits with 0"];
const SENTENCE_OPENINGS: [&str; 10] =
    ["the ", "that ", "a ", "an ", "it ", "all ", "no ", "make sure ", "ensure ", "confirm "];
const SENTENCE_WORDS: [&str; 14] = [
    "the", "that", "is", "are", "be", "has", "have", "should", "must", "works", "passes", "of", "to", "with",
];

/// What is wrong with a field, and the hint.
pub(super) type Refusal = (&'static str, &'static str);

const CHECK_FORM: &str = "write it like - check: `make test`, or reword the line if it is description";
pub(super) const NOT_ONE_LINE: Refusal = ("a check is one command, on one line", CHECK_FORM);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Key {
    Id,
    Check,
    After,
}

impl Key {
    fn exactly(name: &str) -> Option<Self> {
        match name {
            "id" => Some(Self::Id),
            "check" => Some(Self::Check),
            "after" => Some(Self::After),
            _ => None,
        }
    }

    fn roughly(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase().replace([' ', '_', '-'], "");
        let is_near = |key| name.len().abs_diff(5) <= 1 && strsim::osa_distance(&name, key) <= 1;
        if is_near("check") {
            Some(Self::Check)
        } else if is_near("after") || OTHER_WORDS_FOR_AFTER.contains(&&*name) {
            Some(Self::After)
        } else {
            Self::exactly(&name)
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Field<'a> {
    pub key: Key,
    pub value: &'a str,
    /// The key is written as documented. With any other spelling, such as `Check:`, the line may be prose.
    pub is_exact: bool,
    pub has_bullet: bool,
}

impl<'a> Field<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        let text = line.trim_start();
        let bullet = after_bullet(text).or_else(|| text.strip_prefix(['-', '–', '•']));
        let text = bullet.unwrap_or(text);
        let (at, sign) = text.char_indices().take(LONGEST_KEY).find(|(_, c)| ":：=".contains(*c))?;
        let (written, mut value) = (text[..at].trim(), text[at + sign.len_utf8()..].trim());
        let emphasis = &written[..written.len() - written.trim_start_matches(EMPHASIS).len()];
        if !written.ends_with(emphasis) {
            value = value.strip_prefix(emphasis).or_else(|| value.strip_suffix(emphasis))?.trim();
        }
        let exact = Key::exactly(written).filter(|_| sign != '=');
        let key = exact.or_else(|| Key::roughly(written.trim_matches(EMPHASIS)))?;
        let is_about_code = key == Key::Id && (emphasis == "`" || sign == '=');
        (!is_about_code).then_some(Self {
            key,
            value,
            is_exact: exact.is_some(),
            has_bullet: bullet.is_some(),
        })
    }

    /// Whether it can be nothing but a field, even where it stands under no task.
    pub fn is_unmistakable(&self) -> bool {
        self.is_exact && !is_sentence(self.value) && (self.key != Key::Id || self.has_bullet)
    }

    pub fn is_code(&self) -> bool {
        self.value.starts_with('`')
    }

    pub fn id(&self) -> Result<&'a str, Refusal> {
        let id = code_span(self.value).map_or_else(|| unquoted(self.value), |(code, _)| code);
        let is_word = !id.contains(|c: char| c.is_whitespace() || c.is_control() || c == ',');
        match id.len() {
            1..=LONGEST_ID if is_word => Ok(id),
            _ => Err(("an id is one word of at most 100 bytes", "write it like `- id: login-page`")),
        }
    }

    /// None if the line is description, as in "Check: the page loads".
    pub fn command(&self) -> Result<Option<&'a str>, Refusal> {
        let command = match code_span(self.value) {
            Some((code, remark)) if is_idle(remark) => code,
            Some((_, remark)) if !self.is_exact && remark.contains('`') && is_sentence(remark) => {
                return Ok(None);
            }
            Some(_) => {
                let hint = "put all of it in one command that exits with 0, and a remark in (parentheses)";
                return Err(("only the first command in backticks would be run as this check", hint));
            }
            None if self.is_code() => return Err(NOT_ONE_LINE),
            None if self.is_exact && !self.value.contains('`') && !is_sentence(self.value) => {
                unquoted(self.value)
            }
            None if !self.is_exact && (is_sentence(self.value) || is_capitalised(self.value)) => {
                return Ok(None);
            }
            None if !self.is_exact && self.value.is_empty() => return Ok(None),
            None => return Err(("it is not clear whether this check is a command", CHECK_FORM)),
        };
        if command.is_empty() || command.ends_with('\\') {
            Err(NOT_ONE_LINE)
        } else if has_typography(command) {
            let hint = "type plain quotes, hyphens and spaces; if it is meant, put it inside plain quotes";
            Err(("this check has a curly quote, a long dash or a no-break space", hint))
        } else {
            Ok(Some(command))
        }
    }

    /// The ids in `listed`, which is this field's value or a line that continues it.
    pub fn targets(&self, listed: &'a str) -> impl Iterator<Item = (&'a str, Rigour)> {
        let listed = listed.split(" (").next().unwrap_or(listed).trim_end_matches('.');
        let is_none = NO_TASK.iter().any(|word| listed.trim_matches(['(', ')']).eq_ignore_ascii_case(word));
        let listed = if is_none || !self.is_exact && is_sentence(listed) { "" } else { listed };
        let rigour = if self.is_exact { Rigour::Strict } else { Rigour::MayDangle };
        let words = listed.split(|c: char| c.is_whitespace() || ",;`[]*\"'“”‘’".contains(c));
        words.filter(|word| !matches!(*word, "" | "and" | "&")).map(move |word| (word, rigour))
    }
}

/// The code span with which a value opens, and what follows it.
fn code_span(value: &str) -> Option<(&str, &str)> {
    let inside = value.trim_start_matches('`');
    let ticks = &value[..value.len() - inside.len()];
    let (code, remark) = inside.split_once(ticks).filter(|_| !ticks.is_empty())?;
    Some((code.trim(), remark.trim()))
}

fn is_idle(remark: &str) -> bool {
    let remark = remark.trim_end_matches('.');
    remark.starts_with('(') && remark.ends_with(')')
        || remark.starts_with('#')
        || remark.starts_with("<!--")
        || IDLE_REMARKS.contains(&remark)
}

/// Without the quotes that YAML would have around the whole value.
fn unquoted(value: &str) -> &str {
    let inside = |&(open, close): &(char, char)| {
        value.strip_prefix(open)?.strip_suffix(close).filter(|inside| !inside.contains([open, close]))
    };
    QUOTES.iter().find_map(inside).unwrap_or(value).trim()
}

fn is_sentence(text: &str) -> bool {
    let words = || text.split_whitespace();
    let is_shell = |word: &str| word.len() > 1 && word.starts_with(['-', '&', '|']) || word.starts_with("./");
    SENTENCE_OPENINGS.iter().any(|words| opens(text, words))
        || words().any(|word| SENTENCE_WORDS.contains(&word)) && !words().any(is_shell)
}

/// As a sentence is, or one in another script, and as commands are not.
fn is_capitalised(text: &str) -> bool {
    let first = text.split_whitespace().next().unwrap_or_default();
    first.starts_with(|c: char| c.is_alphabetic() && !c.is_ascii_lowercase()) && !first.contains('=')
}

/// Whether a word processor has been at a command, outside its quoted text.
fn has_typography(command: &str) -> bool {
    let mut quote = None;
    command.chars().any(|c| {
        match quote {
            None if matches!(c, '"' | '\'') => quote = Some(c),
            Some(open) if c == open => quote = None,
            _ => {}
        }
        quote.is_none() && matches!(c, '“' | '”' | '‘' | '’' | '–' | '—' | '\u{a0}')
    })
}
