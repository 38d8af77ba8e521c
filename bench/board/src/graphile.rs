//! The rival, which runs in Node.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

use crate::Result;

const PACKAGE: &str = "graphile-worker@0.17.3";

pub struct Graphile {
    script: PathBuf,
    url: String,
}

async fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.stdout(Stdio::piped()).spawn()?.wait_with_output().await?;
    if !output.status.success() {
        return Err(
            format!("{} ended with {}", command.as_std().get_program().display(), output.status).into()
        );
    }
    Ok(output.stdout)
}

impl Graphile {
    pub async fn install(folder: &Path, url: &str) -> Result<Self> {
        if !folder.join("node_modules/graphile-worker").exists() {
            output(
                Command::new("npm").args(["install", "--ignore-scripts", PACKAGE, "--prefix"]).arg(folder),
            )
            .await?;
        }
        let script = folder.join("graphile.cjs");
        std::fs::write(&script, include_str!("../graphile.cjs"))?;
        Ok(Self { script, url: url.to_owned() })
    }

    /// Runs a step of `graphile.cjs`, and gives the seconds that it measured.
    pub async fn step(&self, step: &str, count: usize) -> Result<Vec<f64>> {
        let mut node = Command::new("node");
        node.arg(&self.script).args([step, &count.to_string()]).env("DATABASE_URL", &self.url);
        Ok(serde_json::from_slice(&output(&mut node).await?)?)
    }
}
