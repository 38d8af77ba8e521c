//! Who is worth paying: a track record of verified outcomes, and the policy that chooses from it.
//!
//! `run` and a replay call the same two functions, [`TrackRecord::choose`] and [`TrackRecord::observe`].

mod choose;
mod credit;
mod effort;
mod market;
mod model;
mod price;
mod record;
mod sequence;
#[cfg(test)]
mod tests;
mod trial;

pub use choose::{Candidate, Choice, Expected, Situation};
pub use credit::Credit;
pub use effort::Effort;
pub use record::TrackRecord;
pub use trial::Trial;
