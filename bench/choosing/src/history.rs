//! A long history, written through the store as the engine would write it.

use std::fs;
use std::path::Path;

use callboard_core::task::Ending;
use callboard_core::{Attempt, Entrant, Event, Outcome, Span, TaskId, TaskSpec, Usage, Usd};
use callboard_store::{Claimant, Store};
use jiff::Timestamp;
use rand::{Rng, RngExt};

use crate::{RUNNERS, Result};

/// Who the user is where `USER` is not set.
pub const OWNER: &str = "admin";

pub fn entrant(agent: u32, runner: u32) -> Entrant {
    Entrant { agent: format!("agent-{agent}").into(), runner: format!("runner-{runner}").into() }
}

/// Each task goes from the cheapest runner to the dearest, until one passes.
pub async fn write(database: &Path, agents: u32, mut attempts: u32, rng: &mut impl Rng) -> Result<()> {
    // In memory where that is possible, since every transaction waits for the disk.
    let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
    let file = scratch.path().join("history.db");
    let store = Store::open(&file).await?;
    let claimant = Claimant { owner: OWNER.into(), worker: "bench".into(), lease: Span::seconds(30) };
    while attempts > 0 {
        let (id, agent, now) = (TaskId::random(rng), rng.random_range(..agents), Timestamp::now());
        // Longer than an example is kept, so that every example has the greatest size.
        let text = format!("Fix bug {id}. {}", "It shows when the list is empty. ".repeat(16));
        let lease = store.start(&id, &TaskSpec { text, ..TaskSpec::default() }, &claimant, now).await?;
        let mut ending = Ending::Failed { reason: "no attempt passed".into() };
        for runner in 0..RUNNERS.min(attempts) {
            let passed = rng.random_bool(0.3 + 0.2 * f64::from(runner));
            let attempt = Attempt {
                outcome: Some(if passed { Outcome::Passed } else { Outcome::CheckFailed }),
                usage: Usage {
                    tokens: Some(20_000),
                    cost_usd: Some(Usd::from_micros(50_000 << (2 * runner))),
                    list_cost_usd: None,
                },
                seconds: 60.0,
                ..Attempt::begin(runner + 1, 1, entrant(agent, runner), String::new(), now)
            };
            store.record(&lease, &Event::AttemptEnded { attempt: attempt.into() }, now).await?;
            attempts -= 1;
            if passed {
                ending = Ending::Done { attempt: runner + 1, branch: None };
                break;
            }
        }
        store.record(&lease, &Event::Ended { ending }, now).await?;
    }
    store.close().await;
    fs::copy(file, database)?;
    Ok(())
}
