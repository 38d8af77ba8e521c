use std::io::{self, Write};

use callboard_core::leaderboard::{self, By, Row, Scope};
use callboard_core::{Problem, Span};
use callboard_engine::Engine;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::Ended;
use crate::failure::Exit;
use crate::render::{self, UNKNOWN, clean};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Leaderboard {
    /// What a row stands for
    #[arg(long, value_name = "WHAT", default_value = "agent", value_parser = PossibleValuesParser::new(["agent", "runner"])
        .map(|by| if by == "runner" { By::Runner } else { By::Agent }))]
    by: By,
    /// Only attempts by agents that held this position
    #[arg(long, value_name = "NAME")]
    position: Option<String>,
    /// Only attempts from this date or time on, such as 2026-03-01, or in the last 7d
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only attempts up to this time, or to the end of this date
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long)]
    csv: bool,
}

impl Leaderboard {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        if self.csv && terminal.json {
            return Err(Problem::new("--csv and --json cannot be used together").into());
        }
        let since = self.since.map(|text| parse_time(&text, engine.now(), false)).transpose()?;
        let until = self.until.map(|text| parse_time(&text, engine.now(), true)).transpose()?;
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            return Err(Problem::new("the period is empty: --since is not before --until").into());
        }
        let rows = engine.leaderboard(&Scope { by: self.by, position: self.position, since, until }).await?;
        if self.csv {
            io::stdout().lock().write_all(leaderboard::to_csv(&rows).as_bytes())?;
        } else {
            terminal.print(&rows, || text(&rows, self.by))?;
        }
        Ok(Exit::Success)
    }
}

/// A time, a length of time before `now`, or the start or end of a local date.
fn parse_time(text: &str, now: Timestamp, end_of_day: bool) -> Result<Timestamp, Problem> {
    let local = |time: DateTime| TimeZone::system().to_timestamp(time).ok();
    let found = if text.contains(':') && text.contains('-') {
        text.parse().ok().or_else(|| local(text.parse().ok()?))
    } else if let Ok(date) = text.parse::<Date>() {
        date.checked_add(i64::from(end_of_day).days()).ok().and_then(|date| local(date.into()))
    } else {
        // A bare number would be seconds, where a year or days were surely meant.
        let span = text.parse::<Span>().ok().filter(|_| text.parse::<f64>().is_err());
        span.map(|span| now.checked_sub(span.duration()).unwrap_or(Timestamp::MIN))
    };
    found.ok_or_else(|| {
        Problem::new(format!("`{text}` is not a date, a time or a length of time"))
            .hint("write it like 2026-03-01, 2026-03-01T14:30, 7d or 12h")
    })
}

fn text(rows: &[Row], by: By) -> String {
    if rows.is_empty() {
        return "No attempts to rank.".into();
    }
    let close = |row: &Row| row.rank > 1 && row.may_equal(&rows[row.rank - 2]);
    let cells = rows.iter().map(|row| {
        let percent = |share: Option<f64>| 100.0 * share.unwrap_or_default();
        let (rate, low, high) =
            (percent(row.pass_rate), percent(row.pass_rate_low), percent(row.pass_rate_high));
        let mark = if close(row) { " ~" } else { "" };
        let bound = |sign, figure: String| {
            if row.usage_is_partial && figure != UNKNOWN { format!("{sign} {figure}") } else { figure }
        };
        vec![
            row.rank.to_string(),
            clean(&row.name),
            render::cell(row.owner.as_ref()),
            format!("{:.2}", row.score),
            bound('≥', render::tokens(row.tokens)),
            bound('≤', render::decimal(row.efficiency.map(|share| share * 1e6))),
            row.contests.to_string(),
            row.earnings_usd.to_string(),
            bound('≥', render::cost(row.cost_per_pass_usd)),
            match row.trials {
                0 => UNKNOWN.into(),
                trials => format!("{}/{trials} {rate:.0}% ({low:.0}-{high:.0}){mark}", row.passes),
            },
        ]
    });
    let name = if by == By::Runner { "runner" } else { "agent" };
    let headers = [
        ">#",
        name,
        "owner",
        ">score",
        ">tokens",
        ">score/Mtok",
        ">contests",
        ">earned",
        ">cost/pass",
        "passed (95%)",
    ];
    let noise = "\n~ Its interval overlaps that of the row above, so the gap in pass rate may be noise.";
    render::table(&headers, cells) + if rows.iter().any(close) { noise } else { "" }
}
