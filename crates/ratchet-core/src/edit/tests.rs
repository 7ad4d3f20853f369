use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ratchet_testkit::TestEnv;

use super::*;

const APP: &str =
    "import os\n\n\n@cached\ndef mean(total, count):\n    return totl / count\n\n\nprint(mean(1, 2))\n";

/// The file after `reply`, or the complaint.
fn edited(name: &str, file: &str, reply: &str) -> Result<String, String> {
    let read = |path: &Path| Ok((path == Path::new(name)).then(|| file.to_owned()));
    let changed = parse(reply).and_then(|proposal| changes(&proposal, &[name.into()], read));
    Ok(changed
        .map_err(|error| error.to_string())?
        .pop()
        .map_or(file.to_owned(), |file| file.after.unwrap_or_default()))
}

#[test]
fn every_form_of_one_fix_gives_the_same_file() {
    let plain = "FILE: app.py\nDESCRIPTION: Spell it\nFIND:\n    return totl / count\nREPLACE:\n    return total / count\nEND";
    let search =
        "<<<<<<< SEARCH\n    return totl / count\n=======\n    return total / count\n>>>>>>> REPLACE";
    let function = "def mean(total, count):\n    return total / count";
    let fixed = APP.replace("totl", "total");
    for reply in [
        plain.to_owned(),
        plain.replace('\n', "\r\n"),
        plain.replace("    ", ""),
        plain.replace("    ", "\t"),
        plain.replace("app.py", "/srv/site/app.py"),
        format!("Sure!\n\n```\n{plain}\n```\n\nRun it:\n```\ndef other(): pass\n```"),
        format!("```text\n{}\n```\nThat mends it.", plain.replace("\nEND", "")),
        "**FILE:** `app.py`\n**FIND:**\n```python\nreturn totl / count\n```\n\n**REPLACE:**\n```python\nreturn total / count\n```\nDone.".into(),
        "FIND: `totl`\nREPLACE: `total`\nEND".into(),
        format!("app.py\n```python\n{search}\n```"),
        format!("```python\n./app.py\n{search}\n```"),
        search.to_owned(),
        "```diff\n--- a/app.py\n+++ b/app.py\n@@ -9,2 +9,2 @@\n def mean(total, count):\n-    return totl / count\n+    return total / count\n```".into(),
        format!("Here:\n```python\n{function}\n\n# Example\nx = mean(4, 2)\n```\n```python\ndef test_it(): pass\n```\n```python\nprint("),
        format!("Was:\n```python\n{}\n```\nNow:\n```\n{function}\n```", function.replace("total /", "totl /")),
        format!("FILE: app.py\n```python\n{function}\n```"),
        format!("```python\n# app.py\n{fixed}```"),
        format!("FILE: app.py\nCONTENT:\n{fixed}END"),
    ] {
        assert_eq!(edited("app.py", APP, &reply).as_ref(), Ok(&fixed), "{reply}");
        let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(edited("app.py", &windows(APP), &reply), Ok(windows(&fixed)), "{reply}");
    }
    assert_eq!(parse(plain).unwrap().description.as_deref(), Some("Spell it"));
}

#[test]
fn an_unusable_reply_is_refused_with_its_reason() {
    for (reply, reason) in [
        ("I cannot help.", "no edit"),
        ("FILE: app.py\nFIND:\nmean(\nREPLACE:\nx\nEND", "more than one place"),
        ("FILE: app.py\nFIND:\nmedian\nREPLACE:\nx\nEND", "not in the file"),
        ("FILE: app.py\nFIND:\nREPLACE:\nx\nEND", "FIND is empty"),
        ("FILE: other.py\nFIND:\na\nREPLACE:\nb\nEND", "no such file"),
        ("FILE: app.py\nFIND:\ntotl", "breaks off"),
        ("FILE: app.py\n```python\ndef mean(total, count):\n    ret", "breaks off"),
        ("FILE: app.py\n```python\nx = 1\n```", "neither the whole file"),
        ("FILE: app.py\nCONTENT:\nimport os\n# ... rest of the file\nEND", "left out"),
        ("FILE: app.py\nCONTENT:\nkey = '[REDACTED]'\nEND", "hides a secret"),
        ("FILE: app.py\nFIND:\ntot\nREPLACE:\nsum\nEND", "not in the file"),
        ("FILE: app.py\nFIND:\nl / c\nREPLACE:\nx\nEND", "not in the file"),
        ("FILE: app.py\nCONTENT:\nimport os\ndef me", "no END"),
        ("FILE: a.md\nCONTENT:\nRun:\n```\nit\n```\nMore", "no END"),
        ("<<<<<<< SEARCH\nimport os\n=======\nx\n=======\ny\n>>>>>>> REPLACE", "just one line"),
        ("```\n$ python app.py\n```", "defines no function"),
    ] {
        let complaint = edited("app.py", APP, reply).unwrap_err();
        assert!(complaint.contains(reason), "{reply}: {complaint}");
    }
}

