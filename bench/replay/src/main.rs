//! Measures the learning policy, and draws cost against solved.
//!
//! `cargo run --profile dist -p callboard-bench-replay -- DATA [PLOT.svg [FIRST_SEED]]`, where each folder
//! in `DATA` holds a `tasks.jsonl`.

mod blind;
mod plot;
mod rosters;
mod speed;

use std::error::Error;
use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use callboard_core::learning::Effort;
use callboard_core::replay::{Baselines, Figures, Matrix};

use rosters::Simulation;

const ORDERS: u64 = 20;
const RANDOM_ROSTERS: u64 = 100;

type Seeds = Range<u64>;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut args = env::args().skip(1);
    let data = args.next().ok_or("usage: callboard-bench-replay DATA [PLOT.svg [FIRST_SEED]]")?;
    let plot_path = args.next();
    let first_seed: u32 = args.next().map_or(Ok(0), |seed| seed.parse())?;
    let seeds = u64::from(first_seed)..u64::from(first_seed) + ORDERS;

    println!(
        "{:<46}{:>9}{:>9}{:>9}{:>11}{:>11}",
        "", "solved %", "$ a task", "attempts", "points", "% of cost"
    );
    let mut panels = Vec::new();
    for (name, matrix) in load(Path::new(&data))? {
        println!("\n{name}: {} tasks, {} agents", matrix.rows().len(), matrix.agents().len());
        let baselines = Baselines::of(&matrix);
        let efforts = Effort::ALL.map(|effort| (effort, over_orders(&matrix, effort, &seeds)));
        let panel = plot::Panel { name, singles: matrix.singles(), baselines, efforts };
        print_policies(&panel);
        print_subsets(&matrix, &seeds);
        print_random_rosters(&matrix, &seeds);
        print_drift(&matrix, &seeds);
        blind::print(&matrix, &seeds);
        panels.push(panel);
    }
    print_simulations(&seeds);
    speed::print()?;
    if let Some(path) = plot_path {
        fs::write(&path, plot::svg(&panels)).map_err(|error| format!("{path}: {error}"))?;
    }
    Ok(())
}

fn load(data: &Path) -> Result<Vec<(String, Matrix)>, Box<dyn Error>> {
    let mut matrices = Vec::new();
    for entry in fs::read_dir(data).map_err(|error| format!("{}: {error}", data.display()))? {
        let entry = entry?;
        let path = entry.path().join("tasks.jsonl");
        if path.is_file() {
            let matrix = Matrix::parse(&path, &fs::read_to_string(&path)?)
                .map_err(|problem| format!("{}: {problem}", path.display()))?;
            matrices.push((entry.file_name().to_string_lossy().into_owned(), matrix));
        }
    }
    if matrices.is_empty() {
        return Err(format!("no folder in {} holds a tasks.jsonl", data.display()).into());
    }
    matrices.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(matrices)
}

fn over_orders(matrix: &Matrix, effort: Effort, seeds: &Seeds) -> Figures {
    Figures::mean(&seeds.clone().map(|seed| matrix.replay(effort, seed).figures).collect::<Vec<_>>())
}

/// Points above the best single agent, and cost as a percentage of its cost.
fn against(figures: Figures, best: Figures) -> (f64, f64) {
    (figures.solved_percent - best.solved_percent, 100.0 * figures.cost_usd / best.cost_usd)
}

fn print_row(label: &str, figures: Figures, best: Figures) {
    let Figures { solved_percent, cost_usd, attempts, .. } = figures;
    let (points, cost) = against(figures, best);
    println!("  {label:<44}{solved_percent:>9.1}{cost_usd:>9.2}{attempts:>9.2}{points:>+11.1}{cost:>11.0}");
}

/// Plays `balanced` once on each seed's own matrix.
fn print_mean(label: &str, seeds: &Seeds, matrix: impl Fn(u64) -> Matrix) {
    let (played, best): (Vec<_>, Vec<_>) = (seeds.clone())
        .map(|seed| (seed, matrix(seed)))
        .map(|(seed, matrix)| {
            (matrix.replay_in_order(Effort::Balanced, seed).figures, Baselines::of(&matrix).best_single)
        })
        .unzip();
    print_row(label, Figures::mean(&played), Figures::mean(&best));
}

fn print_policies(plot::Panel { baselines, efforts, .. }: &plot::Panel) {
    let best = baselines.best_single;
    for (effort, figures) in efforts {
        print_row(effort.as_str(), *figures, best);
    }
    print_row("best single agent, in hindsight", best, best);
    print_row("random agent", baselines.random, best);
    print_row("cheapest first, told the prices", baselines.cheapest_first, best);
    print_row("race all", baselines.race_all, best);
    print_row("oracle", baselines.oracle, best);
}

fn print_subsets(matrix: &Matrix, seeds: &Seeds) {
    for points in [10.0, 15.0, 20.0] {
        let roster = rosters::far_ahead(matrix, points);
        let label = format!("balanced, best is {points} ahead of {} cheap", roster.agents().len() - 1);
        print_row(&label, over_orders(&roster, Effort::Balanced, seeds), Baselines::of(&roster).best_single);
    }
    print_mean("balanced, half of the tasks", seeds, |seed| rosters::half(matrix, &mut rosters::rng(seed)));
}

fn print_random_rosters(matrix: &Matrix, seeds: &Seeds) {
    let median = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
    };
    for size in [3, 5, 12] {
        let mut rng = rosters::rng(seeds.start);
        let (points, costs) = (0..RANDOM_ROSTERS)
            .map(|n| {
                let roster = rosters::random(matrix, size, &mut rng);
                against(
                    roster.replay(Effort::Balanced, seeds.start + n).figures,
                    Baselines::of(&roster).best_single,
                )
            })
            .unzip();
        let label = format!("balanced, median of {RANDOM_ROSTERS} rosters of {size}");
        println!("  {label:<71}{:>+11.1}{:>11.0}", median(points), median(costs));
    }
}

/// The worst agent trades results with the one that is the best buy, and then with the strongest.
fn print_drift(matrix: &Matrix, seeds: &Seeds) {
    let singles = matrix.singles();
    let top = |by: fn(&Figures) -> f64| {
        (0..singles.len()).max_by(|&a, &b| by(&singles[a]).total_cmp(&by(&singles[b]))).unwrap_or(0)
    };
    let worst = top(|single| -single.solved_percent);
    for (label, agent) in [
        ("balanced, best buy and worst swap halfway", top(|single| single.solved_percent / single.cost_usd)),
        ("balanced, strongest and worst swap halfway", top(|single| single.solved_percent)),
    ] {
        print_mean(label, seeds, |seed| {
            rosters::swapped_halfway(matrix, agent, worst, &mut rosters::rng(seed))
        });
    }
}

fn print_simulations(seeds: &Seeds) {
    println!("\nsimulated, balanced: one costly agent far ahead");
    for (cheap_agents, costly_rate, cheap_rate, shared) in [
        (2, 0.9, 0.6, 0.6),
        (5, 0.8, 0.5, 0.7),
        (12, 0.9, 0.5, 0.6),
        (24, 0.85, 0.5, 0.7),
        (8, 0.95, 0.4, 0.2),
        (8, 0.85, 0.25, 0.6),
    ] {
        let simulation = Simulation { cheap_agents, costly_rate, cheap_rate, shared };
        let label = format!("{costly_rate} against {cheap_agents} at {cheap_rate}, {shared} shared");
        print_mean(&label, seeds, |seed| simulation.matrix(&mut rosters::rng(seed)));
    }
}
