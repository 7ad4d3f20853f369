//! Finds the headings and boxes of a Markdown file in one pass, whatever its dialect.
//!
//! It is looser than CommonMark about indentation, since people nest with one space or a tab, and
//! stricter about damage, since a box that is silently missed makes a backlog look finished.

use std::ops::Range;
use std::sync::Arc;

use super::captions::Captions;
use super::field::Field;
use crate::Result;
use crate::backlog::sheet::{DEEPEST, MOST_TASKS, fault, too_deep, too_many};
use crate::backlog::{Caption, Place};

const MOST_LINES: u32 = 1_000_000;

pub(super) struct Heading<'a> {
    pub level: usize,
    pub text: &'a str,
}

pub(super) struct Item<'a> {
    pub line: u32,
    pub mark: char,
    pub mark_at: u32,
    /// Kiro's `- [ ]*`.
    pub starred: bool,
    pub text: &'a str,
    pub parent: Option<u32>,
    /// How many headings come before it.
    pub headings: u32,
    pub caption: Option<Arc<Caption>>,
    /// From the start of its line to the end of its last body line.
    pub whole: Range<u32>,
}

pub(super) struct BodyLine<'a> {
    pub item: u32,
    pub line: u32,
    pub indent: usize,
    pub text: &'a str,
    pub is_code: bool,
}

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub headings: Vec<Heading<'a>>,
    pub items: Vec<Item<'a>>,
    pub body: Vec<BodyLine<'a>>,
    /// Fenced blocks outside tasks: the line, the info string and the content.
    pub blocks: Vec<(u32, &'a str, &'a str)>,
    /// Lines that look as if they were meant to count, and why they do not.
    pub passed_over: Vec<(u32, &'static str)>,
}

#[derive(Clone, Copy)]
struct Line<'a> {
    number: u32,
    start: usize,
    /// Past its line end.
    end: usize,
    raw: &'a str,
    indent: usize,
    content: &'a str,
}

/// A stretch in which a box is no task.
struct Hidden<'a> {
    opening: Line<'a>,
    /// The run of backticks or tildes; none for a comment.
    fence: Option<&'a str>,
    hides_box: bool,
}

struct Scanner<'a> {
    place: &'a Place,
    text: &'a str,
    outline: Outline<'a>,
    /// The items that the present line may belong to, each with its indentation.
    open: Vec<(usize, u32)>,
    captions: Captions<'a>,
    /// The last line, if a row of `=` or `-` would make a heading of it.
    lone_text: Option<&'a str>,
    hidden: Option<Hidden<'a>>,
    in_list: bool,
    in_indented_code: bool,
    after_blank: bool,
}

/// Lines with their ends, which may be LF, CRLF or CR.
pub(in crate::backlog) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let end = match memchr::memchr2(b'\n', b'\r', rest.as_bytes()) {
            Some(at) => at + if rest[at..].starts_with("\r\n") { 2 } else { 1 },
            None => rest.len(),
        };
        let line;
        (line, rest) = rest.split_at(end);
        (end > 0).then_some(line)
    })
}

/// The line end that a text uses.
pub(in crate::backlog) fn line_end(text: &str) -> &'static str {
    ["\r\n", "\n", "\r"].into_iter().find(|end| text.contains(end)).unwrap_or("\n")
}

pub(super) fn scan<'a>(place: &'a Place, text: &'a str) -> Result<Outline<'a>> {
    let outline = Outline::default();
    let mut scanner = Scanner {
        place,
        text,
        outline,
        open: Vec::new(),
        captions: Captions::default(),
        lone_text: None,
        hidden: None,
        in_list: false,
        in_indented_code: false,
        after_blank: true,
    };
    let mut start = 0;
    for (number, whole) in (1..).zip(lines(text)) {
        if number > MOST_LINES {
            return Err(fault(place, number, "the file has over 1,000,000 lines")
                .with_hint("move what is finished to an archive"));
        }
        let raw = whole.trim_end();
        let content = raw.trim_start_matches([' ', '\t', '\u{a0}']);
        let columns = |column, c| if c == '\t' { column / 4 * 4 + 4 } else { column + 1 };
        let indent = raw[..raw.len() - content.len()].chars().fold(0, columns);
        scanner.take(Line { number, start, end: start + whole.len(), raw, indent, content })?;
        scanner.after_blank = content.is_empty();
        start += whole.len();
    }
    match scanner.hidden {
        Some(Hidden { opening, fence, hides_box }) if hides_box || opening.content.ends_with("json") => {
            let what = if fence.is_some() { "code fence" } else { "comment" };
            Err(fault(place, opening.number, format!("this {what} is never closed"))
                .with_hint("close it, or finish saving the file"))
        }
        _ => Ok(scanner.outline),
    }
}

