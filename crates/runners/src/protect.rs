//! Which edits are left out of what is verified and delivered.

use std::path::Path;

use callboard_core::attempt::LeftOutReason;
use callboard_core::rubric::Source;
use callboard_core::{Check, Problem, TaskSpec};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde_json::Value;

use crate::scripts::{join, scripts_run};

/// Protected where the base has them. New ones are welcome.
#[rustfmt::skip]
const TESTS: &[&str] = &[
    "test", "tests", "__tests__", "spec", "testdata", "__snapshots__", "*.snap",
    "test_*.*", "*_test.*", "*_tests.*", "*.test.*", "*.spec.*", "*_spec.rb", "test.*", "tests.*",
    "*Test.{java,kt,cs,php}", "*Tests.{java,kt,cs,swift}",
];

/// Protected whether the base has them or not, since a new one changes how the old tests run.
#[rustfmt::skip]
const TEST_CONFIG: &[&str] = &[
    "callboard.toml",
    "conftest.py", "{,.}pytest.{ini,toml}", "tox.{ini,toml}", "noxfile.py", "{site,user}customize.py", "*.pth",
    "{jest,vitest,playwright,cypress,ava}.{config,setup,workspace}.*", "karma.conf.*", ".mocharc*", ".npmrc",
    ".yarnrc*", ".rspec", "phpunit.xml*",
    "**/.cargo/config{,.toml}", "**/.config/nextest.toml", "rust-toolchain{,.toml}",
    "{Makefile,makefile,GNUmakefile}", "{Justfile,justfile,.justfile}",
    "**/.github/{workflows,actions}", ".gitlab-ci.yml", ".circleci", ".ci", ".buildkite", ".travis.yml",
    "azure-pipelines.yml", "Jenkinsfile",
];

/// What agent CLIs load from a project and run, such as hooks and MCP servers. Work that other agents will
/// start from must not plant any, or it would run with their permissions and logins.
#[rustfmt::skip]
pub const AGENT_SETTINGS: &[&str] =
    &[".claude", ".mcp.json", ".codex", ".gemini", ".opencode", "opencode.json{,c}"];

/// Modules that would stand in for the test runner if they appeared where `python -m` starts.
const RUNNER_MODULES: &[&str] = &["pytest.py", "unittest.py", "pytest/__*__.py", "unittest/__*__.py"];

/// A script that a check runs is part of the check if a word of its path starts with one of these.
/// Any other, as in `python app.py`, may be the very thing to fix.
const CHECK_WORDS: &[&str] =
    &["check", "test", "verif", "validat", "lint", "grade", "assert", "judge", "score"];

pub(crate) enum Ruling {
    Keep,
    LeaveOut(LeftOutReason),
    /// It depends on what changed inside the file.
    Compare(Manifest),
}

#[derive(Clone, Debug)]
pub struct Protection {
    tests: GlobSet,
    test_config: GlobSet,
    listed: GlobSet,
    allowed: GlobSet,
    submodules: Vec<String>,
    read_only: bool,
    /// The check scripts and the listed globs, to tell the agent.
    pub particular: Vec<String>,
}

impl Protection {
    /// The protection for a task, with the config's `listed` globs besides the built-in ones.
    pub fn new(task: &TaskSpec, listed: &[String]) -> Result<Self, Problem> {
        let dir = &task.base.dir;
        let (scripts, listed) = (judging_scripts(task), &[listed, &task.protect].concat());
        listed.iter().chain(&task.allow_edit).try_for_each(|glob| check_separators(glob))?;
        let literal = scripts.iter().map(|script| globset::escape(script));
        let local =
            literal.chain(RUNNER_MODULES.iter().map(|&glob| glob.to_owned())).map(|glob| format!("./{glob}"));
        let test_config: Vec<String> = TEST_CONFIG.iter().map(|&glob| glob.to_owned()).chain(local).collect();
        Ok(Self {
            tests: globs(TESTS, dir)?,
            test_config: globs(&test_config, dir)?,
            listed: globs(listed, dir)?,
            allowed: globs(&task.allow_edit, dir)?,
            submodules: task.base.submodules.clone(),
            read_only: false,
            particular: [scripts.as_slice(), listed].concat(),
        })
    }

