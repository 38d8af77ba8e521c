//! Telling a preset's CLI from other programs of the same name, without running any of them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use callboard_core::{Runner, RunnerKind};

use super::Preset;
use crate::Env;
use crate::adapters::vendors::Terminal;

/// How much of a program is read. Go puts its build ID within this many bytes of the start.
const HEAD: u64 = 32 << 10;

/// How to start the first program on PATH that is the preset's CLI: by its name, or by its path if another program of
/// that name comes before it.
pub(super) fn find(preset: &Preset, env: &Env) -> Option<String> {
    let programs = which::which_in_all(preset.program, env.get("PATH"), "/").ok()?;
    let (earlier, path) = programs.enumerate().find(|(_, path)| is_the_cli(preset, path, env))?;
    Some(if earlier == 0 { preset.program.into() } else { path.to_string_lossy().into_owned() })
}

/// A package's files say what they are. A program from an installer, or a version manager's shim, does not, so it
/// counts only if the user has used the CLI or given it a login.
fn is_the_cli(preset: &Preset, path: &Path, env: &Env) -> bool {
    let Some(evidence) = path_and_head(path) else { return false };
    let has_any = |marks: &[&str]| marks.iter().any(|mark| evidence.contains(mark));
    has_any(preset.marks) || (!has_any(preset.namesakes) && is_set_up(preset, env))
}

fn path_and_head(path: &Path) -> Option<String> {
    let mut head = Vec::new();
    File::open(path).ok()?.take(HEAD).read_to_end(&mut head).ok()?;
    Some(format!("{}\n{}", path.canonicalize().ok()?.display(), String::from_utf8_lossy(&head)))
}

fn is_set_up(preset: &Preset, env: &Env) -> bool {
    let runner = Runner::new(RunnerKind::Acp);
    (preset.folder)(env).is_some_and(|folder| folder.is_dir())
        || preset.choose(&Terminal::new(env, &runner, Path::new(""))).identity.login.is_some()
}
