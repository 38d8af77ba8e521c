mod hook;

use callboard_core::Problem;
use callboard_core::notes::{Observed, Signal, SignalFilter, Topic, Turn};
use callboard_engine::Engine;
use clap::Subcommand;
use serde::Serialize;

pub use self::hook::{hook, is_called};
use super::Ended;
use super::note::{AuthorFlag, TopicFilter};
use crate::flags::task_text;
use crate::render::notes;
use crate::terminal::Terminal;

#[derive(Debug, Subcommand)]
pub enum Usher {
    /// Show the usher a turn, or with `--by agent` a reply, and print its signal
    Observe {
        /// What was said. `-` reads it from stdin
        text: Option<String>,
        /// Where it was said [default: the project's]
        #[arg(long, value_name = "NAME")]
        topic: Option<Topic>,
        #[command(flatten)]
        by: AuthorFlag,
    },
    /// Take a turn from Claude Code's UserPromptSubmit hook. It prints nothing, and always succeeds
    Hook {
        /// Where it was said [default: the project that Claude Code is in]
        #[arg(long, value_name = "NAME")]
        topic: Option<Topic>,
    },
    /// List signals, newest first
    Signals {
        #[command(flatten)]
        topic: TopicFilter,
        /// The most signals to list
        #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=10_000))]
        limit: u32,
    },
    /// Say that a signal helped, which reinforces its note
    Useful {
        /// The signal's id, or the start of it
        id: String,
        #[command(flatten)]
        by: AuthorFlag,
    },
    /// Say that a signal did not help
    Dismiss {
        /// The signal's id, or the start of it
        id: String,
    },
    /// Show how often signals were acted on
    Metrics(TopicFilter),
}

#[derive(Serialize)]
struct Observation {
    #[serde(flatten)]
    observed: Observed,
    signals: Vec<Signal>,
}

impl Usher {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let show = |signal: Signal| terminal.finish(&signal, || notes::signal(&signal));
        match self {
            Self::Observe { text, topic, by } => {
                let text = task_text(text, None)?;
                if text.trim().is_empty() {
                    return Err(Problem::new("the turn is empty").hint("give what was said").into());
                }
                let (turn, since) =
                    (Turn { topic: engine.topic(topic).await?, text, by: by.author() }, engine.now());
                let (observed, signals) = engine.observe(&turn).await?;
                if observed.turn.is_some() && signals.is_empty() {
                    let failure = engine.usher_metrics(Some(&turn.topic)).await?.counts.last_failure;
                    failure
                        .filter(|failure| failure.at >= since)
                        .inspect(|failure| terminal.warn(&failure.cause));
                }
                let outcome = Observation { observed, signals };
                terminal.finish(&outcome, || match (outcome.observed.skipped, outcome.signals.first()) {
                    (_, Some(signal)) => notes::signal(signal),
                    (Some(why), None) => format!("No signal: {}.", why.reason()),
                    (None, None) => "No signal.".into(),
                })
            }
            Self::Hook { .. } => unreachable!("`main` runs the hook before anything that could fail"),
            Self::Signals { topic, limit } => {
                let filter =
                    SignalFilter { topic: topic.resolve(engine).await?, turn: None, limit: Some(limit) };
                let signals = engine.signals(&filter).await?;
                terminal.finish(&signals, || notes::signals(terminal, &signals))
            }
            Self::Useful { id, by } => show(engine.board().await?.mark_useful(&id, by.author()).await?),
            Self::Dismiss { id } => show(engine.board().await?.dismiss_signal(&id).await?),
            Self::Metrics(topic) => {
                let metrics = engine.usher_metrics(topic.resolve(engine).await?.as_ref()).await?;
                terminal.finish(&metrics, || notes::metrics(&metrics))
            }
        }
    }
}
