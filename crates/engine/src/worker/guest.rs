//! Claiming a task from the board for the engine's caller to do itself.

use std::path::PathBuf;
use std::time::Instant;

use async_trait::async_trait;
use callboard_board::Filter;
use callboard_board::wire::MAX_TASKS;
use callboard_core::board::{Claim, Offer, OfferedAgent, Target};
use callboard_core::task::Kind;
use callboard_core::{Attempt, Entrant, Error, Problem, RunnerKind, Status, Task};
use callboard_runners::workspace::files;
use tokio::sync::{mpsc, oneshot};

use super::{Shift, Worker};
use crate::agents::Contender;
use crate::choose::Lineup;
use crate::round::{Job, Made, Maker, Services, progress};
use crate::stop::StopReason;
use crate::watch::Watch;

/// The engine's caller, as the maker of attempts. Its workspace, lease, time limit and checks are as for any agent.
pub(crate) struct Guest {
    pub entrant: Entrant,
    pub handovers: mpsc::UnboundedSender<Handover>,
}

impl Guest {
    pub fn lineup(&self) -> Lineup {
        let why = "claimed it".into();
        Lineup(vec![Contender { entrant: self.entrant.clone(), fit: 1.0, why, can_edit: true }])
    }
}

/// A workspace that waits for the caller's work.
#[derive(Debug)]
pub struct Handover {
    pub attempt: u32,
    pub dir: PathBuf,
    pub prompt: String,
    answer: oneshot::Sender<String>,
}

impl Handover {
    /// Has the workspace checked as it now is. It is removed afterwards.
    pub fn hand_in(self, answer: String) {
        // If the attempt has ended meanwhile, its outcome says why.
        self.answer.send(answer).ok();
    }

    pub fn has_lapsed(&self) -> bool {
        self.answer.is_closed()
    }
}

#[async_trait]
impl Maker for Guest {
    /// What the guest uses is not known, and so is not counted.
    async fn make(&self, job: &Job<'_>, attempt: &mut Attempt) -> Result<Made, Error> {
        let cell = match job.open_workspace(attempt).await? {
            Ok(cell) => cell,
            Err(end) => return Ok(Made::Nothing(end)),
        };
        let prompt = job.work_prompt(RunnerKind::Command, &job.attachments(&cell, true, None).await?).await?;
        job.round.writer.record(progress(attempt, format!("{} is at work", self.entrant.agent))).await?;
        let (answer, answered) = oneshot::channel();
        let started = Instant::now();
        // If the caller has gone, `answered` fails at once.
        self.handovers.send(Handover { attempt: attempt.number, dir: cell.dir.clone(), prompt, answer }).ok();
        let limit = job.round.spec().limits.timeout;
        let waited =
            job.stop.token.run_until_cancelled(tokio::time::timeout(limit.duration(), answered)).await;
        attempt.seconds = started.elapsed().as_secs_f64();
        match waited {
            Some(Ok(Ok(answer))) => files::replace(&job.files.answer(), answer.as_bytes())?,
            // A guest that has gone quiet would let every further attempt run out too.
            Some(_) => {
                job.stop.raise(StopReason::TimedOut(format!("nothing was handed in within {limit}")));
                job.round.stop.raise(StopReason::Fault("whoever claimed it handed nothing in".into()));
            }
            None => {}
        }
        job.collect_workspace(attempt, &cell, None).await
    }
}

pub(crate) async fn claim_for_guest(
    services: Services<'_>,
    id: Option<&str>,
    guest: Guest,
    watch: &Watch,
) -> Result<(), Error> {
    let agent = OfferedAgent { id: guest.entrant.agent.clone(), ..OfferedAgent::default() };
    let shift = Shift::SINGLE;
    // The worker's reports are not needed, since the task itself says why it was given up.
    let worker = Worker { guest: Some(&guest), ..Worker::new(services, &shift, watch, &|_| {}).await? };
    let offer = worker.offer_of(vec![agent], &[]).await?;
    let claim = match id {
        Some(id) => {
            let id = worker.board.task(id).await?.id;
            match worker.board.claim(&id, &offer).await? {
                Some(claim) => claim,
                None => return Err(worker.refusal(&worker.board.task(id.as_str()).await?, &offer)),
            }
        }
        None => worker.claim_first(&offer).await?,
    };
    worker.carry_out(claim, None, &offer, None, watch).await
}

impl Worker<'_> {
    /// By priority and then by age, as a worker would.
    async fn claim_first(&self, offer: &Offer) -> Result<Claim, Error> {
        let mut filter = Filter { status: Some(Status::Open), limit: MAX_TASKS, ..Filter::default() };
        let mut open = Vec::new();
        loop {
            let page = self.board.tasks(&filter).await?;
            let Some(oldest) = page.last() else { break };
            filter.before = Some(oldest.id.clone());
            open.extend(page.into_iter().filter_map(|task| Some((task.ticket?.priority, task.id))));
        }
        open.sort_by_key(|(priority, _)| std::cmp::Reverse(*priority));
        for same_priority in open.chunk_by(|a, b| a.0 == b.0) {
            for (_, id) in same_priority.iter().rev() {
                if let Some(claim) = self.board.claim(id, offer).await? {
                    return Ok(claim);
                }
            }
        }
        let problem = Problem::new("no open task can be claimed here");
        Err(Error::Refused(problem.hint("claim one by its id to hear why not")))
    }

    fn refusal(&self, task: &Task, offer: &Offer) -> Error {
        let (id, poster) = (&task.id, &task.poster);
        let why = match task.kind() {
            Kind::Posted(ticket) if task.status == Status::Open => match (&ticket.to, &ticket.member) {
                (Target::Agent(agent), _) if offer.agents.iter().all(|own| own.id != *agent) => {
                    format!("it is for the agent `{agent}`")
                }
                (_, Some(member)) if *member != self.owner => format!("it is for {member}'s agents"),
                _ if ticket.repository.is_some() && ticket.repository != offer.repository => {
                    "it is for another repository".into()
                }
                _ if *poster == self.owner => "you have declined it or given it up".into(),
                _ if !offer.serves_others => "there is no sandbox here for another member's task".into(),
                _ => format!(
                    "it lacks {}'s consent, is over {poster}'s daily cap, or was given up here; only a person can consent, \
                     with `callboard approve {id}` or `callboard consent set {poster} allow`",
                    self.owner
                ),
            },
            _ => format!("it is {}", task.status),
        };
        Error::Refused(Problem::new(format!("task {id} cannot be claimed: {why}")))
    }
}
