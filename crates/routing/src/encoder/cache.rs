//! Embeddings on disk, a file for each text.
//!
//! A file is named after its content and appears by a rename, so processes need no lock. A file that is
//! damaged fails its checksum and counts as missing.

use std::io::{self, Write};
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::Embedding;

/// Part of every key. It changes when the same model and text would give other bytes.
const FORMAT: &str = "1";

#[derive(Clone, Debug)]
pub(super) struct Cache {
    pub folder: PathBuf,
}

impl Cache {
    pub(super) fn get(&self, model: &str, text: &str) -> Option<Embedding> {
        let bytes = std::fs::read(self.path(model, text)).ok()?;
        let (body, checksum) = bytes.split_last_chunk()?;
        (crc32fast::hash(body) == u32::from_le_bytes(*checksum)).then(|| Embedding::from_bytes(body))?
    }

    pub(super) fn put(&self, model: &str, text: &str, embedding: &Embedding) -> io::Result<()> {
        let mut bytes = embedding.to_bytes();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        std::fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&bytes)?;
        file.persist(self.path(model, text))?;
        Ok(())
    }

    fn path(&self, model: &str, text: &str) -> PathBuf {
        self.folder.join(hex::encode(&Sha256::digest([FORMAT, model, text].join("\0"))[..16]))
    }
}
