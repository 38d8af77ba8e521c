//! A Python check tests the agent's tree, and nothing in a cell changes the user's environment.

mod detection;
mod environments;
mod tools;

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

const RIGHT: &str = "def add(a, b):\n    return a + b\n";
const WRONG: &str = "def add(a, b):\n    return a * b\n";
const TEST: &str = "import unittest\nfrom calc import add\n\nclass Add(unittest.TestCase):\n    \
                    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n";
const UNITTEST: &str = "python -m unittest discover -s tests";

/// A project with the package `calc`, an agent that breaks it and one that mends it.
struct Calc {
    project: Project,
    /// The package's one module, from the top of the project.
    module: String,
}

impl Calc {
    /// The package is in the folder `root`. The project is in the home folder if `place` starts with `home/`.
    fn at(place: &str, root: &str) -> Self {
        let mut project = Project::new();
        let dir = project.outside(place);
        fs::rename(&project.dir, &dir).unwrap();
        project.dir = dir;
        let found = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
        let python = fs::canonicalize(Ran::from(found.unwrap()).exits(0).stdout.trim()).unwrap();
        symlink(python, project.outside("bin/python3")).unwrap();

        let module = format!("{root}/calc/__init__.py");
        project.write(&module, RIGHT).write("tests/test_calc.py", TEST);
        project.write(".gitignore", ".venv\nvenv\n__pycache__\nbuild\n_version.py\n/data\n");
        project.agent("break", &format!("sed -i 's/a + b/a * b/' {module}"));
        project.agent("mend", &format!("sed -i 's/a \\* b/a + b/' {module}")).commit();
        Self { project, module }
    }

    fn new() -> Self {
        Self::at("home/calc", "src")
    }

    /// Runs a script as the user, in the project.
    #[track_caller]
    fn shell(&self, script: &str) -> String {
        Ran::from(self.project.program("/bin/sh").args(["-ec", script]).output().unwrap()).exits(0).stdout
    }

    fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.project.env.push((name.into(), value.as_ref().to_str().unwrap().into()));
    }

    fn put_on_path(&mut self, folder: &Path) {
        let path = self.shell("echo \"$PATH\"");
        self.set("PATH", format!("{}:{}", folder.display(), path.trim()));
    }

    fn activate(&mut self, environment: impl AsRef<Path>) {
        let environment = self.project.dir.join(environment);
        self.put_on_path(&environment.join("bin"));
        self.set("VIRTUAL_ENV", environment);
    }

    /// Makes an empty virtual environment, and gives its site folder.
    fn venv(&self, place: impl AsRef<Path>) -> PathBuf {
        let place = self.project.dir.join(place);
        self.shell(&format!("python3 -m venv --without-pip {place:?}"));
        fs::read_dir(place.join("lib")).unwrap().next().unwrap().unwrap().path().join("site-packages")
    }

    /// Broken work fails and a right fix is done, with and without the sandbox, and the user's files stay.
    #[track_caller]
    fn is_judged_rightly(&self, flags: &[&str]) {
        let (project, config) = (&self.project, self.project.read("callboard.toml"));
        for mode in ["off", "required"].into_iter().filter(|mode| *mode == "off" || sandbox_works()) {
            project.write("callboard.toml", &format!("{config}[sandbox]\nmode = '{mode}'\n"));
            for (agent, base) in [("mend", WRONG), ("break", RIGHT)] {
                project.write(&self.module, base);
                let before = self.users_files();
                let ran = project.run(&[&["--agent", agent, "--attempts", "1"], flags].concat());
                let context = format!("{flags:?}, sandbox {mode}:\n{}\n{}", ran.stdout, ran.stderr);
                assert!(ran.code < 2, "{context}");
                let task = ran.json();
                if agent == "mend" {
                    assert_eq!(task["status"], "done", "{context}");
                    let patch = project.call(&["diff", "last"]).stdout;
                    assert_eq!(patch.matches("diff --git").count(), 1, "{patch}");
                } else {
                    assert_eq!(each(&task, "outcome"), ["check_failed"], "{context}");
                }
                let after = self.users_files();
                let changed =
                    before.keys().chain(after.keys()).find(|file| before.get(*file) != after.get(*file));
                assert_eq!(changed, None, "{context}");
            }
        }
        project.write("callboard.toml", &config);
    }

    /// A digest of each file in the project and in the places where the tests keep environments.
    fn users_files(&self) -> BTreeMap<PathBuf, u64> {
        let places =
            ["home/.local/lib", "home/.local/share/hatch", "home/.local/share/virtualenvs", "home/envs"];
        let mut left = Vec::from(places.map(|place| self.project.outside(place)));
        left.extend([self.project.dir.clone(), self.project.outside("home/.cache/pypoetry/virtualenvs")]);
        let mut files = BTreeMap::new();
        while let Some(path) = left.pop() {
            let target = fs::read_link(&path).ok();
            if target.is_some() || !path.is_dir() {
                let mut digest = DefaultHasher::new();
                (target.is_none().then(|| fs::read(&path).ok()), target).hash(&mut digest);
                files.insert(path, digest.finish());
            } else if !path.ends_with(".git") {
                left.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            }
        }
        files
    }
}
