//! The binary, driven as a user would drive it, with real git, processes and SQLite.

mod board;
mod checks;
mod containment;
mod history;
mod leaderboard;
mod learning;
mod limits;
mod run;
mod sandbox;
mod setup;
mod support;
mod workspace;
