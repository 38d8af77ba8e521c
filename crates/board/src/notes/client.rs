//! Notes and the usher, on a server.

use async_trait::async_trait;
use callboard_core::Error;
use callboard_core::notes::{
    Author, Briefing, BriefingRequest, Metrics, NewNote, NoteFilter, Observed, RatedNote, Signal,
    SignalFilter, Topic, Turn,
};
use callboard_store::Error::{NoSuchNote, NoSuchSignal};
use reqwest::Method;

use super::{Notes, SaidBy, TopicQuery};
use crate::calls::fits_in_url;
use crate::transport::{Call, REPLY_TIMEOUT};
use crate::{Client, MAX_WAIT};

/// The id of a note or a signal as a part of a URL.
fn segment(id: &str, missing: fn(String) -> callboard_store::Error) -> Result<&str, Error> {
    if fits_in_url(id) { Ok(id) } else { Err(missing(id.to_owned()).into()) }
}

fn on_note(id: &str, verb: &str) -> Result<Call, Error> {
    Ok(Call::new(Method::POST, format!("notes/{}/{verb}", segment(id, NoSuchNote)?)))
}

fn on_signal(id: &str, verb: &str) -> Result<Call, Error> {
    Ok(Call::new(Method::POST, format!("usher/signals/{}/{verb}", segment(id, NoSuchSignal)?)))
}

#[async_trait]
impl Notes for Client {
    async fn add_note(&self, note: &NewNote) -> Result<RatedNote, Error> {
        note.validate()?;
        self.transport.fetch(Call::new(Method::POST, "notes").json(note).at_most_once()).await
    }

    async fn notes(&self, filter: &NoteFilter) -> Result<Vec<RatedNote>, Error> {
        self.transport.fetch(Call::new(Method::GET, "notes").query(filter)).await
    }

    async fn confirm_note(&self, id: &str, by: Author) -> Result<RatedNote, Error> {
        self.transport.fetch(on_note(id, "confirm")?.json(&SaidBy { by })).await
    }

    async fn contradict_note(&self, id: &str, by: Author) -> Result<RatedNote, Error> {
        self.transport.fetch(on_note(id, "contradict")?.json(&SaidBy { by }).at_most_once()).await
    }

    async fn forget_note(&self, id: &str) -> Result<RatedNote, Error> {
        let call = Call::new(Method::DELETE, format!("notes/{}", segment(id, NoSuchNote)?));
        self.transport.fetch(call.at_most_once()).await
    }

    async fn briefing(&self, request: &BriefingRequest) -> Result<Briefing, Error> {
        self.transport.fetch(Call::new(Method::POST, "briefings").json(request)).await
    }

    async fn observe(&self, turn: &Turn) -> Result<Observed, Error> {
        self.transport
            .fetch(Call::new(Method::POST, "usher/observe").json(&turn.shortened()).at_most_once())
            .await
    }

    async fn signals(&self, filter: &SignalFilter) -> Result<Vec<Signal>, Error> {
        let call = Call::new(Method::GET, "usher/signals").query(filter);
        self.transport.fetch(call.timeout(REPLY_TIMEOUT + MAX_WAIT)).await
    }

    async fn mark_useful(&self, id: &str, by: Author) -> Result<Signal, Error> {
        self.transport.fetch(on_signal(id, "useful")?.json(&SaidBy { by })).await
    }

    async fn dismiss_signal(&self, id: &str) -> Result<Signal, Error> {
        self.transport.fetch(on_signal(id, "dismiss")?).await
    }

    async fn usher_metrics(&self, topic: Option<&Topic>) -> Result<Metrics, Error> {
        let query = TopicQuery { topic: topic.cloned() };
        self.transport.fetch(Call::new(Method::GET, "usher/metrics").query(&query)).await
    }
}
