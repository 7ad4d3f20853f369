//! What a source file defines, by its syntax tree.

use std::ops::Range;

use tree_sitter::Node;

use super::Language;

/// Classes within classes are followed this far.
const DEEPEST: usize = 4;

pub struct Definition {
    pub name: String,
    /// A Go method's receiver or a Rust `impl`'s trait, which tell namesakes apart.
    pub owner: Option<String>,
    pub is_function: bool,
    /// It is called on an object, so a plain function of its name is another thing.
    pub is_method: bool,
    /// The definition alone.
    pub inner: Range<usize>,
    /// With its decorators, attributes or `export`.
    pub outer: Range<usize>,
    /// Where the comments above it begin.
    pub lead: usize,
    pub members: Vec<Definition>,
}

impl Definition {
    pub fn is_namesake(&self, other: &Self) -> bool {
        self.name == other.name && self.owner == other.owner
    }

    pub fn with_members(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.members.iter().flat_map(Self::with_members)).collect()
    }
}

#[derive(Default)]
pub struct Outline {
    pub definitions: Vec<Definition>,
    pub imports: Vec<Range<usize>>,
    /// Where a shebang, opening comments, a module's docstring or a `package` line end.
    pub header_end: usize,
    /// Whether it holds more than definitions, imports and comments.
    pub has_statements: bool,
}

impl Outline {
    pub fn of(language: Language, source: &str) -> Self {
        Self::under(language.parse(source).root_node(), source, 0)
    }

    pub fn all(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().flat_map(Definition::with_members)
    }

    fn under(parent: Node<'_>, source: &str, depth: usize) -> Self {
        let mut outline = Self::default();
        let (mut lead, mut attributes, mut last_row) = (None, None, None);
        for node in parent.named_children(&mut parent.walk()) {
            let row = node.start_position().row;
            let ends_a_line = last_row == Some(row);
            if last_row.is_some_and(|last| row > last + 1) {
                lead = None;
            }
            last_row = Some(row + source[node.byte_range()].trim_end().matches('\n').count());
            let at_top = outline.definitions.is_empty() && outline.imports.is_empty();
            match node.kind() {
                "comment" | "line_comment" | "block_comment" | "hash_bang_line" => {
                    let text = &source[node.byte_range()];
                    if at_top && (text.starts_with("#!") || text.starts_with("//!")) {
                        outline.header_end = node.end_byte();
                    } else if !ends_a_line {
                        lead.get_or_insert(node.start_byte());
                    }
                    continue;
                }
                "attribute_item" | "decorator" => {
                    attributes.get_or_insert(node.start_byte());
                    continue;
                }
                kind if kind.contains("import") || kind == "use_declaration" => {
                    outline.imports.push(node.byte_range())
                }
                kind => match definition(node, source, depth) {
                    Some(mut found) => {
                        found.outer.start = attributes.unwrap_or(found.outer.start);
                        found.lead =
                            lead.map_or(found.outer.start, |lead: usize| lead.min(found.outer.start));
                        outline.definitions.push(found);
                    }
                    None => {
                        let is_text = source[node.byte_range()].starts_with(['"', '\'']);
                        if at_top && (is_text || matches!(kind, "package_clause" | "inner_attribute_item")) {
                            outline.header_end = node.end_byte();
                        }
                        outline.has_statements = true;
                    }
                },
            }
            (lead, attributes) = (None, None);
        }
        outline
    }
}

fn definition(outer: Node<'_>, source: &str, depth: usize) -> Option<Definition> {
    let node = match outer.kind() {
        "decorated_definition" => outer.child_by_field_name("definition")?,
        "export_statement" => outer.child_by_field_name("declaration")?,
        _ => outer,
    };
    let field = |node: Node<'_>, name| Some(source[node.child_by_field_name(name)?.byte_range()].to_owned());
    let (name, is_function) = match node.kind() {
        "function_definition"
        | "function_declaration"
        | "generator_function_declaration"
        | "function_item"
        | "method_definition"
        | "method_declaration" => (field(node, "name")?, true),
        "lexical_declaration" => {
            let declared = node.named_child(0)?;
            let kind = declared.child_by_field_name("value")?.kind();
            (kind.contains("function").then(|| field(declared, "name"))??, true)
        }
        "class_definition" | "class_declaration" | "interface_declaration" | "struct_item" | "enum_item" => {
            (field(node, "name")?, false)
        }
        "mod_item" if node.child_by_field_name("body").is_some() => (field(node, "name")?, false),
        "impl_item" => (format!("impl {}", field(node, "type")?), false),
        _ => return None,
    };
    let receiver =
        || Some(field(node, "receiver")?.trim_end_matches(')').rsplit([' ', '*', '(']).next()?.to_owned());
    let body = node.child_by_field_name("body").filter(|_| !is_function && depth < DEEPEST);
    let parameters = field(node, "parameters").unwrap_or_default();
    let takes_self = crate::text::words(&parameters).take(3).any(|word| matches!(word, "self" | "cls"));
    Some(Definition {
        name,
        owner: field(node, "trait").or_else(receiver),
        is_function,
        is_method: takes_self || node.kind() == "method_definition",
        inner: node.byte_range(),
        outer: outer.byte_range(),
        lead: outer.start_byte(),
        members: body.map(|body| Outline::under(body, source, depth + 1).definitions).unwrap_or_default(),
    })
}

/// A function or a method.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Function {
    pub name: String,
    /// Its bytes in the source, from the start of its first line.
    pub place: Range<usize>,
}

/// The functions and methods of a source file, in order. Those inside other functions are left out.
pub fn functions(language: Language, source: &str) -> Vec<Function> {
    let outline = Outline::of(language, source);
    let found = outline.all().filter(|found| found.is_function).map(|found| Function {
        name: found.name.clone(),
        place: super::layout::line_start(source, found.inner.start)..found.inner.end,
    });
    found.collect()
}
