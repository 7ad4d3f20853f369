//! Says what is wrong with a `ratchet.toml`, and how to mend it.

use super::{FILE_NAME, Settings};
use crate::redact::redact;
use crate::{Error, text};

/// Words that people bring from other tools, by the key that they mean.
const OTHER_WORDS: [(&str, &[&str]); 7] = [
    ("provider", &["api", "type", "kind", "backend", "vendor"]),
    ("base_url", &["url", "endpoint", "api_base", "api_url", "host"]),
    ("api_key_env", &["api_key", "apikey", "key", "token"]),
    ("model", &["name"]),
    ("check", &["test", "tests", "test_cmd", "test_command", "verify"]),
    ("jobs", &["workers", "parallel", "concurrency"]),
    ("run_usd", &["max_cost", "max-cost"]),
];
/// By Jaro-Winkler. Below it, the nearest key is no slip of the fingers.
const LEAST_LIKENESS: f64 = 0.8;

pub(super) fn explain(source: &str, error: &toml::de::Error) -> Error {
    let start = error.span().map_or(0, |span| source.floor_char_boundary(span.start));
    let number = source[..start].matches('\n').count() + 1;
    // The line itself is not shown: a key pasted here by mistake would reach the logs.
    let line = source.lines().nth(number - 1).unwrap_or_default();
    let message = error.message();
    let mut quoted = message.split('`').skip(1).step_by(2);
    let (fault, hint) = match quoted.next().filter(|_| message.starts_with("unknown field")) {
        Some(typed) => (format!("unknown setting `{typed}`"), for_key(typed, &quoted.collect::<Vec<_>>())),
        None => (message.to_owned(), for_line(line, message).to_owned()),
    };
    Error::invalid(format!("{FILE_NAME}:{number}: {}", text::one_line(&redact(&fault), 300))).with_hint(hint)
}

fn for_key(typed: &str, known: &[&str]) -> String {
    let lower = typed.to_lowercase();
    let meant = OTHER_WORDS.iter().find(|(key, words)| known.contains(key) && words.contains(&&*lower));
    let near = text::nearest(typed, known.iter().copied())
        .filter(|nearest| strsim::jaro_winkler(&lower, nearest) >= LEAST_LIKENESS);
    match (meant.map(|(key, _)| *key), home_of(typed), near) {
        (Some("api_key_env"), ..) => {
            "keys are never stored here; put it in an environment variable, and name that in `api_key_env`"
                .to_owned()
        }
        (Some(key), ..) | (None, None, Some(key)) => format!("did you mean `{key}`?"),
        (None, Some(home), _) => format!("`{typed}` belongs {home}"),
        (None, None, None) => format!("the settings here are {}", known.join(", ")),
    }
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

fn for_line(line: &str, message: &str) -> &'static str {
    let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
    let value = line.split_once('=').map(|(_, value)| value.trim()).unwrap_or_default();
    let starts = |starts: &[&str]| starts.iter().any(|start| value.to_lowercase().starts_with(start));
    if says(&["duplicate key"]) {
        "a section or a key may stand only once; merge this with the one above"
    } else if says(&["expected a sequence"]) {
        r#"this setting is a list, such as ["one"] or ["one", "two"]"#
    } else if says(&["expected struct ModelSettings"]) {
        "each model has a section of its own, such as [models.main]"
    } else if says(&["expected a boolean"]) || !says(&["expected"]) && starts(&["true", "false"]) {
        "write true or false, in lower case and without quotes"
    } else if says(&["expected f64", "expected u", "expected a nonzero"]) && says(&["string"]) {
        "write a bare number, such as 2 or 2.5, with no quotes or unit"
    } else if says(&["expected a nonzero"]) {
        "write a whole number of at least 1"
    } else if says(&["invalid type", "invalid value", "unknown variant", "missing field"]) {
        "docs/settings.md lists every setting"
    } else if line.contains(['“', '”', '‘', '’']) {
        "that line has curly quotes; use straight ones"
    } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii() || c == '\u{200b}') {
        "that line has an invisible or non-breaking space, as web pages do; type its spaces again"
    } else if says(&["escape", "unicode"]) {
        r#"a backslash is special between "double quotes"; use 'single quotes'"#
    } else {
        r#"a line is a [section], a # comment, or such as key = "text", key = 2.5 or key = true"#
    }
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
    fn each_common_mistake_gets_its_remedy() {
        let mistakes = [
            ("jobs = 2", "`jobs` belongs under [work] or [learn]"),
            ("[work]\ncheck = 'x'", "above the first [section]"),
            ("[Work]", "did you mean `work`?"),
            ("[work]\nmax-attempts = 2", "did you mean `max_attempts`?"),
            ("[models.a]\napi = 'openai'", "did you mean `provider`?"),
            ("[models.a]\nhost = 'http://localhost'", "did you mean `base_url`?"),
            ("[models.a]\napi_key = 'x'", "keys are never stored here"),
            ("[serve]\nzzz = 1", "the settings here are host, port"),
            ("[models]\nprovider = 'openai'", "such as [models.main]"),
            ("[work]\n[budget]\n[work]", "3: duplicate key; a section or a key may stand only once"),
            ("[work]\nbacklog = 'TODO.md'", "this setting is a list"),
            ("[work]\njobs = '2'", "a bare number"),
            ("[work]\ntimeout = 300", "a length of time"),
            ("[budget]\nrun_usd = '$5'", "a bare number"),
            ("[budget]\nrun_usd = 2,5", "key = 2.5"),
            ("[retention]\ndays = 0", "at least 1"),
            ("[sandbox]\nenabled = 'no'", "true or false"),
            ("[sandbox]\nenabled = False", "true"),
            ("check = “pytest”", "curly quotes"),
            ("check\u{a0}= 'x'", "non-breaking space"),
            (r#"check = "grep \d x""#, "'single quotes'"),
            ("check = pytest -q", r#"key = "text""#),
            ("[serve]\nhost = 'localhost:80'", "with no port"),
            ("check: pytest", r#"key = "text""#),
        ];
        let complaints = mistakes.map(|(source, remedy)| (complaint(source), remedy));
        let unhelpful: Vec<_> = complaints.iter().filter(|(said, remedy)| !said.contains(remedy)).collect();
        assert!(unhelpful.is_empty(), "{unhelpful:#?}");
    }

    #[test]
    fn a_pasted_key_is_not_repeated() {
        let key = format!("sk-ant-api03-{}", "aB3x".repeat(12));
        assert!(!complaint(&format!("[models]\nmain = '{key}'")).contains(&key));
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(complaint(&format!("copy = {}", "[".repeat(100_000))).starts_with("ratchet.toml:1: "));
    }
}
