//! The part of promptfoo's templates that ratchet has: `{{ name }}` and `{{ name.field }}`.

use serde_json::{Map, Value};

use super::files::LARGEST_FILE;
use super::plain;
use crate::{Error, Result, text};

pub type Vars = Map<String, Value>;

pub fn render(template: &str, vars: &Vars) -> Result<String> {
    fill(template, |name| {
        let mut path = name.split('.');
        let first = path.next().and_then(|first| vars.get(first));
        let value = path.fold(first, |value, field| value?.get(field));
        value.map(plain).ok_or_else(|| Error::invalid(format!("`{{{{{name}}}}}` is not among its `vars`")))
    })
}

/// What is left of a template without its variables.
pub fn literal(template: &str) -> Result<String> {
    fill(template, |_| Ok(" ".to_owned()))
}

fn fill(template: &str, value_of: impl Fn(&str) -> Result<String>) -> Result<String> {
    let lacking = |what: &str| {
        Error::invalid(format!("ratchet's templates lack `{}`", text::one_line(what, 40))).with_hint(
            "use plain variables such as {{name}}; there are no filters, loops, conditions or comments",
        )
    };
    if let Some(start) = template.find("{%").or(template.find("{#").filter(|_| template.contains("#}"))) {
        return Err(lacking(&template[start..]));
    }
    let (mut filled, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once("{{") {
        let (inside, after) = after.split_once("}}").ok_or_else(|| lacking(&rest[before.len()..]))?;
        let name = inside.trim();
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.')) {
            return Err(lacking(&format!("{{{{{inside}}}}}")));
        }
        filled += before;
        filled += &value_of(name)?;
        if filled.len() as u64 > LARGEST_FILE {
            return Err(Error::invalid(format!("a prompt is over the limit of {} MiB", LARGEST_FILE >> 20)));
        }
        rest = after;
    }
    Ok(filled + rest)
}

/// The variables that a template names.
pub fn names(template: &str) -> impl Iterator<Item = &str> {
    template.split("{{").skip(1).filter_map(|inside| inside.split(['.', '}']).next()).map(str::trim)
}
