//! The filters that the user's git config sets up, which git calls drivers.

use std::collections::BTreeSet;
use std::path::Path;

use callboard_core::Problem;

use super::Repo;
use super::git::Git;
use super::settings::Settings;
use crate::Error;

pub(super) const LFS: &str = "lfs";
const COMMAND_KEYS: [&str; 3] = ["clean", "smudge", "process"];

impl Settings {
    /// The filters that have a command.
    pub fn filter_names(&self) -> BTreeSet<&str> {
        COMMAND_KEYS.into_iter().flat_map(|key| self.subsections("filter", key)).collect()
    }

    fn filter_command(&self, name: &str, key: &str) -> Option<&str> {
        self.get(&format!("filter.{name}.{key}"))
    }

    fn filter_commands(&self, name: &str) -> Vec<&str> {
        // Git uses the other two only if there is no long-running process.
        let single =
            || ["clean", "smudge"].into_iter().filter_map(|key| self.filter_command(name, key)).collect();
        self.filter_command(name, "process").map_or_else(single, |process| vec![process])
    }

    pub fn is_lfs(&self, name: &str) -> bool {
        name == LFS && self.filter_commands(name).iter().any(|command| command.contains(LFS))
    }

    /// Whether Callboard has to run the filter of this name for checkouts.
    pub fn converts(&self, name: &str) -> bool {
        !self.filter_commands(name).is_empty() && !self.is_lfs(name)
    }

    /// Whether the filter is told a file's name, and so could go by what is on the disk under that name.
    pub fn is_given_the_name(&self, name: &str) -> bool {
        self.filter_command(name, "clean").is_some_and(|command| command.contains("%f"))
    }

    /// gitattributes(5) says that a filter must read only its input. transcrypt also looks at the named file, and
    /// gives nothing if that is not there. Its program was `crypt/clean` before version 2.2.
    pub fn is_transcrypt(&self, name: &str) -> bool {
        let command = self.filter_command(name, "clean").unwrap_or_default();
        ["transcrypt", "/crypt/clean"].iter().any(|program| command.contains(program))
    }

    pub fn converts_any(&self) -> bool {
        self.filter_names().iter().any(|name| self.converts(name))
    }

    /// Has `git` take the failure of a `clean` or a `smudge` for an error. Otherwise it goes on with the unfiltered file.
    pub fn requiring_filters(&self, git: Git, direction: &str) -> Git {
        let runs =
            |name: &&str| [direction, "process"].iter().any(|key| self.filter_command(name, key).is_some());
        let names = self.filter_names().into_iter().filter(runs);
        names.fold(git, |git, name| git.set(&format!("filter.{name}.required"), "true"))
    }

    /// Has `git` start each filter in `top`, whatever its own work tree is. A filter may be a script of the project's.
    pub fn starting_filters_in(&self, git: Git, top: &Path) -> Git {
        const ENTER: &str =
            r#"cd "$CALLBOARD_TOP" || exit; GIT_WORK_TREE=$CALLBOARD_TOP; unset GIT_INDEX_FILE"#;
        let mut git = git.env("CALLBOARD_TOP", top);
        for (name, key) in
            self.filter_names().into_iter().flat_map(|name| COMMAND_KEYS.map(|key| (name, key)))
        {
            if let Some(command) = self.filter_command(name, key) {
                git = git.set(&format!("filter.{name}.{key}"), format!("{ENTER}; {command}"));
            }
        }
        git
    }

    /// The settings that turn off each filter which [`Self::converts`].
    pub fn conversions_off(&self) -> Vec<(String, &'static str)> {
        let off = [("clean", ""), ("smudge", ""), ("process", ""), ("required", "false")];
        let names = self.filter_names().into_iter().filter(|name| self.converts(name));
        names.flat_map(|name| off.map(|(key, value)| (format!("filter.{name}.{key}"), value))).collect()
    }
}

impl Repo {
    /// Fails unless the filter is set up and its programs are there. `file` is one that has it.
    pub(super) async fn check_filter(
        &self,
        settings: &Settings,
        name: &str,
        file: Option<&Path>,
    ) -> Result<(), Error> {
        let user = file.map_or_else(|| "this repository".into(), |file| file.display().to_string());
        let commands = settings.filter_commands(name);
        if commands.is_empty() {
            let cure = match name {
                LFS => "install Git LFS and run `git lfs install`".to_owned(),
                _ if name.starts_with("git-crypt") => "run `git-crypt unlock`".to_owned(),
                _ => format!(
                    "unlock the repository or install the filter, so that git has `filter.{name}.clean`"
                ),
            };
            let problem = Problem::new(format!(
                "{user} needs the git filter `{name}`, which is not set up: the repository is locked, or the filter is not installed"
            ));
            return Err(problem.hint(cure).into());
        }
        // The first word of a command is a program's name only if the shell has nothing to expand in it.
        let is_plain = |word: &String| !word.contains(['$', '`', '=', '(', '{', '~']);
        let programs =
            commands.iter().filter_map(|command| shlex::Shlex::new(command).next()).filter(is_plain);
        for program in Vec::from_iter(programs) {
            if !self.is_command(&program).await {
                let problem = Problem::new(format!(
                    "{user} needs the git filter `{name}`, and `{program}` is not installed"
                ));
                return Err(problem
                    .hint(format!("install it, or mend `filter.{name}` in git's config"))
                    .into());
            }
        }
        Ok(())
    }

    /// Whether the shell, which runs filters, knows `name` as a program or as a word of its own.
    async fn is_command(&self, name: &str) -> bool {
        let mut shell = tokio::process::Command::new("/bin/sh");
        shell
            .args(["-c", r#"command -v "$0""#, name])
            .current_dir(&self.top)
            .env_clear()
            .envs(self.env.iter());
        crate::log::output(&mut shell, &self.env).await.is_ok_and(|output| output.status.success())
    }
}

/// Makes git's complaint about a filter a problem that the user can put right.
pub(super) fn explain_failure(error: Error) -> Error {
    match &error {
        Error::Git { stderr, .. } if stderr.contains("filter") && !error.is_disk_full() => {
            let problem =
                Problem::new(format!("one of this repository's git filters does not work\n{stderr}"));
            problem.hint("unlock the repository, or install or mend the filter").into()
        }
        _ => error,
    }
}
