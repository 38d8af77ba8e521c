//! Puts the tests of one version of a source file into the code of another.
//!
//! Items are matched by their keys rather than by a diff of lines, so an item moves whole or not at all and the
//! result still parses. A test whose place the host lacks is left out.

use std::ops::Range;

use super::doctests;
use super::language::Language;
use super::outline::{Doc, Item, Kind};
use super::pairing::Pairs;
use super::source::Source;

/// The host's text with the donor's tests in place of its own. `None` if the two have the same tests.
pub fn graft(host: &Source, host_file: &Item, donor: &Source, donor_file: Option<&Item>) -> Option<String> {
    let mut graft = Graft { host, donor, edits: Vec::new() };
    graft.code(host_file, donor_file);
    if graft.edits.is_empty() {
        return None;
    }
    graft.edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let mut text = String::new();
    let mut at = 0;
    for edit in &graft.edits {
        text += host.text_in(&(at..edit.range.start));
        let ends_line = |text: &str| text.trim_start_matches('\u{feff}').is_empty() || text.ends_with('\n');
        if edit.is_whole_lines && !ends_line(&text) {
            text += host.line_break();
        }
        text += &edit.text;
        at = at.max(edit.range.end);
        if edit.is_whole_lines && !ends_line(&text) && at < host.text.len() {
            text += host.line_break();
        }
    }
    Some(text + host.text_in(&(at..host.text.len())))
}

struct Edit {
    range: Range<usize>,
    text: String,
    is_whole_lines: bool,
}

struct Graft<'a> {
    host: &'a Source<'a>,
    donor: &'a Source<'a>,
    edits: Vec<Edit>,
}

impl Graft<'_> {
    fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.edits.push(Edit { range, text: text.into(), is_whole_lines: false });
    }

    fn put_item(&mut self, range: Range<usize>, item: &Item) {
        self.edits.push(Edit {
            range,
            text: self.donor.text_in(&item.whole).to_owned(),
            is_whole_lines: true,
        });
    }

    /// Grafts within an item of the host's code, given the donor's version of that item if it has one.
    fn code(&mut self, item: &Item, other: Option<&Item>) {
        for (slot, doc) in item.docs.iter().enumerate() {
            self.doc(item, doc, other.and_then(|other| other.docs.get(slot)));
        }
        let others = other.map_or(&[][..], |other| &other.children);
        let pairs = self.pair(&item.children, others);
        for (child, partner) in item.children.iter().zip(&pairs.of_left) {
            match partner.map(|partner| &others[partner]) {
                Some(partner) if are_tests(child, partner) => {
                    if self.host.text_in(&child.code) != self.donor.text_in(&partner.code) {
                        self.put_item(child.whole.clone(), partner);
                    }
                }
                None if child.is_test_side => self.replace(child.whole.clone(), ""),
                partner => self.code(child, partner),
            }
        }

        // A test that only the donor has goes after the last item before it that both have.
        let first = item.children.iter().find(|child| !matches!(child.kind, Kind::Inert | Kind::Hook));
        let mut at = first.map_or(item.body.end, |first| first.whole.start);
        let has_body = item.body.end < item.code.end || item.kind == Kind::Block;
        for (other, partner) in others.iter().zip(&pairs.of_right) {
            match partner {
                Some(partner) => at = item.children[*partner].whole.end,
                None if other.is_test_side && has_body => self.put_item(at..at, other),
                None => {}
            }
        }
    }

    /// Several items may share a key, as two `impl` blocks of one type do, so the most alike are paired first.
    fn pair(&self, items: &[Item], others: &[Item]) -> Pairs {
        let mut pairs = Pairs::new(items.len(), others.len());
        pairs.join(|at| self.host.text_in(&items[at].code), |at| self.donor.text_in(&others[at].code));
        let keys: [fn(&Source, &Item) -> String; 4] = [
            |_, item| format!("{} {:?}", item.key, item.children.first().map(|child| &child.key)),
            |source, item| format!("{} {}", item.key, source.normal(&(item.code.start..item.body.start))),
            |_, item| format!("{} {}", item.key, item.is_test_side),
            |_, item| item.key.clone(),
        ];
        for (rank, key) in keys.into_iter().enumerate() {
            let side = |item: &Item| item.is_test_side && rank < 2;
            pairs.join(
                |at| (key(self.host, &items[at]), side(&items[at])),
                |at| (key(self.donor, &others[at]), side(&others[at])),
            );
        }
        pairs
    }

    fn doc(&mut self, item: &Item, doc: &Doc, other: Option<&Doc>) {
        let examples = doctests::in_doc(self.host, doc);
        let other_examples = other.map(|other| doctests::in_doc(self.donor, other)).unwrap_or_default();
        if doctests::are_same(&examples, &other_examples) {
            return;
        }
        let is_python = self.host.language == Language::Python;
        let is_whole_body = is_python
            && item.kind != Kind::Block
            && doc.parts.last().is_some_and(|part| part.end == item.code.end);
        match other.filter(|other| !(other.parts.is_empty() && is_whole_body)) {
            Some(other) => self.replace_doc(item, doc, other),
            // The prose stays, since a lint may demand it or a Python body may have nothing else.
            None => {
                let cuts: Vec<Range<usize>> = examples.into_iter().flat_map(|example| example.cuts).collect();
                let keeps_one_line = cuts == doc.parts;
                for (index, cut) in cuts.into_iter().enumerate() {
                    let line = self.host.text_in(&cut);
                    let kept = if keeps_one_line && index == 0 {
                        line.replace(['`', '~'], ".")
                    } else {
                        String::new()
                    };
                    self.replace(cut, kept);
                }
            }
        }
    }

    fn replace_doc(&mut self, item: &Item, doc: &Doc, other: &Doc) {
        let line_break = self.host.line_break();
        let is_python = self.host.language == Language::Python;
        let mut text: String = other.parts.iter().map(|part| self.donor.text_in(part)).collect();
        if !is_python && !text.is_empty() && !text.trim_end_matches([' ', '\t']).ends_with('\n') {
            text += line_break;
        }
        if is_python && doc.parts.is_empty() {
            text = match self.host.indentation(doc.at) {
                Some(indent) => format!("{text}{line_break}{indent}"),
                // The body is on the line of its `def`.
                None => {
                    let indent = self.host.indentation(item.code.start).unwrap_or_default();
                    format!("{line_break}{indent} {text}{line_break}{indent} ")
                }
            };
        }
        let mut first = doc.parts.first().cloned().unwrap_or(doc.at..doc.at);
        if is_python && text.is_empty() {
            first.end = self.host.text.len() - self.host.text[first.end..].trim_start().len();
        }
        self.replace(first, text);
        for part in doc.parts.iter().skip(1) {
            self.replace(part.clone(), "");
        }
    }
}

/// Whether a pair of items is on the test side. A test that loses its mark still is, and a helper that the code starts
/// to use is not.
fn are_tests(item: &Item, other: &Item) -> bool {
    let holds_tests = |item: &Item| item.is_test_side && item.has_tests();
    (item.is_test_side && other.is_test_side) || holds_tests(item) || holds_tests(other)
}
