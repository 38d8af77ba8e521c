//! What the checks show of an attempt, by test.

use callboard_core::text::count;
use callboard_core::verdict::{Evidence, Tone, same_change};
use callboard_core::{Attempt, Outcome, Task};
use console::style;

use super::{clean, indent};

/// How many names of each kind a summary gives.
const IN_BRIEF: usize = 3;

/// The findings, one kind on each line, and then any edits that a person has to accept.
pub fn brief(attempt: &Attempt) -> String {
    attempt.evidence.iter().map(|evidence| findings(evidence, IN_BRIEF) + &edits(evidence)).collect()
}

pub fn in_full(attempt: &Attempt) -> String {
    attempt.evidence.iter().map(|evidence| findings(evidence, Evidence::LISTED) + &edits(evidence)).collect()
}

fn findings(evidence: &Evidence, most: usize) -> String {
    let findings = evidence.findings();
    let width = findings.iter().map(|finding| finding.label.len()).max().unwrap_or(0);
    let lines = findings.iter().map(|finding| {
        let label = style(format!("{:width$}", finding.label));
        let label = match finding.tone {
            Tone::Good => label.green(),
            Tone::Plain => label,
            Tone::Wary => label.yellow(),
            Tone::Bad => label.red(),
        };
        format!("{label}  {}\n", clean(&finding.text(most)))
    });
    lines.collect()
}

fn edits(evidence: &Evidence) -> String {
    match &evidence.edits_to_review {
        Some(diff) => format!("{}\n{}", style("Edits to review").yellow(), indent(diff, 2)),
        None => String::new(),
    }
}

/// Why a result is not `done`, and what would make it so. Empty if it is.
pub fn caveat(result: &Attempt) -> String {
    let Some(detail) = result.detail.as_deref().map(clean) else { return String::new() };
    let text = match result.outcome {
        Some(Outcome::Passed) => format!("This is {detail}."),
        Some(Outcome::Unverified) => format!("This is unverified: {detail}.\n{}", Evidence::WHAT_WOULD_PROVE),
        Some(Outcome::NeedsReview) => format!("This needs your review: {detail}."),
        Some(Outcome::Inconclusive) => {
            format!("This needs your review, as it could not be judged: {detail}.")
        }
        Some(Outcome::Timeout | Outcome::CostExceeded) => {
            format!("This needs your review. It was stopped, and may be unfinished: {detail}.")
        }
        _ => format!("This needs your review. No attempt passed, and it is the best: {detail}."),
    };
    format!("{}\n", style(text).yellow())
}

/// Each entrant's evidence, and who else made the same change.
pub fn of_entrants(task: &Task) -> String {
    let entrants = task.attempts.iter().filter(|attempt| attempt.round == task.round);
    let parts = entrants.filter_map(|attempt| {
        let evidence = attempt.evidence.as_ref()?;
        let agreeing: Vec<String> = same_change(attempt, &task.attempts).iter().map(u32::to_string).collect();
        let same = (!agreeing.is_empty())
            .then(|| format!(", the same change as attempt {}", agreeing.join(" and ")));
        let who =
            style(format!("Attempt {}, {}", attempt.number, clean(&attempt.entrant.to_string()))).bold();
        let lines: String = findings(evidence, IN_BRIEF).lines().map(|line| format!("  {line}\n")).collect();
        Some(format!(
            "{who}: {} passing{}\n{lines}",
            count(evidence.passing, "test"),
            same.unwrap_or_default()
        ))
    });
    parts.collect()
}
