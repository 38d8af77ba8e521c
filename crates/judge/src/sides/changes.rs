//! What changed between the test sides of two versions of a file, and how far that can reach.

use std::collections::{HashMap, HashSet};

use callboard_core::verdict::{Change, DeclaredTest, EditKind, Reach, TestEdit};

use super::imports::{self, Binding};
use super::inventory::{Entry, Inventory, Place, digest};
use super::language::Language;
use super::outline::Kind;
use super::pairing::Pairs;
use super::source::Source;
use super::{FileEdit, effects};

pub fn compare(edit: &FileEdit, old: &Inventory, new: &Inventory) -> TestEdit {
    let mut changes = edit.as_test_edit(EditKind::Tests, Reach::OwnTests, false);
    compare_tests(&mut changes, old, new);
    compare_others(&mut changes, old, new);
    changes.reach = changes.reach.max(reach_of_imports(old, new));
    if !edit.is_new() && switches(old.source) != switches(new.source) {
        changes.reach = changes.reach.max(Reach::File);
    }
    changes
}

/// A test or a doctest.
struct Test<'a> {
    name: &'a str,
    place: &'a Place,
    digest: u64,
    asserts: bool,
    patches_code: bool,
}

impl Test<'_> {
    fn id(&self) -> (&[String], &str) {
        (&self.place.scope, self.name)
    }
}

fn tests<'a>(inventory: &'a Inventory) -> Vec<Test<'a>> {
    let tests = inventory.tests.iter().map(|Entry { item, place, digest }| Test {
        name: &item.name,
        place,
        digest: *digest,
        asserts: inventory.helpers.item_asserts(inventory.source, item),
        patches_code: effects::patches_code(inventory.source, &item.code),
    });
    let doctests = inventory.doctests.iter().map(|doctest| Test {
        name: &doctest.name,
        place: &doctest.place,
        digest: digest(doctest.examples.iter().map(|example| &example.normal).collect::<Vec<_>>()),
        asserts: doctest.examples.iter().any(|example| example.asserts),
        patches_code: doctest.examples.iter().any(|example| example.patches_code),
    });
    tests.chain(doctests).collect()
}

fn compare_tests(changes: &mut TestEdit, old: &Inventory, new: &Inventory) {
    let before = tests(old);
    let after = tests(new);
    let mut unchanged = Pairs::new(before.len(), after.len());
    unchanged.join(|at| (before[at].id(), before[at].digest), |at| (after[at].id(), after[at].digest));
    let old_ids: HashSet<_> = before.iter().map(Test::id).collect();
    let new_ids: HashSet<_> = after.iter().map(Test::id).collect();
    let written = after
        .iter()
        .zip(&unchanged.of_right)
        .filter(|(_, same)| same.is_none())
        .map(|(test, _)| (test, true));
    let gone = before
        .iter()
        .zip(&unchanged.of_left)
        .filter(|(_, same)| same.is_none())
        .map(|(test, _)| (test, false));

    let mut listed = HashSet::new();
    for (test, is_written) in written.chain(gone) {
        if test.patches_code {
            changes.reach = Reach::Suite;
        } else if test.place.is_computed {
            changes.reach = changes.reach.max(Reach::File);
        }
        changes.asserts |= is_written && test.asserts;
        let change = match (old_ids.contains(&test.id()), new_ids.contains(&test.id())) {
            (false, _) => Change::Added,
            (true, true) => Change::Changed,
            (true, false) => Change::Removed,
        };
        if listed.insert(test.id()) {
            changes.tests.push(DeclaredTest {
                name: test.name.to_owned(),
                scope: test.place.scope.clone(),
                change,
                asserts: test.asserts,
                is_in_new_code: change == Change::Added && !old.owners.contains(&test.place.owner),
            });
        }
    }
}

