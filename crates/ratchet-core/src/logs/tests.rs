use std::fs;
use std::io::Write;
use std::path::Path;

use super::*;
use crate::host::Cancel;
use crate::scores::ScoreKind::{Dream, Task};

const PYTHON: &str = "Traceback (most recent call last):
  File \"/srv/app/main.py\", line 9, in <module>
    run()
  File \"/srv/app/stats.py\", line 4, in average
    return totl / count
           ^^^^
NameError: name 'totl' is not defined
";
const NODE: &str = "/srv/app/cart.js:3
  return cart.items.length;
TypeError: Cannot read properties of undefined (reading 'length')
    at count (/srv/app/cart.js:3:21)
    at Module._compile (node:internal/modules/cjs/loader:1521:14)
";
const RUST: &str = "thread 'main' (71) panicked at src/cart.rs:12:5:
index out of bounds: the len is 3 but the index is 7
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
";
const GO: &str = "panic: runtime error: index out of range [5] with length 3

goroutine 1 [running]:
main.pick({0xc000, 0x3}, 0x5)
\t/srv/app/pick.go:8 +0x1d
main.main()
\t/srv/app/main.go:4 +0x2a
exit status 2
";
const JAVA: &str = "Exception in thread \"main\" java.lang.IllegalStateException: wrapped
\tat com.shop.Main.main(Main.java:9)
Caused by: java.lang.NullPointerException: cart 17 is null
\tat java.base/java.util.Objects.requireNonNull(Objects.java:209)
\tat com.shop.Cart.total(Cart.java:31)
\t... 1 more
";
const TRACES: [&str; 5] = [PYTHON, NODE, RUST, GO, JAVA];

fn summary(text: &str) -> Vec<String> {
    let line = |failure: &Failure| {
        let site =
            failure.site().map(|site| format!(" @{}:{}", site.file_name(), site.line)).unwrap_or_default();
        format!("{}x {} {}{site}", failure.count, failure.kind, failure.headline)
    };
    let mut lines: Vec<_> = digest_text(text, None).failures.iter().map(line).collect();
    lines.sort();
    lines
}

fn fingerprints(text: &str) -> Vec<(String, u64)> {
    digest_text(text, None).failures.into_iter().map(|failure| (failure.fingerprint, failure.count)).collect()
}

