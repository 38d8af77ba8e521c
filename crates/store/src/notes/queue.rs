//! The turns that wait for the usher. They are stored, so a process can end before the usher has read them.

use callboard_core::Usage;
use callboard_core::attempt::Receipt;
use callboard_core::notes::{Author, Credit, Evidence, Findings, Queued, Sign, Skip, Topic, TurnId};
use jiff::Timestamp;
use serde_json::to_string;

use super::LockedTopic;
use crate::db::{Tx, args};
use crate::terms::day;
use crate::{Error, Store};

const MAX_WAITING: u64 = 1000;
const COUNT_WAITING: &str = "SELECT COUNT(*) AS waiting FROM turns";

impl Store {
    /// Queues a turn, or gives the reason why it is skipped. If the caller gives a reason, the turn is only counted.
    pub async fn queue_turn(&self, queued: Queued, skip: Option<Skip>) -> Result<Option<Skip>, Error> {
        let queue = move |tx: Tx| async move {
            let mut topic = LockedTopic::open(&tx, &queued.turn.topic).await?;
            let waiting =
                tx.row(COUNT_WAITING, args![]).await?.map_or(Ok(0), |row| row.get::<u64>("waiting"))?;
            let skip = skip.or((waiting >= MAX_WAITING).then_some(Skip::QueueFull));
            let skip = topic.book.admit(queued.turn.by, skip, queued.at);
            if skip.is_none() {
                tx.run(
                    "INSERT INTO turns (id, body) VALUES ($1, $2)",
                    args![queued.id.as_str(), to_string(&queued)?],
                );
            }
            topic.save().map(|_| skip)
        };
        self.db.write(queue).await
    }

    /// The oldest turn that is not taken. It stays in the queue until it is settled.
    pub async fn next_turn(&self, now: Timestamp) -> Result<Option<Queued>, Error> {
        let select = "SELECT body FROM turns WHERE taken_until <= $1 ORDER BY seq LIMIT 1";
        Ok(self.db.bodies(select, args![now]).await?.pop())
    }

    pub async fn turns_waiting(&self) -> Result<u64, Error> {
        self.db.row(COUNT_WAITING, args![]).await?.map_or(Ok(0), |row| row.get("waiting"))
    }

    pub async fn is_waiting(&self, turn: &TurnId) -> Result<bool, Error> {
        Ok(self.db.row("SELECT id FROM turns WHERE id = $1", args![turn.as_str()]).await?.is_some())
    }

    /// Reserves a turn until `until`, so that no other process pays a runner for it. `false`: another has reserved it.
    pub async fn take_turn(&self, turn: &TurnId, now: Timestamp, until: Timestamp) -> Result<bool, Error> {
        let take = "UPDATE turns SET taken_until = $3 WHERE id = $1 AND taken_until <= $2 RETURNING id";
        Ok(!self.db.run(take, args![turn.as_str(), now, until]).await?.is_empty())
    }

    pub async fn release_turn(&self, turn: &TurnId) -> Result<(), Error> {
        self.db.run("UPDATE turns SET taken_until = 0 WHERE id = $1", args![turn.as_str()]).await.map(drop)
    }

    /// Takes a turn off the queue and stores what was found in it. Two processes may search for the same turn, and only
    /// the one that removes it from the queue stores its findings.
    pub async fn settle_turn(&self, queued: Queued, findings: Findings) -> Result<(), Error> {
        let settle = move |tx: Tx| async move {
            let mut topic = LockedTopic::open(&tx, &queued.turn.topic).await?;
            let delete = "DELETE FROM turns WHERE id = $1 RETURNING id";
            if tx.row(delete, args![queued.id.as_str()]).await?.is_some() {
                apply(&mut topic, &queued, findings).await?;
            }
            topic.save().map(drop)
        };
        self.db.write(settle).await
    }

    pub async fn add_usher_receipt(
        &self,
        topic: &Topic,
        receipt: Receipt,
        now: Timestamp,
    ) -> Result<(), Error> {
        let topic = topic.clone();
        let add = move |tx: Tx| async move {
            let mut locked = LockedTopic::open(&tx, &topic).await?;
            let counts = &mut locked.book.counts;
            (counts.calls, counts.usage) = (counts.calls + 1, counts.usage + receipt.usage);
            let insert = "INSERT INTO usher_receipts (topic, day, body) VALUES ($1, $2, $3)";
            tx.run(insert, args![topic.as_str(), day(now), to_string(&receipt)?]);
            locked.save().map(drop)
        };
        self.db.write(add).await
    }

    /// How many calls the usher has made since midnight in UTC, and what they consumed.
    pub async fn usher_spending(&self, now: Timestamp) -> Result<(usize, Usage), Error> {
        let select = "SELECT body FROM usher_receipts WHERE day = $1";
        let receipts: Vec<Receipt> = self.db.bodies(select, args![day(now)]).await?;
        Ok((receipts.len(), receipts.iter().map(|receipt| receipt.usage).sum()))
    }
}

async fn apply(topic: &mut LockedTopic, queued: &Queued, findings: Findings) -> Result<(), Error> {
    let Findings { recalled, used, referred, extracted, skipped, failure } = findings;
    let (by, at) = (queued.turn.by, queued.at);
    let evidence = |sign| Evidence::new(sign, &queued.member, at);
    for signal in &used {
        let credit = if by == Author::User { Credit::Correction } else { Credit::Reply };
        topic.act(signal, credit, by, evidence).await?;
    }
    for note in &referred {
        topic.add_evidence(note, evidence(Sign::Referred(by))).await?;
    }
    // The note may have been forgotten or contradicted during the search.
    if let Some((id, reason)) = recalled
        && let Some(note) = topic.note(&id).await?.filter(|note| !note.is_contradicted())
    {
        // A turn fires at most one signal, so the signal can share the turn's id.
        topic.book.fire(queued.id.as_str().into(), &note, reason, queued);
    }
    for (id, new) in extracted {
        let stated = evidence(Sign::Stated(new.by));
        topic.add(new.into_note(id, None, at), stated).await?;
    }
    skipped.into_iter().for_each(|why| topic.book.counts.skip(why));
    failure.into_iter().for_each(|cause| topic.book.counts.fail(&cause, at));
    Ok(())
}
