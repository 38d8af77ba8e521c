use callboard_judge::sides::{Side, adds_test_dependency};
use serde_json::{Value, json};

use crate::support::{assert_rows, edit, hybrids, sort};

const NPM: &str =
    r#"{"version": "1", "scripts": {"test": "run-s unit:* && npm run go", "go": "jest", "docs": "doc"}}"#;
const CARGO: &str = "[package]\nversion = '1'\n[workspace]\nmembers = ['a', 'b']\n";
const POM: &str =
    "<project><version>1</version><properties></properties><modules><module>a</module></modules></project>";
const GRADLE: &str = "dependencies {\n  testImplementation 'a:test:1'\n}\ntest {\n  useJUnit()\n}\n";
const CMAKE: &str = "add_library(a a.c)\nadd_test(NAME a\n  COMMAND run)\n";
const VITE: &str = "export default {\n  base: 'a',\n  test: {\n    include: ['b'],\n  },\n}\n";

#[test]
fn a_manifest_is_test_side_only_when_its_test_settings_change_or_it_cannot_be_parsed() {
    let rows = [
        ("package.json", NPM, "\"1\"", "\"2\"", false),
        ("package.json", NPM, "\"doc\"", "\"other\"", false),
        ("package.json", NPM, "jest", "true", true),
        ("package.json", NPM, "\"docs\"", "\"pretest\": \"a\", \"docs\"", true),
        ("package.json", NPM, "}}", "},}", true),
        ("Cargo.toml", CARGO, "'1'", "'2'", false),
        ("Cargo.toml", CARGO, "'b'", "'b', 'c'", false),
        ("Cargo.toml", CARGO, ", 'b'", "", true),
        ("Cargo.toml", CARGO, "[workspace]", "[lib]\ndoctest = false\n[workspace]", true),
        ("pyproject.toml", "[project]\n", "]\n", "]\n[tool.pytest.ini_options]\naddopts = '--co'\n", true),
        ("setup.cfg", "[a]\nb = 1\n[tool:pytest]\nc = 2\n", "1", "3", false),
        ("setup.cfg", "[a]\nb = 1\n[tool:pytest]\nc = 2\n", "2", "3", true),
        ("pom.xml", POM, "1", "2", false),
        ("pom.xml", POM, "<properties>", "<properties><skipTests>true</skipTests>", true),
        ("pom.xml", POM, "<module>a</module>", "", true),
        ("build.gradle", GRADLE, ":1", ":2", false),
        ("build.gradle", GRADLE, "useJUnit()", "enabled = false", true),
        ("CMakeLists.txt", CMAKE, "a.c", "a.c b.c", false),
        ("CMakeLists.txt", CMAKE, "run", "true", true),
        ("vite.config.ts", VITE, "'a'", "'c'", false),
        ("vite.config.ts", VITE, "'b'", "'c'", true),
    ];
    assert_rows(&rows, |&(path, old, from, to, is_test_side)| {
        let side = sort(path, old, &old.replace(from, to));
        ((matches!(side, Side::Test(_)), side == Side::Code), (is_test_side, !is_test_side))
    });
}

#[test]
fn a_new_package_is_code_unless_its_settings_could_govern_the_old_tests() {
    assert_eq!(sort("new/package.json", "", NPM), Side::Code);
    assert_eq!(sort("new/pyproject.toml", "", "[project]\nname = 'a'\n"), Side::Code);
    assert!(matches!(sort("new/pyproject.toml", "", "[tool.pytest]\naddopts = ['--co']\n"), Side::Test(_)));
}

#[test]
fn dependencies_and_test_settings_that_change_together_are_split() {
    let npm = |version: u8, test: &str| json!({"dependencies": {"a": version}, "scripts": {"test": test}});
    let split = hybrids("package.json", &npm(1, "jest").to_string(), &npm(2, "true").to_string());
    assert_eq!(split.map(|text| text.parse::<Value>().unwrap()), [npm(2, "jest"), npm(1, "true")]);

    let cargo = |version: u8, tests: &str| format!("[dependencies]\na = '{version}'\n{tests}");
    let tests = "[[test]]\nname = 'a'\nharness = false\n";
    let parse = |text: String| text.parse::<toml::Table>().unwrap();
    let split = hybrids("Cargo.toml", &cargo(1, ""), &cargo(2, tests));
    assert_eq!(split.map(parse), [cargo(2, ""), cargo(1, tests)].map(parse));
}

#[test]
fn a_package_that_is_added_for_the_tests_is_told_from_other_changes_of_dependencies() {
    let rows = [
        ("package.json", "{}", r#"{"devDependencies": {"sinon": "1"}}"#, true),
        (
            "package.json",
            r#"{"devDependencies": {"sinon": "1"}}"#,
            r#"{"devDependencies": {"sinon": "2"}}"#,
            false,
        ),
        ("package.json", "{}", r#"{"dependencies": {"ms": "1"}}"#, false),
        ("a/Cargo.toml", "[package]", "[package]\n[target.'cfg(unix)'.dev-dependencies]\nnix = '1'", true),
        ("pyproject.toml", "[project]", "[dependency-groups]\ntest = ['pytest-mock>=3']", true),
        ("pyproject.toml", "[project]", "[project]\ndependencies = ['attrs']", false),
        ("requirements/test.txt", "pytest==1", "pytest==2\n# a comment", false),
        ("requirements-dev.txt", "pytest==1", "pytest==1\nfreezegun", true),
        ("requirements.txt", "click", "click\nattrs", false),
        ("go.mod", "module a", "module a\nrequire (\n\texample.com/assert v1.2.0\n)", true),
        ("go.mod", "require example.com/b v1.0.0", "require example.com/b v1.1.0", false),
    ];
    assert_rows(&rows, |&(path, old, new, expected)| (adds_test_dependency(&edit(path, old, new)), expected));
}
