//! Removes secrets from text before it is stored or sent to a model.
//!
//! Secrets are known by their shape, or by their value once that is registered. Line numbers never change.

mod known;
mod shapes;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use known::{register, register_environment, register_file};

/// What stands where a secret was.
pub const MARK: &str = "[REDACTED]";

/// Replaces each secret in `text`.
pub fn redact(text: &str) -> Cow<'_, str> {
    let mut secrets = shapes::find(text);
    known::find(text, &mut secrets);
    if secrets.is_empty() {
        return text.into();
    }
    secrets.sort_unstable_by_key(|secret| secret.start);
    let (mut clean, mut done) = (String::with_capacity(text.len()), 0);
    for secret in secrets {
        if secret.start >= done {
            clean.push_str(&text[done..secret.start]);
            clean.push_str(MARK);
            done = secret.start;
        }
        if secret.end > done {
            clean.extend(text[done..secret.end].matches('\n'));
            done = secret.end;
        }
    }
    clean.push_str(&text[done..]);
    clean.into()
}
