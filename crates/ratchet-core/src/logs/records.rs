//! Hands each line to the trace that it continues, so that interleaved writers stay apart.

use std::collections::VecDeque;

use super::classify::exception_name;
use super::line::Line;
use super::trace::Trace;
use super::{Digest, Frame, json};

const OPEN_AT_ONCE: usize = 16;
const PYTEST_PLACES: usize = 256;

/// Gives the line before the present one, which is seldom needed.
pub type Above<'a> = &'a dyn Fn() -> String;

#[derive(Default)]
pub struct Records {
    /// Oldest first.
    open: Vec<Trace>,
    /// Pytest says where each test failed long before it names them, in the same order.
    pytest_places: VecDeque<Frame>,
}

impl Records {
    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    /// A line with no keyword can continue a failure, but not start one.
    pub fn line(&mut self, line: &Line<'_>, above: Above<'_>, has_keyword: bool, digest: &mut Digest) {
        // The line above may have started a trace, unless it is part of an open one's message.
        if has_keyword
            && line.body.trim_start().starts_with("at ")
            && self.open.iter().all(|trace| trace.passed > if trace.frames.is_empty() { 3 } else { 0 })
            && let Some(trace) = Trace::thrown_above(line, &Line::parse(&above()))
        {
            return self.begin(trace, digest);
        }
        let mut newest_first = self.open.iter_mut().rev();
        let taken = newest_first.any(|trace| trace.stream.starts_with(&line.stream) && trace.take(line));
        if taken {
            return;
        }
        self.pass(digest);
        if !has_keyword || line.is_ratchets() {
            return;
        }
        if let Some(place) = pytest_place(line.body) {
            if self.pytest_places.len() < PYTEST_PLACES {
                self.pytest_places.push_back(place);
            }
        } else if let Some(mut trace) = Trace::start(line) {
            if trace.test.as_ref().is_some_and(|test| test.contains(".py::")) {
                trace.frames.extend(self.pytest_places.pop_front());
            }
            trace.take_text(&json::quoted_trace(line.whole).unwrap_or_default());
            self.begin(trace, digest);
        }
    }

    fn begin(&mut self, trace: Trace, digest: &mut Digest) {
        self.close(digest, |open| open.stream == trace.stream && !open.is_unfinished());
        if self.open.len() == OPEN_AT_ONCE {
            digest.add(self.open.remove(0));
        }
        self.open.push(trace);
    }

    /// Notes a line that belongs to no open failure.
    pub fn pass(&mut self, digest: &mut Digest) {
        self.open.iter_mut().for_each(|trace| trace.passed += 1);
        self.close(digest, Trace::is_over);
    }

    fn close(&mut self, digest: &mut Digest, ended: impl Fn(&Trace) -> bool) {
        self.open.extract_if(.., |trace| ended(trace)).for_each(|trace| digest.add(trace));
    }

    /// Removes the traces that were cut off, and returns their text.
    pub fn take_unfinished(&mut self) -> String {
        self.open.extract_if(.., |trace| trace.is_unfinished()).map(|trace| trace.text).collect()
    }

    pub fn finish(&mut self, digest: &mut Digest) {
        self.close(digest, |_| true);
        self.pytest_places.clear();
    }
}

/// `app.py:12: KeyError`
fn pytest_place(text: &str) -> Option<Frame> {
    let (place, name) = text.split_once(": ")?;
    (place.contains(".py:") && exception_name(name) == Some(name)).then(|| Frame::place(place, ""))?
}
