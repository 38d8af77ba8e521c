//! Reads the output of `go test -json`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use callboard_core::verdict::{Process, TestResult, TestStatus};
use serde::Deserialize;

use super::collector::Collector;
use super::{Selection, files};

/// A pattern for `-run` that is longer may not fit in one argument.
const MAX_FILTER: usize = 60_000;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
    /// What was being built, in an event of the build.
    import_path: String,
    /// The `import_path` whose build failed this package.
    failed_build: String,
}

#[derive(Default)]
struct Package {
    tests: Vec<Test>,
    /// The place in `tests` of the latest run of each test.
    latest: HashMap<String, usize>,
    output: String,
    /// `pass`, `fail` or `skip`, once the package has ended.
    end: Option<String>,
}

#[derive(Default)]
struct Test {
    name: String,
    status: Option<TestStatus>,
    paused: bool,
    output: String,
}

/// The pattern for `-run` that selects these tests, or nothing if all are to run.
pub fn filter(only: Option<&Selection>) -> String {
    let Some(only) = only else { return String::new() };
    let names: BTreeSet<_> = (only.tests.iter())
        .filter(|(name, test)| name.starts_with(&format!("{}.{}", test.suite, test.declared_as)))
        .map(|(_, test)| regex::escape(&test.declared_as))
        .collect();
    let pattern = format!("^({})$", Vec::from_iter(names).join("|"));
    if pattern.len() > MAX_FILTER { String::new() } else { pattern }
}

/// `modules` are the paths of the checkout's `go.mod` files.
pub fn read(text: &str, modules: &[PathBuf], collector: &mut Collector) {
    let mut packages = BTreeMap::<String, Package>::new();
    let mut builds = HashMap::<String, String>::new();
    for line in text.lines() {
        if !line.starts_with('{') {
            // Before Go 1.24, a failed build is a line of text, and its errors go to stderr.
            if let Some((name, _)) = line.strip_prefix("FAIL\t").and_then(|rest| rest.split_once(" [")) {
                let package = packages.entry(name.to_owned()).or_default();
                package.output.push_str(line);
                package.end = Some("fail".to_owned());
            }
            continue;
        }
        match serde_json::from_str::<Event>(line) {
            Ok(event) if event.package.is_empty() => {
                builds.entry(event.import_path).or_default().push_str(&event.output)
            }
            Ok(event) => {
                let package = packages.entry(event.package.clone()).or_default();
                if !event.failed_build.is_empty() {
                    package.output.push_str(builds.get(&event.failed_build).map_or("", String::as_str));
                }
                package.hear(event);
            }
            Err(_) => collector.fault("the results of go test are cut or malformed".to_owned()),
        }
    }
    let modules: Vec<_> = modules.iter().filter_map(|file| Module::read(file)).collect();
    for (name, package) in packages {
        let files = declaring_files(&name, &modules, collector);
        package.report(&name, &files, collector);
    }
}

impl Package {
    fn hear(&mut self, event: Event) {
        let status = match event.action.as_str() {
            "pass" => Some(TestStatus::Passed),
            "fail" => Some(TestStatus::Failed),
            "skip" => Some(TestStatus::Skipped),
            _ => None,
        };
        // A benchmark has no event for its end unless it fails.
        if event.test.is_empty() || event.test.starts_with("Benchmark") {
            self.output.push_str(&event.output);
            if status.is_some() && event.test.is_empty() {
                self.end = Some(event.action);
            }
            return;
        }
        if event.action == "run" {
            self.latest.insert(event.test.clone(), self.tests.len());
            self.tests.push(Test { name: event.test, ..Test::default() });
        } else if let Some(&index) = self.latest.get(&event.test) {
            let test = &mut self.tests[index];
            test.status = status.or(test.status);
            test.paused = event.action == "pause" || (test.paused && event.action != "cont");
            if !event.output.starts_with("=== ") {
                test.output.push_str(&event.output);
            }
        }
    }

    fn report(self, name: &str, files: &HashMap<String, String>, collector: &mut Collector) {
        let failed = self.end.as_deref() == Some("fail");
        let mut explained = false;
        let unfinished = self.tests.iter().any(|test| test.status.is_none());
        for test in self.tests {
            // A test that was running when its package died, as by a timeout, has no end of its own.
            let Some(status) = test.status.or((failed && !test.paused).then_some(TestStatus::Failed)) else {
                continue;
            };
            explained |= status == TestStatus::Failed;
            let declared_as = test.name.split('/').next().unwrap_or_default().to_owned();
            let file = files.get(&declared_as).cloned();
            let result = TestResult {
                status,
                process: Process::OfSuite,
                suite: name.to_owned(),
                file,
                declared_as,
                output: test.output,
            };
            collector.test(&format!("{name}.{}", test.name), result);
        }
        // Go prints "ok" for any binary that exits with 0, even early. A binary that ran all its tests also prints its
        // own result.
        let said_ok = self.output.contains("ok  \t");
        let has_verdict = self.output.lines().any(|line| line.ends_with("PASS"));
        if failed && !explained {
            collector.unloaded(name, &self.output);
        } else if self.end.is_none() || (!failed && (unfinished || (said_ok && !has_verdict))) {
            collector.fault(format!("go test stopped before the end of its tests in {name}"));
        }
    }
}

struct Module {
    name: String,
    folder: PathBuf,
}

impl Module {
    fn read(file: &std::path::Path) -> Option<Self> {
        let text = files::read(file).ok()?;
        let name =
            text.lines().find_map(|line| line.trim().strip_prefix("module")?.split_whitespace().next())?;
        Some(Self { name: name.trim_matches('"').to_owned(), folder: file.parent()?.to_owned() })
    }

    fn folder_of(&self, package: &str) -> Option<PathBuf> {
        let rest = std::path::Path::new(package).strip_prefix(&self.name).ok()?;
        Some(self.folder.join(rest)).filter(|folder| folder.is_dir())
    }
}

/// For each function in a package's test files, that file's path in the checkout.
fn declaring_files(package: &str, modules: &[Module], collector: &Collector) -> HashMap<String, String> {
    let folder = modules.iter().find_map(|module| module.folder_of(package));
    let entries = folder.and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    let mut functions = HashMap::new();
    for path in paths {
        let Some(file) = collector.relative(&path).filter(|file| file.ends_with("_test.go")) else {
            continue;
        };
        for line in files::read(&path).unwrap_or_default().lines() {
            if let Some((function, _)) = line.strip_prefix("func ").and_then(|rest| rest.split_once('(')) {
                functions.insert(function.to_owned(), file.clone());
            }
        }
    }
    functions
}
