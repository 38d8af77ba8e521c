//! Who may do what to a team.

use async_trait::async_trait;
use callboard_core::Error;
use callboard_core::board::Caller;
use callboard_core::notes::Author;
use callboard_core::task::Lease;
use callboard_core::team::{
    Denial, Founding, Message, Move, Outbox, Said, Saying, SharedState, Speaker, StateWrite, Team, TeamId,
};

use super::{MAX_MESSAGES, MAX_TEAMS, Teams};
use crate::Session;
use crate::access::forbidden;

impl Session {
    fn lease(&self) -> Option<&Lease> {
        match &self.caller {
            Caller::Attempt(lease) => Some(lease),
            Caller::Member(_) => None,
        }
    }

    /// The team, with who the caller is in its thread. `None`: another member, who may only read.
    async fn team_to_read(&self, id: &TeamId) -> Result<(Team, Option<Speaker>), Error> {
        let team = self.store().team(id).await?;
        let Some(lease) = self.lease() else {
            let speaker = (self.owns_all || *self.name()? == team.owner).then(|| team.as_owner());
            return Ok((team, speaker));
        };
        let task = self.store().task(&lease.task).await?;
        // Any member can give a task the team's label, so only tasks that the team's owner posted count.
        let is_for_team = task.poster == team.owner && TeamId::of(&task.spec.labels).as_ref() == Some(id);
        let seat = team.charter.seat_for(&task, &team.owner).filter(|_| is_for_team);
        let seat = seat.ok_or_else(|| forbidden(format!("this attempt is not on team {id}")))?;
        let speaker = Speaker { name: seat.name.clone(), part: seat.part, task: Some(task.id) };
        Ok((team, Some(speaker)))
    }

    async fn team_to_write(&self, id: &TeamId) -> Result<(Team, Speaker), Error> {
        match self.team_to_read(id).await? {
            (team, Some(speaker)) => Ok((team, speaker)),
            (team, None) => {
                Err(forbidden(format!("{} is not on team {id}, which is {}'s", self.name()?, team.owner)))
            }
        }
    }

    /// Changes a team and passes its new messages to the usher. An attempt can do so only while its lease holds.
    async fn change<T: Send + 'static>(
        &self,
        team: &Team,
        change: impl FnOnce(&mut Team, &mut Outbox) -> Result<T, Denial> + Clone + Send + 'static,
    ) -> Result<(Team, T), Error> {
        let with_events =
            move |team: &mut Team, outbox: &mut Outbox| Ok((change(team, outbox)?, outbox.events.clone()));
        let (team, (result, events)) =
            self.store().change_team(team, self.lease(), self.service.now(), with_events).await?;
        self.service.hear_team(&team, &events).await;
        Ok((team, result))
    }

    async fn own_team(&self, id: &TeamId) -> Result<Team, Error> {
        self.member()?;
        Ok(self.team_to_write(id).await?.0)
    }
}

#[async_trait]
impl Teams for Session {
    async fn teams(&self, limit: u32) -> Result<Vec<Team>, Error> {
        self.member()?;
        Ok(self.store().teams(limit.min(MAX_TEAMS)).await?)
    }

    async fn team(&self, id: &str) -> Result<Team, Error> {
        let id = match (id, self.lease()) {
            ("last", Some(lease)) => TeamId::of(&self.store().task(&lease.task).await?.spec.labels)
                .ok_or_else(|| forbidden("this attempt is on no team"))?,
            ("last", None) => self.store().last_team(Some(self.name()?).filter(|_| !self.owns_all)).await?,
            _ => self.store().resolve_team(&id.to_lowercase()).await?,
        };
        Ok(self.team_to_read(&id).await?.0)
    }

    async fn thread(&self, team: &TeamId, after: Option<u32>, limit: u32) -> Result<Vec<Message>, Error> {
        let (latest, limit) = (self.team_to_read(team).await?.0.message_count, limit.min(MAX_MESSAGES));
        Ok(self.store().thread(team, after.unwrap_or(latest.saturating_sub(limit)), limit).await?)
    }

    async fn say(&self, team: &TeamId, saying: &Saying) -> Result<Said, Error> {
        let (team, mut speaker) = self.team_to_write(team).await?;
        if saying.twin {
            self.member()?;
            let twin = team.charter.twin();
            speaker = Speaker { name: twin.name.clone(), part: twin.part, task: None };
        }
        let text = saying.text.clone();
        Ok(self.change(&team, move |team, outbox| team.say(&speaker, &text, outbox)).await?.1)
    }

    async fn shared_state(&self, team: &TeamId) -> Result<SharedState, Error> {
        Ok(self.team_to_read(team).await?.0.shared_state()?.clone())
    }

    async fn write_shared_state(&self, team: &TeamId, write: &StateWrite) -> Result<SharedState, Error> {
        let ((team, speaker), write) = (self.team_to_write(team).await?, write.clone());
        Ok(self.change(&team, move |team, outbox| team.write_state(&speaker.name, write, outbox)).await?.1)
    }

    async fn delete_deliverable(&self, team: &TeamId, number: u32) -> Result<Team, Error> {
        let team = self.own_team(team).await?;
        Ok(self.change(&team, move |team, outbox| team.delete_deliverable(number, outbox)).await?.0)
    }

    async fn found_team(&self, founding: &Founding) -> Result<Team, Error> {
        self.own_task(&founding.task, "give it to a team").await?;
        // A team with the id of another task would be taken for that task's team.
        if founding.id.as_str() != founding.task.as_str()
            && self.store().task(&founding.id.as_str().into()).await.is_ok()
        {
            return Err(forbidden("a team cannot have another task's id"));
        }
        Ok(self.store().found_team(founding, self.service.now()).await?)
    }

    async fn steer(&self, team: &TeamId, step: &Move) -> Result<Team, Error> {
        let (team, made) = (self.own_team(team).await?, step.clone());
        let team = self.change(&team, move |team, outbox| team.make(made, outbox)).await?.0;
        // If the task has a result, the usher gets this feedback when that result is rejected.
        if let Move::Rework { why } = step
            && !self.store().task(&team.task).await?.status.has_result()
        {
            self.service.hear_turn(&team, why, Author::User).await;
        }
        Ok(team)
    }
}
