//! The demo with the real embedded model. See .ci/real/embedded-model.

#[test]
#[ignore = "needs the embedded model's weights in $HF_HOME"]
fn the_embedded_model_works_learns_and_mends() {
    let mut env = crate::env();
    env.set("HF_HOME", std::env::var_os("HF_HOME").unwrap());
    let outcome = env.ratchet(&["demo", "--folder", "shop", "--json"]).expect(0).json();
    env.root.push("shop");
    let succeeds = |args: &[&str]| env.command("python3").args(args).output().unwrap().status.success();

    // A box is ticked exactly when its check passes.
    let backlog = env.read("TODO.md");
    for task in backlog.split("\n- [").skip(1) {
        let test = task.split_once("-m unittest ").unwrap().1.split('`').next().unwrap();
        assert_eq!(succeeds(&["-m", "unittest", test]), task.starts_with('x'), "{task}");
    }
    assert!(backlog.matches("[x]").count() >= 3, "{backlog}");

    let [before, after] = ["before", "after"].map(|when| outcome["learn"][when]["passed"].as_u64().unwrap());
    assert!(after > before, "{before}, then {after}");

    assert!(!succeeds(&["till.py"]));
    env.ratchet(&["approve", outcome["evolve"]["fix"]["id"].as_str().unwrap()]).expect(0);
    assert!(succeeds(&["till.py"]));
}
