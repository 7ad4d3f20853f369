//! Texts as vectors, near each other when they mean the same.

use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use rayon::prelude::*;
use tokenizers::{EncodeOptions, Tokenizer, TruncationParams};

use crate::bert::{Bert, Config};
use crate::files::{Files, as_plain_text};
use crate::{Download, Error, Result, Source};

/// What the default model was tuned for.
const MAX_TOKENS: usize = 256;
/// Far more than `MAX_TOKENS` of prose, so that a huge text costs no more than a long one.
const MAX_BYTES: usize = 16 * 1024;
const TOKENS_PER_BATCH: usize = 512;

/// A BERT sentence model with mean pooling.
pub struct Embedder {
    model: Bert,
    tokenizer: Tokenizer,
    encoding: EncodeOptions,
}

impl Embedder {
    pub const DEFAULT_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

    /// Loads the model. `keep_going` hears of downloads, and cancels by returning `false`.
    pub fn load(source: &Source, mut keep_going: impl FnMut(Download) -> bool) -> Result<Self> {
        let mut files = Files { source, keep_going: &mut keep_going };
        let config: Config = files.config("bert")?;
        config.check()?;
        let tokenizer = files.tokenizer(config.vocab_size)?;
        let mut truncation = TruncationParams::default();
        truncation.max_length = MAX_TOKENS.min(config.max_position_embeddings);
        let encoding = as_plain_text().with_truncation(truncation);
        let weights = files.weights()?;
        let tensors = VarBuilder::from_backend(Box::new(weights.map()?), DType::F32, Device::Cpu);
        let model = Bert::load(&config, &tensors).map_err(|why| weights.unreadable(why))?;
        Ok(Self { model, tokenizer, encoding })
    }

    /// One vector of length 1 for each text, so the dot product of two is their cosine similarity.
    /// Only the first 256 tokens of a text count.
    pub fn embed(&self, texts: &[impl AsRef<str>]) -> Result<Vec<Vec<f32>>> {
        let starts = texts.iter().map(AsRef::as_ref).map(|text| &text[..text.floor_char_boundary(MAX_BYTES)]);
        let encodings =
            self.tokenizer.encode(Vec::from_iter(starts), &self.encoding).wait().map_err(Error::failed)?;

        // A batch holds texts of one length, so there is no padding to compute or to mask.
        let mut order: Vec<usize> = (0..texts.len()).collect();
        order.sort_by_key(|&text| encodings[text].len());
        let batches: Vec<Vec<&[u32]>> = order
            .chunk_by(|&one, &other| encodings[one].len() == encodings[other].len())
            .flat_map(|alike| alike.chunks(TOKENS_PER_BATCH / encodings[alike[0]].len().max(1)))
            .map(|batch| batch.iter().map(|&text| encodings[text].ids()).collect())
            .collect();
        let embedded: candle_core::Result<Vec<_>> =
            batches.par_iter().map(|batch| self.model.embed(batch)).collect();

        let mut vectors = vec![Vec::new(); texts.len()];
        for (text, vector) in order.into_iter().zip(embedded.map_err(Error::failed)?.into_iter().flatten()) {
            vectors[text] = vector;
        }
        Ok(vectors)
    }
}
