//! Which of a task's attempts the user has taken. Their files hold the work of one attempt at most.

use super::{Kind, Task};
use crate::Attempt;
use crate::attempt::Verdict;

impl Task {
    /// The attempt that the user applied last, even if they have rejected it since.
    pub fn applied(&self) -> Option<&Attempt> {
        let marked = self.attempts.iter().find(|attempt| attempt.last_applied);
        marked.or_else(|| self.attempts.iter().rfind(|attempt| attempt.verdict == Some(Verdict::Applied)))
    }

    /// Whether the work of `attempt` is applied, by itself or as a part of a later turn.
    pub fn has_applied(&self, attempt: &Attempt) -> bool {
        let is_held = |last: &Attempt| self.lineage(last).any(|held| held.number == attempt.number);
        self.applied().is_some_and(|last| {
            last.number == attempt.number || (attempt.verdict == Some(Verdict::Applied) && is_held(last))
        })
    }

    /// The work that a rejection or a reply is about: the result, or the attempt that the user applied in its place.
    pub fn chosen_result(&self) -> Option<&Attempt> {
        self.result().map(|result| self.chosen_for(result))
    }

    pub(crate) fn chosen_for<'a>(&'a self, result: &'a Attempt) -> &'a Attempt {
        let is_chosen =
            |attempt: &&Attempt| attempt.round == result.round && attempt.verdict == Some(Verdict::Applied);
        self.attempts.iter().rfind(is_chosen).unwrap_or(result)
    }

    /// Whether a reply can move its work to a newer state of the project.
    pub fn can_be_rebased(&self) -> bool {
        self.kind() == Kind::Run && self.is_whole()
    }

    /// The applied work that has to leave the user's files if `attempt` is applied.
    pub fn replaced_by(&self, attempt: &Attempt) -> Option<&Attempt> {
        self.applied().filter(|applied| {
            !applied.changes.is_empty()
                && !attempt.changes.is_empty()
                && self.spec.base_of(applied.number) == self.spec.base_of(attempt.number)
                && self.lineage(attempt).all(|held| held.number != applied.number)
        })
    }

    /// Gives the attempt `number` the user's verdict. Work that it replaces no longer counts as accepted.
    pub fn give_verdict(&mut self, number: u32, verdict: Verdict) {
        let Some(judged) = self.attempt(number) else { return };
        let is_applying = verdict == Verdict::Applied;
        let in_files = if is_applying && !judged.changes.is_empty() { Some(judged) } else { self.applied() };
        let in_files = in_files.filter(|it| !it.changes.is_empty()).map(|it| it.number);
        let kept = Vec::from_iter(self.lineage(judged).map(|held| held.number));
        let replaced = self.replaced_by(judged).filter(|_| is_applying);
        let replaced = replaced.into_iter().flat_map(|last| self.lineage(last)).map(|it| it.number);
        let replaced = Vec::from_iter(replaced.filter(|number| !kept.contains(number)));
        for attempt in &mut self.attempts {
            attempt.last_applied = in_files == Some(attempt.number);
            if attempt.number == number {
                attempt.verdict = Some(verdict.clone());
            } else if replaced.contains(&attempt.number) {
                attempt.verdict.take_if(|verdict| *verdict == Verdict::Applied);
            }
        }
    }
}
