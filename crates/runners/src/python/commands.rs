//! A Python project's usual set-up and test commands.

use std::path::{Path, PathBuf};

use super::find;
use super::groups::{self, Needed};
use super::project::{Manager, Project, entries, file_name};
use super::suite::Suite;
use crate::Env;
use crate::project::Commands;

/// The settings of a Hatch environment that say what is installed in it, and not how its tests are run.
const PACKAGE_SETTINGS: &[&str] =
    &["dependencies", "extra-dependencies", "dependency-groups", "features", "matrix"];

pub(crate) fn usual(dir: &Path, top: &Path, env: &Env) -> Option<Commands> {
    let suite = Suite::find(dir)?;
    let project = Project::around(dir, top);
    let environments = find::environments(&project, dir, top, env);
    let in_environment = environments.first().is_some_and(|environment| find::has_pytest(environment));
    let on_path = env.which("pytest", dir).is_some();
    let is_declared = groups::requires(&project, "pytest");

    // A manager that is not installed is still named if nothing else could run the tests.
    let manager = project.manager().filter(|manager| {
        env.which(manager.program(), dir).is_some() || (is_declared && !in_environment && !on_path)
    });
    let has_pytest = in_environment || if manager.is_some() { is_declared } else { on_path };
    let unittest = suite.unittest_arguments().filter(|_| !has_pytest || !suite.suits_pytest());
    if unittest.is_none() && !suite.suits_pytest() {
        return None;
    }
    let is_ready = in_environment || (unittest.is_some() && !environments.is_empty());
    let module = unittest.as_ref().map_or("pytest".into(), |arguments| format!("unittest{arguments}"));
    let roots = source_roots(dir);

    let (setup, check) = match manager {
        Some(Manager::Hatch) if !is_ready || !find::hatch_environments(&project, env).is_empty() => {
            hatch(&project, env)
        }
        Some(Manager::Uv) => {
            let with = if has_pytest || unittest.is_some() { "" } else { " --with pytest" };
            let check = format!("uv run --no-sync{with} python -m {module}");
            (install(Manager::Uv, &project), with_path(&roots, &project, check))
        }
        Some(manager) if manager != Manager::Hatch && (has_pytest || unittest.is_some()) => {
            let check = format!("{} run python -m {module}", manager.program());
            (install(manager, &project).filter(|_| !is_ready), with_path(&roots, &project, check))
        }
        _ => {
            let runner = if unittest.is_some() { format!("python -m {module}") } else { module };
            (None, format!("PYTHONPATH={} {runner}", [roots, vec!["."]].concat().join(":")))
        }
    };
    Some(Commands { setup, check: Some(check) })
}

/// The folders from which a package that is not installed is imported.
fn source_roots(dir: &Path) -> Vec<&'static str> {
    let is_module = |path: &PathBuf| file_name(path).ends_with(".py");
    let holds_python = |path: &PathBuf| is_module(path) || entries(path).iter().any(is_module);
    let lib = entries(&dir.join("lib")).iter().any(holds_python);
    [dir.join("src").is_dir().then_some("src"), lib.then_some("lib")].into_iter().flatten().collect()
}

/// A manager installs the project itself only if it can be built.
fn with_path(roots: &[&str], project: &Project, check: String) -> String {
    let is_off = |key: &&str| project.pyproject.pointer(key).is_some_and(|value| value == false);
    let is_installed = project.pyproject.get("build-system").is_some()
        && !["/tool/uv/package", "/tool/poetry/package-mode", "/tool/pdm/distribution"].iter().any(is_off)
        && !project.has("Pipfile");
    if is_installed || roots.is_empty() { check } else { format!("PYTHONPATH={} {check}", roots.join(":")) }
}

/// The command that installs what the tests need, and leaves the lock file as it is.
fn install(manager: Manager, project: &Project) -> Option<String> {
    let Needed { extras, groups } = groups::for_tests(project);
    let flags = |flag: &str, names: &[String]| -> String {
        names.iter().filter_map(|name| Some(format!(" {flag} {}", shlex::try_quote(name).ok()?))).collect()
    };
    Some(match manager {
        // `--inexact` keeps what the user installed beyond the lock file.
        Manager::Uv => {
            format!("uv sync --frozen --inexact{}{}", flags("--extra", &extras), flags("--group", &groups))
        }
        Manager::Poetry => {
            // Poetry always writes a lock file where there is none.
            let tidy = if project.has("poetry.lock") { "" } else { " && rm -f poetry.lock" };
            format!("poetry install -n{}{}{tidy}", flags("--extras", &extras), flags("--with", &groups))
        }
        Manager::Pdm => format!("pdm install --frozen-lockfile{}", flags("-G", &[extras, groups].concat())),
        Manager::Pipenv if project.has("Pipfile.lock") => "pipenv sync --dev".into(),
        Manager::Pipenv => "pipenv install --dev --skip-lock".into(),
        Manager::Hatch => return None,
    })
}

