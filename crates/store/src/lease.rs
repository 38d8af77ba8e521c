//! What the holder of a lease does. Every write first checks that the lease's epoch is still the task's.

use callboard_core::board::Holder;
use callboard_core::task::Lease;
use callboard_core::{Attempt, Event, MemberId, Outcome, Span, TaskSpec};
use jiff::Timestamp;

use crate::db::{Row, Tx, args};
use crate::entry::Entry;
use crate::{Error, Store, events, replies, terms};

/// The microseconds that are added to the lease of a task that was not posted. Only the machine that ran such a task
/// can save its work, so that machine gets a day to come back.
pub(crate) const GRACE: i64 = 24 * 60 * 60 * 1_000_000;

/// Selects from the task `$1`, if the lease with the epoch `$2` is current.
const CURRENT: &str =
    "SELECT holder, cancel_requested FROM tasks WHERE id = $1 AND epoch = $2 AND expires_at IS NOT NULL";

pub(crate) fn expiry(lease: Span, now: Timestamp) -> i64 {
    now.saturating_add(lease.duration()).unwrap_or(Timestamp::MAX).as_microsecond()
}

fn held(row: Option<Row>, lease: &Lease) -> Result<Row, Error> {
    row.ok_or_else(|| Error::LeaseLost(lease.task.clone()))
}

/// Fails if the attempt `number` belongs to an earlier claim. See [`Entry::sealed`].
pub(crate) fn check_unsealed(number: u32, sealed: u32) -> Result<(), Error> {
    if number > sealed {
        Ok(())
    } else {
        Err(Error::NotYours(format!("attempt {number} is not part of this claim")))
    }
}

impl Store {
    /// Makes the lease last for `span` from now, and says whether the task is to be cancelled.
    pub async fn renew(&self, lease: &Lease, span: Span, now: Timestamp) -> Result<bool, Error> {
        let update = "UPDATE tasks SET expires_at = $3 + CASE WHEN ticket IS NULL THEN $4 ELSE 0 END
                      WHERE id = $1 AND epoch = $2 AND expires_at IS NOT NULL RETURNING cancel_requested";
        let mut renewed =
            self.db.run(update, args![lease.task, lease.epoch, expiry(span, now), GRACE]).await?;
        held(renewed.pop(), lease)?.get("cancel_requested")
    }

    pub async fn cancel_requested(&self, lease: &Lease) -> Result<bool, Error> {
        held(self.db.row(CURRENT, args![lease.task, lease.epoch]).await?, lease)?.get("cancel_requested")
    }

    /// Whose worker holds the lease.
    pub async fn holder(&self, lease: &Lease) -> Result<MemberId, Error> {
        let row = held(self.db.row(CURRENT, args![lease.task, lease.epoch]).await?, lease)?;
        Ok(row.json::<Holder>("holder")?.owner)
    }

    /// Stores an event of the lease's holder, and makes the change that it reports.
    ///
    /// A new spec cannot change what the poster decided, such as the text. An event that is sent twice is stored once,
    /// and the result says whether it was new.
    pub async fn record(&self, lease: &Lease, event: &Event, now: Timestamp) -> Result<bool, Error> {
        if let Event::Step { name, state } = event {
            return self.put_step(lease, name, state, now).await;
        }
        let (lease, event) = (lease.clone(), event.clone());
        self.db
            .write(move |tx| async move { record(&tx, Entry::fence(&tx, &lease).await?, event, now).await })
            .await
    }
}

async fn record(tx: &Tx, mut entry: Entry, mut event: Event, now: Timestamp) -> Result<bool, Error> {
    // Only an event that changes nothing can be a repeat, so only such an event is looked for among the stored ones.
    let changes_nothing = match &mut event {
        Event::Preparing { .. } | Event::Notice { .. } | Event::Warning { .. } => {
            return events::store_once(tx, &entry.task.id, &event, now).await;
        }
        Event::Specified { spec } => {
            let TaskSpec { text, attachments, labels, bounty, is_plan, part_of, builds_on, briefing, .. } =
                entry.task.spec.clone();
            (spec.is_plan, spec.part_of, spec.builds_on, spec.briefing) =
                (is_plan, part_of, builds_on, briefing);
            (spec.text, spec.attachments, spec.labels, spec.bounty) = (text, attachments, labels, bounty);
            let before = std::mem::replace(&mut entry.task.spec, TaskSpec::clone(spec));
            entry.save_spec(tx)?;
            before == **spec
        }
        Event::AttemptStarted { attempt }
        | Event::WorkSaved { attempt }
        | Event::AttemptEnded { attempt } => {
            (attempt.owner, attempt.verdict) = (Some(entry.holder()?.owner.clone()), None);
            let before = entry.task.attempt(attempt.number);
            // The start is taken from the board's clock, since a worker's may be wrong by years.
            attempt.started_at = before.map_or(now, |before| before.started_at);
            let is_same = before == Some(attempt);
            if is_same && attempt.outcome.is_some() {
                return check_unsealed(attempt.number, entry.sealed).map(|()| false);
            }
            put_attempt(&mut entry, Attempt::clone(attempt), tx, now)?;
            is_same
        }
        Event::Progress { attempt, seconds, usage, .. } => {
            let before = entry.attempt_mut(*attempt)?.clone();
            let is_same = (before.seconds, before.usage) == (*seconds, *usage);
            put_attempt(&mut entry, Attempt { seconds: *seconds, usage: *usage, ..before }, tx, now)?;
            is_same
        }
        Event::Ended { ending } => {
            if let Some((number, _)) = ending.result() {
                let delivers = |attempt: &Attempt| {
                    attempt.round == entry.task.round && attempt.outcome.is_some_and(Outcome::delivers)
                };
                let is_best = entry.task.best_of_round().is_some_and(|best| best.attempt.number == number);
                if !is_best && !entry.task.attempt(number).is_some_and(delivers) {
                    return Err(Error::NotYours(format!("attempt {number} delivered nothing in this round")));
                }
            }
            return entry.end(ending.clone(), tx, now).await.map(|()| true);
        }
        // A posted task takes a reply only in a round of its own, to which the worker's owner has consented.
        Event::RepliesTaken { through } if !entry.task.is_posted() => {
            !replies::take(&mut entry, *through, tx)?
        }
        Event::Unknown => {
            return Err(Error::NotYours("this board's version does not know that event".into()));
        }
        _ => return Err(Error::NotYours("only the board records that event".into())),
    };
    if changes_nothing && events::is_repeat(tx, &entry.task.id, &event).await? {
        return Ok(false);
    }
    entry.save(&event, tx, now).map(|()| true)
}

fn put_attempt(entry: &mut Entry, attempt: Attempt, tx: &Tx, now: Timestamp) -> Result<(), Error> {
    let number = attempt.number;
    check_unsealed(number, entry.sealed)?;
    if attempt.round != entry.task.round {
        return Err(Error::NotYours(format!("attempt {number} is not part of this round")));
    }
    let before = entry.task.attempt(number);
    if before.is_some_and(|before| before.outcome.is_some()) {
        return Err(Error::NotYours(format!("attempt {number} has already ended")));
    }
    let counted = before.map(|before| before.usage).unwrap_or_default();
    terms::spend(tx, &entry.holder()?.owner, &entry.task.poster, counted, attempt.usage, now);
    let attempts = &mut entry.task.attempts;
    match attempts.binary_search_by_key(&number, |attempt| attempt.number) {
        Ok(at) => attempts[at] = attempt,
        Err(at) => attempts.insert(at, attempt),
    }
    Ok(())
}
