//! What a step of a plan costs, in a small plan and in a large one.
//!
//! ```text
//! cargo run --profile dist -p callboard-bench-plans
//! ```
//!
//! The clock runs from the plan file's text to the finished run, through the engine and a new SQLite board. Each
//! step is a real task, which is posted, claimed, answered and ended, and each hands its answer to the next. No
//! agent runs and no file changes, since those take the same time in any plan and would hide the scheduling.
//! It fails if a step of the large plan costs more than twice one of the small.

mod worker;

use std::error::Error;
use std::time::Instant;

use callboard_engine::file::TomlFile;
use callboard_engine::{Engine, Options, PlanRequest, Watch};
use clap::{Parser, ValueEnum};

type Failure = Box<dyn Error>;

const CONFIG: &str = "[runners.none]\nkind = 'command'\ncommand = ['true']\n\
                      [agents.bench]\ndescription = 'Stands in'\nrunner = 'none'\n[roster]\nuser = false\n";

#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 1000)]
    small: usize,
    #[arg(long, default_value_t = 10_000)]
    large: usize,
    #[arg(long = "shape", default_values = ["chain", "fan", "mesh"])]
    shapes: Vec<Shape>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Shape {
    /// Each step needs the one before.
    Chain,
    /// The last step needs all the others.
    Fan,
    /// Rows of 20, in which each step needs three of the row above.
    Mesh,
}

impl Shape {
    fn needs(self, step: usize, steps: usize) -> Vec<usize> {
        const ROW: usize = 20;
        match self {
            Self::Chain => Vec::from_iter(step.checked_sub(1)),
            Self::Fan if step + 1 == steps => (0..step).collect(),
            Self::Mesh if step >= ROW => {
                [0, 1, 7].map(|by| (step / ROW - 1) * ROW + (step + by) % ROW).into()
            }
            Self::Fan | Self::Mesh => Vec::new(),
        }
    }

    fn text(self, steps: usize) -> String {
        let step = |step| {
            let needs: Vec<String> = self.needs(step, steps).iter().map(|need| format!("s{need}")).collect();
            format!("[steps.s{step}]\ntask = 'Do part {step}'\npost = 'bench'\nneeds = {needs:?}\n")
        };
        format!("final = 's{}'\n{}", steps - 1, (0..steps).map(step).collect::<String>())
    }
}

async fn millis_a_step(shape: Shape, steps: usize) -> Result<f64, Failure> {
    let home = tempfile::tempdir()?;
    let project = home.path().join("project");
    std::fs::create_dir(&project)?;
    let work = home.path().join("work");
    std::fs::write(
        project.join("callboard.toml"),
        format!("{CONFIG}[workspace]\nstandalone = true\ndir = {work:?}\n"),
    )?;
    let mut options = Options::from_process(&project)?;
    options.server = None;
    let engine = Engine::open(options).await?;
    let (file, board) =
        (TomlFile { path: "plan.toml".into(), text: shape.text(steps) }, engine.board().await?);

    let (watch, started) = (Watch::default(), Instant::now());
    let plan = engine.parse_plan(&file).map_err(|problems| format!("{problems:?}"))?;
    let run = tokio::select! {
        run = Box::pin(engine.run_plan(PlanRequest::new(plan), &watch)) => run?,
        Err(error) = worker::work(&engine, board) => return Err(error),
    };
    let elapsed = started.elapsed();
    engine.close().await;
    match run.steps.values().filter(|step| step.status.has_result()).count() {
        passed if passed == steps && run.task.status.has_result() => {
            Ok(elapsed.as_secs_f64() * 1e3 / steps as f64)
        }
        passed => Err(format!("only {passed} of {steps} steps passed: {:?}", run.task.reason).into()),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let Args { small, large, shapes } = Args::parse();
    println!("| Shape | ms a step, of {small} | ms a step, of {large} | Ratio |\n|---|---|---|---|");
    let mut worst = 0.0_f64;
    for shape in shapes {
        let (few, many) = (millis_a_step(shape, small).await?, millis_a_step(shape, large).await?);
        println!("| {shape:?} | {few:.2} | {many:.2} | {:.2} |", many / few);
        worst = worst.max(many / few);
    }
    if worst > 2.0 {
        Err(format!("a step of the large plan costs {worst:.2} times as much").into())
    } else {
        Ok(())
    }
}
