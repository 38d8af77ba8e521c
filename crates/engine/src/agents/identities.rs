//! Which model will see the code, and who will pay for it.

use std::collections::HashSet;

use callboard_core::rubric::Source;
use callboard_core::runner::Identity;
use callboard_core::{Event, RunnerId, TaskSpec};
use callboard_runners::adapters;

use super::{Agents, Contender};

impl Agents {
    /// `None` for a runner that calls no model that Callboard knows of, such as a command.
    pub fn identity(&self, id: &RunnerId) -> Option<Identity> {
        let runner = self.runner(id).ok()?;
        let identity = adapters::identity(&self.project.env, &runner, &self.project.dir);
        (runner.kind.takes_model() || identity != Identity::default()).then_some(identity)
    }

    /// A line for each login that the `contenders` or their reviewers may use, with the models.
    pub fn introduce(&self, spec: &TaskSpec, contenders: &[Contender]) -> Vec<Event> {
        let mut entrants = Vec::from_iter(contenders.iter().map(|contender| contender.entrant.clone()));
        for criterion in spec.rubric.criteria.iter().filter(|_| spec.review) {
            if let Source::Reviewer { agent, runner, .. } = &criterion.source {
                entrants.extend(self.reviewers(agent.as_ref(), runner.as_ref(), None).unwrap_or_default());
            }
        }
        let mut seen = HashSet::new();
        let mut by_login: Vec<(String, Vec<String>)> = Vec::new();
        for id in entrants.iter().map(|entrant| &entrant.runner).filter(|id| seen.insert(*id)) {
            let Some(identity) = self.identity(id) else { continue };
            let login = identity.login_in_words();
            let model = format!("{id} uses {}", identity.model_in_words());
            match by_login.iter_mut().find(|(other, _)| *other == login && identity.login.is_some()) {
                Some((_, models)) => models.push(model),
                None => by_login.push((login, vec![model])),
            }
        }
        let lines = by_login.into_iter().map(|(login, models)| format!("{}, {login}", models.join(" and ")));
        lines.map(|text| Event::Notice { text }).collect()
    }
}
