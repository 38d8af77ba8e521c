//! What the checks show of an attempt, by test.

use callboard_core::verdict::{Evidence, Tone};
use callboard_core::{Attempt, Outcome};
use maud::{Markup, html};

use crate::dashboard::parts;

/// The findings, each with at most `most` names.
pub fn findings(evidence: &Evidence, most: usize) -> Markup {
    let colour = |tone| match tone {
        Tone::Good => "good",
        Tone::Plain => "idle",
        Tone::Wary => "wary",
        Tone::Bad => "bad",
    };
    html! {
        @for finding in evidence.findings() {
            p.finding { span.badge.(colour(finding.tone)) { (finding.label) } " " span dir="auto" { (finding.text(most)) } }
        }
    }
}

/// What a task's result rests on, and what is left for a person to do.
pub fn of_result(result: &Attempt) -> Markup {
    let Some(evidence) = &result.evidence else { return html! {} };
    html! {
        section #evidence {
            h2 { "The evidence" }
            div.card.stack {
                @if let Some(detail) = &result.detail { p { (parts::sentence(detail)) } }
                @if result.outcome == Some(Outcome::Unverified) { p.quiet { (Evidence::WHAT_WOULD_PROVE) } }
                (findings(evidence, 10))
                @if let Some(diff) = &evidence.edits_to_review { strong { "Edits to review" } (parts::output(diff)) }
            }
        }
    }
}
