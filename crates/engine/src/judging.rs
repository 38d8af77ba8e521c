//! How a task is to be judged: its rubric, whether it is reviewed, and that all of this can be used.

use callboard_core::problem::Location;
use callboard_core::rubric::{Rubric, Source};
use callboard_core::runner::Purpose;
use callboard_core::{AgentId, Problem, TaskSpec};
use callboard_runners::checks;
use callboard_runners::protect::Protection;

use crate::Engine;

/// Asks for work that passes the checks to be reviewed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Review {
    /// `None`: whoever the rubric or the config names, or else `standard` on another runner.
    pub agent: Option<AgentId>,
}

impl Review {
    pub fn by(agent: Option<AgentId>) -> Self {
        Self { agent }
    }

    pub(crate) fn add_to(self, spec: &mut TaskSpec) -> Result<(), Problem> {
        if !spec.rubric.has_reviewer() {
            let name = &spec.rubric.name;
            return Err(Problem::new(format!("rubric `{name}` has no criterion for a reviewer to mark"))
                .hint("give it one with `review`, or use `--rubric daws`"));
        }
        spec.review = true;
        for criterion in spec.rubric.criteria.iter_mut().filter(|_| self.agent.is_some()) {
            if let Source::Reviewer { agent, runner, .. } = &mut criterion.source {
                (*agent, *runner) = (self.agent.clone(), None);
            }
        }
        Ok(())
    }
}

impl Engine {
    /// The config's rubric of that name, or `daws`. Being named, it gates at its pass mark.
    pub fn rubric(&self, name: &str) -> Result<Rubric, Problem> {
        let config = &self.project.config;
        let rubric = config.rubric(name, &self.project.root)?;
        validate_criteria(&rubric, |criterion| config.locate(&["rubrics", name, "criteria", criterion]))?;
        Ok(rubric)
    }

    /// A reviewer costs money, so that of `daws` is asked only on request. The user's own always are.
    /// Only work is reviewed, and never a plan, a reply or another review.
    pub(crate) fn set_rubric(&self, spec: &mut TaskSpec, rubric: Rubric) {
        let wanted = self.project.config.review.always || rubric.criteria != Rubric::daws().criteria;
        (spec.review, spec.rubric) =
            (wanted && spec.purpose == Purpose::Work && rubric.has_reviewer(), rubric);
    }

    /// Finds what would keep work from being judged, before any is paid for.
    pub(crate) fn check_judging(&self, spec: &TaskSpec) -> Result<(), Problem> {
        spec.checks.iter().try_for_each(checks::validate)?;
        spec.rubric.validate()?;
        validate_criteria(&spec.rubric, |_| None)?;
        self.check_reviewers(spec)?;
        Protection::new(spec, &self.project.config.protect.paths).map(drop)
    }
}

/// Compiles the criteria's schemas and patterns. `locate` finds a criterion by its name.
pub(crate) fn validate_criteria(
    rubric: &Rubric,
    locate: impl Fn(&str) -> Option<Location>,
) -> Result<(), Problem> {
    for criterion in &rubric.criteria {
        let Source::Test(test) = &criterion.source else { continue };
        if let Some(fault) = checks::fault(test) {
            let (name, rubric) = (&criterion.name, &rubric.name);
            let message = format!("criterion `{name}` of rubric `{rubric}` cannot be used: {fault}");
            return Err(Problem::new(message).at(locate(name)));
        }
    }
    Ok(())
}
