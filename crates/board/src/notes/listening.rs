//! What a board takes from its own work: turns for the usher, and notes of failures and rejections.
//!
//! All of this happens after the work has been stored, so an error here is only logged.

use std::sync::Arc;

use callboard_core::attempt::Verdict;
use callboard_core::log::OrLog;
use callboard_core::notes::{Author, Evidence, NewNote, Observed, Queued, Sign, Skip, Turn};
use callboard_core::{Attempt, Error, MemberId, Task, TaskId, TaskSpec, id};
use callboard_routing::recall::is_acknowledgement;
use jiff::Timestamp;
use tokio::sync::Notify;

use crate::Service;

/// Which turns a board queues for its usher.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Listening {
    Off,
    #[default]
    ToTopicsWithNotes,
    /// The usher extracts notes from turns, so it also needs the turns of topics that have no note yet.
    ToAll,
}

impl Service {
    #[must_use]
    pub fn listening(mut self, listening: Listening) -> Self {
        self.listening = listening;
        self
    }

    /// This is notified of each turn that this process queues.
    pub fn queued(&self) -> &Arc<Notify> {
        &self.queued
    }

    pub(crate) async fn queue(
        &self,
        turn: &Turn,
        member: &MemberId,
        at: Timestamp,
    ) -> Result<Observed, Error> {
        let is_heard = match self.listening {
            Listening::Off => false,
            Listening::ToAll if turn.by == Author::User => true,
            _ => self.store.has_topic(&turn.topic).await?,
        };
        if !is_heard {
            return Ok(Observed { turn: None, skipped: Some(Skip::NoFadedNotes) });
        }
        let queued =
            Queued { id: id::random(&mut rand::rng()), turn: turn.shortened(), member: member.clone(), at };
        let (id, skip) =
            (queued.id.clone(), is_acknowledgement(&queued.turn.text).then_some(Skip::Acknowledgement));
        Ok(match self.store.queue_turn(queued, skip).await? {
            None => {
                self.queued.notify_one();
                Observed { turn: Some(id), skipped: (turn.by == Author::Agent).then_some(Skip::Agent) }
            }
            skipped => Observed { turn: None, skipped },
        })
    }

    pub(crate) async fn hear_task(&self, spec: &TaskSpec, poster: &MemberId) {
        if let (Some(topic), Author::User) = (&spec.topic, spec.written_by) {
            let turn = Turn { topic: topic.clone(), text: spec.text.clone(), by: Author::User };
            self.queue(&turn, poster, self.now()).await.or_log("queue a task for the usher");
        }
    }

    /// Queues an attempt's answer for the usher, and makes a note of a check that it failed.
    pub(crate) async fn hear_attempt(&self, task: &TaskId, attempt: &Attempt, owner: &MemberId) {
        let is_news = !attempt.answer.is_empty() || attempt.checks.iter().any(|result| !result.passed);
        if !is_news || attempt.made_in() != attempt.number {
            return;
        }
        let Some(task) = self.store.task(task).await.or_log("read a task for its notes") else { return };
        let (Some(topic), now) = (&task.spec.topic, self.now()) else { return };
        let reply = Turn { topic: topic.clone(), text: attempt.answer.clone(), by: Author::Agent };
        if !reply.text.is_empty() {
            self.queue(&reply, owner, now).await.or_log("queue an answer for the usher");
        }
        if let Some(note) = NewNote::of_failure(topic, &task, attempt) {
            let observed = from_attempt(&task, attempt.number, Evidence::new(Sign::Observed, owner, now));
            self.note_from(&task.id, note, observed).await;
        }
    }

    /// Queues the reason for a rejection for the usher, and makes a note of it.
    pub(crate) async fn hear_verdict(&self, task: &Task, attempt: u32, verdict: &Verdict, member: &MemberId) {
        let (Some(topic), Verdict::Rejected { why: Some(why) }) = (&task.spec.topic, verdict) else { return };
        let (turn, now) = (Turn { topic: topic.clone(), text: why.clone(), by: Author::User }, self.now());
        self.queue(&turn, member, now).await.or_log("queue a rejection for the usher");
        let stated = from_attempt(task, attempt, Evidence::new(Sign::Stated(Author::User), member, now));
        self.note_from(&task.id, NewNote::of_rejection(topic, task, why), stated).await;
    }

    /// Stores a note that came from `task`, unless it is empty.
    pub(crate) async fn note_from(&self, task: &TaskId, new: NewNote, evidence: Evidence) {
        if new.validate().is_ok() {
            let note = new.into_note(id::random(&mut rand::rng()), Some(task.clone()), evidence.at);
            self.store.add_note(note, evidence).await.or_log("store a note");
        }
    }
}

/// Names the attempt that evidence came from, so that it is counted once however often it is reported.
fn from_attempt(task: &Task, attempt: u32, evidence: Evidence) -> Evidence {
    Evidence { source: Some(format!("attempt {attempt} of task {}", task.id)), ..evidence }
}