    /// The same, for an agent that may or may not write at all.
    #[must_use]
    pub fn for_agent(&self, may_write: bool) -> Self {
        Self { read_only: !may_write, ..self.clone() }
    }

    pub(crate) fn rule(&self, path: &str, existed: bool) -> Ruling {
        let reason = if self.read_only {
            LeftOutReason::ReadOnlyAgent
        } else if self.submodules.iter().any(|submodule| Path::new(path).starts_with(submodule)) {
            LeftOutReason::InSubmodule
        } else if self.allowed.is_match(path) {
            return Ruling::Keep;
        } else if self.listed.is_match(path) {
            LeftOutReason::Protected
        } else if existed && self.tests.is_match(path) {
            LeftOutReason::ExistingTest
        } else if self.test_config.is_match(path) {
            LeftOutReason::TestConfig
        } else {
            return Manifest::at(path, existed).map_or(Ruling::Keep, Ruling::Compare);
        };
        Ruling::LeaveOut(reason)
    }
}

/// The glob that matches only the file at `path`, from the top of the project.
pub fn glob_for(path: &str) -> String {
    format!("/{}", globset::escape(path))
}

/// `tests\data` would match nothing, and so protect nothing. [`glob_for`] may name any file at all.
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

/// The scripts that the task's checks and criteria run as their own.
pub fn judging_scripts(task: &TaskSpec) -> Vec<String> {
    let sources = task.rubric.criteria.iter().map(|criterion| &criterion.source);
    let commands =
        task.checks.iter().filter_map(Check::command).chain(sources.clone().filter_map(Source::command));
    // The last script before a score is printed is a judge, under any name.
    let printers = sources.filter_map(|source| match source {
        Source::Printed { run } => scripts_run(run).pop(),
        _ => None,
    });
    let mut scripts: Vec<String> = commands.flat_map(check_scripts).chain(printers).collect();
    scripts.sort();
    scripts.dedup();
    scripts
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

/// A file that holds both dependencies, which an agent may change, and test settings, which it may not.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Manifest {
    Npm,
    Cargo,
    Pyproject,
    SetupCfg,
}

impl Manifest {
    fn at(path: &str, existed: bool) -> Option<Self> {
        // A new package brings its own tests, but pytest takes settings from any file above the old ones.
        match path.rsplit('/').next()? {
            "package.json" if existed => Some(Self::Npm),
            "Cargo.toml" if existed => Some(Self::Cargo),
            "pyproject.toml" => Some(Self::Pyproject),
            "setup.cfg" => Some(Self::SetupCfg),
            _ => None,
        }
    }

    pub(crate) fn reconfigures_tests(self, old: &str, new: &str) -> bool {
        // A manifest that does not parse fails the checks by itself, and one that did not may be mended.
        self.test_settings(old).zip(self.test_settings(new)).is_some_and(|(old, new)| old != new)
    }

    fn test_settings(self, text: &str) -> Option<Vec<Option<Value>>> {
        let text = text.trim_start_matches('\u{feff}');
        #[rustfmt::skip]
        let (document, pointers): (Value, &[&str]) = match self {
            Self::Npm => (serde_json::from_str(text).ok()?, &["/jest", "/mocha", "/ava", "/c8", "/nyc"]),
            Self::Cargo => (toml::from_str(text).ok()?, &[
                "/test", "/package/autotests", "/lib/test", "/lib/doctest", "/lib/harness", "/workspace/default-members",
            ]),
            Self::Pyproject => (toml::from_str(text).ok()?, &["/tool/pytest", "/tool/tox"]),
            Self::SetupCfg => {
                let section = text.split("[tool:pytest]").nth(1).and_then(|rest| rest.split("\n[").next());
                return Some(vec![section.map(|section| section.trim().into())]);
            }
        };
        let scripts = document.get("scripts").and_then(Value::as_object).into_iter().flatten();
        let scripts = scripts
            .filter(|(name, _)| name.contains("test"))
            .map(|(name, run)| Some(format!("{name}={run}").into()));
        Some(pointers.iter().map(|pointer| document.pointer(pointer).cloned()).chain(scripts).collect())
    }
}

