//! How a task's replies and attempts hang together.

use std::iter::successors;

use super::{Attachment, NewReply, Reply};
use crate::attempt::{Artifact, Origin, Verdict};
use crate::{Attempt, Outcome, Problem, Status, Task};

impl Task {
    /// What the agent waits to be told.
    pub fn question(&self) -> Option<&str> {
        self.reason.as_deref().filter(|_| self.status == Status::NeedsAnswer)
    }

    pub fn waiting_replies(&self) -> impl Iterator<Item = &Reply> + Clone {
        self.replies.iter().filter(|reply| reply.round.is_none())
    }

    /// Whether it has ended, other than by being cancelled, with a reply that another round should take.
    pub fn has_reply_due(&self) -> bool {
        self.status.is_finished()
            && self.status != Status::Cancelled
            && self.waiting_replies().next().is_some()
    }

    /// The waiting replies that one turn can take: the first, and those after it that are for the same agent.
    pub fn next_replies(&self) -> impl Iterator<Item = &Reply> + Clone {
        let waiting = self.waiting_replies().enumerate();
        waiting.take_while(|(place, reply)| *place == 0 || reply.can_join_a_turn()).map(|(_, reply)| reply)
    }

    pub fn replies_of(&self, round: u32) -> impl Iterator<Item = &Reply> + Clone {
        self.replies.iter().filter(move |reply| reply.round == Some(round))
    }

    /// Each attempt that was rejected with a reason, which later attempts are told.
    pub fn feedback(&self) -> impl Iterator<Item = (&Attempt, &str)> {
        self.attempts.iter().filter_map(|attempt| match &attempt.verdict {
            Some(Verdict::Rejected { why: Some(why) }) => Some((attempt, why.as_str())),
            _ => None,
        })
    }

    /// Those of the task itself, and then those of its replies.
    pub fn attachments(&self) -> impl Iterator<Item = &Attachment> {
        self.spec.attachments.iter().chain(self.replies.iter().flat_map(|reply| &reply.attachments))
    }

    /// Whether its present round goes on from earlier work, after a reply or an edit by hand.
    pub fn is_going_on(&self) -> bool {
        self.replies_of(self.round).next().is_some()
            || self.attempts.iter().any(|attempt| attempt.round == self.round && attempt.continues.is_some())
    }

    /// `attempt`, and then each earlier one whose work it holds.
    pub fn lineage<'a>(&'a self, attempt: &'a Attempt) -> impl Iterator<Item = &'a Attempt> {
        successors(Some(attempt), |later| {
            let earlier = later.continues.unwrap_or(later.made_in());
            self.attempt(earlier).filter(|earlier| earlier.number < later.number)
        })
    }

    /// Whether the user has edited some of its work by hand, and none that `attempt` holds.
    pub fn is_apart_from_hand_edits(&self, attempt: &Attempt) -> bool {
        let is_by_hand = |it: &Attempt| it.origin == Origin::ByHand;
        self.attempts.iter().any(is_by_hand) && !self.lineage(attempt).any(is_by_hand)
    }

    /// The last attempt in which an agent worked on what `attempt` holds.
    pub fn authored_in<'a>(&'a self, attempt: &'a Attempt) -> &'a Attempt {
        self.lineage(attempt).find(|it| it.origin == Origin::Entrant).unwrap_or(attempt)
    }

    /// Where the changes of the last turn of `attempt`'s work are stored.
    pub fn last_turn(&self, attempt: &Attempt) -> (u32, Artifact) {
        let made = self.attempt(attempt.made_in()).unwrap_or(attempt);
        (made.number, if made.continues.is_some() { Artifact::Turn } else { Artifact::Patch })
    }

    /// Fails unless the task can take `reply`, now or once its round has ended.
    pub fn check_reply(&self, reply: &NewReply) -> Result<(), Problem> {
        let id = &self.id;
        if self.replies.len() >= Reply::MOST {
            let problem =
                Problem::new(format!("task {id} has had {} replies, which is the most", Reply::MOST));
            return Err(problem.hint("apply its result, and run what is left as a new task"));
        }
        if self.spec.is_plan {
            return Err(Problem::new(format!("task {id} is a plan, whose work is done by its steps")).hint(
                format!("reply to a step's task, which `callboard show {id}` lists, and resume the plan"),
            ));
        }
        if reply.rebase.is_some() && (self.is_posted() || !self.is_whole()) {
            return Err(Problem::new(format!(
                "task {id} was posted or is part of other work, so it stays at the commit that it started from"
            ))
            .hint("ask for the change as a new task, which starts from the project as it is now"));
        }
        let work = match self.work_to_continue(reply.agent.as_deref(), reply.attempt) {
            Ok(work) => Some(work),
            // The round that is under way may yet make some.
            Err(_) if reply.attempt.is_none() && !self.status.is_finished() => None,
            Err(problem) => return Err(problem),
        };
        let is_a_teams =
            work.map_or(!self.spec.teams.is_empty(), |work| self.authored_in(work).team.is_some());
        if is_a_teams {
            return Err(Problem::new(format!("the work on task {id} is a team's"))
                .hint("talk to it with `callboard team say`, or send it back with `callboard team rework`"));
        }
        Ok(())
    }

    /// The work that a reply goes on from, if it names this agent and this attempt.
    pub fn work_to_continue(&self, agent: Option<&str>, attempt: Option<u32>) -> Result<&Attempt, Problem> {
        let is_over = |attempt: &&Attempt| self.status.is_finished() || attempt.round < self.round;
        let ended = self.attempts.iter().filter(is_over);
        if let Some(number) = attempt {
            return ended.clone().find(|attempt| attempt.number == number).ok_or_else(|| {
                Problem::new(format!("task {} has no attempt {number} that has ended", self.id))
                    .hint(format!("`callboard show {}` lists its attempts", self.id))
            });
        }
        let earlier = self.earlier_result.as_ref().and_then(|ending| self.attempt(ending.result()?.0));
        let result = self.result().or(earlier).map(|result| self.chosen_for(result));
        let is_named =
            |attempt: &&Attempt| agent.is_some_and(|name| self.authored_in(attempt).entrant.is_called(name));
        let is_entrant = self.spec.race.is_some() && ended.clone().any(|attempt| is_named(&attempt));
        let meant = ended.clone().filter(|attempt| !is_entrant || is_named(attempt));

        let last_round = meant.clone().map(|attempt| attempt.round).max();
        let has_later_result = |asker: &Attempt| {
            result.is_some_and(|it| it.round >= asker.round && (!is_entrant || is_named(&it)))
        };
        let asker = meant.clone().find(|attempt| {
            attempt.outcome == Some(Outcome::Asked)
                && Some(attempt.round) == last_round
                && !has_later_result(attempt)
        });
        let has_something = |attempt: &&Attempt| {
            !attempt.changes.is_empty()
                || (matches!(attempt.outcome, Some(Outcome::NoChange | Outcome::Asked))
                    && !attempt.answer.is_empty())
        };
        let work = asker
            .or(result.filter(|result| !is_entrant || is_named(result)))
            .or_else(|| meant.clone().rfind(|attempt| attempt.outcome.is_some_and(Outcome::delivers)))
            .or_else(|| meant.clone().rfind(has_something))
            .or(result);
        work.ok_or_else(|| {
            Problem::new(format!("task {} has no work to go on from", self.id))
                .hint(format!("`callboard retry {}` makes more attempts, or run it as a new task", self.id))
        })
    }
}
