//! Which agent fits a task, why, and how sure that is.

mod options;
mod route;
mod router;
mod text;

pub use options::{Options, Scorer};
pub use route::{Candidate, Request, Route};
pub use router::Router;
