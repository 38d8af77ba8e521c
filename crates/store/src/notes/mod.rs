//! Notes, and the usher's queue and signals.

mod queue;
mod signals;
mod topic;

use callboard_core::notes::{Evidence, Note, NoteFilter, RatedNote, Tier, Topic};
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use self::topic::LockedTopic;
use crate::db::{Value, args};
use crate::{Error, Store};

const USUAL_LIMIT: u32 = 100;

/// How far a reader has got with a topic's notes. The default is for a reader that has seen none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bookmark {
    version: i64,
    resets: i64,
}

#[derive(Debug)]
pub struct NoteChanges {
    pub notes: Vec<Note>,
    /// They are all of the topic's notes. Otherwise they are those that are new or have changed.
    pub complete: bool,
    pub bookmark: Bookmark,
}

impl Store {
    /// Stores a note with its first evidence. If its topic has a note that says the same, that note gets the evidence.
    pub async fn add_note(&self, note: Note, evidence: Evidence) -> Result<Note, Error> {
        let add = move |tx| async move {
            let mut topic = LockedTopic::open(&tx, &note.topic).await?;
            let note = topic.add(note, evidence).await?;
            topic.save().map(|_| note)
        };
        self.db.write(add).await
    }

    pub async fn add_evidence(&self, note: &Note, evidence: Evidence) -> Result<Note, Error> {
        let (topic, id) = (note.topic.clone(), note.id.clone());
        let add = move |tx| async move {
            let mut topic = LockedTopic::open(&tx, &topic).await?;
            let note = topic.add_evidence(&id, evidence).await?;
            topic.save()?;
            note.ok_or_else(|| Error::NoSuchNote(id.to_string()))
        };
        self.db.write(add).await
    }

    /// Removes a note, with its evidence and signals.
    pub async fn forget_note(&self, note: &Note) -> Result<(), Error> {
        let (topic, id) = (note.topic.clone(), note.id.clone());
        let forget = move |tx| async move {
            let mut topic = LockedTopic::open(&tx, &topic).await?;
            topic.forget(&id);
            topic.save().map(drop)
        };
        self.db.write(forget).await
    }

    /// The note whose id is or starts with `id`.
    pub async fn note(&self, id: &str) -> Result<Note, Error> {
        self.by_id("notes", id).await?.ok_or_else(|| Error::NoSuchNote(id.to_owned()))
    }

    /// Newest first.
    pub async fn notes(&self, filter: &NoteFilter, now: Timestamp) -> Result<Vec<RatedNote>, Error> {
        let limit = filter.limit.unwrap_or(USUAL_LIMIT);
        // SQL can tell only whether a note has faded. The other two tiers are told apart below, so all of those are read.
        let (after, until, most) = match filter.tier {
            None => (i64::MIN, i64::MAX, limit),
            Some(Tier::Faded) => (i64::MIN, now.as_microsecond() - 1, limit),
            Some(_) => (now.as_microsecond(), i64::MAX, u32::MAX),
        };
        let (of_topic, mut args) = of_topic("topic", filter.topic.as_ref());
        args.extend(args![after, until, most]);
        let select = format!(
            "SELECT body FROM notes WHERE {of_topic} AND live_until BETWEEN $2 AND $3 ORDER BY seq DESC LIMIT $4"
        );
        let rated = self.db.bodies::<Note>(select, args).await?.into_iter().map(|note| note.rated(now));
        Ok(rated
            .filter(|note| filter.tier.is_none_or(|tier| tier == note.tier))
            .take(limit as usize)
            .collect())
    }

    /// The notes that are not faded, those that will last longest first.
    pub async fn live_notes(&self, topic: &Topic, now: Timestamp, limit: u32) -> Result<Vec<Note>, Error> {
        let select = "SELECT body FROM notes WHERE topic = $1 AND live_until >= $2
                      ORDER BY live_until DESC, seq DESC LIMIT $3";
        self.db.bodies(select, args![topic.as_str(), now, limit]).await
    }

    /// What has become of a topic's notes since `bookmark`, oldest first.
    pub async fn note_changes(&self, topic: &Topic, since: Bookmark) -> Result<NoteChanges, Error> {
        let row =
            self.db.row("SELECT version, resets FROM topics WHERE name = $1", args![topic.as_str()]).await?;
        let bookmark = match row {
            Some(row) => Bookmark { version: row.get("version")?, resets: row.get("resets")? },
            None => Bookmark::default(),
        };
        let complete = bookmark.resets != since.resets;
        let mut notes = Vec::new();
        if bookmark != since {
            let select = "SELECT body FROM notes WHERE topic = $1 AND version > $2 ORDER BY seq";
            notes = self
                .db
                .bodies(select, args![topic.as_str(), if complete { 0 } else { since.version }])
                .await?;
        }
        Ok(NoteChanges { notes, complete, bookmark })
    }

    /// Whether anything has ever been stored for `topic`.
    pub async fn has_topic(&self, topic: &Topic) -> Result<bool, Error> {
        Ok(self.db.row("SELECT name FROM topics WHERE name = $1", args![topic.as_str()]).await?.is_some())
    }

    async fn by_id<T: DeserializeOwned>(&self, table: &str, start: &str) -> Result<Option<T>, Error> {
        let start = start.to_lowercase();
        match self.db.by_prefix(table, "body", &start).await?.as_slice() {
            [] => Ok(None),
            [row] => row.json("body").map(Some),
            _ => Err(Error::AmbiguousId(start)),
        }
    }
}

/// A condition on `$1` that holds for one topic or for all, and that argument. No topic's name is empty.
fn of_topic(column: &str, topic: Option<&Topic>) -> (String, Vec<Value>) {
    (
        format!("{column} {} $1", if topic.is_some() { "=" } else { "<>" }),
        args![topic.map_or("", Topic::as_str)],
    )
}
