//! What a team's agents are told. Most of it is in briefs, which the prompt marks as quoted text.

use callboard_core::Error;
use callboard_core::part::Brief;
use callboard_core::plan::{Plan, PlanRun};
use callboard_core::team::{Message, Part, Seat, Step, Team, TeamTurn};
use callboard_core::text::{excerpt, fence, headline};

use super::assignment::MAX_STEPS;
use super::session::TeamSession;

const MESSAGES_SHOWN: u32 = 30;
const MESSAGE_BYTES: usize = 2 << 10;
const GOAL_BYTES: usize = 256 << 10;
const FIELD_CHARS: usize = 1000;

pub(super) fn plan(team: &Team) -> String {
    format!(
        "Plan the work of team {}\n\n\
         You chair this team. Divide its goal into steps for the teammates on its roster, and do none of them yourself. \
         Use as few steps as the goal needs, and at most {MAX_STEPS}. Not everyone needs one.\n\n\
         Answer with one TOML code block of this form:\n\n\
         ```toml\n\
         final = \"SECOND\"       # the step that gives the result\n\n\
         [steps.FIRST]\n\
         task = \"What to do, in words that are enough by themselves\"\n\
         position = \"POSITION\"  # one that the roster shows\n\n\
         [steps.SECOND]\n\
         task = \"…\"\n\
         agent = \"NAME\"         # for a teammate that has no position, or one of several holders\n\
         needs = [\"FIRST\"]      # it gets their answers and their changes\n\
         check = [\"CHECK\"]      # names of listed checks\n\
         ```\n\n\
         Steps that do not need each other run at once, so keep them to different files. Give each step the listed checks \
         that its work should pass, and no others: only checked work counts as verified.",
        team.id
    )
}

pub(super) fn review(team: &Team) -> String {
    format!(
        "Review the work of team {}\n\n\
         You chair this team, and its plan has ended. Your copy of the project has its work. Tell the owner in a few \
         sentences whether the goal is met and what is missing or wrong, and whether you would accept it or send it back.",
        team.id
    )
}

/// The message is in the text itself, since the briefs have only excerpts of the thread's latest.
pub(super) fn reply(team: &Team, turn: &TeamTurn, message: Option<&Message>) -> String {
    let said = message.map(|message| format!("{}: {}", message.author, message.text));
    let cause = if turn.prompted {
        "It is addressed to you"
    } else {
        "It is addressed to nobody, so it falls to you as the chair"
    };
    format!(
        "Reply to message {} in the thread of team {}\n\n\
         {cause}. Your final message goes into the thread as it is, so keep it short. Files change only in the steps of \
         a plan; if more work is needed, say so.\n\n{}",
        turn.message,
        team.id,
        fence("message", &said.unwrap_or_default())
    )
}

/// The chair's plan, for the thread.
pub(super) fn outline(plan: &Plan, steps: &[Step]) -> String {
    let lines = plan.steps.values().zip(steps).map(|(planned, Step { name, teammate, .. })| {
        let after = if planned.needs.is_empty() {
            String::new()
        } else {
            format!(", after {}", planned.needs.join(", "))
        };
        format!("\n- {name} ({teammate}{after}): {}", headline(&planned.task, 200))
    });
    format!("The plan:{}", lines.collect::<String>())
}

pub(super) fn outcomes(run: &PlanRun) -> String {
    let lines =
        run.steps.iter().map(|(name, state)| outcome(name, state.status.as_str(), state.reason.as_deref()));
    lines.collect::<Vec<_>>().join("\n")
}

fn outcome(name: &str, status: &str, reason: Option<&str>) -> String {
    format!(
        "- {name}: {status}{}",
        reason.map(|reason| format!(" ({})", headline(reason, 300))).unwrap_or_default()
    )
}

/// A field that an agent does not have is left out, and never made up.
fn profile(seat: &Seat) -> String {
    let description = Some(seat.description.clone()).filter(|text| !text.is_empty());
    let fields = [
        ("position", &seat.position),
        ("role", &seat.role),
        ("goal", &seat.goal),
        ("bio", &seat.bio),
        ("description", &description),
    ];
    let lines = fields.into_iter().filter_map(|(label, text)| {
        Some(format!("\n  {label}: {}", headline(&text.as_ref()?.replace('\n', " "), FIELD_CHARS)))
    });
    format!("- name: {}{}", seat.name, lines.collect::<String>())
}

