//! The binary, driven as a user would drive it, with real git, processes and SQLite.

mod a2a;
mod acp;
mod agents;
mod board;
mod checks;
mod containment;
mod history;
mod leaderboard;
mod learning;
mod limits;
mod mcp;
mod outcomes;
mod plan;
mod race;
mod routing;
mod routing_data;
mod run;
mod sandbox;
mod scores;
mod setup;
mod support;
mod team;
mod usher;
mod workspace;
