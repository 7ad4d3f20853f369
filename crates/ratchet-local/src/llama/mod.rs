//! The Llama decoder, with 8-bit weights.
//!
//! A token's arithmetic does not depend on which tokens are read with it, so a cached start of a
//! prompt gives exactly what reading it again would.

mod attention;
mod config;
mod cpu;
mod kernel;
mod math;
mod matrix;
mod tensors;

use rayon::prelude::*;

use crate::Result;
use crate::files::Weights;
use attention::{HeadMemory, Rotation};
pub use config::Config;
use cpu::Cpu;
use matrix::Matrix;
use tensors::Tensors;

pub struct Llama {
    config: Config,
    embeddings: Matrix,
    layers: Vec<Layer>,
    final_norm: Vec<f32>,
    /// `None` where the embeddings serve as the output matrix too.
    output: Option<Matrix>,
}

/// The tokens read so far, and what each layer remembers of them.
pub struct Cache {
    tokens: Vec<u32>,
    layers: Vec<Vec<HeadMemory>>,
}

impl Cache {
    /// Forgets everything after the start that it shares with `tokens`, and returns that start's length.
    pub fn keep_shared_start(&mut self, tokens: &[u32]) -> usize {
        let shared = self.tokens.iter().zip(tokens).take_while(|(old, new)| old == new).count();
        self.tokens.truncate(shared);
        shared
    }
}

impl Llama {
    pub fn load(config: Config, weights: &Weights) -> Result<Self> {
        let whole = || Tensors::open(weights, String::new());
        let table = |name| whole()?.matrix(name, config.vocab_size, config.hidden_size);
        let layer = |index| Layer::load(&config, &Tensors::open(weights, format!("model.layers.{index}."))?);
        Ok(Self {
            embeddings: table("model.embed_tokens")?,
            output: (!config.tie_word_embeddings).then(|| table("lm_head")).transpose()?,
            final_norm: whole()?.vector("model.norm", config.hidden_size)?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            config,
        })
    }

    pub fn context_tokens(&self) -> usize {
        self.config.max_position_embeddings
    }

    pub fn empty_cache(&self) -> Cache {
        let heads = vec![HeadMemory::default(); self.config.key_heads()];
        Cache { tokens: Vec::new(), layers: vec![heads; self.layers.len()] }
    }

    /// Reads one or more tokens after those in the cache, and returns the last one's state.
    pub fn read(&self, tokens: &[u32], cache: &mut Cache) -> Vec<f32> {
        let (config, start) = (&self.config, cache.tokens.len());
        let rotations: Vec<Rotation> = (start..start + tokens.len())
            .map(|position| Rotation::new(position, config.head_size(), config.rope_theta()))
            .collect();
        let mut states: Vec<f32> =
            tokens.iter().flat_map(|&token| self.embeddings.row(token as usize)).collect();
        // Enters the thread pool once, instead of waking it for each of some hundred products.
        rayon::scope(|_| {
            for (layer, memory) in self.layers.iter().zip(&mut cache.layers) {
                layer.attend(config, &mut states, start, &rotations, memory);
                layer.feed_forward(config, &mut states);
            }
        });
        cache.tokens.extend(tokens);
        states.split_off(states.len() - config.hidden_size)
    }

    /// How likely each token is to follow the one whose state this is.
    pub fn logits(&self, state: &[f32]) -> Vec<f32> {
        let normed = math::rms_norm(state, &self.final_norm, self.config.rms_norm_eps);
        self.output.as_ref().unwrap_or(&self.embeddings).apply(&normed)
    }
}

struct Layer {
    attention_norm: Vec<f32>,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    attention_out: Matrix,
    feed_forward_norm: Vec<f32>,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

impl Layer {
    fn load(config: &Config, tensors: &Tensors) -> Result<Self> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let query_width = config.num_attention_heads * config.head_size();
        let key_width = config.key_heads() * config.head_size();
        Ok(Self {
            attention_norm: tensors.vector("input_layernorm", width)?,
            query: tensors.matrix("self_attn.q_proj", query_width, width)?,
            key: tensors.matrix("self_attn.k_proj", key_width, width)?,
            value: tensors.matrix("self_attn.v_proj", key_width, width)?,
            attention_out: tensors.matrix("self_attn.o_proj", width, query_width)?,
            feed_forward_norm: tensors.vector("post_attention_layernorm", width)?,
            gate: tensors.matrix("mlp.gate_proj", inner, width)?,
            up: tensors.matrix("mlp.up_proj", inner, width)?,
            down: tensors.matrix("mlp.down_proj", width, inner)?,
        })
    }

    fn attend(
        &self,
        config: &Config,
        states: &mut [f32],
        start: usize,
        rotations: &[Rotation],
        memory: &mut [HeadMemory],
    ) {
        let (heads, size) = (config.num_attention_heads, config.head_size());
        let normed = math::rms_norm(states, &self.attention_norm, config.rms_norm_eps);
        let (mut queries, (mut keys, values)) = rayon::join(
            || self.query.apply(&normed),
            || (self.key.apply(&normed), self.value.apply(&normed)),
        );

        let key_heads = memory.len();
        for (index, (key, value)) in keys.chunks_mut(size).zip(values.chunks(size)).enumerate() {
            let token = index / key_heads;
            rotations[token].apply(key);
            memory[index % key_heads].write(start + token, key, value);
        }

        // Head by head, so that a head's keys and values stay in the processor's cache.
        let mut by_head: Vec<_> = queries.chunks_mut(size).enumerate().collect();
        by_head.sort_by_key(|(index, _)| index % heads);
        let cpu = Cpu::best();
        by_head.into_par_iter().for_each_init(Vec::new, |scores, (index, query)| {
            let (token, head) = (index / heads, index % heads);
            rotations[token].apply(query);
            cpu.run(
                #[inline(always)]
                || memory[head / (heads / key_heads)].attend(start + token, query, scores),
            );
        });
        math::add(states, &self.attention_out.apply(&queries));
    }

    fn feed_forward(&self, config: &Config, states: &mut [f32]) {
        let normed = math::rms_norm(states, &self.feed_forward_norm, config.rms_norm_eps);
        let (gates, mut values) = rayon::join(|| self.gate.apply(&normed), || self.up.apply(&normed));
        Cpu::best().run(
            #[inline(always)]
            || math::gate(&mut values, &gates),
        );
        math::add(states, &self.down.apply(&values));
    }
}
