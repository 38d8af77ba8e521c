//! Measures choosing against a no-op run, with a long history in a real database.
//!
//! `cargo run --profile dist -p callboard-bench-choosing -- [AGENTS [ATTEMPTS]]`

mod history;

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use callboard_core::learning::{Candidate, Checks, Effort, Situation};
use callboard_core::{Check, Status};
use callboard_engine::{Engine, Options, Request, Watch};
use callboard_store::Store;
use jiff::Timestamp;
use rand::SeedableRng;
use rand::rngs::StdRng;

const RUNNERS: u32 = 3;
/// The most agents that the engine puts before the policy.
const LINEUP: u32 = 24;
const ROUNDS: usize = 41;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    callboard_engine::supervise_if_asked();
    let number = |place, default| env::args().nth(place).map_or(Ok(default), |text| text.parse::<u32>());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(measure(number(1, 5)?.max(1), number(2, 100_000)?))
}

async fn measure(agents: u32, attempts: u32) -> Result<()> {
    let temp = tempfile::tempdir()?;
    let project = temp.path().join("project");
    create_project(&project, agents)?;
    let database = project.join(".git/callboard/project/history.db");
    fs::create_dir_all(database.with_file_name(""))?;
    let mut rng = StdRng::seed_from_u64(0);
    history::write(&database, agents, attempts, &mut rng).await?;
    let env = [("PATH", env::var("PATH")?), ("HOME", temp.path().display().to_string())];
    let env = env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    let mut options = Options::from_process(&project)?;
    options.env = env;

    let candidates: Vec<Candidate> = (0..agents.min(LINEUP) * RUNNERS)
        .map(|n| history::entrant(n / RUNNERS, n % RUNNERS).into())
        .collect();
    let effort = Effort::default();
    let attempts_left = effort.attempts().get();
    let situation = Situation {
        candidates: &candidates,
        failed: &[],
        attempts_left,
        repeats: true,
        effort,
        checks: Checks::Pending,
    };
    let (mut runs, mut policy, mut examples) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        runs.push(no_op_run(options.clone()).await?);

        // A new connection each time, as every command has.
        let store = Store::open(&database).await?;
        let start = Instant::now();
        black_box(store.examples(&history::OWNER.into()).await?);
        examples.push(start.elapsed());
        let start = Instant::now();
        black_box(store.holds(Timestamp::now()).await?);
        black_box(store.track_record(&history::OWNER.into()).await?.choose(&situation, &mut rng));
        policy.push(start.elapsed());
        store.close().await;
    }

    let megabytes = fs::metadata(&database)?.len() / 1_000_000;
    println!(
        "{attempts} attempts in {megabytes} MB, {agents} agents on {RUNNERS} runners, median of {ROUNDS}"
    );
    let both = policy.iter().zip(&examples).map(|(a, b)| *a + *b).collect();
    let run = median(runs);
    println!("{:<28}{run:>10.2?}", "a no-op run");
    for (name, times) in
        [("record, holds and policy", policy), ("examples", examples), ("choosing in all", both)]
    {
        let time = median(times);
        println!("{name:<28}{time:>10.2?}{:>8.2}%", 100.0 * time.div_duration_f64(run));
    }
    Ok(())
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// The least that a verified run can be: one empty file, and one check for it.
async fn no_op_run(options: Options) -> Result<Duration> {
    let start = Instant::now();
    let engine = Engine::open(options).await?;
    let mut request = Request::new("fix the bug");
    request.checks = Some(vec![Check::run("test -e done")]);
    let task = engine.run(request, &Watch::default()).await?;
    engine.close().await;
    if task.status != Status::Done {
        return Err(format!("the no-op run is {}: {}", task.status, task.reason.unwrap_or_default()).into());
    }
    Ok(start.elapsed())
}

fn create_project(dir: &Path, agents: u32) -> Result<()> {
    fs::create_dir_all(dir)?;
    let runners = (0..RUNNERS).map(|n| {
        format!("[runners.runner-{n}]\nkind = 'command'\ncommand = ['touch', 'done']\ngeneral = true\n")
    });
    let agents = (0..agents).map(|n| format!("[agents.agent-{n}]\ndescription = 'Fixes bugs'\n"));
    let routing = "[routing]\nscorer = 'lexical'\n".to_owned();
    fs::write(dir.join("callboard.toml"), runners.chain(agents).chain([routing]).collect::<String>())?;
    for args in ["init -q", "add -A", "-c user.name=Bench -c user.email=bench@example.com commit -qm start"] {
        if !Command::new("git").args(args.split(' ')).current_dir(dir).status()?.success() {
            return Err(format!("`git {args}` failed").into());
        }
    }
    Ok(())
}