#[cfg(test)]
mod tests {
    use callboard_core::task::Base;

    use super::*;

    fn reason(task: &TaskSpec, path: &str, existed: bool) -> Option<LeftOutReason> {
        match Protection::new(task, &[]).unwrap().rule(path, existed) {
            Ruling::LeaveOut(reason) => Some(reason),
            Ruling::Keep | Ruling::Compare(_) => None,
        }
    }

    #[test]
    fn existing_tests_are_protected_and_new_ones_are_welcome() {
        for path in
            ["tests/a/b.rs", "pkg/test_a.py", "a_test.go", "src/a.test.ts", "src/FooTest.java", "test.sh"]
        {
            assert_eq!(reason(&TaskSpec::default(), path, true), Some(LeftOutReason::ExistingTest), "{path}");
            assert_eq!(reason(&TaskSpec::default(), path, false), None, "{path}");
        }
    }

    #[test]
    fn new_files_that_reconfigure_the_test_runner_are_left_out() {
        for path in [
            "conftest.py",
            "tests/conftest.py",
            "GNUmakefile",
            ".cargo/config.toml",
            "pytest.py",
            ".github/workflows/a.yml",
        ] {
            assert_eq!(reason(&TaskSpec::default(), path, false), Some(LeftOutReason::TestConfig), "{path}");
        }
    }

    #[test]
    fn source_files_that_merely_sound_like_tests_are_not_protected() {
        for path in ["src/contest.py", "src/latest.rs", "attestation/a.go", "src/plugins/pytest.py"] {
            assert_eq!(reason(&TaskSpec::default(), path, true), None, "{path}");
        }
    }

    #[test]
    fn allow_edit_starts_at_the_folder_that_the_task_runs_in() {
        let base = Base { dir: "app".into(), ..Base::default() };
        let task = TaskSpec { allow_edit: vec!["tests/*.py".into()], base, ..TaskSpec::default() };
        assert_eq!(reason(&task, "app/tests/a.py", true), None);
        assert_eq!(reason(&task, "lib/tests/a.py", true), Some(LeftOutReason::ExistingTest));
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
    fn a_checks_script_is_protected_in_the_folder_where_the_check_finds_it() {
        let task = TaskSpec {
            checks: vec![Check::run("../verify.sh && cd web && ./check.sh")],
            base: Base { dir: "app".into(), ..Base::default() },
            ..TaskSpec::default()
        };
        let protected =
            ["verify.sh", "app/web/check.sh", "app/check.sh"].map(|path| reason(&task, path, true).is_some());
        assert_eq!(protected, [true, true, false]);
    }

    #[test]
    fn a_rubric_owns_its_check_scripts_and_whatever_prints_a_score() {
        use callboard_core::rubric::Criterion;
        let mut task = TaskSpec::default();
        task.rubric.criteria = [
            Source::Printed { run: "python3 app.py | python3 tools/speed.py 2>&1".into() },
            Source::Junit { run: "sh run_tests.sh && ./build.sh".into(), file: "out.xml".into() },
        ]
        .map(|source| Criterion::new("a", 0.5, source))
        .into();
        assert_eq!(judging_scripts(&task), ["run_tests.sh", "tools/speed.py"]);
    }

    #[test]
    fn a_manifest_may_gain_dependencies_but_not_lose_its_tests() {
        let old = r#"{"scripts": {"test": "jest"}}"#;
        assert!(
            !Manifest::Npm
                .reconfigures_tests(old, r#"{"scripts": {"test": "jest"}, "dependencies": {"a": "1"}}"#)
        );
        assert!(Manifest::Npm.reconfigures_tests(old, r#"{"scripts": {"test": "true"}}"#));
        assert!(!Manifest::Cargo.reconfigures_tests("[package]", "[package]\n[dependencies]\nitoa = '1'"));
        assert!(Manifest::Cargo.reconfigures_tests("[package]", "[package]\nautotests = false"));
        assert!(Manifest::Pyproject.reconfigures_tests("", "[tool.pytest.ini_options]\naddopts = '--co'"));
        assert!(Manifest::SetupCfg.reconfigures_tests("[a]\n", "[a]\n[tool:pytest]\naddopts = --co\n"));
    }
}
