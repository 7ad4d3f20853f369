//! Finds and reads `ratchet.toml`.

use std::path::Path;

use super::{FILE_NAME, Settings, mistakes};
use crate::{Error, Result, text};

const SIZE_LIMIT: u64 = 1 << 20;
/// What habit and Notepad make of the name. To pass one over would be to run without its budget and check.
const MISNAMED: [&str; 2] = ["Ratchet.toml", "ratchet.toml.txt"];

impl Settings {
    /// The settings of the project at `root`; the defaults when it has no file.
    pub fn load(root: &Path) -> Result<Self> {
        let path = root.join(FILE_NAME);
        if path.symlink_metadata().is_ok() {
            return Self::parse(&text::read_text(&path, SIZE_LIMIT)?);
        }
        match MISNAMED.into_iter().find(|name| root.join(name).exists()) {
            Some(name) => Err(Error::invalid(format!("settings are not read from {name}"))
                .with_hint(format!("rename it to {FILE_NAME}"))),
            None => Ok(Self::default()),
        }
    }

    pub fn parse(source: &str) -> Result<Self> {
        toml::from_str(source).map_err(|error| mistakes::explain(source, &error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(name: &str, bytes: &[u8]) -> Result<Settings> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(name), bytes).unwrap();
        Settings::load(folder.path())
    }

    #[test]
    fn it_reads_what_windows_saves() {
        let text = "\u{feff}check = 'make café'\r\n[budget]\r\nrun_usd = 2";
        let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            let settings = load(FILE_NAME, bytes).unwrap();
            assert_eq!((settings.check.as_deref(), settings.budget.run_usd), (Some("make café"), 2.0));
        }
    }

    #[test]
    fn a_misnamed_file_is_not_passed_over() {
        let error = load("ratchet.toml.txt", b"[budget]\nrun_usd = 2").unwrap_err();
        assert_eq!(error.hint(), Some("rename it to ratchet.toml"));
    }
}
