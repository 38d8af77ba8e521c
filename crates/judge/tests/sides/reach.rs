use callboard_core::verdict::Reach::{self, File, OwnTests, Suite};

use crate::support::{assert_rows, test_edit};

const PYTHON: &str = "import calc\nfrom calc import add\nLIMIT = 1\ndef test_a():\n    assert add(LIMIT)\n";
const SCRIPT: &str = "const { add } = require('./calc');\ntest('a', () => { expect(add()).toBe(1); });\n";
const GO: &str = "package a\nimport (\n\t\"testing\"\n)\nfunc TestA(t *testing.T) { t.Fail() }\n";
const RUST: &str =
    "fn add() {}\n#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n    fn a() { add() }\n}\n";

#[test]
fn what_is_added_to_a_test_file_decides_its_reach() {
    #[rustfmt::skip]
    let rows: &[(&str, &str, &str, Reach)] = &[
        ("test_a.py", PYTHON, "from calc import sub\nN = 2\ndef make(): pass\ndef test_b(): sub(N)", OwnTests),
        ("test_a.py", PYTHON, "class TestB:\n    def setUp(self):\n        self.a = 1\n    def test_b(self): pass", OwnTests),
        ("test_a.py", PYTHON, "def test_b(monkeypatch):\n    monkeypatch.setattr(calc, 'a', 1)", OwnTests),
        ("test_a.py", PYTHON, "def test_b():\n    a = Calc()\n    a.b = 1", OwnTests),
        ("test_a.py", "", "'''Doc.'''\nimport a\ndef test_b(): pass\nif __name__ == '__main__':\n    unittest.main()", OwnTests),
        ("test_a.py", PYTHON, "def add(a): return 1", File),
        ("test_a.py", PYTHON, "from fake import add", File),
        ("test_a.py", PYTHON, "LIMIT = 2", File),
        ("test_a.py", PYTHON, "pytestmark = pytest.mark.skip", File),
        ("test_a.py", PYTHON, "@pytest.fixture(autouse=True)\ndef prepare(): pass", File),
        ("test_b.py", "", "import calc\ncalc.add = max", Suite),
        ("test_b.py", "", "import calc\nrewire(calc)", Suite),
        ("test_b.py", "", "def test_b():\n    alias = calc\n    alias.add = max", Suite),
        ("test_b.py", "", "def test_b():\n    setattr(calc, 'add', max)", Suite),
        ("test_b.py", "", "STARTED = patch('calc.add').start()", Suite),
        ("tests/__init__.py", "", "import fake", Suite),
        ("tests/calc.py", "", "def add(): pass", Suite),
        ("tests/util.py", "A = 1\n", "B = 2", Suite),
        ("a.test.js", SCRIPT, "import { sub } from './calc'\ntest('b', () => { const a = sub() })", OwnTests),
        ("a.test.js", SCRIPT, "beforeEach(() => {})", File),
        ("a.test.js", SCRIPT, "test.only('b', () => {})", File),
        ("a.test.js", SCRIPT, "test(`b ${a}`, () => {})", File),
        ("a.test.js", SCRIPT, "all.forEach((a) => test('b', () => {}))", File),
        ("b.test.js", "", "test('b', () => { require('./calc').add = f })", Suite),
        ("b.test.js", "", "import './patch'", Suite),
        ("a_test.go", GO, "func TestB(t *testing.T) {\n\tvar a int\n\tb, err := f()\n\ta = b\n\terr = g()\n}", OwnTests),
        ("a_test.go", GO, "//go:build ignore", File),
        ("b_test.go", "", "package a\nfunc init() {}", Suite),
        ("b_test.go", "", "package a\nfunc TestB(t *testing.T) {\n\tlimit = 2\n}", Suite),
        ("src/a.rs", "fn add() {}\n", &RUST["fn add() {}\n".len()..], OwnTests),
        ("src/a.rs", RUST, "#[cfg(test)]\nuse fake::add;", Suite),
        ("tests/a.json", "", "1", OwnTests),
        ("tests/a.json", "1", "2", Suite),
    ];
    assert_rows(rows, |&(path, old, added, reach)| {
        (test_edit(path, old, &format!("{old}{added}\n")).reach, reach)
    });
}

#[test]
fn a_change_outside_the_tests_reaches_their_file() {
    let rows = [
        ("test_a.py", PYTHON, "import add", "import (\n    add,\n    sub,\n)", OwnTests),
        ("test_a.py", PYTHON, "add(LIMIT)", "add(2)", OwnTests),
        ("test_a.py", PYTHON, "LIMIT = 1", "LIMIT = 2", File),
        ("test_a.py", PYTHON, "from calc", "from fake", File),
        ("a.test.js", SCRIPT, "{ add }", "{ sub, add }", OwnTests),
        ("a_test.go", GO, "(\n", "(\n\t\"fmt\"\n", OwnTests),
        ("src/a.rs", RUST, "*;\n", "*;\n    use std::{fmt, io};\n    #[test]\n    fn b() {}\n", OwnTests),
        ("src/a.rs", RUST, "*;\n", "*;\n    fn add() {}\n", File),
    ];
    assert_rows(&rows, |&(path, old, from, to, reach)| {
        (test_edit(path, old, &old.replace(from, to)).reach, reach)
    });
}
