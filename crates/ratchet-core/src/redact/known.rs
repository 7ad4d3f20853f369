//! Secrets whose values this process has seen.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock, PoisonError, RwLock};

use aho_corasick::{AhoCorasick, MatchKind};

use super::shapes::{self, names_a_secret};
use crate::host::Host;

/// A shorter value would also be found in text that has nothing to do with it.
const SHORTEST: usize = 8;
const LONGEST: usize = 8192;
const MOST: usize = 4096;

#[derive(Default)]
struct Known {
    values: BTreeSet<String>,
    /// Built when it is first needed, which in a short command is never.
    finder: OnceLock<Option<AhoCorasick>>,
}

static KNOWN: LazyLock<RwLock<Known>> = LazyLock::new(RwLock::default);

/// Has these values redacted wherever they appear. Those under 8 bytes are ignored.
pub fn register<'a>(values: impl IntoIterator<Item = &'a str>) {
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    for value in values.into_iter().filter(|value| (SHORTEST..=LONGEST).contains(&value.len())) {
        if known.values.len() < MOST && known.values.insert(value.to_owned()) {
            known.finder.take();
        }
    }
}

/// Registers the values of the environment variables whose names say that they are secret.
pub fn register_environment(host: &Host) {
    let pairs = host.env.iter().filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?.trim())));
    register(pairs.filter(|(name, value)| is_secret(name, value)).map(|(_, value)| value));
}

/// Registers the secrets in the text of a private file, such as `.env`.
pub fn register_file(text: &str) {
    let text = text.trim_start_matches('\u{feff}');
    let assigned = text.lines().filter_map(|line| {
        let (name, value) = line.split_once(['=', ':'])?;
        let (name, value) = (name.trim().trim_matches(['"', '\'']), unquoted(value.trim()));
        (is_secret(name, value) || shapes::looks_random(value)).then_some(value)
    });
    let alone = Some(text.trim()).filter(|word| shapes::looks_random(word));
    let shaped = shapes::find(text).into_iter().flat_map(|secret| text[secret].lines().map(str::trim));
    register(assigned.chain(alone).chain(shaped.filter(|value| !is_word(value))));
}

fn unquoted(value: &str) -> &str {
    match value.chars().next() {
        Some(quote @ ('"' | '\'')) => value[1..].split(quote).next().unwrap_or_default(),
        _ => value.split(" #").next().unwrap_or_default().trim_end(),
    }
}

fn is_secret(name: &str, value: &str) -> bool {
    let is_key = name.to_ascii_lowercase().ends_with("_key");
    let is_path = value.starts_with(['/', '~', '.']) && !shapes::looks_random(value);
    // Such as `SECRET_KEY_BASE` or `API_KEY_2`, which only their values tell from `TOKEN_LIMIT`.
    let has_secret_part = name.split('_').any(|part| names_a_secret(part) || ["KEY", "PAT"].contains(&part));
    (is_key || names_a_secret(name) || has_secret_part && shapes::looks_random(value))
        && !is_path
        && !is_word(value)
}

/// A development password such as `postgres` is also a word in the project's source.
fn is_word(value: &str) -> bool {
    value.len() < 12 && value.bytes().all(|byte| byte.is_ascii_lowercase())
}

pub fn find(text: &str, secrets: &mut Vec<Range<usize>>) {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&known.values).ok();
    if !known.values.is_empty()
        && let Some(finder) = known.finder.get_or_init(build)
    {
        secrets.extend(finder.find_iter(text).map(|found| found.range()));
    }
}
