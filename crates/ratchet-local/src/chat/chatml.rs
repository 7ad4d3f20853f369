//! Conversations as ChatML tokens.

use tokenizers::Tokenizer;

use crate::files::as_plain_text;
use crate::{Error, Result, Role, Turn};

/// Chat models are tuned with a system turn, and their templates supply one if it is missing.
const DEFAULT_SYSTEM: Turn = Turn { role: Role::System, text: "You are a helpful AI assistant." };
/// Text averages about four. A prompt beyond this is refused without being tokenized.
const MAX_BYTES_PER_TOKEN: usize = 32;

pub struct ChatMl {
    tokenizer: Tokenizer,
    text_start: Option<u32>,
    turn_start: u32,
    turn_end: u32,
    text_end: Option<u32>,
}

impl ChatMl {
    pub fn new(tokenizer: Tokenizer, bos_token: Option<u32>) -> Result<Self> {
        let marker = |name| {
            let missing =
                || Error::Unsupported(format!("it does not speak ChatML, as it has no {name} token"));
            tokenizer.token_to_id(name).ok_or_else(missing)
        };
        let framing = tokenizer.encode("", &as_plain_text()).wait().map_err(Error::failed)?;
        Ok(Self {
            text_start: bos_token.filter(|token| framing[0].ids().first() == Some(token)),
            turn_start: marker("<|im_start|>")?,
            turn_end: marker("<|im_end|>")?,
            text_end: tokenizer.token_to_id("<|endoftext|>"),
            tokenizer,
        })
    }

    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    pub fn ends_turn(&self, token: u32) -> bool {
        token == self.turn_end || token == self.turn_start || Some(token) == self.text_end
    }

    /// The turns, and an open one for the assistant, in fewer than `limit` tokens.
    pub fn prompt(&self, turns: &[Turn], reply_start: &str, limit: usize) -> Result<Vec<u32>> {
        let bytes = turns.iter().map(|turn| turn.text.len()).sum::<usize>() + reply_start.len();
        if bytes / MAX_BYTES_PER_TOKEN + turns.len() >= limit {
            return Err(Error::ContextFull { limit });
        }
        let has_system = turns.first().is_some_and(|turn| turn.role == Role::System);
        let mut tokens = Vec::from_iter(self.text_start);
        for turn in (!has_system).then_some(&DEFAULT_SYSTEM).into_iter().chain(turns) {
            self.open(turn, &mut tokens)?;
            tokens.push(self.turn_end);
            self.write("\n", &mut tokens)?;
        }
        self.open(&Turn { role: Role::Assistant, text: reply_start }, &mut tokens)?;
        if tokens.len() >= limit { Err(Error::ContextFull { limit }) } else { Ok(tokens) }
    }

    fn open(&self, turn: &Turn, tokens: &mut Vec<u32>) -> Result<()> {
        let role = match turn.role {
            Role::System => "system",
            Role::User => "user",
            Role::Assistant => "assistant",
        };
        tokens.push(self.turn_start);
        self.write(&format!("{role}\n{}", turn.text), tokens)
    }

    fn write(&self, text: &str, tokens: &mut Vec<u32>) -> Result<()> {
        let unframed = as_plain_text().with_add_special_tokens(false);
        tokens.extend(self.tokenizer.encode(text, &unframed).wait().map_err(Error::failed)?[0].ids());
        Ok(())
    }
}
