use callboard_core::text::headline;
use callboard_engine::Engine;

use super::Ended;
use crate::render::{clean, table};
use crate::terminal::Terminal;

pub async fn list(engine: &Engine, terminal: &Terminal) -> Ended {
    let offers = engine.board().await?.offers().await?;
    terminal.finish(&offers, || {
        if offers.is_empty() {
            return format!("No worker is on the board. Start one with `{}`.", terminal.command("work"));
        }
        let rows = offers.iter().map(|on_offer| {
            let agents: Vec<&str> = on_offer.offer.agents.iter().map(|agent| agent.id.as_str()).collect();
            let serves = if on_offer.offer.serves_others { "with consent" } else { "no" };
            vec![
                on_offer.owner.to_string(),
                clean(&on_offer.offer.worker),
                serves.into(),
                clean(&headline(&agents.join(", "), 200)),
            ]
        });
        table(&["owner", "worker", "takes others' tasks", "agents"], rows)
    })
}
