//! The default models with their real weights. `.ci/real/embedded-model` runs these.

use std::collections::HashMap;

use super::{dot, user};
use crate::{Chat, Embedder, Ending, Hub, Options, Role, Source, Turn};

fn source(name: &str) -> Source {
    let variables: HashMap<String, String> = std::env::vars().collect();
    let hub = Hub::new(&variables["HOME"], |name| variables.get(name).map(String::as_str));
    Source::Hub { name: name.into(), hub }
}

fn chat() -> Chat {
    Chat::load(&source(Chat::DEFAULT_MODEL), |_| true).unwrap()
}

#[test]
#[ignore = "needs the chat model's weights"]
fn greedy_replies_are_those_of_the_transformers_library() {
    let chat = chat();
    let system = Turn { role: Role::System, text: "You are a helpful AI assistant." };
    for (question, prompt_tokens, expected) in [
        ("What is the capital of France?", 28, "The capital of France is Paris."),
        (
            "Write a Python function `double(x)`. Only code.",
            34,
            "```python\ndef double(x):\n    return x * 2\n```",
        ),
    ] {
        let reply = chat.generate(&[system, user(question)], &Options::default(), |_| true).unwrap();
        assert_eq!((reply.text.as_str(), reply.ending), (expected, Ending::Finished));
        assert_eq!(reply.prompt_tokens, prompt_tokens);
    }
}

#[test]
#[ignore = "needs the chat model's weights"]
fn a_reused_start_gives_the_same_reply() {
    let chat = chat();
    let options = Options { max_tokens: 30, temperature: 0.8, seed: 5, ..Options::default() };
    let system = Turn { role: Role::System, text: &"You are a poet who loves the sea. ".repeat(9) };
    let [fresh, _, reused] = ["Describe a storm.", "Name a fish.", "Describe a storm."]
        .map(|question| chat.generate(&[system, user(question)], &options, |_| true).unwrap());
    assert!(fresh.cached_tokens == 0 && reused.cached_tokens > 80, "{reused:?}");
    assert_eq!(reused.text, fresh.text);
}

#[test]
#[ignore = "needs the sentence model's weights"]
fn similar_sentences_are_nearer_by_the_amounts_that_transformers_gives() {
    let embedder = Embedder::load(&source(Embedder::DEFAULT_MODEL), |_| true).unwrap();
    let texts = [
        "My card has not arrived.",
        "I am still waiting for the new Visa in the post",
        "How do volcanoes form?",
    ];
    let vectors = embedder.embed(&texts).unwrap();
    let (near, far) = (dot(&vectors[0], &vectors[1]), dot(&vectors[0], &vectors[2]));
    assert!((near - 0.3764).abs() < 1e-3 && (far - 0.1061).abs() < 1e-3, "{near} and {far}");
}
