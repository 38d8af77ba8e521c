//! What teammates hand in with a `[DELIVERABLE]` tag, and how they correct it.

mod link;
mod parse;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(super) use self::parse::is_tagged;
pub use self::parse::{Candidate, candidates, declares_correction};
use super::{Denial, Message, Outbox, Part, Team, TeamEvent};
use crate::{Problem, TaskId};

const MAX_ROWS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = DeliverableKind)]
pub enum Kind {
    Link,
    Metaapp,
    Metafile,
    Commit,
    Path,
    Text,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Link => "link",
            Self::Metaapp => "metaapp",
            Self::Metafile => "metafile",
            Self::Commit => "commit",
            Self::Path => "path",
            Self::Text => "text",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Deliverable {
    pub number: u32,
    pub author: String,
    #[serde(flatten)]
    pub current: Version,
    /// What it was before each correction, oldest first.
    pub history: Vec<Version>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = DeliverableVersion)]
pub struct Version {
    pub kind: Kind,
    pub target: String,
    /// The message that handed it in.
    pub message: u32,
    pub at: Timestamp,
}

/// A path or commit that is recorded only if it exists. The board has no workspace, so the team's process looks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = UnseenDeliverable)]
pub struct Unseen {
    pub author: String,
    #[serde(flatten)]
    pub version: Version,
    /// The step or reply in whose workspace to look.
    pub task: Option<TaskId>,
    /// It may as well be a word, and is text if it is not found.
    pub or_text: bool,
    pub corrects: bool,
    /// The depth of the turn that its author gets if it is missing.
    pub depth: u32,
}

impl Team {
    /// Files what a teammate's message hands in. Gives the rows that changed, and why any were rejected.
    pub(super) fn collect(
        &mut self,
        message: &Message,
        depth: u32,
        outbox: &mut Outbox,
    ) -> (Vec<Deliverable>, Vec<String>) {
        let (mut rows, mut refusals) = (Vec::new(), Vec::new());
        if message.part != Part::Teammate {
            return (rows, refusals);
        }
        let corrects = declares_correction(&message.text);
        for candidate in candidates(&message.text) {
            let version = |kind, target| Version { kind, target, message: message.number, at: message.at };
            match candidate {
                _ if self.deliverables.len() + self.unseen.len() >= MAX_ROWS => {
                    refusals.push(format!("a team keeps at most {MAX_ROWS} deliverables"));
                    break;
                }
                Candidate::Rejected { reason } => refusals.push(reason),
                Candidate::Sure { kind, target } => {
                    rows.extend(self.file(&message.author, version(kind, target), corrects, outbox))
                }
                Candidate::IfFound { kind, target, or_text } => {
                    let (author, task) = (message.author.clone(), message.task.clone());
                    let unseen =
                        Unseen { author, version: version(kind, target), task, or_text, corrects, depth };
                    self.unseen.extend((!self.unseen.contains(&unseen)).then_some(unseen));
                }
            }
        }
        (rows, refusals)
    }

    pub(super) fn looked(&mut self, message: u32, target: &str, found: bool, outbox: &mut Outbox) {
        let is_meant =
            |unseen: &mut Unseen| unseen.version.message == message && unseen.version.target == target;
        for Unseen { author, version, or_text, corrects, depth, .. } in
            self.unseen.extract_if(.., is_meant).collect::<Vec<_>>()
        {
            if found || or_text {
                let kind = if found { version.kind } else { Kind::Text };
                self.file(&author, Version { kind, ..version }, corrects, outbox);
            } else {
                let place =
                    if version.kind == Kind::Commit { "the project's history" } else { "the workspace" };
                let reason = format!("there is no {} `{target}` in {place}", version.kind.as_str());
                self.send_back(&author, message, depth, &[reason], outbox);
            }
        }
    }

    pub fn delete_deliverable(&mut self, number: u32, outbox: &mut Outbox) -> Result<(), Denial> {
        let at = self.deliverables.iter().position(|row| row.number == number);
        let unknown =
            || Denial::NotFound(Problem::new(format!("team {} has no deliverable {number}", self.id)));
        self.deliverables.remove(at.ok_or_else(unknown)?);
        outbox.events.push(TeamEvent::DeliverableDeleted { number });
        Ok(())
    }

    /// Adds a row, or corrects one. `None`: it is a duplicate.
    fn file(
        &mut self,
        author: &str,
        new: Version,
        corrects: bool,
        outbox: &mut Outbox,
    ) -> Option<Deliverable> {
        if self.deliverables.iter().any(|row| row.current == new) {
            return None;
        }
        let deliverable = match corrected(&self.deliverables, author, &new).filter(|_| corrects) {
            Some(at) => {
                let row = &mut self.deliverables[at];
                row.history.push(std::mem::replace(&mut row.current, new));
                row.clone()
            }
            None => {
                self.numbered.deliverables += 1;
                let number = self.numbered.deliverables;
                let row = Deliverable { number, author: author.into(), current: new, history: Vec::new() };
                self.deliverables.push(row.clone());
                row
            }
        };
        outbox.events.push(TeamEvent::Delivered { deliverable: deliverable.clone() });
        Some(deliverable)
    }
}

/// The row that `new` would replace: its author's that shares its 64-digit id, or else their latest of its kind.
fn corrected(rows: &[Deliverable], author: &str, new: &Version) -> Option<usize> {
    if new.kind == Kind::Text {
        return None;
    }
    let own = rows.iter().enumerate().filter(|(_, row)| row.author == author);
    let latest = |fits: &dyn Fn(&Version) -> bool| {
        let fitting = own.clone().filter(|(_, row)| fits(&row.current));
        fitting.max_by_key(|(_, row)| row.current.message)
    };
    let id = link::long_id(&new.target);
    let by_id = latest(&|old| old.message < new.message && id.is_some() && link::long_id(&old.target) == id);
    // If the latest row of this kind came from the same message, that was the correction, and no older row is replaced.
    let by_kind = || latest(&|old| old.kind == new.kind).filter(|(_, row)| row.current.message < new.message);
    by_id.or_else(by_kind).map(|(at, _)| at)
}
