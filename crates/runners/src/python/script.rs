//! Running the Python scripts that build a cell's environments.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use callboard_core::Problem;
use callboard_core::text::excerpt;
use serde::Deserialize;
use serde_json::Value;

use crate::error::IoContext;
use crate::process::{Cell, Output, Program, Spawner};
use crate::workspace::files;
use crate::{Error, log, secrets};

const SCRIPTS: &[(&str, &str)] = &[
    ("main.py", include_str!("scripts/main.py")),
    ("commands.py", include_str!("scripts/commands.py")),
    ("generated.py", include_str!("scripts/generated.py")),
    ("installed.py", include_str!("scripts/installed.py")),
    ("layers.py", include_str!("scripts/layers.py")),
    ("places.py", include_str!("scripts/places.py")),
    ("sources.py", include_str!("scripts/sources.py")),
];

/// Says that the interpreter works and is new enough, and then runs the scripts in the folder it is given.
/// The working folder is taken off the path first, since a project's module could shadow a standard one.
const START: &str = "import sys; assert sys.version_info >= (3, 8); print('started'); \
                     sys.path[:] = [sys.argv[1]] + [p for p in sys.path if p]; import main; main.main()";

const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug, Deserialize)]
pub(super) struct Answer {
    /// What the new environment reads outside the cell.
    pub borrowed: Vec<PathBuf>,
    /// The folder that the interpreter is in, which a version manager's shim does not tell.
    pub commands: PathBuf,
}

/// Has `python` carry out a request. The answer is `None` if that interpreter is broken or too old.
pub(super) async fn run(
    spawner: &Spawner,
    cell: &Cell,
    python: &Path,
    request: &Value,
) -> Result<Option<Answer>, Error> {
    let folder = cell.scratch().join("python-scripts");
    fs::create_dir_all(&folder).cannot("create", &folder)?;
    for (name, text) in SCRIPTS {
        fs::write(folder.join(name), text).cannot("write", folder.join(name))?;
    }
    let argv = [&python.to_string_lossy(), "-B", "-E", "-c", START, &folder.to_string_lossy()];
    let program = Program {
        argv: argv.map(String::from).into(),
        stdin: request.to_string().into(),
        ..Program::default()
    };
    let mut process = spawner.spawn(cell, program)?;
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let finished = tokio::time::timeout(TIMEOUT, async {
        loop {
            match process.next().await {
                Output::Stdout(bytes) => stdout.extend(bytes),
                Output::Stderr(bytes) => stderr.extend(bytes),
                Output::Exit(_) => break,
            }
        }
    });
    let timed_out = finished.await.is_err();
    files::remove(&folder)?;

    let stdout = String::from_utf8_lossy(&stdout);
    if !timed_out && !stdout.lines().any(|line| line.ends_with("started")) {
        let stderr = log::masked(&String::from_utf8_lossy(&stderr), &secrets::mask(&spawner.env, None));
        tracing::debug!(stderr, "cannot use this Python");
        return Ok(None);
    }
    let answer = stdout.lines().rev().find_map(|line| serde_json::from_str(line).ok());
    answer.map(Some).ok_or_else(|| {
        let stderr = String::from_utf8_lossy(&stderr);
        let cause = if timed_out { "it timed out".into() } else { excerpt(stderr.trim(), 2000) };
        let message = format!("cannot copy the Python environment of {}: {cause}", python.display());
        Problem::new(message).hint("mend that environment, or activate another").into()
    })
}
