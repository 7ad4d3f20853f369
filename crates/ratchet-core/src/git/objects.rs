//! Reads and writes single objects.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::helper::Helper;
use super::{Mode, Repo};
use crate::types::Oid;
use crate::{Context, Error, Result};

#[derive(Default)]
pub(super) struct Objects {
    reader: Helper,
    /// One for each `Kind`.
    writers: [Helper; 3],
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Blob,
    Tree,
    Commit,
}

impl Repo {
    /// The commit that a branch, tag, id or other revision names, if any.
    pub fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        Ok(self.info(&format!("{revision}^{{commit}}"))?.map(|(oid, _)| oid))
    }

    /// The content of the file at `path`, or None if the tree has no regular file there.
    pub fn read(&self, tree: &Oid, path: impl AsRef<Path>) -> Result<Option<Vec<u8>>> {
        let file =
            self.entry(tree, path)?.filter(|entry| matches!(entry.mode, Mode::File | Mode::Executable));
        file.map(|entry| self.blob(&entry.oid)).transpose()
    }

    pub fn blob(&self, oid: &Oid) -> Result<Vec<u8>> {
        Ok(self.contents(oid.as_str())?.1)
    }

    /// An object's size in bytes, without reading it.
    pub fn size(&self, oid: &Oid) -> Result<usize> {
        Ok(self.info(oid.as_str())?.ok_or_else(|| missing(oid.as_str()))?.1)
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<Oid> {
        self.write_object(Kind::Blob, bytes)
    }

    fn info(&self, name: &str) -> Result<Option<(Oid, usize)>> {
        if name.contains(char::is_control) {
            return Ok(None);
        }
        let request = format!("info {name}\n");
        let git = self.git(["cat-file", "--batch-command"]);
        self.0.objects.reader.talk(&git, |reader| Ok(parse_header(&reader.ask(request.as_bytes())?)))
    }

    pub(super) fn contents(&self, name: &str) -> Result<(Oid, Vec<u8>)> {
        if name.contains(char::is_control) {
            return Err(missing(name));
        }
        let request = format!("contents {name}\n");
        let found = self.0.objects.reader.talk(&self.git(["cat-file", "--batch-command"]), |reader| {
            let Some((oid, size)) = parse_header(&reader.ask(request.as_bytes())?) else { return Ok(None) };
            let bytes = reader.bytes(size)?;
            reader.line()?;
            Ok(Some((oid, bytes)))
        })?;
        found.ok_or_else(|| missing(name))
    }

    pub(super) fn write_object(&self, kind: Kind, bytes: &[u8]) -> Result<Oid> {
        let draft = || -> io::Result<_> {
            // `git gc` sweeps up files of this name that a kill leaves.
            let folder = self.location().common_dir.join("objects");
            let mut file = tempfile::Builder::new().prefix("tmp_obj_").tempfile_in(folder)?;
            file.write_all(bytes)?;
            Ok(file)
        };
        let draft = draft().context(|| "cannot write to the repository")?;
        let request = [draft.path().as_os_str().as_bytes(), b"\n"].concat();
        let name = ["blob", "tree", "commit"][kind as usize];
        let git = self.git(["hash-object", "-w", "--no-filters", "--stdin-paths", "-t", name]);
        self.0.objects.writers[kind as usize].talk(&git, |writer| writer.ask(&request).map(Oid::new))
    }
}

/// `OID TYPE SIZE`, or else the name and `missing` or `ambiguous`.
fn parse_header(line: &str) -> Option<(Oid, usize)> {
    let size = line.rsplit_once(' ')?.1.parse().ok()?;
    Some((Oid::new(line.split_once(' ')?.0), size))
}

fn missing(name: &str) -> Error {
    Error::not_found(format!("the repository has no object {name}"))
}
