//! A board on a store, for one caller. Each call first asks [`access`](super::access) whether it may.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use async_trait::async_trait;
use callboard_core::attempt::{Artifact, Verdict};
use callboard_core::board::{
    Caller, Consent, Member, OwnerSettings, Posting, Role, Stance, StanceKind, Target, Terms,
};
use callboard_core::conversation::{Attachment, NewReply};
use callboard_core::leaderboard::{Scope, Totals};
use callboard_core::learning::{Auditioned, TrackRecord};
use callboard_core::limits::LimitOverrides;
use callboard_core::task::check_text;
use callboard_core::{AgentId, Error, MemberId, Problem, Task, TaskId};

use super::access::forbidden;
use super::service::{digest, new_token};
use super::{Board, Credential, Example, Filter, OnOffer, Payment, Recorded, Service};

#[derive(Clone)]
pub struct Session {
    pub(super) service: Service,
    pub(super) caller: Caller,
    pub(super) owns_all: bool,
}

impl Session {
    /// The task with, if it is open, the reason why nobody has taken it.
    async fn explained(&self, mut task: Task) -> Result<Task, Error> {
        self.service.explain(std::slice::from_mut(&mut task)).await?;
        Ok(task)
    }

    /// The outermost task that `task` is a part of, such as a step's plan, or else `task` itself.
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
    async fn routed(&self, id: &TaskId) -> Result<Task, Error> {
        self.service.route(&self.store().task(id).await?).await?;
        self.explained(self.store().task(id).await?).await
    }
}

#[async_trait]
impl Board for Session {
    async fn me(&self) -> Result<Member, Error> {
        self.member().cloned()
    }

