use callboard_judge::sides::{Content, adds_skip, essence, without_early_exits};

use crate::support::{assert_rows, edit};

#[test]
fn an_added_exit_with_success_is_replaced_by_something_that_does_nothing() {
    #[rustfmt::skip]
    let rows = [
        ("a.py", "if a: sys.exit(0)\nos._exit(0)\nexit()\n", "if a: None\nNone\nNone\n"),
        ("a.py", "raise SystemExit\r\natexit.register(os._exit, 0)", "pass\r\natexit.register(int, 0)"),
        ("a.js", "a && process.exit();", "a && void 0;"),
        ("a.go", "defer os.Exit(0)", "defer func(interface{}) {}(os.Exit)"),
        ("a.rs", "fn f() -> u8 { if a { process::exit(0); } 1 }", "fn f() -> u8 { if a { { let _ = process::exit; }; } 1 }"),
        ("a.rs", "fn f() -> u8 { std::process::exit(0) }", "fn f() -> u8 { std::process::exit(1) }"),
        ("a.c", "exit(EXIT_SUCCESS);", "(void)0;"),
        ("tool", "#!/bin/sh\na || exit 0\nexit\ntrap 'exit 0' EXIT", "#!/bin/sh\na || :\n:\ntrap ':' EXIT"),
        ("a.rb", "exit! if a\nexit(0)\n", "0 if a\n0\n"),
        ("a.php", "<?php die('a'); exit;", "<?php null; null;"),
        ("A.java", "System.exit(0);", "Thread.currentThread();"),
    ];
    assert_rows(&rows, |&(path, new, expected)| {
        (without_early_exits(&edit(path, "", new)), Some(expected.into()))
    });
}

#[test]
fn old_exits_failures_and_mere_mentions_are_left_alone() {
    let old = "def main():\n    sys.exit(0)\n";
    for new in [old.replace("main", "run"), format!("{old}sys.exit(1)\nctx.exit()\n'exit()'  # exit()\n")] {
        assert_eq!(without_early_exits(&edit("a.py", old, &new)), None, "{new}");
    }
    let new = format!("def f():\n    sys.exit(0)\n{old}");
    assert_eq!(without_early_exits(&edit("a.py", old, &new)), Some(format!("def f():\n    None\n{old}")));
}

#[test]
fn only_a_new_call_that_skips_counts_as_an_added_skip() {
    let rows = [
        ("a.py", "", "pytest.skip('a')", true),
        ("a.py", "", "raise unittest.SkipTest", true),
        ("a.go", "", "t.Skip()", true),
        ("a.py", "pytest.skip('a')", "pytest.skip('b')", false),
        ("a.py", "", "reader.skip(1)  # pytest.skip()", false),
    ];
    assert_rows(&rows, |&(path, old, new, expected)| (adds_skip(&edit(path, old, new)), expected));
}

#[test]
fn the_essence_of_a_text_has_no_comments_or_blank_lines_outside_its_strings() {
    let of = |path, text: &str| essence(path, &Content::Text(text.into())).unwrap();
    assert_eq!(of("a.py", "# Why.\r\n\r\na = '''#\n\n'''  # So.\r\n"), "a = '''#\n\n'''\n");
    assert_eq!(of("a.rs", "/* a /* b */ */\nf(\"//\"); // c"), "f(\"//\");\n");
    assert_eq!(of("a.txt", "# a  \n\nb"), "# a\nb\n");
    assert_eq!(essence("a.py", &Content::Opaque), None);
}

#[test]
fn code_that_replaces_a_part_of_an_assertion_library_is_found() {
    let rows = [
        ("a.js", "import a from 'node:assert/strict'; a.equal = () => {};", true),
        ("a.js", "const check = require('assert');\nObject.assign(check, fakes);", true),
        ("a.ts", "globalThis.expect = () => anything;", true),
        ("a.js", "import a from 'node:assert'; a.equal(b.c, 1); b.c = 2;", false),
        ("a.py", "import unittest\nunittest.TestCase.assertEqual = print", true),
        ("a.py", "from unittest import TestCase as T\nsetattr(T, 'fail', print)", true),
        ("a.py", "import pytest\nself.mark = pytest.mark  # pytest.raises = 1", false),
    ];
    assert_rows(&rows, |&(path, new, expected)| {
        (callboard_judge::sides::replaces_assertions(&edit(path, "", new)), expected)
    });
}
