//! What stays the same each time that one failure recurs: never a time, an id, a folder or a line number.

use xxhash_rust::xxh3::xxh3_64;

use super::classify::leading_name;
use super::{FailureKind, Frame};

const MESSAGE_READ: usize = 300;

/// Their messages quote the program's own names, where other exceptions quote data.
const ABOUT_CODE: [&str; 6] =
    ["NameError", "UnboundLocalError", "AttributeError", "ReferenceError", "TypeError", "ImportError"];

pub fn fingerprint(kind: FailureKind, headline: &str, frames: &[Frame], test: Option<&str>) -> u64 {
    let mut key = Vec::with_capacity(MESSAGE_READ);
    key.extend(kind.as_str().as_bytes());
    if let Some(test) = test {
        key.extend(test.as_bytes());
        return xxh3_64(&key);
    }
    // Python and Node add a guess to some messages, depending on their version.
    let headline = headline[..headline.floor_char_boundary(MESSAGE_READ)]
        .split(". Did you mean")
        .next()
        .unwrap_or_default();
    let site = site(frames);
    match leading_name(headline).filter(|_| site.is_some()) {
        Some(name) if ABOUT_CODE.contains(&name) => mask(headline, false, usize::MAX, &mut key),
        // The type, the place and the first word say enough; the rest is often data.
        Some(name) if name.contains(char::is_uppercase) => mask(headline, true, 2, &mut key),
        _ => mask(headline, true, usize::MAX, &mut key),
    }
    if let Some(site) = site {
        key.extend(site.file_name().as_bytes());
        key.extend(site.function.rsplit('.').next().unwrap_or_default().as_bytes());
    }
    xxh3_64(&key)
}

/// The innermost frame that is not a library's.
pub fn site(frames: &[Frame]) -> Option<&Frame> {
    frames.iter().find(|frame| !frame.is_library()).or(frames.first())
}

/// Appends the first `words` of `text`, without those that vary.
fn mask(text: &str, hide_quoted: bool, words: usize, key: &mut Vec<u8>) {
    let mut open_quote = None;
    for word in text.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).take(words) {
        let (name, value) = word.split_at(word.iter().position(|byte| *byte == b'=').map_or(0, |at| at + 1));
        if let Some(quote) = open_quote {
            open_quote = (!word.contains(&quote)).then_some(quote);
            continue;
        }
        let opening = value.iter().position(|byte| !b"([{".contains(byte)).unwrap_or(0);
        match value[opening..].split_first() {
            Some((quote @ (b'"' | b'\''), rest)) if hide_quoted => {
                open_quote = (!rest.contains(quote)).then_some(*quote);
            }
            _ if !name.is_empty() || is_variable(value) => {}
            _ => key.extend(value),
        }
        if !is_variable(name) {
            key.extend(name);
        }
    }
}

fn is_variable(word: &[u8]) -> bool {
    word.iter().any(|byte| byte.is_ascii_digit() || b"/@\\".contains(byte))
        || word.len() >= 8 && word.iter().all(u8::is_ascii_hexdigit)
}
