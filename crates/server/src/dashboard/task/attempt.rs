//! All that is known of one attempt: its receipt, its checks, its score and its log.

use callboard_core::attempt::{Origin, Verdict};
use callboard_core::figures::{self, seconds, tokens, usage};
use callboard_core::rubric::Score;
use callboard_core::text::headline;
use callboard_core::{Attempt, CheckResult, Outcome, Task};
use maud::{Markup, html};

use super::{artifacts, evidence};
use crate::dashboard::parts;

pub fn outcome(attempt: &Attempt) -> Markup {
    parts::badge(attempt.outcome.map_or("running", Outcome::as_str))
}

pub fn check_badge(check: &CheckResult) -> Markup {
    parts::badge(match check {
        CheckResult { passed: true, .. } => "passed",
        CheckResult { timed_out: true, .. } => "timeout",
        CheckResult { .. } => "failed",
    })
}

/// `doing` is its latest step, if it is running.
pub fn card(task: &Task, attempt: &Attempt, doing: Option<&str>) -> Markup {
    let (number, address, is_running) =
        (attempt.number, artifacts::url(task, attempt), attempt.outcome.is_none());
    let changes = html! {
        @if attempt.changes.is_empty() { (parts::changed(&attempt.changes)) }
        @else { a href={ "/tasks/" (task.id) "/diff?attempt=" (number) } { (parts::changed(&attempt.changes)) " diff" } }
    };
    let receipt = [
        ("Score", parts::gauge(attempt.score)),
        ("Time", html! { (seconds(attempt.seconds)) }),
        ("Tokens", html! { (tokens(attempt.usage.tokens)) }),
        ("Cost", html! { (figures::receipt(attempt.usage)) }),
        ("Lines", changes),
    ];
    html! {
        article.card.stack.attempt {
            header.line {
                h3 { "Attempt " (number) @if attempt.origin != Origin::Assembled { ": " (attempt.entrant) } }
                (outcome(attempt))
                @if attempt.verdict == Some(Verdict::Applied) { (parts::badge("applied")) }
                span.end.quiet { (parts::ago(attempt.started_at)) }
            }
            p.quiet { (parts::sentence(&attempt.why)) }
            @if let Some(doing) = doing { p.doing { (headline(doing, 200)) } }
            @if let Some(detail) = &attempt.detail { p { (parts::sentence(detail)) } }
            @if let Some(Verdict::Rejected { why }) = &attempt.verdict {
                div.callout.idle { strong { "Rejected" } @if let Some(why) = why { (parts::prose(why)) } }
            }
            (parts::facts(receipt))
            @if let Some(found) = attempt.evidence.as_ref().filter(|_| task.winning_attempt != Some(number)) {
                (evidence::findings(found, 10))
            }
            @for review in &attempt.reviews {
                p.quiet { "Reviewed by " (review.entrant) " in " (seconds(review.seconds)) " " (usage(review.usage)) }
            }
            @if !attempt.left_out.is_empty() {
                div.callout.wary {
                    strong { "Edits that were left out" }
                    @for edit in attempt.left_out.iter().take(20) { p { code { (edit.path) } " " (edit.reason) } }
                }
            }
            div.folds id={ "folds-" (number) } {
                @for (place, result) in attempt.checks.iter().enumerate() { (check(result, &format!("check-{number}-{place}"))) }
                @if let Some(score) = &attempt.scoring { (breakdown(score, number)) }
                @if !attempt.answer.is_empty() {
                    details id={ "answer-" (number) } { summary { "Answer" } (parts::prose(&attempt.answer)) }
                }
                @if attempt.origin != Origin::Assembled {
                    details id={ "log-fold-" (number) } open[is_running] {
                        summary { "Log" @if is_running { " " span.quiet { "live" } } }
                        pre.output.log id={ "log-" (number) } tabindex="0" data-keep data-log={ (address) "/log" }
                            data-growing[is_running] {}
                        a.small href={ (address) "/log" } { "The log as plain text" }
                    }
                }
            }
        }
    }
}

fn check(result: &CheckResult, id: &str) -> Markup {
    html! {
        details id=(id) open[!result.passed] {
            summary {
                "Check " code { (headline(&result.name, 80)) } " " (check_badge(result)) " "
                span.quiet {
                    (seconds(result.seconds))
                    @if let Some(code) = result.exit_code.filter(|code| *code != 0) { ", exit code " (code) }
                }
            }
            @if result.output.trim().is_empty() { p.quiet { "It printed nothing." } } @else { (parts::output(&result.output)) }
        }
    }
}

fn breakdown(score: &Score, number: u32) -> Markup {
    let rows = html! {
        @for criterion in &score.criteria {
            tr {
                td { (criterion.name) }
                td { (parts::gauge(criterion.value)) }
                td.figure { (parts::score(criterion.value.map(|_| criterion.weight))) }
                td.main { (parts::sentence(&criterion.reason)) }
            }
        }
    };
    html! {
        details id={ "score-" (number) } {
            summary { "Score breakdown " span.quiet { (parts::score(Some(score.total))) " on the rubric " (score.rubric) } }
            (parts::table("Score breakdown", &["Criterion", "Value", ">Weight", "Reason"], rows))
            @for remark in score.refusal.iter().chain(&score.note) { p.quiet { (parts::sentence(remark)) } }
        }
    }
}
