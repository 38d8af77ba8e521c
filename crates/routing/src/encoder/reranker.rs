//! A cross-encoder: it reads two texts together, which is slower than embedding each and more exact.

use std::fmt;
use std::sync::Arc;

use callboard_core::Problem;
use rten_tensor::Tensor;
use tokenizers::TruncationParams;

use super::ModelFiles;
use super::onnx::{Role, Transformer};

const RERANKER: Role = Role { name: "reranker", export: "text classification", outputs: &["logits"] };
const MAX_TOKENS: usize = 256;

/// Clones share the loaded model.
#[derive(Clone)]
pub struct Reranker(Arc<Transformer>);

impl Reranker {
    pub fn load(files: &ModelFiles) -> Result<Self, Problem> {
        let mut transformer = Transformer::load(files, &RERANKER)?;
        let truncation = TruncationParams { max_length: MAX_TOKENS, ..TruncationParams::default() };
        transformer.tokenizer.with_truncation(Some(truncation)).map_err(failed)?;
        Ok(Self(Arc::new(transformer)))
    }

    /// The log-odds that `text` answers `query`.
    pub fn score(&self, query: &str, text: &str) -> Result<f32, Problem> {
        let pair = self.0.tokenizer.encode_fast((query, text), true).map_err(failed)?;
        let logits: Tensor<f32> =
            self.0.run(pair.get_ids(), pair.get_type_ids())?.try_into().map_err(failed)?;
        match logits.into_data()[..] {
            [score] if score.is_finite() => Ok(score),
            _ => Err(failed("it did not give one number for a pair of texts")),
        }
    }
}

impl fmt::Debug for Reranker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reranker").finish_non_exhaustive()
    }
}

fn failed(cause: impl fmt::Display) -> Problem {
    Problem::new(format!("the reranker failed: {cause}"))
}
