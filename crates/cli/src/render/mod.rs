//! Turning results into text for people.

pub mod attempt;
mod graph;
pub mod next;
pub mod notes;
pub mod plan;
pub mod preview;
pub mod route;
pub mod task;
pub mod team;

use callboard_core::{Outcome, Permissions, Status, Usage, Usd};
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};
use console::{StyledObject, style};

/// Makes text from an agent or a file safe to show: it cannot move the cursor, recolour or retitle the terminal.
pub fn clean(text: &str) -> String {
    let text = console::strip_ansi_codes(text).replace("\r\n", "\n");
    text.replace('\r', "\n").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// One word of a shell command.
pub fn quote(word: &str) -> String {
    let word = clean(word);
    shlex::try_quote(&word).map_or_else(|_| word.clone(), Into::into)
}

pub fn indent(text: &str, by: usize) -> String {
    clean(text.trim_end()).lines().map(|line| format!("{:by$}{line}\n", "")).collect()
}

/// A table with no borders. Headers that start with `>` are of columns that align right.
pub fn table(headers: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    const UNWRAPPED: u16 = 24;
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    if headers.iter().any(|header| !header.is_empty()) {
        table
            .set_header(headers.iter().map(|header| style(header.trim_start_matches('>')).dim().to_string()));
    }
    table.add_rows(rows);
    let widths = table.column_max_content_widths();
    for ((column, header), widest) in table.column_iter_mut().zip(headers).zip(widths) {
        column.set_padding((0, 2));
        // Only prose wraps. A split word or figure cannot be read.
        if widest <= UNWRAPPED {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
        if header.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}

/// What stands for a figure that is not known.
pub const UNKNOWN: &str = "-";

pub fn tokens(tokens: Option<u64>) -> String {
    tokens.map_or_else(|| UNKNOWN.into(), |tokens| indicatif::HumanCount(tokens).to_string())
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or_else(|| UNKNOWN.into(), |share| format!("{:.1}%", share * 100.0))
}

pub fn cost(cost: Option<Usd>) -> String {
    cost.map_or_else(|| UNKNOWN.into(), |cost| cost.to_string())
}

/// As much as is known, such as `1,200 tokens, $0.02`.
pub fn usage(usage: Usage) -> String {
    let tokens = usage.tokens.map(|count| format!("{} tokens", tokens(Some(count))));
    tokens.into_iter().chain(usage.cost_usd.map(|cost| cost.to_string())).collect::<Vec<_>>().join(", ")
}

pub fn seconds(seconds: f64) -> String {
    match seconds as u64 {
        ..60 => format!("{seconds:.1}s"),
        whole @ ..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        whole => format!("{}h {:02}m", whole / 3600, whole % 3600 / 60),
    }
}

/// What is forbidden, such as `read-only; no web`.
pub fn permissions(permissions: &Permissions) -> String {
    let Permissions { write, shell, web, tools, denied_tools } = permissions;
    let switches = [(write, "read-only"), (shell, "no shell"), (web, "no web")];
    let mut limits: Vec<String> =
        switches.into_iter().filter(|(allowed, _)| !**allowed).map(|(_, limit)| limit.into()).collect();
    limits.extend(tools.as_deref().map(|tools| match tools {
        [] => "no tools".into(),
        tools => format!("only {}", tools.join(", ")),
    }));
    limits.extend((!denied_tools.is_empty()).then(|| format!("never {}", denied_tools.join(", "))));
    if limits.is_empty() { "no limits".into() } else { limits.join("; ") }
}

pub fn outcome(outcome: Option<Outcome>) -> StyledObject<&'static str> {
    let word = style(outcome.map_or("running", Outcome::as_str));
    match outcome {
        None => word.cyan(),
        Some(Outcome::Passed) => word.green(),
        Some(Outcome::Unverified | Outcome::RateLimited) => word.yellow(),
        Some(Outcome::CompetitorWon | Outcome::Cancelled) => word.dim(),
        Some(_) => word.red(),
    }
}

pub fn status(status: Status) -> StyledObject<&'static str> {
    let word = style(status.as_str());
    match status {
        Status::Open | Status::Running => word.cyan(),
        Status::Done => word.green(),
        Status::Unverified => word.yellow(),
        Status::Failed => word.red(),
        Status::Cancelled | Status::Rejected => word.dim(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_drive_the_terminal() {
        let shown = clean("\x1b[31mred\x1b[0m \x1b]0;title\x07 a\rb\x08");
        assert!(shown.starts_with("red ") && shown.ends_with("a\nb\u{fffd}"), "{shown:?}");
        assert!(!shown.contains(['\x1b', '\x07']));
    }
}
