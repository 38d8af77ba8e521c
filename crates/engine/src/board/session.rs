//! A board on a store, for one caller. Each call first asks [`access`](super::access) whether it may.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use async_trait::async_trait;
use callboard_core::attempt::{Artifact, Verdict};
use callboard_core::board::{
    Caller, Claim, Member, Offer, OwnerSettings, Posting, Question, Role, Stance, Target, Terms, Ticket,
};
use callboard_core::leaderboard::{Scope, Totals};
use callboard_core::learning::TrackRecord;
use callboard_core::limits::LimitOverrides;
use callboard_core::notes::{Author, Topic};
use callboard_core::task::{Lease, check_text};
use callboard_core::team::TeamId;
use callboard_core::{AgentId, Event, Limits, MemberId, Problem, Span, Task, TaskId, TaskSpec};
use callboard_store::{Change, NewTask, Which};
use tokio::time::Instant;

use super::access::{forbidden, is_child};
use super::service::{check_key, digest, new_token};
use super::{
    Board, Credential, Example, Filter, MAX_WAIT, Next, OfferKey, OnOffer, Payment, Poll, Recorded, Runs,
    Service,
};
use crate::Error;

const GOALS_AT_ONCE: u32 = 32;

#[derive(Clone)]
pub struct Session {
    pub(super) service: Service,
    pub(super) caller: Caller,
    pub(super) owns_all: bool,
}

impl Session {
    async fn explained(&self, task: Task) -> Result<Task, Error> {
        let mut tasks = [task];
        self.service.explain(&mut tasks).await?;
        let [task] = tasks;
        Ok(task)
    }

    /// What was asked for, of which `task` may be only a part.
    async fn whole_of(&self, mut task: Task) -> Result<Task, Error> {
        let mut seen = HashSet::new();
        while let Some(part) = task.spec.part_of.as_ref().filter(|part| seen.insert(part.whole.clone())) {
            match self.visible(&part.whole).await {
                Err(Error::NotFound(_)) => break,
                whole => task = whole?,
            }
        }
        Ok(task)
    }

    /// Routes a task that has just become open or lost a candidate, and gives it as it then is.
    async fn dispatched(&self, id: &TaskId) -> Result<Task, Error> {
        self.service.route(&self.store().task(id).await?).await?;
        self.explained(self.store().task(id).await?).await
    }

    async fn look_for_work(
        &self,
        owner: &MemberId,
        offer: &Offer,
        poll: &Poll,
    ) -> Result<Option<Next>, Error> {
        let (store, now) = (self.store(), self.service.now());
        if let Some(claim) = store.claim(owner, offer, Which::Assigned, now).await? {
            self.service.remember_holder(&claim.lease, owner);
            return Ok(Some(Next::Claimed { claim: claim.into() }));
        }
        store.ask_owner(owner, offer, now).await?;
        if let Some(known) = &poll.settings {
            let settings = store.settings(owner).await?;
            if settings != *known {
                return Ok(Some(Next::Settings { settings }));
            }
        }
        let Some(except) = &poll.goals_except else { return Ok(None) };
        let goals = store.goals(owner, offer, except, GOALS_AT_ONCE, now).await?;
        Ok((!goals.is_empty()).then_some(Next::Goals { goals }))
    }
}

pub(super) fn deadline(wait: Duration) -> Instant {
    Instant::now() + wait.min(MAX_WAIT)
}

#[async_trait]
impl Board for Session {
    async fn me(&self) -> Result<Member, Error> {
        self.member().cloned()
    }

