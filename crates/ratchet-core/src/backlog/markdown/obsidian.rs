//! The fields that Obsidian Tasks writes after a title, as emoji or in Dataview's brackets.

use super::dialect::Label;
use crate::backlog::Priority;

#[derive(Clone, Copy)]
enum Field {
    Id,
    After,
    Rank(Priority),
    RankWord,
    Date,
}

const FIELDS: [(&str, Field); 17] = [
    ("🆔", Field::Id),
    ("⛔", Field::After),
    ("🔺", Field::Rank(Priority::HIGHEST)),
    ("⏫", Field::Rank(Priority::HIGH)),
    ("🔼", Field::Rank(Priority::MEDIUM)),
    ("🔽", Field::Rank(Priority::LOW)),
    ("⏬", Field::Rank(Priority::LOWEST)),
    ("📅", Field::Date),
    ("⏳", Field::Date),
    ("🛫", Field::Date),
    ("➕", Field::Date),
    ("✅", Field::Date),
    ("[id::", Field::Id),
    ("[dependsOn::", Field::After),
    ("[priority::", Field::RankWord),
    ("[due::", Field::Date),
    ("[completion::", Field::Date),
];

/// Each field of a line, from the last: where it starts, its kind and its value. As in Obsidian, fields
/// end a line, so a sign that words follow is part of the title, with all before it.
fn fields(text: &str) -> impl Iterator<Item = (usize, Field, &str)> {
    // The first bytes of the signs above.
    let signs = memchr::memchr3_iter(b'[', 0xe2, 0xf0, text.as_bytes()).rev().filter_map(|at| {
        FIELDS.iter().find_map(|(sign, field)| Some((at, *field, text[at..].strip_prefix(sign)?)))
    });
    signs.map_while(|(at, field, rest)| {
        let rest = rest.trim_start_matches([' ', '\u{fe0f}']);
        let mut previous = ' ';
        let end = rest.find(|c: char| {
            let belongs = c.is_ascii_alphanumeric() || "-_,".contains(c) || c == ' ' && previous == ',';
            previous = c;
            !belongs
        });
        let (value, after) = rest.split_at(end.unwrap_or(rest.len()));
        let has_value = match field {
            Field::Date => value.len() == "2000-01-01".len() && value.starts_with('2'),
            Field::Rank(_) => value.is_empty(),
            _ => !value.is_empty(),
        };
        let after = after.trim_start_matches([']', ',', ' ', '\u{a0}']);
        let is_prose = after.starts_with(|c: char| c.is_alphanumeric() || "`\"(".contains(c));
        // A sign that opens the line is decoration.
        (has_value && !is_prose && at > 0).then_some((at, field, value))
    })
}

pub(super) fn has_fields(text: &str) -> bool {
    text.starts_with("#task ") || fields(text).next().is_some()
}

pub(super) fn label(text: &str) -> Label<'_> {
    let mut label = Label::default();
    let mut title_end = text.len();
    for (at, field, value) in fields(text) {
        title_end = at;
        match field {
            Field::Id => label.id = Some(value),
            Field::After => label.after.extend(value.split([',', ' ']).filter(|id| !id.is_empty())),
            Field::Rank(priority) => label.priority = Some(priority),
            Field::RankWord => label.priority = Priority::from_word(value),
            Field::Date => {}
        }
    }
    label.title = text[..title_end].trim_start_matches("#task ").trim();
    label
}
