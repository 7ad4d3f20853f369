use serde_json::json;

use super::compiler::Compiler;
use super::*;

fn read(text: &str, format: Format) -> Result<Vec<Case>> {
    Ok(parse(text, format, Path::new("/nowhere"))?.cases)
}

fn refusal(text: &str, format: Format) -> String {
    read(text, format).unwrap_err().to_string()
}

fn holds(kind: &str, value: Value, answer: &str) -> bool {
    let assertion = Compiler::default().assertion(kind, &value, None).unwrap();
    let Check::Text(check) = assertion.check else { panic!("{kind} needs more than the text") };
    check.holds(answer) != assertion.negated
}

#[test]
fn a_spreadsheets_table_reads_like_a_clean_one() {
    for text in [
        "input,expected\n\"a, b\",c\n",
        "Tickets for May;\n;\n Expected ;INPUT;Notes\n;;\nc;a, b;check\n;;",
        "expected, input\n\"c\" ,\"a, b\"",
        "input; expected\n\"a, b\"; \"c\"\n",
        "sep=\t\ninput\texpected\t\na, b\t c \t\ninput\texpected\t\n",
    ] {
        let cases = read(text, Format::Csv).unwrap();
        let read: Vec<_> = cases.iter().map(|case| (case.input.as_str(), case.solution.as_deref())).collect();
        assert_eq!(read, [("a, b", Some("c"))], "{text}");
    }
}

#[test]
fn a_bad_table_is_refused_with_its_line_and_cause() {
    assert!(refusal("text,label\na,b\n", Format::Csv).contains("the first is `text,label`"));
    assert_eq!(
        refusal("input,expected\na,b\n\nc,d,e\n", Format::Csv),
        "line 4: it has more cells than the header"
    );
    for rows in ["\"a,b\nc,d\n", "a,\"b\nc,d\n", "a,\"b\nc,\"d\"\n", "\"Hi\" he said,x\n", "a, \"b, c\"\n"] {
        let refusal = refusal(&format!("input,expected,area\n{rows}"), Format::Csv);
        assert!(refusal.starts_with("line 2: the quote that opens `\""), "{rows}: {refusal}");
    }
    assert!(refusal("input,__expected\na,contains: b\n", Format::Csv).contains("promptfoo's tests"));
    assert!(
        refusal("input;expected;weight\na;b;1,5\n", Format::Csv).contains("weight `1,5` is not a number")
    );
    assert_eq!(refusal("input,expected\n", Format::Csv), "it has no cases");
    assert!(
        refusal("{\"input\":\"a\",\"expected\":1}\n\n{oops\n", Format::JsonLines)
            .starts_with("line 3 is not valid")
    );
}

#[test]
fn promptfoos_shape_gives_a_case_for_each_prompt_and_listed_value() {
    let text = r#"
prompts:
  - 'Say {{ word }} in {{language}}'
  - '[{"role": "system", "content": "Use {{language}}"}, {"role": "user", "content": "{{word}}"}]'
defaultTest: {vars: {language: French}, assert: [{type: not-contains, value: sorry}]}
tests:
  - vars: {word: [yes, '"no"'], hidden: oui}
    metadata: {area: basics, weight: 2, held_out: true}
    assert: [{type: equals, value: '{{hidden}}', weight: 3}]
"#;
    let cases = read(text, Format::Yaml).unwrap();
    let prompts: Vec<_> = cases.iter().map(|case| format!("{}|{}", case.system, case.input)).collect();
    assert_eq!(
        prompts,
        ["|Say yes in French", "Use French|yes", "|Say \"no\" in French", "Use French|\"no\""]
    );
    let Case { area, weight, held_out, topic, solution, assertions, .. } = &cases[0];
    assert_eq!((&**area, *weight, *held_out, &**topic), ("basics", 2.0, true, "yes"));
    assert_eq!((solution.as_deref(), assertions.len(), assertions[1].weight), (Some("oui"), 2, 3.0));
    assert_eq!(cases[0].key(), cases[1].key());
}

#[test]
fn what_ratchet_lacks_is_refused_by_name() {
    let with = |test: &str| refusal(&format!("prompts: ['{{{{q}}}}']\ntests: [{test}]"), Format::Yaml);
    assert_eq!(
        with("{vars: {q: a}, assert: [{type: javascript, value: 'file://x.js', config: {}}]}"),
        "test 1: ratchet lacks the assertion `javascript`"
    );
    assert!(with("{vars: {q: a}, assert: [{type: is-json, transform: x}]}").contains("lacks `transform`"));
    assert!(with("{vars: {q: a}, assert: [{type: regex, value: '(?=a)'}]}").contains("look-around"));
    assert!(with("{vars: {q: a}, assert: [{type: equals, value: '{{q|upper}}'}]}").contains("`{{q|upper}}`"));
    assert!(
        with("{vars: {q: a}, assert: [{type: command, value: 'echo {{q}}'}]}").contains("takes no variables")
    );
    assert!(with("{vars: {p: a}, assert: [{type: is-json}]}").contains("`{{q}}` is not among its `vars`"));
    assert!(with("{vars: {q: a}, assert: [{type: equals, value: 'a {# b #}'}]}").contains("lack `{# b #}`"));
}

