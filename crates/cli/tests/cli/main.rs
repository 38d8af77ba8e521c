//! The binary, driven as a user would drive it, with real git, processes and SQLite.

mod run;
mod support;
