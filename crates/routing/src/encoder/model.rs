//! Naming an encoder, and finding its files in a folder.

use std::fmt;
use std::path::{Path, PathBuf};

use callboard_core::Problem;

const DEFAULT_REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const DEFAULT_REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";

pub(super) const TOKENIZER: &str = "tokenizer.json";

/// Where exporters put the network. The 8-bit files come first: they are smaller and twice as fast.
pub(super) const NETWORKS: [&str; 5] = [
    "onnx/model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "model_quantized.onnx",
    "onnx/model.onnx",
    "model.onnx",
];

/// An ONNX sentence encoder. The default is all-MiniLM-L6-v2 at a fixed revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Model(pub(super) Source);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Repository { name: String, revision: String },
    Folder(PathBuf),
}

impl Default for Model {
    fn default() -> Self {
        Self(Source::Repository {
            name: DEFAULT_REPOSITORY.to_owned(),
            revision: DEFAULT_REVISION.to_owned(),
        })
    }
}

impl Model {
    /// Reads a folder, which may be relative to `base`, or else `owner/name` or `owner/name@revision`.
    pub fn parse(text: &str, base: &Path) -> Result<Self, Problem> {
        let folder = base.join(text);
        if !text.is_empty() && folder.is_dir() {
            return Ok(Self(Source::Folder(folder)));
        }
        let usual = if text == DEFAULT_REPOSITORY { DEFAULT_REVISION } else { "main" };
        let (name, revision) = text.split_once('@').unwrap_or((text, usual));
        let plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if name.split_once('/').is_some_and(|(owner, name)| plain(owner) && plain(name)) && plain(revision) {
            return Ok(Self(Source::Repository { name: name.to_owned(), revision: revision.to_owned() }));
        }
        Err(Problem::new(format!("the model `{text}` is neither a folder nor a repository"))
            .hint(format!("a repository is written like `{DEFAULT_REPOSITORY}`")))
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Source::Repository { name, .. } => name.fmt(f),
            Source::Folder(folder) => folder.display().fmt(f),
        }
    }
}

/// The two files that make an encoder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelFiles {
    pub network: PathBuf,
    pub tokenizer: PathBuf,
}

impl ModelFiles {
    pub(super) fn in_folder(folder: &Path) -> Result<Self, Problem> {
        let find = |names: &[&str]| {
            names.iter().map(|name| folder.join(name)).find(|path| path.is_file()).ok_or_else(|| {
                Problem::new(format!(
                    "the model folder {} has no {}",
                    folder.display(),
                    names[names.len() - 1]
                ))
                .hint("it needs tokenizer.json, and model.onnx or onnx/model.onnx")
            })
        };
        Ok(Self { network: find(&NETWORKS)?, tokenizer: find(&[TOKENIZER])? })
    }
}
