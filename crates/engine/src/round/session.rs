//! Which session of a vendor's CLI an attempt goes on from, and where its own is kept.

use std::path::PathBuf;

use callboard_core::log::OrLog;
use callboard_core::runner::Purpose;
use callboard_core::{Attempt, Error, RunnerKind};
use callboard_runners::adapters::{self, EarlierSession, Session};
use callboard_runners::process::Cell;

use super::attempt::Job;

impl Job<'_> {
    /// `None` if the runner has no sessions, or if nobody can reply to this kind of task.
    pub(super) async fn session(&self, attempt: &Attempt, kind: RunnerKind, cell: &Cell) -> Option<Session> {
        if !adapters::can_resume(kind) || !matches!(self.round.spec().purpose, Purpose::Work | Purpose::Ask) {
            return None;
        }
        let earlier = match self.last_turn_of_entrant(attempt) {
            Some(heard) => self.earlier_session(heard, cell).await.or_log("prepare to resume a session"),
            None => None,
        };
        Some(Session { keep_in: self.session_folder(attempt), earlier })
    }

    /// The attempt in which this attempt's entrant made the work that it now goes on from.
    fn last_turn_of_entrant(&self, attempt: &Attempt) -> Option<&Attempt> {
        let task = &self.round.task;
        let heard = task.authored_in(self.round.continued()?);
        // A reply of that round may have come only in time for a later attempt, and a resuming prompt would leave it out.
        let is_later = |other: &Attempt| other.round == heard.round && other.number > heard.number;
        let may_have_missed_a_reply =
            task.attempts.iter().any(is_later) && task.replies_of(heard.round).next().is_some();
        (heard.entrant == attempt.entrant && !may_have_missed_a_reply).then_some(heard)
    }

    async fn earlier_session(&self, heard: &Attempt, cell: &Cell) -> Result<EarlierSession, Error> {
        let attachments = self.attachments(cell, true, Some(heard.round)).await?;
        let prompt = self.resuming_prompt(heard, &cell.dir, &attachments).await?;
        Ok(EarlierSession { folder: self.session_folder(heard), prompt, attachments: attachments.files })
    }

    fn session_folder(&self, attempt: &Attempt) -> PathBuf {
        let sessions = self.round.services.project.sessions();
        sessions.join(self.round.task.id.as_str()).join(attempt.number.to_string())
    }
}
