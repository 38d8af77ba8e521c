//! The test side of one version of a file, as flat lists that can be compared with those of another.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::assertions::Helpers;
use super::doctests::{self, Example};
use super::language::Language;
use super::outline::{Item, Kind};
use super::source::Source;

/// Where an item is in its file.
#[derive(Clone, Default)]
pub struct Place {
    /// The names of the classes, modules and suites around it.
    pub scope: Vec<String>,
    /// A digest of the keys of the innermost code around it, or of the code that it documents.
    pub owner: u64,
    /// A digest of the test-side items around it, without their children, so that skipping a class changes its tests.
    frames: u64,
    pub is_computed: bool,
    /// It is on the test side, and what is around it is code.
    pub is_beside_code: bool,
}

pub struct Entry<'a> {
    pub item: &'a Item,
    pub place: Place,
    /// A digest of what it says, apart from its children.
    pub digest: u64,
}

pub struct Doctest {
    pub name: String,
    pub place: Place,
    pub examples: Vec<Example>,
}

pub struct Inventory<'a> {
    pub source: &'a Source<'a>,
    pub tests: Vec<Entry<'a>>,
    pub doctests: Vec<Doctest>,
    /// The rest of the test side: imports, helpers, hooks, and the classes around tests.
    pub others: Vec<Entry<'a>>,
    /// The `owner` of every item of code.
    pub owners: HashSet<u64>,
    pub helpers: Helpers<'a>,
}

impl<'a> Inventory<'a> {
    pub fn new(source: &'a Source<'a>, file: &'a Item, is_test_file: bool) -> Self {
        let mut inventory = Self {
            source,
            tests: Vec::new(),
            doctests: Vec::new(),
            others: Vec::new(),
            owners: HashSet::from([0]),
            helpers: Helpers::default(),
        };
        inventory.add_doctest(file, &Place::default());
        for item in &file.children {
            inventory.add(item, Place::default(), is_test_file);
        }
        let items = inventory.others.iter().chain(&inventory.tests).map(|entry| entry.item);
        // In these languages a test has a title, which code cannot call as it would a name.
        let has_titles = matches!(source.language, Language::JavaScript | Language::Ruby);
        let is_callable = |item: &&Item| match item.kind {
            Kind::Definition | Kind::Variable => true,
            Kind::Test => !has_titles,
            _ => false,
        };
        inventory.helpers = Helpers::new(source, &items.filter(is_callable).collect::<Vec<_>>());
        inventory
    }

    pub fn is_empty(&self) -> bool {
        self.tests.is_empty() && self.doctests.is_empty() && self.others.is_empty()
    }

    fn add(&mut self, item: &'a Item, mut place: Place, is_in_test_side: bool) {
        let is_test_side = is_in_test_side || item.is_test_side;
        place.is_computed |= item.is_computed;
        place.is_beside_code = is_test_side && !is_in_test_side;
        if is_test_side {
            let frame = item.frame(self.source);
            let comments = self.meaningful_comments(item);
            if item.kind == Kind::Test {
                let digest = digest((place.frames, &frame, comments));
                self.tests.push(Entry { item, place: place.clone(), digest });
            } else {
                self.others.push(Entry { item, place: place.clone(), digest: digest(&frame) });
            }
            place.frames = digest((place.frames, frame));
        } else {
            place.owner = digest((place.owner, &item.key));
            self.owners.insert(place.owner);
        }
        self.add_doctest(item, &place);
        if item.kind == Kind::Scope {
            place.scope.push(item.name.clone());
        }
        // The rules of a helper macro are one definition, not statements that run.
        for child in item.children.iter().filter(|_| !(is_test_side && item.kind == Kind::Definition)) {
            self.add(child, place.clone(), is_test_side);
        }
    }

    fn add_doctest(&mut self, item: &Item, place: &Place) {
        let examples: Vec<Example> =
            item.docs.iter().flat_map(|doc| doctests::in_doc(self.source, doc)).collect();
        if !examples.is_empty() {
            // Only a Rust macro can give a doctest another name than that of its item.
            let is_computed = place.is_computed && self.source.language == Language::Rust;
            let place = Place { is_computed, ..place.clone() };
            self.doctests.push(Doctest { name: item.name.clone(), place, examples });
        }
    }

    /// Go keeps an example's expected output in comments, and PHPUnit reads annotations from them.
    fn meaningful_comments(&self, item: &Item) -> Vec<&'a str> {
        let comments =
            self.source.comments_in(&item.whole).iter().map(|comment| self.source.text_in(comment));
        match self.source.language {
            Language::Go if item.name.starts_with("Example") => {
                comments.skip_while(|comment| !comment.to_lowercase().contains("output:")).collect()
            }
            Language::Php => comments.flat_map(str::lines).filter(|line| line.contains('@')).collect(),
            _ => comments.filter(|comment| comment.contains("@ts-")).collect(),
        }
    }
}

pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
