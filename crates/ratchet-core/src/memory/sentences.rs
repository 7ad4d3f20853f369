//! Finds examples by meaning, with a small sentence model.

use rusqlite::OptionalExtension;

use super::instincts::IN_USE;
use super::recall::VOTERS;
use super::{Instinct, InstinctId, InstinctKind, Key, rows};
use crate::host::Cancel;
use crate::store::Millis;
use crate::{Project, Result};

/// Texts are embedded this many at a time, so that a stop is prompt.
const BATCH: usize = 64;

/// Loads its model only when it meets a text whose vector is not stored.
pub struct Sentences<'a> {
    project: &'a Project,
    cancel: &'a Cancel,
    encoder: Option<Encoder>,
}

impl<'a> Sentences<'a> {
    /// None when the settings or the build have no sentence model.
    pub fn new(project: &'a Project, cancel: &'a Cancel) -> Option<Self> {
        let available = cfg!(feature = "local") && !project.settings.learn.sentence_model.is_empty();
        available.then_some(Self { project, cancel, encoder: None })
    }

    /// For each input, the scope's nearest examples and their relevance.
    pub fn nearest(&mut self, scope: &str, inputs: &[&str]) -> Result<Vec<Vec<(InstinctId, f32)>>> {
        let examples: Vec<Instinct> =
            self.project.store.read(|db| rows::select(db, IN_USE, (scope, InstinctKind::Example)))?;
        let triggers: Vec<_> = examples.iter().map(|example| example.trigger.as_str()).collect();
        let known = self.vectors(&triggers)?;
        let rank = |input: &Vec<f32>| {
            // Cosines lie close together; squared, they spread about as relevance by words does.
            let relevance = |vector: &Vec<f32>| {
                vector.iter().zip(input).map(|(a, b)| a * b).sum::<f32>().max(0.0).powi(2)
            };
            let mut ranked: Vec<_> =
                examples.iter().map(|example| example.id).zip(known.iter().map(relevance)).collect();
            ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
            ranked.iter().take(VOTERS + 1).copied().collect()
        };
        let mut nearest = Vec::with_capacity(inputs.len());
        for batch in inputs.chunks(BATCH) {
            nearest.extend(self.vectors(batch)?.iter().map(rank));
        }
        Ok(nearest)
    }

    fn vectors(&mut self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let Project { store, settings, .. } = self.project;
        let key = |text: &str| Key::of([&settings.learn.sentence_model, text]);
        let mut stored: Vec<Option<Vec<u8>>> = store.read(|db| {
            let mut find = db.prepare_cached("SELECT vector FROM memory_vectors WHERE key = ?")?;
            texts.iter().map(|text| Ok(find.query_row([key(text)], |row| row.get(0)).optional()?)).collect()
        })?;
        let mut missing: Vec<_> =
            texts.iter().zip(&mut stored).filter(|(_, vector)| vector.is_none()).collect();
        for batch in missing.chunks_mut(BATCH) {
            self.cancel.check()?;
            let encoder = match &self.encoder {
                Some(encoder) => encoder,
                None => self.encoder.insert(load(self.project, self.cancel)?),
            };
            let made = encoder(&batch.iter().map(|(text, _)| **text).collect::<Vec<_>>())?;
            store.write(|tx| {
                for ((text, place), vector) in batch.iter_mut().zip(made) {
                    let bytes = place.insert(vector.into_iter().flat_map(f32::to_le_bytes).collect());
                    tx.execute(
                        "REPLACE INTO memory_vectors VALUES (?, ?, ?)",
                        (key(text), Millis(tx.now), &*bytes),
                    )?;
                }
                Ok(())
            })?;
        }
        let numbers = |bytes: Vec<u8>| bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        Ok(stored.into_iter().flatten().map(numbers).collect())
    }
}

type Encoder = Box<dyn Fn(&[&str]) -> Result<Vec<Vec<f32>>>>;

#[cfg(feature = "local")]
fn load(project: &Project, cancel: &Cancel) -> Result<Encoder> {
    let source = crate::model::weights(project, &project.settings.learn.sentence_model)?;
    let embedder = ratchet_local::Embedder::load(&source, crate::model::watch_download(cancel))?;
    Ok(Box::new(move |texts| Ok(embedder.embed(texts)?)))
}

#[cfg(not(feature = "local"))]
fn load(_: &Project, _: &Cancel) -> Result<Encoder> {
    Err(crate::Error::invalid("this ratchet was built without the embedded models"))
}
