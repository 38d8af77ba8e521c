//! Times the store beside graphile-worker, on one PostgreSQL in one run:
//!
//! `.ci/postgres cargo run --profile dist -p callboard-bench-board`

mod backlog;
mod board;
mod copies;
mod graphile;
mod server;

use std::path::PathBuf;

use clap::Parser;

use crate::board::{Board, Work};
use crate::graphile::Graphile;
use crate::server::Server;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Parser)]
struct Args {
    /// A PostgreSQL on this machine whose data may be thrown away.
    #[arg(long, env = "CALLBOARD_TEST_POSTGRES", hide_env_values = true)]
    postgres: String,
    /// Where graphile-worker is installed, or is to be. The default is a temporary folder.
    #[arg(long)]
    graphile: Option<PathBuf>,
    /// How many tasks are claimed and completed in each round.
    #[arg(long, default_value_t = 10_000)]
    tasks: usize,
    /// How many posts are timed in each round.
    #[arg(long, default_value_t = 100)]
    posts: usize,
    /// The contenders take turns, and each figure is the median of this many rounds.
    #[arg(long, default_value = "3")]
    rounds: std::num::NonZeroUsize,
    /// The large boards have this many open tasks, and ten times as many finished. 0 leaves them out.
    #[arg(long, default_value_t = 100_000)]
    backlog: usize,
    /// Leaves out the boards whose tasks each record a passing attempt.
    #[arg(long)]
    no_attempts: bool,
    /// Instead, times taking a task behind backlogs of these two sizes that nobody may take.
    #[arg(long, num_args = 2, value_names = ["SMALL", "LARGE"], value_parser = clap::value_parser!(u32).range(2..))]
    behind: Vec<u32>,
}

/// One contender's figures, from each round.
#[derive(Default)]
struct Figures {
    rates: Vec<f64>,
    client_cpu: Vec<f64>,
    server_cpu: Vec<f64>,
    waits: Vec<f64>,
}

impl Figures {
    async fn time(
        &mut self,
        server: &Server,
        tasks: usize,
        drain: impl Future<Output = Result<f64>>,
    ) -> Result<()> {
        let before = server.cpu_seconds().await?;
        self.rates.push(tasks as f64 / drain.await?);
        let after = server.cpu_seconds().await?;
        self.client_cpu.push((after.0 - before.0) / tasks as f64);
        self.server_cpu.push((after.1 - before.1) / tasks as f64);
        Ok(())
    }

    fn print(&self, name: &str, rival: &Self) {
        let (rate, wait) = (median(&self.rates), median(&self.waits));
        println!(
            "| {name} | {rate:.0} | {:.2} | {:.2} + {:.2} | {:.2} | {:.2} |",
            rate / median(&rival.rates),
            1000.0 * median(&self.client_cpu),
            1000.0 * median(&self.server_cpu),
            1000.0 * wait,
            wait / median(&rival.waits),
        );
    }
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).copied().unwrap_or(f64::NAN)
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let (folder, server) = (tempfile::tempdir()?, Server::connect(&args.postgres).await?);
    if let [small, large] = args.behind[..] {
        let sizes = [small as usize, large as usize];
        return backlog::compare(&server, folder.path(), sizes, args.tasks, args.rounds.get()).await;
    }
    let graphile =
        Graphile::install(args.graphile.as_deref().unwrap_or(folder.path()), &args.postgres).await?;

    let mut kinds = vec![("", "small", Work::End, 0)];
    kinds.extend((!args.no_attempts).then_some((", with a passing attempt", "passing", Work::Pass, 0)));
    kinds.extend((args.backlog > 0).then_some((", large board", "large", Work::End, args.backlog)));
    let mut contenders = Vec::new();
    for (remark, name, work, backlog) in kinds {
        let sqlite = format!("sqlite:{}", folder.path().join(name).display());
        for (database, url) in [("SQLite", sqlite), ("PostgreSQL", server.schema(name).await?)] {
            eprintln!("preparing {database}{remark}");
            contenders.push((
                format!("{database}{remark}"),
                Board::new(url, work, backlog).await?,
                Figures::default(),
            ));
        }
    }

    let mut rival = Figures::default();
    for round in 1..=args.rounds.get() {
        eprintln!("round {round}");
        graphile.step("fill", args.tasks).await?;
        rival
            .time(&server, args.tasks, async { Ok(median(&graphile.step("drain", args.tasks).await?)) })
            .await?;
        rival.waits.extend(graphile.step("latency", args.posts).await?);
        for (_, board, figures) in &mut contenders {
            board.fill(args.tasks).await?;
            figures.time(&server, args.tasks, board.drain(args.tasks)).await?;
            figures.waits.extend(board.waits(args.posts).await?);
        }
    }

    println!("| | Tasks a second | Ratio | CPU ms a task, client + server | Post to claim, ms | Ratio |");
    println!("|---|--:|--:|--:|--:|--:|");
    rival.print("graphile-worker", &rival);
    contenders.iter().for_each(|(name, _, figures)| figures.print(name, &rival));
    Ok(())
}
