//! A team's thread, and what a message sets in motion.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::deliverable::Deliverable;
use super::{Denial, Outbox, Part, StateWrite, Team, TeamEvent, refused};
use crate::text::excerpt;
use crate::{Problem, TaskId};

pub const MAX_MESSAGE_BYTES: usize = 64 << 10;

/// In a longer thread agents cannot post messages. Their final answers are still added, and other caps limit those.
const MAX_MESSAGES: u32 = 1000;

/// The most refusals that are reported for one message.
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

    /// Adds a message from a caller who waits for the result, and so is told directly of anything that was refused.
    pub fn say(&mut self, speaker: &Speaker, text: &str, outbox: &mut Outbox) -> Result<Said, Denial> {
        self.check_open()?;
        if text.trim().is_empty() || text.len() > MAX_MESSAGE_BYTES {
            let message = format!("a message is some text, up to {} KiB", MAX_MESSAGE_BYTES >> 10);
            return Err(Problem::new(message).into());
        }
        if speaker.part != Part::Owner && self.message_count >= MAX_MESSAGES {
            return Err(refused(format!("the thread has reached {MAX_MESSAGES} messages")));
        }
        if speaker.part == Part::Owner {
            self.reset_for_owner();
        }
        let said = self.hear(speaker, text, outbox);
        let is_for_anyone = said.message.mentions.is_empty() && !super::deliverable::is_tagged(text);
        if matches!(speaker.part, Part::Owner | Part::Teammate) && is_for_anyone {
            self.let_chair_speak_up(&said.message, self.depth_of(speaker), outbox);
        }
        if !said.refusals.is_empty() {
            self.announce(&refusal(&said.message.author, said.message.number, &said.refusals), outbox);
        }
        Ok(said)
    }

    /// Adds an agent's final answer as its message. The agent has ended, so if a part is refused it gets a turn to fix it.
    pub(super) fn report(&mut self, speaker: &Speaker, answer: &str, outbox: &mut Outbox) {
        if !answer.trim().is_empty() {
            let said = self.hear(speaker, &excerpt(answer, MAX_MESSAGE_BYTES), outbox);
            let depth = self.depth_of(speaker);
            self.send_back(&speaker.name, said.message.number, depth, &said.refusals, outbox);
        }
    }

    pub(super) fn send_back(
        &mut self,
        to: &str,
        message: u32,
        depth: u32,
        refusals: &[String],
        outbox: &mut Outbox,
    ) {
        if !refusals.is_empty() {
            let notice = self.append(&board(), &refusal(to, message, refusals), vec![to.into()], outbox);
            // One reply puts right all that is wrong with a message, however many notices that took.
            if !self.turns.iter().any(|turn| turn.sent_back == Some(message) && turn.task.is_none()) {
                self.give_turn(to, notice.number, depth, true, Some(message), outbox);
            }
        }
    }

    /// Adds a message of Callboard's own, which wakes nobody whatever names it holds.
    pub(super) fn announce(&mut self, text: &str, outbox: &mut Outbox) {
        self.append(&board(), text, Vec::new(), outbox);
    }

    fn hear(&mut self, speaker: &Speaker, text: &str, outbox: &mut Outbox) -> Said {
        let others = self.charter.mentioned(text).into_iter();
        let others = others.filter(|seat| speaker.part == Part::Owner || seat.name != speaker.name);
        let message = self.append(speaker, text, others.map(|seat| seat.name.clone()).collect(), outbox);
        // Only a twin that speaks of its own accord answers for the chair. One that Callboard called was asked about
        // something else, and may not have seen the latest message.
        if speaker.part != Part::Owner && speaker.task.is_none() && speaker.name == self.charter.twin().name {
            self.cover_for_chair(outbox);
        }
        let depth = self.depth_of(speaker);
        for name in &message.mentions {
            self.give_turn(name, message.number, depth, true, None, outbox);
        }
        let (deliverables, mut refusals) = self.collect(&message, depth, outbox);
        for write in StateWrite::all_in(text) {
            let written =
                write.map_err(Denial::from).and_then(|write| self.write_state(&speaker.name, write, outbox));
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
        outbox: &mut Outbox,
    ) -> Message {
        self.message_count += 1;
        let message = Message {
            number: self.message_count,
            at: outbox.now,
            author: speaker.name.clone(),
            part: speaker.part,
            text: excerpt(text.trim(), MAX_MESSAGE_BYTES),
            mentions,
            task: speaker.task.clone(),
        };
        outbox.events.push(TeamEvent::Said { message: message.clone() });
        message
    }
}

fn board() -> Speaker {
    Speaker { name: "callboard".into(), part: Part::Board, task: None }
}

fn refusal(author: &str, message: u32, reasons: &[String]) -> String {
    format!("{author}, part of message {message} was not taken:\n- {}", reasons.join("\n- "))
}
