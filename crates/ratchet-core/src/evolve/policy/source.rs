//! A source file as a syntax tree and as tokens, with no spacing or comments.

use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::Language;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Name,
    /// The inside of a string.
    Text,
    Other,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub class: Class,
    pub start: usize,
}

pub struct Source<'a> {
    pub language: Language,
    pub tokens: Vec<Token<'a>>,
    text: &'a str,
    tree: Tree,
}

impl<'a> Source<'a> {
    pub fn parse(language: Language, text: &'a str) -> Self {
        let tree = language.parse(text);
        let mut tokens = Vec::new();
        walk(&tree, |node| {
            let kind = node.kind();
            let is_text = kind.ends_with("_content") || kind.ends_with("_fragment");
            if kind.ends_with("comment") || kind == "line_continuation" {
                return false;
            }
            // Python's blocks have no braces, and yet moving a line out of one is a change.
            if language == Language::Python && kind == "block" {
                tokens.push(Token { text: "⇥", class: Class::Other, start: node.start_byte() });
                tokens.push(Token {
                    text: "⇤",
                    class: Class::Other,
                    start: node.end_byte().saturating_sub(1),
                });
            }
            let word = text.get(node.byte_range()).unwrap_or_default();
            if (is_text || node.child_count() == 0 && !word.trim().is_empty()) && kind != "block" {
                let class = match word.chars().next() {
                    _ if is_text => Class::Text,
                    _ if kind.starts_with("string_")
                        || kind.starts_with("jsx_")
                        || kind.starts_with("regex_") =>
                    {
                        Class::Other
                    }
                    Some(first)
                        if first.is_alphabetic() || "_$".contains(first) || kind.ends_with("identifier") =>
                    {
                        Class::Name
                    }
                    _ => Class::Other,
                };
                tokens.push(Token { text: word, class, start: node.start_byte() });
            }
            !is_text
        });
        tokens.sort_by_key(|token| (token.start, token.text == "⇤"));
        Self { language, tokens, text, tree }
    }

    pub fn words(&self) -> Vec<&'a str> {
        self.tokens.iter().map(|token| token.text).collect()
    }

    pub fn is_valid(&self) -> bool {
        !self.tree.root_node().has_error()
    }

    /// How many lines hold a name outside comments and strings.
    pub fn lines_of_code(&self) -> usize {
        let names: Vec<_> = self.tokens.iter().filter(|token| token.class == Class::Name).collect();
        let breaks = names.windows(2).filter(|pair| self.text[pair[0].start..pair[1].start].contains('\n'));
        breaks.count() + usize::from(!names.is_empty())
    }

    /// Visits every node, parents first. Returning false skips a node's children.
    pub fn visit<'t>(&'t self, visit: impl FnMut(Node<'t>) -> bool) {
        walk(&self.tree, visit);
    }

    pub fn text_of(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    pub fn field(&self, node: Node<'_>, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.text_of(child))
    }

    pub fn tokens_in(&self, bytes: Range<usize>) -> &[Token<'a>] {
        let index = |byte| self.tokens.partition_point(|token| token.start < byte);
        &self.tokens[index(bytes.start)..index(bytes.end)]
    }
}

pub fn spell(tokens: &[Token<'_>]) -> String {
    let mut text = String::new();
    let mut after_name = false;
    for token in tokens.iter().filter(|token| !matches!(token.text, "⇥" | "⇤")) {
        if after_name && token.class == Class::Name {
            text.push(' ');
        }
        text.push_str(token.text);
        after_name = token.class == Class::Name;
    }
    text
}

/// With a cursor and no recursion, since a source file may nest without limit.
fn walk<'t>(tree: &'t Tree, mut visit: impl FnMut(Node<'t>) -> bool) {
    let mut cursor = tree.walk();
    loop {
        if visit(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}
