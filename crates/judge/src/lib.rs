//! Gathers the evidence by which a patch is judged.

pub mod reports;
pub mod sides;