#[test]
fn functions_are_spliced_in_each_language() {
    for (name, file, code, wanted) in [
        (
            "a.py",
            "class A:\n    def f(self):\n        pass\n\n    def g(self):\n        pass\n",
            "def f(self):\n    return 1",
            "class A:\n    def f(self):\n        return 1\n\n    def g(self):\n        pass\n",
        ),
        (
            "a.py",
            "class A:\n    def f(self):\n        pass\n",
            "class A:\n    def g(self):\n        pass",
            "class A:\n    def f(self):\n        pass\n\n    def g(self):\n        pass\n",
        ),
        (
            "a.py",
            "\"\"\"Text.\"\"\"\n\nX = 1\n",
            "import re\nimport sys\nfrom a import f\ndef f(s):\n    return re.escape(s)",
            "\"\"\"Text.\"\"\"\n\nimport re\n\nX = 1\n\n\ndef f(s):\n    return re.escape(s)\n",
        ),
        (
            "a.py",
            "class A:\n    def f(self):\n        pass\n",
            "def f(x):\n    return x",
            "class A:\n    def f(self):\n        pass\n\n\ndef f(x):\n    return x\n",
        ),
        ("a.py", "", "def f():\n    pass", "def f():\n    pass\n"),
        (
            "a.js",
            "export function f() { return 0; }\n",
            "function f() { return 1; }",
            "export function f() { return 1; }\n",
        ),
        (
            "a.js",
            "class A {\n  f() {\n    x;\n  }\n}\n",
            "f() {\n  y;\n}",
            "class A {\n  f() {\n    y;\n  }\n}\n",
        ),
        (
            "a.ts",
            "const f = (): number => 0;\nf();\n",
            "const f = (): number => 1;",
            "const f = (): number => 1;\nf();\n",
        ),
        (
            "a.rs",
            "/// Doc.\n#[inline]\nfn f() {}\n",
            "fn f() { g() }",
            "/// Doc.\n#[inline]\nfn f() { g() }\n",
        ),
        (
            "a.go",
            "package a\n\nfunc (a A) F() {}\n\nfunc (b *B) F() {}\n",
            "func (x *B) F() { g() }",
            "package a\n\nfunc (a A) F() {}\n\nfunc (x *B) F() { g() }\n",
        ),
    ] {
        assert_eq!(edited(name, file, &format!("```\n{code}\n```")).as_deref(), Ok(wanted));
    }
}

#[test]
fn a_whole_file_may_hold_code_fences() {
    let readme = "# Use\n\n```sh\nrun\n```\n";
    assert_eq!(
        edited("README.md", "old\n", &format!("README.md\n```markdown\n{readme}```")).as_deref(),
        Ok(readme)
    );
}

#[test]
fn lines_that_look_like_keywords_stay_in_the_file() {
    for file in
        ["BEGIN\n  SELECT 1;\nEND\nGO\n", "# API\nDESCRIPTION: Users\nDELETE: a.txt\nFILE: none\nMore\n"]
    {
        assert_eq!(
            edited("a.txt", "old\n", &format!("FILE: a.txt\nCONTENT:\n{file}END\nDone.")).as_deref(),
            Ok(file)
        );
    }
    let reply = "FIND:\nold\nREPLACE:\nBEGIN\nEND\nEND\nFIND:\nlast\nREPLACE:\nGO\nEND";
    assert_eq!(edited("a.sql", "old\nlast\n", reply).as_deref(), Ok("BEGIN\nEND\nGO\n"));
}

