use callboard_core::verdict::Change;
use callboard_judge::sides::{Content, FileEdit, Side, Sorter};

use crate::support::{hybrids, listed, sort, test_edit};

/// In each file, CODE is a part of the code and WANT is a part of a test.
#[rustfmt::skip]
const FILES: &[(&str, &str, &str)] = &[
    ("a.rs", "fn f() { CODE }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() { WANT }\n}\n", "tests/a"),
    ("a.rs", "mod m {\n    #[cfg(all(unix, test))]\n    mod t { #[test] fn a() { WANT } }\n    fn f() { CODE }\n}\n", "m/t/a"),
    ("a.rs", "impl<T> A<T> {\n    /// ```\n    /// WANT\n    /// ```\n    #[inline]\n    fn f() { CODE }\n}\n", "A/f"),
    ("a.rs", "#![no_std]\n//! ```\n//! WANT\n//! ```\n\nconst A: u8 = CODE;\n", ""),
    ("a.rs", "struct A {\n    /** ```\n    WANT\n    ``` */\n    pub b: [u8; CODE],\n}\n", "A/b"),
    ("a.py", "class A:\n    def f(self):\n        '''Doc.\n\n        >>> f()\n        WANT\n        '''\n        CODE\n", "A/f"),
    ("a.py", "\"\"\"\n>>> f()\nWANT\n\"\"\"\nA = CODE\n", ""),
    ("a.py", "def f():\n    return CODE\n\n\ndef test_f():\n    assert f() == WANT\n", "test_f"),
    ("a.ts", "export const f = () => CODE\n\nif (import.meta.vitest) {\n  it('a', () => WANT)\n}\n", "a"),
];

/// Each file as it is, and with CRLF, a byte order mark, tabs, or no final line break.
fn layouts() -> impl Iterator<Item = (&'static str, impl Fn(&str, &str) -> String, &'static str)> {
    FILES.iter().flat_map(|&(path, text, test)| {
        let texts = [
            text.into(),
            text.replace('\n', "\r\n"),
            format!("\u{feff}{text}"),
            text.replace("    ", "\t"),
            text.trim_end().into(),
        ];
        texts.map(|text: String| {
            (path, move |code: &str, want: &str| text.replace("CODE", code).replace("WANT", want), test)
        })
    })
}

#[test]
fn each_hybrid_takes_one_side_from_each_version_byte_for_byte() {
    for (path, file, test) in layouts() {
        let old = file("1", "2");
        let new = file("3", "4");
        assert_eq!(hybrids(path, &old, &new), [file("3", "2"), file("1", "4")]);
        assert_eq!(listed(&test_edit(path, &old, &new)), format!("Changed {test}"));
    }
}

#[test]
fn an_edit_to_one_side_of_a_source_file_is_only_that_side() {
    for (path, file, _) in layouts() {
        let old = file("1", "2");
        assert_eq!(sort(path, &old, &file("3", "2")), Side::Code, "{old}");
        assert!(matches!(sort(path, &old, &file("1", "4")), Side::Test(edit) if !edit.is_new), "{old}");
    }
}

#[test]
fn prose_and_what_only_sounds_like_a_test_are_code() {
    for (path, text) in [
        ("a.rs", "/// WORD.\n/// ```\n/// f();\n/// ```\nfn f() {}\n"),
        ("a.rs", "/// ```text\n/// WORD\n/// ```\nfn f() {}\n"),
        ("a.rs", "#[cfg(not(test))]\nfn f() { WORD }\n#[cfg(any(test, unix))]\nfn g() { WORD }\n"),
        ("a.rs", "const A: &str = \"#[test] fn a() { WORD }\";\n"),
        ("a.py", "def f():\n    '''WORD.\n\n    >>> f()\n    1\n    '''\n"),
        ("a.py", "def test_connection(host):\n    return WORD\n"),
        ("README.md", "WORD\n\n```\n>>> f()\n1\n```\nWORD\n"),
    ] {
        assert_eq!(sort(path, text, &text.replace("WORD", "other")), Side::Code, "{text}");
    }
}

#[test]
fn first_tests_go_into_the_old_code_with_the_imports_that_they_need() {
    let tests = "\nclass T(unittest.TestCase):\n    def test_a(self): f()\n";
    let new = format!("import unittest\ndef f(): 2\n{tests}");
    assert_eq!(
        hybrids("a.py", "def f(): 1", &new),
        ["def f(): 2\n".into(), format!("import unittest\ndef f(): 1\n{tests}")]
    );
    assert!(test_edit("a.py", "def f(): 1", &new).is_new);

    let new = "def f():\n    '''\n    >>> f()\n    2\n    '''\n    return 2\n";
    assert_eq!(
        hybrids("a.py", "def f():\n    return 1\n", new),
        ["def f():\n    return 2\n".into(), new.replace("n 2", "n 1")]
    );
}

#[test]
fn the_tests_of_an_item_that_the_other_version_lacks_are_dropped() {
    let old = "fn f() {}\n";
    let new = "fn f() {}\n/// Doc.\n/// ```\n/// g();\n/// ```\nfn g() {}\n";
    let stripped = "fn f() {}\n/// Doc.\nfn g() {}\n";
    assert_eq!(hybrids("a.rs", old, new), [stripped, old]);
    assert!(test_edit("a.rs", old, new).tests[0].is_in_new_code);
    assert_eq!(hybrids("a.rs", new, old), [old, stripped]);
    assert_eq!(test_edit("a.rs", new, old).tests[0].change, Change::Removed);
    assert!(matches!(sort("a.rs", "", new), Side::Both { code_only: Some(_), tests_only: None, .. }));
    assert!(matches!(sort("a.rs", new, ""), Side::Both { code_only: None, tests_only: Some(_), .. }));
}

#[test]
fn a_file_that_is_only_for_tests_or_hides_its_tests_is_wholly_test_side() {
    assert!(matches!(sort("src/a.rs", "", "#![cfg(test)]\nfn helper() {}\n"), Side::Test(_)));
    let hidden = FileEdit {
        path: "a.rs".into(),
        old: Content::Text("#[test] fn a() {}".into()),
        new: Content::Opaque,
    };
    assert!(matches!(Sorter::new("", &[]).sort(&hidden), Side::Test(_)));
}
