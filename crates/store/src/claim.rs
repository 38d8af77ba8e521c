//! Claiming a task. One statement checks consent and takes the task, so a change of consent cannot come between the two.

use callboard_core::board::{Claim, Holder, Offer, Stance, StanceKind};
use callboard_core::task::Ending;
use callboard_core::{Event, MemberId, Status, Task, TaskId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::consent::{Taker, daily_tokens_left};
use crate::db::{Row, Tx, Value, args};
use crate::entry::{self, Entry};
use crate::{Error, Store, lease, posting, stances, terms};

/// The most tasks that one call puts in an owner's inbox.
const MAX_ASKED: u32 = 20;

// These fragments are about a task `t`, and take the arguments of `claim_args`.

const IN_REACH: &str = "(t.repository IS NULL OR t.repository = $2) AND (t.member IS NULL OR t.member = $1)";

const UNDER_TWO_CLAIMS: &str = "COALESCE((SELECT g.claims FROM goal_claims g
    WHERE g.task_id = t.id AND g.owner = $1 AND g.outfit = $3), 0) < 2";

fn taker(offer: &Offer) -> Taker {
    Taker { config_digest: "$3", day: "$4", serves_others: offer.serves_others }
}

/// `$1` to `$4`, and then `more`.
fn claim_args(owner: &MemberId, offer: &Offer, now: Timestamp, more: Vec<Value>) -> Vec<Value> {
    let mut args = args![owner, offer.repository, offer.config_digest, terms::day(now)];
    args.extend(more);
    args
}

fn agents(offer: &Offer) -> Vec<&str> {
    offer.agents.iter().map(|agent| agent.id.as_str()).collect()
}