    async fn post(&self, posting: &Posting, key: Option<&str>) -> Result<Task, Error> {
        let new = self.new_task(posting, key).await?;
        let task = self.store().post(&new, self.service.now()).await?;
        if task.id == new.id {
            self.service.hear_task(&task.spec, &task.poster).await;
        }
        if new.ticket.to == Target::Any { self.routed(&task.id).await } else { self.explained(task).await }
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
        let look = || async {
            let events = self.store().events(task, after, limit).await?;
            Ok((!events.is_empty()).then_some(events))
        };
        Ok(self.service.poll(wait, |_| true, look).await?.unwrap_or_default())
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
            Caller::Attempt(lease) => task.parent() == Some(&lease.task),
        };
        if !allowed {
            return Err(forbidden(format!(
                "only {}, who posted task {id}, or an admin can cancel it",
                task.poster
            )));
        }
        self.store().request_cancel(id, self.service.now()).await?;
        // If the task's lease has run out, no worker will act on the request, and the sweep ends the task.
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
        self.routed(task).await
    }

    async fn reply(&self, task: &TaskId, reply: &NewReply) -> Result<Task, Error> {
        reply.validate()?;
        self.own_task(task, "reply to it").await?;
        self.store().check_attachments(&reply.attachments).await?;
        self.store().reply(task, reply, self.service.now()).await?;
        self.routed(task).await
    }

    async fn attach(&self, name: &str, contents: &[u8]) -> Result<Attachment, Error> {
        self.member()?;
        let bytes = contents.len() as u64;
        Attachment::check(name, bytes)?;
        let digest = digest(contents);
        self.store().put_attachment(&digest, contents).await?;
        Ok(Attachment { name: name.to_owned(), bytes, digest })
    }

    async fn read_attachment(&self, task: &TaskId, digest: &str) -> Result<Vec<u8>, Error> {
        let task = self.visible(task).await?;
        let lacks = || Error::NotFound(Problem::new(format!("task {} has no such attachment", task.id)));
        let attachment =
            task.attachments().find(|attachment| attachment.digest == digest).ok_or_else(lacks)?;
        Ok(self.store().read_attachment(attachment).await?)
    }

    async fn offers(&self) -> Result<Vec<OnOffer>, Error> {
        self.member()?;
        let offers = self.store().offers(self.service.now()).await?;
        Ok(offers.into_iter().map(|(owner, offer)| OnOffer { owner, offer }).collect())
    }

    async fn take_stance(&self, task: &TaskId, config_digest: &str, stance: &Stance) -> Result<Task, Error> {
        if stance.kind == StanceKind::Approved {
            // Such an approval would lie unseen until the consent was changed, and then start the task.
            let poster = self.task(task.as_str()).await?.poster;
            if self
                .store()
                .terms(self.name()?)
                .await?
                .get(&poster)
                .is_some_and(|it| it.consent == Consent::Off)
            {
                let problem =
                    Problem::new(format!("it was not approved, as you take no tasks from {poster}"));
                let hint = format!("first change that with `callboard consent set {poster} ask`");
                return Err(Error::Refused(problem.hint(hint)));
            }
        }
        self.store().take_stance(task, self.name()?, config_digest, stance, self.service.now()).await?;
        self.routed(task).await
    }

    async fn inbox(&self) -> Result<Vec<Task>, Error> {
        Ok(self.store().inbox(self.name()?).await?)
    }

    async fn terms(&self) -> Result<BTreeMap<MemberId, Terms>, Error> {
        let name = self.name()?;
        let stored = self.store().terms(name).await?;
        let members = self.store().members().await?;
        let others = members.iter().filter(|member| member.name != *name && !member.revoked);
        let terms_of = |name: &MemberId| stored.get(name).copied().unwrap_or_default();
        Ok(others.map(|member| (member.name.clone(), terms_of(&member.name))).collect())
    }

    async fn set_terms(&self, member: &str, terms: &Terms) -> Result<(), Error> {
        let (owner, member) = (self.name()?, self.known_member(member).await?);
        if member == *owner {
            return Err(Problem::new("your own tasks always run on your agents").into());
        }
        self.store().set_terms(owner, &member, terms).await?;
        self.service.route_waiting().await.map(drop)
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
        // A revocation may have been cut short, and the new member must not find the old one's tasks waiting.
        self.store().clear_up_after(&credential.name, self.service.now()).await?;
        self.store().add_member(&credential.name, role, &digest(&credential.token)).await?;
        Ok(credential)
    }

    async fn replace_token(&self, name: &str) -> Result<Credential, Error> {
        if MemberId::parse(name)? != *self.name()? {
            self.admin("replace another member's token")?;
        }
        let credential = Credential { name: self.known_member(name).await?, token: new_token() };
        let ended = self.store().replace_token(&credential.name, &digest(&credential.token)).await?;
        (self.service.on_token_ended)(&ended);
        Ok(credential)
    }

    async fn revoke(&self, name: &str) -> Result<(), Error> {
        self.admin("revoke a member's token")?;
        let (name, now) = (self.known_member(name).await?, self.service.now());
        if let Some(ended) = self.store().revoke(&name, now).await? {
            (self.service.on_token_ended)(&ended);
        }
        self.store().clear_up_after(&name, now).await?;
        self.service.route_waiting().await.map(drop)
    }

    async fn track_record(&self) -> Result<TrackRecord, Error> {
        Ok(self.store().track_record(self.name()?).await?)
    }

    async fn learn_from_audition(&self, commit: &str, results: &[Auditioned]) -> Result<(), Error> {
        let owner = self.name()?;
        Auditioned::validate_all(commit, results)?;
        Ok(self.store().learn_from_audition(owner, commit, results, self.service.now()).await?)
    }

    async fn examples(&self) -> Result<Vec<Example>, Error> {
        Ok(self.store().examples(self.name()?).await?)
    }

    async fn add_correction(&self, agent: &AgentId, text: &str) -> Result<(), Error> {
        let owner = self.name()?;
        check_text(text)?;
        Ok(self.store().add_correction(owner, agent, text).await?)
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