#[test]
fn a_test_that_any_answer_or_none_would_pass_is_refused() {
    for (test, why) in [
        ("{}", "no `assert`"),
        ("{assert: [{type: equals, value: a, weight: 0}]}", "no `assert` with any weight"),
        ("{assert: [{type: contains-any, value: [a, '']}]}", "none of them empty"),
        ("{assert: [{type: icontains-any, value: [a, ~]}]}", "none of them empty"),
        ("{threshold: 80, assert: [{type: is-json}]}", "threshold 80"),
        ("{assert: [{type: llm-rubric, value: kind, threshold: 7}]}", "from 0 to 1"),
    ] {
        assert!(refusal(&format!("prompts: [x]\ntests: [{test}]"), Format::Yaml).contains(why), "{test}");
    }
}

#[test]
fn a_table_keeps_what_was_typed() {
    let rows = "- {input: é, expected: 1.10}\n- {input: +44, expected: 007}\n- {input: 0x10, expected: True, weight: 2}";
    let cases = read(rows, Format::Yaml).unwrap();
    let typed: Vec<_> = cases.iter().map(|case| (&*case.input, case.solution.as_deref().unwrap())).collect();
    assert_eq!((typed, cases[2].weight), (vec![("é", "1.10"), ("+44", "007"), ("0x10", "True")], 2.0));

    let chat = json!([{"role": "system", "content": "Add"}, {"role": "user", "content": "1 + 2"}]);
    let case = &read(&json!({"input": chat, "expected": 3.0}).to_string(), Format::JsonLines).unwrap()[0];
    let Check::Text(check) = &case.assertions[0].check else { panic!() };
    assert_eq!((&*case.system, &*case.input), ("Add", "1 + 2"));
    assert_eq!(["3", "3.0\n", "4"].map(|answer| check.holds(answer)), [true, true, false]);
}

fn read_beside(suite: &str, files: &[(&str, &str)]) -> Result<Vec<Case>> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    Ok(parse(suite, Format::Yaml, folder.path())?.cases)
}

#[test]
fn prompts_and_variables_are_read_as_promptfoo_reads_them() {
    let suite = r#"
prompts: [two.txt, "- role: user\n  content: 'C {{q}}'", 'Explain {{q}}.json']
tests: [{vars: {q: "{{a}}!\n", a: '{{b}}', b: 'x {{unknown}}'}, assert: [{type: is-json}]}]
"#;
    let cases = read_beside(suite, &[("two.txt", "A {{q}}\r\n---\r\nB {{q}}\r\n")]).unwrap();
    let inputs: Vec<_> = cases.iter().map(|case| case.input.replace(" {{unknown}}", "")).collect();
    assert_eq!(inputs, ["A x!", "B x!", "C x!", "Explain x!.json"]);
    for (prompt, why) in
        [("gone.md", "cannot read"), ("make.py:f", "does not run"), ("exec:./p", "take prompts")]
    {
        assert!(read_beside(&format!("prompts: ['{prompt}']"), &[]).unwrap_err().to_string().contains(why));
    }
}

#[test]
fn promptfoos_tests_may_be_a_sheet() {
    let with = |sheet| read_beside("prompts: ['Say {{q}}']\ntests: file://t.csv", &[("t.csv", sheet)]);
    let sheet = "\u{feff}q;__expected1;__expected2;__metadata:area\r\n\
        a;not-icontains: b, c;is-json;x\r\nb;https://b.example;levenshtein(2):b;\r\n";
    let cases = with(sheet).unwrap();
    let demands: Vec<_> = cases.iter().flat_map(|case| &case.assertions).map(|it| &*it.demand).collect();
    assert_eq!(
        demands,
        [
            "not-icontains \"b, c\"",
            "is-json",
            "equals \"https://b.example\"",
            "levenshtein \"b\" (threshold 2)"
        ]
    );
    assert_eq!((&*cases[0].input, &*cases[0].area), ("Say a", "x"));
    assert!(with("q,__expected\na,similar(0.8):b").unwrap_err().to_string().contains("assertion `similar`"));
    assert!(with("q,__expected,__prefix\na,b,c").unwrap_err().to_string().contains("column `__prefix`"));
}

#[test]
fn levenshtein_agrees_with_the_whole_table() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let [text, answer] = [(); 2]
            .map(|()| (0..random.usize(..9)).map(|_| ['a', 'b', 'é'][random.usize(..3)]).collect::<String>());
        let (least, distance) = (strsim::levenshtein(&text, &answer), random.usize(..9));
        let check = TextCheck::Within { text: text.clone(), distance: distance as f64 };
        assert_eq!(check.holds(&answer), least <= distance, "{text} {answer} {distance}");
    }
}

