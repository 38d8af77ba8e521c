//! A local sentence encoder. Nothing here knows about agents.

mod cache;
mod download;
mod embedding;
mod hub;
mod model;
mod onnx;
mod reranker;
#[cfg(test)]
pub(crate) mod tests;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use callboard_core::Problem;

use cache::Cache;
pub use embedding::Embedding;
pub(crate) use embedding::Vectors;
pub use hub::{Hub, Progress};
pub use model::{Model, ModelFiles};
pub(crate) use onnx::on_one_core;
pub use reranker::Reranker;

/// Turns texts into embeddings. Clones share the loaded model.
#[derive(Clone)]
pub struct Encoder {
    network: Arc<dyn Network>,
    cache: Option<Cache>,
    on_uncached: Option<Arc<dyn Fn(usize) + Send + Sync>>,
}

trait Network: Send + Sync {
    /// Differs between any two networks that could embed a text differently.
    fn fingerprint(&self) -> &str;
    fn embed(&self, text: &str) -> Result<Embedding, Problem>;
}

impl Encoder {
    pub fn load(files: &ModelFiles) -> Result<Self, Problem> {
        Ok(Self { network: Arc::new(onnx::Onnx::load(files)?), cache: None, on_uncached: None })
    }

    /// Keeps the results of [`Encoder::embed_all`] in `folder`, which models and processes can share.
    #[must_use]
    pub fn with_cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(Cache { folder: folder.into() }), ..self }
    }

    /// Has [`Encoder::embed_all`] tell `listener` how many texts the cache lacks, before it starts on them.
    #[must_use]
    pub fn on_uncached(self, listener: impl Fn(usize) + Send + Sync + 'static) -> Self {
        Self { on_uncached: Some(Arc::new(listener)), ..self }
    }

    /// Embeds a text that is needed once, such as a task. It uses one core and is not cached.
    pub fn embed(&self, text: &str) -> Result<Embedding, Problem> {
        self.network.embed(text)
    }

    /// Embeds texts that will be needed again. Those not yet in the cache are spread over all cores.
    pub fn embed_all(&self, texts: &[&str]) -> Result<Vec<Embedding>, Problem> {
        let model = self.network.fingerprint();
        let mut found: Vec<_> = texts.iter().map(|text| self.cache.as_ref()?.get(model, text)).collect();
        let mut missing: Vec<_> = texts.iter().zip(&mut found).filter(|(_, slot)| slot.is_none()).collect();
        if let Some(listener) = &self.on_uncached {
            listener(missing.len());
        }
        let share = missing.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from));
        let span = tracing::Span::current();
        std::thread::scope(|scope| {
            let workers: Vec<_> = missing
                .chunks_mut(share.max(1))
                .map(|slots| scope.spawn(|| span.in_scope(|| self.fill(slots))))
                .collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("embedding does not panic"))
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    fn fill(&self, slots: &mut [(&&str, &mut Option<Embedding>)]) -> Result<(), Problem> {
        for (text, slot) in slots {
            let embedding = slot.insert(self.embed(text)?);
            if let Some(cache) = &self.cache {
                // A full or read-only disk costs time at the next start, and nothing else.
                if let Err(error) = cache.put(self.network.fingerprint(), text, embedding) {
                    tracing::debug!(%error, "cannot cache an embedding");
                }
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Encoder")
            .field("model", &self.network.fingerprint())
            .field("cache", &self.cache)
            .finish()
    }
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
