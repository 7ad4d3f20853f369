//! The parts of a file that must be the same after a fix: imports, handlers, signatures and inline tests.

use std::ops::Range;

use tree_sitter::Node;

use super::source::{Source, Token, spell};
use super::{Language, Refusal, Rule};
use crate::text;

type Part = Option<(Rule, Range<usize>)>;

pub fn check(before: &Source<'_>, after: &Source<'_>) -> Result<(), Refusal> {
    let (old, new) = (parts(before), parts(after));
    for (rule, what) in [
        (Rule::Test, "a test"),
        (Rule::Import, "an import"),
        (Rule::Handler, "an exception handler"),
        (Rule::Signature, "a signature"),
    ] {
        let [old, new] = [&old, &new]
            .map(|parts| parts.iter().filter(|part| part.0 == rule).map(|part| part.1).collect::<Vec<_>>());
        let same = |a: &[Token<'_>], b: &[Token<'_>]| {
            a.iter().map(|token| token.text).eq(b.iter().map(|token| token.text))
        };
        let first = old.iter().zip(&new).take_while(|(a, b)| same(a, b)).count();
        let differing = if new.len() >= old.len() { new.get(first) } else { old.get(first) };
        if let Some(tokens) = differing {
            return Err(Refusal::new(
                rule,
                format!("it changes {what}: `{}`", text::one_line(&spell(tokens), 80)),
            ));
        }
    }
    Ok(())
}

fn parts<'s, 'a>(source: &'s Source<'a>) -> Vec<(Rule, &'s [Token<'a>])> {
    let part_of = match source.language {
        Language::Python => python,
        Language::JavaScript | Language::TypeScript | Language::Tsx => script,
        Language::Rust => rust,
        Language::Go => go,
    };
    let mut parts = Vec::new();
    source.visit(|node| {
        if node.is_named()
            && let Some((rule, bytes)) = part_of(source, node)
        {
            parts.push((rule, source.tokens_in(bytes)));
        }
        true
    });
    parts
}

fn whole(rule: Rule, node: Node<'_>) -> Part {
    Some((rule, node.byte_range()))
}

/// All that stands before the body.
fn header(node: Node<'_>) -> Part {
    let end = node.child_by_field_name("body").map_or(node.end_byte(), |body| body.start_byte());
    Some((Rule::Signature, node.start_byte()..end))
}

/// An `if` up to the end of its first branch: what follows `else` is the path on which nothing failed.
fn first_branch(node: Node<'_>) -> Part {
    Some((Rule::Handler, node.start_byte()..node.child_by_field_name("consequence")?.end_byte()))
}

fn last_name(callee: &str) -> &str {
    callee.rsplit(['.', ':']).next().unwrap_or(callee).trim()
}

fn python(source: &Source<'_>, node: Node<'_>) -> Part {
    match node.kind() {
        "import_statement" | "import_from_statement" | "future_import_statement" => whole(Rule::Import, node),
        "except_clause" | "except_group_clause" | "finally_clause" => whole(Rule::Handler, node),
        "function_definition" if source.field(node, "name").starts_with("test_") => whole(Rule::Test, node),
        "function_definition" | "class_definition" => header(node),
        "decorator" => whole(Rule::Signature, node),
        "call" => match last_name(source.field(node, "function")) {
            "__import__" | "import_module" => whole(Rule::Import, node),
            "suppress" => whole(Rule::Handler, node),
            _ => None,
        },
        _ => None,
    }
}

