//! Refuses a fix that stops a failure from being reported and leaves its cause.

use std::ops::Range;

use tree_sitter::Node;

use super::source::{Class, Source, Token};
use super::{Refusal, Rule};

const LOGGERS: [&str; 10] =
    ["log", "logger", "logging", "console", "slog", "tracing", "warnings", "traceback", "stderr", "stdout"];
const PRINTERS: [&str; 13] = [
    "print",
    "println",
    "eprint",
    "eprintln",
    "error",
    "warn",
    "info",
    "debug",
    "trace",
    "fmt.Print",
    "fmt.Printf",
    "fmt.Println",
    "log_error",
];
const RAISERS: [&str; 6] = ["panic", "assert", "assert_eq", "assert_ne", "bail", "raise_for_status"];
/// The methods by which any logger is known, whatever it is called, with how loud each is.
const LEVELS: [(&str, usize); 10] = [
    ("debug", 0),
    ("info", 0),
    ("warn", 1),
    ("warning", 1),
    ("error", 2),
    ("exception", 2),
    ("critical", 2),
    ("fatal", 2),
    ("eprintln", 2),
    ("print_exc", 2),
];
/// What is left where a report was merely taken out.
const FILLER: [&str; 13] =
    ["pass", "...", ";", "⇥", "⇤", "return", "continue", "None", "null", "nil", "undefined", "Ok", "{"];

/// How an `if` that does nothing but log is counted.
#[derive(Clone, Copy, PartialEq)]
enum Guards {
    AreWork,
    AreReports,
}

/// A file's tokens, apart from the statements that report something.
struct Split<'a> {
    work: Vec<&'a str>,
    reports: Vec<Report<'a>>,
}

impl Split<'_> {
    fn raises(&self) -> usize {
        self.reports.iter().filter(|report| is_raiser(&report.how)).count()
    }
}

#[derive(PartialEq)]
struct Report<'a> {
    /// Such as `log.error` or `raise`.
    how: String,
    /// Its tokens, but for the wording of its strings.
    code: Vec<&'a str>,
}

pub fn check(before: &Source<'_>, after: &Source<'_>, crashed: bool) -> Result<(), Refusal> {
    compare(before, after, crashed, Guards::AreWork)?;
    compare(before, after, crashed, Guards::AreReports)?;
    if let Some(name) = moved_threshold(before, after).filter(|_| !crashed) {
        return refuse(&format!("changes `{name}`, which decides only what is logged"));
    }
    // Any change beside it would otherwise let a report be dropped. Raising in its place is no quieter.
    let [old, new] = [before, after].map(|source| split(source, Guards::AreWork));
    let loudness =
        |split: &Split<'_>| split.reports.iter().filter_map(|report| level(&report.how)).sum::<usize>();
    if loudness(&new) < loudness(&old) && new.raises() <= old.raises() {
        return Err(Refusal::new(
            Rule::Silence,
            "it silences the log: it removes or lowers an error or a warning",
        ));
    }
    Ok(())
}

/// The name whose value is all that changes, if nothing reads it but an `if` that only logs.
fn moved_threshold<'a>(before: &Source<'a>, after: &Source<'a>) -> Option<&'a str> {
    const LONGEST_VALUE: usize = 4;
    let (old, new) = (split(before, Guards::AreReports), split(after, Guards::AreReports));
    let start = old.work.iter().zip(&new.work).position(|(old, new)| old != new)?;
    let ends = old.work[start..].iter().rev().zip(new.work[start..].iter().rev());
    let end = old.work.len() - ends.take_while(|(old, new)| old == new).count();
    let equals =
        old.work[..start].iter().rposition(|word| *word == "=").filter(|at| end - at <= LONGEST_VALUE)?;
    let typed = old.work[..equals].iter().rev().nth(1) == Some(&":");
    let name = *old.work[..equals].iter().rev().nth(if typed { 2 } else { 0 })?;
    let guards = |report: &Report<'_>| report.code.first() == Some(&"if") && report.code.contains(&name);
    (old.work.iter().filter(|word| **word == name).count() == 1 && old.reports.iter().any(guards))
        .then_some(name)
}

/// How loud `logger.error`, `log.Errorf` or `tracing::warn` is.
fn level(callee: &str) -> Option<usize> {
    let method = callee.rsplit(['.', ':']).next()?.to_ascii_lowercase();
    let named = |name: &str| {
        method.strip_prefix(name).is_some_and(|rest| ["", "f", "w", "ln", "context"].contains(&rest))
    };
    LEVELS.iter().find(|(name, _)| named(name)).map(|(_, loudness)| *loudness)
}

fn refuse(how: &str) -> Result<(), Refusal> {
    Err(Refusal::new(Rule::Silence, format!("it only silences the log: it {how}")))
}