fn compare_others(changes: &mut TestEdit, old: &Inventory, new: &Inventory) {
    let matters = |entry: &&Entry| !matches!(entry.item.kind, Kind::Import | Kind::Inert);
    let before: Vec<&Entry> = old.others.iter().filter(matters).collect();
    let after: Vec<&Entry> = new.others.iter().filter(matters).collect();
    let id = |entry: &Entry| digest((&entry.place.scope, &entry.item.key, entry.digest));
    let mut unchanged = Pairs::new(before.len(), after.len());
    unchanged.join(|at| id(before[at]), |at| id(after[at]));

    // The test files of a Go package share their helpers.
    let of_a_change = if new.source.language == Language::Go { Reach::Suite } else { Reach::File };
    for (entry, _) in before.iter().zip(&unchanged.of_left).filter(|(_, same)| same.is_none()) {
        changes.reach = changes.reach.max(of_a_change).max(reach_of_effects(old, entry));
    }
    let old_words = word_counts(old.source);
    let new_words = word_counts(new.source);
    let old_scopes: HashSet<&[String]> = old
        .tests
        .iter()
        .flat_map(|test| (0..=test.place.scope.len()).map(|depth| &test.place.scope[..depth]))
        .collect();
    let tests_assert = new.tests.iter().any(|test| new.helpers.item_asserts(new.source, test.item));
    for (entry, _) in after.iter().zip(&unchanged.of_right).filter(|(_, same)| same.is_none()) {
        let item = entry.item;
        let name = item.name.as_str();
        let is_beside_old_tests = old_scopes.contains(&entry.place.scope[..]);
        let overrides = match item.kind {
            Kind::Hook | Kind::Statement => true,
            Kind::Scope if matches!(new.source.language, Language::JavaScript | Language::Rust) => false,
            _ => old_words.contains_key(name) || name.starts_with("assert"),
        };
        if (overrides && is_beside_old_tests) || (item.kind == Kind::Block && item.is_computed) {
            changes.reach = changes.reach.max(Reach::File);
        }
        changes.reach = changes.reach.max(reach_of_effects(new, entry));

        let is_used =
            new_words.get(name).is_some_and(|&count| count > 1) || name == "main" || new.tests.is_empty();
        let asserts = || new.helpers.item_asserts(new.source, item);
        changes.asserts |= match item.kind {
            // A table of cases that tests already read, or one for tests that are not in this file.
            Kind::Variable => old_words.contains_key(name) && (tests_assert || new.tests.is_empty()),
            Kind::Definition => {
                is_used && (old_words.contains_key(name) || name == "main") && (asserts() || tests_assert)
            }
            // A macro that writes tests.
            Kind::Statement if new.source.language == Language::Rust => {
                !item.has_tests() && !regex!(r"thread_local|lazy_static").is_match(&item.key)
            }
            Kind::Hook if item.key == "__main__" => false,
            Kind::Statement | Kind::Hook | Kind::Block => !item.has_tests() && asserts(),
            _ => false,
        };
    }
    let focuses = |source: &Source| {
        regex!(r"\.only\b|\bonly\s*:|\bf(it|describe)\s*\(").find_iter(&source.code).count()
    };
    if focuses(old.source) != focuses(new.source) {
        changes.reach = changes.reach.max(Reach::File);
    }
}

/// Which tests an item that is not itself a test can affect when it runs.
fn reach_of_effects(inventory: &Inventory, entry: &Entry) -> Reach {
    let item = entry.item;
    let source = inventory.source;
    let is_rust = source.language == Language::Rust;
    // An item that only test builds have can stand in for a part of the code beside it.
    let stands_in = entry.place.is_beside_code && !item.has_tests() && !item.key.starts_with("mod ");
    let own_code =
        if item.children.is_empty() { item.code.clone() } else { item.code.start..item.body.start };
    if stands_in || (item.kind == Kind::Statement && !is_rust) || effects::patches_code(source, &own_code) {
        Reach::Suite
    } else if item.kind == Kind::Statement {
        Reach::File
    } else {
        Reach::OwnTests
    }
}

fn reach_of_imports(old: &Inventory, new: &Inventory) -> Reach {
    let bindings = |inventory: &Inventory| -> HashSet<(Vec<String>, bool, Binding)> {
        let imports = inventory.others.iter().filter(|entry| entry.item.kind == Kind::Import);
        let of_entry = |entry: &Entry| {
            let place = entry.place.clone();
            let bindings = imports::bindings(inventory.source, entry.item).into_iter();
            bindings.map(move |binding| (place.scope.clone(), place.is_beside_code, binding))
        };
        imports.flat_map(of_entry).collect()
    };
    let before = bindings(old);
    let after = bindings(new);
    let old_words =
        old.source.words(&old.source.all()).filter(|&(at, _)| !old.source.code[..at].ends_with('.'));
    let old_names: HashSet<&str> = old_words.map(|(_, word)| word).collect();
    let of_added = after.difference(&before).map(|(_, is_beside_code, binding)| {
        let may_shadow = binding.name == "*" || old_names.contains(binding.name.as_str());
        if (may_shadow && *is_beside_code) || (binding.name == "_" && new.source.language == Language::Go) {
            Reach::Suite
        } else if may_shadow && !old.tests.is_empty() {
            Reach::File
        } else {
            Reach::OwnTests
        }
    });
    let of_removed = before.difference(&after).map(|_| Reach::File);
    of_added.chain(of_removed).max().unwrap_or(Reach::OwnTests)
}

fn word_counts<'a>(source: &'a Source) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    for (_, word) in source.words(&source.all()) {
        *counts.entry(word).or_default() += 1;
    }
    counts
}

/// The comments that tell a compiler or a runner how to treat the whole file.
fn switches<'a>(source: &Source<'a>) -> Vec<&'a str> {
    let switch =
        regex!(r"^//\s*(go:|\+build)|@(jest|vitest)-environment|@ts-(nocheck|expect-error)|coding[:=]");
    source
        .comments
        .iter()
        .map(|comment| source.text_in(comment))
        .filter(|text| switch.is_match(text))
        .collect()
}