    async fn post(&self, posting: &Posting, key: Option<&str>) -> Result<Task, Error> {
        posting.validate()?;
        key.map_or(Ok(()), check_key)?;
        let Posting {
            task,
            to,
            member,
            priority,
            labels,
            position,
            topic,
            repository,
            commit,
            checks,
            allow_edit,
            limits,
            bounty,
            purpose,
            mut builds_on,
            briefing,
            part_of,
        } = posting.clone();
        let topic = topic.unwrap_or_else(|| Topic::of_project(repository.as_deref()));
        let mut topic = Some(self.service.topic(&topic));
        // A team's tasks are written by its chair, or by Callboard.
        let mut by = if TeamId::of(&labels).is_some() { Author::Agent } else { Author::User };
        let (poster, parent) = match &self.caller {
            Caller::Member(member) => (member.name.clone(), None),
            // An agent must not be able to pay anyone, or to unprotect tests.
            Caller::Attempt(_) if bounty.is_some() || !allow_edit.is_empty() => {
                return Err(forbidden("a subtask can have no bounty and no `allow_edit`"));
            }
            Caller::Attempt(_) if TeamId::of(&labels).is_some() => {
                return Err(forbidden("a subtask cannot have a team's label"));
            }
            Caller::Attempt(_) if part_of.is_some() || !builds_on.is_empty() => {
                return Err(forbidden(
                    "a subtask builds on what its parent does, and is part of nothing else",
                ));
            }
            Caller::Attempt(lease) => {
                let above = self.store().task(&lease.task).await?;
                (topic, by, builds_on) = (above.spec.topic, Author::Agent, above.spec.builds_on);
                (above.poster, Some(lease.clone()))
            }
        };
        let member = match member {
            Some(name) => Some(self.known_member(name.as_str()).await?),
            None => None,
        };
        let assignee = if let Target::Agent(agent) = &to { Some(agent.clone()) } else { None };
        let new = NewTask {
            id: TaskId::random(&mut rand::rng()),
            poster,
            spec: TaskSpec {
                text: task,
                agent: assignee.clone(),
                position,
                labels,
                topic,
                by,
                limits: Limits::default().with(limits),
                bounty,
                purpose,
                builds_on,
                briefing,
                part_of,
                ..TaskSpec::default()
            },
            ticket: Ticket {
                to,
                member,
                priority,
                repository,
                commit,
                checks,
                allow_edit,
                limits,
                assignee,
                ..Ticket::default()
            },
            // A subtask's key is its parent's alone, or it could fetch any task that its poster has keyed.
            key: key.map(|key| digest(format!("{:?} {key}", parent.as_ref().map(|lease| &lease.task)))),
            parent,
        };
        let task = self.store().post(&new, self.service.now()).await?;
        if task.id == new.id {
            self.service.hear_task(&task.spec, &task.poster).await;
        }
        if new.ticket.to == Target::Any {
            self.dispatched(&task.id).await
        } else {
            self.explained(task).await
        }
    }

    async fn tasks(&self, filter: &Filter) -> Result<Vec<Task>, Error> {
        let filter = match &self.caller {
            Caller::Attempt(lease) => Filter { parent: Some(lease.task.clone()), ..filter.clone() },
            Caller::Member(_) => filter.clone(),
        };
        let mut tasks = self.store().tasks(filter).await?;
        self.service.explain(&mut tasks).await?;
        Ok(tasks)
    }

    async fn task(&self, id: &str) -> Result<Task, Error> {
        if id == "last" {
            let newest = match &self.caller {
                Caller::Attempt(_) => self.tasks(&Filter { limit: 1, ..Filter::default() }).await?.pop(),
                Caller::Member(member) => {
                    self.store().newest_root(Some(&member.name).filter(|_| !self.owns_all)).await?
                }
            };
            let newest = newest.ok_or(callboard_store::Error::NoSuchTask(id.to_owned()))?;
            return self.explained(self.whole_of(newest).await?).await;
        }
        self.explained(self.visible(&self.store().resolve(&id.to_lowercase()).await?).await?).await
    }

