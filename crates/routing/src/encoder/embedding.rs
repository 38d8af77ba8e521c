//! What an encoder makes of a text: one vector for the whole, and one for each token.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_tensor::NdTensorView;

/// An encoder that lacks more than this share of a text's tokens cannot read its script.
const MAX_UNKNOWN: f32 = 0.3;
/// The most tokens per word in real language. Gibberish has more, and its single letters would match any abbreviation.
const MAX_PIECES: f32 = 2.5;

/// A text's meaning. Only embeddings from the same encoder can be compared.
#[derive(Clone, Debug, PartialEq)]
pub struct Embedding {
    pub(crate) whole: Vectors,
    pub(crate) tokens: Vectors,
    /// Each token's number in the vocabulary.
    pub(crate) ids: Vec<u32>,
    /// The length of each token's vector, which encoders make greater for words that carry meaning.
    pub(crate) lengths: Vec<f32>,
    /// The share of the text that is missing from the encoder's vocabulary.
    pub(crate) unknown: f32,
}

/// What a token stands for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Token {
    Known(u32),
    Unknown,
    /// Marks the start or end of a text.
    Marker,
}

impl Embedding {
    /// Pools `vectors`, which holds `width` numbers for each of `tokens`.
    pub(crate) fn pool(tokens: &[Token], vectors: &[f32], width: usize) -> Self {
        let mut sum = vec![0.0; width];
        let (mut known, mut ids, mut lengths) = (Vectors::new(width), Vec::new(), Vec::new());
        for (token, vector) in tokens.iter().zip(vectors.chunks_exact(width)) {
            sum.iter_mut().zip(vector).for_each(|(sum, x)| *sum += x);
            if let Token::Known(id) = token {
                known.push(vector);
                ids.push(*id);
                lengths.push(vector.iter().map(|x| x * x).sum::<f32>().sqrt());
            }
        }
        let mut whole = Vectors::new(width);
        whole.push(&sum);
        let unknown = tokens.iter().filter(|token| **token == Token::Unknown).count();
        Self {
            whole,
            tokens: known,
            unknown: unknown as f32 / (unknown + ids.len()).max(1) as f32,
            ids,
            lengths,
        }
    }

    /// The cosine between the two texts' vectors, from -1 to 1.
    pub fn likeness(&self, other: &Self) -> f32 {
        self.whole.cosine(0, &other.whole, 0)
    }

    /// Whether the encoder knows the text's script. All texts in unknown scripts get similar embeddings.
    pub(crate) fn is_legible(&self) -> bool {
        self.unknown <= MAX_UNKNOWN
    }

    /// Whether the encoder knows the text's `words` as words, and did not have to spell them out in pieces.
    pub(crate) fn is_language(&self, words: usize) -> bool {
        (self.ids.len() as f32) < MAX_PIECES * words as f32
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let header = [self.whole.width as u32, self.ids.len() as u32, self.unknown.to_bits()];
        let floats = self.lengths.iter().chain(&self.whole.scales).chain(&self.tokens.scales);
        let numbers = header.into_iter().chain(self.ids.iter().copied()).chain(floats.map(|x| x.to_bits()));
        let values = self.whole.values.iter().chain(&self.tokens.values).map(|x| x.cast_unsigned());
        numbers.flat_map(u32::to_le_bytes).chain(values).collect()
    }

    pub(super) fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut numbers = |count: usize| -> Option<Vec<u32>> {
            let (numbers, _) = bytes.split_off(..count.checked_mul(4)?)?.as_chunks();
            Some(numbers.iter().copied().map(u32::from_le_bytes).collect())
        };
        let [width, count, unknown] = numbers(3)?.try_into().ok()?;
        let (width, count) = (width as usize, count as usize);
        let ids = numbers(count)?;
        let mut floats = |count| Some(numbers(count)?.into_iter().map(f32::from_bits).collect::<Vec<_>>());
        let (lengths, scale, scales) = (floats(count)?, floats(1)?, floats(count)?);
        let mut vectors = |scales: Vec<f32>| {
            let values = bytes.split_off(..width.checked_mul(scales.len())?)?;
            Some(Vectors { width, values: values.iter().map(|x| x.cast_signed()).collect(), scales })
        };
        let (whole, tokens) = (vectors(scale)?, vectors(scales)?);
        Some(Self { whole, tokens, ids, lengths, unknown: f32::from_bits(unknown) })
    }
}

/// Vectors of length 1, held as a byte for each number.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Vectors {
    width: usize,
    values: Vec<i8>,
    scales: Vec<f32>,
}

impl Vectors {
    fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    fn push(&mut self, vector: &[f32]) {
        let peak = vector.iter().fold(f32::MIN_POSITIVE, |peak, x| peak.max(x.abs()));
        let start = self.values.len();
        self.values.extend(vector.iter().map(|x| (x / peak * 127.0).round() as i8));
        let row = &self.values[start..];
        self.scales.push((dot(row, row).max(1) as f32).sqrt().recip());
    }

    pub(crate) fn append(&mut self, other: &Self) {
        self.width = other.width;
        self.values.extend(&other.values);
        self.scales.extend(&other.scales);
    }

    pub(crate) fn cosine(&self, row: usize, other: &Self, other_row: usize) -> f32 {
        dot(self.row(row), other.row(other_row)) as f32 * self.scales[row] * other.scales[other_row]
    }

    /// Each row's cosine with the first of `other`.
    pub(crate) fn cosines<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = f32> + 'a {
        (0..self.scales.len()).map(|row| self.cosine(row, other, 0))
    }

    /// Calls `visit(row, other_row, cosine)` for every pair. Call it within [`super::on_one_core`].
    pub(crate) fn pairs(&self, other: &Self, mut visit: impl FnMut(usize, usize, f32)) {
        let (rows, columns) = (self.scales.len(), other.scales.len());
        if rows == 0 || columns == 0 {
            return;
        }
        // Floats hold these whole numbers and their sums exactly, and unlike bytes they never saturate.
        let floats = |vectors: &Self| vectors.values.iter().map(|&x| f32::from(x)).collect::<Vec<_>>();
        let (left, right, mut dots) = (floats(self), floats(other), vec![0.0; rows * columns]);
        let left = NdTensorView::from_data([rows, self.width], left.as_slice());
        let right = NdTensorView::from_data([columns, other.width], right.as_slice());
        GemmExecutor::<f32>::new()
            .gemm(
                &mut dots,
                GemmInputA::Unpacked(left),
                GemmInputB::Unpacked(right.transposed()),
                GemmOptions::default(),
            )
            .expect("one encoder's vectors have one width");
        for (row, dots) in dots.chunks_exact(columns).enumerate() {
            for (column, dot) in dots.iter().enumerate() {
                visit(row, column, dot * self.scales[row] * other.scales[column]);
            }
        }
    }

    fn row(&self, row: usize) -> &[i8] {
        &self.values[row * self.width..][..self.width]
    }
}

fn dot(a: &[i8], b: &[i8]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_the_mean_of_its_tokens() {
        let both = Embedding::pool(&[Token::Marker, Token::Known(7)], &[2.0, 0.0, 0.0, 2.0], 2);
        let first = Embedding::pool(&[Token::Unknown], &[5.0, 0.0], 2);
        assert!((both.likeness(&first) - 0.5_f32.sqrt()).abs() < 1e-6);
        assert_eq!((both.ids, both.lengths, both.unknown, first.unknown), (vec![7], vec![2.0], 0.0, 1.0));
    }
}
