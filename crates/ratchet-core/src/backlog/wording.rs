//! What a title says about who can do a task, and how it is proved. In doubt, a task is an ordinary one.

use std::sync::LazyLock;

const PERSON_OPENINGS: [&str; 22] = [
    "manual:",
    "human:",
    "manual qa",
    "manual visual",
    "manual smoke test",
    "manual test:",
    "manual testing:",
    "manual testing of",
    "manual testing on",
    "manual verification",
    "manually test",
    "manually verify",
    "manually check",
    "manually inspect",
    "manually review",
    "get approval from",
    "get sign-off",
    "get signoff",
    "obtain approval from",
    "obtain sign-off",
    "meet with",
    "schedule a meeting with",
];
const PERSON_TAGS: [&str; 8] =
    ["(manual)", "[manual]", "#manual", "(human)", "[human]", "#human", "@human", "(human only)"];
static OPENING_STARTS: LazyLock<[u32; 22]> = LazyLock::new(|| PERSON_OPENINGS.map(|words| ends(words).0));
static TAG_ENDS: LazyLock<[(u32, u32); 8]> = LazyLock::new(|| PERSON_TAGS.map(ends));

const TEST_VERBS: [&str; 4] = ["write ", "add ", "create ", "red: "];
const FAILING_TESTS: [&str; 5] = [
    "failing test",
    "failing unit test",
    "failing integration test",
    "failing regression test",
    "failing spec",
];
const FAILS_FIRST: [&str; 7] = [
    "must fail before",
    "must fail first",
    "must fail initially",
    "should fail initially",
    "ensure they fail",
    "verify red",
    "confirm red",
];

pub(super) fn needs_person(title: &str) -> bool {
    let title = title.trim_start_matches('*');
    let tagged = |tag: &&str| opens(title, tag) && title[tag.len()..].starts_with(' ') || closes(title, tag);
    let (start, end) = ends(title);
    OPENING_STARTS.contains(&start) && PERSON_OPENINGS.iter().any(|words| opens(title, words))
        || TAG_ENDS.iter().any(|tag| tag.0 == start || tag.1 == end) && PERSON_TAGS.iter().any(tagged)
}

/// The first and the last four bytes, in one letter case. They rule out most titles in a few steps.
fn ends(text: &str) -> (u32, u32) {
    let folded = |bytes: Option<&[u8; 4]>| bytes.map_or(0, |bytes| u32::from_ne_bytes(*bytes) | 0x2020_2020);
    (folded(text.as_bytes().first_chunk()), folded(text.as_bytes().last_chunk()))
}

pub(super) fn is_test_first(title: &str) -> bool {
    let Some(verb) = TEST_VERBS.iter().find(|verb| opens(title, verb)) else { return false };
    let rest = &title[verb.len()..];
    let object = ["a ", "the "].iter().find_map(|article| rest.strip_prefix(article)).unwrap_or(rest);
    let failing = FAILING_TESTS.iter().any(|words| opens(object, words));
    if !failing && !title.contains("test") {
        return false;
    }
    let title = title.to_ascii_lowercase();
    let also_fixes = [" and fix", "then fix", "then implement", "and implement", " pass"];
    (failing || says_fail_first(&title)) && !also_fixes.iter().any(|words| title.contains(words))
}

/// Whether lower-case text asks that tests be seen to fail before the code is written.
pub(super) fn says_fail_first(text: &str) -> bool {
    FAILS_FIRST.iter().any(|words| text.contains(words))
}

pub(super) fn opens(text: &str, words: &str) -> bool {
    text.as_bytes().get(..words.len()).is_some_and(|start| start.eq_ignore_ascii_case(words.as_bytes()))
}

fn closes(text: &str, words: &str) -> bool {
    let start = text.len().checked_sub(words.len());
    start.and_then(|start| text.get(start..)).is_some_and(|end| end.eq_ignore_ascii_case(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_wording_needs_a_person() {
        for title in ["Manual QA on a phone", "Rotate the key (manual)", "[Human] Sign the lease"] {
            assert!(needs_person(title), "{title}");
        }
        for title in ["Write the manual", "Manual mode: add a flag", "Let users manually test hooks", "é"] {
            assert!(!needs_person(title), "{title}");
        }
    }

    #[test]
    fn only_a_test_that_is_meant_to_fail_comes_first() {
        for title in ["Write a failing test for slugs", "Add tests for login (must FAIL before T9)"] {
            assert!(is_test_first(title), "{title}");
        }
        for title in [
            "Fix the failing test",
            "Write tests for slugs",
            "Write a failing test, then fix the bug",
            "Add a test that login must fail without a password",
        ] {
            assert!(!is_test_first(title), "{title}");
        }
    }
}
