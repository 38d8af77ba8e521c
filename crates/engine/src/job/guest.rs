//! An attempt that the engine's caller makes itself. All else is as for any agent: the workspace, the lease, the
//! limit on time, and the checks.

use std::path::PathBuf;

use callboard_core::{Attempt, Entrant, Outcome};
use callboard_runners::process::Cell;
use callboard_runners::workspace::files;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};

use super::{Halt, Job};
use crate::Error;
use crate::lineup::{Contender, Lineup};

#[derive(Clone)]
pub(crate) struct Guest {
    pub entrant: Entrant,
    pub handovers: mpsc::UnboundedSender<Handover>,
}

impl Guest {
    pub fn lineup(&self) -> Lineup {
        let why = "claimed it".into();
        Lineup(vec![Contender { entrant: self.entrant.clone(), fit: 1.0, why, can_edit: true }])
    }
}

/// A workspace that waits for the caller's work.
#[derive(Debug)]
pub struct Handover {
    pub attempt: u32,
    pub dir: PathBuf,
    pub prompt: String,
    answer: oneshot::Sender<String>,
}

impl Handover {
    /// Has the workspace checked as it now is. It is removed afterwards.
    pub fn hand_in(self, answer: String) {
        // If the attempt has ended meanwhile, its outcome says why.
        let _ = self.answer.send(answer);
    }

    pub fn has_lapsed(&self) -> bool {
        self.answer.is_closed()
    }
}

impl Job<'_> {
    /// What the guest uses is not known, and so is not counted.
    pub(super) async fn hand_over(
        &self,
        guest: &Guest,
        attempt: &mut Attempt,
        prompt: String,
        cell: &Cell,
        halt: &Halt,
    ) -> Result<(), Error> {
        self.step(attempt, format!("{} is at work", guest.entrant.agent)).await?;
        let ((answer, answered), started, limit) =
            (oneshot::channel(), Instant::now(), self.spec.limits.timeout);
        // If nobody is there to get it, `answered` says so.
        let _ =
            guest.handovers.send(Handover { attempt: attempt.number, dir: cell.dir.clone(), prompt, answer });
        let waited = halt.token.run_until_cancelled(timeout(limit.duration(), answered)).await;
        attempt.seconds = started.elapsed().as_secs_f64();
        match waited {
            Some(Ok(Ok(answer))) => {
                files::replace(&self.desk.files(attempt.number).answer(), answer.as_bytes())?
            }
            // A guest that has gone quiet would let every further attempt run out too.
            Some(_) => {
                halt.raise(Outcome::Timeout, format!("nothing was handed in within {limit}"));
                self.halt.raise(Outcome::LeaseLost, "whoever claimed it handed nothing in");
            }
            None => {}
        }
        Ok(())
    }
}
