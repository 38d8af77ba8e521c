//! How the edit to one file is split into its code and its test side.

mod assertions;
mod declared;
mod exits;
mod inside_source;
mod manifests;
mod paths;
mod properties;
mod reach;
mod support;
