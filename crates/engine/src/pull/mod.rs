//! Pull requests: opening one for a result, keeping it up to date, and following it until it is merged or closed.

mod attend;
mod describe;
mod feedback;
mod follow;
mod publish;
mod push;
mod template;

use std::fs::File;
use std::time::Duration;

use callboard_core::attempt::Verdict;
use callboard_core::landing::{OpenedPull, PullRecord, PullState};
use callboard_core::{Error, Event, Problem, Status, Task, TaskId, Usd};
use callboard_forge::Pull;
use callboard_runners::workspace::lock;
use serde::Serialize;

pub(crate) use self::follow::Follower;
use crate::notify::{self, Notification};
use crate::purse::Purse;
use crate::rework;
use crate::round::Services;
use crate::site::Site;
use crate::watch::Watch;

/// How a pull request is opened. Its place and its branches cannot change once something is pushed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Publishing {
    /// `None`: the one that the remotes lead to.
    pub repository: Option<String>,
    /// The branch to merge into. `None`: the default one, unless the task started from another that is pushed.
    pub base: Option<String>,
    /// `None`: the name of the task's own.
    pub branch: Option<String>,
    /// Also push the user's commits that the task started from.
    pub with_unpushed: bool,
    /// Also push the user's uncommitted work in the files where the change builds on it.
    pub with_uncommitted: bool,
}

/// How pull requests are followed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Following {
    /// The most replies for each pull request.
    pub rounds: u32,
    /// Replaces each task's limit on dollars, which its replies share.
    pub max_cost: Option<Usd>,
    /// Ask the host to merge each once it is no draft, its CI has passed and nothing is left to mend.
    pub merges: bool,
    /// Look at each just once, and deal with what is there.
    pub once: bool,
    /// How often the host is asked. `None`: as suits its rate limit.
    pub interval: Option<Duration>,
}

impl Default for Following {
    fn default() -> Self {
        Self { rounds: 5, max_cost: None, merges: false, once: false, interval: None }
    }
}

/// A task's pull request, as it was last seen.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PullRequest {
    pub task: TaskId,
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub draft: bool,
    pub repository: String,
    pub base: String,
    pub branch: String,
    /// The last commit of its branch.
    pub commit: String,
    /// How many replies following has had the agent work on.
    pub rounds: u32,
    /// A round for it is under way, or was cut short and will be made again.
    pub is_being_mended: bool,
    /// Why it needs a person, if it does.
    pub trouble: Option<String>,
}

impl PullRequest {
    pub(crate) fn of(record: PullRecord) -> Option<Self> {
        let PullRecord { task, repository, base_branch: base, branch, opened, rounds, trouble, sent, .. } =
            record;
        let OpenedPull { number, url, state, is_draft: draft, tip: commit, .. } = opened?;
        Some(Self {
            task,
            number,
            url,
            state,
            draft,
            repository,
            base,
            branch,
            commit,
            rounds,
            is_being_mended: sent.is_some(),
            trouble,
        })
    }
}

/// What the work on pull requests has at hand.
#[derive(Clone, Copy)]
pub(crate) struct Pulls<'a> {
    pub services: Services<'a>,
    pub site: &'a Site<'a>,
    pub watch: &'a Watch,
    /// The queue's budget, which replies share.
    pub purse: Option<&'a Purse>,
}

/// Whether a person has just asked for this push.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attended {
    Yes,
    No,
}

