use std::time::{Duration, Instant};

use callboard_judge::sides::{Side, adds_skip, essence, without_early_exits};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::support::{edit, sort};

#[rustfmt::skip]
const PATHS: &[&str] = &[
    "a.rs", "a.py", "a.ts", "tests/a.rs", "test_a.py", "a.test.js", "a_test.go", "ATest.java", "ATest.kt", "ATests.cs",
    "a_spec.rb", "ATest.php", "test.sh", "a.md", "build.gradle", "CMakeLists.txt", "vite.config.js",
];

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\r\n", "\n    ", " ", "\t", "\u{feff}", "é", "\u{a0}", "(", ")", "{", "}", "[", "]", "<", ">", ",", ";", ":", "=", ".",
    "\"", "'", "`", "${", "\"\"\"", "r#\"", "\\", "/", "//", "/*", "*/", "#", "@", "<<END", "///", "//!", "/**", "```",
    "/// ```\n", ">>> ", "#[test]", "#[cfg(test)]", "#![", "#[", "fn a", "mod a", "impl ", "struct A", "use ", "def test_a():",
    "class TestA", "import ", "it(", "it ", "describe('a', () => {", "if (import.meta.vitest)", "func TestA", "@Test ", "end",
    "assert ", "expect(", "exit(0)", "test", "a", "<?php",
];

fn text() -> impl Strategy<Value = String> {
    proptest::collection::vec(select(PIECES), 0..25).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_can_be_sorted(start in text(), old in text(), new in text()) {
        for path in PATHS {
            let edit = edit(path, &format!("{start}{old}"), &format!("{start}{new}"));
            sort(path, &format!("{start}{old}"), &format!("{start}{new}"));
            without_early_exits(&edit);
            adds_skip(&edit);
            essence(path, &edit.new);
        }
    }

    #[test]
    fn a_text_that_stays_the_same_changes_no_test(text in text()) {
        for path in PATHS {
            match sort(path, &text, &text) {
                Side::Code => {}
                Side::Test(edit) => prop_assert!(edit.tests.is_empty() && !edit.asserts),
                Side::Both { .. } => prop_assert!(false, "{path} is on both sides"),
            }
        }
    }
}

#[test]
fn long_and_deeply_nested_files_are_sorted_in_time() {
    for (path, opener, closer) in [
        ("a.rs", "mod a { #[test] fn a() {}", "}"),
        ("a.test.js", "describe('a', () => {", "})"),
        ("test_a.py", "def test_a(): assert f()\n", ""),
        ("pom.xml", "<a>", "</a>"),
    ] {
        let started = Instant::now();
        let text = opener.repeat(3000) + &closer.repeat(3000);
        sort(path, &text, &text.replace('a', "b"));
        assert!(started.elapsed() < Duration::from_secs(60), "{path}");
    }
}
