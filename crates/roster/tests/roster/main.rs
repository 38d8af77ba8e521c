//! The roster, loaded from real files in scratch folders.

mod config;
mod discovery;
mod editing;
mod formats;
mod limits;
mod properties;
mod slips;

use std::fs;
use std::path::PathBuf;

use callboard_core::agent::Format;
use callboard_core::{Agent, Problem};
use callboard_roster::{Config, Roster, Sources};

/// A folder with `project`, `home` and `xdg` in it.
struct World(tempfile::TempDir);

impl World {
    fn with(files: &[(&str, &str)]) -> Self {
        let world = Self(tempfile::tempdir().unwrap());
        for (path, text) in files {
            world.write(path, text);
        }
        world
    }

    fn configured(text: &str) -> Self {
        Self::with(&[("project/callboard.toml", text)])
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    fn config(&self) -> Result<Config, Problem> {
        Config::load([&*self.path("xdg/callboard.toml"), &*self.path("project/callboard.toml")])
    }

    fn only(&self, paths: &[&str]) -> Result<Roster, Problem> {
        let sources = Sources {
            project: self.path("project"),
            home: Some(self.path("home")),
            config_home: Some(self.path("xdg")),
            only: paths.iter().map(|path| self.path(path)).collect(),
            ..Sources::default()
        };
        Roster::load(&self.config()?, &sources)
    }

    fn roster(&self) -> Roster {
        self.only(&[]).unwrap()
    }

    fn agent(&self, id: &str) -> Agent {
        self.roster().get(id).unwrap().clone()
    }
}

fn ids(roster: &Roster) -> Vec<&str> {
    roster.agents().iter().map(|agent| agent.id.as_str()).collect()
}

fn imported(roster: &Roster) -> Vec<&str> {
    let agents = roster.agents().iter().filter(|agent| agent.origin.format != Format::BuiltIn);
    agents.map(|agent| agent.id.as_str()).collect()
}

fn markdown(name: &str, more: &str) -> String {
    format!("---\nname: {name}\ndescription: Does things\n{more}\n---\nBody\n")
}
