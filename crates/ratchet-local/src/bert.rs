//! The BERT encoder, on candle.

use candle_core::{D, Device, Module, Result, Tensor};
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear};
use serde::Deserialize;

use crate::Error;

#[derive(Deserialize)]
pub struct Config {
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    type_vocab_size: usize,
    layer_norm_eps: f64,
    hidden_act: String,
    position_embedding_type: Option<String>,
}

impl Config {
    pub fn check(&self) -> crate::Result<()> {
        let obstacle = if self.hidden_act != "gelu" {
            "its activation is not gelu"
        } else if self.position_embedding_type.as_ref().is_some_and(|kind| kind != "absolute") {
            "its positions are not absolute"
        } else if self.hidden_size.checked_rem(self.num_attention_heads) != Some(0)
            || self.max_position_embeddings < 3
        {
            "the sizes in its config.json do not fit together"
        } else {
            return Ok(());
        };
        Err(Error::Unsupported(obstacle.into()))
    }
}

pub struct Bert {
    words: Embedding,
    /// With the embedding of the first segment added, as every text is a single segment.
    positions: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

impl Bert {
    pub fn load(config: &Config, tensors: &VarBuilder) -> Result<Self> {
        let width = config.hidden_size;
        let tables = tensors.pp("embeddings");
        let segments = tables.get((config.type_vocab_size, width), "token_type_embeddings.weight")?;
        let positions = tables.get((config.max_position_embeddings, width), "position_embeddings.weight")?;
        Ok(Self {
            words: embedding(config.vocab_size, width, tables.pp("word_embeddings"))?,
            positions: positions.broadcast_add(&segments.get(0)?)?,
            norm: layer_norm(width, config.layer_norm_eps, tables.pp("LayerNorm"))?,
            layers: (0..config.num_hidden_layers)
                .map(|index| Layer::load(config, &tensors.pp("encoder.layer").pp(index)))
                .collect::<Result<_>>()?,
        })
    }

    /// The normalised mean of each text's token states. The texts are of equal length.
    pub fn embed(&self, texts: &[&[u32]]) -> Result<Vec<Vec<f32>>> {
        let length = texts[0].len();
        let tokens = Tensor::from_vec(texts.concat(), (texts.len(), length), &Device::Cpu)?;
        let placed = self.words.forward(&tokens)?.broadcast_add(&self.positions.narrow(0, 0, length)?)?;
        let states = self
            .layers
            .iter()
            .try_fold(self.norm.forward(&placed)?, |states, layer| layer.forward(&states))?;
        let means = states.mean(1)?;
        means.broadcast_div(&means.sqr()?.sum_keepdim(1)?.sqrt()?)?.to_vec2()
    }
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_out: Linear,
    attention_norm: LayerNorm,
    up: Linear,
    down: Linear,
    out_norm: LayerNorm,
}

impl Layer {
    fn load(config: &Config, tensors: &VarBuilder) -> Result<Self> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let square = |name| linear(width, width, tensors.pp(name));
        let norm = |name| layer_norm(width, config.layer_norm_eps, tensors.pp(name));
        Ok(Self {
            heads: config.num_attention_heads,
            query: square("attention.self.query")?,
            key: square("attention.self.key")?,
            value: square("attention.self.value")?,
            attention_out: square("attention.output.dense")?,
            attention_norm: norm("attention.output.LayerNorm")?,
            up: linear(width, inner, tensors.pp("intermediate.dense"))?,
            down: linear(inner, width, tensors.pp("output.dense"))?,
            out_norm: norm("output.LayerNorm")?,
        })
    }

    fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let (texts, length, _) = states.dims3()?;
        let by_head = |projection: &Linear| {
            projection
                .forward(states)?
                .reshape((texts, length, self.heads, ()))?
                .transpose(1, 2)?
                .contiguous()
        };
        let queries = by_head(&self.query)?;
        let scores = (queries.matmul(&by_head(&self.key)?.t()?)? / (queries.dim(D::Minus1)? as f64).sqrt())?;
        let mixed = candle_nn::ops::softmax_last_dim(&scores)?.matmul(&by_head(&self.value)?)?;
        let attended = self.attention_out.forward(&mixed.transpose(1, 2)?.reshape(states.shape())?)?;
        let states = self.attention_norm.forward(&(attended + states)?)?;
        self.out_norm.forward(&(self.down.forward(&self.up.forward(&states)?.gelu_erf()?)? + states)?)
    }
}
