//! Claiming a task. One statement checks consent and takes the task, so a change of consent cannot come between the two.

use callboard_core::board::{Claim, Holder, Offer, Stance, StanceKind};
use callboard_core::task::Ending;
use callboard_core::{Event, MemberId, Status, Task, TaskId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::consent::{ConsentSql, daily_tokens_left};
use crate::db::{Dialect, Row, Tx, Value, args};
use crate::entry::{self, Entry};
use crate::{Error, Store, lease, posting, stances, terms};

/// The most tasks that one call puts in an owner's inbox.
const MAX_ASKED: u32 = 20;

// These conditions are about a task `t`, and take the arguments of `claim_args`.

/// The task is open to this worker's repository and owner.
const IN_REACH: &str = "(t.repository IS NULL OR t.repository = $2) AND (t.member IS NULL OR t.member = $1)";

/// The owner's workers with this config have claimed the goal at most once in this round.
const UNDER_TWO_CLAIMS: &str = "COALESCE((SELECT g.claims FROM goal_claims g
    WHERE g.task_id = t.id AND g.owner = $1 AND g.outfit = $3), 0) < 2";

fn consent(offer: &Offer) -> ConsentSql {
    ConsentSql { config_digest: "$3", day: "$4", serves_others: offer.serves_others }
}

/// The owner, the repository, the config digest and the day as `$1` to `$4`, followed by `more`.
fn claim_args(owner: &MemberId, offer: &Offer, now: Timestamp, more: Vec<Value>) -> Vec<Value> {
    let mut args = args![owner, offer.repository, offer.config_digest, terms::day(now)];
    args.extend(more);
    args
}

fn agents(offer: &Offer) -> Vec<&str> {
    offer.agents.iter().map(|agent| agent.id.as_str()).collect()
}

/// The statement that claims a task for the holder `$5` until `$6`, at the time `$7`. `$8` is the offer's agents, and `$9`
/// the id of the task if `which` names one.
fn claim_sql(which: &Which, offer: &Offer, dialect: Dialect) -> String {
    let allowed = format!("{IN_REACH} AND {}", consent(offer).may_claim());
    // The `|| ''` keeps the database from using its index on the status, which would make it read every open task.
    let is_named = "t.id = $9 AND t.status || '' = 'open'";
    let choice = match which {
        Which::Assigned => {
            let head = format!(
                "FROM tasks t WHERE t.status = 'open' AND t.assignee = value AND {allowed}
                 ORDER BY t.priority DESC, t.seq LIMIT 1"
            );
            dialect.first_of_heads("$8", &head)
        }
        Which::Goal(_) => {
            format!(
                "SELECT t.seq FROM tasks t WHERE {is_named} AND t.pool = 'goal' AND {UNDER_TWO_CLAIMS} AND {allowed}"
            )
        }
        Which::Task(_) => format!(
            "SELECT t.seq FROM tasks t WHERE {is_named} AND {allowed}
               AND (t.pool IS NOT NULL OR t.assignee IN (SELECT value FROM {{each}}($8) AS value)) {{lock}}"
        ),
    };
    format!(
        "UPDATE tasks SET status = 'running', epoch = epoch + 1, holder = $5, expires_at = $6, updated_at = $7
         WHERE seq = ({choice})
         RETURNING *, (SELECT {} FROM terms
                       WHERE tasks.poster <> $1 AND terms.owner = $1 AND terms.member = tasks.poster) AS daily_left",
        daily_tokens_left("$4")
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
        loop {
            let Some(row) = self.claim_row(owner, offer, which.clone(), now).await? else { return Ok(None) };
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

    async fn claim_row(
        &self,
        owner: &MemberId,
        offer: &Offer,
        which: Which,
        now: Timestamp,
    ) -> Result<Option<Row>, Error> {
        let volunteered = matches!(which, Which::Goal(_));
        let holder = Holder { owner: owner.clone(), worker: offer.worker.clone(), volunteered };
        let more =
            args![serde_json::to_string(&holder)?, lease::expiry(offer.lease, now), now, agents(offer)];
        let mut args = claim_args(owner, offer, now, more);
        if let Which::Goal(id) | Which::Task(id) = &which {
            args.extend(args![id]);
        }
        let update = claim_sql(&which, offer, self.db.dialect());
        let config_digest = offer.config_digest.clone();
        let claim = move |tx: Tx| async move {
            if let Which::Goal(id) = &which {
                // The row is locked first, so that the claim sees the count of claims as the last holder left it.
                tx.run("SELECT seq FROM tasks WHERE id = $1 {lock}", args![id]);
            }
            let Some(row) = tx.row(update, args).await? else { return Ok(None) };
            let id: TaskId = row.get("id")?;
            if volunteered {
                tx.run(
                    "INSERT INTO goal_claims (task_id, owner, outfit, claims) VALUES ($1, $2, $3, 1)
                     ON CONFLICT (task_id, owner, outfit) DO UPDATE SET claims = goal_claims.claims + 1",
                    args![id, holder.owner, config_digest],
                );
            }
            tx.event(&id, &Event::Claimed { holder }, now)?;
            Ok(Some(row))
        };
        self.db.write(claim).await
    }

    /// The tokens that a claimed subtask's tree has left. If there are none, the subtask fails.
    async fn tokens_left_for_subtask(&self, subtask: &Entry, now: Timestamp) -> Result<Option<u64>, Error> {
        let lease = subtask.lease();
        let check = move |tx| async move {
            let left = posting::tokens_left(&posting::lock_tree(&tx, &lease.task).await?);
            if let Err(reason) = left.clone() {
                Entry::fence(&tx, &lease).await?.end(Ending::Failed { reason }, &tx, now).await?;
            }
            Ok(left.ok())
        };
        self.db.write(check).await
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
        let (may_claim, should_ask) = (consent(offer).may_claim(), consent(offer).should_ask());
        let select = format!(
            "SELECT t.*, CASE WHEN {should_ask} THEN 1 ELSE 0 END AS needs_consent FROM tasks t
             WHERE t.status = 'open' AND t.pool = 'goal' AND t.assignee IS NULL AND {IN_REACH}
               AND t.id NOT IN (SELECT value FROM {{each}}($5) AS value)
               AND {UNDER_TWO_CLAIMS} AND ({may_claim} OR {should_ask})
             ORDER BY t.priority DESC, t.seq LIMIT $6"
        );
        let skip: Vec<_> = skip.iter().map(TaskId::as_str).collect();
        let read = |row: &Row| Ok(Goal { task: entry::task(row)?, needs_consent: row.get("needs_consent")? });
        self.db.read_all(select, claim_args(owner, offer, now, args![skip, limit]), read).await
    }

    /// Puts in the owner's inbox some of the assigned tasks that lack only their approval, and says how many.
    pub async fn ask_owner(&self, owner: &MemberId, offer: &Offer, now: Timestamp) -> Result<usize, Error> {
        let select = format!(
            "SELECT t.id FROM {{each}}($5) AS value CROSS JOIN tasks t
             WHERE t.status = 'open' AND t.assignee = value AND t.poster <> $1 AND {IN_REACH} AND {}
             LIMIT $6",
            consent(offer).should_ask()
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
