//! What to type next about a task: only commands that can work, for whoever is looking.

use callboard_core::attempt::{Cause, Origin, Verdict};
use callboard_core::board::Role;
use callboard_core::log::OrLog;
use callboard_core::team::{State, Team};
use callboard_core::{Attempt, Outcome, Status, Task};
use callboard_engine::Engine;

use super::{indent, quote};
use crate::terminal::Terminal;

/// The most protected paths that are spelled out in a command to type.
const PATHS_OFFERED: usize = 8;

/// Who is looking at a task, and at what. By default it is its poster.
#[derive(Default)]
pub struct Viewpoint {
    /// The role of a member who did not post it.
    pub onlooker: Option<Role>,
    pub is_in_inbox: bool,
    /// The team whose work is the task's.
    pub team: Option<Team>,
    /// The task failed with no runner free to try, and one is still rate-limited.
    pub was_held_up: bool,
    pub shows_logs: bool,
    /// The one attempt that is shown.
    pub attempt: Option<u32>,
}

/// Commands, each with what it is for.
#[derive(Default)]
struct Offers(Vec<(String, String)>);

impl Offers {
    fn add(&mut self, command: String, purpose: &str) {
        self.0.push((command, purpose.to_owned()));
    }
}

impl Viewpoint {
    /// It only shapes hints, so what the board will not tell is done without.
    pub async fn of(engine: &Engine, task: &Task) -> Self {
        let mut viewpoint = Self::default();
        let work = task.result().or(task.attempts.last().filter(|_| task.spec.race.is_none()));
        if let Some(id) = work.and_then(|attempt| attempt.team.as_ref()) {
            viewpoint.team = engine.team(id.as_str()).await.or_log("ask the board for a hint");
        }
        let last_of_round = task.attempts.last().filter(|attempt| attempt.round == task.round);
        viewpoint.was_held_up = task.status == Status::Failed
            && last_of_round.is_none_or(|attempt| !attempt.counts())
            && engine.has_holds().await.or_log("read the rate limits") == Some(true);
        if engine.is_shared()
            && let Ok(board) = engine.board().await
        {
            viewpoint.onlooker = board
                .me()
                .await
                .or_log("ask the board for a hint")
                .filter(|me| me.name != task.poster)
                .map(|me| me.role);
            viewpoint.is_in_inbox = viewpoint.onlooker.is_some()
                && task.status == Status::Open
                && board.inbox().await.is_ok_and(|inbox| inbox.iter().any(|waiting| waiting.id == task.id));
        }
        viewpoint
    }

    /// A task's status is its checks' word. This is its team's state, which is the owner's.
    pub fn team_line(&self, task: &Task) -> String {
        let said = self.team.as_ref().filter(|_| task.status.is_finished()).map(|team| match team.state {
            State::Planning | State::Executing => "its team was stopped",
            State::Review => "its team is in review: the work is not accepted yet",
            State::Done if task.status.has_result() => "its team's work was accepted",
            State::Done => "its team's work was accepted all the same",
            State::Cancelled => "its team was cancelled",
        });
        indent(said.unwrap_or_default(), 2)
    }

    pub fn next_steps(&self, engine: &Engine, terminal: &Terminal, task: &Task) -> String {
        let mut offers = Offers::default();
        if let Some(team) = task.result().or(task.attempts.last()).and_then(|attempt| attempt.team.as_ref()) {
            let can_accept = task.status.has_result() && self.team_in_review().is_some();
            let more = if can_accept { ", and accept its work" } else { "" };
            offers.add(format!("team show {team}"), &format!("see the team's steps and thread{more}"));
        }
        match task.result() {
            Some(result) => self.after_result(engine, task, result, &mut offers),
            None if task.status.is_finished() => self.after_failure(task, &mut offers),
            None => self.meanwhile(engine, task, &mut offers),
        }
        super::task::offers(terminal, &offers.0)
    }

    fn team_in_review(&self) -> Option<&Team> {
        self.team.as_ref().filter(|team| team.state == State::Review && self.onlooker.is_none())
    }

    fn can_send_back(&self) -> bool {
        self.onlooker.is_none() && self.team.as_ref().is_none_or(|team| !team.state.is_closed())
    }

    fn meanwhile(&self, engine: &Engine, task: &Task, offers: &mut Offers) {
        let id = &task.id;
        if self.is_in_inbox {
            offers.add(format!("approve {id}"), "let your workers take it");
            offers.add(format!("decline {id}"), "keep it from them");
            return;
        }
        if task.status == Status::Open && !engine.is_shared() {
            offers.add("work --until-idle".into(), "have your agents take it");
        }
        offers.add(format!("wait {id}"), "follow it");
        if self.onlooker.is_none_or(|role| role == Role::Admin) {
            offers.add(format!("cancel {id}"), "stop it");
        }
    }

