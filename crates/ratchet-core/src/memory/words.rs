//! Texts as sets of words.

use std::collections::BTreeSet;

/// A longer text is known by its first terms.
const MOST_TERMS: usize = 200;
/// Words that agree this far are taken for forms of one word.
const STEM_LETTERS: usize = 6;

pub type Terms = BTreeSet<String>;

/// The words of `text` that say what it is about, without their endings.
pub fn terms(text: &str) -> Terms {
    let mut terms = Terms::new();
    for term in stems(&text.to_lowercase()) {
        terms.insert(term.to_owned());
        if terms.len() == MOST_TERMS {
            break;
        }
    }
    terms
}

/// Whether one text is the other with some terms added. Terms that are swapped or replaced can say the opposite.
pub fn only_adds(first: &str, second: &str) -> bool {
    let (first, second) = (first.to_lowercase(), second.to_lowercase());
    let lies_in = |short: &str, long: &str| {
        let mut long = stems(long);
        stems(short).all(|term| long.any(|other| other == term))
    };
    lies_in(&first, &second) || lies_in(&second, &first)
}

fn stems(lower_case: &str) -> impl Iterator<Item = &str> {
    words(lower_case).filter(|word| !is_filler(word)).map(stem)
}

/// Runs of letters and digits. Chinese and Japanese have no spaces, so each of their characters is a word.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let stands_alone = |c: char| matches!(c, '\u{3040}'..='\u{9fff}');
    text.split(|c: char| !c.is_alphanumeric()).flat_map(move |run| run.split_inclusive(stands_alone))
}

pub fn is_filler(word: &str) -> bool {
    const FILLERS: [&str; 46] = [
        "a", "an", "and", "are", "as", "at", "be", "been", "by", "can", "could", "did", "do", "does", "for",
        "from", "had", "has", "have", "i", "if", "in", "is", "it", "its", "me", "my", "of", "on", "or",
        "please", "so", "that", "the", "there", "this", "to", "was", "we", "were", "when", "will", "with",
        "would", "you", "your",
    ];
    FILLERS.binary_search(&word).is_ok()
}

fn stem(word: &str) -> &str {
    if !word.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return &word[..word.floor_char_boundary(32)];
    }
    let without = |ending| word.strip_suffix(ending).filter(|root: &&str| root.len() >= 3);
    let root = ["ing", "ed", "es", "s", "e"].into_iter().find_map(without).unwrap_or(word);
    &root[..root.len().min(STEM_LETTERS)]
}

/// The share of their terms that two texts have in common, from 0 to 1.
pub fn likeness(first: &str, second: &str) -> f64 {
    let (ours, theirs) = (terms(first), terms(second));
    match ours.union(&theirs).count() {
        0 => f64::from(first == second),
        all => ours.intersection(&theirs).count() as f64 / all as f64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_a_word_are_one_term() {
        assert_eq!(terms("The tests were failing"), terms("a test FAILED!"));
        assert_eq!(terms("数据库").len(), 3);
        assert_ne!(terms("error 1234567"), terms("error 1234568"));
    }
}
