//! Puts rewritten functions in place of their namesakes, and new ones at the end.

use std::collections::HashSet;
use std::ops::Range;

use super::Language;
use super::definitions::{Definition, Outline};
use super::layout::{first_indent, indent_of, line_start, reindent, with_endings_of};
use crate::text::words;
use crate::{Error, Result};

/// Each is compared with all of a file's.
const MOST_DEFINITIONS: usize = 500;

/// A model's code block, parsed.
pub struct Block {
    language: Language,
    text: String,
    pub outline: Outline,
}

impl Block {
    pub fn new(language: Language, text: &str) -> Result<Self> {
        let mut text = reindent(text, first_indent(text), "");
        let mut outline = Outline::of(language, &text);
        // A JavaScript method is no valid code outside a class.
        if outline.definitions.is_empty() && matches!(language, Language::JavaScript | Language::TypeScript) {
            let wrapped = format!("class Wrapper {{\n{text}\n}}");
            if !language.parse(&wrapped).root_node().has_error() {
                let definitions =
                    Outline::of(language, &wrapped).definitions.into_iter().flat_map(|class| class.members);
                outline = Outline {
                    definitions: definitions.collect(),
                    has_statements: outline.has_statements,
                    ..Outline::default()
                };
                outline.has_statements &= outline.definitions.is_empty();
                text = wrapped;
            }
        }
        if outline.all().count() + outline.imports.len() > MOST_DEFINITIONS {
            let why = format!("the code holds more than {MOST_DEFINITIONS} definitions and imports");
            return Err(Error::invalid(why));
        }
        Ok(Self { language, text, outline })
    }

    pub fn redefines(&self, file: &Outline) -> bool {
        file.all().any(|old| self.outline.definitions.iter().any(|new| new.is_namesake(old)))
    }

    /// Whether it has everything that the file defines.
    pub fn covers(&self, file: &Outline) -> bool {
        covers(&self.outline.definitions, &file.definitions)
    }

    /// `file` with the block's definitions, and the imports that they use and the file lacks.
    pub fn splice_into(&self, file: &str) -> Result<String> {
        let old = Outline::of(self.language, file);
        let mut patches = Vec::new();
        self.add_imports(file, &old, &mut patches);
        for new in last_of_each(&self.outline.definitions) {
            let mut namesakes: Vec<_> = old.definitions.iter().filter(|old| old.is_namesake(new)).collect();
            if namesakes.is_empty() {
                namesakes
                    .extend(old.all().filter(|old| old.is_namesake(new) && old.is_method == new.is_method));
            }
            match only(new, namesakes)? {
                Some(old) => self.replace(file, old, new, &mut patches)?,
                None => {
                    let end = file.trim_end().len();
                    let gap = match self.language {
                        _ if end == 0 && patches.is_empty() => "",
                        Language::Python => "\n\n\n",
                        _ => "\n\n",
                    };
                    patches.push((end..end, format!("{gap}{}", &self.text[new.lead..new.outer.end])));
                }
            }
        }
        patches.sort_by_key(|(place, _)| (place.start, place.end));
        let (mut result, mut done) = (String::new(), 0);
        for (place, text) in patches {
            let kept = file
                .get(done..place.start)
                .ok_or_else(|| Error::invalid("the code defines one thing twice"))?;
            result.extend([kept, &with_endings_of(file, &text)]);
            done = place.end;
        }
        Ok(result + &file[done..] + if file.is_empty() { "\n" } else { "" })
    }

    fn replace(
        &self,
        file: &str,
        old: &Definition,
        new: &Definition,
        patches: &mut Vec<Patch>,
    ) -> Result<()> {
        // A class that is given with some of its methods keeps the others.
        if let Some(last) = old.members.last()
            && !covers(&new.members, &old.members)
        {
            for member in &new.members {
                match only(member, old.members.iter().filter(|old| old.is_namesake(member)).collect())? {
                    Some(old) => self.replace(file, old, member, patches)?,
                    None => {
                        let indent = indent_at(file, last.outer.start);
                        let text = self.moved(member.lead..member.outer.end, indent);
                        patches.push((last.outer.end..last.outer.end, format!("\n\n{indent}{text}")));
                    }
                }
            }
            return Ok(());
        }
        let (place, source) =
            if new.outer == new.inner { (&old.inner, &new.inner) } else { (&old.outer, &new.outer) };
        patches.push((place.clone(), self.moved(source.clone(), indent_at(file, place.start))));
        Ok(())
    }

    /// Part of the block, with its later lines moved under a first line that stands at `indent`.
    fn moved(&self, part: Range<usize>, indent: &str) -> String {
        let from = indent_at(&self.text, part.start);
        reindent(&format!("{from}{}", &self.text[part]), from, indent).trim_start().to_owned()
    }

    fn add_imports(&self, file: &str, old: &Outline, patches: &mut Vec<Patch>) {
        const KEYWORDS: [&str; 5] = ["import", "from", "as", "use", "type"];
        let used: HashSet<_> =
            self.outline.definitions.iter().flat_map(|new| words(&self.text[new.outer.clone()])).collect();
        let is_defined = |word| self.outline.definitions.iter().any(|new| new.name == word);
        let missing = self.outline.imports.iter().map(|place| &self.text[place.clone()]).filter(|import| {
            !old.imports.iter().any(|place| file[place.clone()] == **import)
                && words(import).any(|word| !KEYWORDS.contains(&word) && used.contains(word))
                // An example of use imports the very function.
                && !words(import).last().is_some_and(is_defined)
        });
        let lines = missing.collect::<Vec<_>>().join("\n");
        if lines.is_empty() {
            return;
        }
        let end_of_line = |at: usize| {
            let at = file[..at].trim_end().len();
            file[at..].find(['\r', '\n']).map_or(file.len(), |rest| at + rest)
        };
        let (at, text) = match (old.imports.last(), old.header_end) {
            (Some(last), _) => (end_of_line(last.end), format!("\n{lines}")),
            (None, 0) if file.trim().is_empty() => (0, lines),
            (None, 0) => (0, format!("{lines}\n\n")),
            (None, header) => (end_of_line(header), format!("\n\n{lines}")),
        };
        patches.push((at..at, text));
    }
}

type Patch = (Range<usize>, String);

fn indent_at(text: &str, at: usize) -> &str {
    indent_of(&text[line_start(text, at)..])
}

fn covers(new: &[Definition], old: &[Definition]) -> bool {
    old.iter().all(|old| new.iter().any(|new| new.is_namesake(old)))
}

/// A model that shows a function twice shows the old one first.
fn last_of_each(definitions: &[Definition]) -> impl Iterator<Item = &Definition> {
    let is_last =
        |(at, one): &(usize, &Definition)| !definitions[at + 1..].iter().any(|later| later.is_namesake(one));
    definitions.iter().enumerate().filter(is_last).map(|(_, one)| one)
}

fn only<'a>(new: &Definition, namesakes: Vec<&'a Definition>) -> Result<Option<&'a Definition>> {
    if namesakes.len() > 1 {
        return Err(Error::invalid(format!(
            "`{}` is defined more than once; use FIND and REPLACE",
            new.name
        )));
    }
    Ok(namesakes.first().copied())
}
