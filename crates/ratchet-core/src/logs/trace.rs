//! One failure while its lines are still arriving.

use super::classify::{exception_in, exception_name, failing_test, kind_by_phrase, kind_of, leading_name};
use super::line::{Level, Line, is_indented};
use super::{FailureKind, Frame};

/// Text beyond this is dropped, though the trace is still followed to its end.
const TEXT_KEPT: usize = 12 << 10;
const FRAMES_KEPT: usize = 24;
pub const PYTHON_HEADER: &str = "Traceback (most recent call last):";
const BOXED_HEADER: &str = "─ Traceback (most recent call last) ─";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// A message, which a trace may follow.
    Message,
    FailingTest,
    PythonFrames,
    PythonEnded,
    /// "During handling of the above exception": another traceback belongs to this one.
    PythonChained,
    /// An exception of Node or the JVM, and its `at` lines.
    Thrown,
    RustMessage,
    RustFrames,
    GoFrames,
}

#[derive(Debug)]
pub struct Trace {
    stage: Stage,
    kind: FailureKind,
    pub headline: String,
    /// Innermost first.
    pub frames: Vec<Frame>,
    pub test: Option<String>,
    pub text: String,
    pub pid: Option<u32>,
    pub stream: String,
    stamped: bool,
    /// Lines of other writers since its last one.
    pub passed: u32,
    /// Where the next frame goes, since a cause's frames come before those of its wrapper.
    next_frame: usize,
    /// Go and Rust name the function on the line before its place.
    function: String,
}

impl Trace {
    fn new(line: &Line<'_>) -> Self {
        Self {
            stage: Stage::Message,
            kind: FailureKind::Crash,
            headline: String::new(),
            frames: Vec::new(),
            test: None,
            text: String::new(),
            pid: line.pid,
            stream: String::new(),
            stamped: line.stamped,
            passed: 0,
            next_frame: 0,
            function: String::new(),
        }
    }

    /// The failure that `line` starts, if it starts one.
    pub fn start(line: &Line<'_>) -> Option<Self> {
        let mut trace = Self::new(line);
        let unprefixed = if line.stamped || !line.stream.is_empty() { line.body } else { line.whole };
        if let Some(test) = failing_test(unprefixed) {
            (trace.stage, trace.kind) = (Stage::FailingTest, FailureKind::Test);
            trace.headline = unprefixed.trim().to_owned();
            trace.test = Some(test.to_owned());
        } else if !trace.begin(line) {
            let message = line.message();
            trace.kind = kind_of(line.level, &message)?;
            trace.frames.extend(Frame::mentioned(line.whole));
            trace.headline = message.into_owned();
        }
        trace.stream.clone_from(&line.stream);
        trace.keep(line);
        Some(trace)
    }

    /// An exception whose name does not end in `Error` is known only by the frame that follows it.
    pub fn thrown_above(frame: &Line<'_>, above: &Line<'_>) -> Option<Self> {
        let name =
            leading_name(above.body).filter(|_| above.level.is_none() && above.stream == frame.stream)?;
        let is_type = name.contains(char::is_uppercase) && name != "Trace" && !name.ends_with("Warning");
        Frame::at(frame.body.trim()).filter(|_| is_type)?;
        let (headline, stream) = (above.body.to_owned(), above.stream.clone());
        let mut trace = Self { stage: Stage::Thrown, headline, stream, ..Self::new(above) };
        trace.keep(above);
        trace.take(frame).then_some(trace)
    }

    /// Takes the first line of a stack trace.
    fn begin(&mut self, line: &Line<'_>) -> bool {
        let text = line.body.trim();
        let (stage, headline, place) = if opens_traceback(text) {
            (Stage::PythonFrames, "", None)
        } else if let Some(frame) = Frame::python(text).filter(|frame| frame.function.is_empty()) {
            // A syntax error in the main script has no header.
            (Stage::PythonFrames, "", Some(frame))
        } else if line.level.is_some_and(|level| level < Level::Error) {
            return false;
        } else if let Some((_, rest)) = text.split_once(" panicked at ") {
            match rest.strip_prefix('\'').and_then(|rest| rest.rsplit_once("', ")) {
                Some((message, place)) => (Stage::RustFrames, message, Frame::place(place, "")),
                None => (Stage::RustMessage, "", Frame::place(rest, "")),
            }
        } else if let Some(message) = go_panic(text) {
            (Stage::GoFrames, message, None)
        } else if let Some(exception) = thrown(text) {
            (Stage::Thrown, exception, None)
        } else {
            return false;
        };
        if self.stage == Stage::Message {
            self.frames.clear();
        }
        (self.stage, self.stamped, self.next_frame) = (stage, line.stamped, 0);
        headline.clone_into(&mut self.headline);
        self.add(place);
        true
    }

