//! Moving a task's work to a newer state of the project, before a reply's round.

use callboard_core::conversation::{NewReply, Rebase};
use callboard_core::{Error, Event, Problem, Task, TaskId, TaskSpec};
use callboard_runners::workspace::Moved;

use crate::connection::Connection;
use crate::lineage::listed;
use crate::project::Project;
use crate::round::EarlierWork;

/// Whether `reply` goes on from work that could not be committed. On its old base the agent could not see why.
pub(crate) async fn is_due(connection: &Connection, task: &Task, reply: &NewReply) -> Result<bool, Error> {
    let Some(store) = connection.existing_store().await?.filter(|_| !task.is_posted() && task.is_whole())
    else {
        return Ok(false);
    };
    let work = task.work_to_continue(reply.agent.as_deref(), reply.attempt).ok();
    Ok(store
        .refused_landing(&task.id)
        .await?
        .is_some_and(|refused| work.is_some_and(|it| it.number == refused)))
}

pub(crate) async fn check_usable(project: &Project, rebase: &Rebase) -> Result<(), Error> {
    for commit in rebase.onto.iter().chain(&rebase.branch_tip) {
        if project.repo.tree_of_commit(commit).await.is_err() {
            return Err(Problem::new(format!("this clone has no commit {commit}"))
                .hint("fetch it first")
                .into());
        }
    }
    Ok(())
}

/// Gives `spec` the base that `rebase` asks for. The task has to be locked.
pub(crate) async fn move_base(
    project: &Project,
    task: &Task,
    spec: &mut TaskSpec,
    rebase: &Rebase,
) -> Result<(), Error> {
    let (repo, dir) = (&project.repo, &spec.base.dir);
    let base = match &rebase.onto {
        Some(commit) => repo.base_of_commit(dir, commit).await?,
        None => repo.snapshot(&task.id, dir, &project.warm(dir)).await?,
    };
    // Each snapshot is a new commit, even of the same files.
    if base.head != spec.base.head || repo.tree_at(&base).await? != repo.tree_at(&spec.base).await? {
        repo.keep(&task.id, &base).await?;
        spec.move_to(base, &task.attempts);
    }
    Ok(())
}

/// The work of `attempt` on the base of `spec`, with what people have added to its pull request.
pub(crate) async fn starting_work(
    connection: &Connection,
    task: &TaskId,
    spec: &mut TaskSpec,
    attempt: u32,
    rebase: Option<&Rebase>,
) -> Result<EarlierWork, Error> {
    let own = EarlierWork::of(connection, task, spec, attempt).await?;
    let repo = &connection.project.repo;
    if let Some(conflicts) = own.moved.as_ref().filter(|_| !spec.edited_by_people.is_empty()) {
        // A file that is merged with the project's newer version is still as people have left it.
        for edit in repo.edits_between(&connection.tree_of(task, spec, attempt).await?, &own.tree).await? {
            let path = edit.path().to_string_lossy().into_owned();
            if spec.edited_by_people.get(&path) == Some(&edit.old) && !conflicts.contains(&path) {
                spec.edited_by_people.insert(path, edit.new);
            }
        }
    }
    let Some(tip) = rebase.and_then(|rebase| rebase.branch_tip.as_ref()) else { return Ok(own) };
    let Moved { tree, conflicts } = repo.move_branch(tip, &spec.base).await?;
    // As with edits by hand, people's edits need no review, and are not left out of the work.
    for edit in repo.edits_between(&own.tree, &tree).await? {
        let path = edit.path().to_string_lossy().into_owned();
        if !conflicts.contains(&path) {
            spec.edited_by_people.insert(path, edit.new);
        }
    }
    let is_moved = own.moved.is_some() || tree != own.tree;
    Ok(EarlierWork { attempt, tree, moved: is_moved.then_some(conflicts) })
}

pub(crate) fn notice(conflicts: &[String]) -> Event {
    let but = if conflicts.is_empty() {
        String::new()
    } else {
        format!(", with conflicts in {} for the agent to resolve", listed(conflicts))
    };
    Event::Notice { text: format!("the work is moved to the newer state of the project{but}") }
}
