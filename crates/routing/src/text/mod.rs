//! Matching by words.

pub(crate) mod words;
