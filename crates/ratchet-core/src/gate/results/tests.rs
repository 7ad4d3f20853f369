//! Output in the shapes that the real runners print.

use super::*;

fn read(output: &str) -> Results {
    let mut reader = Reader::default();
    for line in output.lines() {
        reader.line(line);
    }
    reader.finish()
}

/// Each test after `+`, `-` or `~` for passed, failed or skipped, and how many ran.
fn shown(results: &Results) -> String {
    assert!(results.finished);
    let mark = |outcome: &Outcome| ["~", "+", "-"][*outcome as usize];
    let tests = results.named.iter().map(|(name, outcome)| format!("{}{name}, ", mark(outcome)));
    tests.chain([results.ran.to_string()]).collect()
}

const SAMPLES: [(&str, &str); 12] = [
    (
        "  TRY 1 FAIL [   0.009s] (───) calc a\n  TRY 2 PASS [   0.010s] (1/2) calc a\n  TRY 2 ABRT [   0.010s] (2/2) calc b
     Summary [   0.053s] 2 tests run: 1 passed (1 flaky), 1 failed\n  TRY 2 ABRT [   0.010s] (2/2) calc b",
        "+calc › a, -calc › b, 2",
    ),
    (
        "     Running unittests src/lib.rs (target/debug/deps/calc-1f2e)\ntest a ... ok\ntest b - should panic ... FAILED
test c ... ignored, slow\ntest result: FAILED. 1 passed; 1 failed; 1 ignored; finished in 0.00s
   Doc-tests calc\ntest src/lib.rs - add (line 3) ... ok\ntest result: ok. 1 passed; 0 failed; finished in 0.1s",
        "+calc › a, -calc › b, ~calc › c, +src/lib.rs - add, 3",
    ),
    (
        "        PASS [   0.003s] (1/2) calc m::a\n        FAIL [   0.004s] calc::it b\n    test b ... FAILED
     Summary [   0.005s] 2 tests run: 1 passed, 1 failed, 0 skipped\n        FAIL [   0.004s] calc::it b",
        "+calc › m::a, -calc::it › b, 2",
    ),
    (
        "t.py::a PASSED [ 50%]\nPASSED t.py::a\nFAILED t.py::T::b[x - y] - assert [1] == 2\nERROR u.py\nERROR root:a.py:1 logged
SKIPPED [1] t.py:9: later\n=== 1 failed, 1 passed, 1 skipped, 1 error in 0.03s ===",
        "-t.py::T::b[x - y], +t.py::a, -u.py, 3",
    ),
    (
        "test_a (m.T.test_a) ... said\nok\ntest_b (m.T)\nIts docstring. ... FAIL\ntest_c (m.T.test_c) ... skipped 'x'
FAIL: test_b (m.T)\nRan 3 tests in 0.001s\n\nFAILED (failures=1, skipped=1)",
        "+m.T.test_a, -m.T.test_b, ~m.T.test_c, 2",
    ),
    (".F\r\nFAIL: test_b (m.T.test_b)\r\nRan 2 tests in 0.001s\r\n\r\nFAILED (failures=1)", "-m.T.test_b, 2"),
    (
        "=== RUN   TestA\n--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.00s)\n    --- SKIP: TestB/c (0.00s)\nFAIL\nFAIL\tm/p\t0.002s
FAIL\tm/q [build failed]\n?   \tm/r\t[no test files]",
        "+m/p › TestA, -m/p › TestB, ~m/p › TestB/c, -m/q, 3",
    ),
    (
        "TAP version 13\n    ok 1 - a\n    not ok 2 - a\n    ok 3 - c # SKIP\n    1..3\nok 1 - group\n  type: 'suite'\n1..1",
        "+a, -a №2, ~c, 2",
    ),
    (
        "FAIL ./a.js\n  calc\n    ✓ a (1 ms)\n    ✕ b\n    ○ skipped c\nFAIL ./b.js\n  ● Test suite failed to run
Summary of all failing tests\nFAIL ./a.js\nTests:       1 failed, 1 skipped, 1 passed, 3 total",
        "+./a.js › a, -./a.js › b, ~./a.js › c, -./b.js, 3",
    ),
    (
        " ✓ a.js > a 2ms\n × a.js > b\n FAIL  b.js [ b.js ]\n FAIL  a.js > b\n      Tests  1 failed | 1 passed (2)",
        "+a.js > a, -a.js > b, -b.js, 3",
    ),
    ("  calc\n    ✔ a (40ms)\n    1) b\n    - c\n  1 passing (4ms)\n  1 pending\n  1 failing\n  1) calc", "+a, -b, 2"),
    (
        "✔ a (0.6ms)\n✖ b (0.2ms)\n﹣ c (0.1ms) # SKIP\nℹ pass 1\nℹ fail 1\n✖ failing tests:\n✖ b (0.2ms)",
        "+a, -b, ~c, 2",
    ),
];

