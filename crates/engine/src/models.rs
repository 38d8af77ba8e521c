//! Getting the sentence encoder: where its files are kept, and what happens when they cannot be had.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use callboard_board::{Clock, on_own_thread};
use callboard_core::Problem;
use callboard_core::log::OrLog;
use callboard_routing::{Encoder, Hub, Model, ModelFiles, Progress, Reranker};
use callboard_runners::workspace::files;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::project::Project;

/// How long the default model is not asked for again after its download failed.
const RETRY_AFTER: SignedDuration = SignedDuration::from_mins(5);
/// Embedding this many texts takes a second or more.
const MANY_TEXTS: usize = 200;

/// Slow work that comes before routing, the first time only.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Warmup<'a> {
    Downloading {
        model: &'a Model,
        progress: Progress<'a>,
    },
    /// The download has ended, whether it worked, failed or was cancelled.
    DownloadEnded,
    Embedding {
        texts: usize,
    },
}

type Listener = Arc<dyn Fn(Warmup) + Send + Sync>;

type Loaded = (Option<Model>, Option<Encoder>);

/// The local models for routing and for the usher, which are loaded when first needed.
pub(crate) struct Models {
    project: Arc<Project>,
    clock: Clock,
    /// By the model that was named. Only the default one can be noted as missing.
    pub encoders: Arc<Mutex<Vec<Loaded>>>,
    pub listener: Listener,
}

#[derive(Deserialize, Serialize)]
struct FailedDownload {
    endpoint: String,
    at: Timestamp,
    cause: String,
}

/// Tells of the download's end even when its future is dropped.
struct Download<'a>(&'a Listener);

impl Drop for Download<'_> {
    fn drop(&mut self) {
        (self.0)(Warmup::DownloadEnded);
    }
}

impl Models {
    pub fn new(project: Arc<Project>, clock: Clock) -> Self {
        Self { project, clock, encoders: Arc::default(), listener: Arc::new(|_| {}) }
    }

    /// A model as the config names it.
    pub(crate) fn model(&self, text: &str) -> Result<Model, Problem> {
        match self.project.expand(text.as_ref()) {
            folder if text.starts_with('~') => Model::parse(&folder.to_string_lossy(), &self.project.root),
            _ => Model::parse(text, &self.project.root),
        }
    }

    pub(crate) async fn load_reranker(&self, model: &Model) -> Result<Reranker, Problem> {
        let files = self.fetch(&self.hub(), model).await?;
        on_own_thread(move || Reranker::load(&files)).await
    }

    /// The encoder of the `named` model, or else the default one. Only the default may be missing, and the
    /// first caller to find it so is told why.
    pub(crate) async fn encoder(
        &self,
        named: Option<&Model>,
    ) -> Result<(Option<Encoder>, Option<Problem>), Problem> {
        let mut loaded = self.encoders.lock().await;
        if let Some((_, encoder)) = loaded.iter().find(|(model, _)| model.as_ref() == named) {
            return Ok((encoder.clone(), None));
        }
        let (encoder, lack) = match self.load_encoder(named).await {
            Ok(encoder) => (Some(encoder), None),
            Err(problem) if named.is_some() => return Err(problem),
            Err(problem) => (None, Some(problem)),
        };
        loaded.push((named.cloned(), encoder.clone()));
        Ok((encoder, lack))
    }

    async fn load_encoder(&self, named: Option<&Model>) -> Result<Encoder, Problem> {
        let files = match named {
            Some(model) => self.fetch(&self.hub(), model).await?,
            None => self.fetch_default().await?,
        };
        let listener = self.listener.clone();
        let encoder = on_own_thread(move || Encoder::load(&files)).await?;
        Ok(encoder.with_cache(self.own_cache().join("embeddings")).on_uncached(move |texts| {
            if texts >= MANY_TEXTS {
                listener(Warmup::Embedding { texts });
            }
        }))
    }

    /// Without a network, only one command in a while waits to find that out.
    async fn fetch_default(&self) -> Result<ModelFiles, Problem> {
        let (hub, model) = (self.hub(), Model::default());
        if hub.offline || hub.find(&model).is_some() {
            return self.fetch(&hub, &model).await;
        }
        let note = self.own_cache().join("failed-download.json");
        let last = std::fs::read(&note).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        if let Some(FailedDownload { endpoint, at, cause }) = last
            && endpoint == hub.endpoint
            && (self.clock)().duration_since(at).abs() < RETRY_AFTER
        {
            let hint = format!(
                "it is tried again in a few minutes, or at once with `callboard route --model {model}`"
            );
            return Err(Problem::new(cause).hint(hint));
        }
        self.fetch(&hub, &model).await.inspect_err(|problem| {
            let failed = FailedDownload {
                endpoint: hub.endpoint.clone(),
                at: (self.clock)(),
                cause: problem.message.clone(),
            };
            // If it cannot be noted, the next command waits again, and that is all.
            files::replace(&note, &serde_json::to_vec(&failed).expect("it is plain data"))
                .or_log("note a failed download");
        })
    }

    pub(crate) async fn fetch(&self, hub: &Hub, model: &Model) -> Result<ModelFiles, Problem> {
        if let Some(files) = hub.find(model) {
            return Ok(files);
        }
        let Download(listener) = &Download(&self.listener);
        hub.fetch(model, |progress| listener(Warmup::Downloading { model, progress })).await
    }

    /// The variables mean what they mean to Hugging Face's own clients.
    pub(crate) fn hub(&self) -> Hub {
        let env = &self.project.env;
        let path = |name| env.get(name).map(|path| self.project.expand(path.as_ref()));
        let home = path("HF_HOME").unwrap_or_else(|| self.user_cache().join("huggingface"));
        let usual = Hub::new(path("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub")));
        let is_true =
            |value: &str| ["1", "on", "yes", "true"].iter().any(|word| word.eq_ignore_ascii_case(value));
        let seconds = env.get("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse().ok());
        Hub {
            endpoint: env.get("HF_ENDPOINT").map_or(usual.endpoint, str::to_owned),
            offline: env.get("HF_HUB_OFFLINE").is_some_and(is_true),
            token: env.get("HF_TOKEN").map(str::to_owned),
            timeout: seconds.map_or(usual.timeout, Duration::from_secs),
            cache: usual.cache,
        }
    }

    fn user_cache(&self) -> PathBuf {
        self.project.env.folder("XDG_CACHE_HOME", ".cache").unwrap_or_else(|| self.project.work.clone())
    }

    fn own_cache(&self) -> PathBuf {
        self.user_cache().join("callboard").join("routing")
    }
}