impl<'a> Scanner<'a> {
    fn take(&mut self, line: Line<'a>) -> Result<()> {
        let lone_text = self.lone_text.take();
        // A fence inside a task ends with the task, as in CommonMark.
        let leaves_task = |&(indent, _): &(usize, u32)| line.indent <= indent && starts_task(line.content);
        self.hidden.take_if(|hidden| hidden.fence.is_some() && self.open.last().is_some_and(leaves_task));
        if self.hidden.is_some() {
            self.take_hidden(line);
            return Ok(());
        }
        if line.content.is_empty() {
            return Ok(());
        }
        if line.raw.starts_with("<<<<<<< ") || line.raw.starts_with(">>>>>>> ") {
            return Err(fault(self.place, line.number, "a merge conflict is not resolved")
                .with_hint("resolve it, and remove the conflict markers"));
        }
        let bullet = after_bullet(line.content);
        let is_wrapped =
            !self.after_blank && bullet.is_none() && line.content.starts_with(char::is_alphanumeric);
        while self.open.pop_if(|(indent, _)| !is_wrapped && *indent >= line.indent).is_some() {}
        let is_code = line.indent >= 4 && !self.in_list && (self.after_blank || self.in_indented_code);
        self.in_indented_code = is_code;
        let item = bullet.filter(|_| !is_code);
        self.in_list = item.is_some() || self.in_list && (line.indent > 0 || is_wrapped);
        if let Some(rest) = item
            && self.take_box(line, rest)?
        {
            // The line is a task's own.
        } else if let Some(heading) =
            heading(line.content, lone_text).filter(|_| self.open.is_empty() && !is_code)
        {
            self.notice_strays(line, is_code)?;
            self.captions.take_heading(heading.level, heading.text);
            self.outline.headings.push(heading);
        } else {
            self.notice_strays(line, is_code)?;
            self.add_to_body(line, false);
            self.captions.take_text(line.indent, line.content, is_code || !self.open.is_empty());
            let is_lone =
                self.after_blank && line.indent == 0 && line.content.starts_with(char::is_alphanumeric);
            self.lone_text = (is_lone && bullet.is_none()).then_some(line.content);
        }
        let fence = fence(bullet.unwrap_or(line.content));
        if fence.is_some() || opens_comment(line.content) {
            self.hidden = Some(Hidden { opening: line, fence, hides_box: false });
        }
        Ok(())
    }

    /// Speaks up about a line that is no task and no task's field, but was likely meant as one.
    fn notice_strays(&mut self, line: Line<'a>, is_code: bool) -> Result<()> {
        let is_outside = self.open.is_empty();
        let why = match before_open_box(line.content) {
            Some(_) if is_code => "this box is no task, since it is indented as code",
            Some(lead) if lead.starts_with('>') => "this box is no task, since it is quoted",
            Some(lead) if lead.starts_with('#') => "this box is no task, since it is in a heading",
            Some(lead) if lead.starts_with('|') => "this box is no task, since it is in a table",
            // Without a bullet it is part of the task above, and the agent reads it there.
            Some("") if !is_outside => return Ok(()),
            Some(_) => return Err(self.malformed(line)),
            None if is_outside
                && !is_code
                && Field::of(line.content).is_some_and(|it| it.is_unmistakable()) =>
            {
                let headings = self.outline.headings.len() as u32;
                if self.outline.items.last().is_some_and(|above| above.headings == headings) {
                    return Err(fault(self.place, line.number, "this field is under no task")
                        .with_hint("indent it by two spaces more than its task's `- [ ]`"));
                }
                "this field is under no task"
            }
            None => return Ok(()),
        };
        self.outline.passed_over.push((line.number, why));
        Ok(())
    }

    fn take_hidden(&mut self, line: Line<'a>) {
        self.add_to_body(line, true);
        let Some(hidden) = &mut self.hidden else { return };
        hidden.hides_box |= starts_task(line.content);
        let Some(run) = hidden.fence else {
            self.hidden.take_if(|_| line.raw.contains("-->") && !opens_comment(line.content));
            return;
        };
        let closes = line.content.starts_with(run) && fence(line.content) == Some(line.content);
        if closes && line.indent < hidden.opening.indent + 4 {
            let opening = hidden.opening;
            if self.open.is_empty() {
                let info = opening.content.trim_start_matches(['`', '~']).trim();
                self.outline.blocks.push((opening.number, info, &self.text[opening.end..line.start]));
            }
            self.hidden = None;
        }
    }

