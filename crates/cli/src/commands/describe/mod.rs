//! Callboard described to other programs. None of this needs a project.

mod man;

use callboard_engine::Config;
use clap::Subcommand;
use clap_complete::Shell;
use serde_json::json;

use super::Ended;
use crate::terminal::Terminal;

#[derive(Debug, Subcommand)]
pub enum Describe {
    /// Print a script that completes commands and flags in a shell
    Completions {
        /// The shell that is to read it
        shell: Shell,
    },
    /// Print the manual page, with every command
    Man,
    /// Print the JSON Schema of callboard.toml, for editors
    Schema,
}

impl Describe {
    pub fn execute(&self, terminal: &Terminal) -> Ended {
        let text = match self {
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut crate::command(), "callboard", &mut script);
                String::from_utf8_lossy(&script).into_owned()
            }
            Self::Man => man::page(crate::command())?,
            Self::Schema => {
                let schema = Config::schema();
                return terminal.finish(&schema, || format!("{schema:#}"));
            }
        };
        terminal.finish(&json!({ "text": text }), || text.clone())
    }
}
