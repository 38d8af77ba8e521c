//! Following one task's events, until there is nothing more to wait for.

use std::collections::HashSet;
use std::time::Duration;

use callboard_core::board::StanceKind;
use callboard_core::{Error, Event, MemberId, Status, Task, TaskId};

use super::{Board, MAX_WAIT, Recorded};

const EVENTS_AT_ONCE: u32 = 200;

pub struct Following<'a> {
    board: &'a dyn Board,
    id: &'a TaskId,
    after: i64,
    wait: Duration,
    declined: HashSet<MemberId>,
}

impl<'a> Following<'a> {
    /// From the task's first event.
    pub fn new(board: &'a dyn Board, id: &'a TaskId) -> Self {
        Self { board, id, after: 0, wait: Duration::ZERO, declined: HashSet::new() }
    }

    /// Waits a while for more events. If no more are left to read, it also gives the task as it is now.
    pub async fn news(&mut self) -> Result<(Vec<Recorded>, Option<Task>), Error> {
        let wait = std::mem::replace(&mut self.wait, MAX_WAIT);
        let events = self.board.events(Some(self.id), self.after, EVENTS_AT_ONCE, wait).await?;
        for recorded in &events {
            self.after = recorded.seq;
            match &recorded.event {
                Event::Answered { owner, stance } if stance.kind == StanceKind::Declined => {
                    self.declined.insert(owner.clone());
                }
                Event::Answered { owner, stance } if stance.kind == StanceKind::Approved => {
                    self.declined.remove(owner);
                }
                Event::Reopened { .. } => self.declined.clear(),
                _ => {}
            }
        }
        if events.len() < EVENTS_AT_ONCE as usize {
            return Ok((events, Some(self.board.task(self.id.as_str()).await?)));
        }
        // The page may have been the last, and full by chance.
        self.wait = Duration::ZERO;
        Ok((events, None))
    }

    /// Whether `task` has finished, or the one member that it is for has declined it.
    pub fn is_over(&self, task: &Task) -> bool {
        let only = task.ticket.as_ref().and_then(|ticket| ticket.member.as_ref());
        let is_declined =
            task.status == Status::Open && only.is_some_and(|only| self.declined.contains(only));
        task.status.is_finished() || is_declined
    }
}
