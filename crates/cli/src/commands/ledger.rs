use callboard_engine::Engine;
use clap::Args;
use jiff::tz::TimeZone;

use super::Ended;
use crate::failure::Exit;
use crate::render::{UNKNOWN, clean, table};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Ledger {
    /// The most entries to list
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

impl Ledger {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let payments = engine.ledger(self.limit).await?;
        terminal.print(&payments, || {
            if payments.is_empty() {
                return "No bounty has been credited.".into();
            }
            let zone = TimeZone::system();
            let rows = payments.iter().map(|payment| {
                vec![
                    zone.to_datetime(payment.at).strftime("%F %H:%M").to_string(),
                    payment.task.to_string(),
                    payment.attempt.to_string(),
                    clean(payment.entrant.agent.as_str()),
                    clean(payment.entrant.runner.as_str()),
                    clean(payment.owner.as_ref().map_or(UNKNOWN, |owner| owner.as_str())),
                    payment.amount_usd.to_string(),
                ]
            });
            table(&["credited", "task", ">attempt", "agent", "runner", "owner", ">bounty"], rows)
        })?;
        Ok(Exit::Success)
    }
}
