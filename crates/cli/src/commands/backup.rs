use std::path::PathBuf;

use callboard_core::text::count;
use callboard_engine::{Contents, Engine};
use clap::Args;

use super::Ended;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Backup {
    /// The file to write
    file: PathBuf,
    /// Back up the board at this postgres:// or sqlite: URL [default: this project's]
    #[arg(long, value_name = "URL", env = "CALLBOARD_DATABASE", hide_env_values = true)]
    database: Option<String>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

impl Backup {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let backed_up = engine.back_up(&self.file, self.database.as_deref(), self.force).await?;
        terminal.finish(&backed_up, || {
            let size = indicatif::HumanBytes(backed_up.bytes);
            format!("Backed up {} to {} ({size}).", summary(backed_up.contents), self.file.display())
        })
    }
}

pub fn summary(Contents { tasks, notes, members, .. }: Contents) -> String {
    let [tasks, notes, members] = [(tasks, "task"), (notes, "note"), (members, "member")]
        .map(|(number, noun)| count(number as usize, noun));
    format!("{tasks}, {notes} and {members}")
}
