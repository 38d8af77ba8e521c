//! A text as a sparse vector of stems, pairs of stems and parts of words.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::words::{Kind, Word};

/// What a common word such as "the" counts for, beside 1 for any other.
const COMMON_WEIGHT: f32 = 0.5;
const PART_LENGTH: usize = 4;

/// Three views of a text. Each is normalised by itself, so that the many parts do not drown the few stems.
#[derive(Clone, Copy, Hash)]
enum View {
    Stems,
    Pairs,
    Parts,
}

/// Each view's share of a likeness.
const SHARES: [f32; 3] = [0.35, 0.35, 0.3];

/// A term's hash, with its view in the two lowest bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(u64);

impl Term {
    fn new(view: View, content: impl Hash) -> Self {
        Self(FxBuildHasher.hash_one(content) << 2 | view as u64)
    }

    pub(super) fn stem(word: &Word) -> Self {
        Self::new(View::Stems, &word.stem)
    }

    fn view(self) -> usize {
        (self.0 & 3) as usize
    }
}

/// Terms and their weights, sorted by term.
#[derive(Clone, Debug, Default)]
pub(crate) struct Terms(pub(super) Vec<(Term, f32)>);

impl Terms {
    /// A vector of length 1 that depends on no other text.
    pub(crate) fn plain(words: &[Word]) -> Self {
        Self::count(words).weighted(|_| 1.0)
    }

    pub(super) fn count(words: &[Word]) -> Self {
        let weight = |word: &Word| if word.kind == Kind::Common { COMMON_WEIGHT } else { 1.0 };
        let mut terms = Vec::new();
        let mut padded = Vec::new();
        for word in words {
            terms.push((Term::stem(word), weight(word)));
            match word.kind {
                Kind::Common => {}
                Kind::Unspaced => terms.extend(word.text.chars().map(|c| (Term::new(View::Parts, c), 1.0))),
                Kind::Content => {
                    padded.clear();
                    padded.extend([' '].into_iter().chain(word.text.chars()).chain([' ']));
                    let parts = padded.windows(PART_LENGTH.min(padded.len()));
                    terms.extend(parts.map(|part| (Term::new(View::Parts, part), 1.0)));
                }
            }
        }
        // The first and last words pair with the text's edges: "how" at the start marks a question.
        let edged = || words.iter().map(Some);
        for (left, right) in [None].into_iter().chain(edged()).zip(edged().chain([None])) {
            let heavier = left.into_iter().chain(right).map(weight).reduce(f32::max);
            let stems = (left.map(|word| &word.stem), right.map(|word| &word.stem));
            terms.extend(heavier.map(|weight| (Term::new(View::Pairs, stems), weight)));
        }
        terms.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        let repeats = terms.chunk_by(|a, b| a.0 == b.0);
        Self(repeats.map(|same| (same[0].0, same[0].1 * (1.0 + (same.len() as f32).ln()))).collect())
    }

    /// Scales each term by its `rarity`, then each view to its share.
    pub(super) fn weighted(mut self, rarity: impl Fn(Term) -> f32) -> Self {
        let mut squares = [0.0; 3];
        for (term, weight) in &mut self.0 {
            *weight *= rarity(*term);
            squares[term.view()] += *weight * *weight;
        }
        let scales: [f32; 3] = std::array::from_fn(|view| (SHARES[view] / squares[view]).sqrt());
        for (term, weight) in &mut self.0 {
            *weight *= scales[term.view()];
        }
        self
    }

    pub(crate) fn dot(&self, other: &Self) -> f32 {
        let (mut i, mut j, mut sum) = (0, 0, 0.0);
        while let (Some(a), Some(b)) = (self.0.get(i), other.0.get(j)) {
            let order = a.0.cmp(&b.0);
            if order == Ordering::Equal {
                sum += a.1 * b.1;
            }
            i += usize::from(order.is_le());
            j += usize::from(order.is_ge());
        }
        sum
    }

    pub(super) fn weight(&self, term: Term) -> Option<f32> {
        self.0.binary_search_by_key(&term, |entry| entry.0).ok().map(|at| self.0[at].1)
    }
}
