use callboard_core::notes::{Author, Kind, NewNote, NoteFilter, RatedNote, Tier, Topic};
use callboard_engine::{Engine, Error, TASK_VARIABLE};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};

use super::Ended;
use crate::flags::task_text;
use crate::render::notes;
use crate::terminal::Terminal;

#[derive(Debug, Subcommand)]
pub enum Note {
    /// Remember something. Saying it again strengthens the first note
    Add {
        /// What is to be remembered. `-` reads it from stdin
        text: String,
        /// What it is, which sets how soon it fades
        #[arg(long, default_value_t, value_parser = PossibleValuesParser::new(Kind::NAMES).try_map(|name| name.parse::<Kind>()))]
        kind: Kind,
        /// The topic that it belongs to [default: the project's]
        #[arg(long, value_name = "NAME")]
        topic: Option<Topic>,
        #[command(flatten)]
        by: AuthorFlag,
    },
    /// List notes, newest first
    List {
        #[command(flatten)]
        topic: TopicFilter,
        /// Only notes of this tier
        #[arg(long, value_parser = PossibleValuesParser::new(Tier::NAMES).try_map(|name| name.parse::<Tier>()))]
        tier: Option<Tier>,
        /// The most notes to list
        #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=10_000))]
        limit: u32,
    },
    /// Say that a note still holds
    Confirm(NoteAndAuthor),
    /// Say that a note does not hold. It is no longer briefed or signalled
    Contradict(NoteAndAuthor),
    /// Remove a note for good
    Forget {
        /// The note's id, or the start of it
        id: String,
    },
}

#[derive(Debug, Args)]
pub struct NoteAndAuthor {
    /// The note's id, or the start of it
    id: String,
    #[command(flatten)]
    by: AuthorFlag,
}

#[derive(Debug, Args)]
pub struct AuthorFlag {
    /// Whose word it is. Inside an attempt it is always an agent's
    #[arg(long, value_name = "WHO", default_value = "user", value_parser = PossibleValuesParser::new(["user", "agent"])
        .map(|who| if who == "agent" { Author::Agent } else { Author::User }))]
    by: Author,
}

impl AuthorFlag {
    pub fn author(&self) -> Author {
        if is_inside_attempt() { Author::Agent } else { self.by }
    }
}

pub fn is_inside_attempt() -> bool {
    std::env::var_os(TASK_VARIABLE).is_some_and(|task| !task.is_empty())
}

#[derive(Debug, Args)]
pub struct TopicFilter {
    /// Only this topic. `project` is this project's [default: all]
    #[arg(long, value_name = "NAME")]
    topic: Option<Topic>,
}

impl TopicFilter {
    pub async fn resolve(self, engine: &Engine) -> Result<Option<Topic>, Error> {
        if self.topic.is_some() { engine.topic(self.topic).await.map(Some) } else { Ok(None) }
    }
}

impl Note {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let show = |verb: &str, note: RatedNote| terminal.finish(&note, || notes::changed(verb, &note));
        match self {
            Self::Add { text, kind, topic, by } => {
                let (text, board) = (task_text(Some(text), None)?, engine.board().await?);
                let new = NewNote { kind, by: by.author(), ..NewNote::new(engine.topic(topic).await?, text) };
                let note = board.add_note(&new).await?;
                show(if note.note.evidence.len() > 1 { "Already had" } else { "Added" }, note)
            }
            Self::List { topic, tier, limit } => {
                let filter = NoteFilter { topic: topic.resolve(engine).await?, tier, limit: Some(limit) };
                let listed = engine.notes(&filter).await?;
                terminal.finish(&listed, || notes::list(terminal, &listed))
            }
            Self::Confirm(NoteAndAuthor { id, by }) => {
                show("Confirmed", engine.board().await?.confirm_note(&id, by.author()).await?)
            }
            Self::Contradict(NoteAndAuthor { id, by }) => {
                show("Contradicted", engine.board().await?.contradict_note(&id, by.author()).await?)
            }
            Self::Forget { id } => {
                let gone = engine.board().await?.forget_note(&id).await?;
                terminal.finish(&gone, || notes::forgotten(&gone))
            }
        }
    }
}
