use std::collections::HashMap;

use candle_core::DType;
use serde_json::json;

use super::tiny::Tiny;
use super::user;
use crate::{Embedder, Options};

fn first_words(tiny: &Tiny) -> String {
    let options = Options { max_tokens: 4, ..Options::default() };
    tiny.chat().unwrap().generate(&[user("Hi")], &options, |_| true).unwrap().text
}

fn refusal(tiny: &Tiny) -> String {
    let error = tiny.chat().err().expect("a refusal");
    assert!(error.hint().is_some());
    error.to_string()
}

#[test]
fn a_model_of_another_kind_is_refused_with_the_reason() {
    for (file, fields, reason) in [
        ("config.json", json!({"model_type": "qwen2"}), "qwen2, not llama"),
        ("config.json", json!({"rope_scaling": {"rope_type": "llama3"}}), "rotary"),
        ("config.json", json!({"attention_bias": true}), "biases"),
        ("config.json", json!({"num_attention_heads": 0}), "sizes"),
        ("config.json", json!({"intermediate_size": 128}), "config.json implies [128, 64]"),
        ("config.json", json!({"vocab_size": 100}), "more tokens"),
        ("tokenizer.json", json!({"added_tokens": []}), "ChatML"),
    ] {
        let tiny = Tiny::llama();
        tiny.patch(file, fields);
        assert!(refusal(&tiny).contains(reason), "{}", refusal(&tiny));
    }
    assert!(refusal(&Tiny::bert()).contains("bert, not llama"));
}

#[test]
fn a_truncated_or_missing_file_is_named() {
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        let tiny = Tiny::llama();
        let whole = tiny.read(file);
        tiny.write(file, &whole[..whole.len() / 2]);
        assert!(refusal(&tiny).contains(file));
        std::fs::remove_file(tiny.path(file)).unwrap();
        assert!(refusal(&tiny).contains(&format!("{file}: there is no such file")));
    }
}

#[test]
fn no_size_in_a_config_causes_a_panic() {
    let sizes = [0, 1, 2, 3, 32, 64, 1 << 20, 1 << 40, u64::MAX];
    let mut random = fastrand::Rng::with_seed(3);
    for tiny in [Tiny::llama(), Tiny::bert()] {
        let original = tiny.read("config.json");
        let fields: HashMap<String, serde_json::Value> = serde_json::from_slice(&original).unwrap();
        for field in
            fields.keys().map(String::as_str).chain(["head_dim"]).collect::<std::collections::BTreeSet<_>>()
        {
            for size in random.choose_multiple(sizes, 6) {
                tiny.write("config.json", &original);
                tiny.patch("config.json", json!({field: size}));
                if let Ok(chat) = tiny.chat() {
                    chat.generate(&[user("Hi")], &Options { max_tokens: 1, ..Options::default() }, |_| true)
                        .ok();
                }
                if let Ok(embedder) = Embedder::load(&tiny.source(), |_| true) {
                    embedder.embed(&["", "Hi"]).ok();
                }
            }
        }
    }
}

#[test]
fn the_way_a_model_was_saved_makes_no_difference() {
    let mut tiny = Tiny::llama();
    let expected = first_words(&tiny);
    let config = String::from_utf8(tiny.read("config.json")).unwrap();
    tiny.write("config.json", format!("\u{feff}{}", config.replace('\n', "\r\n")));
    for tensor in tiny.tensors.values_mut() {
        *tensor = tensor.to_dtype(DType::BF16).unwrap();
    }
    for kind in [DType::F16, DType::F32] {
        tiny.save(kind);
        assert_eq!(first_words(&tiny), expected, "{kind:?}");
    }

    let shard_of = |name: &str| if name.contains("mlp") { "one.safetensors" } else { "two.safetensors" };
    for shard in ["one.safetensors", "two.safetensors"] {
        let mut tensors = tiny.tensors.clone();
        tensors.retain(|name, _| shard_of(name) == shard);
        candle_core::safetensors::save(&tensors, tiny.path(shard)).unwrap();
    }
    let index: HashMap<_, _> = tiny.tensors.keys().map(|name| (name, shard_of(name))).collect();
    tiny.write("model.safetensors.index.json", json!({"weight_map": index}).to_string());
    std::fs::remove_file(tiny.path("model.safetensors")).unwrap();
    assert_eq!(first_words(&tiny), expected);

    tiny.patch("model.safetensors.index.json", json!({"weight_map": {"a": "../one.safetensors"}}));
    assert!(refusal(&tiny).contains("not a file beside it"));
}
