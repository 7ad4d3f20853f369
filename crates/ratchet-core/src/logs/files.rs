//! Reads what is new in log files, across rotation, truncation and compression.
//!
//! A file is known by the bytes that were last read from it, so a renamed or compressed copy is
//! taken up where the original was left.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flate2::bufread::MultiGzDecoder;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Scanner;
use super::scan::{BLOCK, LONGEST_LINE};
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

/// An open file, at the place from which it is to be read.
struct Start<'a> {
    source: Source,
    /// The bytes just before `offset`.
    lead: Vec<u8>,
    offset: u64,
    unfinished: &'a str,
    /// Whether its original has not been truncated yet, and so gives the same lines.
    is_copy: bool,
}

impl Positions {
    /// Feeds `scanner` all that is new in the files that `patterns` name from `root`, and returns a
    /// complaint for each file that cannot be read. A file that does not exist yet is no fault.
    pub fn read_new(
        &mut self,
        root: &Path,
        patterns: &[impl AsRef<str>],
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
            let read = self.open(file, &files).and_then(|start| {
                let Some(start) = start else { return Ok(()) };
                let (position, ending) = read_on(file, start, scanner, cancel);
                reached.push(position);
                ending
            });
            if let Err(cause) = read {
                complaints.push(unreadable(&file.path, cause));
                if reached.last().is_none_or(|position| position.path != path) {
                    reached.extend(self.0.iter().find(|known| known.path == path).cloned());
                }
            }
            cancel.check()?;
        }
        self.0 = reached;
        Ok(complaints)
    }

    /// Opens a file where its new text starts. None if it is not to be read.
    fn open(&self, file: &Found, files: &[Found]) -> io::Result<Option<Start<'_>>> {
        let same_inode = self.0.iter().filter(|known| known.stamp.inode == file.stamp.inode);
        let rotated = self.0.iter().filter(|known| {
            known.stamp.inode != file.stamp.inode
                && known.offset > 0
                && is_rotation(Path::new(&known.path), &file.path)
        });
        let mut copied = None;
        for known in same_inode.chain(rotated) {
            let Some((source, lead)) = resume(&file.path, known)? else { continue };
            let start =
                Start { source, lead, offset: known.offset, unfinished: &known.unfinished, is_copy: false };
            if known.stamp.inode == file.stamp.inode || !lives_on(known, files) {
                return Ok(Some(start));
            }
            if file_name(&file.path).starts_with(&format!("{}.", file_name(Path::new(&known.path)))) {
                copied = Some(Start { is_copy: true, ..start });
            }
        }
        if copied.is_some() || !file.wanted {
            return Ok(copied);
        }
        Ok(Some(Start {
            source: Source::open(&file.path)?,
            lead: Vec::new(),
            offset: 0,
            unfinished: "",
            is_copy: false,
        }))
    }

    /// The named files and the copies that rotation made of them, oldest first.
    fn find(&self, root: &Path, patterns: &[impl AsRef<str>]) -> Result<Vec<Found>> {
        let mut named = Vec::new();
        for pattern in patterns {
            named.extend(expand(root, pattern.as_ref())?);
        }
        named.sort_by_cached_key(|path| {
            fs::metadata(path).ok().map(|file| Reverse(Stamp::of(&file).modified))
        });
        named.truncate(MOST_FILES);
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
        // While gzip is at work, or has been told to keep it, the original holds all that its archive does.
        let archives: HashSet<_> = files.iter().map(|file| format!("{}.gz", file.path.display())).collect();
        files.retain(|file| !archives.contains(&*file.path.to_string_lossy()));
        files.drain(..files.len().saturating_sub(MOST_FILES));
        Ok(files)
    }
}

/// Whether the very file that was read is still among `files`, with the same bytes.
fn lives_on(known: &Position, files: &[Found]) -> bool {
    files
        .iter()
        .any(|file| file.stamp.inode == known.stamp.inode && matches!(resume(&file.path, known), Ok(Some(_))))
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
    let lead = source.skip_to(known.offset)?;
    Ok((xxh3_64(&lead[lead.len().saturating_sub(MARK)..]) == known.tail).then_some((source, lead)))
}

/// Gives the place that it reached even if it failed there, so that no line is read twice.
fn read_on(
    file: &Found,
    start: Start<'_>,
    scanner: &mut Scanner,
    cancel: &Cancel,
) -> (Position, io::Result<()>) {
    let Start { mut source, lead, mut offset, unfinished, is_copy } = start;
    let mut discarded = is_copy.then(|| Scanner::new(None));
    let scanner = discarded.as_mut().unwrap_or(scanner);
    scanner.feed(unfinished.as_bytes());
    let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
    // A buffered writer stops in the middle of a line, whose rest means nothing without its start.
    let mut cut = lead.rsplit(is_break).next();
    let mut tail = lead[lead.len().saturating_sub(MARK)..].to_vec();
    let mut pour_on = |scanner: &mut Scanner| {
        pour(source.reader(), cancel, |bytes| {
            scanner.feed(cut.take().filter(|_| !is_break(&bytes[0])).unwrap_or_default());
            scanner.feed(bytes);
            offset += bytes.len() as u64;
            tail.extend_from_slice(&bytes[bytes.len().saturating_sub(MARK)..]);
            tail.drain(..tail.len().saturating_sub(MARK));
        })
    };
    let mut ending = pour_on(scanner);
    if ending.is_ok() && scanner.is_midway() && cancel.sleep(SETTLE).is_ok() {
        ending = pour_on(scanner);
    }
    let (path, unfinished) = (file.path.to_string_lossy().into_owned(), scanner.pause_source());
    (Position { path, stamp: file.stamp, offset, tail: xxh3_64(&tail), unfinished }, ending)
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
    Ok(paths.flatten().filter(|path| path.is_file() && !is_ours(path) && !is_other_archive(path)).collect())
}

fn is_other_archive(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ["xz", "zst", "bz2", "zip"].iter().any(|other| ending == *other))
}

/// The files that `pattern` names from `root`, by their real paths.
pub fn named_files(root: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = expand(root, pattern).unwrap_or_default().into_iter();
    paths.filter(|path| path.is_file()).filter_map(|path| path.canonicalize().ok())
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
            _ if is_other_archive(path) => Err(io::Error::other("of archives, only gzip can be read")),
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
        let start = offset.saturating_sub(LONGEST_LINE as u64);
        match self {
            Self::Plain(reader) => reader.seek(SeekFrom::Start(start))?,
            Self::Gzip(reader) => io::copy(&mut reader.take(start), &mut io::sink())?,
        };
        let mut tail = Vec::new();
        self.reader().take(offset - start).read_to_end(&mut tail)?;
        Ok(tail)
    }
}
