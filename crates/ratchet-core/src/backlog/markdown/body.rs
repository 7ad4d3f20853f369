//! Parts the lines under a task into its fields and its description.

use super::field::{Field, Key, LONGEST_VALUE, NOT_ONE_LINE, Refusal};
use super::scan::{BodyLine, after_bullet};
use crate::Result;
use crate::backlog::all_checks;
use crate::backlog::sheet::{Naming, Sheet, fault};
use crate::types::TaskId;

struct Reader<'a, 's> {
    sheet: &'s mut Sheet,
    task: u32,
    checks: Vec<&'a str>,
    checks_length: usize,
    /// The indentation of the plain bullet that the present line is under.
    point: Option<usize>,
}

pub(super) fn read(sheet: &mut Sheet, task: u32, lines: &[BodyLine<'_>]) -> Result<()> {
    let indent = |text: &str| text.len() - text.trim_ascii_start().len();
    let margin = lines.iter().filter(|line| !line.text.is_empty()).map(|line| indent(line.text)).min();
    let mut reader = Reader { sheet, task, checks: Vec::new(), checks_length: 0, point: None };
    let (mut body, mut previous) = (String::new(), lines[0].line);
    let mut rest = lines;
    while let [line, below @ ..] = rest {
        let taken = reader
            .take(line, below)
            .map_err(|(message, hint)| fault(&reader.sheet.place, line.line, message).with_hint(hint))?;
        if taken == 0 {
            if !body.is_empty() {
                body.push_str(if line.line > previous + 1 { "\n\n" } else { "\n" });
            }
            body.push_str(line.text.get(margin.unwrap_or(0)..).unwrap_or(""));
        }
        previous = line.line;
        rest = &rest[taken.max(1)..];
    }
    let task = &mut reader.sheet.tasks[task as usize];
    (task.body, task.check) = (body, all_checks(reader.checks));
    Ok(())
}

impl<'a> Reader<'a, '_> {
    /// Reads the field that `line` may be, and says how many lines the description can do without.
    fn take(&mut self, line: &BodyLine<'a>, below: &[BodyLine<'a>]) -> Result<usize, Refusal> {
        if line.is_code {
            return Ok(0);
        }
        self.point.take_if(|indent| *indent >= line.indent);
        let Some(field) = Field::of(line.text) else {
            self.point = self.point.or(after_bullet(line.text.trim_start()).map(|_| line.indent));
            return Ok(0);
        };
        let continues = |next: &&BodyLine<'_>| {
            next.indent > line.indent && !next.is_code && Field::of(next.text).is_none()
        };
        let mut continuation = below.iter().take_while(continues);
        match field.key {
            Key::Id => self.take_id(field).map(usize::from),
            Key::Check => {
                let Some(command) = field.command()? else { return Ok(0) };
                let is_wrapped = |next: &BodyLine<'_>| {
                    next.line == line.line + 1 && after_bullet(next.text.trim_start()).is_none()
                };
                self.checks_length += command.len() + "( ) && ".len();
                if !field.is_code() && continuation.next().is_some_and(is_wrapped) {
                    return Err(NOT_ONE_LINE);
                } else if self.checks_length > LONGEST_VALUE {
                    return Err(("a task's checks are over 64 KiB", "put them in a script, and name that"));
                }
                self.checks.push(command);
                Ok(1)
            }
            Key::After => {
                let mut values = vec![field.value];
                while (field.value.is_empty() || values[values.len() - 1].ends_with(','))
                    && let Some(next) = continuation.next().map(|next| next.text.trim_start())
                {
                    values.push(after_bullet(next).unwrap_or(next));
                }
                if values.iter().map(|value| value.len()).sum::<usize>() > LONGEST_VALUE {
                    return Err(("this list of ids is over 64 KiB", "name a parent of those tasks instead"));
                }
                for (target, rigour) in values.iter().flat_map(|value| field.targets(value)) {
                    self.sheet.link(self.task, target, rigour);
                }
                Ok(if field.is_exact { values.len() } else { 0 })
            }
        }
    }

    /// Descriptions of data say "id: uuid" too, so only `- id:` directly under the task is surely its own.
    fn take_id(&mut self, field: Field<'_>) -> Result<bool, Refusal> {
        let naming = &mut self.sheet.spots[self.task as usize].naming;
        let is_sure = field.is_exact && field.has_bullet;
        let id = match field.id() {
            _ if self.point.is_some() => return Ok(false),
            Ok(_) if is_sure && *naming == Naming::Explicit => {
                return Err(("this task has an id already", "keep one `id:`"));
            }
            Ok(id) if is_sure || *naming == Naming::Derived => id,
            Err(refusal) if is_sure => return Err(refusal),
            _ => return Ok(false),
        };
        *naming = Naming::Explicit;
        self.sheet.tasks[self.task as usize].id = TaskId::new(id);
        Ok(field.is_exact)
    }
}
