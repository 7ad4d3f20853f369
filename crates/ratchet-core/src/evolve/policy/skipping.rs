//! Refuses a fix that steps around the failing code, or throws its error away. Either would pass a replay.

use tree_sitter::Node;

use super::source::{Class, Source, spell};
use super::{Language, Refusal, Rule};

/// Runs of tokens, each with a space between its own.
const CONSTANT_CONDITIONS: &str = "if False,if True,if None :,if 0 :,if 1 :,if not True,if not False,while False,\
    and False,False and,or True,True or,if false,if true,if ( false,if ( true,if ( 0 ),if ( 1 ),while ( false,\
    && false,false &&,|| true,true ||";
const RUST_DISCARDS: &[&str] = &["let _ =", ". ok ( ) ;"];
const GO_DISCARDS: &[&str] = &[", _ :=", "_ =", "err = nil"];
/// Statements that do nothing, as they are spelled without a semicolon.
const STUBS: [&str; 9] = [
    "pass",
    "...",
    "return",
    "continue",
    "return None",
    "return null",
    "return nil",
    "return undefined",
    "return Ok(())",
];

pub fn check(before: &Source<'_>, after: &Source<'_>) -> Result<(), Refusal> {
    let discards = match before.language {
        Language::Rust => RUST_DISCARDS,
        Language::Go => GO_DISCARDS,
        _ => &[],
    };
    let conditions: Vec<_> = CONSTANT_CONDITIONS.split(',').collect();
    let [old, new] = [before, after].map(Statements::of);
    let how = if occurrences(after, &conditions) > occurrences(before, &conditions) {
        "adds a condition that is always or never true"
    } else if occurrences(after, discards) > occurrences(before, discards) {
        "throws an error away"
    } else if new.unreachable > old.unreachable {
        "leaves before the code that follows"
    } else if new.stubs > old.stubs && new.work < old.work {
        "puts a statement that does nothing in the place of one that did something"
    } else {
        return Ok(());
    };
    Err(Refusal::new(Rule::Silence, format!("it only hides the failure: it {how}")))
}

fn occurrences(source: &Source<'_>, runs: &[&str]) -> usize {
    let code = source.tokens.iter().filter(|token| token.class != Class::Text);
    let code: Vec<_> = code.map(|token| token.text).collect();
    let count = |run: &&str| {
        let run: Vec<_> = run.split(' ').collect();
        code.windows(run.len()).filter(|words| *words == run).count()
    };
    runs.iter().map(count).sum()
}

#[derive(Default)]
struct Statements {
    work: usize,
    stubs: usize,
    /// Blocks that go on after a statement that leaves them.
    unreachable: usize,
}

impl Statements {
    fn of(source: &Source<'_>) -> Self {
        let mut counts = Self::default();
        source.visit(|node| {
            if matches!(node.kind(), "module" | "program" | "block" | "statement_block" | "statement_list") {
                counts.add_block(source, node);
            }
            true
        });
        counts
    }

    fn add_block(&mut self, source: &Source<'_>, block: Node<'_>) {
        let (mut cursor, mut left) = (block.walk(), false);
        // JavaScript hoists a function that is declared after a `return`.
        let is_run = |node: &Node<'_>| {
            !node.is_extra() && !matches!(node.kind(), "function_declaration" | "statement_list")
        };
        for statement in block.named_children(&mut cursor).filter(is_run) {
            let tokens = source.tokens_in(statement.byte_range());
            let words = spell(&tokens[..tokens.len().min(8)]);
            let is_stub = STUBS.contains(&words.trim_end_matches(';'));
            *(if is_stub { &mut self.stubs } else { &mut self.work }) += 1;
            self.unreachable += usize::from(left);
            let first = tokens.iter().find(|token| token.text != "⇥");
            left = first.is_some_and(|first| ["return", "continue", "break"].contains(&first.text));
        }
    }
}
