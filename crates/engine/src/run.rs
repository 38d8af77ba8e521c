//! A run or a race: a task that its poster's own process works on.

use callboard_core::conversation::Reply;
use callboard_core::team::Charter;
use callboard_core::{Error, Event, Task, TaskId, TaskSpec};

use crate::account::Account;
use crate::choose::Lineup;
use crate::request::Prepared;
use crate::round::{Maker, Round, Services, Start};
use crate::watch::Watch;
use crate::worker::Subtasks;

/// Stores a task and takes it to its end. It starts from its own base or, if it has none yet, from the project as it is.
pub(crate) async fn start(
    services: Services<'_>,
    id: &TaskId,
    prepared: Prepared,
    maker: &dyn Maker,
    above: Option<&Account>,
    watch: &Watch,
) -> Result<Task, Error> {
    let Prepared { mut spec, mut notes, lineup } = prepared;
    let specify = async {
        if spec.base.checkout.is_empty() {
            let has_guests = spec.teams.iter().any(Charter::has_guests);
            spec.base = services.project.base_for(has_guests.then_some("team"), id, &mut notes).await?;
        } else {
            services.project.repo.keep(id, &spec.base).await?;
        }
        Ok((spec, notes))
    };
    let (round, notes) = Round::open(services, Start::New(id), above, watch, specify).await?;
    work(&round, notes, Vec::new(), &lineup, maker).await
}

/// Makes more attempts at a finished task, under `spec`.
pub(crate) async fn again(
    services: Services<'_>,
    id: &TaskId,
    mut spec: TaskSpec,
    maker: &dyn Maker,
    watch: &Watch,
) -> Result<Task, Error> {
    // The new work starts from the base, which has none of those edits.
    spec.edited_by_people.clear();
    let mut notes = Vec::new();
    let lineup = watch.unless_stopped(services.chooser.lineup(&spec, &mut notes)).await?;
    let (round, ()) = Round::open(services, Start::Again(id), None, watch, async { Ok((spec, ())) }).await?;
    work(&round, notes, Vec::new(), &lineup, maker).await
}

/// Takes an open round to its end, with these waiting replies.
pub(crate) async fn work(
    round: &Round<'_>,
    notes: Vec<Event>,
    replies: Vec<Reply>,
    lineup: &Lineup,
    maker: &dyn Maker,
) -> Result<Task, Error> {
    let attempts = async {
        round.take_replies(replies).await?;
        Box::pin(round.try_lineup(lineup, maker)).await
    };
    let finishing = round.finish(notes, attempts);
    // Unless an agent posts a subtask, this only awaits the round.
    Subtasks::of_run(round).done_during(finishing).await
}

/// Ids are not drawn from the engine's seed, or a repeated seed would repeat them.
pub(crate) fn new_id() -> TaskId {
    TaskId::random(&mut rand::rng())
}
