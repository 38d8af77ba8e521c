//! Times `/bin/sh -c :` started bare, and started in the sandbox with each kind of network that this machine has.
//!
//! usage: cargo run --profile dist -p callboard-bench-sandbox

use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use callboard_core::Network;
use callboard_runners::Env;
use callboard_runners::process::{Cell, Output, Program, Role, Spawner, supervise_if_asked};
use callboard_runners::project::Registries;
use callboard_runners::sandbox::Sandbox;

const ROUNDS: usize = 101;

fn main() -> Result<(), Box<dyn Error>> {
    supervise_if_asked();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(measure())
}

async fn measure() -> Result<(), Box<dyn Error>> {
    let (folder, env) = (tempfile::tempdir()?, Env::current());
    let mut ways = Vec::new();
    for (name, tools, network) in [
        ("with pasta", &["bwrap", "pasta"][..], Network::Open),
        ("with the proxy", &["bwrap"], Network::Allowlist),
        ("on the machine's network", &[], Network::Open),
    ] {
        let cell = Cell::create("bench".into(), folder.path().join(name), "")?;
        let spawner = spawner(&env, folder.path(), tools, network).await?;
        ways.extend(spawner.map(|spawner| (name, spawner, cell, Vec::new())));
    }

    // They take turns, so that a change in the machine's load falls on all.
    let mut bare = Vec::new();
    for _ in 0..ROUNDS {
        let started = Instant::now();
        tokio::process::Command::new("/bin/sh").args(["-c", ":"]).output().await?;
        bare.push(started.elapsed());
        for (_, spawner, cell, times) in &mut ways {
            times.push(time(spawner, cell).await?);
        }
    }
    let bare = median(bare);
    println!("{:<40}{bare:6.1} ms", "bare");
    for (name, spawner, _, times) in ways {
        let name = format!("{} {name}", spawner.sandbox.as_ref().map_or("", Sandbox::name));
        let time = median(times);
        println!("{name:<40}{time:6.1} ms, {:.1} more", time - bare);
    }
    Ok(())
}

/// The spawner that a machine with only these `tools` gets. `None` if one of them is missing here.
async fn spawner(
    env: &Env,
    work: &Path,
    tools: &[&str],
    network: Network,
) -> Result<Option<Spawner>, Box<dyn Error>> {
    let path = tempfile::tempdir_in(work)?.keep();
    for tool in tools {
        let Some(found) = env.which(tool, work) else { return Ok(None) };
        std::os::unix::fs::symlink(found, path.join(tool))?;
    }
    let (supervisor, with_tools) =
        (std::env::current_exe()?, Env::from_iter([("PATH", path.to_string_lossy())]));
    let mut sandbox = Sandbox::probe(&with_tools, &supervisor, work).await?;
    if let Some(gap) = sandbox.gaps().into_iter().find(|gap| gap.message.starts_with("pasta does not work")) {
        return Err(gap.into());
    }
    sandbox.network = network;
    let (env, registries) = (env.clone(), Registries::of_user(env));
    Ok(Some(Spawner { supervisor, env, registries, sandbox: Some(sandbox), ..Spawner::default() }))
}

async fn time(spawner: &Spawner, cell: &Cell) -> Result<Duration, Box<dyn Error>> {
    let started = Instant::now();
    let mut process = spawner.spawn(cell, Program { role: Role::Agent, ..Program::shell(":") })?;
    match process.next().await {
        Output::Exit(0) => Ok(started.elapsed()),
        Output::Stderr(text) => Err(String::from_utf8_lossy(&text).into()),
        other => Err(format!("the command did not end cleanly: {other:?}").into()),
    }
}

/// In milliseconds.
fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}