#[test]
fn text_assertions_mean_what_they_mean_in_promptfoo() {
    let schema = json!({"type": "object", "required": ["a"]});
    for (kind, value, passes, fails) in [
        ("equals", json!("a"), "a", "a\n"),
        ("equals", json!(4.0), "4", "4.0"),
        ("equals", json!({"a": 1, "b": [2]}), r#"{"b": [2.0], "a": 1}"#, r#"{"a": 1}"#),
        ("not-equals", json!({"a": 1}), "prose", r#"{"a":1}"#),
        ("equals", json!([9007199254740993_u64]), "[9007199254740993]", "[9007199254740992]"),
        ("not-contains-json", Value::Null, "{", &("{ ".repeat(2000) + "{}")),
        ("contains", json!(0), "10", "1"),
        ("icontains", json!("É"), "café", "cafe"),
        ("contains-any", json!("x, \"y, z\""), "y, z", "y"),
        ("icontains-all", json!(["a", "B"]), "b A", "a"),
        ("not-contains-all", json!(["a", "b"]), "a", "ab"),
        ("starts-with", json!("Yes"), "Yes.", " Yes"),
        ("regex", json!(r"^{\d{2}[\w[]}$"), "{12[}", "{١٢a}"),
        ("is-json", Value::Null, " [1] ", "```json\n[1]\n```"),
        ("is-json", schema.clone(), r#"{"a": 1}"#, "{}"),
        ("not-is-json", schema.clone(), "{}", r#"{"a": 1}"#),
        ("contains-json", Value::Null, r#"so {"a": "}"} it is"#, "only [1]"),
        ("contains-json", schema, r#"{} then {"a": 1}"#, r#"{"b": {"a": 1}}"#),
        ("levenshtein", json!("kitten"), "k", ""),
    ] {
        assert!(holds(kind, value.clone(), passes), "{kind} {value} on {passes}");
        assert!(!holds(kind, value.clone(), fails), "{kind} {value} on {fails}");
    }
}

#[test]
fn nesting_and_expansion_are_limited() {
    for format in [Format::Json, Format::Yaml] {
        assert!(refusal(&"[".repeat(100_000), format).contains("limit"));
    }
    let tests = "- {<<: *t}\n".repeat(10_001);
    let merged = format!("x-t: &t {{assert: {{type: is-json}}}}\nprompts: [x]\ntests:\n{tests}");
    assert_eq!(read(&merged, Format::Yaml).unwrap().len(), 10_001);
    let vars: template::Vars = (0..20).map(|n| (format!("v{n}"), json!(["a", "b"]))).collect();
    let suite = json!({"prompts": ["x"], "tests": [{"vars": vars, "assert": [{"type": "is-json"}]}]});
    assert!(refusal(&suite.to_string(), Format::Json).contains("more than 100000 cases"));
    let suite = json!({"prompts": ["x"], "tests": vec![json!({}); MOST_CASES + 1]});
    assert_eq!(refusal(&suite.to_string(), Format::Json), "it is over the limit of 100000 cases");
}

#[test]
fn a_large_suite_holds_out_the_same_cases_as_it_grows() {
    let held_out = |count: usize| {
        let cases = (0..count).map(|n| Case::new(format!("case {n}"), String::new(), Vec::new())).collect();
        let mut suite = Suite { cases, ..Suite::built_in(Path::new(""), 0) };
        suite.hold_out(15);
        suite.cases.into_iter().filter(|case| case.held_out).map(|case| case.topic).collect::<Vec<_>>()
    };
    assert!(held_out(39).is_empty());
    assert!((120..180).contains(&held_out(1000).len()) && held_out(1000).starts_with(&held_out(100)));
}

#[test]
fn built_in_variants_follow_their_seed_and_rarely_repeat() {
    let keys = |seed| builtin::cases(seed).iter().map(Case::key).collect::<Vec<_>>();
    assert_eq!(keys(1), keys(1));
    assert!((0..100).flat_map(keys).collect::<HashSet<_>>().len() > 790);
}

#[test]
fn no_text_makes_a_reader_panic() {
    let pieces = [
        "input", "expected", "weight", ",", ";", "\"", "\n", "é", "{{", "}}", "{", "}", "[", "]", ": ", "- ",
        "  ", "prompts", "tests", "vars", "assert", "type", "regex", "value", "\\", "1", "file://", "&a ",
        "*a",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1500 {
        let text: String = (0..random.usize(..24)).map(|_| random.choice(pieces).unwrap()).collect();
        for format in [Format::Csv, Format::JsonLines, Format::Json, Format::Yaml] {
            let _ = read(&text, format);
        }
        let _ = read(&format!("input,expected\n{text}"), Format::Csv);
        let _ = promptfoo_sheet::tests(&format!("q,__expected\n{text}"));
        let kind = random.choice(["regex", "contains-any", "is-json"]).unwrap();
        let suite = json!({"prompts": [text], "tests": [{"assert": [{"type": kind, "value": text}]}]});
        let _ = read(&suite.to_string(), Format::Json);
        json_objects(&text);
    }
}
