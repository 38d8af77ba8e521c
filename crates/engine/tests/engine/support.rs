//! An engine on a test's project, and ways to ask things of it.

use std::time::Duration;

use callboard_core::board::Caller;
use callboard_core::task::Lease;
use callboard_engine::board::Board;
pub use callboard_engine::*;
use serde_json::json;

pub use crate::project::{FIX, FIXED, Project, WRONG};

/// A script that never ends by itself.
pub const STALL: &str = "sleep 600";

impl Project {
    /// A new engine, as each command has. It knows only what is stored.
    pub async fn engine(&self) -> Engine {
        // `cargo test` builds the examples beside the tests, and that one can supervise.
        let example = std::env::current_exe().unwrap().with_file_name("../examples/run");
        assert!(example.exists(), "build it with `cargo build --example run`");
        Engine::open(self.options_with(&example)).await.unwrap()
    }

    pub async fn run(&self, request: Request) -> Task {
        self.engine().await.run(request, &Watch::default()).await.unwrap()
    }

    pub async fn retry(&self, task: &Task, limits: LimitOverrides) -> Result<Task, Error> {
        let mut rework = Rework::default();
        rework.limits = limits;
        self.engine().await.retry(task, rework, &Watch::default()).await
    }

    pub async fn patch(&self, task: &Task, attempt: u32) -> String {
        let engine = self.engine().await;
        engine.read(&task.id, attempt, Artifact::Patch).await.unwrap().excerpt(1 << 20).await.unwrap()
    }

    pub async fn wait_for_file(&self, name: &str) {
        eventually(name, async || self.shared(name).exists().then_some(())).await;
    }
}

/// "Fix the bug", with the check that [`FIX`] satisfies and these limits, written as in a config.
pub fn request(given: &str) -> Request {
    let mut request = Request::new("fix the bug");
    request.checks = Some(vec![Check::run(FIXED)]);
    request.limits = limits(given);
    request
}

pub fn limits(toml: &str) -> LimitOverrides {
    toml::from_str(&toml.replace(", ", "\n")).unwrap()
}

/// A line of shell that reports this running total.
pub fn spend(tokens: u64, dollars: f64) -> String {
    format!("echo '{}'", json!({"usage": {"tokens": tokens, "cost_usd": dollars}}))
}

/// A line of shell that says that it has come this far, and waits until all of `others` have.
pub fn meet(name: &str, others: &[&str]) -> String {
    let waits =
        others.iter().map(|other| format!(r#"; until test -e "$SHARED"/{other}; do sleep 0.02; done"#));
    format!(r#"touch "$SHARED"/{name}{}"#, waits.collect::<String>())
}

pub fn outcomes(task: &Task) -> Vec<&str> {
    task.attempts.iter().map(|attempt| attempt.outcome.map_or("running", Outcome::as_str)).collect()
}

pub fn dollars(usage: Usage) -> f64 {
    usage.cost_usd.unwrap_or_default().dollars()
}

pub fn winner(task: &Task) -> Option<&str> {
    task.winner.as_ref().map(AgentId::as_str)
}

/// Posts a subtask for `agent`, as the agent at work on `parent` would.
pub async fn post_subtask(
    engine: &Engine,
    parent: &TaskId,
    agent: &str,
    limits: LimitOverrides,
) -> Result<Task, Error> {
    let events = engine.board().await?.events(Some(parent), 0, u32::MAX, Duration::ZERO).await?;
    let claims = events.iter().filter(|recorded| matches!(recorded.event, Event::Claimed { .. })).count();
    let session = engine
        .service(None)
        .await?
        .session(Caller::Attempt(Lease { task: parent.clone(), epoch: claims as i64 }));
    let posting =
        Posting { task: "help".into(), to: Target::Agent(agent.into()), limits, ..Posting::default() };
    session.post(&posting, None).await
}

pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let looking = async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(60), looking)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting: {what}"))
}
