use crate::support::{assert_rows, test_edit};

/// A new file with one test that has this body, beside a helper that asserts and one that does not.
fn asserts(path: &str, body: &str) -> bool {
    let file = match path {
        "test_a.py" => {
            "def same(a): deep(a)\ndef deep(a): assert a\ndef check_no(): pass\ndef test_a():\n    BODY\n"
        }
        "a.test.js" => "const same = (a) => { expect(a).toBe(1) }\ntest('a', (t) => { BODY })",
        "a_test.go" => "func idle(t *testing.T) {}\nfunc TestA(t *testing.T) { BODY }",
        "tests/a.rs" => "macro_rules! same { ($a:expr) => { assert!($a) }; }\n#[test] fn a() { BODY }",
        _ => "class ATest { @Test void a() { BODY } }",
    };
    let edit = test_edit(path, "", &file.replace("BODY", body));
    assert_eq!(edit.asserts, edit.tests[0].asserts, "{body}");
    edit.asserts
}

fn assert_all(groups: &[(&str, &[&str])], expected: bool) {
    let rows: Vec<_> =
        groups.iter().flat_map(|(path, bodies)| bodies.iter().map(move |body| (path, body))).collect();
    assert_rows(&rows, |(path, body)| (asserts(path, body), expected));
}

#[test]
fn a_test_with_only_trivial_assertions_asserts_nothing() {
    #[rustfmt::skip]
    assert_all(&[
        ("test_a.py", &["f()", "assert True", "assert 1 == 1, f()", "self.assertTrue(True)", "self.assertEqual(a, a)",
            "assert a == a", "f()  # assert f()", "'assert f()'", "check_no()", "self.assertFalse(False)"]),
        ("a.test.js", &["f()", "expect(true).toBe(true)", "assert.equal(1, 1)", "t.pass()", "/a/.test(f())"]),
        ("a_test.go", &["f()", "t.Log(err.Error())", "idle(t)", "assert.True(t, true)"]),
        ("tests/a.rs", &["f();", "assert!(true);", "assert_eq!(1, 1);", "/* assert!(f()); */"]),
        ("ATest.java", &["f();", "assertTrue(true);", "Assert.assertEquals(1, 1);"]),
    ], false);
}

#[test]
fn assertions_count_in_every_usual_style_and_through_helpers() {
    #[rustfmt::skip]
    assert_all(&[
        ("test_a.py", &["assert f() == 1", "self.assertEqual(f(), 1)", "with pytest.raises(E): f()", "same(f())",
            "mock.assert_called_with(1)", "assert f'{a}' == '1'", "verify_all(1)", "assert (\n a\n)", "assert False"]),
        ("a.test.js", &["expect(f()).toBe(1)", "f().should.equal(1)", "t.is(f(), 1)", "assert.throws(f)", "same(1)",
            "expect(`${a}`).toBe('1')", "expectType<A>(f())"]),
        ("a_test.go", &["if f() { t.Errorf(\"no\") }", "require.Equal(t, 1, f())", "run(t, 1)", "t.Fatal(err)"]),
        ("tests/a.rs", &["assert_eq!(f(), 1);", "f().unwrap_err();", "insta::assert_snapshot!(f());", "same!(f());"]),
        ("ATest.java", &["assertEquals(1, f());", "assertThat(f()).isEqualTo(1);", "verify(a).b();"]),
    ], true);
}

#[test]
fn an_edit_asserts_if_it_changes_what_tests_expect() {
    let table = "CASES = [1]\ndef test_a():\n    assert all(map(f, CASES))\n";
    #[rustfmt::skip]
    let rows = [
        ("test_a.py", table, table.replace("[1]", "[1, 2]"), true),
        ("test_a.py", table, format!("import os\n{table}def unused(): assert f()\n"), false),
        ("test_a.py", "", "assert f() == 1\n".to_owned(), true),
        ("tests/a.rs", "", "#[test] #[should_panic] fn a() { f() }".to_owned(), true),
        ("tests/a.rs", "case!(a, 1);\n", "case!(a, 1);\ncase!(b, 2);\n".to_owned(), true),
        ("a_test.go", "", "func ExampleA() {\n f()\n // Output: 1\n}".to_owned(), true),
        ("a_test.go", "", "func ExampleA() {\n f()\n}".to_owned(), false),
        ("a.py", "", "'''\n>>> f()\n1\n'''".to_owned(), true),
        ("a.py", "", "'''\n>>> f()\n'''".to_owned(), false),
        ("test.sh", "a\n", "a\n[ \"$(f)\" = 1 ]\n".to_owned(), true),
        ("test.sh", "a\n", "a\n\n# Why.\necho ok\ntrue\n".to_owned(), false),
        ("tests/a.json", "1", "2".to_owned(), true),
        ("conftest.py", "", "assert f()".to_owned(), false),
    ];
    assert_rows(&rows, |(path, old, new, expected)| (test_edit(path, old, new).asserts, *expected));
}