    async fn events(
        &self,
        task: Option<&TaskId>,
        after: i64,
        limit: u32,
        wait: Duration,
    ) -> Result<Vec<Recorded>, Error> {
        match task {
            Some(task) => self.may_see(task).await?,
            None => drop(self.member()?),
        }
        let (mut changes, deadline) = ((!wait.is_zero()).then(|| self.store().subscribe()), deadline(wait));
        loop {
            let events = self.store().events(task, after, limit).await?;
            let Some(changes) = changes.as_mut().filter(|_| events.is_empty()) else { return Ok(events) };
            if !self.service.wait_for(changes, deadline, |_| true).await {
                return Ok(events);
            }
        }
    }

    async fn read_artifact(
        &self,
        task: &TaskId,
        attempt: u32,
        kind: Artifact,
        offset: u64,
    ) -> Result<Vec<u8>, Error> {
        self.may_read_work(task).await?;
        Ok(self.store().read_artifact(task, attempt, kind, offset).await?)
    }

    async fn cancel(&self, id: &TaskId) -> Result<Task, Error> {
        let task = self.visible(id).await?;
        let allowed = match &self.caller {
            Caller::Member(member) => member.role == Role::Admin || member.name == task.poster,
            Caller::Attempt(lease) => is_child(&task, &lease.task),
        };
        if !allowed {
            return Err(forbidden(format!(
                "only {}, who posted task {id}, or an admin can cancel it",
                task.poster
            )));
        }
        // A lease that has run out has nobody behind it to answer.
        self.store().request_cancel(id, self.service.now()).await?;
        self.service.sweep(false).await?;
        Ok(self.store().task(id).await?)
    }

    async fn judge(&self, task: &TaskId, attempt: u32, verdict: Verdict) -> Result<Task, Error> {
        self.own_task(task, "accept or reject its work").await?;
        let task = self.store().judge(task, attempt, verdict.clone(), self.service.now()).await?;
        self.service.hear_verdict(&task, attempt, &verdict, self.name()?).await;
        Ok(task)
    }

    async fn reopen(&self, task: &TaskId, limits: &LimitOverrides) -> Result<Task, Error> {
        self.own_task(task, "send it back").await?;
        self.store().reopen(task, limits, self.service.now()).await?;
        self.dispatched(task).await
    }

    async fn start(&self, task: &TaskId, spec: &TaskSpec, runs: &Runs) -> Result<Lease, Error> {
        let claimant = self.claimant(runs)?;
        check_text(&spec.text)?;
        if !task.is_well_formed() {
            return Err(Problem::new("a task's id is ten digits and lower-case letters").into());
        }
        match self.store().start(task, spec, &claimant, self.service.now()).await {
            Err(callboard_store::Error::KeyReused) => {
                Err(Error::Refused(Problem::new(format!("there is already a task {task}"))))
            }
            started => {
                let lease = started?;
                self.service.hear_task(spec, &claimant.owner).await;
                Ok(lease)
            }
        }
    }

    async fn restart(&self, task: &TaskId, spec: &TaskSpec, runs: &Runs) -> Result<Lease, Error> {
        Ok(self.store().restart(task, spec, &self.runs_own(task, runs).await?, self.service.now()).await?)
    }

    async fn take_over(&self, task: &TaskId, runs: &Runs) -> Result<Lease, Error> {
        Ok(self.store().take_over(task, &self.runs_own(task, runs).await?, self.service.now()).await?)
    }

    async fn renew(&self, lease: &Lease, span: Span) -> Result<(), Error> {
        self.holds(lease).await?;
        Ok(self.store().renew(lease, span.min(Offer::MAX_LEASE), self.service.now()).await.map(drop)?)
    }

    async fn cancel_requested(&self, lease: &Lease, wait: Duration) -> Result<bool, Error> {
        self.holds(lease).await?;
        let (mut changes, deadline) = ((!wait.is_zero()).then(|| self.store().subscribe()), deadline(wait));
        loop {
            let requested = self.store().cancel_requested(lease).await?;
            let Some(changes) = changes.as_mut().filter(|_| !requested) else { return Ok(requested) };
            if !self
                .service
                .wait_for(changes, deadline, |change| matches!(change, Change::Task(id) if *id == lease.task))
                .await
            {
                return Ok(false);
            }
        }
    }

