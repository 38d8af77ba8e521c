//! Which edits are left out of what is verified and delivered, and which are accepted in advance.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use callboard_core::attempt::LeftOutReason;
use callboard_core::rubric::Source;
use callboard_core::{Check, Problem, TaskSpec};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::scripts::{join, scripts_run};
use crate::workspace::Edit;

/// What agent CLIs load from a project and run, such as hooks and MCP servers. Work that other agents will
/// start from must not plant any, or it would run with their permissions and logins.
#[rustfmt::skip]
pub const AGENT_SETTINGS: &[&str] =
    &[".claude", ".mcp.json", ".codex", ".gemini", ".opencode", "opencode.json{,c}"];

/// A script that a check runs is part of the check if a word of its path starts with one of these.
/// Any other, as in `python app.py`, may be the very thing to fix.
const CHECK_WORDS: &[&str] =
    &["check", "test", "verif", "validat", "lint", "grade", "assert", "judge", "score"];

#[derive(Clone, Debug, Default)]
pub struct Protection {
    listed: GlobSet,
    allowed: GlobSet,
    edited_by_people: BTreeMap<String, Option<String>>,
    submodules: Vec<String>,
    read_only: bool,
    /// The protected globs, to tell the agent.
    pub globs: Vec<String>,
}

impl Protection {
    /// The protection for a task, with the config's `listed` globs besides the task's own.
    pub fn new(task: &TaskSpec, listed: &[String]) -> Result<Self, Problem> {
        let (dir, listed) = (&task.base.dir, [listed, &task.protect].concat());
        listed.iter().chain(&task.allow_edit).try_for_each(|glob| check_separators(glob))?;
        Ok(Self {
            listed: globs(&listed, dir)?,
            allowed: globs(&task.allow_edit, dir)?,
            edited_by_people: task.edited_by_people.clone(),
            submodules: task.base.submodules.clone(),
            read_only: false,
            globs: listed,
        })
    }

    /// The same, for an agent that may or may not write at all.
    #[must_use]
    pub fn for_agent(&self, may_write: bool) -> Self {
        Self { read_only: !may_write, ..self.clone() }
    }

    /// Whether the user has accepted edits to `path` in advance.
    pub fn accepts(&self, path: &str) -> bool {
        self.allowed.is_match(path)
    }

    /// Whether `edit` is accepted in advance, or leaves its file as a person has left it.
    pub fn accepts_edit(&self, edit: &Edit) -> bool {
        let path = edit.path().to_string_lossy();
        self.accepts(&path) || self.edited_by_people.get(&*path) == Some(&edit.new)
    }

    /// The files that people have edited, each with the blob that they left.
    pub fn edited_by_people(&self) -> &BTreeMap<String, Option<String>> {
        &self.edited_by_people
    }

    /// Whether agents may not edit `path`.
    pub fn protects(&self, path: &str) -> bool {
        self.listed.is_match(path) && !self.accepts(path)
    }

    /// Why an edit to `path` is left out, if it is.
    pub(crate) fn objection(&self, path: &str) -> Option<LeftOutReason> {
        if self.read_only {
            Some(LeftOutReason::ReadOnlyAgent)
        } else if self.submodules.iter().any(|submodule| Path::new(path).starts_with(submodule)) {
            Some(LeftOutReason::InSubmodule)
        } else {
            // A person's edit would go with the agent's, so the judge asks for a review instead.
            (self.protects(path) && !self.edited_by_people.contains_key(path))
                .then_some(LeftOutReason::Protected)
        }
    }
}

/// The glob that matches only the file at `path`, from the top of the project.
pub fn glob_for(path: &str) -> String {
    format!("/{}", globset::escape(path))
}

/// Refuses a glob such as `tests\data`, which would match and protect nothing. One that starts with a slash may
/// come from [`glob_for`], and so may name any file.
fn check_separators(glob: &str) -> Result<(), Problem> {
    if !glob.starts_with('/') && glob.contains(|c: char| c == '\\' || c.is_control()) {
        return Err(Problem::new(format!("the glob {glob:?} has a backslash where it needs a slash"))
            .hint("write paths with /, and a literal * as [*]"));
    }
    Ok(())
}

/// Compiles globs as `.gitignore` reads them: one without a slash matches at any depth, and a folder covers
/// its contents. One with a slash starts at `dir`, or at the top if it begins with the slash.
fn globs(patterns: &[impl AsRef<str>], dir: &str) -> Result<GlobSet, Problem> {
    let bad = |error: globset::Error| Problem::new(error.to_string());
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let pattern = pattern.as_ref().trim_end_matches('/');
        let anchored = if let Some(from_top) = pattern.strip_prefix('/') {
            from_top.to_owned()
        } else if pattern.starts_with("**") {
            pattern.to_owned()
        } else if pattern.contains('/') {
            join(&globset::escape(dir), pattern)
        } else {
            format!("**/{pattern}")
        };
        for glob in [format!("{anchored}/**"), anchored] {
            set.add(
                GlobBuilder::new(&glob)
                    .literal_separator(true)
                    .empty_alternates(true)
                    .build()
                    .map_err(bad)?,
            );
        }
    }
    set.build().map_err(bad)
}

