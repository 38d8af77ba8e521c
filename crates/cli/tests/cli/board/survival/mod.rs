//! Whatever befalls a process, a disk, a database or a network, Callboard recovers or names the cause.

mod audit;
mod database;
mod disk;
mod kills;
mod leftovers;
mod moment;
mod outages;

use std::fs::File;
use std::process::Stdio;
use std::sync::Arc;

use callboard_engine::Engine;
use jiff::{SignedDuration, Timestamp};

use super::Running;
use crate::support::*;

impl Project {
    /// A worker whose stderr [`Project::worker_said`] gives.
    fn logging_worker(&self) -> Running {
        let log = File::create(self.outside("worker.log")).unwrap();
        Running(self.command(&["work"]).stdout(Stdio::null()).stderr(log).spawn().unwrap())
    }

    fn worker_said(&self, text: &str) -> bool {
        self.read(self.outside("worker.log")).contains(text)
    }

    /// An engine in this process, with the project's environment and a clock that is off by `skew`.
    async fn engine(&self, skew: SignedDuration) -> Engine {
        let mut options = self.options();
        options.clock = Arc::new(move || Timestamp::now() + skew);
        Engine::open(options).await.unwrap()
    }

    /// Every task, after the recovery that any command begins with.
    #[track_caller]
    pub fn all_tasks(&self) -> Vec<serde_json::Value> {
        let ran = self.call(&["tasks", "--limit", "999", "--json"]).exits(0);
        assert!(!ran.stderr.contains("cannot be recovered"), "{}", ran.stderr);
        serde_json::from_value(ran.json()).unwrap()
    }
}
