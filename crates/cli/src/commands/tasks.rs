use callboard_core::attempt::Verdict;
use callboard_core::task::Kind;
use callboard_core::text::headline;
use callboard_core::{Status, TaskId};
use callboard_engine::{Engine, Filter};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::tz::TimeZone;

use super::Ended;
use crate::failure::Exit;
use crate::render::{self, UNKNOWN, clean};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Tasks {
    /// The most tasks to list
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Only tasks with this status
    #[arg(long, value_parser = PossibleValuesParser::new(Status::ALL.map(Status::as_str))
        .try_map(|name| serde_json::from_value::<Status>(name.into())))]
    status: Option<Status>,
    /// Only tasks with this label
    #[arg(long)]
    label: Option<String>,
    /// Only tasks that have each of these words near the start of their text
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// Only tasks whose result is neither applied nor rejected
    #[arg(long)]
    undecided: bool,
    /// Only tasks older than this one, to get the next page
    #[arg(long, value_name = "ID")]
    before: Option<TaskId>,
}

impl Tasks {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let tasks = engine
            .tasks(&Filter {
                status: self.status,
                label: self.label,
                search: self.search,
                undecided: self.undecided,
                before: self.before,
                limit: self.limit,
                ..Filter::default()
            })
            .await?;
        terminal.print(&tasks, || {
            if tasks.is_empty() {
                return format!("No tasks. Start one with `{}`.", terminal.command("run \"…\""));
            }
            let zone = TimeZone::system();
            let rows = tasks.iter().map(|task| {
                let applied = task.attempts.iter().any(|attempt| attempt.verdict == Some(Verdict::Applied));
                let role = match &task.spec.part_of {
                    _ if task.kind() == Kind::Plan => "plan: ".into(),
                    Some(part) => format!("[{}] ", part.name),
                    None => String::new(),
                };
                vec![
                    task.id.to_string(),
                    format!("{}{}", render::status(task.status), if applied { ", applied" } else { "" }),
                    task.winner.as_ref().map_or_else(|| UNKNOWN.into(), |agent| clean(agent.as_str())),
                    task.attempts.len().to_string(),
                    render::cost(task.usage.cost_usd),
                    zone.to_datetime(task.created_at).strftime("%b %d %H:%M").to_string(),
                    clean(&headline(&format!("{role}{}", task.spec.text.trim_start()), 50)),
                ]
            });
            render::table(&["id", "status", "winner", ">attempts", ">cost", "started", "task"], rows)
        })?;
        Ok(Exit::Success)
    }
}
