use callboard_engine::Engine;
use clap::Args;

use super::Ended;
use crate::render::{cell, clean, local_time, table};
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
        terminal.finish(&payments, || {
            if payments.is_empty() {
                return "No bounty has been credited.".into();
            }
            let rows = payments.iter().map(|payment| {
                vec![
                    local_time(payment.at, "%F %H:%M"),
                    payment.task.to_string(),
                    payment.attempt.to_string(),
                    clean(payment.entrant.agent.as_str()),
                    clean(payment.entrant.runner.as_str()),
                    cell(payment.owner.as_ref()),
                    payment.amount_usd.to_string(),
                ]
            });
            table(&["credited", "task", ">attempt", "agent", "runner", "owner", ">bounty"], rows)
        })
    }
}
