use std::path::PathBuf;

use callboard_core::Problem;
use callboard_core::text::count;
use callboard_engine::{Engine, Scoring};
use callboard_routing::Model;
use callboard_routing::recall::{Evaluation, LabelledTopic};
use clap::Args;

use super::write_trace;
use crate::commands::Ended;
use crate::commands::route::ScoringFlags;
use crate::json_lines::JsonLines;
use crate::render::{percent, table};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Recall {
    /// A topic on each line, with its notes and turns
    file: PathBuf,
    /// Write each turn's signals to this file
    #[arg(long, value_name = "OUT")]
    trace: Option<PathBuf>,
    /// Judge the shortlist with this cross-encoder: a Hugging Face repository, or a folder
    #[arg(long, value_name = "REPO_OR_DIR")]
    reranker: Option<String>,
    #[command(flatten)]
    scoring: ScoringFlags,
}

impl Recall {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let topics: Vec<LabelledTopic> = JsonLines::open(&self.file)?.values().collect::<Result<_, _>>()?;
        if topics.is_empty() {
            return Err(Problem::new(format!("{} has no topics", self.file.display())).into());
        }
        let scoring = self.scoring.over(Scoring::default())?;
        let reranker = self.reranker.map(|name| Model::parse(&name, ".".as_ref())).transpose()?;
        let (evaluation, trace, warning) =
            engine.evaluate_recall(topics, &scoring, reranker.as_ref()).await?;
        warning.inspect(|warning| terminal.warn(&warning.with_hint()));
        self.trace.map_or(Ok(()), |path| write_trace(&path, &self.file, &trace))?;
        terminal.finish(&evaluation, || summary(&evaluation))
    }
}

fn summary(found: &Evaluation) -> String {
    let figures = [
        ("served", found.served, "deserving turns that got a right signal"),
        ("precision", found.precision, "signals that were right"),
        ("false alarms", found.false_alarms, "other turns that got a signal"),
        ("shortlisted", found.shortlisted, "deserving turns with a right note on the shortlist"),
    ];
    let rows = figures.map(|(name, share, meaning)| vec![name.into(), percent(share), meaning.into()]);
    let time = found.median_ms.map(|ms| vec!["time".into(), format!("{ms:.2} ms"), "the median turn".into()]);
    format!(
        "By {}{}, in {} with {}: {}, of which {} deserve a signal\n\n{}",
        if found.encoder { "words and meaning" } else { "words" },
        if found.reranker { ", reranked" } else { "" },
        count(found.topics, "topic"),
        count(found.notes, "note"),
        count(found.turns, "turn"),
        found.deserving,
        table(&["FIGURE", ">VALUE", "MEANING"], rows.into_iter().chain(time)),
    )
}
