//! The user's own turn: opening a result in a folder, and taking in the edits that are made there.

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use callboard_core::attempt::Artifact;
use callboard_core::{Attempt, Error, Event, Problem, Task, Usage};
use callboard_runners::workspace::Tree;

use super::{Rework, revised};
use crate::connection::attempt_meant;
use crate::lineage::listed;
use crate::opened::{Note, OpenFolder, Opened};
use crate::round::{EarlierWork, Expected, Job, Made, Maker, Services, check_out_for_user};
use crate::task_lock::TaskLock;
use crate::watch::Watch;

/// Gives a folder that holds an attempt's work. One that was opened before is given again, with its edits.
pub(crate) async fn open(
    services: Services<'_>,
    task: &Task,
    number: Option<u32>,
    watch: &Watch,
) -> Result<Opened, Error> {
    let Services { project, connection, .. } = services;
    let mut spec = revised(services, task, Rework::default()).await?;
    let attempt = attempt_meant(task, number)?;
    spec.move_to(spec.base_of(attempt.number).clone(), &task.attempts);
    // The file system's clock may lag a little, and `gc` goes by it.
    let made_at = SystemTime::now() - Duration::from_secs(1);
    let tree = connection.tree_of(&task.id, &spec, attempt.number).await?;
    let folders = OpenFolder::all_of(project, task);
    for folder in folders
        .iter()
        .filter(|folder| number.is_none() && folder.note.follows_result && folder.note.tree != tree)
    {
        if folder.may_have_edits(project, task).await {
            let text = format!(
                "this folder has your edits to attempt {}, and not what came after; `callboard verify {}` joins the two",
                folder.note.attempt, task.id
            );
            watch.tell(&task.id, &Event::Warning { text });
            return Ok(folder.opened());
        }
    }
    if let Some(folder) = folders.iter().find(|folder| folder.note.tree == tree) {
        return Ok(folder.opened());
    }

    let lock = TaskLock::acquire(connection, task.id.clone(), None).await?;
    let making = async {
        let root = OpenFolder::new_root(project, task)?;
        let checkout = Box::pin(check_out_for_user(services, &lock, &spec, &tree, root, watch)).await?;
        if checkout.failed_set_up().is_some() {
            watch.tell(
                &task.id,
                &Event::Warning { text: "set-up failed in the folder, so it may not be ready to run".into() },
            );
        }
        let follows_result = task.chosen_result().is_none_or(|result| result.number == attempt.number);
        let note =
            Note { attempt: attempt.number, tree, follows_result, env: checkout.cell.env.clone(), made_at };
        let folder = OpenFolder { cell: checkout.cell, note };
        folder.save().map(|()| folder.opened())
    };
    let made = making.await;
    lock.release().await.and(made)
}

/// Edits that are about to be taken in.
pub(super) struct HandEdits {
    folder: OpenFolder,
    /// What the folder holds.
    held: Tree,
    /// The work that the edits are made to.
    pub onto: EarlierWork,
    /// That work with the edits.
    edited: Tree,
    /// Each file that the user has edited, with its blob if it is still there.
    pub files: Vec<(String, Option<String>)>,
}

impl HandEdits {
    /// The edits in the newest folder that has any or, with a `number`, in a folder of that attempt.
    pub async fn find(
        services: Services<'_>,
        task: &Task,
        number: Option<u32>,
    ) -> Result<Option<Self>, Error> {
        let Services { project, connection, .. } = services;
        let folders = OpenFolder::all_of(project, task).into_iter();
        for folder in folders.filter(|folder| number.is_none_or(|number| number == folder.note.attempt)) {
            let Some(held) = folder.edits(project, task).await? else { continue };
            let result = task
                .chosen_result()
                .map(|result| result.number)
                .filter(|_| folder.note.follows_result && number.is_none());
            let attempt = result.unwrap_or(folder.note.attempt);
            let onto = EarlierWork {
                attempt,
                tree: connection.tree_of(&task.id, &task.spec, attempt).await?,
                moved: None,
            };
            let merged = project
                .repo
                .with_changes(task.spec.base_of(attempt), &onto.tree, &folder.note.tree, &held)
                .await?;
            let edited = merged.map_err(|paths| {
                let (dir, id, opened) = (folder.cell.dir.display(), &task.id, folder.note.attempt);
                let problem = Problem::new(format!("your edits in {dir} conflict with attempt {} in {}; they stay there", onto.attempt, listed(&paths)));
                Error::Refused(problem.hint(format!(
                    "`callboard verify {id} --attempt {opened}` takes the folder as it is, and `callboard open {id} --attempt {}` opens the newer work",
                    onto.attempt
                )))
            })?;
            let edits = project.repo.edits_between(&onto.tree, &edited).await?;
            let files =
                edits.iter().map(|edit| (edit.path().to_string_lossy().into(), edit.new.clone())).collect();
            return Ok(Some(Self { folder, held, onto, edited, files }));
        }
        Ok(None)
    }

    /// Notes that the edits are part of the result, which is the attempt `number`.
    pub fn mark_taken_in(mut self, number: u32) -> Result<(), Error> {
        let note = &mut self.folder.note;
        (note.attempt, note.tree, note.follows_result) = (number, self.held, true);
        self.folder.save()
    }
}

#[async_trait]
impl Maker for HandEdits {
    async fn make(&self, job: &Job<'_>, attempt: &mut Attempt) -> Result<Made, Error> {
        attempt.usage = Usage::FREE;
        // A check may test the agent's answer, which still stands.
        let answer = job
            .round
            .services
            .connection
            .read(&job.round.task.id, self.onto.attempt, Artifact::Answer)
            .await?;
        answer.copy_to(&job.files.answer()).await?;
        Ok(Made::Finished(self.edited.clone(), Expected::Edits))
    }
}