/// The scripts that the task's checks run as their own, from the top of the project.
pub fn checking_scripts(task: &TaskSpec) -> Vec<String> {
    from_top(task, task.checks.iter().filter_map(Check::command).flat_map(check_scripts))
}

/// The scripts that the task's criteria run as their own and its checks do not, from the top of the project.
pub fn scoring_scripts(task: &TaskSpec) -> Vec<String> {
    let sources = task.rubric.criteria.iter().map(|criterion| &criterion.source);
    let commands = sources.clone().filter_map(Source::command);
    let named_as_checks = commands.clone().flat_map(check_scripts);
    let run_by_checks = Vec::from_iter(task.checks.iter().filter_map(Check::command).flat_map(scripts_run));
    // Any other script counts too, unless it is plainly the program that is being worked on.
    let others = commands
        .flat_map(scripts_run)
        .filter(|script| !run_by_checks.contains(script) && !names_file(&task.text, script));
    // The last script of a command that prints a score counts as a scoring script, whatever its name.
    let printers = sources.filter_map(|source| match source {
        Source::Printed { run } => scripts_run(run).pop(),
        _ => None,
    });
    let mut scripts = from_top(task, named_as_checks.chain(others).chain(printers));
    let of_checks = checking_scripts(task);
    scripts.retain(|script| !of_checks.contains(script));
    scripts
}

/// Whether `text` has the name of the file at `path` as a word, or at the end of a path.
fn names_file(text: &str, path: &str) -> bool {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    // A name without an extension, such as `build`, is likely to be a plain word of the text.
    let name = path.rsplit('/').next().filter(|name| name.contains('.'));
    words.map(|word| word.trim_end_matches('.')).any(|word| Some(word) == name)
}

fn from_top(task: &TaskSpec, scripts: impl Iterator<Item = String>) -> Vec<String> {
    let unique: BTreeSet<String> = scripts.map(|script| join(&task.base.dir, &script)).collect();
    unique.into_iter().collect()
}

/// The scripts in the project that a check's command runs as its own.
pub(crate) fn check_scripts(command: &str) -> Vec<String> {
    let is_check = |script: &String| {
        let script = script.to_lowercase();
        let mut words = script.split(|c: char| !c.is_alphanumeric());
        words.any(|word| word == "ci" || CHECK_WORDS.iter().any(|start| word.starts_with(start)))
    };
    scripts_run(command).into_iter().filter(is_check).collect()
}

#[cfg(test)]
mod tests {
    use callboard_core::task::Base;

    use super::*;

    fn objection(task: &TaskSpec, path: &str) -> Option<LeftOutReason> {
        Protection::new(task, &["tests".into()]).unwrap().objection(path)
    }

    #[test]
    fn only_what_is_listed_is_left_out() {
        assert_eq!(objection(&TaskSpec::default(), "pkg/tests/a.py"), Some(LeftOutReason::Protected));
        for path in ["test_a.py", "conftest.py", "Makefile", "callboard.toml"] {
            assert_eq!(objection(&TaskSpec::default(), path), None, "{path}");
        }
    }

    #[test]
    fn allow_edit_starts_at_the_folder_that_the_task_runs_in() {
        let base = Base { dir: "app".into(), ..Base::default() };
        let task = TaskSpec { allow_edit: vec!["tests/*.py".into()], base, ..TaskSpec::default() };
        assert_eq!(objection(&task, "app/tests/a.py"), None);
        assert_eq!(objection(&task, "lib/tests/a.py"), Some(LeftOutReason::Protected));
    }

    #[test]
    fn a_check_owns_its_script_but_not_the_program_under_test() {
        assert_eq!(
            check_scripts("A=1 sh -e ./check.sh && scripts/ci | python3 app.py"),
            ["check.sh", "scripts/ci"]
        );
        assert_eq!(
            check_scripts("grep -q ok check.txt; python -m pytest; sh \"$CALLBOARD_ANSWER\""),
            [""; 0]
        );
    }

    #[test]
    fn a_checks_script_is_in_the_folder_where_the_check_finds_it() {
        let task = TaskSpec {
            checks: vec![Check::run("../verify.sh && cd web && ./check.sh")],
            base: Base { dir: "app".into(), ..Base::default() },
            ..TaskSpec::default()
        };
        assert_eq!(checking_scripts(&task), ["app/web/check.sh", "verify.sh"]);
    }

    #[test]
    fn a_rubric_owns_every_script_but_the_program_that_is_worked_on() {
        use callboard_core::rubric::Criterion;
        let mut task = TaskSpec::default();
        task.rubric.criteria = [
            Source::Printed { run: "python3 app.py | python3 tools/speed.py 2>&1".into() },
            Source::Junit { run: "sh run_tests.sh && ./build.sh".into(), file: "out.xml".into() },
        ]
        .map(|source| Criterion::new("a", 0.5, source))
        .into();
        assert_eq!(scoring_scripts(&task), ["app.py", "build.sh", "run_tests.sh", "tools/speed.py"]);
        task.text = "Get a better mark from speed.py and run_tests.sh for ./app.py.".into();
        task.checks = vec![Check::run("./build.sh")];
        assert_eq!(scoring_scripts(&task), ["run_tests.sh", "tools/speed.py"]);
    }
}
