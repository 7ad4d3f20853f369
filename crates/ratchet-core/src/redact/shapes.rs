//! Secrets that can be told by their shape, or by the name that they are given.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::bytes::{Captures, Regex};

/// The ends of names that hold a secret, in lower case and without separators.
const SECRET_NAMES: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "accountkey",
    "signingkey",
    "encryptionkey",
    "credential",
    "credentials",
    "sessionid",
];

/// Reading longer matches again would make the cost quadratic.
const LONGEST_REREAD: usize = 256;

struct Shape {
    /// The pattern is compiled and run only for text that holds one of these, in any letter case.
    cues: &'static [&'static str],
    pattern: &'static str,
    /// Which part of a match is the secret, if any is.
    secret: fn(&Captures<'_>, &str) -> Option<Range<usize>>,
}

const SHAPES: [Shape; 6] = [
    Shape {
        cues: &[
            "sk-",
            "k_live_",
            "k_test_",
            "whsec_",
            "ghp_",
            "gho_",
            "ghu_",
            "ghs_",
            "ghr_",
            "github_pat_",
            "glpat-",
            "xox",
            "akia",
            "asia",
            "aiza",
            "ya29.",
            "hf_",
            "npm_",
            "gsk_",
            "xai-",
            "pypi-",
            "eyj",
            "hooks.slack",
            "/api/webhooks/",
            "telegram.org/bot",
        ],
        pattern: r"(?x-u) (?: \b | \\[nt] | \[ [0-9;]* m ) (
              (?: sk- | [sr]k_(?:live|test)_ | github_pat_ | glpat- | xox[abeprs]- | AIza | ya29\. | pypi- ) [\w-]{16,}
            | (?: gh[pousr]_ | hf_ | npm_ | gsk_ | xai- | whsec_ ) [[:alnum:]]{20,}
            | (?: AKIA | ASIA ) [A-Z0-9]{16}
            | eyJ [\w-]{8,} \. [\w-]{8,} \. [\w-]*
            | hooks\.slack\.com/services/ [\w/]+
            | (?: discord (?:app)? \.com/api/webhooks/ [0-9]+ / | api\.telegram\.org/bot [0-9]+ : ) [\w-]{30,} )",
        // Names such as `sk-learn-compatible-estimator` have neither digits nor capitals.
        secret: |found, text| {
            group(found)
                .filter(|key| text[key.clone()].bytes().any(|b| b.is_ascii_digit() || b.is_ascii_uppercase()))
        },
    },
    Shape {
        cues: &["private key"],
        pattern: r"(?x-u) -----BEGIN [A-Z\x20]* PRIVATE\x20KEY [A-Z\x20]* ----- (?: \s | \\[rn] )*
            ( (?: (?: \s | \\[rn] )* (?: [[:alnum:]+/=]{16,} | (?: Proc-Type | DEK-Info ) : \x20 [\w,-]+ ) )+
              (?: (?: \s | \\[rn] )+ [[:alnum:]+/=]+ )? )
            # Output that was cut may have kept only the key's end.
            | ( (?: [[:alnum:]+/=]{16,} (?: \s | \\[rn] )+ )+ (?: [[:alnum:]+/=]+ (?: \s | \\[rn] )+ )? )
              -----END [A-Z\x20]* PRIVATE\x20KEY",
        secret: |found, _| group(found),
    },
    Shape {
        cues: &["@"],
        pattern: r#"(?-u)://[^\s:/@"']*:([^\s/"']+)@"#,
        secret: |found, text| group(found).filter(|password| !is_placeholder(&text[password.clone()])),
    },
    Shape {
        cues: &["bearer ", "authorization"],
        pattern: r#"(?xi-u) authorization \\?["']? \s* [:=] \s* \\?["']? (?: basic | bearer | token | bot ) \x20+ ([\w.~+/=-]{8,})
            | \b bearer \x20+ ([\w.~+/=-]{16,})"#,
        secret: |found, text| {
            group(found).filter(|value| {
                !text[value.clone()].bytes().all(|b| b.is_ascii_lowercase() || b"_=".contains(&b))
            })
        },
    },
    Shape {
        cues: &["key=", "sig=", "signature=", "cookie:"],
        pattern: r"(?xi-u) [?&] (?: key | sig | (?:x-amz-)?signature ) = ([\w%.~+/=-]{16,})
            | \b cookie: \x20* ([\w.-]+ = [^\r\n\x22']{8,})",
        secret: |found, _| group(found),
    },
    Shape {
        cues: &["pass", "pwd", "secret", "token", "key", "credential", "session"],
        pattern: r#"(?xi-u) (?P<name> [\w-]* (?: pass | passwd | password | passphrase | pwd | secret | token | key | credentials? | session_?id ) )
            (?P<sign> (?: \\?["'] \]? )? [\x20\t]* (?: := | => | = | : \x20? &? (?: str | string ) \x20? = | : ) [\x20\t]* | \x20 )
            (?: \\?" (?P<double> (?: [^"\\\r\n] | \\[^"\r\n] )* ) \\?" | ' (?P<single> [^'\r\n]* ) ' | (?P<bare> [^\s"'`,;&\\]+ ) )"#,
        secret: assigned,
    },
];

/// Knows which shapes a text may hold, in one pass. Most text holds none.
static CUES: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
    let cues = SHAPES
        .iter()
        .enumerate()
        .flat_map(|(shape, Shape { cues, .. })| cues.iter().map(move |cue| (cue, shape)));
    let (cues, shapes): (Vec<&str>, _) = cues.unzip();
    (AhoCorasick::builder().ascii_case_insensitive(true).build(cues).expect("a short list"), shapes)
});

/// The first shapes are those of keys, which nothing else resembles.
const KEY_SHAPES: usize = 2;

/// Whether `text` holds a provider's key, a JWT or a private key.
pub fn holds_key(text: &str) -> bool {
    !find_first(KEY_SHAPES, text).is_empty()
}

pub fn find(text: &str) -> Vec<Range<usize>> {
    find_first(SHAPES.len(), text)
}

fn find_first(shapes: usize, text: &str) -> Vec<Range<usize>> {
    static PATTERNS: [OnceLock<Regex>; SHAPES.len()] = [const { OnceLock::new() }; SHAPES.len()];
    let (cues, shape_of) = &*CUES;
    let mut cued = [false; SHAPES.len()];
    cues.find_overlapping_iter(text).for_each(|cue| cued[shape_of[cue.pattern()]] = true);
    let mut secrets = Vec::new();
    for ((shape, pattern), _) in SHAPES.iter().zip(&PATTERNS).zip(cued).take(shapes).filter(|(_, cued)| *cued)
    {
        let pattern = pattern.get_or_init(|| Regex::new(shape.pattern).expect("a valid pattern"));
        let mut at = 0;
        while let Some(found) = pattern.captures_at(text.as_bytes(), at) {
            let (secret, whole) = ((shape.secret)(&found, text), found.get_match());
            // A harmless value may hold another assignment, as in `token password=...`.
            let inner = found.name("sign").filter(|_| secret.is_none() && whole.len() <= LONGEST_REREAD);
            at = inner.unwrap_or(whole).end();
            secrets.extend(secret);
        }
    }
    secrets
}

fn group(found: &Captures<'_>) -> Option<Range<usize>> {
    found.iter().skip(1).flatten().next().map(|group| group.range())
}

/// The value in `NAME = VALUE`, when the name is a secret's and the value is a literal, not code.
fn assigned(found: &Captures<'_>, text: &str) -> Option<Range<usize>> {
    let part = |name| found.name(name).map(|part| &text[part.range()]);
    let (name, sign) = (part("name")?, part("sign")?);
    let quoted = found.name("double").or(found.name("single"));
    let place = quoted.or(found.name("bare"))?.range();
    let value = &text[place.clone()];
    let value = if quoted.is_some() { value } else { value.trim_end_matches([')', ']', '}', '.', ':']) };
    if !names_a_secret(name) || is_placeholder(value) || sign == " " && !name.starts_with("--") {
        return None;
    }
    let place = place.start..place.start + value.len();
    let name = name.to_ascii_lowercase();
    let is_secret = match quoted {
        Some(_) => is_secret_string(&name, value),
        None => is_bare_literal(&name, sign, value, &text[place.end..]),
    };
    is_secret.then_some(place)
}

fn is_secret_string(name: &str, value: &str) -> bool {
    let has_digit = value.bytes().any(|byte| byte.is_ascii_digit());
    // A lexer's `token = "identifier"` is no secret, while any password is one.
    let shortest = match name {
        _ if has_digit || name.contains("pass") || name.ends_with("pwd") => 4,
        "token" => 20,
        _ => 8,
    };
    let is_sentence = value.contains(' ') && !has_digit && !name.ends_with("phrase");
    value.len() >= shortest && !value.eq_ignore_ascii_case(name) && !is_sentence
}

/// Whether an unquoted value is data, as in a log or a .env file, and not an expression or a type.
fn is_bare_literal(name: &str, sign: &str, value: &str, after: &str) -> bool {
    let is_code = value.contains(['(', '[', '<', '{'])
        || value.contains("::")
        || value.starts_with(['=', '*', ':', '>']);
    let is_name = value.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_.?".contains(&byte))
        || value.to_ascii_lowercase().ends_with(name)
        || (sign.starts_with(' ') || sign.ends_with(" = ")) && value.contains(['.', '_']);
    // Code spaces its signs, and closes a keyword argument with a comma or a bracket.
    let is_setting = matches!(sign, "=" | " ") && !after.starts_with([',', ')', ';']);
    let passes_a_variable = name.ends_with("token") && is_name && value.contains("token");
    value.len() >= 6
        && !is_code
        && !passes_a_variable
        && (!is_name || is_setting && !value.contains('.') && !value.eq_ignore_ascii_case(name))
}

pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let joined = name.replace(['_', '-'], "");
    name.ends_with("_pass") || name.ends_with("_pwd") || SECRET_NAMES.iter().any(|end| joined.ends_with(end))
}

/// A reference to a secret that is kept elsewhere, or one that is already hidden.
fn is_placeholder(value: &str) -> bool {
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
    });
    is_variable
        || value.starts_with(['{', '<'])
        || value.starts_with("%(")
        || value == "%s"
        || value.starts_with(super::MARK.trim_end_matches(']'))
        || value.bytes().all(|byte| b"*xX.".contains(&byte))
}

/// Long, unbroken, and with digits strewn among its letters.
pub fn looks_random(value: &str) -> bool {
    let changes =
        value.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    value.len() >= 20
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-".contains(&byte))
        && changes.count() >= 5
}
