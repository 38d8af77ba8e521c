//! Taking a task back from its worker.

use callboard_core::board::{Stance, StanceKind};
use callboard_core::task::{Ending, Lease};
use callboard_core::{Event, Status, TaskId};
use jiff::Timestamp;

use crate::db::{Tx, args};
use crate::entry::Entry;
use crate::{Change, Error, Store, stances};

impl Store {
    /// Gives a task back. With `gave_up`, the holder's workers with that config digest leave it alone for this round.
    pub async fn release(
        &self,
        lease: &Lease,
        reason: &str,
        gave_up: Option<&str>,
        now: Timestamp,
    ) -> Result<(), Error> {
        let (lease, reason, gave_up) = (lease.clone(), reason.to_owned(), gave_up.map(String::from));
        let release = move |tx| async move {
            let mut entry = Entry::fence(&tx, &lease).await?;
            if let Some(config_digest) = gave_up {
                let stance = Stance { kind: StanceKind::GaveUp, why: Some(reason.clone()) };
                let owner = entry.holder()?.owner.clone();
                stances::take(&tx, &mut entry, owner, &config_digest, stance, now).await?;
            }
            take_back(&tx, entry, reason, now).await
        };
        self.db.write(release).await
    }

    /// Takes back the tasks whose leases have run out, and says how many.
    pub async fn expire(&self, now: Timestamp) -> Result<usize, Error> {
        let select = "SELECT id FROM tasks WHERE status = 'running' AND expires_at <= $1";
        let mut expired = 0;
        for row in self.db.rows(select, args![now]).await? {
            let id: TaskId = row.get("id")?;
            let expire = move |tx: Tx| async move {
                // A locked task is being renewed, ended or expired by someone else.
                let select = "SELECT * FROM tasks WHERE id = $1 AND expires_at <= $2 {lock_or_skip}";
                let Some(row) = tx.row(select, args![id, now]).await? else { return Ok(0) };
                let mut entry = Entry::read(&row)?;
                entry.lost_leases += 1;
                let holder = entry.holder()?;
                let reason = format!("{}'s worker {} stopped answering", holder.owner, holder.worker);
                take_back(&tx, entry, reason, now).await.map(|()| 1)
            };
            expired += self.db.write(expire).await?;
        }
        Ok(expired)
    }

    /// When [`Self::expire`] next has something to do, unless a lease is renewed or given first.
    pub async fn next_expiry(&self) -> Result<Option<Timestamp>, Error> {
        let select = "SELECT MIN(expires_at) AS next FROM tasks WHERE status = 'running'";
        self.db.row(select, args![]).await?.map_or(Ok(None), |row| row.get("next"))
    }
}

/// Opens a running task again, or ends it if there is nothing more to try.
pub(crate) async fn take_back(
    tx: &Tx,
    mut entry: Entry,
    reason: String,
    now: Timestamp,
) -> Result<(), Error> {
    entry.let_go(&reason, tx, now)?;
    tx.announce(Change::Task(entry.task.id.clone()));
    if let Some(ending) = ending(&entry, &reason) {
        return entry.end(ending, tx, now).await;
    }
    entry.task.status = Status::Open;
    entry.unroute();
    entry.advertise(tx);
    entry.save(&Event::Released { reason }, tx, now)
}

fn ending(entry: &Entry, reason: &str) -> Option<Ending> {
    let task = &entry.task;
    if entry.cancel_requested {
        return Some(Ending::Cancelled { reason: reason.to_owned() });
    }
    let best = task.best_of_round();
    if let Some(best) = best.filter(|best| !best.is_last_resort()) {
        return Some(best.ending(None));
    }
    if let Some(question) = task.open_question() {
        return Some(question);
    }
    let limit = task.spec.limits.attempts.get();
    let used = task.attempts.iter().filter(|attempt| attempt.counts_in(task.round));
    let reason = if !task.is_posted() {
        reason.to_owned()
    } else if used.count() >= limit as usize {
        format!("{reason}, and no attempts are left (the limit is {limit})")
    } else if entry.lost_leases >= limit {
        format!("{reason}, and it has lost too many workers (the limit is {limit})")
    } else {
        return None;
    };
    Some(best.map_or(Ending::Failed { reason }, |best| best.ending(None)))
}
