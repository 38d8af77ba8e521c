//! Claiming a task from the board for the engine's caller to do itself.

use callboard_core::board::{Claim, Offer, OfferedAgent, Target};
use callboard_core::{Entrant, Problem, Status, Task};
use tokio::sync::mpsc;

use super::{Shift, Worker};
use crate::board::Filter;
use crate::board::wire::MAX_TASKS;
use crate::job::Guest;
use crate::{Engine, Error, Handover, Watch};

impl Engine {
    /// Claims the task `id`, or else the first that `entrant` may take, and holds it until it ends or is let go, as
    /// stopping `watch` does. Each attempt's workspace goes to `handovers`, and its checks are this project's.
    #[doc(hidden)]
    pub async fn claim(
        &self,
        id: Option<&str>,
        entrant: Entrant,
        handovers: mpsc::UnboundedSender<Handover>,
        watch: &Watch,
    ) -> Result<(), Error> {
        let agent = OfferedAgent { id: entrant.agent.clone(), ..OfferedAgent::default() };
        let (shift, watch) =
            (Shift::SINGLE, Watch { guest: Some(Guest { entrant, handovers }), ..watch.clone() });
        // Why a task was given up is on the task.
        let worker = Worker::new(self, &shift, &watch, &|_| {}).await?;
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
        worker.carry_out(claim, None, &offer, &watch).await
    }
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
        let why = match &task.ticket {
            Some(ticket) if task.status == Status::Open => match (&ticket.to, &ticket.member) {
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
