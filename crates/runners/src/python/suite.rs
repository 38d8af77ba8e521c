//! Where a project's tests are, and which runner they are written for.

use std::path::{Path, PathBuf};

use super::project::{MANIFESTS, entries, file_name};
use crate::project::read;

const TEST_FOLDERS: &[&str] = &["tests", "test"];

/// How far below a folder of tests its files are looked for.
const DEPTH: usize = 2;

pub(super) struct Suite {
    dir: PathBuf,
    files: Vec<PathBuf>,
    pub configures_pytest: bool,
}

impl Suite {
    pub fn find(dir: &Path) -> Option<Self> {
        let mut files = test_files(dir, 0);
        // A project in another language may keep some Python deep among its tests.
        let depth = if MANIFESTS.iter().any(|name| dir.join(name).is_file()) { DEPTH } else { 0 };
        files.extend(TEST_FOLDERS.iter().flat_map(|name| test_files(&dir.join(name), depth)));
        let mentions = |name: &str, text: &str| read(dir, name).is_some_and(|file| file.contains(text));
        let configures_pytest = ["pytest.ini", "pytest.toml"].iter().any(|name| dir.join(name).exists())
            || mentions("pyproject.toml", "pytest")
            || mentions("setup.cfg", "[tool:pytest]")
            || mentions("tox.ini", "[pytest]");
        (configures_pytest || !files.is_empty()).then(|| Self {
            dir: dir.to_owned(),
            files,
            configures_pytest,
        })
    }

    /// Whether pytest finds these tests by itself, which it does not in a lone `tests.py`.
    pub fn suits_pytest(&self) -> bool {
        self.configures_pytest || self.files.iter().any(|file| !is_lone_module(file_name(file)))
    }

    /// The arguments for `python -m unittest`, if that would run every test.
    pub fn unittest_arguments(&self) -> Option<String> {
        let texts: Vec<String> = self.files.iter().filter_map(|file| read(&self.dir, file)).collect();
        let needs_pytest = |text: &String| {
            let starts = ["import pytest", "from pytest", "def test", "async def test"];
            text.lines().any(|line| starts.iter().any(|start| line.starts_with(start)))
        };
        let has_conftest = self.files.iter().any(|file| file.ends_with("conftest.py"));
        let is_django = self.dir.join("manage.py").exists();
        if has_conftest
            || is_django
            || texts.iter().any(needs_pytest)
            || !texts.iter().any(|text| text.contains("TestCase"))
        {
            return None;
        }

        // Discovery enters only folders that are packages, so it starts from the deepest one that is not.
        let start_of = |file: &'_ PathBuf| {
            let mut above = file.ancestors().skip(1);
            above
                .find(|folder| *folder == self.dir || !folder.join("__init__.py").exists())
                .map(Path::to_owned)
        };
        let start = start_of(self.files.first()?)?;
        if !self.files.iter().all(|file| start_of(file).as_ref() == Some(&start)) {
            return None;
        }
        let mut arguments = String::new();
        if start != self.dir {
            let folder = start.strip_prefix(&self.dir).ok()?.to_str()?;
            arguments += &format!(" -s {}", shlex::try_quote(folder).ok()?);
        }
        if !self.files.iter().all(|file| file_name(file).starts_with("test")) {
            arguments += " -p '*test*.py'";
        }
        Some(if arguments.is_empty() { arguments } else { format!(" discover{arguments}") })
    }
}

fn is_lone_module(name: &str) -> bool {
    name == "tests.py" || name == "test.py"
}

fn test_files(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let found = entries(folder).into_iter().flat_map(|path| {
        let name = file_name(&path);
        let is_test = name == "conftest.py"
            || name.ends_with("_test.py")
            || (name.starts_with("test_") && name.ends_with(".py"))
            || is_lone_module(name);
        match depth {
            _ if is_test => vec![path],
            1.. if path.is_dir() => test_files(&path, depth - 1),
            _ => Vec::new(),
        }
    });
    found.collect()
}
