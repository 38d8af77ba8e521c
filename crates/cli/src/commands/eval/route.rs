use std::path::PathBuf;

use callboard_core::Problem;
use callboard_core::text::count;
use callboard_engine::{Engine, Scoring};
use callboard_routing::{Case, Evaluation};
use clap::Args;

use crate::commands::Ended;
use crate::commands::route::ScoringFlags;
use crate::json_lines::JsonLines;
use crate::render::{percent, table};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Route {
    /// A folder that holds agents.jsonl and cases.jsonl
    #[arg(value_name = "DIR")]
    suite: PathBuf,
    #[command(flatten)]
    scoring: ScoringFlags,
}

impl Route {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let (scoring, path) = (self.scoring.over(Scoring::default())?, self.suite.join("cases.jsonl"));
        let cases: Vec<Case> = JsonLines::open(&path)?.values().collect::<Result<_, _>>()?;
        if cases.is_empty() {
            return Err(Problem::new(format!("{} has no cases", path.display())).into());
        }
        let (evaluation, warning) =
            engine.evaluate_routing(&self.suite.join("agents.jsonl"), &cases, &scoring).await?;
        warning.inspect(|warning| terminal.warn(&warning.with_hint()));
        terminal.finish(&evaluation, || summary(&evaluation))
    }
}

fn summary(found: &Evaluation) -> String {
    let figures = [
        ("top-1", found.top1, "a right agent came first"),
        ("top-3", found.top3, "a right agent was in the first three"),
        ("ECE", found.ece, "the gap between confidence and accuracy"),
        ("AUROC", found.auroc, "how well fit tells in scope from out of scope"),
        ("kept", found.kept, "in scope, and routed"),
        ("refused", found.refused, "out of scope, and not routed"),
    ];
    let rows = figures.map(|(name, share, meaning)| vec![name.into(), percent(share), meaning.into()]);
    let time = found.median_ms.map(|ms| vec!["time".into(), format!("{ms:.2} ms"), "the median task".into()]);
    format!(
        "{} on {}: {} in scope, {} out of scope\n\n{}",
        found.scorer,
        count(found.agents, "agent"),
        count(found.in_scope, "task"),
        found.out_of_scope,
        table(&["FIGURE", ">VALUE", "MEANING"], rows.into_iter().chain(time)),
    )
}
