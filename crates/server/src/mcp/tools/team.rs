//! A teammate's thread, shared state and deliverables. Its token says which team, and who is speaking.

use std::sync::Arc;

use callboard_core::Problem;
use callboard_core::team::{Saying, SharedState, StateWrite, Team};
use callboard_core::text::excerpt;
use callboard_engine::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Nothing, Tools};
use crate::mcp::{Call, Effect, Tool};

const PAGE: u32 = 15;
const MESSAGE_BYTES: usize = 4000;

pub(super) static TOOLS: Tools = Tools::new(|| {
    vec![
        Tool::new(
            "read_thread",
            Effect::Reads,
            "Read your team's thread, and see who is on the team.",
            read_thread,
        ),
        Tool::new(
            "write_thread",
            Effect::Adds,
            "Write to your team's thread. @name asks that teammate for a reply, on the team's budget.",
            write_thread,
        ),
        Tool::new(
            "read_state",
            Effect::Reads,
            "Read your team's shared state: one JSON document.",
            read_state,
        ),
        Tool::new(
            "write_state",
            Effect::Ends,
            "Replace your team's shared state. If someone has written it since you read it, you get the current \
             document instead: merge your change into that, and write again.",
            write_state,
        ),
        Tool::new(
            "deliver",
            Effect::Adds,
            "Hand in a deliverable for your team. A path or a commit is recorded after your work ends, if it is \
             found there. This does not end your task or pass its checks.",
            deliver,
        ),
    ]
});

async fn team(call: &Call) -> Result<Team, Error> {
    call.board().await?.team("last").await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Since {
    /// The 15 messages after this number. Default: the latest 15.
    after: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
struct Thread {
    /// The names that can be mentioned.
    names: Vec<String>,
    /// The number of the latest message.
    latest: u32,
    messages: Vec<Message>,
}

#[derive(Serialize, JsonSchema)]
struct Message {
    number: u32,
    author: String,
    /// Cut short if it is long.
    text: String,
}

async fn read_thread(call: Arc<Call>, since: Since) -> Result<Thread, Error> {
    let team = team(&call).await?;
    let messages =
        call.board().await?.thread(&team.id, since.after, PAGE).await?.into_iter().map(|message| Message {
            number: message.number,
            author: message.author,
            text: excerpt(&message.text, MESSAGE_BYTES),
        });
    let names = team.charter.seats.into_iter().map(|seat| seat.name).collect();
    Ok(Thread { names, latest: team.message_count, messages: messages.collect() })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Text {
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Said {
    /// The message's number.
    number: u32,
    /// Who was asked for a reply.
    mentions: Vec<String>,
    /// The deliverables that were recorded at once.
    delivered: Vec<String>,
    /// Why some of what it handed in was not taken.
    refusals: Vec<String>,
}

async fn write_thread(call: Arc<Call>, Text { text }: Text) -> Result<Said, Error> {
    let said = call.board().await?.say(&team(&call).await?.id, &Saying { text, twin: false }).await?;
    Ok(Said {
        number: said.message.number,
        mentions: said.message.mentions,
        delivered: said.deliverables.into_iter().map(|row| row.current.target).collect(),
        refusals: said.refusals,
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Delivery {
    /// One line: a link, a path in your copy, a commit, or a short text.
    target: String,
    /// It corrects one that you handed in before.
    #[serde(default)]
    correction: bool,
}

async fn deliver(call: Arc<Call>, Delivery { target, correction }: Delivery) -> Result<Said, Error> {
    if !target.contains(char::is_alphanumeric) || target.trim().contains(['\n', '\r']) {
        return Err(Problem::new("`target` takes one line: a link, a path, a commit or a short text").into());
    }
    let text = format!("{}[DELIVERABLE] {}", if correction { "Correction:\n" } else { "" }, target.trim());
    let said = write_thread(call, Text { text }).await?;
    match said.refusals.first() {
        Some(refusal) => Err(Error::Refused(Problem::new(refusal))),
        None => Ok(said),
    }
}

#[derive(Serialize, JsonSchema)]
struct State {
    version: u32,
    #[schemars(extend("type" = ["object", "array", "string", "number", "boolean", "null"]))]
    value: Value,
    /// Who wrote this version.
    author: Option<String>,
}

impl From<SharedState> for State {
    fn from(SharedState { version, value, author }: SharedState) -> Self {
        Self { version, value, author }
    }
}

async fn read_state(call: Arc<Call>, _: Nothing) -> Result<State, Error> {
    Ok(team(&call).await?.shared_state()?.clone().into())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Write {
    /// The version that you read.
    version: u32,
    /// The whole new document.
    value: Map<String, Value>,
}

async fn write_state(call: Arc<Call>, Write { version, value }: Write) -> Result<State, Error> {
    let write = StateWrite { version, value: value.into() };
    match call.board().await?.write_shared_state(&team(&call).await?.id, &write).await {
        Err(Error::Conflict(current)) => {
            let hint =
                format!("merge your change into this, and write it as that version: {}", current.value);
            Err(Error::Refused(Error::Conflict(current).problem().hint(hint)))
        }
        written => Ok(written?.into()),
    }
}
