//! A tree object's bytes: for each entry, its mode in octal, a space, its name, a NUL and its raw id.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::tree::Tree;
use super::{Entry, Mode};
use crate::types::Oid;

const DIGITS: &[u8; 16] = b"0123456789abcdef";

pub(super) fn parse(mut bytes: &[u8], id_length: usize) -> Option<Tree> {
    let mut entries = Vec::new();
    while !bytes.is_empty() {
        let (head, rest) = bytes.split_at(memchr::memchr(0, bytes)?);
        let (mode, name) = head.split_at(memchr::memchr(b' ', head)?);
        let (id, rest) = rest[1..].split_at_checked(id_length)?;
        let name = &name[1..];
        if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') {
            return None;
        }
        let mut hex = String::with_capacity(id_length * 2);
        for byte in id {
            hex.push(DIGITS[usize::from(byte >> 4)].into());
            hex.push(DIGITS[usize::from(byte & 15)].into());
        }
        let oid = Oid::new(hex);
        entries.push((OsStr::from_bytes(name).to_owned(), Entry { mode: Mode::parse(mode)?, oid }));
        bytes = rest;
    }
    Some(entries.into_iter().collect())
}

pub(super) fn encode(tree: &Tree) -> Vec<u8> {
    let mut entries: Vec<_> = tree.iter().collect();
    // Git sorts a folder as if its name ended in a slash.
    entries.sort_by_cached_key(|(name, entry)| {
        [name.as_bytes(), if entry.mode == Mode::Folder { b"/" } else { b"" }].concat()
    });
    let mut bytes = Vec::new();
    for (name, Entry { mode, oid }) in entries {
        bytes.extend([mode.octal().as_bytes(), b" ", name.as_bytes(), b"\0"].concat());
        let digit = |digit: u8| char::from(digit).to_digit(16).unwrap_or(0) as u8;
        let (pairs, _) = oid.as_str().as_bytes().as_chunks();
        bytes.extend(pairs.iter().map(|&[high, low]| digit(high) << 4 | digit(low)));
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_trees_never_panic_and_sound_ones_round_trip() {
        let entry = |mode| Entry { mode, oid: Oid::new("0f".repeat(20)) };
        let tree = Tree::from([("a".into(), entry(Mode::Folder)), ("a.é".into(), entry(Mode::Symlink))]);
        let sound = encode(&tree);
        assert_eq!(parse(&sound, 20), Some(tree));
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut bytes = sound[..random.usize(1..=sound.len())].to_vec();
            let place = random.usize(..bytes.len());
            bytes[place] = random.u8(..);
            parse(&bytes, 20);
        }
    }
}
