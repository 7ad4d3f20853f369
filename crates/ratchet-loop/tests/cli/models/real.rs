//! The built-in agent with the real embedded model.

const SOURCE: &str = "def double(n):
    raise NotImplementedError


def shout(text):
    pass


def mean(xs):
    return sum(x) / len(xs)
";

const TASKS: [(&str, &str); 4] = [
    ("Make `double` return twice n", "double(4) == 8"),
    ("Add `is_even(n)` to small.py: whether n is even", "is_even(2) and not is_even(3)"),
    ("Make `shout` return the text in upper case", "shout('a') == 'A'"),
    ("Fix the NameError in `mean`", "mean([1, 3]) == 2"),
];

#[test]
#[ignore = "needs SmolLM2-360M-Instruct"]
fn the_embedded_model_lands_small_functions() {
    let mut env = crate::env();
    env.vars.extend(std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("HF_")));
    env.write("small.py", SOURCE);
    let task = |(title, holds)| {
        format!("- [ ] {title}\n  - check: `python3 -Bc \"from small import *; assert {holds}\"`\n")
    };
    env.write("TODO.md", TASKS.map(task).concat());
    env.commit_all("Start");
    let ran = env.ratchet(&["work", "--agent", "local", "--json"]);
    assert!(ran.json()["landed"].as_u64() >= Some(3), "{ran}");
}
