//! One process's work for a team: taking it from its state into review, while its thread gets replies.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use callboard_board::wire::MAX_EVENTS;
use callboard_board::{Board, Filter};
use callboard_core::budget::Budget;
use callboard_core::plan::{PlanRun, StepState};
use callboard_core::task::Kind;
use callboard_core::team::{Move, State, Team, TeamId};
use callboard_core::{Error, Event, Problem, TaskId, TaskSpec};
use tokio_util::sync::CancellationToken;

use super::call::receipt;
use super::tasks_for;
use crate::account::Account;
use crate::round::Services;
use crate::watch::Watch;

pub(super) struct TeamSession<'a> {
    pub services: Services<'a>,
    pub board: &'a dyn Board,
    pub id: TeamId,
    pub task: TaskId,
    /// The spec of the team's task.
    pub spec: &'a TaskSpec,
    /// The account and the watch of its plans and calls.
    pub account: Account,
    pub watch: Watch,
    /// The last of its task's events that the watch has been told of.
    told: AtomicI64,
}

impl<'a> TeamSession<'a> {
    /// `above` is the account of the team's task.
    pub async fn open(
        services: Services<'a>,
        team: &Team,
        spec: &'a TaskSpec,
        above: &Account,
        watch: Watch,
    ) -> Result<Self, Error> {
        if !services.project.repo.has_base(&spec.base).await {
            let message =
                format!("the state of the project that team {} started from is not stored here", team.id);
            return Err(Error::Refused(
                Problem::new(message).hint("run this in the folder where it was started"),
            ));
        }
        let (board, mut told) = (services.connection.patient_board().await?, 0);
        while let Some(last) = board.events(Some(&team.task), told, MAX_EVENTS, Duration::ZERO).await?.pop() {
            told = last.seq;
        }
        let account = above.hold(Budget::of_team(team));
        let session = Self {
            services,
            board,
            id: team.id.clone(),
            task: team.task.clone(),
            spec,
            account,
            watch,
            told: told.into(),
        };
        session.reconcile().await?;
        Ok(session)
    }

    pub(super) async fn team(&self) -> Result<Team, Error> {
        self.board.team(self.id.as_str()).await
    }

    pub(super) async fn steer(&self, step: Move) -> Result<Team, Error> {
        self.board.steer(&self.id, &step).await
    }

    /// Tells the watch what has happened to the team, whoever did it. If nothing has, it waits up to `wait`.
    pub(super) async fn relay(&self, wait: Duration) -> Result<(), Error> {
        let after = self.told.load(Ordering::Relaxed);
        for recorded in self.board.events(Some(&self.task), after, MAX_EVENTS, wait).await? {
            self.told.store(recorded.seq, Ordering::Relaxed);
            if matches!(&recorded.event, Event::Team { team, .. } if *team == self.id) {
                self.watch.tell(&self.task, &recorded.event);
            }
        }
        Ok(())
    }

    /// Puts every task and subtask of the team's on its record, also one whose end no process saw.
    async fn reconcile(&self) -> Result<(), Error> {
        let team = self.team().await?;
        let mut tasks = tasks_for(self.services, &team).await?;
        tasks.retain(|task| task.kind() != Kind::Plan);
        while let Some(task) = tasks.pop() {
            tasks.extend(
                self.board.tasks(&Filter { parent: Some(task.id.clone()), ..Filter::default() }).await?,
            );

            let id = Some(&task.id);
            if let Some(step) = team.steps.iter().find(|step| step.task.as_ref() == id) {
                if step.is_active() && task.status.is_finished() {
                    self.report_step(step.clone(), &StepState::default().following(&task)).await?;
                }
            } else if team.turns.iter().all(|turn| turn.task.as_ref() != id)
                && team.calls.iter().all(|call| call.task != task.id)
                && task.status.is_finished()
                && let Some(call) = receipt(&team, &task)
            {
                self.steer(Move::Called { call }).await?;
            }
        }
        Ok(())
    }

    /// Takes the team on from its state into review, while its thread is served. Gives its latest plan.
    ///
    /// [`Error::Refused`] says why the chair gave no plan.
    pub async fn work(&self) -> Result<PlanRun, Error> {
        let no_more_work = CancellationToken::new();
        let working = async {
            let _ended = no_more_work.drop_guard_ref();
            Box::pin(self.advance()).await
        };
        let serving =
            async { Box::pin(self.serve(&no_more_work)).await.inspect_err(|_| self.watch.stop.cancel()) };
        let (run, served) = tokio::join!(working, serving);
        served.and(self.reconcile().await).and(run)
    }

    async fn advance(&self) -> Result<PlanRun, Error> {
        let team = self.team().await?;
        let run = match (team.state, team.plans.last()) {
            (State::Planning, _) => self.execute(&team, self.ask_for_plan().await?).await?,
            (State::Executing, Some(plan)) => self.resume(&team, plan).await?,
            (State::Review, Some(plan)) => return self.board.plan(plan.as_str()).await,
            (state, _) => return Err(Error::Refused(Problem::new(format!("team {} is {state}", team.id)))),
        };
        // Work that was stopped stays as it is, to be resumed.
        if !self.watch.stop.is_cancelled()
            && (run.task.status.has_result() || self.account.exhausted().is_none())
        {
            self.review(&run).await?;
        }
        Ok(run)
    }
}
