//! The items of a program as a tree: its imports, definitions, tests and other statements.

mod classes;
mod go;
mod javascript;
mod python;
mod ruby;
mod rust;
mod statements;

use std::ops::Range;

pub use self::rust::is_only_for_tests;
use super::language::Language;
use super::source::Source;

/// Items that are nested deeper than this are not looked into, which bounds both the stack and the time.
const DEEPEST: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Import,
    Test,
    /// A class, module or `describe` block, whose name is part of the names of its tests.
    Scope,
    /// It holds items and gives them no name, as a loop or a condition does.
    Block,
    /// A function, macro or type.
    Definition,
    Variable,
    /// The runner calls or reads it for the tests beside it.
    Hook,
    /// It runs when the file is loaded.
    Statement,
    /// It does nothing, like a docstring or a `package` line.
    Inert,
}

/// A place for documentation, which may be empty.
#[derive(Clone, Debug)]
pub struct Doc {
    /// A Python docstring, or each Rust doc comment with the line break and the indentation after it.
    pub parts: Vec<Range<usize>>,
    /// Where documentation goes if there is none.
    pub at: usize,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub kind: Kind,
    pub name: String,
    /// What finds it among its siblings in another version of the file.
    pub key: String,
    /// From its first decorator or attribute to its last token.
    pub code: Range<usize>,
    /// The same with the comments and blank lines above it, and the rest of its last line.
    pub whole: Range<usize>,
    pub body: Range<usize>,
    pub docs: Vec<Doc>,
    pub children: Vec<Item>,
    /// It is there only for tests, even if its file is not a test file.
    pub is_test_side: bool,
    /// Runners may report its tests under other names than those in the source.
    pub is_computed: bool,
}

impl Item {
    fn new(kind: Kind, name: &str, code: &Range<usize>) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            key: name.to_owned(),
            code: code.clone(),
            whole: code.clone(),
            body: code.clone(),
            docs: Vec::new(),
            children: Vec::new(),
            is_test_side: false,
            is_computed: false,
        }
    }

    /// An item with no name, which is identified by its text.
    fn unnamed(kind: Kind, source: &Source, code: &Range<usize>) -> Self {
        Self { key: source.normal(code), ..Self::new(kind, "", code) }
    }

    pub fn has_tests(&self) -> bool {
        self.kind == Kind::Test || self.children.iter().any(Self::has_tests)
    }

    /// The item's own text, without its children, comments or formatting.
    pub fn frame(&self, source: &Source) -> String {
        match self.children.first().zip(self.children.last()).filter(|_| self.kind != Kind::Definition) {
            Some((first, last)) => {
                source.normal(&(self.code.start..first.code.start))
                    + &source.normal(&(last.code.end..self.code.end))
            }
            None => source.normal(&self.code),
        }
    }
}

/// The whole file as one item.
pub fn outline(source: &Source) -> Item {
    let mut file = Item::new(Kind::Block, "", &source.all());
    file.children = items(source, source.all(), 0);
    match source.language {
        Language::Python => python::finish_file(source, &mut file),
        Language::Rust => file.docs.push(rust::inner_doc(source, &file)),
        _ => {}
    }
    file
}

fn items(source: &Source, body: Range<usize>, depth: usize) -> Vec<Item> {
    read_items(source, statements::split(source, body.clone()), body, depth, |code| match source.language {
        Language::Python => python::item(source, code, depth),
        Language::Rust => rust::item(source, code, depth),
        Language::JavaScript => javascript::item(source, code, depth),
        Language::Go => go::item(source, code),
        Language::Ruby => ruby::item(source, code, depth),
        _ => classes::item(source, code, depth),
    })
}

/// Reads each statement of a body, and gives it the comments and the white space that belong to it.
fn read_items(
    source: &Source,
    statements: Vec<Range<usize>>,
    body: Range<usize>,
    depth: usize,
    read: impl Fn(&Range<usize>) -> Item,
) -> Vec<Item> {
    let mut items = Vec::new();
    let mut floor = body.start;
    for code in statements.iter().take_while(|_| depth < DEEPEST) {
        let mut item = read(code);
        let rest = source.code_in(&(code.end..body.end)).trim_start_matches([' ', '\t', '\r']);
        let end = if rest.starts_with('\n') { body.end - rest.len() + 1 } else { code.end };
        item.whole = start_with_comments(source, floor..code.start)..end;
        if source.language == Language::Rust {
            item.docs.insert(0, rust::outer_doc(source, floor, code));
        }
        floor = end;
        items.push(item);
    }
    items
}

/// Where in the gap before an item its own comments start, with the blank lines above them.
fn start_with_comments(source: &Source, gap: Range<usize>) -> usize {
    let mut start = gap.end;
    for comment in source.comments_in(&gap).iter().rev() {
        let text = source.text_in(comment);
        let is_about_the_file = ["//!", "/*!", "#!"].iter().any(|mark| text.starts_with(mark));
        let is_adjacent = source.text_in(&(comment.end..start)).matches('\n').count() < 2;
        if is_about_the_file || !(is_adjacent || rust::is_outer_doc(text)) {
            break;
        }
        start = comment.start;
    }
    let before = source.text_in(&(gap.start..start)).trim_end();
    let blank = gap.start + before.len();
    if before.is_empty() && source.indentation(blank).is_some() {
        return blank;
    }
    source.text_in(&(blank..start)).find('\n').map_or(start, |line_end| blank + line_end + 1)
}

/// The text of the string that starts at `at`, and whether that is all there is to the argument.
fn title(source: &Source, at: usize) -> Option<(String, bool)> {
    let string = source.string_at(at)?;
    let inside = source.text_in(&(string.start + 1..string.end - 1));
    let title = regex!(r#"\\(['"`\\])"#).replace_all(inside, "$1");
    let has_other_escapes = regex!(r#"\\['"`\\]"#).replace_all(inside, "").contains('\\');
    let is_continued = matches!(source.byte(source.skip_space(string.end)), b'+' | b'.');
    Some((title.into_owned(), !has_other_escapes && !is_continued && source.byte(at + 1) != b's'))
}

/// The real text of a group that `regex` captures in the code of a range.
fn capture<'a>(source: &Source<'a>, regex: &regex::Regex, range: &Range<usize>) -> Option<&'a str> {
    let group = regex.captures(source.code_in(range))?.iter().skip(1).flatten().next()?;
    Some(source.text_in(&(range.start + group.start()..range.start + group.end())))
}
