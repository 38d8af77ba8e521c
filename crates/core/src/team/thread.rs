//! A team's thread, and what a message sets in motion.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::deliverable::Deliverable;
use super::{Denial, Minutes, Part, StateWrite, Team, TeamEvent, refused};
use crate::text::excerpt;
use crate::{Problem, TaskId};

pub const MAX_MESSAGE_BYTES: usize = 64 << 10;

/// Past this, agents are heard only through their answers, which the caps on steps and replies bound.
const MAX_MESSAGES: u32 = 1000;

/// The most refusals that one message is told of.
const REFUSALS_TOLD: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = TeamMessage)]
pub struct Message {
    /// From 1.
    pub number: u32,
    pub at: Timestamp,
    pub author: String,
    pub part: Part,
    pub text: String,
    /// The seats that it asked for a reply.
    pub mentions: Vec<String>,
    /// The step or call that it came from.
    pub task: Option<TaskId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Saying {
    pub text: String,
    /// The owner's twin is speaking for them.
    #[serde(default)]
    pub twin: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = TeamSaid)]
pub struct Said {
    pub message: Message,
    /// The rows that it added or corrected. Paths and commits follow once they have been found.
    pub deliverables: Vec<Deliverable>,
    /// Why some of its tags were not taken.
    pub refusals: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Speaker {
    pub name: String,
    pub part: Part,
    /// The step or call that an agent speaks from.
    pub task: Option<TaskId>,
}

impl Team {
    pub fn as_owner(&self) -> Speaker {
        Speaker { name: self.owner.to_string(), part: Part::Owner, task: None }
    }

    pub fn as_seat(&self, name: &str, task: Option<&TaskId>) -> Result<Speaker, Denial> {
        let unknown = || Problem::new(format!("team {} has nobody of that name", self.id));
        let seat = self.charter.seat(name).ok_or_else(unknown)?;
        Ok(Speaker { name: seat.name.clone(), part: seat.part, task: task.cloned() })
    }

    /// Takes a message from someone who is there to hear what became of it.
    pub fn say(&mut self, speaker: &Speaker, text: &str, minutes: &mut Minutes) -> Result<Said, Denial> {
        self.check_open()?;
        if text.trim().is_empty() || text.len() > MAX_MESSAGE_BYTES {
            return Err(Problem::new(format!(
                "a message is some text, up to {} KiB",
                MAX_MESSAGE_BYTES >> 10
            ))
            .into());
        }
        if speaker.part != Part::Owner && self.message_count >= MAX_MESSAGES {
            return Err(refused(format!("the thread has reached {MAX_MESSAGES} messages")));
        }
        if speaker.part == Part::Owner {
            self.open_round();
        }
        let said = self.hear(speaker, text, minutes);
        let is_for_anyone = said.message.mentions.is_empty() && !super::deliverable::is_tagged(text);
        if matches!(speaker.part, Part::Owner | Part::Teammate) && is_for_anyone {
            self.let_chair_speak_up(&said.message, self.depth_of(speaker), minutes);
        }
        if !said.refusals.is_empty() {
            self.announce(&refusal(&said.message.author, said.message.number, &said.refusals), minutes);
        }
        Ok(said)
    }

    /// Takes an agent's final answer as its message. It has gone by now, so a refusal gives it a turn.
    pub(super) fn report(&mut self, speaker: &Speaker, answer: &str, minutes: &mut Minutes) {
        if !answer.trim().is_empty() {
            let said = self.hear(speaker, &excerpt(answer, MAX_MESSAGE_BYTES), minutes);
            self.send_back(
                &speaker.name,
                said.message.number,
                self.depth_of(speaker),
                &said.refusals,
                minutes,
            );
        }
    }

    pub(super) fn send_back(
        &mut self,
        to: &str,
        message: u32,
        depth: u32,
        refusals: &[String],
        minutes: &mut Minutes,
    ) {
        if !refusals.is_empty() {
            let notice = self.append(&board(), &refusal(to, message, refusals), vec![to.into()], minutes);
            // One reply puts right all that is wrong with a message, however many notices that took.
            if !self.turns.iter().any(|turn| turn.sent_back == Some(message) && turn.task.is_none()) {
                self.give_turn(to, notice.number, depth, true, Some(message), minutes);
            }
        }
    }

    /// Adds a message of Callboard's own, which wakes nobody whatever names it holds.
    pub(super) fn announce(&mut self, text: &str, minutes: &mut Minutes) {
        self.append(&board(), text, Vec::new(), minutes);
    }

    fn hear(&mut self, speaker: &Speaker, text: &str, minutes: &mut Minutes) -> Said {
        let others = self.charter.mentioned(text).into_iter();
        let others = others.filter(|seat| speaker.part == Part::Owner || seat.name != speaker.name);
        let message = self.append(speaker, text, others.map(|seat| seat.name.clone()).collect(), minutes);
        // A twin that Callboard called was asked about something else, and may not have seen the latest.
        if speaker.part != Part::Owner && speaker.task.is_none() && speaker.name == self.charter.twin().name {
            self.cover_for_chair(minutes);
        }
        let depth = self.depth_of(speaker);
        for name in &message.mentions {
            self.give_turn(name, message.number, depth, true, None, minutes);
        }
        let (deliverables, mut refusals) = self.collect(&message, depth, minutes);
        for write in StateWrite::all_in(text) {
            let written =
                write.map_err(Denial::from).and_then(|write| self.write_state(&speaker.name, write, minutes));
            refusals.extend(written.err().map(|denial| match denial {
                Denial::Stale(current) => format!(
                    "the shared state was not written, as it is now at version {}: {}",
                    current.version,
                    excerpt(&current.value.to_string(), 2000)
                ),
                other => format!("the shared state was not written: {other}"),
            }));
        }
        refusals.truncate(REFUSALS_TOLD);
        Said { message, deliverables, refusals }
    }

    pub(super) fn append(
        &mut self,
        speaker: &Speaker,
        text: &str,
        mentions: Vec<String>,
        minutes: &mut Minutes,
    ) -> Message {
        self.message_count += 1;
        let message = Message {
            number: self.message_count,
            at: minutes.now,
            author: speaker.name.clone(),
            part: speaker.part,
            text: excerpt(text.trim(), MAX_MESSAGE_BYTES),
            mentions,
            task: speaker.task.clone(),
        };
        minutes.events.push(TeamEvent::Said { message: message.clone() });
        message
    }
}

fn board() -> Speaker {
    Speaker { name: "callboard".into(), part: Part::Board, task: None }
}

fn refusal(author: &str, message: u32, reasons: &[String]) -> String {
    format!("{author}, part of message {message} was not taken:\n- {}", reasons.join("\n- "))
}
