//! Running a transformer that was exported to ONNX.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use callboard_core::Problem;
use rten::{ModelOptions, NodeId, RunOptions, ThreadPool, Value};
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;
use sha2::{Digest, Sha256};
use tokenizers::Tokenizer;

use super::embedding::Token;
use super::{Embedding, ModelFiles, Network, is_hex};

/// Sentence encoders are trained on short texts, so a long one is read in windows of this many tokens.
const WINDOW: usize = 254;
/// A text with more windows is sampled evenly from its start to its end.
const MAX_WINDOWS: usize = 8;

thread_local! {
    /// One short text is too little work to share between cores. A pool for each caller lets them run side
    /// by side instead.
    static ONE_CORE: Arc<ThreadPool> = Arc::new(ThreadPool::with_num_threads(1));
}

/// Keeps the matrix products in `work` from being spread over all cores.
pub(crate) fn on_one_core<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    ONE_CORE.with(|pool| pool.run(work))
}

/// A transformer and its tokenizer, whatever it is for.
pub(super) struct Transformer {
    model: rten::Model,
    inputs: Vec<(NodeId, Input)>,
    output: NodeId,
    pub tokenizer: Tokenizer,
    fingerprint: String,
}

/// What a transformer is wanted as.
pub(super) struct Role {
    pub name: &'static str,
    /// The task that a model is exported for.
    pub export: &'static str,
    /// The names that exporters give the output.
    pub outputs: &'static [&'static str],
}

const SENTENCE_ENCODER: Role = Role {
    name: "sentence encoder",
    export: "feature extraction",
    outputs: &["last_hidden_state", "token_embeddings"],
};

pub(super) struct Onnx {
    transformer: Transformer,
    unknown: Option<u32>,
}

#[derive(Clone, Copy)]
enum Input {
    Ids,
    Mask,
    Types,
}

impl Transformer {
    pub fn load(files: &ModelFiles, role: &Role) -> Result<Self, Problem> {
        let (model, rest) = std::thread::scope(|scope| {
            let rest = scope.spawn(|| {
                let fingerprint = checksum(&files.network)? + &checksum(&files.tokenizer)?;
                let tokenizer =
                    tokenizer(&files.tokenizer).map_err(|cause| unusable(&files.tokenizer, cause))?;
                Ok((fingerprint, tokenizer))
            });
            let model = ModelOptions::with_all_ops().prepack_weights(true).load_file(&files.network);
            (model, rest.join().expect("reading a tokenizer does not panic"))
        });
        let (fingerprint, tokenizer) = rest?;
        let model = model.map_err(|cause| unusable(&files.network, cause))?;

        let unfit = |why: String| {
            Problem::new(format!("{} is not a {}: {why}", files.network.display(), role.name))
                .hint(format!("export the model for {}", role.export))
        };
        let input = |&id: &NodeId| match model.node_info(id).and_then(|node| node.name()).unwrap_or_default()
        {
            "input_ids" => Ok((id, Input::Ids)),
            "attention_mask" => Ok((id, Input::Mask)),
            "token_type_ids" => Ok((id, Input::Types)),
            other => Err(unfit(format!("it needs the input `{other}`"))),
        };
        let inputs = model.input_ids().iter().map(input).collect::<Result<_, _>>()?;
        let output = (role.outputs.iter().find_map(|name| model.find_node(name)))
            .ok_or_else(|| unfit(format!("it has no output `{}`", role.outputs[0])))?;
        Ok(Self { model, inputs, output, tokenizer, fingerprint })
    }

    /// The output for one sequence. `types` says which text each token is of, and is 0 where it runs out.
    pub fn run(&self, ids: &[u32], types: &[u32]) -> Result<Value, Problem> {
        let inputs = self.inputs.iter().map(|&(node, input)| {
            let values = ids.iter().enumerate().map(|(at, id)| match input {
                Input::Ids => id.cast_signed(),
                Input::Mask => 1,
                Input::Types => types.get(at).map_or(0, |text| text.cast_signed()),
            });
            (node, NdTensor::from_data([1, ids.len()], values.collect::<Vec<i32>>()).into())
        });
        let options = RunOptions::default().with_thread_pool(Some(ONE_CORE.with(Arc::clone)));
        let [output] = self.model.run_n(inputs.collect(), [self.output], Some(options)).map_err(failed)?;
        Ok(output)
    }
}

