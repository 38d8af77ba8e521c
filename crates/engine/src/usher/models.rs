//! The local models that the usher searches with, for its work and for measuring it.

use std::time::Instant;

use callboard_core::Problem;
use callboard_routing::recall::{self, Evaluation, LabelledTopic, Models, Trace};
use callboard_routing::{Model, Reranker};

use crate::encoder::on_own_thread;
use crate::{Engine, Error, Scoring};

impl Engine {
    /// Routing's encoder, and the config's reranker.
    pub(super) async fn usher_models(&self) -> Result<Models, Error> {
        let config = &self.project.config;
        let encoder = self.router_options(&self.scoring()?).await?.0.encoder;
        let Some(name) = &config.usher.reranker else { return Ok(Models { encoder, reranker: None }) };
        let load = async || {
            let model =
                self.model(name).map_err(|problem| problem.at(config.locate(&["usher", "reranker"])))?;
            self.load_reranker(&model).await
        };
        Ok(Models { encoder, reranker: Some(self.usher.reranker.get_or_try_init(load).await?.clone()) })
    }

    pub(crate) async fn load_reranker(&self, model: &Model) -> Result<Reranker, Problem> {
        let files = self.fetch(&self.hub(), model).await?;
        on_own_thread(move || Reranker::load(&files)).await
    }

    /// Measures the usher's search, with nothing from the project's config or history. It may give a warning.
    #[doc(hidden)]
    pub async fn evaluate_recall(
        &self,
        topics: Vec<LabelledTopic>,
        scoring: &Scoring,
        reranker: Option<&Model>,
    ) -> Result<(Evaluation, Vec<Trace>, Option<Problem>), Error> {
        let (options, warning) = self.router_options(scoring).await?;
        let mut models = Models { encoder: options.encoder, reranker: None };
        if let Some(model) = reranker {
            models.reranker = Some(self.load_reranker(model).await?);
        }
        let start = Instant::now();
        let (evaluation, trace) =
            on_own_thread(move || recall::evaluate(&topics, &models, || start.elapsed())).await?;
        Ok((evaluation, trace, warning))
    }
}
