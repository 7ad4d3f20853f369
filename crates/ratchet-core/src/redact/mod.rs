//! Removes secrets from text before it is stored or sent to a model.
//!
//! Secrets are known by their shape, or by their value once that is registered. Line numbers never change.

mod known;
mod shapes;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::path::Path;

pub use known::{register, register_environment, register_file};
pub use shapes::holds_key;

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

/// Redacts output that comes a line at a time, in which a private key spans several.
#[derive(Default)]
pub struct LineRedactor {
    in_key: bool,
}

impl LineRedactor {
    pub fn redact<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        let bare = line.trim();
        let is_base64 = bare.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        if self.in_key && is_base64 {
            return MARK.into();
        }
        let goes_on = self.in_key && (bare.starts_with("Proc-Type:") || bare.starts_with("DEK-Info:"));
        self.in_key = goes_on || bare.ends_with("PRIVATE KEY-----") && !bare.contains("-----END");
        redact(line)
    }
}

/// Whether a file's name says that it holds keys or passwords.
pub fn is_secret_file(path: &Path) -> bool {
    const NAMES: &[&str] = &[
        ".envrc",
        ".netrc",
        ".npmrc",
        ".pypirc",
        ".pgpass",
        ".htpasswd",
        ".git-credentials",
        "credentials",
        "id_rsa",
        "id_ecdsa",
        "id_ed25519",
    ];
    const ENDINGS: &[&str] =
        &[".env", ".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".tfstate", ".tfvars"];
    const STORES: &[&str] = &[".json", ".yaml", ".yml", ".toml", ".ini", ".txt"];
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let is_store = ends(STORES) && (name.contains("secret") || name.contains("credential"));
    (NAMES.contains(&name.as_str()) || name.starts_with(".env.") || ends(ENDINGS) || is_store)
        && !ends(&[".example", ".sample", ".template"])
}
