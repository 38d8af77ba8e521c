//! Puts a task's contenders and failures before the learning policy.

use std::time::Duration;

use callboard_core::RunnerId;
use callboard_core::TaskSpec;
use callboard_core::learning::{Candidate, Choice, Situation, TrackRecord, Trial};
use callboard_core::runner::Hold;
use callboard_core::text::headline;
use jiff::Timestamp;

use crate::lineup::Contender;
use crate::{Engine, Error};

/// What the worst fit leaves of an agent's chance. Every contender fits well enough to be tried and a
/// router's scores have no fixed scale, so a fit may settle a close call, and never outweigh a clear record.
const LEAST_FIT: f64 = 0.6;

/// What a task's reason says of a runner that is on hold, for a front that would offer to lift it.
pub const HELD_UNTIL: &str = "is rate-limited until";

/// Chooses among one lane's contenders.
pub(crate) struct Chooser<'a> {
    engine: &'a Engine,
    spec: &'a TaskSpec,
    contenders: &'a [Contender],
    /// Empty when learning is off, which makes the policy take contenders in turn.
    pub record: TrackRecord,
}

/// How far a lane has come.
#[derive(Clone, Copy)]
pub(crate) struct Turn<'a> {
    /// Work of earlier rounds that the user rejected, and then this round's failures.
    pub failed: &'a [Trial],
    /// This one included.
    pub attempts_left: u32,
}

impl Engine {
    pub(crate) async fn track_record(&self) -> Result<TrackRecord, Error> {
        match self.history().await?.filter(|_| self.project.config.learning.enabled) {
            Some(board) => board.track_record().await,
            None => Ok(TrackRecord::default()),
        }
    }

    /// Gives a rate-limited runner no work until `reset`, or for a while if it named none.
    pub(crate) async fn hold(
        &self,
        runner: &RunnerId,
        reset: Option<Timestamp>,
        message: &str,
    ) -> Result<(), Error> {
        const DEFAULT_HOLD: Duration = Duration::from_secs(5 * 60);
        let until = reset.unwrap_or_else(|| self.now() + DEFAULT_HOLD);
        Ok(self
            .store()
            .await?
            .hold(&Hold { runner: runner.clone(), until, reason: headline(message, 300) })
            .await?)
    }

    pub(crate) async fn holds(&self) -> Result<Vec<Hold>, Error> {
        let Some(store) = self.existing_store().await? else { return Ok(Vec::new()) };
        Ok(store.holds(self.now()).await?)
    }

    pub(crate) async fn is_held(&self, runner: &RunnerId) -> Result<bool, Error> {
        Ok(self.holds().await?.iter().any(|hold| hold.runner == *runner))
    }

    pub(crate) async fn chooser<'a>(
        &'a self,
        spec: &'a TaskSpec,
        contenders: &'a [Contender],
    ) -> Result<Chooser<'a>, Error> {
        Ok(Chooser { engine: self, spec, contenders, record: self.track_record().await? })
    }
}

impl Chooser<'_> {
    /// The next of `free`, which is not empty, or why another attempt would be waste.
    pub fn choose<'c>(&self, free: &[&'c Contender], turn: Turn<'_>) -> Result<&'c Contender, String> {
        let candidates = candidates(free.iter().copied());
        let situation = Situation {
            candidates: &candidates,
            failed: turn.failed,
            // Without a check, whatever is handed in ends the round, so there is no trying cheaply first.
            attempts_left: if self.spec.checks.is_empty() { 1 } else { turn.attempts_left },
            repeats: true,
            effort: self.spec.effort,
        };
        match self.engine.with_rng(|rng| self.record.choose(&situation, rng)) {
            Choice::Try { candidate, .. } => Ok(free[candidate]),
            Choice::Stop { reason } if self.may_stop(turn) => Err(reason),
            Choice::Stop { .. } => {
                let chance = |index: usize| {
                    candidates[index].fit * self.record.chance(&candidates[index].entrant, turn.failed)
                };
                let likeliest = (0..free.len()).min_by(|&a, &b| chance(b).total_cmp(&chance(a)));
                Ok(free[likeliest.expect("someone is free")])
            }
        }
    }

    /// The user's word stands: a round gets its first attempt, and an entrant that was given a number of
    /// attempts gets them all.
    fn may_stop(&self, turn: Turn<'_>) -> bool {
        let first = turn.attempts_left == self.spec.limits.attempts.get();
        let promised = self.spec.race.is_some() || (self.spec.attempts_given && self.contenders.len() == 1);
        !(first || promised)
    }

    /// Why the agent fits, and what the track record says of it.
    pub fn why(&self, contender: &Contender) -> String {
        if self.engine.project.config.learning.enabled {
            format!("{}; {}", contender.why, self.record.expected(&contender.entrant).reason)
        } else {
            contender.why.clone()
        }
    }
}

fn candidates<'c>(contenders: impl Iterator<Item = &'c Contender> + Clone) -> Vec<Candidate> {
    let best = contenders.clone().map(|contender| contender.fit).fold(0.0, f64::max);
    let candidates = contenders.map(|contender| {
        let share = if best.is_normal() { contender.fit.max(0.0) / best } else { 1.0 };
        Candidate { entrant: contender.entrant.clone(), fit: LEAST_FIT + (1.0 - LEAST_FIT) * share }
    });
    candidates.collect()
}

/// Likeliest to pass first. Equals keep their order.
pub(crate) fn by_chance(contenders: Vec<Contender>, record: &TrackRecord) -> Vec<Contender> {
    let chances = candidates(contenders.iter()).into_iter();
    let chances = chances.map(|Candidate { entrant, fit }| fit * record.chance(&entrant, &[]));
    let mut ranked: Vec<_> = chances.zip(contenders).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, contender)| contender).collect()
}
