//! What is wanted, and how far it has come.

mod applied;
mod intent;
mod issue;
mod options;
mod status;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::intent::asks_for_change;
pub use self::issue::IssueLink;
pub use self::options::{Review, TaskOptions};
pub use self::status::{Ending, Status};
use crate::attempt::{Origin, Verdict};
use crate::board::{Holder, Question, Ticket};
use crate::check::input_variable;
use crate::conversation::{Attachment, Reply};
use crate::learning::Effort;
use crate::notes::{Author, Topic};
use crate::part::{Brief, Part, WorkId};
use crate::rubric::Rubric;
use crate::runner::Purpose;
use crate::team::Charter;
use crate::verdict::{Winner, winner};
use crate::{
    AgentId, Attempt, Check, Entrant, Limits, MemberId, Outcome, Problem, RunnerId, TaskId, Usage, Usd,
};

/// The longest task text, in bytes.
pub const MAX_TASK_BYTES: usize = 1 << 20;

pub fn check_text(text: &str) -> Result<(), Problem> {
    if text.trim().is_empty() {
        return Err(
            Problem::new("the task is empty").hint("say what is wanted, such as \"fix the date parser\"")
        );
    }
    if text.len() > MAX_TASK_BYTES { Err(too_long()) } else { Ok(()) }
}

/// The complaint about a task that is longer than [`MAX_TASK_BYTES`].
pub fn too_long() -> Problem {
    Problem::new(format!("the task is longer than {} MiB", MAX_TASK_BYTES >> 20))
        .hint("put the material in a file of the project, and name that file in the task")
}

/// A task as it was asked for, with every default filled in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct TaskSpec {
    #[serde(rename = "task")]
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// Set if the text is an issue's, and so was written by other people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issue: Option<IssueLink>,
    /// Only this agent may take it.
    pub agent: Option<AgentId>,
    /// Only this runner may be used.
    pub runner: Option<RunnerId>,
    /// Set when several attempt it at once.
    pub race: Option<Race>,
    /// With any purpose but work, its agent only reads and answers, and nothing is checked or learned.
    pub purpose: Purpose,
    /// The teams that attempt it: its only entrant, or some of a race's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<Charter>,
    pub position: Option<String>,
    pub labels: Vec<String>,
    /// Whose notes its prompts carry, and where its lessons are noted.
    pub topic: Option<Topic>,
    /// Who wrote the text. Only a user's is a turn for the usher.
    pub written_by: Author,
    /// All must pass.
    pub checks: Vec<Check>,
    pub rubric: Rubric,
    /// Whether the rubric's reviewers are asked. If not, their weight is left out.
    pub review: bool,
    /// A shell command that prepares each checkout.
    pub setup: Option<String>,
    /// Globs of files whose edits are accepted in advance: they need no review, and are not left out.
    pub allow_edit: Vec<String>,
    /// Internal: the files that people have edited in the work, each with the blob that they left, or none if they removed
    /// it. Such a file needs no review for as long as it stays so.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub edited_by_people: BTreeMap<String, Option<String>>,
    pub effort: Effort,
    /// Internal: the limit on attempts was given for this task, and is no default.
    pub attempts_given: bool,
    /// Globs to protect besides the config's.
    pub protect: Vec<String>,
    /// An outcome's inputs, by name.
    pub inputs: BTreeMap<String, String>,
    pub limits: Limits,
    /// Credited once, to the winner. No real money moves.
    pub bounty: Option<Usd>,
    /// What its latest round started from.
    pub base: Base,
    /// What earlier rounds started from, if the work has since been moved to a newer state of the project. Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_bases: Vec<EarlierBase>,
    /// Its work is done by steps, which are tasks of their own.
    pub is_plan: bool,
    pub part_of: Option<Part>,
    /// Finished work that is laid over the project before it starts.
    pub builds_on: Vec<WorkId>,
    /// Internal: what its prompt says besides the task.
    pub briefing: Vec<Brief>,
}

impl TaskSpec {
    /// The base that the patch of the attempt `number` applies to.
    pub fn base_of(&self, number: u32) -> &Base {
        let earlier = self.earlier_bases.iter().find(|earlier| number <= earlier.last_attempt);
        earlier.map_or(&self.base, |earlier| &earlier.base)
    }

    /// Has all attempts after those in `made` start from `base`.
    pub fn move_to(&mut self, base: Base, made: &[Attempt]) {
        if base.checkout != self.base.checkout {
            let last_attempt = made.last().map_or(0, |last| last.number);
            self.earlier_bases
                .push(EarlierBase { last_attempt, base: std::mem::replace(&mut self.base, base) });
        }
    }