    async fn record(&self, lease: &Lease, event: &Event) -> Result<(), Error> {
        self.holds(lease).await?;
        if let Event::Specified { spec } = event {
            let posted = self.store().task(&lease.task).await?.spec;
            if (&spec.text, &spec.labels, spec.bounty) != (&posted.text, &posted.labels, posted.bounty) {
                return Err(forbidden("a worker cannot change a task's text, labels or bounty"));
            }
            if spec.topic != posted.topic && posted.topic.is_some() {
                return Err(forbidden("a worker cannot change a task's topic"));
            }
        }
        let is_new = self.store().record(lease, event, self.service.now()).await?;
        if let (true, Event::AttemptEnded { attempt }) = (is_new, event) {
            self.service.hear_attempt(&lease.task, attempt, self.name()?).await;
        }
        Ok(())
    }

    async fn write_artifact(
        &self,
        lease: &Lease,
        attempt: u32,
        kind: Artifact,
        offset: u64,
        bytes: &[u8],
    ) -> Result<(), Error> {
        self.holds(lease).await?;
        Ok(self.store().write_artifact(lease, attempt, kind, offset, bytes).await?)
    }

    async fn release(&self, lease: &Lease, reason: &str, gave_up: Option<&str>) -> Result<(), Error> {
        self.holds(lease).await?;
        self.store().release(lease, reason, gave_up, self.service.now()).await?;
        self.service.route(&self.store().task(&lease.task).await?).await
    }

    async fn attempt_token(&self, lease: &Lease) -> Result<String, Error> {
        self.holds(lease).await?;
        let token = new_token();
        self.store().add_attempt_token(lease, &digest(&token)).await?;
        Ok(token)
    }

    async fn offer(&self, offer: &Offer) -> Result<(), Error> {
        let owner = self.name()?;
        offer.validate()?;
        let now = self.service.now();
        if self.store().put_offer(owner, offer, now + offer.lifetime(), now).await? {
            self.service.forget_offer(owner, &offer.worker);
            self.service.route_waiting(false).await?;
        }
        Ok(())
    }

    async fn withdraw(&self, worker: &str) -> Result<(), Error> {
        self.store().drop_offer(self.name()?, worker).await?;
        self.service.forget_offer(self.name()?, worker);
        self.service.route_waiting(false).await
    }

    async fn offers(&self) -> Result<Vec<OnOffer>, Error> {
        self.member()?;
        Ok(self
            .store()
            .offers(self.service.now())
            .await?
            .into_iter()
            .map(|(owner, offer)| OnOffer { owner, offer })
            .collect())
    }

    async fn next(&self, poll: &Poll) -> Result<Next, Error> {
        let owner = self.name()?;
        let offer = self.service.known_offer(owner, &poll.offer).await?;
        let Some(wait) = poll.wait else {
            if let Some(next) = self.look_for_work(owner, &offer, poll).await? {
                return Ok(next);
            }
            // A worker that is about to leave must not miss what the next tick would have opened.
            self.service.sweep(true).await?;
            return Ok(self.look_for_work(owner, &offer, poll).await?.unwrap_or(Next::Idle));
        };
        let (mut changes, deadline) = (self.store().subscribe(), deadline(wait.duration()));
        let is_mine = |change: &Change| match change {
            Change::Work(assignee) => {
                assignee.as_ref().is_none_or(|id| offer.agents.iter().any(|agent| agent.id == *id))
            }
            _ => false,
        };
        loop {
            if let Some(next) = self.look_for_work(owner, &offer, poll).await? {
                return Ok(next);
            }
            if !self.service.wait_for(&mut changes, deadline, is_mine).await {
                return Ok(Next::Idle);
            }
        }
    }

