//! Matching texts by their words. Nothing here knows about agents.

mod index;
mod terms;
pub(crate) mod words;

pub use index::TextIndex;
pub(crate) use terms::Terms;
