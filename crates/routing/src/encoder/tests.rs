use std::hash::BuildHasher;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxBuildHasher;
use sha2::Digest;

use super::embedding::Token;
use super::*;

const WIDTH: usize = 64;

/// Gives each word a fixed random vector, tinted by the word before. It knows only ASCII, and fails on
/// `unreadable`.
#[derive(Default)]
struct Toy {
    fingerprint: &'static str,
    calls: AtomicUsize,
}

impl Network for Toy {
    fn fingerprint(&self) -> &str {
        self.fingerprint
    }

    fn embed(&self, text: &str) -> Result<Embedding, Problem> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        if text.contains("unreadable") {
            return Err(Problem::new("the encoder failed"));
        }
        let (mut tokens, mut vectors) = (vec![Token::Marker], vec![0.01; WIDTH]);
        for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
        {
            tokens.push(if word.is_ascii() {
                Token::Known(FxBuildHasher.hash_one(word) as u32)
            } else {
                Token::Unknown
            });
            for byte in sha2::Sha512::digest(word) {
                vectors.push(f32::from(byte) / 128.0 - 1.0 + 0.2 * vectors[vectors.len() - WIDTH]);
            }
        }
        Ok(Embedding::pool(&tokens, &vectors, WIDTH))
    }
}

pub(crate) fn toy() -> Encoder {
    Encoder { network: Arc::new(Toy::default()), cache: None, on_uncached: None }
}

/// Embeds as a new process would, and counts the texts that were not in the cache.
fn embed_cached(folder: &Path, fingerprint: &'static str, texts: &[&str]) -> (Vec<Embedding>, usize) {
    let network = Arc::new(Toy { fingerprint, ..Toy::default() });
    let encoder = Encoder { network: network.clone(), cache: None, on_uncached: None }.with_cache(folder);
    (encoder.embed_all(texts).unwrap(), network.calls.load(Ordering::Relaxed))
}

#[test]
fn only_new_texts_are_encoded() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(embed_cached(folder.path(), "a", &["one", "two 二"]).1, 2);
    let texts = ["two 二", "three", "one"];
    assert_eq!(embed_cached(folder.path(), "a", &texts), (toy().embed_all(&texts).unwrap(), 1));
}

#[test]
fn models_do_not_share_embeddings() {
    let folder = tempfile::tempdir().unwrap();
    embed_cached(folder.path(), "a", &["one"]);
    assert_eq!(embed_cached(folder.path(), "b", &["one"]).1, 1);
}

#[test]
fn a_damaged_entry_is_encoded_again_and_repaired() {
    let folder = tempfile::tempdir().unwrap();
    let (right, _) = embed_cached(folder.path(), "a", &["one two"]);
    let path = std::fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
    let whole = std::fs::read(&path).unwrap();
    let mut flipped = whole.clone();
    flipped[100] ^= 1;
    for damaged in [&[][..], &[0; 4], &whole[..whole.len() / 2], &vec![0; whole.len()], &flipped] {
        std::fs::write(&path, damaged).unwrap();
        assert_eq!(embed_cached(folder.path(), "a", &["one two"]), (right.clone(), 1));
        assert_eq!(std::fs::read(&path).unwrap(), whole);
    }
}

#[test]
fn writers_can_share_a_cache() {
    let folder = tempfile::tempdir().unwrap();
    let texts: Vec<String> = (0..50).map(|number| format!("text {number}")).collect();
    let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
    let right = toy().embed_all(&texts).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(embed_cached(folder.path(), "a", &texts).0, right));
        }
    });
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), texts.len());
}

#[test]
fn a_cache_that_cannot_be_written_is_no_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(embed_cached(file.path(), "a", &["one"]).0, [toy().embed("one").unwrap()]);
}
