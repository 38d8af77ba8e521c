//! What happens to a task. An event is stored in the same transaction as the change that it reports.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::attempt::Verdict;
use crate::board::{Holder, Question, Stance};
use crate::conversation::Reply;
use crate::plan::StepState;
use crate::task::Ending;
use crate::team::{TeamEvent, TeamId};
use crate::{Attempt, MemberId, TaskSpec, Usage};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    Posted,
    Claimed {
        holder: Holder,
    },
    /// The worker has filled in the checks, limits and base from its own config.
    Specified {
        spec: Box<TaskSpec>,
    },
    /// The task is open again, in the same round: its worker let it go, or lost its lease.
    Released {
        reason: String,
    },
    Asked {
        question: Question,
    },
    Answered {
        owner: MemberId,
        stance: Stance,
    },
    /// Work before the first attempt: a checkout, set-up, the checks on the base.
    Preparing {
        text: String,
    },
    /// Something the user should know, such as what was chosen for them.
    Notice {
        text: String,
    },
    Warning {
        text: String,
    },
    AttemptStarted {
        attempt: Box<Attempt>,
    },
    Progress {
        #[serde(rename = "attempt_number")]
        attempt: u32,
        /// What the agent is doing.
        text: String,
        seconds: f64,
        usage: Usage,
    },
    /// The attempt's patch and answer are stored, and its workspace can go.
    WorkSaved {
        attempt: Box<Attempt>,
    },
    AttemptEnded {
        attempt: Box<Attempt>,
    },
    Ended {
        ending: Ending,
    },
    /// The task is a plan, which has been stored for this round.
    Planned {
        steps: usize,
    },
    /// A step of the plan has started, ended or been skipped.
    Step {
        name: String,
        state: Box<StepState>,
    },
    CancelRequested,
    /// Something has happened to a team that attempts the task.
    Team {
        team: TeamId,
        change: Box<TeamEvent>,
    },
    Judged {
        #[serde(rename = "attempt_number")]
        attempt: u32,
        verdict: Verdict,
    },
    /// The poster has replied.
    Replied {
        reply: Box<Reply>,
    },
    /// The present round takes the waiting replies, up to the one with this number.
    RepliesTaken {
        through: u32,
    },
    Reopened {
        round: u32,
    },
    /// How a client reads an event of a later version. No board stores or sends it.
    #[serde(other)]
    Unknown,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_of_a_later_version_is_read_as_unknown() {
        let read = |json| serde_json::from_str::<Event>(json).unwrap();
        assert_eq!(read(r#"{"event": "paused", "until": 5}"#), Event::Unknown);
        let of_team = read(r#"{"event": "team", "team": "t", "change": {"kind": "renamed", "name": "n"}}"#);
        assert_eq!(of_team, Event::Team { team: "t".into(), change: TeamEvent::Unknown.into() });
    }
}
