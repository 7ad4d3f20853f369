use super::*;

const INSTRUCTION: &str = "Route each support message to its queue. Reply with the queue's code only.";

/// The codes mean nothing, so only memory can teach them.
fn messages(openings: &[&str]) -> String {
    let topics = [
        ("my invoice shows a double charge", "q7"),
        ("I forgot my password", "k2"),
        ("my parcel is late", "z5"),
    ];
    table(
        openings
            .iter()
            .flat_map(|opening| topics.map(|(topic, queue)| (format!("{opening} {topic}"), queue))),
    )
}

#[test]
#[ignore = "needs the embedded models' weights"]
fn the_embedded_model_learns_to_route_unseen_messages() {
    let mut env = crate::env();
    env.set("HF_HOME", std::env::var_os("HF_HOME").expect("HF_HOME holds the weights"));
    env.write("ratchet.toml", "[learn]\nmodel = 'local'\nreflections_per_cycle = 2\ntrials_per_cycle = 24\n");
    env.write(
        "train.csv",
        messages(&["Hello:", "Help!", "Sadly", "Again", "Urgent:", "Today", "Hi there.", "Oh no."]),
    );
    let unseen = [
        ("I was billed twice", "q7"),
        ("I cannot log in without my password", "k2"),
        ("Where is the parcel?", "z5"),
    ];
    env.write("test.csv", table(unseen));

    assert_eq!(json(&env, 1, &["eval", "test.csv", "--system", INSTRUCTION])["passed"], 0);
    let cycles = json(&env, 1, &["learn", "train.csv", "--system", INSTRUCTION, "--cycles", "1"]);
    assert_eq!(length(&cycles[0]["warnings"]), 0, "{cycles}");
    assert!(cycles[0]["example_match"]["sentences"].as_f64().unwrap() > 80.0, "{cycles}");
    let after = env.ratchet(&["eval", "test.csv", "--system", INSTRUCTION, "--json"]).json();
    assert!(after["passed"].as_u64().unwrap() >= 2, "{after}");
}
