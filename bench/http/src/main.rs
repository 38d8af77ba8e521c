//! Times claims through HTTP, on SQLite and, if `CALLBOARD_TEST_POSTGRES` is set, on PostgreSQL:
//!
//! `.ci/postgres cargo run --profile dist -p callboard-bench-http [TASKS [ROUNDS]]`

mod served;

use std::num::NonZeroUsize;

use tokio_postgres::NoTls;

use crate::served::{SERVE_VARIABLE, Served};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const POSTS: usize = 100;
const IDLE_WORKERS: usize = 1000;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

async fn execute(postgres: &str, sql: &str) -> Result<()> {
    let (client, connection) = tokio_postgres::connect(postgres, NoTls).await?;
    tokio::spawn(connection);
    Ok(client.batch_execute(sql).await?)
}

async fn measure(name: &str, database: &str, tasks: usize, rounds: usize) -> Result<()> {
    let (served, mut rates, mut waits) = (Served::start(database).await?, Vec::new(), Vec::new());
    for _ in 0..rounds {
        served.fill(tasks).await?;
        if !database.starts_with("sqlite:") {
            // So that no round pays for the one before.
            execute(database, "VACUUM ANALYZE tasks").await?;
        }
        rates.push(tasks as f64 / served.drain(tasks).await?);
        waits.extend(served.waits(POSTS).await?);
    }
    let memory = served.peak_with_idle_workers(IDLE_WORKERS).await?;
    println!("| {name} | {:.0} | {:.2} | {memory:.0} |", median(rates), 1000.0 * median(waits));
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    if let Ok(database) = std::env::var(SERVE_VARIABLE) {
        return served::serve(&database).await;
    }
    let argument = |place, default| match std::env::args().nth(place) {
        Some(text) => text.parse().map(NonZeroUsize::get).map_err(|_| "the arguments are [TASKS [ROUNDS]]"),
        None => Ok(default),
    };
    let (tasks, rounds, folder) = (argument(1, 10_000)?, argument(2, 3)?, tempfile::tempdir()?);

    println!("| Through HTTP | Tasks a second | Post to claim, ms | Peak MB, {IDLE_WORKERS} idle workers |");
    println!("|---|--:|--:|--:|");
    measure("SQLite", &format!("sqlite:{}", folder.path().join("board.db").display()), tasks, rounds).await?;
    if let Ok(url) = std::env::var("CALLBOARD_TEST_POSTGRES") {
        execute(&url, "CREATE SCHEMA http").await?;
        let joint = if url.contains('?') { '&' } else { '?' };
        measure("PostgreSQL", &format!("{url}{joint}options=-csearch_path%3Dhttp"), tasks, rounds).await?;
    }
    Ok(())
}