    fn take_box(&mut self, line: Line<'a>, rest: &'a str) -> Result<bool> {
        let is_cut_off =
            line.start + line.raw.len() + 1 >= self.text.len() && !self.text.ends_with(['\n', '\r']);
        let Some((mark, after)) = boxed(rest) else {
            let mistyped = ["[] ", "[  ]", "[ x]", "[x ]"].iter().any(|typo| rest.starts_with(typo));
            return if mistyped || matches!(rest, "[" | "[x") {
                Err(self.malformed(line))
            } else {
                Ok(false)
            };
        };
        let starred = after.starts_with("* ") || after.starts_with("\\* ");
        let text =
            if starred { after.trim_start_matches('\\')[1..].trim_start() } else { after.trim_start() };
        if text.is_empty() {
            self.outline.passed_over.push((line.number, "this box is no task, since it has no title"));
            return if is_cut_off { Err(self.malformed(line)) } else { Ok(false) };
        }
        if self.open.len() == DEEPEST {
            return Err(too_deep(self.place, line.number));
        } else if self.outline.items.len() == MOST_TASKS {
            return Err(too_many(self.place, line.number));
        }
        let parent = self.open.last().map(|&(_, item)| item);
        self.open.push((line.indent, self.outline.items.len() as u32));
        self.outline.items.push(Item {
            line: line.number,
            mark,
            mark_at: (line.start + line.raw.len() - rest.len() + 1) as u32,
            starred,
            text,
            parent,
            headings: self.outline.headings.len() as u32,
            caption: self.captions.take_box(line.indent, parent.is_some()),
            whole: line.start as u32..line.end as u32,
        });
        Ok(true)
    }

    fn add_to_body(&mut self, line: Line<'a>, is_code: bool) {
        if let Some(&(_, item)) = self.open.last() {
            self.outline.items[item as usize].whole.end = line.end as u32;
            self.outline.body.push(BodyLine {
                item,
                line: line.number,
                indent: line.indent,
                text: line.raw,
                is_code,
            });
        }
    }

    fn malformed(&self, line: Line<'_>) -> crate::Error {
        fault(self.place, line.number, "this box is malformed or half written")
            .with_hint("write a task as `- [ ] title`, and any other box in backticks")
    }
}

/// What follows `- `, `* `, `+ `, `1. ` or `1) `.
pub(super) fn after_bullet(content: &str) -> Option<&str> {
    let digits = content.bytes().take_while(u8::is_ascii_digit).count();
    let rest = match digits {
        0 => content.strip_prefix(['-', '*', '+'])?,
        1..=9 => content[digits..].strip_prefix(['.', ')'])?,
        _ => return None,
    };
    rest.starts_with([' ', '\t', '\u{a0}']).then(|| rest.trim_start())
}

/// The mark of a leading box, and what follows it. A link or a numbered reference is no box.
fn boxed(text: &str) -> Option<(char, &str)> {
    let mut characters = text.strip_prefix('[')?.chars();
    let mark = characters.next().filter(|mark| !mark.is_ascii_digit() && *mark != ']')?;
    let after = characters.as_str().strip_prefix(']')?;
    let stands_alone = after.chars().next().is_none_or(|next| next.is_whitespace() || "*\\".contains(next));
    let is_plain = matches!(mark, ' ' | 'x' | 'X') && !after.starts_with(['(', '[', ':']);
    (stands_alone || is_plain).then_some((mark, after))
}

/// Whether a line is a bullet with a box.
pub fn starts_task(line: &str) -> bool {
    after_bullet(line.trim_start()).and_then(boxed).is_some()
}

/// The signs before an open box with words after it, as in `1.[ ] a`, `• [ ] a`, `- **[ ] a**` or `- ☐ a`.
fn before_open_box(content: &str) -> Option<&str> {
    let (lead, rest) = content.split_at(content.find(['[', '☐'])?);
    let after = ["[ ]", "[ \\]", "☐"].iter().find_map(|open| rest.strip_prefix(open))?;
    let is_signs = lead.matches(char::is_alphabetic).nth(1).is_none() && !lead.contains(['`', '<', '~', '=']);
    let has_title = !after.starts_with('(') && !after.trim_start().starts_with('=') && !after.is_empty();
    (is_signs && has_title).then_some(lead)
}

fn heading<'a>(content: &'a str, above: Option<&'a str>) -> Option<Heading<'a>> {
    if let Some(text) = above
        && let Some(rank) = ['=', '-'].iter().position(|&sign| content.chars().all(|c| c == sign))
    {
        return Some(Heading { level: rank + 1, text });
    }
    let text = content.trim_start_matches('#');
    let level = content.len() - text.len();
    ((1..=6).contains(&level) && text.starts_with([' ', '\t'])).then(|| Heading { level, text: text.trim() })
}

fn fence(content: &str) -> Option<&str> {
    let symbol = content.chars().next().filter(|first| matches!(first, '`' | '~'))?;
    let info = content.trim_start_matches(symbol);
    let run = &content[..content.len() - info.len()];
    (run.len() >= 3 && !info.contains(symbol)).then_some(run)
}

/// Whether a line leaves a comment open. After other text, only an opener that ends the line counts,
/// so that a title may speak of one.
fn opens_comment(content: &str) -> bool {
    content.ends_with("<!--")
        || content.starts_with("<!--")
            && content.rfind("<!--").is_some_and(|at| !content[at..].contains("-->"))
}
