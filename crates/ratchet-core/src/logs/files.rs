//! Reads what is new in log files, across rotation, truncation and compression.
//!
//! A file is known by the bytes that were last read from it, so a renamed or compressed copy is
//! taken up where the original was left.

use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flate2::bufread::MultiGzDecoder;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Scanner;
use super::scan::BLOCK;
use crate::host::Cancel;
use crate::{Error, Result};

/// How many bytes identify the place up to which a file was read.
const MARK: usize = 1024;
/// How long a writer is given to finish the line or trace at which a file ends.
const SETTLE: Duration = Duration::from_millis(30);
const MOST_FILES: usize = 1000;

/// How far each file has been read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Positions(Vec<Position>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Position {
    path: String,
    stamp: Stamp,
    /// In the text, which for a compressed file is not the place on disk.
    offset: u64,
    /// A hash of the bytes just before `offset`.
    tail: u64,
    /// A trace that the end of the file cut off.
    unfinished: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self { inode: file.ino(), size: file.len(), modified: (file.mtime(), file.mtime_nsec()) }
    }
}

/// A file that may hold something new.
struct Found {
    path: PathBuf,
    stamp: Stamp,
    /// Whether it is read even if it continues no known file.
    wanted: bool,
}

impl Positions {
    /// Feeds `scanner` all that is new in the files that `patterns` name from `root`, and returns a
    /// complaint for each file that cannot be read. A file that does not exist yet is no fault.
    pub fn read_new(
        &mut self,
        root: &Path,
        patterns: &[&str],
        scanner: &mut Scanner,
        cancel: &Cancel,
    ) -> Result<Vec<Error>> {
        let files = self.find(root, patterns)?;
        let (mut reached, mut complaints) = (Vec::new(), Vec::new());
        for file in &files {
            let path = file.path.to_string_lossy().into_owned();
            if let Some(known) = self.0.iter().find(|known| known.stamp == file.stamp) {
                reached.push(Position { path, ..known.clone() });
                continue;
            }
            match read_on(
                file,
                self.0.iter().filter(|known| may_continue(file, known, &files)),
                scanner,
                cancel,
            ) {
                Ok(position) => reached.extend(position),
                Err(cause) => {
                    scanner.end_source();
                    complaints.push(unreadable(&file.path, cause));
                    reached.extend(self.0.iter().find(|known| known.path == path).cloned());
                }
            }
            cancel.check()?;
        }
        self.0 = reached;
        Ok(complaints)
    }

    /// The named files and the copies that rotation made of them, oldest first.
    fn find(&self, root: &Path, patterns: &[&str]) -> Result<Vec<Found>> {
        let mut named = Vec::new();
        for pattern in patterns {
            named.extend(expand(root, pattern)?);
        }
        let found = |path: PathBuf, wanted| {
            let stamp = Stamp::of(&fs::metadata(&path).ok().filter(Metadata::is_file)?);
            Some(Found { path, stamp, wanted })
        };
        let mut files: Vec<_> = named.iter().filter_map(|path| found(path.clone(), true)).collect();
        for known in &self.0 {
            let path = Path::new(&known.path);
            if named.iter().any(|name| is_rotation(name, path)) {
                // Its writer may not have let go of it yet.
                files.extend(found(path.to_owned(), false));
            }
            if (!path.exists() || named.iter().any(|name| name == path)) && was_rotated(known) {
                files.extend(rotated_copies(path).into_iter().filter_map(|copy| found(copy, false)).map(
                    |copy| {
                        let came_and_went = file_name(&copy.path).starts_with(&*file_name(path))
                            && copy.stamp.modified > known.stamp.modified;
                        Found { wanted: came_and_went, ..copy }
                    },
                ));
            }
        }
        files.sort_by_key(|file| (file.stamp.modified, file.stamp.inode, !file.wanted));
        files.dedup_by_key(|file| file.stamp);
        files.drain(..files.len().saturating_sub(MOST_FILES));
        Ok(files)
    }
}

fn may_continue(file: &Found, known: &Position, files: &[Found]) -> bool {
    let lives_elsewhere = |other: &Found| {
        other.stamp.inode == known.stamp.inode
            && resume(&other.path, known).is_ok_and(|resumed| resumed.is_some())
    };
    file.stamp.inode == known.stamp.inode
        || known.offset > 0
            && is_rotation(Path::new(&known.path), &file.path)
            && !files.iter().any(lives_elsewhere)
}

fn was_rotated(known: &Position) -> bool {
    let path = Path::new(&known.path);
    match fs::metadata(path).map(|file| Stamp::of(&file)) {
        Ok(stamp) if stamp == known.stamp => false,
        Ok(stamp) if stamp.inode == known.stamp.inode && known.offset > 0 => {
            !matches!(resume(path, known), Ok(Some(_)))
        }
        _ => true,
    }
}

/// Opens `path` at the known place, if the same bytes lead up to it. Also gives those bytes.
fn resume(path: &Path, known: &Position) -> io::Result<Option<(Source, Vec<u8>)>> {
    let mut source = Source::open(path)?;
    let tail = source.skip_to(known.offset)?;
    Ok((xxh3_64(&tail) == known.tail).then_some((source, tail)))
}