    /// Whether its text is that of an issue which the user has not vouched for.
    pub fn is_a_strangers(&self) -> bool {
        self.issue.as_ref().is_some_and(|issue| !issue.is_trusted)
    }

    /// The team that `entrant` stands for, if it is one.
    pub fn team(&self, entrant: &Entrant) -> Option<&Charter> {
        self.teams.iter().find(|team| team.validate().is_ok() && team.entrant() == *entrant)
    }

    /// Whether a check or a criterion plainly tests the answer, which is then work in itself.
    pub fn tests_answer(&self) -> bool {
        self.checks.iter().any(Check::names_answer)
            || self.rubric.criteria.iter().any(|criterion| criterion.source.names_answer())
    }

    /// Whether it plainly cannot be done without changing files.
    pub fn asks_for_change(&self) -> bool {
        self.purpose == Purpose::Work && !self.tests_answer() && asks_for_change(&self.text)
    }

    /// The inputs, as the variables that the task's programs get.
    pub fn variables(&self) -> BTreeMap<String, String> {
        self.inputs.iter().map(|(name, value)| (input_variable(name), value.clone())).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Race {
    pub entrants: Vec<Entrant>,
    pub pick: Pick,
}

/// How a race's winner is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pick {
    /// The first that is done. The rest are stopped.
    #[default]
    First,
    /// The highest score among those that pass, once all have finished.
    Best,
}

/// The state of the project that every attempt starts from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Base {
    /// The user's `HEAD`, if there was one.
    pub head: Option<String>,
    /// What agents start from: `head`, or a snapshot of uncommitted work on top of it.
    /// It is empty until a worker has taken a posted task.
    pub commit: String,
    /// Internal: what is checked out. It is `commit`, with the files of submodules in place of their links.
    pub checkout: String,
    pub submodules: Vec<String>,
    /// Where agents and checks run, from the top of the checkout.
    pub dir: String,
    /// Internal: set if `checkout` holds agents' work: the user's own checkout, under it.
    #[serde(default)]
    pub trusted: Option<String>,
    /// The files in which the snapshot differs from the user's last commit, up to 100. The branch leaves those
    /// differences out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncommitted: Vec<String>,
    /// The name of the linked worktree that the task was started in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<String>,
}

/// The base of a task's attempts up to a number.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct EarlierBase {
    pub last_attempt: u32,
    pub base: Base,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Task {
    pub id: TaskId,
    pub status: Status,
    /// The agent whose work is the result.
    pub winner: Option<AgentId>,
    pub winning_attempt: Option<u32>,
    pub branch: Option<String>,
    /// Why it has no result, the question that waits for an answer or, while it is open, why nobody has taken it.
    pub reason: Option<String>,
    /// For a subtask, whoever posted its root.
    pub poster: MemberId,
    /// Set if it was posted for workers to claim, and not run by its poster.
    pub ticket: Option<Ticket>,
    pub holder: Option<Holder>,
    /// The agents that were asked whether they volunteer.
    pub questions: Vec<Question>,
    /// From 1. Sending a finished task back for more work starts a new round.
    pub round: u32,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The sum of what is known of the usage of its attempts and questions.
    pub usage: Usage,
    #[serde(flatten)]
    pub spec: TaskSpec,
    pub attempts: Vec<Attempt>,
    /// What its poster has said since the task itself, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replies: Vec<Reply>,
    /// While a later round runs or waits for an answer: the result that it had, and may have again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_result: Option<Ending>,
}

/// Who works on a task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind<'a> {
    /// Its poster's own process makes the attempts.
    Run,
    /// Its poster's own process runs its steps, which are tasks of their own.
    Plan,
    /// It is on the board, for a worker to claim.
    Posted(&'a Ticket),
}

