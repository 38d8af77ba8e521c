//! The real programs, laid out as their vendors' installers leave them, and what `doctor` says of them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use callboard_testkit::{ModelServer, Reply};

use crate::cli::Cli;
use crate::trial::{CHECK, SANDBOX, Trial, write};
use crate::{script_a_fix, shell};

for_each_cli! {
    is_started_by_doctor_with_no_call_to_its_model => examine;
}

fn from_npm(path: &str) -> PathBuf {
    Path::new(&std::env::var("CALLBOARD_REAL_CLIS").unwrap()).with_file_name(path)
}

/// Links where it can, since the programs are large.
fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    let copy = |flags| Command::new("cp").arg(flags).args([from, to]).status().unwrap().success();
    assert!(copy("-alT") || copy("-aT"));
}

/// Puts a link to `target` in `~/.local/bin`, and has the runner find it on PATH.
fn put_on_path(trial: &mut Trial, target: &Path) {
    let bin = trial.home().join(".local/bin");
    fs::create_dir_all(&bin).unwrap();
    symlink(target, bin.join(trial.setup.name)).unwrap();
    trial.setup.env.push(("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap())));
    trial.program = Some(trial.setup.name.into());
}

/// The layout is that of `scripts/install/install.sh` in openai/codex.
#[test]
#[ignore = "run by .ci/real-clis"]
fn codex_from_its_installer_starts_and_finds_its_own_tools() {
    let server = ModelServer::script([shell("command -v rg; sed -i s/-/+/ sum.sh"), Reply::text("Done.")]);
    // With the network off, Codex starts a sandbox of its own too.
    let mut trial = Trial::new(Cli::Codex, "mode = 'required'\nnetwork = false", &server);
    let arch = std::env::consts::ARCH;
    let package = if arch == "x86_64" { "x64" } else { "arm64" };
    let standalone = trial.home().join(".codex/packages/standalone");
    let release = standalone.join("releases/0.177.3");
    copy(&from_npm(&format!("@openai/codex-linux-{package}/vendor/{arch}-unknown-linux-musl")), &release);
    symlink(&release, standalone.join("current")).unwrap();
    put_on_path(&mut trial, &standalone.join("current/bin/codex"));

    assert_eq!(trial.run(&["--check", CHECK])["status"], "done");
    assert!(server.requests()[1].mentions("releases/0.177.3/codex-path/rg"));
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn claude_from_its_installer_fixes_a_bug() {
    script_a_fix(Cli::Claude, SANDBOX, |mut trial| {
        let program = trial.home().join(".local/share/claude/versions/2.1.358");
        copy(&from_npm("@anthropic-ai/claude-code/bin/claude.exe"), &program);
        put_on_path(&mut trial, &program);
        trial
    });
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn opencode_from_its_installer_fixes_a_bug() {
    script_a_fix(Cli::Opencode, SANDBOX, |mut trial| {
        let program = trial.home().join(".opencode/bin/opencode");
        copy(&from_npm("opencode-ai/bin/opencode.exe"), &program);
        put_on_path(&mut trial, &program);
        trial
    });
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn gemini_from_npm_in_the_home_folder_fixes_a_bug() {
    script_a_fix(Cli::Gemini, SANDBOX, |mut trial| {
        let package = trial.home().join(".local/lib/node_modules/@google/gemini-cli");
        copy(&from_npm("@google/gemini-cli"), &package);
        put_on_path(&mut trial, &package.join("bundle/gemini.js"));
        trial
    });
}

fn examine(cli: Cli) {
    let server = ModelServer::script([Reply::status(500)]);
    let trial = Trial::new(cli, SANDBOX, &server);
    let (program, key) = match cli {
        Cli::Claude => ("claude 2.1.358", "ANTHROPIC_API_KEY"),
        Cli::Codex => ("codex 0.177.3", "SCRIPTED_KEY"),
        Cli::Gemini => ("gemini 0.72.0", "GEMINI_API_KEY"),
        Cli::Opencode => ("opencode 1.19.5", "SCRIPTED_API_KEY"),
    };
    let host = server.url().trim_start_matches("http://");
    // A second finding would say that this is not the version that Callboard calls tested.
    let [finding] = &trial.doctor()[..] else { panic!("{:?}", trial.doctor()) };
    assert_eq!(finding["message"], format!("{program}, {}: {key} at {host}", trial.setup.model));
    assert_eq!(server.requests().len(), 0);
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn doctor_says_when_the_sandbox_hides_what_a_launcher_starts() {
    let mut trial = Trial::new(Cli::Claude, SANDBOX, &ModelServer::script([Reply::status(500)]));
    copy(&from_npm("@anthropic-ai/claude-code/bin/claude.exe"), &trial.home().join("private/claude"));
    let launcher = trial.home().join("launchers/claude");
    write(&launcher, "#!/bin/sh\nexec ~/private/claude \"$@\"\n");
    fs::set_permissions(&launcher, PermissionsExt::from_mode(0o755)).unwrap();
    trial.program = Some(launcher);

    let finding = &trial.doctor()[0];
    let message = finding["message"].as_str().unwrap();
    assert_eq!(finding["health"], "warning");
    assert!(message.starts_with("claude cannot start in the sandbox") && message.contains("private/claude"));
}
