//! Who owes a reply, and when they may give it. A turn that is held back waits; none is dropped.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Call, Denial, Message, Outbox, Speaker, Team, TeamEvent, refused};
use crate::TaskId;
use crate::runner::Purpose;
use crate::text::headline;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TeamTurn {
    pub number: u32,
    pub who: String,
    /// The message to reply to.
    pub message: u32,
    /// `false`: nobody was mentioned, and the chair speaks up.
    pub prompted: bool,
    /// How many replies in a row have led to it.
    pub depth: u32,
    /// The task that is making the reply, and since when.
    pub task: Option<TaskId>,
    pub taken_at: Option<Timestamp>,
    /// The message of its agent's whose deliverables it is to put right.
    pub sent_back: Option<u32>,
}

/// How a turn that was taken ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[schema(as = TeamReply)]
pub enum Reply {
    Given {
        text: String,
    },
    /// The agent had its chance. The thread is told why there is no reply.
    Failed {
        reason: String,
    },
    /// It was cut short, and the turn waits again.
    Deferred,
}

/// Why a turn cannot be taken now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holdup {
    Closed,
    /// Its agent is replying.
    Busy,
    Depth(u32),
    Replies(u32),
    Spend(String),
    Cooldown(Timestamp),
}

impl Holdup {
    /// When it ends by itself, if it does.
    pub fn ends(&self) -> Option<Timestamp> {
        if let Self::Cooldown(until) = self { Some(*until) } else { None }
    }
}

impl fmt::Display for Holdup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed => write!(f, "the team has closed"),
            Self::Busy => write!(f, "a reply is being made"),
            Self::Depth(most) => write!(
                f,
                "agents have woken each other {most} times in a row; it waits for the owner to write"
            ),
            Self::Replies(most) => write!(f, "the team has reached its cap on replies, which is {most}"),
            Self::Spend(why) => f.write_str(why),
            Self::Cooldown(until) => write!(f, "it cools down until {}", until.strftime("%H:%M:%S UTC")),
        }
    }
}

impl Team {
    pub fn holdup(&self, turn: &TeamTurn, now: Timestamp) -> Option<Holdup> {
        let rules = &self.charter.rules;
        let mut taken = self.turns.iter().filter(|turn| turn.task.is_some());
        let replies = self.calls.iter().filter(|call| call.purpose == Purpose::Reply);
        let made = replies.clone().count() + taken.clone().count();
        let last = replies.filter(|call| call.who == turn.who).map(|call| call.ended_at).max();
        let rested =
            last.map(|last| last.saturating_add(rules.cooldown.duration()).unwrap_or(Timestamp::MAX));
        if self.state.is_closed() {
            Some(Holdup::Closed)
        } else if taken.any(|other| other.who == turn.who) {
            Some(Holdup::Busy)
        } else if made >= rules.replies as usize {
            Some(Holdup::Replies(rules.replies))
        } else if let Some(spent) = self.limits.exhausted(self.usage) {
            Some(Holdup::Spend(spent))
        } else if turn.depth >= rules.depth {
            Some(Holdup::Depth(rules.depth))
        } else {
            rested.filter(|rested| *rested > now).map(Holdup::Cooldown)
        }
    }

    pub(super) fn give_turn(
        &mut self,
        who: &str,
        message: u32,
        depth: u32,
        prompted: bool,
        sent_back: Option<u32>,
        outbox: &mut Outbox,
    ) {
        self.numbered.turns += 1;
        let number = self.numbered.turns;
        let turn = TeamTurn {
            number,
            who: who.into(),
            message,
            prompted,
            depth,
            task: None,
            taken_at: None,
            sent_back,
        };
        outbox.events.push(TeamEvent::TurnGiven { turn: turn.clone() });
        self.turns.push(turn);
    }

    /// How many replies in a row lead up to what `speaker` says.
    pub(super) fn depth_of(&self, speaker: &Speaker) -> u32 {
        let turn = self.turns.iter().find(|turn| turn.task.is_some() && turn.task == speaker.task);
        turn.map_or(0, |turn| turn.depth + 1)
    }

    /// Called when the owner writes. After that, agents may wake each other anew, and the chair may speak up once more.
    pub(super) fn reset_for_owner(&mut self) {
        self.chair_has_spoken_up = false;
        self.turns.iter_mut().for_each(|turn| turn.depth = 0);
    }

    pub(super) fn let_chair_speak_up(&mut self, message: &Message, depth: u32, outbox: &mut Outbox) {
        let first = !std::mem::replace(&mut self.chair_has_spoken_up, true);
        // One answer, made with the whole thread in view, serves all the messages that have waited for it.
        if first && !self.turns.iter().any(is_unprompted_and_waiting) {
            self.give_turn(&self.charter.chair().name.clone(), message.number, depth, false, None, outbox);
        }
    }

    /// Drops the chair's unprompted turn, because the twin has answered in its place.
    pub(super) fn cover_for_chair(&mut self, outbox: &mut Outbox) {
        let covered = self.turns.extract_if(.., |turn| is_unprompted_and_waiting(turn));
        outbox.events.extend(covered.map(|turn| TeamEvent::TurnCovered { turn }));
    }

    pub(super) fn take_turn(&mut self, number: u32, task: TaskId, outbox: &mut Outbox) -> Result<(), Denial> {
        let at = self.turns.iter().position(|turn| turn.number == number);
        let at = at.ok_or_else(|| refused(format!("turn {number} is over")))?;
        if let Some(holdup) = self.holdup(&self.turns[at], outbox.now) {
            return Err(refused(format!("turn {number} has to wait: {holdup}")));
        }
        let turn = &mut self.turns[at];
        (turn.task, turn.taken_at) = (Some(task), Some(outbox.now));
        outbox.events.push(TeamEvent::TurnTaken { turn: turn.clone() });
        Ok(())
    }

    /// `call` is `None` if no agent was started.
    pub(super) fn end_turn(
        &mut self,
        task: &TaskId,
        call: Option<Call>,
        reply: Reply,
        outbox: &mut Outbox,
    ) -> Result<(), Denial> {
        let at = self.turns.iter().position(|turn| turn.task.as_ref() == Some(task));
        let at = at.ok_or_else(|| refused(format!("task {task} has no turn")))?;
        let TeamTurn { number, who, message, .. } = self.turns[at].clone();
        call.into_iter().for_each(|call| self.add_call(call, outbox));
        match reply {
            Reply::Deferred => {
                (self.turns[at].task, self.turns[at].taken_at) = (None, None);
                outbox.events.push(TeamEvent::TurnGiven { turn: self.turns[at].clone() });
                return Ok(());
            }
            Reply::Given { text } => self.report(&self.as_seat(&who, Some(task))?, &text, outbox),
            Reply::Failed { reason } => self.announce(
                &format!("{who} could not reply to message {message}: {}", headline(&reason, 300)),
                outbox,
            ),
        }
        self.turns.retain(|turn| turn.number != number);
        Ok(())
    }
}

fn is_unprompted_and_waiting(turn: &TeamTurn) -> bool {
    !turn.prompted && turn.task.is_none()
}