fn prefixed(prefix: &str, text: &str) -> String {
    text.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

#[test]
fn five_kinds_of_stack_trace_are_read() {
    assert_eq!(
        summary(&TRACES.concat()),
        [
            "1x crash NameError: name 'totl' is not defined @stats.py:4",
            "1x crash TypeError: Cannot read properties of undefined (reading 'length') @cart.js:3",
            "1x crash index out of bounds: the len is 3 but the index is 7 @cart.rs:12",
            "1x crash java.lang.NullPointerException: cart 17 is null @Cart.java:31",
            "1x crash runtime error: index out of range [5] with length 3 @pick.go:8",
        ]
    );
}

#[test]
fn a_trace_keeps_its_fingerprint_however_it_is_carried() {
    for trace in TRACES {
        let json = |key: &str, text: &str| format!("{}\n", serde_json::json!({ key: text }));
        for carried in [
            trace
                .replace("/srv/app", "/home/pi/slot/0")
                .replace("line 4", "line 40")
                .replace(":12:", ":99:")
                .replace("17", "2"),
            format!("\u{feff}{}", trace.trim_end().replace('\n', "\r\n")),
            prefixed("\x1b[31m", trace),
            prefixed("2026-03-01T10:00:00+0000 pi app[412]: ", trace),
            prefixed("web-1  | ", trace),
            prefixed("2026-03-01T10:00:00.1Z stderr F ", trace),
            trace.lines().map(|line| json("log", &format!("{line}\n"))).collect(),
            format!("{}\n", serde_json::json!({ "level": "error", "msg": "job broke", "stack": trace })),
            format!("{}\n", serde_json::json!({ "message": "job broke", "exc_info": trace })),
            format!("\0\0\0{trace}"),
        ] {
            assert_eq!(fingerprints(&carried), fingerprints(trace), "{carried}\n{:?}", summary(&carried));
        }
    }
}

#[test]
fn a_trace_is_found_inside_one_line() {
    for trace in [PYTHON, JAVA] {
        let escaped = trace.replace('\n', "#012").replace('\t', "#011");
        for line in [
            format!("event=\"job broke\" level=error exception={trace:?}"),
            format!("error: job broke {}", serde_json::json!({ "stack": trace })),
            format!("Mar  1 10:00:00 pi app[4]: ERROR job broke#012{escaped}"),
        ] {
            assert_eq!(summary(&line), summary(trace), "{line}");
        }
    }
}

#[test]
fn the_values_that_loguru_and_rich_draw_into_a_trace_are_left_out() {
    let loguru = "2026-03-01 10:00:00.010 +00:00 | ERROR    | app:go:7 - login failed
Traceback (most recent call last):

> File \"/srv/app/auth.py\", line 2, in log_in
    return users[name] == word
           │     │        └ 'hunter2'
           └ {}

KeyError: 'ada'
";
    let rich = "2026-03-01 10:00:00 [error    ] login failed
╭───────── Traceback (most recent call last) ─────────╮
│ /srv/app/auth.py:2 in log_in                        │
│ ❱ 2 │   return users[name] == word                  │
│ ╭───── locals ─────╮                                │
│ │ word = 'hunter2' │                                │
╰─────────────────────────────────────────────────────╯
KeyError: 'ada'
";
    for log in [loguru, rich] {
        assert_eq!(summary(log), ["1x crash KeyError: 'ada' @auth.py:2"]);
        assert!(!format!("{:?}", digest_text(log, None)).contains("hunter2"));
    }
}

#[test]
fn an_exception_of_any_name_is_known_by_its_frames() {
    for (first, headline) in [
        ("CartClosed: no more", "CartClosed: no more"),
        ("order failed: TypeError: no list", "TypeError: no list"),
    ] {
        let log = format!("INFO served\n{first}\n    at add (/srv/cart.js:3:9)\n");
        assert_eq!(summary(&log), [format!("1x crash {headline} @cart.js:3")]);
    }
}

#[test]
fn a_keyword_is_passed_over_in_another_word_and_in_an_empty_field() {
    let is_parsed = |line: &str| {
        classify::KEYWORDS.iter().any(|word| {
            line.match_indices(word)
                .any(|(at, _)| !classify::is_harmless(word.as_bytes(), &line.as_bytes()[at + word.len()..]))
        })
    };
    for line in ["0 errors", "failover done", "3 criteria", "failed=0", "timeout_ms=30", "\"error\": null"] {
        assert!(!is_parsed(line), "{line}");
    }
    for line in ["error=eof", "critical", "timeouterror", "panicked at", "api failure", "ratelimited"] {
        assert!(is_parsed(line), "{line}");
    }
}

#[test]
fn a_logged_or_chained_exception_is_one_failure() {
    let chained = format!(
        "2026-03-01 10:00:00,1 ERROR job 7 broke\n{}\nDuring handling of the above exception, another exception occurred:\n\n{PYTHON}",
        PYTHON.replace("Name", "Key")
    );
    assert_eq!(summary(&chained.repeat(2)), ["2x crash NameError: name 'totl' is not defined @stats.py:4"]);
}

#[test]
fn interleaved_traces_stay_apart() {
    let (a, b) = (
        prefixed("a[1]: ", PYTHON),
        prefixed("b[2]: ", &PYTHON.replace("totl", "sm").replace("stats", "sums")),
    );
    let mixed: String =
        a.lines().zip(b.lines()).map(|(a, b)| format!("{a}\n10:00:00 INFO served\n{b}\n")).collect();
    assert_eq!(summary(&mixed), summary(&format!("{a}{b}")));
    assert_eq!(summary(&mixed).len(), 2);
    assert_eq!(summary(&PYTHON.replace('\n', "\n10:00:00 INFO Served\n")), summary(PYTHON));
}

#[test]
fn single_lines_get_their_kind() {
    use FailureKind::*;
    for (line, kind) in [
        ("2026-03-01 10:00:00 ERROR cannot save the cart", Error),
        ("Failed to open the queue", Error),
        ("2026-03-01T10:00:00.1Z\terror\tcart/save.go:9\tcannot save", Error),
        ("E0301 10:00:00.1 77 main.go:9] cannot save", Error),
        ("ERRO[0003] cannot save", Error),
        ("10:00:00:ERROR:app:cannot save", Error),
        (r#"{"level":"error","msg":"cannot save","body":"cut sho"#, Error),
        ("fatal: out of cheese", Error),
        ("10.0.0.1 - - [01/Mar/2026:10:00:00 +0000] \"GET /a HTTP/1.1\" 500 12", Error),
        (r#"{"level":50,"msg":"cannot save"}"#, Error),
        (r#"{"severity":"ERROR","message":"call broke","status":503}"#, Api),
        ("level=error msg=\"cannot save\" err=\"connection refused\"", Api),
        ("WARNING provider said: rate limit exceeded", Api),
        ("INFO HTTP Request: POST /v1 \"HTTP/1.1 429 Too Many Requests\"", Api),
        ("WARN request timed out after 30s", Timeout),
        ("TimeoutError: no answer", Timeout),
        ("INFO the model gave an empty response", Empty),
        ("WARN slow query: 4200 ms", Slow),
        ("FAILED tests/test_a.py::test_sum - assert 1 == 2", Test),
        ("FAIL: test_sum (tests.test_a.A.test_sum)", Test),
        ("test sums::adds ... FAILED", Test),
        ("--- FAIL: TestSum (0.00s)", Test),
        ("not ok 3 - adds", Test),
        ("  ● sums › adds", Test),
    ] {
        assert_eq!(
            digest_text(line, None).failures.iter().map(|failure| failure.kind).collect::<Vec<_>>(),
            [kind],
            "{line}"
        );
    }
}

#[test]
fn ordinary_lines_are_no_failure() {
    let ordinary = "INFO finished with 0 errors\nINFO GET /errors 200\nDEBUG request timed out, as the test wanted
INFO timeout=30 retries=3\nconnect timeout: 30\n12 passed, 0 failed\ntest result: ok. 3 passed; 0 failed; 0 ignored
WARN disk is at 81%\nINFO retrying in 2s\nerror_rate=0.0\n{\"level\":\"info\",\"error\":null,\"msg\":\"no errors\"}
10.0.0.1 - - [01/Mar/2026:10:00:00 +0000] \"GET /a HTTP/1.1\" 200 503\nINFO the queue is empty
10:00:00:INFO:app:failed to find a cached copy\nI0301 10:00:00.1 77 main.go:9] failed to find a cached copy
info: failed to find a cached copy
10:00:00 fix-3 rejected: sandbox: replay failed with NameError: x\npi ratchet[7]: error: cannot read app.log\n";
    assert_eq!(summary(ordinary), [""; 0]);
}

#[test]
fn ids_and_data_do_not_split_a_group() {
    let lines: String = (0..6)
        .map(|n| format!("10:00:0{n} ERROR user \"u {n}x\" id={n}f lost /tmp/f{n} at 0x{n}a\nINFO retrying call {n}\nERROR disk full\n"))
        .collect();
    assert_eq!(fingerprints(&lines).iter().map(|(_, count)| *count).collect::<Vec<_>>(), [6, 6, 6]);
}

#[test]
fn a_failing_test_shows_the_crash_behind_it() {
    let crash = &digest_text(PYTHON, None).failures[0];
    let pytest = "E   NameError: name 'totl' is not defined\n\nstats.py:4: NameError\nFAILED test_stats.py::test_mean - NameError: name 'totl'\n";
    for output in [
        pytest,
        &format!("ERROR: test_mean (test_stats.T.test_mean)\n-----------\n{PYTHON}\nFAILED (errors=1)"),
    ] {
        let failures = digest_text(output, None).failures;
        assert!(failures.len() == 1 && failures[0].shows(crash), "{failures:#?}");
    }
}

#[test]
fn scores_are_read_from_plain_and_json_lines() {
    let digest = digest_text(
        "INFO quality=8.5\n{\"kind\":\"dream\",\"quality\": 3}\nair_quality=2\nquality=85\nquality=9%\nquality=4/5\n\
         quality=7/10\n{'quality': 5e-1}\n",
        Some("quality"),
    );
    assert_eq!(digest.scores, [(Task, 8.5), (Dream, 3.0), (Task, 7.0), (Task, 0.5)]);
}

#[test]
fn a_flood_of_groups_and_a_huge_line_do_not_hide_a_crash() {
    let word = |n: u32| n.to_string().bytes().map(|digit| char::from(digit + 60)).collect::<String>();
    let flood: String = (0..2500).map(|n| format!("ERROR {} broke\n", word(n))).collect();
    let digest = digest_text(&format!("{PYTHON}{flood}{}\n{PYTHON}", "x".repeat(1 << 20)), None);
    assert!(digest.failures.len() <= 1000 && digest.dropped > 0);
    assert_eq!((digest.failures[0].kind, digest.failures[0].count), (FailureKind::Crash, 2));
}

#[test]
fn no_input_makes_it_panic_and_the_size_of_the_pieces_does_not_matter() {
    let mut random = fastrand::Rng::with_seed(6);
    let corpus = format!(
        "{}{{\"level\":\"error\",\"msg\":\"é\"}}\n{{\"log\":\"ERROR x\"}}\n[1] a[2]: ● ERROR: t (a)\x1b[3",
        TRACES.concat()
    );
    for _ in 0..400 {
        let mut bytes = Vec::new();
        for _ in 0..random.usize(..30) {
            let start = random.usize(..corpus.len());
            bytes.extend(corpus.as_bytes()[start..].iter().take(random.usize(..200)));
            bytes.push(random.u8(..));
        }
        let read = |size| {
            let mut scanner = Scanner::new(Some("score"));
            bytes.chunks(size).for_each(|piece| scanner.feed(piece));
            scanner.finish().failures
        };
        assert_eq!(read(random.usize(1..50)), read(1 << 20));
    }
}

struct Tail {
    folder: tempfile::TempDir,
    positions: Positions,
}

impl Tail {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), positions: Positions::default() }
    }

    fn path(&self, name: impl AsRef<Path>) -> std::path::PathBuf {
        self.folder.path().join(name)
    }

    fn append(&self, name: &str, text: &str) {
        fs::File::options()
            .create(true)
            .append(true)
            .open(self.path(name))
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    fn compress(&self, from: &str, to: &str) {
        let mut archive =
            flate2::write::GzEncoder::new(fs::File::create(self.path(to)).unwrap(), Default::default());
        archive.write_all(&fs::read(self.path(from)).unwrap()).unwrap();
        fs::remove_file(self.path(from)).unwrap();
    }

    /// Each reading starts from stored positions, as after a restart.
    fn new_failures(&mut self, pattern: &str) -> Vec<String> {
        self.positions = serde_json::from_value(serde_json::to_value(&self.positions).unwrap()).unwrap();
        let mut scanner = Scanner::new(None);
        let complaints =
            self.positions.read_new(self.folder.path(), &[pattern], &mut scanner, &Cancel::default());
        assert!(complaints.unwrap().is_empty());
        let mut seen: Vec<_> = scanner
            .finish()
            .failures
            .iter()
            .map(|failure| format!("{}x {}", failure.count, failure.headline))
            .collect();
        seen.sort();
        seen
    }
}

#[test]
fn each_line_is_read_once_across_rotation_truncation_and_gzip() {
    for pattern in ["app.log", "app.log*"] {
        let mut tail = Tail::new();
        assert!(tail.new_failures(pattern).is_empty());
        tail.append("app.log", "ERROR a\n");
        assert_eq!(tail.new_failures(pattern), ["1x a"]);
        assert!(tail.new_failures(pattern).is_empty());

        tail.append("app.log", "ERROR b\n");
        fs::rename(tail.path("app.log"), tail.path("app.log.1")).unwrap();
        tail.append("app.log", "ERROR a\nERROR c\n");
        assert_eq!(tail.new_failures(pattern), ["1x a", "1x b", "1x c"], "{pattern}");
        tail.append("app.log.1", "ERROR late\n");
        assert_eq!(tail.new_failures(pattern), ["1x late"], "{pattern}");

        tail.append("app.log", "ERROR d\n");
        tail.compress("app.log.1", "app.log.2.gz");
        tail.compress("app.log", "app.log.1.gz");
        tail.append("app.log", "ERROR e\n");
        assert_eq!(tail.new_failures(pattern), ["1x d", "1x e"], "{pattern}");

        fs::write(tail.path("app.log"), "ERROR longer than before\n").unwrap();
        assert_eq!(tail.new_failures(pattern), ["1x longer than before"], "{pattern}");
    }
}

#[test]
fn a_trace_that_a_reading_cuts_is_whole_in_the_next() {
    let mut tail = Tail::new();
    let (start, end) = PYTHON.split_at(PYTHON.find("NameError").unwrap());
    tail.append("app.log", start);
    assert!(tail.new_failures("app.log").is_empty());
    tail.append("app.log", end);
    assert_eq!(tail.new_failures("app.log"), ["1x NameError: name 'totl' is not defined"]);
}

#[test]
fn a_line_that_a_reading_cuts_is_whole_in_the_next() {
    let mut tail = Tail::new();
    let mut read = |text| {
        tail.append("app.log", text);
        let mut scanner = Scanner::new(Some("quality"));
        tail.positions.read_new(tail.folder.path(), &["app.log"], &mut scanner, &Cancel::default()).unwrap();
        scanner.finish()
    };
    assert!(read("INFO quality=1").scores.is_empty());
    assert_eq!(read("0\nDEBUG the request").scores, [(Task, 10.0)]);
    assert_eq!(read(" timed out\n").failures, []);
}

#[test]
fn a_copy_that_is_seen_before_its_original_is_truncated_is_not_read_again() {
    let mut tail = Tail::new();
    tail.append("app.log", "ERROR a\n");
    assert_eq!(tail.new_failures("app.log*"), ["1x a"]);
    tail.append("app.log", "ERROR b\n");
    fs::copy(tail.path("app.log"), tail.path("app.log.1")).unwrap();
    assert_eq!(tail.new_failures("app.log*"), ["1x b"]);
    fs::write(tail.path("app.log"), "ERROR c\n").unwrap();
    assert_eq!(tail.new_failures("app.log*"), ["1x c"]);
}

#[test]
fn a_glob_leaves_out_ratchets_own_log() {
    let mut tail = Tail::new();
    tail.append("ratchet.log", "error: the store failed\n");
    assert!(tail.new_failures("*.log").is_empty());
}
