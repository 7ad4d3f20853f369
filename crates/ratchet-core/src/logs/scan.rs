//! Takes a log's bytes in pieces of any size, and reads only the lines that may matter.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Mutex;

use aho_corasick::{AhoCorasick, Match, MatchKind};
use memchr::{memchr, memchr2, memrchr2};

use super::classify::{KEYWORDS, is_harmless};
use super::line::Line;
use super::records::{Above, Records};
use super::score::ScoreField;
use super::{Digest, json};
use crate::redact::redact;

/// The rest of a longer line is dropped.
pub(super) const LONGEST_LINE: usize = 64 << 10;
/// Small enough that a block and its lower-case copy stay in the processor's cache.
pub(super) const BLOCK: usize = 64 << 10;

type Searchers = (AhoCorasick, Option<ScoreField>);

/// By score field. Building them costs more than all else in an idle cycle.
static SEARCHERS: Mutex<BTreeMap<Option<String>, Searchers>> = Mutex::new(BTreeMap::new());

fn searchers(score_field: Option<&str>) -> Searchers {
    let build = || {
        let words = score_field.into_iter().chain(KEYWORDS.iter().copied()).map(str::to_ascii_lowercase);
        let keywords = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(words);
        (keywords.expect("few and short words"), score_field.and_then(ScoreField::new))
    };
    let mut built = SEARCHERS.lock().expect("no holder panics");
    built.entry(score_field.map(str::to_owned)).or_insert_with(build).clone()
}

pub struct Scanner {
    keywords: AhoCorasick,
    score_field: Option<ScoreField>,
    /// The start of a line whose end has not come yet.
    partial: Vec<u8>,
    /// The last line of the blocks that have been read.
    previous: Vec<u8>,
    lowered: Vec<u8>,
    records: Records,
    digest: Digest,
}