#[test]
fn nothing_is_lost_to_an_excerpt_or_a_namesake() {
    for (name, file, code) in [
        ("a.yaml", "a: 1\nb: 2\nc: 3\n", "b: 4"),
        ("settings.py", "A = 1\nB = 2\nC = 3\n", "B = 4"),
        (
            "a.py",
            "class A:\n    @property\n    def x(self): pass\n    def g(self): pass\n",
            "class A:\n    @property\n    def x(self): pass\n    @x.setter\n    def x(self, v): pass",
        ),
    ] {
        edited(name, file, &format!("{name}\n```\n{code}\n```")).unwrap_err();
    }
    let env = TestEnv::new();
    env.write("notes", "mine\n");
    let rewrite = parse("FILE: notes\nCONTENT:\ntheirs\nEND").unwrap();
    assert!(apply(&env.root, &rewrite, &[]).unwrap_err().to_string().contains("not shown"));
    assert_eq!(env.read("notes"), "mine\n");
    apply(&env.root, &rewrite, &["notes".into()]).unwrap();
}

#[test]
fn nothing_is_written_outside_the_folder_and_one_bad_edit_writes_nothing() {
    let env = TestEnv::new();
    let secret = env.home().join("notes");
    env.write(&secret, "mine");
    env.write("sub/file", "");
    std::os::unix::fs::symlink(env.home(), env.root.join("folder")).unwrap();
    std::os::unix::fs::symlink(&secret, env.root.join("link")).unwrap();
    let paths = [
        "../home/notes",
        secret.to_str().unwrap(),
        "folder/notes",
        "folder/new",
        "link",
        ".git/config",
        "a/.GIT/x",
        "sub",
        "sub/file/x",
        "good/x",
    ];
    for path in paths {
        let proposal =
            parse(&format!("FILE: good\nCONTENT:\nx\nEND\nFILE: {path}\nCONTENT:\nx\nEND")).unwrap();
        assert_eq!(
            *apply(&env.root, &proposal, &[]).unwrap_err().kind(),
            crate::ErrorKind::Invalid,
            "{path}"
        );
    }
    assert_eq!((env.read(&secret).as_str(), env.root.join("good").exists()), ("mine", false));
    apply(&env.root, &parse("DELETE: sub/file\nFILE: new/deep.txt\n```\nx\n```").unwrap(), &[]).unwrap();
    assert_eq!((env.read("new/deep.txt").as_str(), env.root.join("sub/file").exists()), ("x\n", false));
}

const PIECES: &str = "(FILE: a.py|FIND:|REPLACE:|CONTENT:|END|```|```diff|```python|<<<<<<< SEARCH|=======|>>>>>>> REPLACE|--- a|\\+\\+\\+ a.py|@@|def mean\\(\\):|class A:|import os|  pass|é|\t|\r|\\PC)";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn no_reply_or_file_panics(reply in prop::collection::vec(PIECES, 0..14), file in prop::collection::vec(PIECES, 0..6)) {
        let _ = edited("a.py", &file.join("\n"), &reply.join("\n"));
        let _ = edited("a.py", &file.join("\n"), &format!("```\n{}\n```", reply.join("\n")));
    }

    #[test]
    fn only_the_found_line_changes(lines in prop::collection::vec(("[ \t]{0,3}", "[aé]{1,2}", "\r?\n"), 1..6), pick: prop::sample::Index) {
        let at = pick.index(lines.len());
        let file = |word: &str| -> String {
            let line = |(n, (indent, own, end)): (usize, &(String, String, String))| format!("{indent}<{}>{end}", if n == at { word } else { own });
            lines.iter().enumerate().map(line).collect()
        };
        let word = &lines[at].1;
        let result = edited("a.txt", &file(word), &format!("FIND:\n<{word}>\nREPLACE:\n<new>\nEND"));
        let unique = lines.iter().filter(|line| line.1 == *word).count() == 1;
        prop_assert_eq!(result.ok(), unique.then(|| file("new")));
    }
}
