//! Source files as lists of definitions, without their comments and layout.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use tree_sitter::{Language, Node, Parser};
use xxhash_rust::xxh3::Xxh3Default;

use super::paths;

/// Groups that nest deeper than this are taken whole.
const DEEPEST_GROUP: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Item {
    /// The classes, modules or `describe` blocks around it.
    pub scope: String,
    pub name: Option<String>,
    pub is_import: bool,
    /// Of its tokens and their structure.
    pub digest: u64,
}

#[derive(Default)]
pub struct Outline {
    pub items: Vec<Item>,
    /// Of the whole file.
    pub digest: u64,
    /// Where Rust's `#[test]` and `#[cfg(test)]` items stand, with their attributes.
    pub inline_tests: Vec<Range<usize>>,
}

fn language(path: &str) -> Option<Language> {
    Some(match paths::extension(path) {
        "py" => tree_sitter_python::LANGUAGE.into(),
        "rs" => tree_sitter_rust::LANGUAGE.into(),
        "go" => tree_sitter_go::LANGUAGE.into(),
        "js" | "mjs" | "cjs" | "jsx" => tree_sitter_javascript::LANGUAGE.into(),
        "ts" | "mts" | "cts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        "tsx" => tree_sitter_typescript::LANGUAGE_TSX.into(),
        _ => return None,
    })
}

impl Outline {
    /// None for a language that is not known.
    pub fn of(path: &str, source: &str) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(&language(path)?).ok()?;
        let tree = parser.parse(source, None)?;
        let mut outline = Self { digest: digest(tree.root_node(), None, source), ..Self::default() };
        outline.list(tree.root_node(), "", 0, source);
        Some(outline)
    }

    fn list(&mut self, group: Node<'_>, scope: &str, depth: usize, source: &str) {
        let mut attributes: Option<Range<usize>> = None;
        for node in group.named_children(&mut group.walk()).filter(|node| !is_remark(*node, source)) {
            if node.kind() == "attribute_item" {
                attributes = Some(attributes.map_or(node.start_byte(), |known| known.start)..node.end_byte());
                continue;
            }
            let attributes = attributes.take().unwrap_or(node.start_byte()..node.start_byte());
            let marks = source[attributes.clone()].replace(char::is_whitespace, "");
            if depth == 0
                && ["cfg(test)", "cfg(all(test", "test]", "test("].iter().any(|mark| marks.contains(mark))
            {
                self.inline_tests.push(attributes.start..node.end_byte());
            }
            let inner = node.child_by_field_name("definition").unwrap_or(node);
            let (name, body) = name_and_body(inner, source);
            let body = body.filter(|_| depth < DEEPEST_GROUP);
            let text = &source[node.byte_range()];
            let is_import = node.kind().contains("import")
                || node.kind() == "use_declaration"
                || node.kind().ends_with("_declaration")
                    && text.contains("= require(")
                    && !text.contains("=>");
            if is_import {
                self.list_import(node, scope, source);
                continue;
            }
            let digest = digest(node, body, source) ^ xxhash_rust::xxh3::xxh3_64(marks.as_bytes());
            self.items.push(Item { scope: scope.to_owned(), name: name.clone(), is_import, digest });
            if let Some(body) = body {
                self.list(body, &format!("{scope}/{}", name.unwrap_or_default()), depth + 1, source);
            }
        }
    }

    /// One item for each name, so that importing one more is an addition.
    fn list_import(&mut self, node: Node<'_>, scope: &str, source: &str) {
        let text = &source[node.byte_range()];
        let module = node.child_by_field_name("module_name").map(|module| &source[module.byte_range()]);
        let module = module
            .or_else(|| text.split(['"', '\'']).nth(1).filter(|_| node.kind() != "import_declaration"))
            .unwrap_or_default();
        let digest = xxhash_rust::xxh3::xxh3_64(module.as_bytes());
        let names = text.replacen(module, "", 1);
        let keywords = ["import", "from", "as", "use", "const", "let", "var", "require", "type"];
        for name in crate::text::words(&names).filter(|name| !keywords.contains(name)) {
            self.items.push(Item {
                scope: scope.to_owned(),
                name: Some(name.to_owned()),
                is_import: true,
                digest,
            });
        }
    }
}

/// What a definition or a call such as `it("adds", ...)` is called, and the group of items in it, if any.
fn name_and_body<'a>(node: Node<'a>, source: &str) -> (Option<String>, Option<Node<'a>>) {
    let text = |node: Node<'_>| source[node.byte_range()].to_owned();
    if let Some(name) = node.child_by_field_name("name") {
        let is_group = ["class_definition", "mod_item"].contains(&node.kind());
        return (Some(text(name)), node.child_by_field_name("body").filter(|_| is_group));
    }
    let Some(first) = node.named_child(0) else { return (None, None) };
    if let Some(name) = first.child_by_field_name("name").or_else(|| first.child_by_field_name("left")) {
        return ((name.kind() == "identifier").then(|| text(name)), None);
    }
    let (Some(callee), Some(arguments)) =
        (first.child_by_field_name("function"), first.child_by_field_name("arguments"))
    else {
        return (None, None);
    };
    let title = arguments.named_child(0).map(text);
    match &*text(callee) {
        "describe" | "suite" | "context" => {
            (title, arguments.named_child(1).and_then(|function| function.child_by_field_name("body")))
        }
        "it" | "test" => (title, None),
        table if table.starts_with("it.each") || table.starts_with("test.each") => (title, None),
        _ => (None, None),
    }
}

/// A comment or a docstring. A comment that a compiler obeys is neither.
fn is_remark(node: Node<'_>, source: &str) -> bool {
    let is_docstring = node.kind() == "expression_statement"
        && node.named_child_count() == 1
        && node.named_child(0).is_some_and(|child| child.kind() == "string");
    is_docstring || node.kind().contains("comment") && !source[node.byte_range()].starts_with("//go:")
}

fn digest(root: Node<'_>, except: Option<Node<'_>>, source: &str) -> u64 {
    let mut hasher = Xxh3Default::new();
    let mut cursor = root.walk();
    loop {
        let node = cursor.node();
        if Some(node) != except && !is_remark(node, source) {
            node.kind_id().hash(&mut hasher);
            // A string's text is not all in its children.
            if !node.kind().contains("string") && cursor.goto_first_child() {
                continue;
            }
            if node != root {
                source[node.byte_range()].hash(&mut hasher);
            }
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() || cursor.node() == root {
                return hasher.finish();
            }
            hasher.write_u8(0);
        }
    }
}
