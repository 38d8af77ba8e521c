//! How the usher is set up, and whether its reranker can be used.

use callboard_core::Problem;

use super::{Doctor, Finding, Health};

impl Doctor<'_> {
    pub(super) async fn examine_usher(&self) -> Vec<Finding> {
        let settings = &self.project.config.usher;
        if !settings.enabled {
            return vec![Finding::new("usher", Health::Note, "turned off in the config")];
        }
        let runners = [("judges", &settings.judge), ("extracts notes", &settings.extract)].into_iter();
        let runners = runners.filter_map(|(job, runner)| Some(format!("; `{}` {job}", runner.as_ref()?)));
        let mut findings =
            vec![Finding::new("usher", Health::Ok, format!("on{}", runners.collect::<String>()))];
        if let Some(name) = &settings.reranker {
            // Tasks run all the same, without signals.
            let unusable = |problem| Finding::of("reranker", Health::Warning, problem);
            findings.push(self.examine_reranker(name).await.unwrap_or_else(unusable));
        }
        findings
    }

    /// It downloads nothing.
    async fn examine_reranker(&self, name: &str) -> Result<Finding, Problem> {
        let model = self.models.model(name)?;
        if self.models.hub().find(&model).is_none() && !self.project.expand(name.as_ref()).is_dir() {
            let message = format!("{name} is not on this machine, and is downloaded when it is first needed");
            return Ok(Finding::new("reranker", Health::Note, message));
        }
        self.models.load_reranker(&model).await?;
        Ok(Finding::new("reranker", Health::Ok, name))
    }
}