/// Claims the task whose `seq` is selected by `choice`, for the holder `$5` until `$6`, at `$7`.
fn claim_of(choice: &str) -> String {
    format!(
        "UPDATE tasks SET status = 'running', epoch = epoch + 1, holder = $5, expires_at = $6, updated_at = $7
         WHERE seq = ({choice})
         RETURNING *, (SELECT {} FROM terms
                       WHERE tasks.poster <> $1 AND terms.owner = $1 AND terms.member = tasks.poster) AS daily_left", daily_tokens_left("$4")
    )
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Which {
    /// The first of those assigned to the offer's agents: by priority, and then by age.
    Assigned,
    /// This goal, for which an agent has volunteered.
    Goal(TaskId),
    /// This task, whoever it was routed to. If it names an agent, the offer must have that one.
    Task(TaskId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Goal {
    pub task: Task,
    /// It cannot be claimed until the owner approves it.
    pub needs_consent: bool,
}

impl Store {
    /// Takes an open task for one of `owner`'s workers, if there is one that it may take.
    pub async fn claim(
        &self,
        owner: &MemberId,
        offer: &Offer,
        which: Which,
        now: Timestamp,
    ) -> Result<Option<Claim>, Error> {
        let holder = Holder {
            owner: owner.clone(),
            worker: offer.worker.clone(),
            volunteered: matches!(which, Which::Goal(_)),
        };
        loop {
            let more = args![serde_json::to_string(&holder)?, lease::expiry(offer.lease, now), now];
            let (args, event) =
                (claim_args(owner, offer, now, more), Event::Claimed { holder: holder.clone() });
            let claimed = match &which {
                Which::Assigned => self.claim_assigned(offer, args, event, now).await?,
                Which::Goal(id) => self.claim_goal(id.clone(), taker(offer), args, event, now).await?,
                Which::Task(id) => self.claim_task(id, offer, args, event, now).await?,
            };
            let Some(row) = claimed else { return Ok(None) };
            let entry = Entry::read(&row)?;
            let daily_left = row.get::<Option<i64>>("daily_left")?.map(|left| left.max(0) as u64);
            let mut tokens_left = None;
            if entry.task.parent().is_some() {
                tokens_left = self.tokens_left_for_subtask(&entry, now).await?;
                if tokens_left.is_none() {
                    continue;
                }
            }
            return Ok(Some(Claim { lease: entry.lease(), task: entry.task, daily_left, tokens_left }));
        }
    }

    async fn claim_assigned(
        &self,
        offer: &Offer,
        mut args: Vec<Value>,
        event: Event,
        now: Timestamp,
    ) -> Result<Option<Row>, Error> {
        let head = format!(
            "FROM tasks t WHERE t.status = 'open' AND t.assignee = value AND {IN_REACH} AND {}
             ORDER BY t.priority DESC, t.seq LIMIT 1",
            taker(offer).may_claim()
        );
        args.extend(args![agents(offer)]);
        self.db.update_task(claim_of(&self.db.dialect().first_of_heads("$8", &head)), args, event, now).await
    }

    async fn claim_task(
        &self,
        id: &TaskId,
        offer: &Offer,
        mut args: Vec<Value>,
        event: Event,
        now: Timestamp,
    ) -> Result<Option<Row>, Error> {
        let update = claim_of(&format!(
            "SELECT t.seq FROM tasks t WHERE t.id = $8 AND t.status = 'open' AND {IN_REACH} AND {}
               AND (t.pool IS NOT NULL OR t.assignee IN (SELECT value FROM {{each}}($9) AS value)) {{lock}}",
            taker(offer).may_claim()
        ));
        args.extend(args![id, agents(offer)]);
        self.db.update_task(update, args, event, now).await
    }

    async fn claim_goal(
        &self,
        id: TaskId,
        taker: Taker,
        mut args: Vec<Value>,
        event: Event,
        now: Timestamp,
    ) -> Result<Option<Row>, Error> {
        let claim = move |tx: Tx| async move {
            // It waits for the row, where a skip would lose a goal to whoever is only recording a question.
            let row = tx.row("SELECT seq, status, pool FROM tasks WHERE id = $1 {lock}", args![id]).await?;
            let Some(row) = row else { return Ok(None) };
            if (row.get("status")?, row.get::<Option<String>>("pool")?.as_deref())
                != (Status::Open, Some("goal"))
            {
                return Ok(None);
            }
            args.extend(args![id]);
            let update = claim_of(&format!(
                "SELECT t.seq FROM tasks t WHERE t.id = $8 AND {IN_REACH} AND {UNDER_TWO_CLAIMS} AND {}",
                taker.may_claim()
            ));
            let count = vec![args[7].clone(), args[0].clone(), args[2].clone()];
            let Some(row) = tx.row(update, args).await? else { return Ok(None) };
            tx.run(
                "INSERT INTO goal_claims (task_id, owner, outfit, claims) VALUES ($1, $2, $3, 1)
                 ON CONFLICT (task_id, owner, outfit) DO UPDATE SET claims = goal_claims.claims + 1",
                count,
            );
            tx.event(&id, &event, now)?;
            Ok(Some(row))
        };
        self.db.write(claim).await
    }

    /// The tokens that a claimed subtask's tree has left. If there are none, the subtask fails.
    async fn tokens_left_for_subtask(&self, subtask: &Entry, now: Timestamp) -> Result<Option<u64>, Error> {
        let lease = subtask.lease();
        let fund = move |tx| async move {
            match posting::tokens_left(&posting::lock_tree(&tx, &lease.task).await?) {
                Ok(left) => Ok(Some(left)),
                Err(reason) => Entry::fence(&tx, &lease)
                    .await?
                    .end(Ending::Failed { reason }, &tx, now)
                    .await
                    .map(|()| None),
            }
        };
        self.db.write(fund).await
    }

    /// The goals that a claim would get, and those that lack only an approval and are not yet in the inbox.
    pub async fn goals(
        &self,
        owner: &MemberId,
        offer: &Offer,
        skip: &[TaskId],
        limit: u32,
        now: Timestamp,
    ) -> Result<Vec<Goal>, Error> {
        let (may_claim, should_ask) = (taker(offer).may_claim(), taker(offer).should_ask());
        let select = format!(
            "SELECT t.*, CASE WHEN {should_ask} THEN 1 ELSE 0 END AS needs_consent FROM tasks t
             WHERE t.status = 'open' AND t.pool = 'goal' AND t.assignee IS NULL AND {IN_REACH}
               AND t.id NOT IN (SELECT value FROM {{each}}($5) AS value)
               AND {UNDER_TWO_CLAIMS} AND ({may_claim} OR {should_ask})
             ORDER BY t.priority DESC, t.seq LIMIT $6"
        );
        let skip: Vec<_> = skip.iter().map(TaskId::as_str).collect();
        let rows = self.db.rows(select, claim_args(owner, offer, now, args![skip, limit])).await?;
        rows.iter()
            .map(|row| Ok(Goal { task: entry::task(row)?, needs_consent: row.get("needs_consent")? }))
            .collect()
    }

    /// Puts in the owner's inbox some of the assigned tasks that lack only their approval, and says how many.
    pub async fn ask_owner(&self, owner: &MemberId, offer: &Offer, now: Timestamp) -> Result<usize, Error> {
        let select = format!(
            "SELECT t.id FROM {{each}}($5) AS value CROSS JOIN tasks t
             WHERE t.status = 'open' AND t.assignee = value AND t.poster <> $1 AND {IN_REACH} AND {}
             LIMIT $6",
            taker(offer).should_ask()
        );
        let mut asked = 0;
        for row in
            self.db.rows(select, claim_args(owner, offer, now, args![agents(offer), MAX_ASKED])).await?
        {
            let (id, owner) = (row.get("id")?, owner.clone());
            let ask = move |tx| async move {
                let mut entry = Entry::lock(&tx, &id).await?;
                let stance = Stance { kind: StanceKind::Asked, why: None };
                Ok(entry.task.status == Status::Open
                    && stances::take(&tx, &mut entry, owner, "", stance, now).await?)
            };
            asked += usize::from(self.db.write(ask).await?);
        }
        Ok(asked)
    }
}
