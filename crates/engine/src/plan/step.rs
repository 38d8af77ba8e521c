//! One step's turn: from the work that it needs to an ordinary task, and to what became of that.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use callboard_core::attempt::Artifact;
use callboard_core::limits::LimitOverrides;
use callboard_core::part::{Brief, Part, WorkId};
use callboard_core::plan::{Entrants, Plan, Step, StepState, StepStatus};
use callboard_core::task::Base;
use callboard_core::task::MAX_TASK_BYTES;
use callboard_core::text::excerpt;
use callboard_core::{Check, Event, Task, TaskId, TaskSpec};
use callboard_runners::protect::checking_scripts;
use callboard_runners::workspace::Layer;

use super::conduct::{Conductor, Fate, feedback};
use super::conflict::Joined;
use super::label;
use crate::board::digest;
use crate::{Engine, Error, Prepared, RaceRequest, Request};

/// The most of one answer that a step is told, and of all its needs' answers together.
const ANSWER_BYTES: usize = 64 << 10;
const ANSWERS_BYTES: usize = MAX_TASK_BYTES / 4;
/// Answers are cut no shorter than this. If there are too many for that, the last are only counted.
const LEAST_BYTES: usize = 256;

/// A step whose needs have all passed.
pub(super) struct Turn<'a> {
    pub place: usize,
    /// Each need's place and work.
    pub needs: Vec<(usize, WorkId)>,
    /// The same in every round in which the step asks for the same work on the same inputs.
    pub key: String,
    /// The task that an earlier round posted for it, if that is still on the board.
    pub under_way: Option<&'a Task>,
}