    async fn volunteer(&self, offer: &OfferKey, task: &TaskId) -> Result<Option<Claim>, Error> {
        let owner = self.name()?;
        let offer = self.service.known_offer(owner, offer).await?;
        Ok(self.store().claim(owner, &offer, Which::Goal(task.clone()), self.service.now()).await?)
    }

    async fn take_stance(&self, task: &TaskId, outfit: &str, stance: &Stance) -> Result<Task, Error> {
        self.store().take_stance(task, self.name()?, outfit, stance, self.service.now()).await?;
        self.dispatched(task).await
    }

    async fn record_question(&self, task: &TaskId, question: &Question) -> Result<(), Error> {
        let question = Question { owner: self.name()?.clone(), ..question.clone() };
        Ok(self.store().record_question(task, &question, self.service.now()).await?)
    }

    async fn inbox(&self) -> Result<Vec<Task>, Error> {
        Ok(self.store().inbox(self.name()?).await?)
    }

    async fn terms(&self) -> Result<BTreeMap<MemberId, Terms>, Error> {
        let (name, set) = (self.name()?, self.store().terms(self.name()?).await?);
        let others = self
            .store()
            .members()
            .await?
            .into_iter()
            .filter(|member| member.name != *name && !member.revoked);
        Ok(others
            .map(|member| (member.name.clone(), set.get(&member.name).copied().unwrap_or_default()))
            .collect())
    }

    async fn set_terms(&self, member: &str, terms: &Terms) -> Result<(), Error> {
        let (owner, member) = (self.name()?, self.known_member(member).await?);
        if member == *owner {
            return Err(Problem::new("your own tasks always run on your agents").into());
        }
        self.store().set_terms(owner, &member, terms).await?;
        self.service.route_waiting(false).await
    }

    async fn settings(&self) -> Result<OwnerSettings, Error> {
        Ok(self.store().settings(self.name()?).await?)
    }

    async fn set_settings(&self, settings: &OwnerSettings) -> Result<(), Error> {
        Ok(self.store().set_settings(self.name()?, settings).await?)
    }

    async fn members(&self) -> Result<Vec<Member>, Error> {
        self.member()?;
        Ok(self.store().members().await?)
    }

    async fn add_member(&self, name: &str, role: Role) -> Result<Credential, Error> {
        self.admin("add members")?;
        let credential = Credential { name: MemberId::parse(name)?, token: new_token() };
        self.store().add_member(&credential.name, role, &digest(&credential.token)).await?;
        Ok(credential)
    }

    async fn replace_token(&self, name: &str) -> Result<Credential, Error> {
        if MemberId::parse(name)? != *self.name()? {
            self.admin("replace another member's token")?;
        }
        let credential = Credential { name: self.known_member(name).await?, token: new_token() };
        self.store().replace_token(&credential.name, &digest(&credential.token)).await?;
        Ok(credential)
    }

    async fn revoke(&self, name: &str) -> Result<(), Error> {
        self.admin("revoke a member's token")?;
        self.store().revoke(&self.known_member(name).await?, self.service.now()).await?;
        self.service.route_waiting(false).await
    }

    async fn track_record(&self) -> Result<TrackRecord, Error> {
        Ok(self.store().track_record(self.name()?).await?)
    }

    async fn examples(&self) -> Result<Vec<Example>, Error> {
        self.member()?;
        Ok(self.store().examples().await?)
    }

    async fn add_correction(&self, agent: &AgentId, text: &str) -> Result<(), Error> {
        self.member()?;
        check_text(text)?;
        Ok(self.store().add_correction(agent, text).await?)
    }

    async fn totals(&self, scope: &Scope) -> Result<Vec<Totals>, Error> {
        self.member()?;
        Ok(self.store().totals(scope).await?)
    }

    async fn ledger(&self, limit: u32) -> Result<Vec<Payment>, Error> {
        self.member()?;
        Ok(self.store().ledger(limit).await?)
    }
}