fn compare(before: &Source<'_>, after: &Source<'_>, crashed: bool, guards: Guards) -> Result<(), Refusal> {
    let (old, new) = (split(before, guards), split(after, guards));
    let substance = |words: &[&str]| {
        let kept = words.iter().filter(|word| !FILLER.contains(word) && !["}", "(", ")"].contains(word));
        kept.map(|word| word.to_string()).collect::<Vec<_>>()
    };
    if new.reports.len() < old.reports.len() && substance(&old.work) == substance(&new.work) {
        return refuse("removes the report and changes nothing else");
    }
    if old.work != new.work || old.reports == new.reports && crashed && is_format_mended(before, after) {
        return Ok(());
    }
    if new.reports.len() > old.reports.len() {
        return if new.raises() > old.raises() { Ok(()) } else { refuse("changes nothing but logging") };
    }
    let changed = old.reports.iter().zip(&new.reports).find(|(old, new)| old != new);
    match changed {
        Some((old, new)) if old.how != new.how && (!crashed || is_raiser(&old.how)) => {
            refuse(&format!("turns `{}` into `{}`", old.how, new.how))
        }
        Some(_) if crashed => Ok(()),
        Some(_) => refuse("changes nothing but logging"),
        None => refuse("rewords the report and changes nothing else"),
    }
}

/// A crash can come from a key or a placeholder inside a report's own strings.
fn is_format_mended(before: &Source<'_>, after: &Source<'_>) -> bool {
    let placeholders =
        |text: &str| text.split(['%', '{']).skip(1).map(|rest| rest.chars().next()).collect::<Vec<_>>();
    let is_key = |index: usize| index >= 2 && before.tokens[index - 2].text == "[";
    let mut pairs = before.tokens.iter().zip(&after.tokens).enumerate();
    pairs.any(|(index, (old, new))| {
        old.text != new.text && (is_key(index) || placeholders(old.text) != placeholders(new.text))
    })
}

fn is_raiser(how: &str) -> bool {
    RAISERS.contains(&how) || ["raise", "throw"].contains(&how)
}

fn split<'a>(source: &Source<'a>, guards: Guards) -> Split<'a> {
    let mut places: Vec<(Range<usize>, String)> = Vec::new();
    source.visit(|node| {
        let how = how_it_reports(source, node)
            .or_else(|| guarded_logging(source, node).filter(|_| guards == Guards::AreReports));
        how.map(|how| places.push((node.byte_range(), how))).is_none()
    });
    let code = |tokens: &[Token<'a>]| {
        tokens
            .iter()
            .filter(|token| token.class != Class::Text && token.text != "⇤")
            .map(|token| token.text)
            .collect()
    };
    let (mut split, mut from) = (Split { work: Vec::new(), reports: Vec::new() }, 0);
    for (place, how) in places {
        split.work.extend(source.tokens_in(from..place.start).iter().map(|token| token.text));
        from = place.end;
        split.reports.push(Report { how, code: code(source.tokens_in(place)) });
    }
    split.work.extend(source.tokens_in(from..usize::MAX).iter().map(|token| token.text));
    split
}

fn how_it_reports(source: &Source<'_>, node: Node<'_>) -> Option<String> {
    let callee = match node.kind() {
        "raise_statement" | "throw_statement" | "assert_statement" => {
            return Some(source.text_of(node.child(0)?).to_owned());
        }
        "call" | "call_expression" => source.field(node, "function"),
        "macro_invocation" => source.field(node, "macro"),
        _ => return None,
    };
    let mut owners = callee.rsplit(['.', ':']).skip(1);
    let is_logger =
        |name: &str| LOGGERS.iter().any(|logger| name.trim_start_matches('_').eq_ignore_ascii_case(logger));
    if callee.ends_with(".raise_for_status") {
        return Some("raise_for_status".to_owned());
    }
    // Go's `err.Error()` and `fmt.Errorf` only make a value.
    let is_levelled = callee.contains('.')
        && level(callee).is_some()
        && source.field(node, "arguments") != "()"
        && !["fmt.", "errors.", "status."].iter().any(|package| callee.starts_with(package));
    let reports = PRINTERS.contains(&callee)
        || RAISERS.contains(&callee)
        || is_levelled
        || owners.any(is_logger)
        || callee.starts_with("fmt.Fprint") && source.field(node, "arguments").starts_with("(os.Std");
    reports.then(|| callee.to_owned())
}

/// An `if` that does nothing but log is a report too: raising its threshold mends nothing.
fn guarded_logging(source: &Source<'_>, node: Node<'_>) -> Option<String> {
    if !matches!(node.kind(), "if_statement" | "if_expression")
        || node.child_by_field_name("alternative").is_some()
    {
        return None;
    }
    let mut body = node.child_by_field_name("consequence")?;
    loop {
        if let Some(how) = how_it_reports(source, body) {
            return Some(how).filter(|how| !is_raiser(how));
        }
        let wraps =
            matches!(body.kind(), "block" | "statement_block" | "statement_list" | "expression_statement");
        body = body.named_child(0).filter(|_| wraps && body.named_child_count() == 1)?;
    }
}
