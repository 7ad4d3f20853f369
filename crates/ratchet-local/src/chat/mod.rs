//! A conversation in, a reply out.

mod chatml;
mod sampler;
mod transcript;

use std::sync::{Mutex, PoisonError};

use crate::files::Files;
use crate::llama::{Cache, Config, Llama};
use crate::{Download, Error, Result, Source};
use chatml::ChatMl;
use sampler::Sampler;
use transcript::Transcript;

/// Prompt tokens read between two chances to cancel. Their activations fit a core's cache.
const PROMPT_STEP: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    System,
    User,
    Assistant,
}

/// One message. Its text is always read as plain text, even if it spells a control token.
#[derive(Debug, Clone, Copy)]
pub struct Turn<'a> {
    pub role: Role,
    pub text: &'a str,
}

#[derive(Debug, Clone)]
pub struct Options {
    pub max_tokens: usize,
    /// Zero always takes the likeliest token.
    pub temperature: f32,
    /// The same seed, prompt and temperature give the same reply.
    pub seed: u64,
    /// The reply ends before the first of these that the model writes.
    pub stop: Vec<String>,
    /// Words that the reply is made to begin with, such as an opening code fence.
    /// They are part of the reply's text, and are not searched for stop strings.
    pub reply_start: String,
}

impl Default for Options {
    fn default() -> Self {
        Self { max_tokens: 512, temperature: 0.0, seed: 0, stop: Vec::new(), reply_start: String::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    pub text: String,
    pub ending: Ending,
    /// The whole prompt, including `cached_tokens`.
    pub prompt_tokens: usize,
    /// The start of the prompt that the previous call had already computed.
    pub cached_tokens: usize,
    pub reply_tokens: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The model ended its turn, or wrote a stop string.
    Finished,
    /// The reply reached `max_tokens` or the end of the context.
    CutShort,
}

/// A Llama-architecture model that speaks ChatML. Threads may share it: their calls take turns,
/// as each uses every core.
pub struct Chat {
    model: Llama,
    format: ChatMl,
    cache: Mutex<Cache>,
}

impl Chat {
    pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

    /// Loads the model. `keep_going` hears of downloads, and cancels by returning `false`.
    pub fn load(source: &Source, mut keep_going: impl FnMut(Download) -> bool) -> Result<Self> {
        let mut files = Files { source, keep_going: &mut keep_going };
        let config: Config = files.config("llama")?;
        config.check()?;
        let format = ChatMl::new(files.tokenizer(config.vocab_size)?, config.bos_token_id)?;
        let model = Llama::load(config, &files.weights()?)?;
        Ok(Self { cache: Mutex::new(model.empty_cache()), model, format })
    }

    /// The most tokens that a prompt and its reply can have together.
    pub fn context_tokens(&self) -> usize {
        self.model.context_tokens()
    }

    /// Writes the assistant's next turn.
    ///
    /// `keep_going` is called before each step with the reply's new text, which is empty while the
    /// prompt is read; the pieces add up to the reply. Returning `false` gives [`Error::Cancelled`].
    ///
    /// Whatever the prompt's start shares with the previous call is not computed again, so put what
    /// varies last. That never changes the reply.
    pub fn generate(
        &self,
        turns: &[Turn],
        options: &Options,
        mut keep_going: impl FnMut(&str) -> bool,
    ) -> Result<Reply> {
        let mut report = |text: &str| if keep_going(text) { Ok(()) } else { Err(Error::Cancelled) };
        let prompt = self.format.prompt(turns, &options.reply_start, self.context_tokens())?;
        let max_tokens = options.max_tokens.min(self.context_tokens() - prompt.len());

        // The cache lists a token only once it is complete, so a panic elsewhere leaves it usable.
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        // The last token is always read again, for the state that predicts its successor.
        let cached_tokens = cache.keep_shared_start(&prompt[..prompt.len() - 1]);
        let mut state = Vec::new();
        for tokens in prompt[cached_tokens..].chunks(PROMPT_STEP) {
            report("")?;
            state = self.model.read(tokens, &mut cache);
        }

        let mut sampler = Sampler::new(options.temperature, options.seed);
        let mut decoder = self.format.tokenizer().decode_stream(Vec::new(), Default::default());
        let mut transcript = Transcript::new(&options.reply_start, &options.stop);
        let mut reply_tokens = 0;
        let mut ending = Ending::CutShort;
        while reply_tokens < max_tokens {
            let token = sampler.pick(&self.model.logits(&state));
            reply_tokens += 1;
            let piece = decoder.step(&[token]).map_err(Error::failed)?.unwrap_or_default();
            if self.format.ends_turn(token) || transcript.push(&piece).is_break() {
                ending = Ending::Finished;
                break;
            }
            report(transcript.take_settled())?;
            if reply_tokens < max_tokens {
                state = self.model.read(&[token], &mut cache);
            }
        }
        report(transcript.take_rest())?;
        Ok(Reply {
            text: transcript.into_text(),
            ending,
            prompt_tokens: prompt.len(),
            cached_tokens,
            reply_tokens,
        })
    }
}
