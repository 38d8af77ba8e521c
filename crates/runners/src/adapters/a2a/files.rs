//! Putting what a remote agent handed in into the workspace, where it is captured and checked like any work.

use std::path::{Component, Path, PathBuf};

use callboard_core::text::headline;
use tokio_util::sync::CancellationToken;

use super::work::Piece;
use crate::Error;
use crate::adapters::drive::drive;
use crate::adapters::report::Report;
use crate::adapters::{Call, Failure};
use crate::process::{Cell, Program, Spawner};

pub(super) async fn deliver(
    pieces: Vec<Piece>,
    spawner: &Spawner,
    cell: &Cell,
    call: &Call<'_>,
    stop: &CancellationToken,
    report: &mut Report<'_>,
) -> Result<(), Error> {
    let (texts, files): (Vec<_>, Vec<_>) = pieces.into_iter().partition(Piece::is_answer);
    let answer = match (&texts[..], &files[..]) {
        // If the only result is one text file, that file is also the answer.
        ([], [file]) if str::from_utf8(&file.bytes).is_ok() => file.bytes.clone(),
        _ => texts.into_iter().map(|piece| piece.bytes).collect::<Vec<_>>().join(&b'\n'),
    };
    report.extend_answer(&answer);
    report.tool_output(&String::from_utf8_lossy(&answer));

    for piece in files {
        let name = piece.file.as_deref().unwrap_or("a patch");
        if !call.permissions.write {
            report.log_line(&format!("[left out, since the agent may not write: {}]", headline(name, 200)));
        } else if piece.is_patch {
            report.step("Apply", name);
            let argv = ["git", "-C", &cell.checkout().to_string_lossy(), "apply"].map(String::from).into();
            let git = spawner.spawn(cell, Program { argv, stdin: piece.bytes, ..Program::default() })?;
            if let Some(exit) = drive(git, stop, report, |_, _| {}).await.filter(|exit| exit.code != 0) {
                report.fail(Failure::Crashed(format!("its patch does not apply: {}", exit.stderr)));
            }
        } else {
            report.step("Write", name);
            if let Err(why) = place(&cell.dir, name).and_then(|path| write(&path, &piece.bytes)) {
                report.fail(Failure::Crashed(format!("its file {:?} {why}", headline(name, 200))));
            }
        }
    }
    Ok(())
}

/// Where to write the file `name`. No program runs in the workspace meanwhile, so the path cannot change after it is
/// checked.
fn place(dir: &Path, name: &str) -> Result<PathBuf, String> {
    if name.contains(|c: char| c.is_control() || c == '\\') {
        return Err("has a backslash or a control character in its name".into());
    }
    let mut path = dir.to_owned();
    for step in Path::new(name).components().filter(|step| *step != Component::CurDir) {
        match step {
            Component::Normal(step) if !step.eq_ignore_ascii_case(".git") => path.push(step),
            _ => return Err("is not among the project's files".into()),
        }
        if path.is_symlink() {
            return Err("would be written through a link".into());
        }
    }
    Ok(path)
}

fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    let written =
        std::fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| std::fs::write(path, bytes));
    written.map_err(|error| format!("cannot be written: {error}"))
}
