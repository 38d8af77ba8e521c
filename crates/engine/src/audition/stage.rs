//! The project as an audition's rounds see it: sealed, with a board, a repository and caches of its own.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use callboard_core::{Error, Network, RunnerKind};
use callboard_runners::adapters;
use callboard_runners::sandbox::Seal;
use callboard_runners::workspace::files;

use crate::agents::Contender;
use crate::choose::Chooser;
use crate::connection::Connection;
use crate::launcher::Launcher;
use crate::project::Project;
use crate::recovery;
use crate::round::Services;

const FOLDER: &str = "audition";

/// Each use has its own caches, since the search builds the very commits that agents must not see.
#[derive(Clone, Copy)]
pub(super) enum Use {
    Searching,
    Trying,
}

impl Use {
    fn work_folder(self, project: &Project) -> PathBuf {
        project.work.with_extension(match self {
            Self::Searching => "search",
            Self::Trying => FOLDER,
        })
    }
}

pub(super) struct Stage<'a> {
    outer: Services<'a>,
    pub project: Arc<Project>,
    pub connection: Connection,
    /// It has no front, so agents cannot reach any board.
    launcher: Launcher,
}

impl<'a> Stage<'a> {
    /// `files` are those that the commit changes.
    pub async fn open(outer: Services<'a>, used_for: Use, files: Vec<PathBuf>) -> Result<Self, Error> {
        let real = outer.project;
        let state = real.state.inner(FOLDER);
        state.create()?;
        let repo = real.repo.sealed(state.folder.join("git"));
        let elsewhere = [real.work.clone(), Use::Searching.work_folder(real)]
            .into_iter()
            .filter(|it| *it != used_for.work_folder(real));
        let folders = [real.repo.worktrees(), repo.other_copies().await?, elsewhere.collect()].concat();
        let seal =
            Seal { folders: folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect(), files };
        let mut project =
            Project { state, repo, work: used_for.work_folder(real), seal: Some(seal), ..real.clone() };
        let config = &mut project.config;
        if config.sandbox.network != Network::Off {
            config.sandbox.network = Network::Allowlist;
        }
        config.review.always = false;

        let project = Arc::new(project);
        let connection = Connection::new(project.clone(), None, outer.connection.clock.clone());
        Ok(Self { outer, launcher: outer.launcher.for_project(project.clone()), project, connection })
    }

    pub fn services(&self) -> Services<'_> {
        let (project, connection) = (&*self.project, &self.connection);
        let chooser = Chooser { project, connection, ..self.outer.chooser };
        Services { project, connection, launcher: &self.launcher, chooser, ..self.outer }
    }

    pub async fn close(self) -> Result<(), Error> {
        self.connection.close().await;
        Ok(self.project.repo.forget_histories_unused_since(std::time::SystemTime::now()).await?)
    }

    /// Ends the rounds of an audition that was killed, and saves their work.
    pub async fn recover(&self) -> Result<(), Error> {
        recovery::recover(&self.connection).await.map(drop)
    }

    /// Empties the caches unless all that was built in them is in the history of `base`.
    pub async fn keep_only_caches_from_before(&self, base: &str) -> Result<(), Error> {
        let (project, note) = (&self.project, self.project.work.join("last-base"));
        let is_from_before = match fs::read_to_string(&note) {
            Ok(last) => project.repo.is_in_history_of(base, &last).await?,
            Err(_) => false,
        };
        if !is_from_before {
            files::remove_tree(project.work.join("warm")).await?;
        }
        files::create_private(&project.work)?;
        Ok(files::replace(&note, base.as_bytes())?)
    }

    /// Removes the caches and, unless it has work that is paid for and not yet judged, the board.
    pub async fn clear_away(outer: Services<'_>) -> Result<(), Error> {
        let project = outer.project;
        files::remove_tree(Use::Searching.work_folder(project)).await?;
        if outer.connection.store().await?.tryouts().await?.iter().all(|tryout| tryout.task.is_none()) {
            files::remove_tree(Use::Trying.work_folder(project)).await?;
            files::remove_tree(project.state.inner(FOLDER).folder).await?;
        }
        Ok(())
    }

    /// The ways in which these entrants could still get at the answers.
    pub async fn caveats(&self, contenders: &[Contender]) -> Result<Vec<String>, Error> {
        let (project, mut caveats) = (&self.project, Vec::new());
        let Some(sandbox) = &self.launcher.spawner().await?.sandbox else {
            return Ok(vec![
                "there is no sandbox, so an agent can read the answers in your checkout, or fetch them"
                    .into(),
            ]);
        };
        if sandbox.network != Network::Off && !sandbox.holds_allowlist() {
            caveats.push(
                "this sandbox cannot hold agents to the allowlist, so one could fetch the answers".into(),
            );
        }
        let sealed = Vec::from_iter(project.seal.iter().flat_map(|seal| &seal.folders));
        for path in sandbox.read.iter().chain(&sandbox.write).filter_map(|path| path.canonicalize().ok()) {
            if sealed.iter().any(|folder| path.starts_with(folder) || path == **folder) {
                caveats.push(format!(
                    "the config lets agents read {}, which may hold the answers",
                    path.display()
                ));
            }
        }
        let copies = project.repo.files_to_copy(&project.copy_globs(&project.subfolder())).await?;
        caveats.extend(
            copies.first().map(|file| format!("`[workspace] copy` gives agents today's {}", file.display())),
        );
        for remote in project.repo.remotes().await? {
            let address = callboard_forge::Address::of_remote(&remote.url);
            let allowed = address.filter(|address| sandbox.reach.hosts.contains(address.host()));
            caveats.extend(
                allowed.map(|address| format!("the allowlist has {}, where the answers are", address.host())),
            );
        }
        for Contender { entrant, .. } in contenders {
            let runner = self.outer.agents.runner(&entrant.runner)?;
            let no_web = callboard_core::Permissions { web: false, ..Default::default() };
            let has_own_web = runner.kind != RunnerKind::Command
                && !adapters::unenforced(&runner, &no_web, true).is_empty();
            if has_own_web || runner.remote_url().is_some() {
                caveats.push(format!("{} cannot be kept from searching the web", entrant.runner));
            }
        }
        caveats.dedup();
        Ok(caveats)
    }
}
