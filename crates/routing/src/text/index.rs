//! TF-IDF search over texts.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::terms::{Term, Terms};
use super::words::{Kind, Word, words};

/// Rarity is reckoned as if there were this many more groups on other subjects. Without them, a word
/// that both of two groups use would count as a common one.
const UNSEEN_GROUPS: f32 = 20.0;

/// Texts that can be searched by their words, pairs of words and parts of words, in any script.
///
/// Texts come in groups, such as an agent's examples, and are numbered in the order given. A term is rare
/// when few groups use it, so adding a text to a group never makes its other texts match less.
#[derive(Debug)]
pub struct TextIndex {
    texts: Vec<Terms>,
    postings: FxHashMap<Term, Posting>,
    groups: usize,
}

#[derive(Debug, Default)]
struct Posting {
    groups: u32,
    last_group: Option<usize>,
    rarity: f32,
    texts: Vec<(u32, f32)>,
}

impl TextIndex {
    pub fn new<G: IntoIterator<Item: AsRef<str>>>(groups: impl IntoIterator<Item = G>) -> Self {
        let mut index = Self { texts: Vec::new(), postings: FxHashMap::default(), groups: 0 };
        let mut counted = Vec::new();
        for group in groups {
            for text in group {
                let terms = Terms::count(&words(text.as_ref()));
                for (term, _) in &terms.0 {
                    let posting = index.postings.entry(*term).or_default();
                    posting.groups +=
                        u32::from(posting.last_group.replace(index.groups) != Some(index.groups));
                }
                counted.push(terms);
            }
            index.groups += 1;
        }
        for posting in index.postings.values_mut() {
            posting.rarity = rarity(posting.groups, index.groups);
        }
        for (number, terms) in (0..).zip(counted) {
            let terms = index.weigh(terms);
            for (term, weight) in &terms.0 {
                index.postings.entry(*term).or_default().texts.push((number, *weight));
            }
            index.texts.push(terms);
        }
        index
    }

    /// How alike `query` and each text are, from 0 (nothing in common) to 1.
    pub fn search(&self, query: &str) -> Vec<f32> {
        self.search_words(&words(query))
    }

    /// The words of `query` that these texts use too, the most telling first. Common words are left out.
    pub fn shared_words(&self, query: &str, texts: Range<usize>) -> Vec<String> {
        self.shared(&words(query), texts)
    }

    pub(crate) fn search_words(&self, query: &[Word]) -> Vec<f32> {
        let mut likeness = vec![0.0; self.texts.len()];
        for (term, weight) in self.weigh(Terms::count(query)).0 {
            for &(text, in_text) in self.postings.get(&term).map_or(&[][..], |posting| &posting.texts) {
                likeness[text as usize] += weight * in_text;
            }
        }
        likeness
    }

    pub(crate) fn shared(&self, query: &[Word], texts: Range<usize>) -> Vec<String> {
        let texts = &self.texts[texts];
        let mut shared: FxHashMap<Term, (f32, &str)> = FxHashMap::default();
        for word in query.iter().filter(|word| word.kind != Kind::Common) {
            let term = Term::stem(word);
            if let Some(weight) = texts.iter().filter_map(|text| text.weight(term)).reduce(f32::max) {
                shared.entry(term).or_insert((weight, &word.text));
            }
        }
        let mut shared: Vec<_> = shared.into_values().collect();
        shared.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        shared.into_iter().map(|(_, word)| word.to_owned()).collect()
    }

    pub(crate) fn between(&self, a: usize, b: usize) -> f32 {
        self.texts[a].dot(&self.texts[b])
    }

    fn weigh(&self, terms: Terms) -> Terms {
        let unseen = rarity(1, self.groups);
        terms.weighted(|term| self.postings.get(&term).map_or(unseen, |posting| posting.rarity))
    }
}

fn rarity(users: u32, groups: usize) -> f32 {
    1.0 + ((groups as f32 + UNSEEN_GROUPS) / (users as f32 + 1.0)).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_most_like_itself_and_unlike_a_stranger() {
        let likeness =
            TextIndex::new([["parse the dates"], ["parse YAML"], ["bake bread"]]).search("Parse the dates!");
        assert!((likeness[0] - 1.0).abs() < 1e-5 && (0.05..0.5).contains(&likeness[1]), "{likeness:?}");
        assert_eq!(likeness[2], 0.0);
    }

    #[test]
    fn a_misspelled_word_still_matches_but_a_short_word_inside_another_does_not() {
        let index = TextIndex::new([["kubernetes"], ["ui"]]);
        assert!(index.search("kubernets")[0] > 0.1);
        assert_eq!(index.search("build"), [0.0, 0.0]);
    }

    #[test]
    fn shared_words_are_the_querys_own_with_the_rarest_first() {
        let index = TextIndex::new([["the code audits"], ["the code"]]);
        assert_eq!(index.shared_words("code the auditing, audit", 0..1), ["auditing", "code"]);
    }
}
