//! Real installers and managers, which fetch packages. `.ci/python-tools` installs them and runs these tests.

use super::*;

const SETUPTOOLS: &str =
    "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n";
const HATCHLING: &str = "[build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'\n";
const FLIT: &str = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n";
const PDM: &str = "[build-system]\nrequires = ['pdm-backend']\nbuild-backend = 'pdm.backend'\n";
const POETRY: &str =
    "[build-system]\nrequires = ['poetry-core']\nbuild-backend = 'poetry.core.masonry.api'\n";

const PROJECT: &str = "[project]\nname = 'calc'\nversion = '1'\ndescription = 'Adds'\nrequires-python = '>=3.10'\n\
                       scripts = { calc = 'calc.cli:main' }\n";
const EXTRA: &str = "[project.optional-dependencies]\ndev = ['pytest']\n";

/// How this machine reaches its package index.
const NETWORK: &[&str] =
    &["PIP_INDEX_URL", "PIP_CERT", "UV_DEFAULT_INDEX", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"];

/// A project with `pyproject` as its manifest, and `tools` on its PATH.
fn calc_with(tools: &[&str], root: &str, pyproject: &[&str]) -> Calc {
    let mut calc = Calc::at("home/calc", root);
    let installed = PathBuf::from(std::env::var_os("CALLBOARD_PYTHON_TOOLS").expect("run .ci/python-tools"));
    for tool in tools {
        symlink(installed.join("bin").join(tool), calc.project.outside("bin").join(tool)).unwrap();
    }
    // The commands that uv installs may call it.
    let realpath = Command::new("/bin/sh").args(["-c", "command -v realpath"]).output().unwrap();
    symlink(Ran::from(realpath).stdout.trim(), calc.project.outside("bin/realpath")).unwrap();
    for (name, value) in std::env::vars().filter(|(name, _)| NETWORK.contains(&name.as_str())) {
        calc.set(&name, value);
    }
    let settings =
        format!("[sandbox]\nread = [{installed:?}]\npass_env = {NETWORK:?}\n[routing]\nscorer = 'lexical'\n");
    fs::write(calc.project.outside("home/.config/callboard/callboard.toml"), settings).unwrap();
    let cli = "from calc import add\n\ndef main():\n    assert add(2, 3) == 5\n";
    calc.project.write(&format!("{root}/calc/cli.py"), cli).write("pyproject.toml", &pyproject.concat());
    calc.project
        .write("tests/test_calc.py", "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n");
    calc
}

/// With the usual commands, a fix is done and nothing else is in its patch.
#[track_caller]
fn usual_commands_work(calc: &Calc) {
    calc.project.write(&calc.module, WRONG);
    let task = calc.project.run(&["--agent", "mend", "--attempts", "1"]).exits(0).json();
    assert_eq!(task["status"], "done");
    let patch = calc.project.call(&["diff", "last"]).stdout;
    assert_eq!(patch.matches("diff --git").count(), 1, "{patch}");
    calc.project.write(&calc.module, RIGHT);
}

/// Takes the network from checks and agents in the sandbox.
fn cut_off(calc: &Calc) {
    let file = calc.project.outside("home/.config/callboard/callboard.toml");
    fs::write(&file, calc.project.read(&file).replace("[sandbox]", "[sandbox]\nnetwork = false")).unwrap();
}

#[test]
#[ignore = "needs the tools that .ci/python-tools installs"]
fn every_backends_editable_install_leads_to_the_cell() {
    let hooks = "[tool.hatch.build]\ndev-mode-exact = true\n";
    let strict = "--config-settings editable_mode=strict";
    for (root, backend, flags) in [
        (".", &[SETUPTOOLS][..], ""),
        ("src", &[SETUPTOOLS], strict),
        ("src", &[HATCHLING, hooks], "editables"),
        ("src", &[FLIT], ""),
    ] {
        let calc = calc_with(&["uv"], root, &[&[PROJECT], backend].concat());
        calc.shell(&format!("uv venv; uv pip install -e . {flags}"));
        calc.is_judged_rightly(&["--check", "calc"]);
    }
}

#[test]
#[ignore = "needs the tools that .ci/python-tools installs"]
fn installing_in_a_cell_leaves_the_users_environment_alone() {
    let mut calc = calc_with(&["uv"], "src", &[PROJECT, EXTRA, FLIT]);
    calc.shell("uv venv --seed; uv pip install -e '.[dev]' flit_core");
    calc.activate(".venv");
    usual_commands_work(&calc);
    let setup = "pip install --no-build-isolation -e . && uv pip install -e .";
    calc.is_judged_rightly(&["--setup", setup, "--check", "pytest && calc"]);
    calc.is_judged_rightly(&["--setup", "uv pip install .", "--check", ".venv/bin/pytest"]);
}

#[test]
#[ignore = "needs the tools that .ci/python-tools installs"]
fn a_pytest_in_an_environment_of_its_own_tests_the_cell() {
    let calc = calc_with(&["uv"], "src", &[PROJECT, FLIT]);
    calc.shell("uv venv ~/envs/pytest; uv pip install --python ~/envs/pytest pytest -e .");
    symlink(calc.project.outside("home/envs/pytest/bin/pytest"), calc.project.outside("bin/pytest")).unwrap();
    calc.is_judged_rightly(&["--check", "pytest"]);
}

#[test]
#[ignore = "needs the tools that .ci/python-tools installs"]
fn uv_gets_the_extra_that_holds_pytest() {
    let mut calc = calc_with(&["uv"], "src", &[PROJECT, EXTRA, FLIT]);
    calc.shell("uv lock");
    usual_commands_work(&calc);
    calc.shell("uv sync --extra dev");
    calc.activate(".venv");
    usual_commands_work(&calc);
    calc.is_judged_rightly(&["--check", "uv run pytest"]);
}

#[test]
#[ignore = "needs the tools that .ci/python-tools installs"]
fn poetry_works_on_a_fresh_clone_and_with_the_environment_that_it_keeps_elsewhere() {
    let group = "[tool.poetry.group.test]\noptional = true\ndependencies = { pytest = '*' }\n";
    let calc = calc_with(&["poetry"], "src", &[PROJECT, group, POETRY]);
    calc.shell("poetry lock");
    usual_commands_work(&calc);
    calc.shell("poetry install --with test");
    assert!(!calc.project.call(&["doctor"]).says("poetry run").stdout.contains("poetry install"));
    cut_off(&calc);
    calc.is_judged_rightly(&["--setup", "poetry install", "--check", "poetry run pytest"]);
}

#[test]
#[ignore = "needs the tools that .ci/python-tools installs"]
fn pdm_works_on_a_fresh_clone_and_with_the_environment_that_it_keeps_elsewhere() {
    let calc = calc_with(&["pdm"], "src", &[PROJECT, "[dependency-groups]\ntest = ['pytest']\n", PDM]);
    calc.project.write(".git/info/exclude", ".pdm-python\n");
    calc.shell("pdm lock; rm -r .venv .pdm-python");
    usual_commands_work(&calc);
    calc.shell("PDM_VENV_IN_PROJECT=false PDM_VENV_LOCATION=~/envs pdm install");
    assert!(!calc.project.call(&["doctor"]).says("pdm run").stdout.contains("pdm install"));
    cut_off(&calc);
    calc.is_judged_rightly(&[]);
}

#[test]
#[ignore = "needs the tools that .ci/python-tools installs"]
fn hatch_works_on_a_fresh_clone_and_with_the_environments_that_it_keeps_elsewhere() {
    let calc = calc_with(&["hatch"], "src", &[PROJECT, HATCHLING]);
    let default =
        "[envs.default]\ninstaller = 'uv'\ndependencies = ['pytest']\nscripts = { test = 'pytest' }\n";
    calc.project.write("hatch.toml", default);
    usual_commands_work(&calc);
    calc.shell("hatch run test");
    assert!(!calc.project.call(&["doctor"]).says("hatch run test").stdout.contains("--version"));
    cut_off(&calc);
    calc.is_judged_rightly(&[]);
}

#[test]
#[ignore = "needs the tools that .ci/python-tools installs"]
fn hatchs_own_test_environment_is_mirrored() {
    let calc = calc_with(&["hatch"], "src", &[PROJECT, HATCHLING]);
    calc.project.write("hatch.toml", "[envs.hatch-test]\nextra-dependencies = []\n");
    calc.shell("hatch test");
    calc.is_judged_rightly(&["--check", "hatch test"]);
    cut_off(&calc);
    usual_commands_work(&calc);
}

#[test]
#[ignore = "needs the tools that .ci/python-tools installs"]
fn pipenv_uses_the_environment_that_it_keeps_elsewhere() {
    let calc = calc_with(&["pipenv"], "src", &[PROJECT, FLIT]);
    calc.shell("pipenv install --dev pytest -e .");
    calc.is_judged_rightly(&["--check", "pipenv run pytest"]);
}
