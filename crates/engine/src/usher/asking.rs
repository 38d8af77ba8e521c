//! The usher's calls to runners: to judge a shortlist, and to extract notes.

use callboard_core::notes::{Author, Findings, Note, Skip, questions};
use callboard_core::runner::Purpose;
use callboard_core::{Entrant, RunnerId, id};

use super::{Hearing, Setback};
use crate::side_call::{Said, SideCall};

const REPLY_BYTES: u64 = 16 << 10;

impl Hearing<'_> {
    /// A judge's word replaces that of the search, so without it there is no signal.
    pub(super) async fn ask_runners(
        &self,
        searched: Result<Vec<Note>, Setback>,
        findings: &mut Findings,
    ) -> Result<(), Setback> {
        let (settings, store, id) = (&self.engine.project.config.usher, &self.service.store, &self.queued.id);
        let shortlist: Vec<&Note> = searched.iter().flatten().collect();
        let judge = settings.judge.as_ref().filter(|_| !shortlist.is_empty());
        if judge.is_none() && settings.extract.is_none() {
            return searched.map(drop);
        }
        // Long enough for both calls, and for starting and stopping them.
        let now = self.engine.now();
        let until =
            now.checked_add(settings.timeout.duration().saturating_mul(3)).unwrap_or(jiff::Timestamp::MAX);
        if !store.take_turn(id, now, until).await? {
            return Err(Setback::Left);
        }
        let (mut judged, mut extracted) = (Ok(()), Ok(()));
        if let Some(runner) = judge {
            findings.recalled = None;
            judged = self.judge(runner, &shortlist, findings).await;
        }
        if let Some(runner) = &settings.extract {
            extracted = self.extract(runner, findings).await;
        }
        if [&judged, &extracted].into_iter().any(|result| matches!(result, Err(Setback::Left))) {
            store.release_turn(id).await?;
            return Err(Setback::Left);
        }
        judged.and(extracted).and(searched.map(drop))
    }

    async fn judge(
        &self,
        runner: &RunnerId,
        shortlist: &[&Note],
        findings: &mut Findings,
    ) -> Result<(), Setback> {
        let reply = self.ask(runner, &questions::judging(&self.queued.turn.text, shortlist)).await?;
        let pick = questions::read_judgement(&reply, shortlist).map_err(|why| failed(runner, &why))?;
        findings.recalled = pick.map(|(note, reason)| (note.id.clone(), reason));
        Ok(())
    }

    async fn extract(&self, runner: &RunnerId, findings: &mut Findings) -> Result<(), Setback> {
        let turn = &self.queued.turn;
        let reply = self.ask(runner, &questions::extraction(&turn.text)).await?;
        for mut note in questions::read_extraction(&reply, turn).map_err(|why| failed(runner, &why))? {
            // A model may make things up. Only the user's own words carry the user's weight.
            if questions::quotes(&note.text, &turn.text) {
                note.by = Author::User;
            }
            findings.extracted.push((id::random(&mut rand::rng()), note));
        }
        Ok(())
    }

    async fn ask(&self, runner: &RunnerId, prompt: &str) -> Result<String, Setback> {
        let (engine, store) = (self.engine, &self.service.store);
        let settings = &engine.project.config.usher;
        if self.stop.is_cancelled() {
            return Err(Setback::Left);
        }
        if engine.is_held(runner).await? {
            return Err(Setback::Skipped(Skip::RunnerRateLimited));
        }
        let (calls, spent) = store.usher_spending(engine.now()).await?;
        let max_cost = settings.daily_cost.saturating_sub(spent.cost_usd.unwrap_or_default());
        if calls >= settings.daily_calls || max_cost.micros() == 0 {
            return Err(Setback::Skipped(Skip::OutOfBudget));
        }
        let call = SideCall {
            task: self.queued.id.as_str().into(),
            entrant: Entrant { agent: "usher".into(), runner: runner.clone() },
            purpose: Purpose::Recall,
            prompt,
            timeout: settings.timeout,
            max_cost,
            reply_bytes: REPLY_BYTES,
        };
        let Said { text, receipt } = engine.side_call(call, self.stop).await?;
        store.add_usher_receipt(&self.queued.turn.topic, receipt, engine.now()).await?;
        text.map_err(|why| if self.stop.is_cancelled() { Setback::Left } else { failed(runner, &why) })
    }
}

fn failed(runner: &RunnerId, why: &str) -> Setback {
    Setback::Failed(format!("runner `{runner}`: {why}"))
}
