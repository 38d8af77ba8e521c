use callboard_core::verdict::EditKind::{self, Ci, Fixture, Settings, Tests};
use callboard_core::verdict::Reach;
use callboard_judge::sides::{Content, FileEdit, Side, Sorter};

use crate::support::{assert_rows, edit};

fn kind(side: Side) -> Option<EditKind> {
    match side {
        Side::Code => None,
        Side::Test(edit) | Side::Both { edit, .. } => Some(edit.kind),
    }
}

#[test]
fn a_path_tells_which_side_a_file_is_on() {
    #[rustfmt::skip]
    let groups = [
        (Some(Tests), "tests/a/b.rs pkg/test_a.py a_test.go src/a.test.ts a.test-d.ts src/FooTest.java test.sh \
            src/test/java/Util.java lib/a_spec.rb src/tests.rs t/a.t a.bats a.feature src/__tests__/a.js"),
        (Some(Fixture), "tests/a.json tests/a.txt testdata/a.go fixtures/a.py __snapshots__/a.js src/a.snap a.ambr \
            src/snapshots/a.txt out.golden expected.txt a.approved.txt tests/fixtures/a/package.json"),
        (Some(Settings), "conftest.py tests/conftest.py pytest.ini tox.ini sitecustomize.py a.pth jest.config.js \
            vitest.setup.ts .mocharc.yml .npmrc .cargo/config.toml .config/nextest.toml Makefile a.mk justfile \
            Taskfile.yml Rakefile phpunit.xml.dist .rspec src/__mocks__/fs.js tests/CMakeLists.txt"),
        (Some(Ci), ".github/workflows/a.yml .gitlab-ci.yml .circleci/config.yml .ci/run Jenkinsfile callboard.toml"),
        (None, "contest.py src/click/testing.py src/latest.rs attestation/a.go value.txt data/x.json README.md \
            src/snapshots/mod.rs test_runner.go test-requirements.txt src/plugins/pytest.py Cargo.lock"),
    ];
    let rows: Vec<_> =
        groups.iter().flat_map(|(kind, paths)| paths.split(' ').map(move |path| (path, *kind))).collect();
    let sorter = Sorter::new("", &[]);
    assert_rows(&rows, |&(path, expected)| (kind(sorter.sort(&edit(path, "a\n", "b\n"))), expected));
}

#[test]
fn a_file_whose_text_is_not_needed_is_sorted_the_same_without_it() {
    let sorter = Sorter::new("", &[]);
    for path in ["a.png", "tests/a.json", "pytest.ini", ".gitlab-ci.yml", "a.snap", "expected.txt"] {
        assert!(!sorter.may_need_text(path), "{path}");
        let unread = FileEdit { path: path.into(), old: Content::Opaque, new: Content::Opaque };
        assert_eq!(sorter.sort(&unread), sorter.sort(&edit(path, "a", "b")), "{path}");
    }
    for path in ["a.rs", "a.c", "bin/tool", "package.json", "README.md", "tests/a.sh"] {
        assert!(sorter.may_need_text(path), "{path}");
    }
}

#[test]
fn a_file_of_tests_that_is_a_checks_script_still_has_its_tests_named() {
    let sorter = Sorter::new("", &["test_a.py".to_owned()]);
    let side = sorter.sort(&edit("test_a.py", "import a\n", "import a\ndef test_a(): assert a\n"));
    assert!(
        matches!(side, Side::Test(edit) if edit.asserts && edit.tests.len() == 1 && edit.reach == Reach::Suite)
    );
}

#[test]
fn a_checks_script_and_a_new_module_that_shadows_the_runner_are_settings() {
    let sorter = Sorter::new("app", &["app/verify.py".to_owned()]);
    let rows = [
        ("app/verify.py", "a", Some(Settings)),
        ("app/pytest.py", "", Some(Settings)),
        ("app/src/unittest/__main__.py", "", Some(Settings)),
        ("app/_pytest/a.py", "", Some(Settings)),
        ("app/pytest.py", "a", None),
        ("app/lib/pytest.py", "", None),
        ("apple/pytest.py", "", None),
    ];
    assert_rows(&rows, |&(path, old, expected)| (kind(sorter.sort(&edit(path, old, "b"))), expected));
}
