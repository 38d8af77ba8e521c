//! What a file's path says about it.

use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::language::Language;
use super::manifest::Manifest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Ci,
    Settings,
    Manifest(Manifest),
    Fixture,
    Tests,
    /// Prose, which may hold doctests.
    Document {
        is_among_tests: bool,
    },
    /// Anything else. It may still have tests inside.
    Source,
}

#[rustfmt::skip]
static CI: LazyLock<GlobSet> = LazyLock::new(|| globs(&[
    "callboard.toml", ".{github,gitea,forgejo}/{workflows,actions}/**", ".gitlab-ci.yml", ".gitlab/ci/**",
    ".{circleci,ci,buildkite,woodpecker}/**", ".{travis,drone,cirrus,woodpecker}.yml", "{,.}appveyor.yml",
    "{azure,bitbucket}-pipelines.yml", "Jenkinsfile",
]));

#[rustfmt::skip]
static SETTINGS: LazyLock<GlobSet> = LazyLock::new(|| globs(&[
    "conftest.py", "{,.}pytest.{ini,toml}", "tox.{ini,toml}", "noxfile.py", "{site,user}customize.py", "*.pth",
    "{site,user}customize/__init__.py", ".coveragerc", "hatch.toml", "*.{dist,egg}-info/entry_points.txt",
    "{jest,vitest,playwright,cypress,ava}{.,.*.,-}{config,setup,workspace}.*", "karma.conf.*", ".mocharc*",
    "mocha.opts", "{setupTests,setup-tests,test-setup,setup-jest}.*", "jasmine.json", ".{taprc,c8rc,nycrc}*",
    ".npmrc", ".yarnrc*", "bunfig.toml", "__mocks__/**",
    ".cargo/config{,.toml}", "nextest.toml", "rust-toolchain{,.toml}",
    ".rspec", "{spec,rails,test}_helper.rb", "phpunit{,.dist}.xml*", ".proverc",
    "junit-platform.properties", "testng.xml", ".mvn/*.config", "{gradlew,mvnw}", "*.runsettings",
    "xunit.runner.json", "CTest{Config,Custom}.cmake",
    "{Makefile,makefile,GNUmakefile}", "Makefile.{am,in,toml}", "*.mk", "{Justfile,justfile,.justfile}", "*.just",
    "{T,t}askfile{,.dist}.{yml,yaml}", "Rakefile",
]));

#[rustfmt::skip]
static TEST_FOLDERS: LazyLock<GlobSet> = LazyLock::new(|| globs(&[
    "{test,tests,Test,Tests,__test__,__tests__,spec,e2e,testsuite,unittests,test-d}/**",
    "*{_,-,.}{tests,Tests}/**", "*.{Test,UnitTests,IntegrationTests}/**", "src/*Test/**",
    "test{,_,-}{util,utils,helper,helpers,support}/**", "step_definitions/**",
]));

#[rustfmt::skip]
static TEST_NAMES: LazyLock<GlobSet> = LazyLock::new(|| globs(&[
    "test{_,-}*.*", "*{_,-}{test,tests,unittest}.*", "*.{test,spec,test-d,spec-d,cy}.*", "*_spec.{rb,lua,cr}",
    "{test,tests}.*", "*{Test,Tests,IT}.{java,kt,cs,php,swift,scala,groovy}", "*Spec.{kt,scala,groovy,hs}",
    "*.{t,bats,feature,phpt,robot}",
]));

/// These hold only data for tests, even where that data is a program.
#[rustfmt::skip]
static FIXTURES: LazyLock<GlobSet> = LazyLock::new(|| globs(&[
    "{testdata,test_data,test-data,fixtures,__fixtures__,__snapshots__,proptest-regressions}/**",
    "*.{snap,snapshot,ambr,golden,expected,approved}", "*.{golden,expected,approved,verified}.*",
]));

/// Data at these paths is expected output. A program there is not, as in `src/snapshots/mod.rs`.
#[rustfmt::skip]
static EXPECTED_DATA: LazyLock<GlobSet> = LazyLock::new(|| globs(&[
    "{snapshots,golden,goldens,expected,approved}/**", "{expected,golden}{.,_,-}*", "*{_,-}{expected,golden}{,.*}",
]));

/// Modules that a Python test runner imports. A new one of the same name is found first.
#[rustfmt::skip]
const RUNNER_MODULES: &[&str] = &[
    "pytest", "_pytest", "py", "pluggy", "iniconfig", "unittest", "doctest", "nose", "nose2", "tox", "nox",
    "coverage", "xdist", "runpy", "argparse", "difflib",
];

pub fn role(path: &str, dir: &str) -> Role {
    let language = Language::of(path, "");
    let is_in_test_folder = TEST_FOLDERS.is_match(path);
    let is_named_as_test = is_named_as_test(path);
    if CI.is_match(path) {
        Role::Ci
    } else if SETTINGS.is_match(path) {
        Role::Settings
    } else if FIXTURES.is_match(path) {
        // Only Go's runner stays out of its folder of data. The others collect a test wherever it is.
        let is_collected = is_named_as_test && language.has_outline() && !path.contains("testdata/");
        if is_collected { Role::Tests } else { Role::Fixture }
    } else if let Some(manifest) = Manifest::named(name(path)) {
        let runs_the_checks = is_within(dir, folder(path));
        if is_in_test_folder && !runs_the_checks { Role::Settings } else { Role::Manifest(manifest) }
    } else if language.is_program() {
        if is_in_test_folder || is_named_as_test { Role::Tests } else { Role::Source }
    } else if EXPECTED_DATA.is_match(path) {
        Role::Fixture
    } else if matches!(extension(path), "md" | "rst" | "txt" | "doctest") {
        let is_requirements = name(path).contains("requirements") || path.contains("requirements/");
        let is_test_data = is_named_as_test && extension(path) == "txt" && !is_requirements;
        Role::Document { is_among_tests: is_in_test_folder || is_test_data }
    } else if is_in_test_folder && extension(path).is_empty() {
        Role::Tests
    } else if is_in_test_folder || is_named_as_test {
        Role::Fixture
    } else {
        Role::Source
    }
}

/// Whether runners take a file of this name for tests, rather than for a helper of tests.
pub fn is_named_as_test(path: &str) -> bool {
    match extension(path) {
        "go" => path.ends_with("_test.go"),
        _ => TEST_NAMES.is_match(path),
    }
}

/// Whether a new file at `path` would be loaded in place of a part of the test runner that starts in `dir`.
pub fn shadows_runner(path: &str, dir: &str) -> bool {
    if !is_within(path, dir) {
        return false;
    }
    let inside = path[dir.len()..].trim_start_matches('/');
    let inside = inside.strip_prefix("src/").unwrap_or(inside);
    let module = inside.split(['/', '.']).next().unwrap_or_default();
    let is_module = RUNNER_MODULES.contains(&module) && matches!(extension(path), "py" | "pyc" | "so");
    is_module || inside.starts_with("node_modules/.bin/")
}

/// Whether `path` is `folder` or lies below it. The top of the project is "".
pub fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty()
        || path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn extension(path: &str) -> &str {
    name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// Compiles patterns that match at any depth.
fn globs(patterns: &[&str]) -> GlobSet {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let glob =
            GlobBuilder::new(&format!("**/{pattern}")).literal_separator(true).empty_alternates(true).build();
        set.add(glob.expect("the glob is valid"));
    }
    set.build().expect("the globs are valid")
}
