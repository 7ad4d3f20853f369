//! Follows the headings, labels and plain bullets that the present line of a file stands under.

use std::sync::Arc;

use super::scan::after_bullet;
use crate::backlog::Caption;
use crate::backlog::sheet::DEEPEST;
use crate::text::one_line;

/// The ranks after the six of headings. A bullet's grows with its indentation.
const LABEL: usize = 7;
const BULLET: usize = 8;
const LONGEST: usize = 200;
const SAYING_NOTHING: [&str; 6] = ["todo", "todos", "to do", "to-do", "tasks", "backlog"];

#[derive(Default)]
pub(super) struct Captions<'a> {
    open: Vec<(usize, Arc<Caption>)>,
    /// The last line, if it is like `Backend:` or `**Backend**`. It counts only if a list comes next.
    label: Option<&'a str>,
}

impl<'a> Captions<'a> {
    pub fn take_heading(&mut self, level: usize, text: &str) {
        self.label = None;
        self.enter(level, text);
    }

    pub fn take_text(&mut self, indent: usize, content: &'a str, is_in_task: bool) {
        let bullet = after_bullet(content);
        let is_label = content.ends_with(':') || content.starts_with("**") && content.ends_with("**");
        let above = std::mem::replace(
            &mut self.label,
            (is_label && indent == 0 && bullet.is_none()).then_some(content),
        );
        match bullet {
            _ if is_in_task => {}
            Some(text) => {
                above.into_iter().for_each(|label| self.enter(LABEL, label));
                self.enter(BULLET + indent, text);
            }
            None if indent == 0 => self.leave(LABEL),
            None => {}
        }
    }

    /// The nearest caption above the box.
    pub fn take_box(&mut self, indent: usize, is_subtask: bool) -> Option<Arc<Caption>> {
        if let Some(label) = self.label.take().filter(|_| !is_subtask) {
            self.enter(LABEL, label);
        }
        self.leave(BULLET + indent);
        self.nearest()
    }

    fn enter(&mut self, rank: usize, text: &str) {
        self.leave(rank);
        let text = one_line(text.trim_matches(['*', ':']), LONGEST);
        if self.open.len() < DEEPEST && !SAYING_NOTHING.iter().any(|word| text.eq_ignore_ascii_case(word)) {
            self.open.push((rank, Arc::new(Caption { text, above: self.nearest() })));
        }
    }

    fn leave(&mut self, rank: usize) {
        while self.open.pop_if(|(open, _)| *open >= rank).is_some() {}
    }

    fn nearest(&self) -> Option<Arc<Caption>> {
        self.open.last().map(|(_, caption)| Arc::clone(caption))
    }
}
