//! The failures of one reading, grouped and counted in bounded memory.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::fingerprint::{fingerprint, site};
use super::trace::Trace;
use super::{FailureKind, Frame};
use crate::redact::redact;
use crate::scores::ScoreKind;
use crate::text;

const GROUPS: usize = 1000;
const SCORES: usize = 1000;
const ORIGINS: usize = 8;
const LONGEST_EXAMPLE: usize = 4000;
const LONGEST_HEADLINE: usize = 240;
/// Fewer retries than this in one reading are no storm.
const STORM: u64 = 5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub fingerprint: String,
    pub kind: FailureKind,
    pub count: u64,
    pub headline: String,
    /// One occurrence as it was logged, without secrets.
    pub example: String,
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// The name of the failing test, if it is one.
    pub test: Option<String>,
    /// The latest distinct writers of it.
    #[serde(skip)]
    pub origins: Vec<Origin>,
}

/// What one occurrence shows of the process and the code that wrote it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub pid: Option<u32>,
    /// The lines of source that its trace quotes.
    pub quoted: Vec<String>,
}

impl Failure {
    /// The innermost frame that is not a library's.
    pub fn site(&self) -> Option<&Frame> {
        site(&self.frames)
    }

    /// Whether this is `other`, or a test that fails with its exception in its file.
    pub fn shows(&self, other: &Self) -> bool {
        let exception = other.headline.split(':').next().unwrap_or_default();
        let in_its_file = |site: &Frame| self.site().is_some_and(|own| own.file_name() == site.file_name());
        self.fingerprint == other.fingerprint
            || self.test.is_some()
                && other.test.is_none()
                && self.example.contains(exception)
                && other.site().is_some_and(in_its_file)
    }
}

#[derive(Debug, Default)]
pub struct Digest {
    /// Most frequent first.
    pub failures: Vec<Failure>,
    /// The latest scores, oldest first.
    pub scores: VecDeque<(ScoreKind, f64)>,
    /// Occurrences of rare failures that were forgotten because there were too many groups.
    pub dropped: u64,
    groups: FxHashMap<u64, Failure>,
}

impl Digest {
    pub(super) fn add(&mut self, trace: Trace) {
        if trace.frames.iter().any(|frame| frame.path.contains("crates/ratchet-")) {
            return;
        }
        let kind = trace.kind();
        let key = fingerprint(kind, &trace.headline, &trace.frames, trace.test.as_deref());
        if self.groups.len() >= GROUPS && !self.groups.contains_key(&key) {
            self.forget_rarest();
        }
        let group = self.groups.entry(key).or_insert_with(|| first_of_its_group(key, kind, &trace));
        group.count += 1;
        let quoted = trace.frames.into_iter().filter_map(|frame| frame.quoted);
        let origin = Origin {
            pid: trace.pid,
            quoted: quoted.filter(|line| line.len() <= LONGEST_HEADLINE).take(4).collect(),
        };
        if !group.origins.contains(&origin) {
            if group.origins.len() == ORIGINS {
                group.origins.remove(0);
            }
            group.origins.push(origin);
        }
    }

    /// Halves the groups. Those with a stack trace go last, since they are the ones that can be mended.
    fn forget_rarest(&mut self) {
        let mut ranked: Vec<_> =
            self.groups.iter().map(|(key, group)| (!group.frames.is_empty(), group.count, *key)).collect();
        ranked.sort_unstable();
        for (_, count, key) in &ranked[..GROUPS / 2] {
            self.groups.remove(key);
            self.dropped += count;
        }
    }

    pub(super) fn add_score(&mut self, score: (ScoreKind, f64)) {
        if self.scores.len() == SCORES {
            self.scores.pop_front();
        }
        self.scores.push_back(score);
    }

    pub(super) fn finish(mut self) -> Self {
        let groups = std::mem::take(&mut self.groups).into_values();
        self.failures =
            groups.filter(|group| group.kind != FailureKind::Retry || group.count >= STORM).collect();
        self.failures
            .sort_by_cached_key(|group| (Reverse(group.count), group.kind, group.fingerprint.clone()));
        self
    }
}

fn first_of_its_group(key: u64, kind: FailureKind, trace: &Trace) -> Failure {
    let short = |line: &str| text::one_line(&redact(line), LONGEST_HEADLINE);
    let mut example =
        redact(trace.text.trim_end()).replace(|c: char| c.is_control() && !"\n\t".contains(c), "");
    let headline = short(if trace.headline.is_empty() { &example } else { &trace.headline });
    if example.len() > LONGEST_EXAMPLE {
        example = format!("{}\n{headline}", text::clip(&example, LONGEST_EXAMPLE));
    }
    let frames = trace.frames.iter().map(|frame| Frame {
        path: short(&frame.path),
        line: frame.line,
        function: short(&frame.function),
        quoted: frame.quoted.as_deref().map(short),
    });
    Failure {
        fingerprint: format!("{:012x}", key >> 16),
        kind,
        count: 0,
        headline,
        example,
        frames: frames.collect(),
        test: trace.test.as_deref().map(short),
        origins: Vec::new(),
    }
}