impl Task {
    pub fn kind(&self) -> Kind<'_> {
        match &self.ticket {
            Some(ticket) => Kind::Posted(ticket),
            None if self.spec.is_plan => Kind::Plan,
            None => Kind::Run,
        }
    }

    pub fn is_posted(&self) -> bool {
        matches!(self.kind(), Kind::Posted(_))
    }

    /// Whether it is neither a subtask nor a part of a plan or a team.
    pub fn is_whole(&self) -> bool {
        self.parent().is_none() && self.spec.part_of.is_none()
    }

    /// The task whose agent posted this one as a subtask.
    pub fn parent(&self) -> Option<&TaskId> {
        self.ticket.as_ref()?.parent.as_ref()
    }

    /// Names the uncommitted work that the result was made with, if there was any.
    pub fn branch_caveat(&self) -> Option<String> {
        const SHOWN: usize = 5;
        // Callboard's own config is often not committed, and no result depends on it.
        let base = self.spec.base_of(self.winning_attempt?);
        let files = base.uncommitted.iter().filter(|file| !file.ends_with("callboard.toml"));
        let files: Vec<&str> = files.map(String::as_str).collect();
        let names = files[..files.len().min(SHOWN)].join(", ");
        let more = if files.len() > SHOWN { " and more" } else { "" };
        (self.branch.is_some() && !files.is_empty()).then(|| {
            format!(
                "The change was made with your uncommitted work at hand, and may depend on: {names}{more}"
            )
        })
    }

    pub fn attempt(&self, number: u32) -> Option<&Attempt> {
        self.attempts.iter().find(|attempt| attempt.number == number)
    }

    pub fn result(&self) -> Option<&Attempt> {
        self.attempt(self.winning_attempt?)
    }

    /// Whether its poster has yet to answer its question, or to apply or reject its result. A step or a subtask is delivered by its whole,
    /// and a team's work is accepted through the team.
    pub fn is_undecided(&self) -> bool {
        if self.status == Status::NeedsAnswer {
            return self.is_whole();
        }
        let is_whole = self.is_whole() && self.spec.purpose == Purpose::Work;
        let result = self.result().filter(|result| is_whole && result.team.is_none());
        result.is_some_and(|result| self.chosen_for(result).verdict != Some(Verdict::Applied))
    }

    /// Whether its last round gave no result, so that the result of an earlier round stands.
    pub fn has_earlier_result(&self) -> bool {
        self.result().is_some_and(|result| result.round < self.round)
    }

    pub fn work(&self) -> Option<WorkId> {
        Some(WorkId { task: self.id.clone(), attempt: self.winning_attempt? })
    }

    /// The attempt that has earned this round so far. One that failed counts only once no more will be made.
    pub fn best_of_round(&self) -> Option<Winner<'_>> {
        winner(&self.attempts, self.round).filter(|best| !self.would_lose_by(best))
    }

    /// Whether `best` went on from earlier work, and is worse than the result that the task had.
    fn would_lose_by(&self, best: &Winner<'_>) -> bool {
        let earlier = self.earlier_result.as_ref().and_then(|ending| self.attempt(ending.result()?.0));
        let Some(earlier) = earlier.filter(|_| best.attempt.continues.is_some()) else { return false };
        if best.is_last_resort() {
            let fixed = |attempt: &Attempt| attempt.evidence.as_ref().map(|evidence| evidence.fixed.len());
            return earlier.outcome.is_some_and(Outcome::delivers) || fixed(earlier) > fixed(best.attempt);
        }
        // An edit by hand, or a turn on other work than the result, is the user's own choice.
        let is_agents_turn_on_it = best.attempt.origin == Origin::Entrant
            && self.lineage(best.attempt).any(|it| it.number == earlier.number);
        let is_proven = |attempt: &Attempt| {
            attempt.outcome == Some(Outcome::Passed)
                || attempt.evidence.as_ref().is_some_and(|it| !it.witnesses.is_empty())
        };
        let loses_work = best.attempt.changes.is_empty() && !earlier.changes.is_empty();
        // On a newer base a witness may pass without the work, through no fault of the agent.
        let has_same_base = self.spec.base_of(earlier.number) == self.spec.base_of(best.attempt.number);
        is_agents_turn_on_it
            && (loses_work || (has_same_base && is_proven(earlier) && !is_proven(best.attempt)))
    }

    /// The ending of this round if an agent has asked something in it, and no other has delivered.
    pub fn open_question(&self) -> Option<Ending> {
        let has_asked =
            |attempt: &&Attempt| attempt.round == self.round && attempt.outcome == Some(Outcome::Asked);
        let asker = self.attempts.iter().find(has_asked)?;
        let question = asker.detail.clone().unwrap_or_default();
        self.best_of_round()
            .is_none_or(|best| best.is_last_resort())
            .then_some(Ending::NeedsAnswer { question })
    }

    /// How its last round ended, if that was with a result.
    pub fn ending_with_result(&self) -> Option<Ending> {
        let (attempt, branch) = (self.winning_attempt?, self.branch.clone());
        match self.status {
            Status::Done => Some(Ending::Done { attempt, branch }),
            Status::Unverified => Some(Ending::Unverified { attempt, branch }),
            Status::NeedsReview => Some(Ending::NeedsReview { attempt, branch }),
            _ => self.earlier_result.clone(),
        }
    }
}

/// The right to write to a running task. Each claim has a new epoch, which fences out the last holder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Lease {
    pub task: TaskId,
    pub epoch: i64,
}
