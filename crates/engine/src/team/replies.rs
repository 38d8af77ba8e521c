//! Serving the thread: having each reply made when its turn is free.
//!
//! The board says who gets a turn, so any number of processes may do this at once.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use callboard_board::MAX_WAIT;
use callboard_core::runner::Purpose;
use callboard_core::team::{Call, Move, Reply, Seat, State, Team, TeamTurn};
use callboard_core::{Attempt, Error, Event, Problem, Status, Task, TaskId};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::call::{Ask, receipt, why_no_result};
use super::prompts;
use super::session::TeamSession;
use crate::{recovery, run};

/// A turn whose task is not stored after this long was taken by a process that has died.
const ABANDONED: Duration = Duration::from_secs(60);
/// Before a turn that the board refused is looked at again. Its clock may be behind this one.
const RETRY_AFTER: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Replying {
    /// The turns that this process is making.
    making: Mutex<HashSet<u32>>,
    /// Those that it has tried and left for later, as their runner may be rate-limited.
    left: Mutex<HashSet<u32>>,
    freed: Notify,
}

fn locked(turns: &Mutex<HashSet<u32>>) -> MutexGuard<'_, HashSet<u32>> {
    turns.lock().unwrap_or_else(PoisonError::into_inner)
}

impl TeamSession<'_> {
    /// Goes on until there is `no_more_work`, and each turn is answered or waits for something other than a cooldown.
    pub(super) async fn serve(&self, no_more_work: &CancellationToken) -> Result<(), Error> {
        let (replying, (sender, mut turns)) = (Replying::default(), unbounded_channel::<(Team, TeamTurn)>());
        // Apart from the watching, so that no reply stands still while that waits for the board.
        let making = async {
            let (mut running, mut result) = (FuturesUnordered::new(), Ok(()));
            loop {
                tokio::select! {
                    Some((team, turn)) = turns.recv() => running.push(Box::pin(self.make(team, turn, &replying))),
                    Some(made) = running.next() => result = result.and(made.inspect_err(|_| self.watch.stop.cancel())),
                    else => return result,
                }
            }
        };
        let watching = async {
            self.watch_thread(&replying, sender, no_more_work).await.inspect_err(|_| self.watch.stop.cancel())
        };
        let (made, watched) = tokio::join!(making, watching);
        made.and(watched)?;
        self.relay(Duration::ZERO).await
    }

    async fn watch_thread(
        &self,
        replying: &Replying,
        turns: UnboundedSender<(Team, TeamTurn)>,
        no_more_work: &CancellationToken,
    ) -> Result<(), Error> {
        while !self.watch.stop.is_cancelled() {
            // Read first: what ends after this may give turns that the team as read next does not have.
            let (is_last, making) = (no_more_work.is_cancelled(), locked(&replying.making).clone());
            let (team, now) = (self.team().await?, self.services.connection.now());
            if team.state == State::Cancelled {
                self.watch.stop.cancel();
            }
            if self.end_others_turns(&team, &making).await? | self.look_for_unseen(&team).await? {
                continue;
            }
            let free = team.turns.iter().find(|turn| {
                let is_in_hand =
                    team.turns.iter().any(|other| other.who == turn.who && making.contains(&other.number));
                !is_in_hand
                    && team.holdup(turn, now).is_none()
                    && !locked(&replying.left).contains(&turn.number)
            });
            if let Some(turn) = free.filter(|_| self.account.exhausted().is_none()) {
                locked(&replying.making).insert(turn.number);
                turns.send((team.clone(), turn.clone())).ok();
                continue;
            }
            let cooling = team.turns.iter().filter(|turn| !locked(&replying.left).contains(&turn.number));
            let rested = cooling.filter_map(|turn| team.holdup(turn, now)?.ends()).min();
            if is_last && making.is_empty() && rested.is_none() {
                break;
            }
            tokio::select! {
                relayed = self.relay(MAX_WAIT) => relayed?,
                () = sleep(rested.map_or(MAX_WAIT, |rested| rested.duration_since(now).unsigned_abs())) => {}
                () = replying.freed.notified() => {}
                () = no_more_work.cancelled(), if !is_last => {}
                () = self.watch.stop.cancelled() => {}
            }
        }
        Ok(())
    }

    async fn make(&self, team: Team, turn: TeamTurn, replying: &Replying) -> Result<(), Error> {
        let made = self.take(&team, &turn).await;
        if let Ok(false) = made {
            locked(&replying.left).insert(turn.number);
        }
        locked(&replying.making).remove(&turn.number);
        replying.freed.notify_one();
        made.map(drop)
    }

    /// `false`: the turn waits again, and would fare no better at once.
    async fn take(&self, team: &Team, turn: &TeamTurn) -> Result<bool, Error> {
        let seat =
            team.charter.seat(&turn.who).ok_or_else(|| Problem::new("the turn is for nobody on the team"))?;
        let ask = self.ask_for_reply(team, turn, seat).await?;
        if seat.member.is_some() {
            let task = self.post(ask).await?;
            if !self.claim(turn, &task.id).await? {
                return recovery::cancel_if_active(self.services.connection, &task).await.map(|()| true);
            }
            let task = self.follow(task, seat).await?;
            return if task.status.is_finished() { self.end(team, &task).await } else { Ok(false) };
        }
        let id = run::new_id();
        if !self.claim(turn, &id).await? {
            return Ok(true);
        }
        match self.call(id.clone(), ask).await {
            Ok(task) => self.end(team, &task).await,
            Err(Error::Invalid(problem) | Error::Refused(problem)) => {
                self.close(id, None, Reply::Failed { reason: problem.message }).await
            }
            Err(error) => self.close(id, None, Reply::Deferred).await.and(Err(error)),
        }
    }

    async fn ask_for_reply<'s>(
        &self,
        team: &Team,
        turn: &TeamTurn,
        seat: &'s Seat,
    ) -> Result<Ask<'s>, Error> {
        let briefing = self.briefing(team, seat).await?;
        let message = self.board.thread(&self.id, Some(turn.message - 1), 1).await?.pop();
        // While the plan runs, the work that a teammate knows is that of its own last step.
        let own =
            team.current_steps().filter(|step| step.teammate == seat.name && step.status.has_result()).last();
        let on = match own.and_then(|step| step.task.as_ref()).filter(|_| team.state == State::Executing) {
            Some(step) => self.board.task(step.as_str()).await?.work(),
            None => self.work_so_far(team).await?,
        };
        Ok(Ask {
            seat,
            purpose: Purpose::Reply,
            text: prompts::reply(team, turn, message.as_ref()),
            briefing,
            on,
        })
    }

    /// Whether this process has got the turn.
    async fn claim(&self, turn: &TeamTurn, task: &TaskId) -> Result<bool, Error> {
        match self.steer(Move::TakeTurn { turn: turn.number, task: task.clone() }).await {
            Err(Error::Refused(_)) => sleep(RETRY_AFTER).await,
            taken => return taken.map(|_| true),
        }
        Ok(false)
    }

    /// Follows a posted reply to its end. One that no worker takes in good time stays on the board.
    async fn follow(&self, task: Task, seat: &Seat) -> Result<Task, Error> {
        let watch = self.watch_for(seat, Purpose::Reply);
        let text =
            format!("{} is asked: {}", seat.name, task.reason.as_deref().unwrap_or("a worker has taken it"));
        self.watch.tell(&self.task, &Event::Notice { text });
        let following = self.services.connection.follow(&task.id, &watch, |_| {});
        let neglected = async {
            loop {
                sleep(self.services.project.config.board.question_timeout.duration()).await;
                let task = self.board.task(task.id.as_str()).await?;
                if task.status == Status::Open {
                    let text =
                        format!("a reply stays on the board: {}", task.reason.as_deref().unwrap_or_default());
                    self.watch.tell(&self.task, &Event::Notice { text });
                    return Ok(task);
                }
            }
        };
        tokio::select! {
            task = following => {
                let task = task?;
                if task.status == Status::Open && !watch.stop.is_cancelled() {
                    // Its owner has declined it.
                    recovery::cancel_if_active(self.services.connection, &task).await?;
                    let reason = task.reason.clone().unwrap_or_default();
                    self.close(task.id.clone(), None, Reply::Failed { reason }).await?;
                }
                Ok(task)
            }
            task = neglected => task,
            _ = self.account.wait_for_overrun() => {
                recovery::cancel_if_active(self.services.connection, &task).await?;
                self.board.task(task.id.as_str()).await
            }
        }
    }

    /// Ends the turn of a finished task. `false`: it waits again.
    async fn end(&self, team: &Team, task: &Task) -> Result<bool, Error> {
        self.account.refresh().await?;
        // A reply that has passed its own token limit would do so again, so it fails and is not deferred.
        let is_too_dear = task.usage.tokens > Some(task.spec.limits.max_tokens.get());
        let reply = match self.answer(task).await? {
            Some(text) => Reply::Given { text },
            None if task.attempts.last().is_none_or(Attempt::was_cut_short) && !is_too_dear => {
                Reply::Deferred
            }
            None => Reply::Failed { reason: why_no_result(task) },
        };
        self.close(task.id.clone(), receipt(team, task), reply).await
    }

    async fn close(&self, task: TaskId, call: Option<Call>, reply: Reply) -> Result<bool, Error> {
        let is_over = reply != Reply::Deferred;
        match self.steer(Move::EndTurn { task, call, reply }).await {
            // Another process has seen the task end too.
            Ok(_) | Err(Error::Refused(_)) => Ok(is_over),
            Err(error) => Err(error),
        }
    }

    /// Ends the turns whose tasks ended with no process watching. Says whether there were any.
    async fn end_others_turns(&self, team: &Team, making: &HashSet<u32>) -> Result<bool, Error> {
        let mut ended = false;
        for turn in &team.turns {
            let (Some(id), Some(at), false) = (&turn.task, turn.taken_at, making.contains(&turn.number))
            else {
                continue;
            };
            match self.board.task(id.as_str()).await {
                Ok(task) if task.status.is_finished() => self.end(team, &task).await?,
                Err(Error::NotFound(_)) if at + ABANDONED < self.services.connection.now() => {
                    self.close(id.clone(), None, Reply::Deferred).await?
                }
                Ok(_) | Err(Error::NotFound(_)) => continue,
                Err(error) => return Err(error),
            };
            ended = true;
        }
        Ok(ended)
    }
}
