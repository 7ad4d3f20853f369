//! The `.git` that jobs see: it borrows the user's objects, and has refs of its own and no remote.

use std::fs;

use super::{Slot, leftovers};
use crate::git::copy_index;
use crate::types::Oid;
use crate::{Context, Result};

/// Settings of the user's repository without which the slot's git would see its files as changed,
/// or could not commit.
const INHERITED: [&str; 7] = [
    "core.autocrlf",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "user.name",
    "user.email",
    "extensions.objectformat",
];

pub(super) fn write(slot: &Slot, head: &Oid) -> Result<()> {
    let (folder, common) = (slot.top.join(".git"), &slot.repo.location().common_dir);
    let mut config =
        String::from("[core]\nrepositoryformatversion = 1\n[commit]\ngpgsign = false\n[gc]\nauto = 0\n");
    for (name, value) in slot.repo.config()?.all().filter(|(name, _)| INHERITED.contains(name)) {
        let (section, key) = name.split_once('.').expect("each has a section");
        let quoted = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        config += &format!("[{section}]\n{key} = \"{quoted}\"\n");
    }
    let tags = slot.repo.tags()?;
    leftovers::remove(&folder)?;
    let write = || -> std::io::Result<()> {
        ["objects/info", "refs/heads", "info"]
            .iter()
            .try_for_each(|inner| fs::create_dir_all(folder.join(inner)))?;
        fs::write(
            folder.join("objects/info/alternates"),
            common.join("objects").as_os_str().as_encoded_bytes(),
        )?;
        fs::write(folder.join("HEAD"), "ref: refs/heads/ratchet\n")?;
        fs::write(folder.join("refs/heads/ratchet"), format!("{head}\n"))?;
        fs::write(folder.join("config"), &config)?;
        fs::write(folder.join("packed-refs"), tags)?;
        for shared in ["shallow", "info/exclude"].into_iter().filter(|file| common.join(file).exists()) {
            fs::copy(common.join(shared), folder.join(shared))?;
        }
        copy_index(&slot.index(), &folder.join("index"))
    };
    write().context(|| format!("cannot write {}", folder.display()))
}