fn read_on<'a>(
    file: &Found,
    candidates: impl Iterator<Item = &'a Position>,
    scanner: &mut Scanner,
    cancel: &Cancel,
) -> io::Result<Option<Position>> {
    let mut resumed = None;
    for known in candidates {
        if let Some((source, tail)) = resume(&file.path, known)? {
            scanner.feed(known.unfinished.as_bytes());
            resumed = Some((source, tail, known.offset));
            break;
        }
    }
    let (mut source, mut tail, mut offset) = match resumed {
        Some(resumed) => resumed,
        None if file.wanted => (Source::open(&file.path)?, Vec::new(), 0),
        None => return Ok(None),
    };
    for last_look in [false, true] {
        pour(source.reader(), cancel, |bytes| {
            scanner.feed(bytes);
            offset += bytes.len() as u64;
            tail.extend_from_slice(&bytes[bytes.len().saturating_sub(MARK)..]);
            tail.drain(..tail.len().saturating_sub(MARK));
        })?;
        if last_look || !scanner.is_midway() || cancel.sleep(SETTLE).is_err() {
            break;
        }
    }
    Ok(Some(Position {
        path: file.path.to_string_lossy().into_owned(),
        stamp: file.stamp,
        offset,
        tail: xxh3_64(&tail),
        unfinished: scanner.pause_source(),
    }))
}

/// Feeds `scanner` the whole of each file that `pattern` names from `root`.
pub fn read_whole(root: &Path, pattern: &str, scanner: &mut Scanner, cancel: &Cancel) -> Result<()> {
    let paths = expand(root, pattern)?;
    if paths.is_empty() {
        return Err(Error::invalid(format!("no file matches {pattern}")));
    }
    for path in paths {
        let read = Source::open(&path)
            .and_then(|mut source| pour(source.reader(), cancel, |bytes| scanner.feed(bytes)));
        scanner.end_source();
        read.map_err(|cause| unreadable(&path, cause))?;
    }
    cancel.check()
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    Error::invalid(format!("cannot read {}", path.display())).with_cause(cause)
}

/// A glob leaves out ratchet's own logs, so that its errors start no chain of repairs.
fn expand(root: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let literal = root.join(pattern);
    if !pattern.contains(['*', '?', '[']) || literal.exists() {
        return Ok(vec![literal]);
    }
    let full = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(pattern);
    let paths = glob::glob(&full.to_string_lossy())
        .map_err(|cause| Error::invalid(format!("`{pattern}` is not a valid glob")).with_cause(cause))?;
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let own_output = ["/dev/stdout", "/dev/stderr"].map(|path| identity(Path::new(path)));
    let is_ours =
        |path: &Path| file_name(path).starts_with("ratchet.") || own_output.contains(&identity(path));
    Ok(paths.flatten().filter(|path| path.is_file() && !is_ours(path)).collect())
}

fn file_name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Whether `copy` is named as rotation names `original`: `app.log.1.gz` or `app-2026-03-01.log` for `app.log`.
fn is_rotation(original: &Path, copy: &Path) -> bool {
    let (original, copy) = (file_name(original), file_name(copy));
    let letters = |name: &str| {
        name.trim_end_matches(".gz").trim_end_matches(".old").replace(|c: char| !c.is_alphabetic(), "")
    };
    copy.starts_with(original.split('.').next().unwrap_or_default()) && letters(&original) == letters(&copy)
}

fn rotated_copies(original: &Path) -> Vec<PathBuf> {
    let siblings =
        original.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    siblings
        .map(|entry| entry.path())
        .filter(|path| path != original && is_rotation(original, path))
        .collect()
}

fn pour(reader: &mut dyn BufRead, cancel: &Cancel, mut into: impl FnMut(&[u8])) -> io::Result<()> {
    while !cancel.is_cancelled() {
        let bytes = match reader.fill_buf() {
            Ok([]) => break,
            // An archive that is still being written, or was cut short, gives what it has.
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => break,
            other => other?,
        };
        into(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    Ok(())
}

enum Source {
    Plain(BufReader<File>),
    Gzip(Box<BufReader<MultiGzDecoder<BufReader<File>>>>),
}

impl Source {
    fn open(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(BLOCK, File::open(path)?);
        match file.fill_buf()? {
            [0x1f, 0x8b, 8, ..] => {
                Ok(Self::Gzip(Box::new(BufReader::with_capacity(BLOCK, MultiGzDecoder::new(file)))))
            }
            [0xff, 0xfe, _, 0, ..] | [0xfe, 0xff, 0, ..] => {
                Err(io::Error::other("it is UTF-16, and a log must be UTF-8"))
            }
            _ => Ok(Self::Plain(file)),
        }
    }

    fn reader(&mut self) -> &mut dyn BufRead {
        match self {
            Self::Plain(reader) => reader,
            Self::Gzip(reader) => reader,
        }
    }

    /// Moves from the start to `offset`, and returns the bytes just before it.
    fn skip_to(&mut self, offset: u64) -> io::Result<Vec<u8>> {
        let start = offset.saturating_sub(MARK as u64);
        match self {
            Self::Plain(reader) => reader.seek(SeekFrom::Start(start))?,
            Self::Gzip(reader) => io::copy(&mut reader.take(start), &mut io::sink())?,
        };
        let mut tail = Vec::new();
        self.reader().take(offset - start).read_to_end(&mut tail)?;
        Ok(tail)
    }
}
