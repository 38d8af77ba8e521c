//! TF-IDF search over texts.

use std::cmp::Reverse;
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

    /// The texts after `text` that are at least so alike, in order. It reads far less than a search does.
    pub(crate) fn later_alike(&self, text: usize, at_least: f32) -> impl Iterator<Item = (usize, f32)> {
        let mut terms = Vec::from_iter(
            self.texts[text].0.iter().map(|(term, weight)| (&self.postings[term].texts, weight)),
        );
        terms.sort_by_key(|(holders, _)| Reverse(holders.len()));
        // Texts have length 1, so the terms that are passed over add at most their own length to a likeness.
        let (mut passed_over, mut partial) = (0.0, FxHashMap::<usize, f32>::default());
        for (holders, weight) in terms {
            if passed_over + weight * weight < (0.8 * at_least).powi(2) {
                passed_over += weight * weight;
                continue;
            }
            for &(other, in_other) in
                &holders[holders.partition_point(|&(other, _)| other as usize <= text)..]
            {
                *partial.entry(other as usize).or_default() += weight * in_other;
            }
        }
        partial.retain(|_, sum| *sum + f32::sqrt(passed_over) >= at_least);
        let mut others = Vec::from_iter(partial.into_keys());
        others.sort_unstable();
        others
            .into_iter()
            .map(move |other| (other, self.between(text, other)))
            .filter(move |it| it.1 >= at_least)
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
    fn the_later_texts_that_are_alike_are_those_that_a_search_finds() {
        let words = ["the", "parse", "dates", "of", "bake", "bread", "audit"];
        let text = |bits: usize| Vec::from_iter((0..7).filter(|at| bits >> at & 1 == 1).map(|at| words[at]));
        let texts: Vec<String> = (0..128).map(|bits| text(bits).join(" ")).collect();
        let index = TextIndex::new(texts.iter().map(|text| [text]));
        for (at, text) in texts.iter().enumerate() {
            let searched = index.search(text).into_iter().enumerate().skip(at + 1).filter(|it| it.1 >= 0.7);
            assert_eq!(Vec::from_iter(index.later_alike(at, 0.7)), Vec::from_iter(searched), "{text}");
        }
        assert!(index.later_alike(63, 0.7).next().is_some());
    }

    #[test]
    fn shared_words_are_the_querys_own_with_the_rarest_first() {
        let index = TextIndex::new([["the code audits"], ["the code"]]);
        assert_eq!(index.shared_words("code the auditing, audit", 0..1), ["auditing", "code"]);
    }
}