/// Hatch makes an environment when it is first used, so set-up only has to use it once.
fn hatch(project: &Project, env: &Env) -> (Option<String>, String) {
    let declared = project.hatch_environments();
    let made = find::hatch_environments(project, env);
    let has_script = |name: &str| declared[name]["scripts"].get("test").is_some();
    let holds_pytest = |name: &str| {
        let environment = &declared[name];
        let names_sets = ["features", "dependency-groups"].iter().any(|key| environment.get(key).is_some());
        let packages = format!("{} {}", environment["dependencies"], environment["extra-dependencies"]);
        packages.contains("pytest") || (names_sets && groups::requires(project, "pytest"))
    };
    // A matrix would run the tests once for each of its interpreters, and fetch those that are missing.
    let usable =
        |name: &&str| declared[name].get("matrix").is_none() && (has_script(name) || holds_pytest(name));
    let found = ["default", "test", "tests"].into_iter().find(usable);
    let Some(name) = found.filter(|_| declared.get("hatch-test").is_none()) else {
        let is_for_tests = |folder: &PathBuf| file_name(folder).starts_with("hatch-test");
        let mut settings = declared["hatch-test"].as_object().into_iter().flatten();
        if made.first().is_some_and(is_for_tests)
            && settings.all(|(key, _)| PACKAGE_SETTINGS.contains(&&**key))
        {
            // This is what `hatch test` runs, which in a new folder would first ask the index for packages.
            return (None, "python -m pytest -p no:randomly".into());
        }
        let is_made = made.iter().any(is_for_tests);
        return ((!is_made).then(|| "hatch test --version".into()), "hatch test".into());
    };
    let (prefix, is_made) = match name {
        "default" => (String::new(), made.first().is_some_and(|folder| find::has_pytest(folder))),
        _ => (format!("{name}:"), made.iter().any(|folder| folder.ends_with(name))),
    };
    let command = if has_script(name) { "test" } else { "python -m pytest" };
    (
        (!is_made).then(|| format!("hatch run {prefix}python --version")),
        format!("hatch run {prefix}{command}"),
    )
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    const CASE: &str = "class A(unittest.TestCase): ...";
    const FUNCTION: (&str, &str) = ("tests/test_a.py", "def test_a(): ...");

    /// Set-up and the check, as `SET-UP; CHECK`. Files in `bin` are on PATH.
    fn commands(files: &[(&str, &str)]) -> String {
        let dir = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let file = dir.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, text).unwrap();
            fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let env = Env::from_iter([("PATH", dir.path().join("bin").to_str().unwrap())]);
        let found = usual(dir.path(), dir.path(), &env).unwrap_or_default();
        Vec::from_iter(found.setup.into_iter().chain(found.check)).join("; ")
    }

    #[test]
    fn unittest_is_chosen_only_where_it_would_run_every_test() {
        for (files, check) in [
            (&[("tests/test_a.py", CASE), ("tests/__init__.py", "")][..], "python -m unittest"),
            (&[("tests/test_a.py", CASE)], "python -m unittest discover -s tests"),
            (&[("a_test.py", CASE)], "python -m unittest discover -p '*test*.py'"),
            (&[("tests.py", CASE), ("bin/pytest", "")], "python -m unittest"),
            (&[("test_a.py", CASE), ("bin/pytest", "")], "pytest"),
            (&[("tests/test_b.py", CASE), FUNCTION], "pytest"),
            (&[("tests/test_b.py", CASE), ("test_a.py", CASE)], "pytest"),
        ] {
            assert_eq!(commands(files), format!("PYTHONPATH=. {check}"));
        }
        assert_eq!(commands(&[("test.py", "print('a script')")]), "");
    }

    #[test]
    fn uv_gets_only_the_sets_that_tests_need() {
        let sets = "[project.optional-dependencies]\ngpu = ['torch']\ntest = ['numpy']\n\
                    [dependency-groups]\ndocs = ['sphinx']\nqa = ['pytest-cov>=5']";
        assert_eq!(
            commands(&[("pyproject.toml", sets), ("uv.lock", ""), ("bin/uv", ""), FUNCTION]),
            "uv sync --frozen --inexact --extra test --group qa; uv run --no-sync python -m pytest"
        );
    }

    #[test]
    fn a_working_environment_needs_no_set_up_and_no_manager() {
        let poetry = ("pyproject.toml", "[tool.poetry.dev-dependencies]\npytest = '*'");
        let files =
            [FUNCTION, poetry, (".venv/bin/python", ""), (".venv/bin/pytest", ""), ("bin/poetry", "")];
        assert_eq!(
            commands(&files[..2]),
            "poetry install -n && rm -f poetry.lock; poetry run python -m pytest"
        );
        assert_eq!(commands(&files[..4]), "PYTHONPATH=. pytest");
        assert_eq!(commands(&files), "poetry run python -m pytest");
    }
}