    fn after_result(&self, engine: &Engine, task: &Task, result: &Attempt, offers: &mut Offers) {
        let id = &task.id;
        let other = self.attempt.and_then(|number| task.attempt(number));
        if let Some(other) = other.filter(|other| other.number != result.number && !other.changes.is_empty())
        {
            return offers
                .add(format!("diff {id} --attempt {}", other.number), "read its patch, which is kept");
        }
        if result.verdict == Some(Verdict::Applied) {
            return;
        }
        if result.changes.is_empty() {
            offers.add(format!("show {id} --answer"), "print the whole answer");
        } else {
            offers.add(format!("diff {id}"), "read the change");
            let accept = if task.status == Status::NeedsReview { "accept it, and " } else { "" };
            offers.add(format!("apply {id}"), &format!("{accept}put it in your files"));
        }
        if !self.can_send_back() {
            return;
        }
        let send_back = match self.team_in_review().filter(|team| !team.is_racing()) {
            Some(team) => format!("team rework {}", team.id),
            None => format!("reject {id}"),
        };
        offers.add(format!("{send_back} --why \"…\""), "send it back with feedback");
        if task.is_posted() || result.origin == Origin::Assembled {
            return;
        }
        if result.outcome == Some(Outcome::Inconclusive) {
            offers.add(format!("verify {id}"), "judge it again, once that is mended");
        }
        if task.status == Status::Unverified {
            offers.add(format!("verify {id} --check \"…\""), "prove it with a check that fails without it");
            if !task.spec.review
                && task.spec.rubric.has_reviewer()
                && engine.has_second_runner(&result.entrant)
            {
                offers.add(format!("verify {id} --review"), "have another runner review it");
            }
        }
    }

    fn after_failure(&self, task: &Task, offers: &mut Offers) {
        let id = &task.id;
        if !task.is_posted() {
            self.kept_work(task, offers);
        }
        if !self.shows_logs && !task.attempts.is_empty() {
            offers.add(format!("show {id}"), "see the checks' output and the logs");
        }
        if !self.can_send_back() {
            return;
        }
        if task.is_posted() {
            return offers.add(format!("retry {id}"), "put it on the board again");
        }
        if self.was_held_up {
            offers.add("doctor --clear-holds".into(), "if the limit has ended sooner");
        }
        offers.add(format!("retry {id}"), "make more attempts");
    }

    /// What can be made of the attempt that is shown, or else of the last round's.
    fn kept_work(&self, task: &Task, offers: &mut Offers) {
        let (id, can_verify) = (&task.id, self.onlooker.is_none());
        let is_meant = |attempt: &&Attempt| {
            self.attempt.map_or(attempt.round == task.round, |number| attempt.number == number)
        };
        let mut meant = task.attempts.iter().rev().filter(is_meant);
        let only_left_out = |attempt: &&Attempt| {
            attempt.outcome == Some(Outcome::NoChange)
                && attempt.left_out.iter().any(|edit| edit.reason.can_be_lifted())
        };
        if let Some(near) =
            meant.clone().find(|attempt| attempt.cause == Some(Cause::EditsLeftOut) || only_left_out(attempt))
        {
            let number = near.number;
            let promise =
                if near.cause == Some(Cause::EditsLeftOut) { "; with them, the checks pass" } else { "" };
            offers.add(
                format!("diff {id} --attempt {number} --left-out"),
                &format!("read the left-out edits{promise}"),
            );
            if can_verify {
                offers.add(
                    format!("verify {id} --attempt {number} {}", allowances(near)),
                    "accept them and verify again, at no cost",
                );
            }
        } else if let Some(kept) = meant.find(|attempt| !attempt.changes.is_empty()) {
            let which = if self.attempt.is_some() { "its" } else { "the last" };
            offers.add(
                format!("diff {id} --attempt {}", kept.number),
                &format!("read {which} patch, which is kept"),
            );
            if can_verify && kept.scoring.is_none() {
                offers.add(format!("verify {id} --attempt {}", kept.number), "check it, at no cost");
            }
        }
    }
}

fn allowances(attempt: &Attempt) -> String {
    let paths: Vec<&str> = attempt
        .left_out
        .iter()
        .filter(|edit| edit.reason.can_be_lifted())
        .map(|edit| edit.path.as_str())
        .collect();
    if paths.len() > PATHS_OFFERED {
        return "--allow-edit '**'".into();
    }
    let globs = paths.iter().map(|path| format!("--allow-edit {}", quote(&callboard_engine::glob_for(path))));
    globs.collect::<Vec<_>>().join(" ")
}
