//! What a board takes from its own work: turns for the usher, and notes of failures and rejections.
//!
//! It is all done after the work's own write, and no error here is the work's.

use std::sync::Arc;

use callboard_core::attempt::Verdict;
use callboard_core::log::OrLog;
use callboard_core::notes::{Author, Evidence, NewNote, Observed, Queued, Sign, Skip, Turn};
use callboard_core::{Attempt, MemberId, Task, TaskId, TaskSpec, id};
use callboard_routing::recall::is_acknowledgement;
use jiff::Timestamp;
use tokio::sync::Notify;

use crate::Service;
use callboard_core::Error;

/// Which turns a board queues for its usher.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Listening {
    Off,
    #[default]
    ToTopicsWithNotes,
    /// Notes are extracted, so a topic's first may come from a turn.
    ToAll,
}

impl Service {
    #[must_use]
    pub fn listening(mut self, listening: Listening) -> Self {
        self.listening = listening;
        self
    }

    /// It is told of each turn that this process queues.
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

    /// Its answer is a reply, and its failure a note.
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
            self.learn(note, &task.id, attempt.number, Evidence::new(Sign::Observed, owner, now)).await;
        }
    }

    /// The reason for a rejection is a turn, which may be a correction, and a note.
    pub(crate) async fn hear_verdict(&self, task: &Task, attempt: u32, verdict: &Verdict, judge: &MemberId) {
        let (Some(topic), Verdict::Rejected { why: Some(why) }) = (&task.spec.topic, verdict) else { return };
        let (turn, now) = (Turn { topic: topic.clone(), text: why.clone(), by: Author::User }, self.now());
        self.queue(&turn, judge, now).await.or_log("queue a rejection for the usher");
        let stated = Evidence::new(Sign::Stated(Author::User), judge, now);
        self.learn(NewNote::of_rejection(topic, task, why), &task.id, attempt, stated).await;
    }

    async fn learn(&self, new: NewNote, task: &TaskId, attempt: u32, evidence: Evidence) {
        if new.validate().is_ok() {
            let note = new.into_note(id::random(&mut rand::rng()), Some(task.clone()), evidence.at);
            let source = Some(format!("attempt {attempt} of task {task}"));
            self.store.add_note(note, Evidence { source, ..evidence }).await.or_log("store a note");
        }
    }
}
