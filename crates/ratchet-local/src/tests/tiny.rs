//! Models of a few kilobytes, with seeded random weights.

use std::collections::HashMap;
use std::path::PathBuf;

use candle_core::{DType, Device, Tensor};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Chat, Result, Source};

pub const CONTEXT: usize = 300;
pub const WIDTH: usize = 64;
const INNER: usize = 96;
const VOCABULARY: usize = 258;

pub struct Tiny {
    folder: TempDir,
    pub tensors: HashMap<String, Tensor>,
    random: fastrand::Rng,
}

impl Tiny {
    /// Two layers, with four query heads that share two key heads.
    pub fn llama() -> Self {
        let mut tiny =
            Self::new("llama", json!({"hidden_act": "silu", "rms_norm_eps": 1e-5, "num_key_value_heads": 2}));
        tiny.add("model.embed_tokens.weight", &[VOCABULARY, WIDTH]);
        tiny.add("lm_head.weight", &[VOCABULARY, WIDTH]);
        tiny.add("model.norm.weight", &[WIDTH]);
        for layer in 0..2 {
            for (name, shape) in [
                ("input_layernorm", &[WIDTH][..]),
                ("post_attention_layernorm", &[WIDTH]),
                ("self_attn.q_proj", &[WIDTH, WIDTH]),
                ("self_attn.k_proj", &[WIDTH / 2, WIDTH]),
                ("self_attn.v_proj", &[WIDTH / 2, WIDTH]),
                ("self_attn.o_proj", &[WIDTH, WIDTH]),
                ("mlp.gate_proj", &[INNER, WIDTH]),
                ("mlp.up_proj", &[INNER, WIDTH]),
                ("mlp.down_proj", &[WIDTH, INNER]),
            ] {
                tiny.add(&format!("model.layers.{layer}.{name}.weight"), shape);
            }
        }
        tiny.save(DType::BF16);
        tiny
    }

    pub fn bert() -> Self {
        let mut tiny =
            Self::new("bert", json!({"hidden_act": "gelu", "layer_norm_eps": 1e-12, "type_vocab_size": 2}));
        for (table, rows) in [("word", VOCABULARY), ("position", CONTEXT), ("token_type", 2)] {
            tiny.add(&format!("embeddings.{table}_embeddings.weight"), &[rows, WIDTH]);
        }
        tiny.add_with_bias("embeddings.LayerNorm", &[WIDTH]);
        for layer in 0..2 {
            for (name, shape) in [
                ("attention.self.query", &[WIDTH, WIDTH][..]),
                ("attention.self.key", &[WIDTH, WIDTH]),
                ("attention.self.value", &[WIDTH, WIDTH]),
                ("attention.output.dense", &[WIDTH, WIDTH]),
                ("attention.output.LayerNorm", &[WIDTH]),
                ("intermediate.dense", &[INNER, WIDTH]),
                ("output.dense", &[WIDTH, INNER]),
                ("output.LayerNorm", &[WIDTH]),
            ] {
                tiny.add_with_bias(&format!("encoder.layer.{layer}.{name}"), shape);
            }
        }
        tiny.save(DType::F32);
        tiny
    }

    fn new(architecture: &str, settings: Value) -> Self {
        let tiny = Self {
            folder: TempDir::new().unwrap(),
            tensors: HashMap::new(),
            random: fastrand::Rng::with_seed(1),
        };
        let shared = json!({
            "model_type": architecture, "vocab_size": VOCABULARY, "hidden_size": WIDTH, "intermediate_size": INNER,
            "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": CONTEXT,
        });
        tiny.write("config.json", shared.to_string());
        tiny.patch("config.json", settings);
        tiny.write("tokenizer.json", byte_tokenizer().to_string());
        tiny
    }

    fn add(&mut self, name: &str, shape: &[usize]) {
        let middle = if name.to_lowercase().ends_with("norm.weight") { 1.0 } else { 0.0 };
        let numbers = (0..shape.iter().product()).map(|_| middle + (self.random.f32() - 0.5) * 0.6).collect();
        self.tensors.insert(name.to_owned(), Tensor::from_vec(numbers, shape, &Device::Cpu).unwrap());
    }

    fn add_with_bias(&mut self, name: &str, shape: &[usize]) {
        self.add(&format!("{name}.weight"), shape);
        self.add(&format!("{name}.bias"), &shape[..1]);
    }

    pub fn save(&self, kind: DType) {
        let converted = self.tensors.iter().map(|(name, tensor)| (name, tensor.to_dtype(kind).unwrap()));
        candle_core::safetensors::save(&converted.collect(), self.path("model.safetensors")).unwrap();
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub fn read(&self, file: &str) -> Vec<u8> {
        std::fs::read(self.path(file)).unwrap()
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(file), contents).unwrap();
    }

    /// Replaces top-level fields of a JSON file.
    pub fn patch(&self, file: &str, fields: Value) {
        let mut whole: serde_json::Map<String, Value> = serde_json::from_slice(&self.read(file)).unwrap();
        whole.extend(fields.as_object().unwrap().clone());
        self.write(file, serde_json::to_string_pretty(&whole).unwrap());
    }

    pub fn source(&self) -> Source {
        Source::Folder(self.folder.path().to_owned())
    }

    pub fn chat(&self) -> Result<Chat> {
        Chat::load(&self.source(), |_| true)
    }
}

/// One token for each byte, and the two of ChatML, of which only one is marked as special.
fn byte_tokenizer() -> Value {
    // Printable bytes stand for themselves, and the other 68 for the letters from U+0100 on.
    let letters = ('!'..='~').chain('¡'..='¬').chain('®'..='Ń');
    let vocabulary: HashMap<char, usize> = letters.zip(0..).collect();
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false});
    let added = |id, content, special| {
        json!({
            "id": id, "content": content, "special": special,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    };
    json!({
        "version": "1.0",
        "added_tokens": [added(256, "<|im_start|>", false), added(257, "<|im_end|>", true)],
        "pre_tokenizer": bytes,
        "decoder": bytes,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    })
}
