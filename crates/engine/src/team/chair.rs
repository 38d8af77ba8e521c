//! What the chair does: it plans, and it reviews.

use callboard_core::attempt::Artifact;
use callboard_core::part::Brief;
use callboard_core::plan::{Plan, PlanRun};
use callboard_core::runner::Purpose;
use callboard_core::team::{Move, Team};
use callboard_core::text::{count, excerpt};
use callboard_core::{Error, Problem, Task};
use callboard_roster::file::TomlFile;

use super::call::{Ask, receipt, why_no_result};
use super::prompts;
use super::session::TeamSession;
use crate::run;

/// How often a faulty plan goes back to the chair.
const SENT_BACK: usize = 3;
const DIFF_BYTES: usize = 60 << 10;

impl TeamSession<'_> {
    /// A sound plan, with each step given to a teammate. [`Error::Refused`] says why there is none.
    pub(super) async fn ask_for_plan(&self) -> Result<Plan, Error> {
        let (mut returned, mut errors) = (Vec::new(), String::new());
        for tried in 0..=SENT_BACK {
            // Read afresh, as the owner may have written since.
            let team = &self.team().await?;
            let text = prompts::plan(team);
            let briefing =
                [self.briefing(team, team.charter.chair()).await?, self.planning_notes(team), returned]
                    .concat();
            let ask = Ask {
                seat: team.charter.chair(),
                purpose: Purpose::Plan,
                text,
                briefing,
                on: self.work_so_far(team).await?,
            };
            let task = self.ask_chair(team, ask).await?;
            let Some(answer) = self.answer(&task).await? else {
                return Err(Error::Refused(Problem::new(format!(
                    "the chair gave no plan: {}",
                    why_no_result(&task)
                ))));
            };
            let file = TomlFile { path: "plan".into(), text: plan_in(&answer) };
            match callboard_roster::parse_plan(&file, |plan| self.faults(&team.charter, plan)) {
                Ok(plan) => return self.assign(team, plan).await,
                Err(problems) => errors = problems.iter().map(describe).collect::<Vec<_>>().join("\n"),
            }
            let fate = if tried < SENT_BACK { "goes back to the chair" } else { "is the chair's last" };
            self.steer(Move::Announce { text: format!("The plan has errors, and {fate}:\n{errors}") })
                .await?;
            returned = vec![
                Brief { about: "Your last plan, which was sent back".into(), text: file.text },
                Brief { about: "Its errors, which you are to mend".into(), text: errors.clone() },
            ];
        }
        let message = format!(
            "the chair's plan still has errors after it was sent back {}:\n{errors}",
            count(SENT_BACK, "time")
        );
        Err(Error::Refused(Problem::new(message)))
    }

    /// Has the chair review the plan's work, and puts the team into review whether or not it does.
    pub(super) async fn review(&self, run: &PlanRun) -> Result<(), Error> {
        let (team, on) = (self.team().await?, run.work());
        let mut briefing = self.briefing(&team, team.charter.chair()).await?;
        briefing.push(Brief { about: "How each step ended".into(), text: prompts::outcomes(run) });
        if let Some(work) = &on {
            let diff = self.services.connection.excerpt(work, Artifact::Patch, DIFF_BYTES).await?;
            let diff = self.services.project.mask(&self.spec.base, None).await?.hide(&diff);
            briefing
                .extend((!diff.is_empty()).then(|| Brief { about: "The team's changes".into(), text: diff }));
        }
        let ask = Ask {
            seat: team.charter.chair(),
            purpose: Purpose::Review,
            text: prompts::review(&team),
            briefing,
            on,
        };
        let (review, task) = match self.ask_chair(&team, ask).await {
            Ok(task) => (self.answer(&task).await?.ok_or_else(|| why_no_result(&task)), Some(task.id)),
            Err(Error::Invalid(problem) | Error::Refused(problem)) => (Err(problem.message), None),
            Err(error) => return Err(error),
        };
        if self.watch.stop.is_cancelled() {
            return Ok(());
        }
        if let Err(why) = &review {
            self.steer(Move::Announce { text: format!("The chair gave no review: {}", excerpt(why, 1000)) })
                .await?;
        }
        self.steer(Move::Review { review: review.ok(), task }).await.map(drop)
    }

    async fn ask_chair(&self, team: &Team, ask: Ask<'_>) -> Result<Task, Error> {
        if let Some(spent) = self.account.exhausted() {
            return Err(Error::Refused(Problem::new(spent)));
        }
        let id = run::new_id();
        let task = self.call(id, ask).await?;
        if let Some(call) = receipt(team, &task) {
            self.steer(Move::Called { call }).await?;
        }
        Ok(task)
    }
}

fn describe(problem: &Problem) -> String {
    let line = problem.location.as_ref().map(|at| format!("line {}: ", at.line)).unwrap_or_default();
    let hint = problem.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
    format!("- {line}{}{hint}", excerpt(&problem.message, 500))
}

/// The last code block of an answer that has steps in it, or else the whole answer.
fn plan_in(answer: &str) -> String {
    let (mut blocks, mut open) = (Vec::new(), None::<String>);
    for line in answer.lines() {
        // A step's text may show code of its own, inside a string of several lines.
        let is_quoted =
            |block: &String| ["\"\"\"", "'''"].iter().any(|mark| block.matches(mark).count() % 2 == 1);
        match &mut open {
            Some(block) if is_quoted(block) || !line.trim_start().starts_with("```") => {
                block.extend([line, "\n"])
            }
            Some(_) => blocks.extend(open.take()),
            None => open = line.trim_start().starts_with("```").then(String::new),
        }
    }
    blocks.into_iter().chain(open).rfind(|block| block.contains("steps")).unwrap_or_else(|| answer.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_is_found_bare_or_among_prose_and_other_code() {
        let plan = "final = 'a'\n[steps.a]\ntask = '''\nRun\n```sh\nmake\n```\n'''\n";
        assert_eq!(plan_in("[steps.a]\ntask = 'x'"), "[steps.a]\ntask = 'x'");
        for answer in [
            format!("Here it is:\r\n```toml\r\n{}```\r\nGood luck.", plan.replace('\n', "\r\n")),
            format!("```\n[steps.draft]\n```\nBetter:\n  ````TOML\n{plan}````\nThen:\n```sh\nmake\n```"),
            format!("```toml\n{plan}"),
        ] {
            assert_eq!(plan_in(&answer), plan);
        }
    }
}