fn house_rules(team: &Team, seat: &Seat) -> String {
    let names: Vec<&str> = team.charter.seats.iter().map(|seat| seat.name.as_str()).collect();
    let mut text = format!(
        "You are {}. The team is {}; {} chairs, and {} is its owner.\n\
         Your final message is posted in the team's thread. Write @ and a name there only if you need that agent to reply.\n\
         Start a line with [DECISION] to have what was decided remembered.",
        seat.name,
        names.join(", "),
        team.charter.chair().name,
        team.owner
    );
    if seat.part == Part::Teammate {
        text += "\nHand in each result on a line of its own: [DELIVERABLE] and then a path from the project's folder, \
                 a whole and real link, or a few words. To replace one, say that the message is a correction.";
    }
    if let Some(state) = &team.shared_state {
        text += &format!(
            "\nTo replace the shared state, start a line with [STATE {}] and follow it with the whole new JSON.",
            state.version
        );
    }
    text
}

impl TeamSession<'_> {
    /// What everyone on the team is told, whatever they are asked for.
    pub(super) async fn briefing(&self, team: &Team, seat: &Seat) -> Result<Vec<Brief>, Error> {
        let thread = self.board.thread(&self.id, None, MESSAGES_SHOWN).await?.into_iter().map(|message| {
            // Indented, so that no text can pass for another's message.
            let text = excerpt(&message.text, MESSAGE_BYTES).replace('\n', "\n    ");
            format!("{}. {} ({}): {text}", message.number, message.author, message.part.as_str())
        });
        let rows = team
            .deliverables
            .iter()
            .map(|row| format!("- {}: {}", row.author, headline(&row.current.target, 300)));
        let briefs = [
            ("The team's goal".into(), Some(excerpt(&team.goal, GOAL_BYTES))),
            ("Your place on the team".into(), Some(house_rules(team, seat))),
            ("Why the team's work was last sent back".into(), team.feedback.clone()),
            ("The latest messages of the team's thread".into(), Some(thread.collect::<Vec<_>>().join("\n"))),
            ("What has been handed in".into(), Some(rows.collect::<Vec<_>>().join("\n"))),
            (
                format!(
                    "The team's shared state, at version {}",
                    team.shared_state.as_ref().map_or(0, |state| state.version)
                ),
                team.shared_state.as_ref().map(|state| state.value.to_string()),
            ),
        ];
        Ok(briefs.into_iter().filter_map(brief).collect())
    }

    /// What the chair needs besides, to plan.
    pub(super) fn planning_notes(&self, team: &Team) -> Vec<Brief> {
        let roster = team.charter.teammates().map(|seat| {
            let agent =
                self.services.agents.named(seat.agent.as_str(), None).ok().filter(|_| seat.member.is_none());
            let only_answers = agent.is_some_and(|on| on.iter().all(|on| !on.can_edit));
            profile(seat) + if only_answers { "\n  It can only answer, and changes no file." } else { "" }
        });
        let checks = self.check_names().into_iter().map(|name| {
            let command = self
                .services
                .project
                .resolve_check(name)
                .ok()
                .and_then(|check| check.command().filter(|run| *run != name).map(String::from));
            format!(
                "- {name}{}",
                command.map(|run| format!("  (runs: {})", headline(&run, 300))).unwrap_or_default()
            )
        });
        let required = self.spec.checks.iter().map(|check| format!("- {}", check.name));
        let earlier = team
            .current_steps()
            .map(|step| outcome(&step.name, step.status.as_str(), step.reason.as_deref()));
        let lines = |lines: Vec<String>| Some(lines.join("\n"));
        let briefs = [
            ("The team's roster".into(), lines(roster.collect())),
            ("The checks that a step can name".into(), lines(checks.collect())),
            ("The checks that the whole work must pass".into(), lines(required.collect())),
            ("The last plan's steps, whose work is in your copy and is kept. Plan only what is still to do".into(), lines(earlier.collect())),
        ];
        briefs.into_iter().filter_map(brief).collect()
    }
}

fn brief((about, text): (String, Option<String>)) -> Option<Brief> {
    Some(Brief { about, text: text.filter(|text| !text.is_empty())? })
}
