//! Whether the set-up command and the checks can run.

use callboard_core::Problem;
use callboard_core::text::headline;
use callboard_runners::{checks, python};

use super::{Doctor, Finding, Health};

/// What a command can start with that is the shell's own, and on no PATH.
const SHELL_WORDS: &str = ". case cd command echo eval exec exit export false for if printf set source test trap true \
                           ulimit umask unset until while";

impl Doctor<'_> {
    pub(super) fn examine_commands(&self) -> Vec<Finding> {
        let setup = self.project.default_setup().map(|command| self.examine_command("set-up", &command));
        let checks = match self.project.default_checks() {
            Ok(checks) if checks.is_empty() => {
                let problem = Problem::new("none is configured or usual here, so results will be unverified");
                vec![Finding::of(
                    "checks",
                    Health::Warning,
                    problem.hint("pass --check, or add one to callboard.toml"),
                )]
            }
            Ok(found) => (found.iter())
                .map(|check| match (checks::validate(check), check.command()) {
                    (Err(problem), _) => Finding::of("check", Health::Error, problem),
                    (Ok(()), Some(command)) => self.examine_command("check", command),
                    (Ok(()), None) => Finding::new("check", Health::Ok, headline(&check.name, 100)),
                })
                .collect(),
            Err(problem) => vec![Finding::of("checks", Health::Error, problem)],
        };
        setup.into_iter().chain(checks).collect()
    }

    /// A missing program is only a warning, since set-up or the work itself may make it.
    fn examine_command(&self, subject: &str, command: &str) -> Finding {
        let shown = headline(command, 100);
        let (env, dir) = (&self.project.env, &self.project.dir);
        let is_missing = |name: &&str| {
            env.which(name, dir).is_none() && !python::supplies(name, dir, self.project.repo.top(), env)
        };
        match program(command).filter(is_missing) {
            None => Finding::new(subject, Health::Ok, shown),
            Some(name) => {
                let problem = Problem::new(format!("{shown}: the program `{name}` was not found"));
                Finding::of(subject, Health::Warning, problem.hint("install it, or correct the command"))
            }
        }
    }
}

/// The program that `command` starts with, where that can be told without a shell.
fn program(command: &str) -> Option<&str> {
    let word = command.split_whitespace().next()?;
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "-_./+".contains(c));
    (is_plain && SHELL_WORDS.split_whitespace().all(|own| own != word)).then_some(word)
}