impl Pulls<'_> {
    /// `None` if another process is at work on the task's pull request.
    fn lock(&self, task: &TaskId) -> Result<Option<File>, Error> {
        let folder = self.services.project.create_state()?.join("pulls");
        std::fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        Ok(lock::try_take(&folder.join(task.as_str()), File::try_lock)?)
    }

    async fn load(&self, task: &TaskId) -> Result<Option<PullRecord>, Error> {
        Ok(self.services.connection.store().await?.pull(task).await?)
    }

    async fn save(&self, record: &PullRecord) -> Result<(), Error> {
        Ok(self.services.connection.store().await?.save_pull(record).await?)
    }

    pub async fn task(&self, id: &TaskId) -> Result<Task, Error> {
        self.services.connection.task(id.as_str()).await
    }

    fn say(&self, task: &TaskId, text: String) {
        self.watch.tell(task, &Event::Notice { text });
    }

    fn warn(&self, task: &TaskId, text: String) {
        self.watch.tell(task, &Event::Warning { text });
    }

    pub async fn notify(&self, task: &TaskId, notification: Notification) {
        notify::send(self.services.project, &notification)
            .await
            .into_iter()
            .for_each(|text| self.warn(task, text));
    }

    /// Asks the host whether a task's pull request is still open, and records the verdict if it is not.
    pub async fn refresh(&self, task: &TaskId) -> Result<(), Error> {
        let Some(_lock) = self.lock(task)? else { return Ok(()) };
        let Some(mut record) = self.load(task).await? else { return Ok(()) };
        self.look_up(&mut record).await.map(drop)
    }

    /// The record's pull request as the host has it now. A merge is recorded as acceptance, and a close as rejection.
    async fn look_up(&self, record: &mut PullRecord) -> Result<Option<Pull>, Error> {
        let Some(opened) = &mut record.opened else { return Ok(None) };
        let pull = self.site.forge.pull(&record.repository, opened.number).await?;
        let state = match pull.state {
            callboard_forge::PullState::Open => PullState::Open,
            callboard_forge::PullState::Merged => PullState::Merged,
            callboard_forge::PullState::Closed => PullState::Closed,
        };
        let has_ended = state != opened.state && state != PullState::Open;
        (opened.state, opened.is_draft) = (state, pull.text.is_draft);
        record.base_branch.clone_from(&pull.base_branch);
        if has_ended {
            if !self.record_verdict(record, &pull, state).await? {
                return Ok(Some(pull));
            }
            record.trouble = None;
        }
        self.save(record).await.map(|()| Some(pull))
    }

    /// Says whether it could. A task that is running cannot be rejected until it has ended.
    async fn record_verdict(
        &self,
        record: &PullRecord,
        pull: &Pull,
        state: PullState,
    ) -> Result<bool, Error> {
        let (connection, task) = (self.services.connection, self.task(&record.task).await?);
        let judged = if state == PullState::Merged {
            self.say(&task.id, format!("{} is merged", pull.url));
            let mut pushes =
                record.pushing.iter().filter(|push| push.commit == pull.head_commit).chain(&record.pushed);
            match pushes
                .next()
                .and_then(|push| task.attempt(push.attempt))
                .filter(|it| it.verdict != Some(Verdict::Applied))
            {
                Some(merged) => {
                    connection.board().await?.judge(&task.id, merged.number, Verdict::Applied).await
                }
                None => return Ok(true),
            }
        } else {
            self.say(&task.id, format!("{} is closed without a merge", pull.url));
            if !task.status.is_finished() {
                return Ok(false);
            }
            // A user who has taken the work in another way may well close its pull request.
            if task.chosen_result().is_none_or(|result| result.verdict == Some(Verdict::Applied)) {
                return Ok(true);
            }
            rework::reject(
                connection,
                &task,
                Some(format!("its pull request was closed without a merge: {}", pull.url)),
            )
            .await
        };
        match judged {
            // Only its poster's word is a verdict, and a team's work is accepted through the team.
            Ok(_) | Err(Error::Forbidden(_) | Error::Refused(_)) => Ok(true),
            Err(error) => Err(error),
        }
    }
}

/// The attempt that a task's pull request is to hold: its result or, if it has none, its last patch.
fn attempt_to_publish(task: &Task) -> Result<&callboard_core::Attempt, Error> {
    let id = &task.id;
    let refuse =
        |why: &str, hint: String| Err(Error::Refused(Problem::new(format!("task {id} {why}")).hint(hint)));
    if !task.status.is_finished() {
        return refuse("has not ended yet", format!("`callboard wait {id}` follows it"));
    }
    if !task.is_whole() {
        return refuse("is a part of other work", "open the pull request for the whole".into());
    }
    if task.status == Status::Rejected {
        return refuse("was rejected", format!("`callboard retry {id}` makes more attempts"));
    }
    let is_usable = |it: &&callboard_core::Attempt| {
        !it.changes.is_empty() && !matches!(it.verdict, Some(Verdict::Rejected { .. }))
    };
    match task.chosen_result().or_else(|| task.attempts.iter().rfind(is_usable)).filter(is_usable) {
        Some(attempt) => Ok(attempt),
        None if task.question().is_some() => refuse(
            "waits for an answer, and has changed nothing yet",
            format!("answer with `callboard reply {id} \"…\"`"),
        ),
        None => refuse(
            "has no change to make a pull request of",
            format!("`callboard show {id}` lists its attempts"),
        ),
    }
}
