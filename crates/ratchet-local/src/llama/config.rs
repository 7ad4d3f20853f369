//! The shape of a Llama model, from its `config.json`.

use serde::Deserialize;

use super::kernel::BLOCK;
use crate::{Error, Result};

const DEFAULT_ROPE_THETA: f32 = 10_000.0;
/// No real model comes near; below it, products of two sizes cannot overflow.
const MAX_SIZE: usize = 1 << 24;

#[derive(Deserialize)]
pub struct Config {
    pub vocab_size: usize,
    pub bos_token_id: Option<u32>,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    hidden_act: String,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    /// Where version 5 of the transformers library keeps the two above.
    rope_parameters: Option<Rope>,
}

#[derive(Deserialize)]
struct Rope {
    rope_type: Option<String>,
    rope_theta: Option<f32>,
}

impl Config {
    pub fn check(&self) -> Result<()> {
        let mut ropes = self.rope_scaling.iter().chain(&self.rope_parameters);
        let obstacle = if self.hidden_act != "silu" {
            "its activation is not silu"
        } else if self.attention_bias || self.mlp_bias {
            "its layers have biases"
        } else if ropes.any(|rope| rope.rope_type.as_deref() != Some("default")) {
            "it scales its rotary positions"
        } else if !self.sizes_fit() {
            "its sizes do not fit together, or its widths are not multiples of 32"
        } else {
            return Ok(());
        };
        Err(Error::Unsupported(obstacle.into()))
    }

    fn sizes_fit(&self) -> bool {
        let (heads, width, inner) = (self.num_attention_heads, self.hidden_size, self.intermediate_size);
        [self.vocab_size, self.num_hidden_layers, heads, self.key_heads(), self.head_size(), width, inner]
            .iter()
            .all(|size| (1..=MAX_SIZE).contains(size))
            && [width, inner, heads * self.head_size()].iter().all(|size| size.is_multiple_of(BLOCK))
            && heads.is_multiple_of(self.key_heads())
            && self.head_size().is_multiple_of(2)
    }

    pub fn key_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn head_size(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads.max(1))
    }

    pub fn rope_theta(&self) -> f32 {
        self.rope_parameters
            .as_ref()
            .and_then(|rope| rope.rope_theta)
            .or(self.rope_theta)
            .unwrap_or(DEFAULT_ROPE_THETA)
    }
}
