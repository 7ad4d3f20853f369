//! The file in which a person can read along with an agent.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::redact::LineRedactor;
use crate::text::clip;

/// When the file has grown to this, it starts again: the end is what people look for.
const LARGEST: usize = 2 << 20;
const LONGEST_LINE: usize = 8 << 10;
/// More than this in a second is a flood, of which a sample is enough.
const MOST_PER_SECOND: usize = 256 << 10;

/// Failing to write it, as on a full disk, does not fail the agent.
pub(super) struct OutputFile {
    file: Option<File>,
    redactor: LineRedactor,
    size: usize,
    second: Instant,
    in_this_second: usize,
}

impl OutputFile {
    pub fn open(path: Option<&Path>) -> Self {
        let file = path.and_then(|path| {
            fs::create_dir_all(path.parent()?).ok()?;
            File::options().create(true).append(true).open(path).ok()
        });
        Self { file, redactor: LineRedactor::default(), size: 0, second: Instant::now(), in_this_second: 0 }
    }

    pub fn add(&mut self, line: &str) {
        let Some(file) = &mut self.file else { return };
        if self.second.elapsed() >= Duration::from_secs(1) {
            (self.second, self.in_this_second) = (Instant::now(), 0);
        }
        if self.in_this_second >= MOST_PER_SECOND {
            return;
        }
        let mut text = format!("{}\n", clip(&self.redactor.redact(line), LONGEST_LINE));
        self.in_this_second += line.len() + 1;
        if self.in_this_second >= MOST_PER_SECOND {
            text.push_str("[a flood of output is left out here]\n");
        }
        self.size += text.len();
        if self.size > LARGEST && file.set_len(0).is_ok() {
            text.insert_str(0, "[earlier output is left out]\n");
            self.size = text.len();
        }
        let _ = file.write_all(text.as_bytes());
    }
}
