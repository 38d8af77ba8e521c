//! From an outcome file to a request.

use std::path::Path;

use callboard_core::Problem;
use callboard_roster::OutcomeFile;
use callboard_runners::checks;
use callboard_runners::protect::glob_for;

use crate::judging::validate_criteria;
use crate::{Engine, Request};

impl Engine {
    /// The request that an outcome makes with these inputs. `name` is a file's path, or its name in `outcomes/`.
    pub fn request_from_outcome(&self, name: &Path, inputs: &[(String, String)]) -> Result<Request, Problem> {
        let config = &self.project.config;
        let outcome = OutcomeFile::load(name, inputs, config, &self.project.root)?;
        let file = &outcome.file;
        for check in outcome.checks.iter().flatten() {
            checks::validate(check).map_err(|problem| problem.at(file.locate(&["checks", &check.name])))?;
        }
        if let Some(rubric) = &outcome.rubric {
            validate_criteria(rubric, |name| {
                file.locate(&["rubric", "criteria", name])
                    .or_else(|| config.locate(&["rubrics", &rubric.name, "criteria", name]))
            })?;
        }
        // An edit to these would change how the next task is judged.
        let own_files = outcome.schemas.iter().chain([&file.path]).filter_map(|path| {
            Some(glob_for(path.canonicalize().ok()?.strip_prefix(self.project.repo.top()).ok()?.to_str()?))
        });
        Ok(Request {
            protect: own_files.chain(outcome.protect).collect(),
            inputs: outcome.inputs,
            position: outcome.position,
            checks: outcome.checks,
            rubric: outcome.rubric,
            allow_edit: outcome.allow_edit,
            limits: outcome.limits,
            bounty: outcome.bounty,
            ..Request::new(outcome.text)
        })
    }
}
