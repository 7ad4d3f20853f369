//! The files that make up a model, wherever they come from.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use candle_core::safetensors::MmapedSafetensors;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokenizers::{EncodeOptions, Tokenizer};

use crate::hub::is_plain_name;
use crate::{Download, Error, Hub, Result};

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";
const SHARD_INDEX: &str = "model.safetensors.index.json";
const MAX_JSON_MIB: u64 = 64;

/// Where a model's files are.
#[derive(Clone)]
pub enum Source {
    /// `name` is `OWNER/NAME`. The network is used only for files that are not cached yet.
    Hub { name: String, hub: Hub },
    /// A folder with `config.json`, `tokenizer.json` and safetensors weights.
    Folder(PathBuf),
}

impl Source {
    /// Whether the weights are here already, so that loading needs no long download.
    pub fn is_downloaded(&self) -> bool {
        self.present(WEIGHTS).is_some() || self.present(SHARD_INDEX).is_some()
    }

    fn present(&self, file: &str) -> Option<PathBuf> {
        match self {
            Self::Hub { name, hub } => hub.cached(name, file),
            Self::Folder(folder) => Some(folder.join(file)).filter(|path| path.is_file()),
        }
    }

    fn missing(&self, file: &str) -> Error {
        match self {
            Self::Hub { name, .. } => {
                Error::NotFound { model: name.clone(), why: format!("the hub has no {file} for it") }
            }
            Self::Folder(folder) => Error::unreadable(&folder.join(file), "there is no such file"),
        }
    }
}

/// Fetches each file when it is first asked for, so that a model of the wrong kind is refused
/// before its weights are downloaded.
pub(crate) struct Files<'a> {
    pub source: &'a Source,
    pub keep_going: &'a mut dyn FnMut(Download) -> bool,
}

impl Files<'_> {
    /// The settings of a model whose `model_type` must be `architecture`.
    pub fn config<T: DeserializeOwned>(&mut self, architecture: &str) -> Result<T> {
        #[derive(Deserialize)]
        struct Kind {
            model_type: String,
        }
        let path = self.require(CONFIG)?;
        let Kind { model_type } = read_json(&path)?;
        if model_type != architecture {
            return Err(Error::Unsupported(format!("its architecture is {model_type}, not {architecture}")));
        }
        read_json(&path)
    }

    pub fn tokenizer(&mut self, vocabulary_size: usize) -> Result<Tokenizer> {
        let path = self.require(TOKENIZER)?;
        let mut definition: Value = read_json(&path)?;
        // Some tokenizers do not mark their control tokens as special.
        for token in definition.get_mut("added_tokens").and_then(Value::as_array_mut).into_iter().flatten() {
            if token["content"].as_str().is_some_and(|content| content.starts_with("<|")) {
                token["special"] = true.into();
            }
        }
        let tokenizer =
            tokenizers::from_str(&definition.to_string()).map_err(|why| Error::unreadable(&path, why))?;
        if tokenizer.get_vocab(true).any(|(_, id)| id as usize >= vocabulary_size) {
            return Err(Error::unreadable(
                &path,
                format!("it has more tokens than the {vocabulary_size} in {CONFIG}"),
            ));
        }
        Ok(tokenizer)
    }

    pub fn weights(&mut self) -> Result<Weights> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: BTreeMap<String, String>,
        }
        if self.source.present(SHARD_INDEX).is_none()
            && let Some(path) = self.find(WEIGHTS)?
        {
            return Ok(Weights { origin: path.clone(), shards: vec![path] });
        }
        let origin = self.find(SHARD_INDEX)?.ok_or_else(|| self.source.missing(WEIGHTS))?;
        let names: BTreeSet<String> = read_json::<Index>(&origin)?.weight_map.into_values().collect();
        if let Some(name) = names.iter().find(|name| !is_plain_name(name)) {
            return Err(Error::unreadable(&origin, format!("{name} is not a file beside it")));
        }
        Ok(Weights { shards: names.iter().map(|name| self.require(name)).collect::<Result<_>>()?, origin })
    }

    fn find(&mut self, file: &str) -> Result<Option<PathBuf>> {
        match self.source {
            Source::Hub { name, hub } => hub.fetch(name, file, self.keep_going),
            Source::Folder(_) => Ok(self.source.present(file)),
        }
    }

    fn require(&mut self, file: &str) -> Result<PathBuf> {
        self.find(file)?.ok_or_else(|| self.source.missing(file))
    }
}

/// The safetensors files of a model.
pub(crate) struct Weights {
    origin: PathBuf,
    shards: Vec<PathBuf>,
}

impl Weights {
    pub fn map(&self) -> Result<MmapedSafetensors> {
        // SAFETY: the files must not change while mapped. They are mapped only during loading, and
        // the hub's clients replace a cached file by renaming, never by writing into it.
        unsafe { MmapedSafetensors::multi(&self.shards) }.map_err(|why| self.unreadable(why))
    }

    pub fn unreadable(&self, why: impl std::fmt::Display) -> Error {
        Error::unreadable(&self.origin, why)
    }
}

/// Neither pads nor truncates, and reads control tokens in a text as plain text.
pub fn as_plain_text() -> EncodeOptions {
    EncodeOptions::default().with_encode_special_tokens(true).without_padding().without_truncation()
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let limit = MAX_JSON_MIB << 20;
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_string(&mut text))
        .map_err(|why| Error::unreadable(path, why))?;
    if text.len() as u64 > limit {
        return Err(Error::unreadable(path, format!("it is larger than {MAX_JSON_MIB} MiB")));
    }
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|why| Error::unreadable(path, why))
}
