//! Which agent fits a task, why, and how sure that is.
//!
//! ```
//! use callboard_core::Agent;
//! use callboard_routing::{Options, Request, Router};
//!
//! let roster = [Agent::new("formatter", "Formats Rust code"), Agent::new("scribe", "Writes release notes")];
//! let route = Router::new(&roster, Options::default()).route(&Request::new("format src/lib.rs"));
//! assert_eq!(route.recommended, Some("formatter".into()));
//! ```
//!
//! Routing never uses the network. To match by meaning as well as by words, get a model's files from a
//! [`Hub`], load them into an [`Encoder`] and put that in the [`Options`].

mod encoder;
mod eval;
mod lookalikes;
mod options;
pub mod recall;
mod route;
mod router;
mod rules;
mod score;
#[cfg(test)]
mod tests;
mod text;

pub use encoder::{Embedding, Encoder, Hub, Model, ModelFiles, Progress, Reranker};
pub use eval::{Case, Evaluation, evaluate};
pub use lookalikes::{Lookalikes, lookalikes};
pub use options::{Options, Scorer};
pub use route::{Candidate, Request, Route};
pub use router::Router;
pub use text::TextIndex;