impl Scanner {
    /// Also collects the scores that lines give under the name `score_field`.
    pub fn new(score_field: Option<&str>) -> Self {
        let (keywords, score_field) = searchers(score_field.filter(|name| !name.is_empty()));
        Self {
            keywords,
            score_field,
            partial: Vec::new(),
            previous: Vec::new(),
            lowered: Vec::new(),
            records: Records::default(),
            digest: Digest::default(),
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for block in bytes.chunks(BLOCK) {
            let Some(first) = memchr2(b'\n', b'\r', block) else {
                self.hold(block);
                continue;
            };
            let last = memrchr2(b'\n', b'\r', block).unwrap_or(first);
            self.hold(&block[..first]);
            self.end_line();
            self.lines(&block[first..last]);
            self.hold(&block[last + 1..]);
        }
    }

    fn hold(&mut self, bytes: &[u8]) {
        let bytes = if self.partial.is_empty() { after_hole(bytes) } else { bytes };
        let room = LONGEST_LINE - self.partial.len();
        self.partial.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn end_line(&mut self) {
        let mut partial = std::mem::take(&mut self.partial);
        self.lines(&partial);
        partial.clear();
        self.partial = partial;
    }

    /// Jumps from keyword to keyword, and goes line by line only while a failure is open.
    fn lines(&mut self, block: &[u8]) {
        let (mut lowered, mut previous) =
            (std::mem::take(&mut self.lowered), std::mem::take(&mut self.previous));
        lowered.clear();
        lowered.extend(block.iter().map(u8::to_ascii_lowercase));
        let (mut start, mut keyword) = (0, None);
        while start < block.len() {
            let next = keyword
                .filter(|at| *at >= start)
                .unwrap_or_else(|| start + self.next_keyword(&lowered[start..]));
            keyword = Some(next);
            if self.records.is_idle() {
                if next == block.len() {
                    break;
                }
                start += memrchr2(b'\n', b'\r', &block[start..next]).map_or(0, |at| at + 1);
            }
            let end = memchr2(b'\n', b'\r', &block[start..]).map_or(block.len(), |at| start + at);
            let above = || clean(last_line(&block[..start]).unwrap_or(&previous)).into_owned();
            self.line(after_hole(&block[start..end]), &above, next < end);
            start = end + 1;
        }
        last_line(block).into_iter().for_each(|line| line.clone_into(&mut previous));
        (self.lowered, self.previous) = (lowered, previous);
    }

    /// Where the first keyword is that may matter, or else the end.
    fn next_keyword(&self, lowered: &[u8]) -> usize {
        let scores = usize::from(self.score_field.is_some());
        let matters = |found: &Match| {
            found.pattern().as_usize() < scores
                || !is_harmless(&lowered[found.range()], &lowered[found.end()..])
        };
        self.keywords.find_iter(lowered).find(matters).map_or(lowered.len(), |found| found.start())
    }

    fn line(&mut self, bytes: &[u8], above: Above<'_>, has_keyword: bool) {
        let text = clean(bytes);
        let text = text.trim_start_matches('\u{feff}').trim_end();
        if text.is_empty() {
            return;
        }
        // Rsyslog writes a message's line breaks and tabs as their codes.
        if has_keyword && (text.contains("#012  ") || text.contains("#012#011")) {
            for part in text.replace("#011", "\t").split("#012") {
                self.line(part.as_bytes(), &String::new, true);
            }
            return;
        }
        let line = Line::parse(text);
        let body = line.body.trim_start();
        // Docker wraps each line of plain output in an object.
        let wrapped = body.starts_with("{\"log\":\"");
        if has_keyword
            && !wrapped
            && let Some(score) = self.score_field.as_ref().and_then(|field| field.read(text))
        {
            self.digest.add_score(score);
        }
        if !body.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"')) {
            return self.records.line(&line, above, has_keyword, &mut self.digest);
        }
        if !has_keyword && !wrapped {
            return self.records.pass(&mut self.digest);
        }
        let record = json::record(body);
        match record["log"].as_str().filter(|_| wrapped) {
            Some(inner) => self.line(inner.as_bytes(), &String::new, has_keyword),
            None => {
                self.records.pass(&mut self.digest);
                json::failure(&record, &line).into_iter().for_each(|trace| self.digest.add(trace));
            }
        }
    }

    /// Whether the input stopped in the middle of a line or of a failure.
    pub(super) fn is_midway(&self) -> bool {
        !self.partial.is_empty() || !self.records.is_idle()
    }

    /// Ends a source that may go on later. Feed it what this returns first, and a cut trace is whole again.
    pub(super) fn pause_source(&mut self) -> String {
        // The `quality=1` at which a buffer ends may be the start of `quality=10`.
        let score_field = self.score_field.take();
        self.end_line();
        self.score_field = score_field;
        let unfinished = self.records.take_unfinished();
        self.end_source();
        redact(&unfinished).into_owned()
    }

    /// Ends one file or command, so that no trace runs on into the next.
    pub fn end_source(&mut self) {
        self.end_line();
        self.previous.clear();
        self.records.finish(&mut self.digest);
    }

    pub fn finish(mut self) -> Digest {
        self.end_source();
        self.digest.finish()
    }
}

/// A truncated file whose writer keeps its place reads as zeros up to there, and so does one after a power cut.
fn after_hole(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take_while(|byte| **byte == 0).count()..]
}

fn last_line(block: &[u8]) -> Option<&[u8]> {
    block.rsplit(|byte| matches!(byte, b'\n' | b'\r')).map(after_hole).find(|line| !line.is_empty())
}

/// Valid text with no colour codes.
fn clean(bytes: &[u8]) -> Cow<'_, str> {
    if memchr(0x1b, bytes).is_none() {
        return str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
    }
    // The stripper drops tabs too, and they are the indentation of Go's and Java's frames.
    strip_ansi_escapes::strip_str(String::from_utf8_lossy(bytes).replace('\t', "    ")).into()
}
