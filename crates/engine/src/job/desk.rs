//! A worker's line to the board: everything that it writes about one task goes through here.

use std::path::{Path, PathBuf};

use callboard_core::attempt::Artifact;
use callboard_core::task::{Base, Ending, Lease};
use callboard_core::{Attempt, Event, Status, Task, TaskSpec};
use callboard_runners::output::Ends;
use callboard_runners::protect::Protection;
use callboard_runners::workspace::{Tree, Work};
use tokio::fs::File;
use tokio::io::AsyncReadExt;

use crate::board::{Board, MAX_PIECE_BYTES};
use crate::tenure::Tenure;
use crate::{Engine, Error, Watch};

const PIECE_BYTES: u64 = MAX_PIECE_BYTES as u64 / 8;

/// How much of an answer is kept on the attempt itself. All of it is stored as an artifact.
const ANSWER_ENDS: usize = 8 << 10;

pub(crate) struct Desk<'a> {
    pub engine: &'a Engine,
    pub board: &'a dyn Board,
    pub lease: Lease,
    /// Holds the task's cells.
    pub folder: PathBuf,
    pub watch: &'a Watch,
}

/// The files of one attempt, under the task's folder.
pub(crate) struct AttemptFiles(pub PathBuf);

impl AttemptFiles {
    /// The root of the agent's cell.
    pub fn cell(&self) -> PathBuf {
        self.0.join("agent")
    }

    pub fn answer(&self) -> PathBuf {
        self.0.join("answer")
    }

    /// Exists from when the agent starts until its work is stored. It says whether the agent may write.
    pub fn unsaved(&self) -> PathBuf {
        self.0.join("unsaved")
    }
}

impl<'a> Desk<'a> {
    pub async fn new(
        engine: &'a Engine,
        tenure: &Tenure,
        lease: Lease,
        watch: &'a Watch,
    ) -> Result<Self, Error> {
        Ok(Self { engine, board: engine.patient_board().await?, lease, folder: tenure.folder.clone(), watch })
    }

    pub async fn task(&self) -> Result<Task, Error> {
        self.board.task(self.lease.task.as_str()).await
    }

    pub fn files(&self, attempt: u32) -> AttemptFiles {
        AttemptFiles(self.folder.join(attempt.to_string()))
    }

    pub async fn record(&self, event: Event) -> Result<(), Error> {
        self.board.record(&self.lease, &event).await?;
        self.watch.tell(&self.lease.task, &event);
        Ok(())
    }

    pub fn protection(&self, spec: &TaskSpec) -> Result<Protection, Error> {
        Ok(Protection::new(spec, &self.engine.project.config.protect.paths)?)
    }

    /// Stores the work in `all` and the answer. Only once this returns may the workspace be removed.
    pub async fn save(
        &self,
        attempt: &mut Attempt,
        spec: &TaskSpec,
        all: &Tree,
        protection: &Protection,
    ) -> Result<Work, Error> {
        let files = self.files(attempt.number);
        let work = self.engine.project.repo.split(&spec.base, all, protection, &files.0).await?;
        self.store(attempt, work).await
    }

    /// Stores work that is put together from work which has been saved before, so nothing is left out of it.
    pub async fn hand_in(&self, attempt: &mut Attempt, base: &Base, tree: &Tree) -> Result<(), Error> {
        let folder = self.files(attempt.number).0;
        std::fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        self.store(attempt, self.engine.project.repo.whole(base, tree, &folder).await?).await.map(drop)
    }

    async fn store(&self, attempt: &mut Attempt, work: Work) -> Result<Work, Error> {
        let files = self.files(attempt.number);
        self.upload(attempt.number, Artifact::Patch, &work.patch, |_| {}).await?;
        if let Some(patch) = &work.left_out_patch {
            self.upload(attempt.number, Artifact::LeftOut, patch, |_| {}).await?;
        }
        let mut answer = Ends::new(ANSWER_ENDS, ANSWER_ENDS);
        if files.answer().exists() {
            self.upload(attempt.number, Artifact::Answer, &files.answer(), |piece| answer.push(piece))
                .await?;
        }
        attempt.answer = answer.into_text().trim().to_owned();
        (attempt.changes, attempt.left_out) = (work.changes.clone(), work.left_out.clone());
        self.record(Event::WorkSaved { attempt: attempt.clone().into() }).await?;
        callboard_runners::workspace::files::remove(&files.unsaved())?;
        Ok(work)
    }

    async fn upload(
        &self,
        attempt: u32,
        kind: Artifact,
        path: &Path,
        mut inspect: impl FnMut(&[u8]),
    ) -> Result<(), Error> {
        let mut file = File::open(path).await.map_err(Error::io("read", path))?;
        let (mut offset, mut piece) = (0, Vec::new());
        while (&mut file).take(PIECE_BYTES).read_to_end(&mut piece).await.map_err(Error::io("read", path))?
            > 0
        {
            self.board.write_artifact(&self.lease, attempt, kind, offset, &piece).await?;
            inspect(&piece);
            offset += piece.len() as u64;
            piece.clear();
        }
        Ok(())
    }

    /// The base with these stored patches of an attempt applied.
    pub async fn stored_tree(&self, task: &Task, attempt: u32, kinds: &[Artifact]) -> Result<Tree, Error> {
        let mut patches = Vec::new();
        for &kind in kinds {
            let file = self.folder.join(format!("{attempt}.{}", kind.as_str()));
            self.engine.read(&task.id, attempt, kind).await?.copy_to(&file).await?;
            patches.push(file);
        }
        let patches: Vec<&Path> = patches.iter().map(PathBuf::as_path).collect();
        Ok(self.engine.project.repo.patched(&task.spec.base.checkout, &patches).await?)
    }

    /// Ends the round: with its best attempt as the result, or as `otherwise` if there is none.
    pub async fn conclude(&self, otherwise: Ending) -> Result<Task, Error> {
        let task = self.task().await?;
        let is_cancelled = otherwise.status() == Status::Cancelled;
        let ending = match task.best_of_round().filter(|best| !(best.is_last_resort() && is_cancelled)) {
            Some(best) => best.ending(self.deliver(&task, best.attempt).await?),
            None => otherwise,
        };
        self.record(Event::Ended { ending }).await?;
        self.task().await
    }

    /// Lets a posted task go for others to take, unless the round has a result.
    pub async fn hand_back(&self, reason: &str, gave_up: Option<&str>) -> Result<Task, Error> {
        if self.task().await?.best_of_round().is_some_and(|best| !best.is_last_resort()) {
            return self.conclude(Ending::Failed { reason: reason.to_owned() }).await;
        }
        self.board.release(&self.lease, reason, gave_up).await?;
        self.watch.tell(&self.lease.task, &Event::Released { reason: reason.to_owned() });
        self.task().await
    }
}