    /// Takes `line` if it continues this failure.
    pub fn take(&mut self, line: &Line<'_>) -> bool {
        let text = line.body.trim();
        let indented =
            line.body.starts_with([' ', '\t']) && line.level.is_none_or(|level| level == Level::Error);
        // A line with a level or a time that the trace's own lines lack is a new message.
        let bare = line.level.is_none() && (self.stamped || !line.stamped);
        let taken = match self.stage {
            Stage::Message => match Frame::at(text) {
                Some(frame) => {
                    (self.stage, self.frames) = (Stage::Thrown, Vec::new());
                    self.headline = exception_in(&self.headline).unwrap_or(&self.headline).to_owned();
                    self.add(Some(frame))
                }
                None if self.passed > 0 || !bare => false,
                None => self.introduces(line) && self.begin(line) || self.is_detailed_by(line),
            },
            Stage::FailingTest if indented => {
                failing_test(line.body).is_none()
                    && self.add(Frame::at(text).or_else(|| Frame::mentioned(text)))
            }
            Stage::FailingTest => line.whole.ends_with("-----") || text == PYTHON_HEADER && self.begin(line),
            Stage::PythonFrames => self.take_python(line, indented, bare),
            Stage::PythonEnded => {
                let chained = ["During handling of", "The above exception", "+-+-"]
                    .iter()
                    .any(|start| text.starts_with(start));
                if chained {
                    self.stage = Stage::PythonChained;
                }
                chained
            }
            Stage::PythonChained => opens_traceback(text) && self.begin(line),
            Stage::Thrown => {
                match text.strip_prefix("Caused by: ").or_else(|| text.strip_prefix("[cause]: ")) {
                    Some(cause) => {
                        (self.headline, self.next_frame) = (cause.to_owned(), 0);
                        true
                    }
                    // The difference that a failed assertion of Node shows.
                    None if self.frames.is_empty() && bare && text.starts_with(['+', '-']) => true,
                    None => {
                        (text.starts_with("at ") || indented && thrown(text).is_none())
                            && self.add(Frame::at(text))
                    }
                }
            }
            Stage::RustMessage if bare => {
                (self.stage, self.headline) = (Stage::RustFrames, text.to_owned());
                true
            }
            Stage::RustMessage => false,
            Stage::RustFrames => {
                text.starts_with("note: ")
                    || text == "stack backtrace:"
                    || indented && self.add(Frame::at(text))
            }
            Stage::GoFrames => bare && self.take_go(text, indented),
        };
        if taken {
            self.keep(line);
        }
        taken
    }

    /// Takes the lines of a trace that was logged inside one line.
    pub fn take_text(&mut self, text: &str) {
        for text in text.lines().filter(|text| !text.trim().is_empty()) {
            self.take(&Line { whole: text, body: text, ..Line::default() });
        }
    }

    /// Whether this message is the one that a logger wrote above the trace that `line` may start.
    fn introduces(&self, line: &Line<'_>) -> bool {
        self.kind != FailureKind::Retry
            && (line.stream.len() < self.stream.len() || !line.stamped || self.pid.is_some())
    }

    /// Whether `line` holds more of this message, such as the fields that a logger prints below it.
    fn is_detailed_by(&self, line: &Line<'_>) -> bool {
        is_indented(line.body)
            && !self.is_full()
            && failing_test(line.body).is_none()
            && Frame::python(line.body.trim()).is_none()
    }

