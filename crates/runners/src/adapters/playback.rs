//! Putting recorded output through a runner's readers, with no process and no connection. It is for fuzzing.

use std::path::Path;

use callboard_core::runner::Purpose;
use callboard_core::{Permissions, Runner, RunnerKind, Usd};

use super::report::Report;
use super::{Adapter, Call, Reply, Update, a2a, acp, command, openai, vendors};
use crate::process::{Cell, Spawner};
use crate::{Env, Error};

/// Reads `pieces` as the output of a runner of this kind, and leaves its answer in `dir/answer`.
pub fn play(
    kind: RunnerKind,
    env: &Env,
    dir: &Path,
    pieces: &[&[u8]],
    on_update: &mut (dyn FnMut(Update) + Send),
) -> Result<Reply, Error> {
    let call = Call {
        runner: &Runner::new(kind),
        agent: &"dev".into(),
        purpose: Purpose::Work,
        prompt: "",
        system: None,
        permissions: &Permissions::default(),
        check_commands: &[],
        max_cost: Usd::ZERO,
        answer_file: &dir.join("answer"),
        mcp: None,
        attachments: &[],
        session: None,
    };
    let spawner = Spawner { env: env.clone(), ..Spawner::default() };
    let mut report = Report::new(&call, &spawner, on_update)?;
    match Adapter::of(kind) {
        Adapter::Vendor(vendor) => {
            let cell = Cell::create("task".into(), dir.join("cell"), "")?;
            vendors::play(vendor, &spawner, &cell, &call, pieces, &mut report)?;
        }
        Adapter::Acp => acp::play(dir, pieces, &mut report),
        Adapter::A2a => a2a::play(pieces, &mut report).unwrap_or_else(|failure| report.fail(failure)),
        Adapter::Command => command::play(pieces, &mut report),
        Adapter::Openai => openai::play(pieces, &mut report).unwrap_or_else(|failure| report.fail(failure)),
    }
    report.finish()
}