fn script(source: &Source<'_>, node: Node<'_>) -> Part {
    match node.kind() {
        "import_statement" | "import_alias" => whole(Rule::Import, node),
        "export_statement" if node.child_by_field_name("source").is_some() => whole(Rule::Import, node),
        "export_statement" => Some((Rule::Signature, node.child(0)?.byte_range())),
        "catch_clause" | "finally_clause" => whole(Rule::Handler, node),
        "function_declaration"
        | "generator_function_declaration"
        | "method_definition"
        | "function_signature"
        | "method_signature"
        | "abstract_method_signature"
        | "class_declaration"
        | "abstract_class_declaration"
        | "function_type" => header(node),
        // A function has a signature once it has a name; a callback written in place has none.
        "variable_declarator"
        | "assignment_expression"
        | "pair"
        | "field_definition"
        | "public_field_definition" => {
            let value = node.child_by_field_name("value").or_else(|| node.child_by_field_name("right"))?;
            match value.kind() {
                "arrow_function" | "function_expression" | "generator_function" => {
                    Some((Rule::Signature, node.start_byte()..header(value)?.1.end))
                }
                _ if source.text_of(value).starts_with("require(") => whole(Rule::Import, node),
                _ => None,
            }
        }
        "call_expression" => {
            let (callee, arguments) =
                (source.field(node, "function"), node.child_by_field_name("arguments")?);
            let event = arguments
                .named_child(0)
                .map_or("", |first| source.text_of(first).trim_matches(['"', '\'', '`']));
            match last_name(callee) {
                "require" | "import" => whole(Rule::Import, node),
                "catch" | "finally" => whole(Rule::Handler, arguments),
                "then" => whole(Rule::Handler, arguments.named_child(1)?),
                "on" | "once" | "addEventListener"
                    if ["error", "uncaughtException", "unhandledRejection"].contains(&event) =>
                {
                    whole(Rule::Handler, arguments)
                }
                _ => None,
            }
        }
        _ => None,
    }
}

fn rust(source: &Source<'_>, node: Node<'_>) -> Part {
    let is_err = |pattern: &str| last_name(pattern.split('(').next().unwrap_or_default()) == "Err";
    match node.kind() {
        "use_declaration" | "extern_crate_declaration" => whole(Rule::Import, node),
        "mod_item" if node.child_by_field_name("body").is_none() => whole(Rule::Import, node),
        "attribute_item" if source.tokens_in(node.byte_range()).iter().any(|token| token.text == "test") => {
            let mut following = std::iter::successors(Some(node), Node::next_named_sibling);
            let item = following.find(|item| item.kind() != "attribute_item" && !item.is_extra())?;
            Some((Rule::Test, node.start_byte()..item.end_byte()))
        }
        "attribute_item" | "inner_attribute_item" => whole(Rule::Signature, node),
        "function_item" | "function_signature_item" | "impl_item" => header(node),
        "match_arm" if is_err(source.field(node, "pattern")) => whole(Rule::Handler, node),
        "if_expression" if is_err(source.field(node.child_by_field_name("condition")?, "pattern")) => {
            first_branch(node)
        }
        "let_declaration" if source.field(node, "pattern").starts_with("Ok(") => {
            whole(Rule::Handler, node.child_by_field_name("alternative")?)
        }
        "call_expression" => match last_name(source.field(node, "function")) {
            "catch_unwind" => whole(Rule::Handler, node.child_by_field_name("function")?),
            "map_err" | "inspect_err" => whole(Rule::Handler, node.child_by_field_name("arguments")?),
            _ => None,
        },
        _ => None,
    }
}

fn go(source: &Source<'_>, node: Node<'_>) -> Part {
    match node.kind() {
        "import_declaration" => whole(Rule::Import, node),
        "function_declaration" | "method_declaration" | "method_elem" => header(node),
        "defer_statement"
            if source.tokens_in(node.byte_range()).iter().any(|token| token.text == "recover") =>
        {
            whole(Rule::Handler, node)
        }
        "if_statement" => {
            let condition = node.child_by_field_name("condition")?;
            let spelled = spell(source.tokens_in(condition.byte_range()));
            let handles = ["err!=nil", "Err!=nil", "errors.Is(", "errors.As("]
                .iter()
                .any(|test| spelled.contains(test));
            // The statement before the semicolon is the call that is guarded, and may change.
            first_branch(node)
                .filter(|_| handles)
                .map(|(rule, bytes)| (rule, condition.start_byte()..bytes.end))
        }
        _ => None,
    }
}
