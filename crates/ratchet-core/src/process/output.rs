//! Turns a stream of any size into lines and a bounded excerpt.

use std::collections::VecDeque;

const LONGEST_LINE: usize = 1 << 20;

/// The start and the longer end of a stream.
pub(crate) struct Excerpt {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    limit: usize,
    left_out: u64,
}

impl Excerpt {
    pub(crate) fn new(limit: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), limit, left_out: 0 }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.limit / 3 - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = (self.head.len() + self.tail.len()).saturating_sub(self.limit);
        self.tail.drain(..excess);
        self.left_out += excess as u64;
    }

    pub(crate) fn into_text(mut self) -> String {
        if self.left_out > 0 {
            self.head.extend(format!("\n[{} bytes left out]\n", self.left_out).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

#[derive(Default)]
pub(super) struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    pub(super) fn push(&mut self, mut bytes: &[u8], mut deliver: impl FnMut(&str)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.hold(&bytes[..end]);
            self.deliver(&mut deliver);
            bytes = &bytes[end + 1..];
        }
        self.hold(bytes);
    }

    /// Delivers a last line that had no ending.
    pub(super) fn finish(&mut self, deliver: impl FnMut(&str)) {
        if !self.unfinished.is_empty() {
            self.deliver(deliver);
        }
    }

    fn hold(&mut self, bytes: &[u8]) {
        self.unfinished.extend_from_slice(&bytes[..bytes.len().min(LONGEST_LINE - self.unfinished.len())]);
    }

    fn deliver(&mut self, mut deliver: impl FnMut(&str)) {
        deliver(&String::from_utf8_lossy(self.unfinished.strip_suffix(b"\r").unwrap_or(&self.unfinished)));
        self.unfinished.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_and_excerpts_do_not_depend_on_how_the_stream_was_chunked() {
        let stream = "één\r\n\ntwo\nno ending".as_bytes();
        for size in 1..=stream.len() {
            let (mut lines, mut excerpt, mut seen) = (Lines::default(), Excerpt::new(15), Vec::new());
            for chunk in stream.chunks(size) {
                lines.push(chunk, |line| seen.push(line.to_owned()));
                excerpt.push(chunk);
            }
            lines.finish(|line| seen.push(line.to_owned()));
            assert_eq!(seen, ["één", "", "two", "no ending"]);
            assert_eq!(excerpt.into_text(), "één\n[6 bytes left out]\n\nno ending");
        }
    }

    #[test]
    fn an_endless_line_is_cut() {
        let (mut lines, mut lengths) = (Lines::default(), Vec::new());
        for chunk in [&vec![b'x'; 3 * LONGEST_LINE][..], b"x\nok\n"] {
            lines.push(chunk, |line| lengths.push(line.len()));
        }
        assert_eq!(lengths, [LONGEST_LINE, 2]);
    }
}