impl Conductor<'_> {
    pub(super) fn turn(&self, place: usize, fates: &[Fate]) -> Turn<'static> {
        let step = &self.plan.steps[place];
        let needs =
            self.plan.needs_of(step).into_iter().filter_map(|need| Some((need, fates[need].work.clone()?)));
        let needs: Vec<(usize, WorkId)> = needs.collect();
        // More time or money for a step is no reason to do it again, nor is the order of its needs.
        let asked = Step { needs: Vec::new(), limits: LimitOverrides::default(), wait: None, ..step.clone() };
        let inputs: BTreeSet<&WorkId> = needs.iter().map(|(_, work)| work).collect();
        let key = digest(
            serde_json::json!([self.name(place), asked, inputs, self.plan_feedback(place)]).to_string(),
        );
        Turn { place, needs, key, under_way: None }
    }

    /// Rejecting a plan's result sends its final step back.
    fn plan_feedback(&self, place: usize) -> Vec<Brief> {
        if self.name(place) == self.plan.last { feedback(&self.task) } else { Vec::new() }
    }

    /// Only what would stop every other step too is an error.
    pub(super) async fn take_turn(&self, turn: Turn<'_>) -> (usize, Result<Fate, Error>) {
        let mut state = StepState::default();
        let fate = match self.see_to(&turn, &mut state).await {
            Ok(work) => Fate { state, work },
            Err(error @ (Error::Unauthorized(_) | Error::Unavailable(_) | Error::Store(_))) => {
                return (turn.place, Err(error));
            }
            Err(error) => {
                let status =
                    if self.watch.stop.is_cancelled() { StepStatus::Skipped } else { StepStatus::Failed };
                Fate {
                    state: StepState { status, reason: Some(error.problem().with_hint()), ..state },
                    work: None,
                }
            }
        };
        (turn.place, self.report(turn.place, &fate.state).await.map(|()| fate))
    }

    async fn see_to(&self, turn: &Turn<'_>, state: &mut StepState) -> Result<Option<WorkId>, Error> {
        let (name, step) = (self.name(turn.place), &self.plan.steps[turn.place]);
        if let Some(task) = turn.under_way {
            return self.follow_posted(turn.place, task, state).await;
        }
        if self.is_out_of_budget(state) {
            return Ok(None);
        }
        let Joined { works, layer } = self.join(name, &turn.needs, state).await?;
        if self.is_out_of_budget(state) {
            return Ok(None);
        }
        let request =
            Request { briefing: self.briefing(turn).await?, ..self.request(name, &turn.key, &step.task) };
        let limits = step.limits.or(request.limits);
        if let Some(posting) = step.posting() {
            let task = self.post(posting, Request { limits, ..request }, works).await?;
            return self.follow_posted(turn.place, &task, state).await;
        }

        let engine = self.engine();
        let request = Request {
            agent: step.agent.clone(),
            runner: step.runner.clone(),
            position: step.position.clone(),
            race: step.race.as_ref().map(|entrants| engine.race_of(entrants, step)),
            checks: engine.checks_of(step)?,
            allow_edit: step.allow_edit.clone(),
            limits,
            ..request
        };
        let (id, prepared) = self.prepare(request, works, &layer).await?;
        *state = StepState { status: StepStatus::Running, task: Some(id.clone()), ..state.clone() };
        self.report(turn.place, state).await?;
        let task = Box::pin(engine.start(id, prepared, &self.watch)).await?;
        *state = state.clone().following(&task);
        Ok(task.work())
    }

    fn is_out_of_budget(&self, state: &mut StepState) -> bool {
        let Some(spent) = self.watch.exhausted() else { return false };
        (state.status, state.reason) = (StepStatus::Skipped, Some(spent));
        true
    }

    /// What all of the plan's tasks have in common.
    pub(super) fn request(&self, name: &str, key: &str, text: &str) -> Request {
        Request {
            labels: [self.task.spec.labels.clone(), vec![label(&self.task.id)]].concat(),
            part_of: Some(Part { whole: self.task.id.clone(), name: name.to_owned(), key: key.to_owned() }),
            limits: LimitOverrides { max_cost: None, max_total_tokens: None, ..self.plan.limits },
            ..Request::new(text)
        }
    }

    /// Readies a task that runs here, on `layer`, which is what `works` add up to.
    pub(super) async fn prepare(
        &self,
        mut request: Request,
        works: Vec<WorkId>,
        layer: &Layer,
    ) -> Result<(TaskId, Prepared), Error> {
        self.hooks.adjust(&mut request);
        let mut prepared = self.watch.unless_stopped(Box::pin(self.engine().prepare(request))).await?;
        let spec = &mut prepared.spec;
        (spec.base, spec.builds_on) = (self.footing.base.clone(), works);
        spec.base = self.engine().base_with(spec, layer, &self.task.spec.allow_edit).await?;
        Ok((TaskId::random(&mut rand::rng()), prepared))
    }

    async fn briefing(&self, turn: &Turn<'_>) -> Result<Vec<Brief>, Error> {
        let (name, step) = (self.name(turn.place), &self.plan.steps[turn.place]);
        let mut briefing = Vec::new();
        if let Some(goal) = &self.plan.goal {
            let about = "The goal of the plan that this task is one step of".into();
            briefing.push(Brief { about, text: excerpt(goal, ANSWER_BYTES) });
        }
        let room = (ANSWERS_BYTES / turn.needs.len().max(1)).clamp(LEAST_BYTES, ANSWER_BYTES);
        let (mut untold, mut used) = (turn.needs.iter(), 0);
        while used < ANSWERS_BYTES + ANSWER_BYTES
            && let Some((need, work)) = untold.next()
        {
            let answer = self.engine().read(&work.task, work.attempt, Artifact::Answer).await?;
            let text = answer.excerpt(room).await?;
            if !text.trim().is_empty() {
                let about =
                    format!("The answer of the step `{}`, whose changes your copy has", self.name(*need));
                used += about.len() + text.len();
                briefing.push(Brief { about, text });
            }
        }
        if let left @ 1.. = untold.len() {
            let text = format!("the answers of {left} more steps are left out, for want of room");
            self.desk.record(Event::Warning { text: format!("step `{name}`: {text}") }).await?;
            briefing.push(Brief { about: "The other steps whose changes your copy has".into(), text });
        }
        briefing.extend(self.earlier.get(&turn.key).into_iter().flatten().flat_map(feedback));
        briefing.extend(self.plan_feedback(turn.place));
        briefing.extend(self.hooks.briefing(name, step).await?);
        Ok(briefing)
    }
}

impl Engine {
    fn checks_of(&self, step: &Step) -> Result<Option<Vec<Check>>, Error> {
        Ok(step
            .check
            .as_ref()
            .map(|texts| texts.iter().map(|text| self.resolve_check(text)).collect())
            .transpose()?)
    }

    fn race_of(&self, entrants: &Entrants, step: &Step) -> RaceRequest {
        let (entrants, size) = match entrants {
            Entrants::Best(size) => (Vec::new(), *size),
            Entrants::Named(names) => {
                (names.iter().map(|name| self.nominee(name)).collect(), NonZeroUsize::MIN)
            }
        };
        RaceRequest { entrants, size, pick: step.pick.unwrap_or_default() }
    }

    /// The project's scripts that the plan's checks run, from the top.
    pub(super) fn check_scripts_of(&self, plan: &Plan, base: &Base) -> Vec<String> {
        let texts: BTreeSet<&String> =
            plan.steps.values().flat_map(|step| step.check.iter().flatten()).collect();
        let mut checks: Vec<Check> =
            texts.into_iter().filter_map(|text| self.resolve_check(text).ok()).collect();
        checks.extend(self.default_checks().unwrap_or_default());
        let scripts = checking_scripts(&TaskSpec { checks, base: base.clone(), ..TaskSpec::default() });
        scripts.into_iter().filter(|script| self.project.repo.top().join(script).is_file()).collect()
    }
}