#[test]
fn each_runners_tests_are_read() {
    for (output, expected) in SAMPLES {
        assert_eq!(shown(&read(output)), expected);
    }
}

#[test]
fn finding_no_tests_is_told_from_saying_nothing_of_tests() {
    for output in [
        "no tests ran in 0.01s",
        "2 skipped in 0.01s",
        "Ran 0 tests in 0.000s\n\nOK",
        "Ran 1 test in 0.000s\n\nOK (skipped=1)",
        "test result: ok. 0 passed; 0 failed",
        "?   \tm\t[no test files]",
        "No tests found, exiting with code 1",
        "1..0",
    ] {
        assert!(read(output).found_none(), "{output}");
    }
    assert_eq!(read("ok then\n✓ formatted\n1) first\nFAILED to connect\nbuilt in 3s"), Results::default());
}

#[test]
fn names_are_bounded_and_a_late_failure_is_still_seen() {
    let passes: String = (0..=MOST_NAMES).map(|n| format!("test t{n} ... ok\n")).collect();
    let results = read(&format!("{passes}test last ... FAILED"));
    assert_eq!((results.named.len(), results.hides_passes), (MOST_NAMES + 1, true));
    assert_eq!(results.failing(), ["last"]);
}

const REPORT: &str = r#"<?xml version="1.0"?>
<testsuites><testsuite><testcase classname="C" name="a &amp; b"/>
<testcase name="c"><failure><![CDATA[<testcase name="no"/>]]></failure></testcase>
<testcase name="d"><skipped/></testcase><testcase name="e" status="disabled"/></testsuite></testsuites>"#;

fn report(bytes: &[u8]) -> crate::Result<Results> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    junit::read(&[file.path().to_owned()])
}

#[test]
fn a_junit_report_counts_the_passes_that_it_has_no_room_to_name() {
    let cases: String = (0..=MOST_NAMES).map(|n| format!("<testcase name='{n}'/>")).collect();
    let results = report(format!("<testsuite>{cases}</testsuite>").as_bytes()).unwrap();
    assert_eq!((results.ran, results.hides_passes), (MOST_NAMES + 1, true));
}

#[test]
fn a_junit_report_is_read_however_it_is_saved_and_a_cut_one_is_refused() {
    for text in [REPORT.to_owned(), format!("\u{feff}{}\r\n", REPORT.replace('\n', "\r\n\t"))] {
        assert_eq!(shown(&report(text.as_bytes()).unwrap()), "+C › a & b, -c, ~d, ~e, 2");
    }
    let utf16: Vec<_> = format!("\u{feff}{REPORT}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(report(&utf16).unwrap_err().to_string().contains("UTF-8"));
    for end in 0..REPORT.len() {
        assert!(report(&REPORT.as_bytes()[..end]).is_err(), "{end}");
    }
}

#[test]
fn no_output_makes_a_reader_panic() {
    let mut random = fastrand::Rng::with_seed(3);
    let pieces: Vec<_> =
        SAMPLES.iter().flat_map(|sample| sample.0.split_inclusive([' ', '\n', '[', '('])).collect();
    let tags: Vec<_> = REPORT.split_inclusive(['<', '"']).collect();
    for _ in 0..500 {
        read(&(0..200).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>());
        let _ = report((0..20).map(|_| tags[random.usize(..tags.len())]).collect::<String>().as_bytes());
    }
}