    fn take_python(&mut self, line: &Line<'_>, indented: bool, bare: bool) -> bool {
        let text = line.body.trim();
        if let Some(frame) = Frame::python(text).or_else(|| Frame::boxed(text)) {
            self.next_frame = 0;
            return self.add(Some(frame));
        }
        if is_drawing(text) {
            return true;
        }
        let below_a_box = exception_name(text).is_some() && self.text.contains(BOXED_HEADER);
        if indented && !below_a_box {
            if let Some(frame) = self.frames.first_mut() {
                frame.quoted.get_or_insert_with(|| text.to_owned());
            }
            return true;
        }
        let ends = exception_name(text).is_some() || bare && leading_name(text).is_some();
        if ends {
            (self.stage, self.headline) = (Stage::PythonEnded, text.to_owned());
        }
        ends
    }

    fn take_go(&mut self, text: &str, indented: bool) -> bool {
        let place = text.split(" +0x").next().filter(|place| place.contains(".go:"));
        if let Some(frame) = place.and_then(|place| Frame::place(place, &self.function)) {
            return self.add(Some(frame));
        }
        if let Some((function, _)) = text.rsplit_once('(').filter(|(name, _)| !name.contains(' ')) {
            function.clone_into(&mut self.function);
            return true;
        }
        indented || ["goroutine ", "created by ", "exit status "].iter().any(|start| text.starts_with(start))
    }

    /// Adds a frame if there is one. Always true, since the line belongs to the trace either way.
    fn add(&mut self, frame: Option<Frame>) -> bool {
        if let Some(frame) = frame
            && self.next_frame < FRAMES_KEPT
        {
            self.frames.insert(self.next_frame, frame);
            self.next_frame += 1;
            if self.frames.len() > FRAMES_KEPT {
                // A deep library must not push out the project's own frames.
                let spare = self.frames.iter().rposition(Frame::is_library).unwrap_or(FRAMES_KEPT);
                self.frames.remove(spare);
            }
        }
        true
    }

    fn keep(&mut self, line: &Line<'_>) {
        self.passed = 0;
        if !self.is_full() && !is_drawing(line.body.trim()) {
            self.text.push_str(line.whole);
            self.text.push('\n');
        }
    }

    fn is_full(&self) -> bool {
        self.text.len() >= TEXT_KEPT
    }

    /// Whether lines are certain to follow.
    pub fn is_unfinished(&self) -> bool {
        matches!(self.stage, Stage::PythonFrames | Stage::RustMessage)
    }

    /// Whether so many other lines have passed that no more of its own are expected.
    pub fn is_over(&self) -> bool {
        self.passed
            > match self.stage {
                Stage::Message | Stage::PythonEnded => 1,
                Stage::PythonFrames => 100,
                Stage::Thrown if self.frames.is_empty() => 8,
                _ => 3,
            }
    }

    pub fn kind(&self) -> FailureKind {
        match self.stage {
            _ if self.test.is_some() => FailureKind::Test,
            Stage::Message => self.kind,
            Stage::Thrown if self.frames.is_empty() => {
                kind_of(Some(Level::Error), &self.headline).unwrap_or(self.kind)
            }
            _ => kind_by_phrase(&self.headline)
                .filter(|kind| *kind != FailureKind::Retry)
                .unwrap_or(FailureKind::Crash),
        }
    }
}

fn opens_traceback(text: &str) -> bool {
    text.ends_with(PYTHON_HEADER) || text.ends_with('╮') && text.contains(BOXED_HEADER)
}

/// Loguru and Rich draw the values of variables here, with nothing by which a secret among them could be known.
fn is_drawing(text: &str) -> bool {
    text.starts_with(['│', '└', '╰']) && Frame::boxed(text).is_none()
}

fn go_panic(text: &str) -> Option<&str> {
    let served = || Some(text.strip_prefix("http: panic serving ")?.split_once(": ")?.1);
    let message =
        text.strip_prefix("panic: ").or_else(|| text.strip_prefix("fatal error: ")).or_else(served)?;
    message.split(" [recovered").next()
}

fn thrown(text: &str) -> Option<&str> {
    let in_thread = || Some(text.strip_prefix("Exception in thread \"")?.split_once("\" ")?.1);
    let text = text.trim_start_matches("Uncaught ");
    in_thread().or_else(|| exception_name(text).map(|_| text))
}
