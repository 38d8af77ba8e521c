//! Runners with another model than their own. Such a runner is named `RUNNER:MODEL`, so it has a track record of its own.

use callboard_core::{Problem, Runner, RunnerId, RunnerKind};

use super::Agents;

/// How the names of each vendor's own models start.
const FAMILIES: [(RunnerKind, &[&str]); 3] = [
    (RunnerKind::Claude, &["claude", "haiku", "sonnet", "opus"]),
    (RunnerKind::Codex, &["gpt-", "codex", "o3", "o4"]),
    (RunnerKind::Gemini, &["gemini", "flash", "pro"]),
];

/// A runner of the config, or a detected one, and the model that replaces its own.
pub(super) struct Variant<'a, 'm> {
    pub base: &'a (RunnerId, Runner),
    pub model: &'m str,
}

impl Variant<'_, '_> {
    pub fn runner(&self) -> Runner {
        // The prices were those of another model.
        Runner { model: Some(self.model.to_owned()), prices: None, ..self.base.1.clone() }
    }
}

impl Agents {
    /// The runner that `id` names as `RUNNER:MODEL`. A model's name may hold a colon too.
    pub(super) fn variant<'m>(&self, id: &'m str) -> Option<Variant<'_, 'm>> {
        id.match_indices(':').rev().find_map(|(at, _)| {
            let base = self.runner_or_cli(&id[..at]).filter(|(_, runner)| runner.kind.takes_model())?;
            Some(Variant { base, model: &id[at + 1..] }).filter(|variant| is_model_name(variant.model))
        })
    }

    /// The runner of that name or, among detected ones, the first that runs the CLI of that name.
    fn runner_or_cli(&self, name: &str) -> Option<&(RunnerId, Runner)> {
        let named = self.runners().iter().find(|(id, _)| id.as_str() == name);
        named.or_else(|| self.runners().iter().find(|(_, runner)| self.cli_name(runner) == Some(name)))
    }

    /// A vendor's CLI may be detected as several runners, which all go by its name.
    fn cli_name(&self, runner: &Runner) -> Option<&'static str> {
        let is_detected = self.project.config.runners.is_empty();
        (is_detected && RunnerKind::VENDORS.contains(&runner.kind)).then(|| runner.kind.as_str())
    }

    /// The runner that uses `model`: `runner` if one is given, else the agent's own, else the one that is clearly meant.
    pub fn runner_with_model(
        &self,
        model: &str,
        runner: Option<&RunnerId>,
        agent: Option<&str>,
    ) -> Result<RunnerId, Problem> {
        if !is_model_name(model) {
            return Err(Problem::new(format!("{model:?} is not the name of a model")));
        }
        self.check_runners(None, &mut Vec::new())?;
        let agents_own =
            agent.map(|name| self.named_agent(name)).transpose()?.and_then(|it| it.runner.as_ref());
        let variant = match (runner, self.variant(model), agents_own) {
            (None, Some(variant), _) => variant,
            (Some(id), ..) | (None, None, Some(id)) => {
                let base = self.runner_or_cli(id.as_str()).ok_or_else(|| self.no_such_runner(id))?;
                if !base.1.kind.takes_model() {
                    let kind = base.1.kind;
                    return Err(Problem::new(format!(
                        "runner `{id}` is of kind `{kind}`, which takes no model"
                    )));
                }
                Variant { base, model }
            }
            (None, None, None) => Variant { base: self.runner_meant_for(model)?, model },
        };
        let (base_id, base) = variant.base;
        let has_it = |(_, other): &&(RunnerId, Runner)| {
            other.model.as_deref() == Some(variant.model) && without_model(other) == without_model(base)
        };
        Ok(match [variant.base].into_iter().chain(self.runners()).find(has_it) {
            Some((id, _)) => id.clone(),
            None => format!("{}:{}", self.cli_name(base).unwrap_or(base_id.as_str()), variant.model).into(),
        })
    }

    /// The choice decides who sees the code, so it is made only where it is beyond doubt.
    fn runner_meant_for(&self, model: &str) -> Result<&(RunnerId, Runner), Problem> {
        let is_of_family = |runner: &Runner| {
            let starts =
                FAMILIES.iter().filter(|(kind, _)| *kind == runner.kind).flat_map(|(_, starts)| *starts);
            starts.into_iter().any(|start| model.starts_with(start))
                || (runner.kind == RunnerKind::Opencode && model.contains('/'))
        };
        let able: Vec<_> = self.runners().iter().filter(|(_, runner)| runner.kind.takes_model()).collect();
        let rules: [&dyn Fn(&Runner) -> bool; 3] =
            [&|runner| runner.model.as_deref() == Some(model), &is_of_family, &|_| true];
        let fitting =
            rules.iter().map(|fits| Vec::from_iter(able.iter().copied().filter(|(_, it)| fits(it))));
        let Some(fitting) = fitting.into_iter().find(|fitting| !fitting.is_empty()) else {
            return Err(Problem::new("none of the runners takes a model")
                .hint("a vendor's CLI, an `acp` runner or an `openai` runner does"));
        };
        let (first_id, first) = fitting[0];
        if fitting.iter().all(|(_, other)| without_model(other) == without_model(first)) {
            return Ok(fitting[0]);
        }
        let names = Vec::from_iter(fitting.iter().map(|(id, _)| id.as_str())).join(", ");
        let example = self.cli_name(first).unwrap_or(first_id.as_str());
        Err(Problem::new(format!("the model `{model}` could be for any of the runners {names}"))
            .hint(format!("name its runner too, as in `--model {example}:{model}`")))
    }
}

fn without_model(runner: &Runner) -> Runner {
    Runner { model: None, prices: None, ..runner.clone() }
}

/// A name that starts with a dash would be read as one of the CLI's flags.
fn is_model_name(name: &str) -> bool {
    !name.trim().is_empty() && !name.starts_with('-') && !name.contains(char::is_control)
}
