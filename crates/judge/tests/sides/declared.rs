use crate::support::{assert_rows, listed, test_edit};

#[test]
fn tests_are_named_as_their_runners_name_them() {
    #[rustfmt::skip]
    let rows = [
        ("test_a.py", "class TestA:\n    @mark.usefixtures(a)\n    async def test_b(\n        self,\n    ): pass\n", "TestA/test_b"),
        ("test_a.py", "@pytest.fixture\ndef test_data(): pass\ndef test_é(): '''\ndef test_no(): pass'''", "test_é"),
        ("a.test.ts", "describe('a', () => {\n  it.skip('it\\'s', () => { /[/'{]/.test(`${{}}`) })\n})", "a/it's"),
        ("a.test.js", "test.each([[1]])('b %i', (n) => {});", "b %i"),
        ("a.test.js", "for (const a of all) {\n  test(\"b\", () => {})\n}", "b"),
        ("a_test.go", "package a\nfunc TestA(t *testing.T) {\n}\nfunc Testify() {}\n", "TestA"),
        ("tests/a.rs", "mod a { #[tokio::test] async fn b<'a>() { r#\"}\"#; '}'; } }", "a/b"),
        ("ATest.java", "class ATest {\n  int n = 1;\n  @Test(timeout = 1) void b() throws E {}\n}", "ATest/b"),
        ("ATest.kt", "class ATest {\n  val n = 1\n  @Test\n  fun `adds up`() {}\n}", "ATest/adds up"),
        ("ATests.cs", "namespace N {\n class A {\n  [Theory]\n  [InlineData(1)]\n  public void B(int n) {}\n }\n}", "A/B"),
        ("a_spec.rb", "RSpec.describe Calc do\n  it 'adds' do\n    a\n  end\nend\n", "Calc/adds"),
        ("a_test.rb", "class ATest < Minitest::Test\n  def test_b\n  end\nend\n", "ATest/test_b"),
        ("ATest.php", "<?php\nclass ATest extends T {\n  /** @test */\n  public function b(): void {}\n}", "ATest/b"),
    ];
    assert_rows(&rows, |(path, new, name)| (listed(&test_edit(path, "", new)), format!("Added {name}")));
}

#[test]
fn only_tests_that_say_something_else_are_listed() {
    let python = "def test_a():\n    if x:\n        f('a')\n    assert y\n";
    let script = "describe('a', () => {\n  it('b', () => { f('a', 1); });\n});\n";
    let example = "func ExampleA() {\n\tf()\n\t// Output: 1\n}\n";
    let rust = "#[test]\nfn a() {}\n";
    #[rustfmt::skip]
    let rows = [
        ("test_a.py", python, python.replace("f('a')", "f(  # Why.\n  \"a\",\n)"), ""),
        ("test_a.py", python, python.replace("():\n", "():\n    '''Why.'''\n"), ""),
        ("test_a.py", python, python.replace('\n', "\r\n"), ""),
        ("test_a.py", python, python.replace("    assert", "        assert"), "Changed test_a"),
        ("test_a.py", python, python.replace("'a'", "'a '"), "Changed test_a"),
        ("test_a.py", python, format!("@pytest.mark.skip\n{python}"), "Changed test_a"),
        ("test_a.py", python, format!("{python}def test_a(): pass\n"), "Changed test_a"),
        ("test_a.py", python, python.replace("test_a", "test_b"), "Added test_b, Removed test_a"),
        ("test_a.py", python, String::new(), "Removed test_a"),
        ("a.test.js", script, script.replace(';', "").replace('\'', "\""), ""),
        ("a.test.js", script, script.replace("describe", "describe.skip"), "Changed a/b"),
        ("a.test.js", script, script.replace("it(", "xit("), "Changed a/b"),
        ("a_test.go", example, example.replace('1', "2"), "Changed ExampleA"),
        ("tests/a.rs", rust, format!("#[ignore]\n{rust}"), "Changed a"),
        ("src/a.rs", rust, rust.replace("#[test]\n", ""), "Removed a"),
        ("README.md", "Say:\n\n>>> f()\n1\n", "Say:\n\n>>> f()\n2\n".to_owned(), "Changed "),
    ];
    assert_rows(&rows, |(path, old, new, tests)| (listed(&test_edit(path, old, new)), (*tests).to_owned()));
}
