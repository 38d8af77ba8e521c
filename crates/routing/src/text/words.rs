//! Cutting text into the words that carry its subject.

use rust_stemmers::{Algorithm, Stemmer};

const STOP_WORDS: &str =
    "a an and are as at be by for from i in is it me my of on or that the this to we with you";

pub(crate) fn stems(text: &str) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    text.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty() && !STOP_WORDS.split(' ').any(|stop| stop == *word))
        .map(|word| stemmer.stem(word).into_owned())
        .collect()
}