impl Onnx {
    pub(super) fn load(files: &ModelFiles) -> Result<Self, Problem> {
        let transformer = Transformer::load(files, &SENTENCE_ENCODER)?;
        let unknown =
            ["[UNK]", "<unk>"].into_iter().find_map(|token| transformer.tokenizer.token_to_id(token));
        Ok(Self { transformer, unknown })
    }

    /// A vector for each token.
    fn run(&self, ids: &[u32]) -> Result<NdTensor<f32, 3>, Problem> {
        let output: NdTensor<f32, 3> = self.transformer.run(ids, &[])?.try_into().map_err(failed)?;
        if output.size(1) != ids.len() || output.is_empty() || !output.iter().all(|x| x.is_finite()) {
            return Err(failed("it did not give a vector of numbers for each token"));
        }
        Ok(output)
    }
}

impl Network for Onnx {
    fn fingerprint(&self) -> &str {
        &self.transformer.fingerprint
    }

    fn embed(&self, text: &str) -> Result<Embedding, Problem> {
        let encoding = self.transformer.tokenizer.encode_fast(text, true).map_err(failed)?;
        let (ids, special) = (encoding.get_ids(), encoding.get_special_tokens_mask());
        let start = special.iter().take_while(|&&marker| marker == 1).count();
        let end = ids.len() - special[start..].iter().rev().take_while(|&&marker| marker == 1).count();
        let (opening, body, closing) = (&ids[..start], &ids[start..end], &ids[end..]);

        let (mut tokens, mut vectors, mut width) = (Vec::new(), Vec::new(), 0);
        for window in windows(body) {
            let output = self.run(&[opening, window, closing].concat())?;
            width = output.size(2);
            vectors.extend(output.into_data());
            tokens.extend(opening.iter().map(|_| Token::Marker));
            tokens.extend(
                window
                    .iter()
                    .map(|&id| if Some(id) == self.unknown { Token::Unknown } else { Token::Known(id) }),
            );
            tokens.extend(closing.iter().map(|_| Token::Marker));
        }
        Ok(Embedding::pool(&tokens, &vectors, width))
    }
}

/// At least one window. The first starts the text and the last ends it.
fn windows(ids: &[u32]) -> impl Iterator<Item = &[u32]> {
    let count = ids.len().div_ceil(WINDOW).clamp(1, MAX_WINDOWS);
    let size = ids.len().div_ceil(count).min(WINDOW);
    (0..count).map(move |number| &ids[(ids.len() - size) * number / (count - 1).max(1)..][..size])
}

fn tokenizer(path: &Path) -> tokenizers::Result<Tokenizer> {
    let mut tokenizer: Tokenizer = std::fs::read_to_string(path)?.parse()?;
    tokenizer.with_padding(None).with_truncation(None)?;
    Ok(tokenizer)
}

/// The file's SHA-256. The Hugging Face cache names large files by theirs, which shows up any damage.
fn checksum(path: &Path) -> Result<String, Problem> {
    let digest = || -> io::Result<_> {
        let (mut reader, mut hasher) = (BufReader::with_capacity(1 << 16, File::open(path)?), Sha256::new());
        while let bytes @ [_, ..] = reader.fill_buf()? {
            hasher.update(bytes);
            let read = bytes.len();
            reader.consume(read);
        }
        Ok((hex::encode(hasher.finalize()), path.canonicalize()?))
    };
    let (actual, stored) = digest().map_err(|cause| unusable(path, cause))?;
    match stored.file_name().and_then(|name| name.to_str()) {
        Some(expected) if is_hex(expected, 64) && expected != actual => {
            Err(unusable(path, "it is damaged or incomplete, for its checksum does not match"))
        }
        _ => Ok(actual),
    }
}

fn unusable(path: &Path, cause: impl Display) -> Problem {
    Problem::new(format!("cannot load the model file {}: {cause}", path.display()))
        .hint("if it was downloaded, delete it and it will be fetched again")
}

fn failed(cause: impl Display) -> Problem {
    Problem::new(format!("the encoder failed: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_reach_from_the_first_token_to_the_last() {
        for length in [1, 254, 255, 1_000, 100_000] {
            let ids: Vec<u32> = (0..length).collect();
            let read = windows(&ids).collect::<Vec<_>>().concat();
            assert_eq!((read[0], read[read.len() - 1]), (0, length - 1));
            assert!(read.len() <= WINDOW * MAX_WINDOWS);
            assert!(ids.len() > WINDOW * MAX_WINDOWS || ids.iter().all(|id| read.contains(id)));
        }
        assert_eq!(windows(&[]).count(), 1);
    }
}
