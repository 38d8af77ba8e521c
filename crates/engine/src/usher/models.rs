//! The local models that the usher searches with, for its work and for measuring it.

use std::time::Instant;

use callboard_board::on_own_thread;
use callboard_core::{Error, Problem};
use callboard_routing::Model;
use callboard_routing::recall::{self, Evaluation, LabelledTopic, Models, Trace};

use super::Usher;
use crate::routing::Scoring;

impl Usher<'_> {
    /// Routing's encoder, and the config's reranker.
    pub(super) async fn models(&self) -> Result<Models, Error> {
        let config = &self.project.config;
        let encoder = self.routing.router_options(&self.routing.scoring()?).await?.0.encoder;
        let Some(name) = &config.usher.reranker else { return Ok(Models { encoder, reranker: None }) };
        let load = async || {
            let model = self
                .routing
                .models
                .model(name)
                .map_err(|problem| problem.at(config.locate(&["usher", "reranker"])))?;
            self.routing.models.load_reranker(&model).await
        };
        Ok(Models { encoder, reranker: Some(self.cache.reranker.get_or_try_init(load).await?.clone()) })
    }

    /// Measures the usher's search, with nothing from the project's config or history. It may give a warning.
    pub async fn evaluate_recall(
        &self,
        topics: Vec<LabelledTopic>,
        scoring: &Scoring,
        reranker: Option<&Model>,
    ) -> Result<(Evaluation, Vec<Trace>, Option<Problem>), Error> {
        let (options, warning) = self.routing.router_options(scoring).await?;
        let mut models = Models { encoder: options.encoder, reranker: None };
        if let Some(model) = reranker {
            models.reranker = Some(self.routing.models.load_reranker(model).await?);
        }
        let start = Instant::now();
        let (evaluation, trace) =
            on_own_thread(move || recall::evaluate(&topics, &models, || start.elapsed())).await?;
        Ok((evaluation, trace, warning))
    }
}
