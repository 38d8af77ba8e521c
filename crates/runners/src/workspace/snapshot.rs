//! Recording what the user sees as commits, without touching their index or refs.

use std::fs;
use std::path::{Path, PathBuf};

use callboard_core::TaskId;
use callboard_core::task::Base;

use super::git::{Git, fields, listed_path};
use super::{Repo, Tree, UserRepo, files};
use crate::Error;
use crate::error::IoContext;

/// Never anyone's work, even in a project that does not ignore them.
const BY_PRODUCTS: &str = "\
.callboard/\nnode_modules/\n__pycache__/\n*.pyc\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n.venv/\n\
*.egg-info/\n.pdm-python\n.DS_Store\n";

/// A working tree as git would commit it, and again with the files of its submodules filled in.
pub(super) struct View {
    pub tree: Tree,
    flat: Tree,
    submodules: Vec<String>,
}

impl Repo {
    /// Records the project as the base of `task`. Agents will work in `dir`; the `warm` folders are left out.
    pub async fn snapshot(&self, task: &TaskId, dir: &str, warm: &[String]) -> Result<Base, Error> {
        let (head, commit, view) = self.commit_view(warm).await?;
        self.keep_base(task, dir, head, commit, view).await
    }

    /// The user's `HEAD`, a commit of what they see, and that view.
    pub(super) async fn commit_view(&self, warm: &[String]) -> Result<(Option<String>, String, View), Error> {
        self.prepare().await?;
        let (view, head) = tokio::join!(self.view(warm), self.head_and_tree());
        let view = view?;
        let commit = match &head {
            Some((head, tree)) if *tree == view.tree => head.clone(),
            _ => {
                let parent = head.as_ref().map(|(head, _)| head.as_str());
                self.commit(&view.tree, parent, "Snapshot of uncommitted work\n").await?
            }
        };
        Ok((head.map(|(head, _)| head), commit, view))
    }

    pub(super) async fn keep_base(
        &self,
        task: &TaskId,
        dir: &str,
        head: Option<String>,
        commit: String,
        view: View,
    ) -> Result<Base, Error> {
        let checkout = if view.flat == view.tree {
            commit.clone()
        } else {
            self.commit(&view.flat, Some(&commit), "Files of submodules\n").await?
        };
        let base =
            Base { head, commit, checkout, submodules: view.submodules, dir: dir.to_owned(), trusted: None };
        self.keep(task, &base).await?;
        Ok(base)
    }

    /// The commit that the user has checked out, if there is one.
    pub async fn head(&self) -> Option<String> {
        Some(self.head_and_tree().await?.0)
    }

    async fn head_and_tree(&self) -> Option<(String, Tree)> {
        self.user.as_ref()?;
        let ids = self.project_git().line(&["rev-parse", "HEAD", "HEAD^{tree}", "--"]).await.ok()?;
        let mut ids = ids.lines().map(str::to_owned);
        Some((ids.next()?, Tree(ids.next()?)))
    }

    pub(super) async fn view(&self, warm: &[String]) -> Result<View, Error> {
        let temp = self.temp()?;
        let ignore = temp.path().join("ignore");
        fs::write(&ignore, self.ignore_rules(warm).await).cannot("write", &ignore)?;
        let index = self.user.as_ref().map(|user| user.index.as_path());
        self.view_of(self.project_git(), &self.top, index, &ignore).await
    }

    /// What is ignored besides what `.gitignore` files say: the user's own rules, by-products, and `more`.
    pub(super) async fn ignore_rules(&self, more: &[String]) -> Vec<u8> {
        let configured =
            Git::new(&self.env, &self.top).line(&["config", "--path", "core.excludesFile"]).await;
        let usual = || Some(self.env.folder("XDG_CONFIG_HOME", ".config")?.join("git/ignore"));
        let global = configured.ok().map(PathBuf::from).or_else(usual);
        let local = self.user.as_ref().map(|user| user.common_dir.join("info/exclude"));

        let mut rules = vec![BY_PRODUCTS.as_bytes().to_vec()];
        rules.extend(global.into_iter().chain(local).filter_map(|file| fs::read(file).ok()));
        rules.extend(more.iter().map(|path| format!("/{path}").into_bytes()));
        rules.join(&b'\n')
    }

    async fn view_of(
        &self,
        git: Git,
        top: &Path,
        index: Option<&Path>,
        ignore: &Path,
    ) -> Result<View, Error> {
        let temp = self.temp()?;
        let own_index = temp.path().join("index");
        if let Some(index) = index {
            files::copy_index(index, &own_index)?;
        }
        let git = git.index(&own_index).env("GIT_OBJECT_DIRECTORY", self.own.join("objects"));
        let git = git.set("core.excludesFile", ignore);

        // A repository that merely lies inside the project is shown like a submodule, but gets no link.
        let (nested, staged) =
            tokio::try_join!(nested_repositories(&git), git.run(&["ls-files", "-z", "-v", "--stage"]))?;
        // Git was told not to look at these, and the user sees their contents all the same.
        let unwatched = fields(&staged)
            .filter(|entry| entry.first().is_some_and(|&tag| tag == b'S' || tag.is_ascii_lowercase()));
        let present =
            unwatched.filter_map(listed_path).filter(|path| top.join(super::git::path(path)).exists());
        let present = present.flat_map(|path| [path, b"\0"]).collect::<Vec<_>>().concat();
        for flag in
            ["--no-assume-unchanged", "--no-skip-worktree"].into_iter().filter(|_| !present.is_empty())
        {
            git.feed(&["update-index", flag, "-z", "--stdin"], &present).await?;
        }
        let skipped = nested.iter().flat_map(|path| [b":(exclude,literal)", path.as_slice(), b"\0"]);
        let pathspecs = [b".\0".as_slice()].into_iter().chain(skipped).collect::<Vec<_>>().concat();
        git.feed(&["add", "--all", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"], &pathspecs)
            .await?;
        let tree = Tree(git.line(&["write-tree"]).await?);

        let links =
            fields(&staged).filter(|entry| entry.get(2..9) == Some(b"160000 ")).filter_map(listed_path);
        let mut submodules = Vec::new();
        for path in links
            .chain(nested.iter().map(Vec::as_slice))
            .map(|path| String::from_utf8_lossy(path).into_owned())
        {
            let folder = top.join(&path);
            let files = match self.borrow_submodule(&folder).await? {
                Some(repo) => Some(
                    Box::pin(self.view_of(Git::new(&self.env, &folder), &folder, Some(&repo.index), ignore))
                        .await?
                        .flat,
                ),
                None => None,
            };
            submodules.push((path, files));
        }
        self.flatten(tree, submodules).await
    }

    /// Makes the objects of the repository at `folder` readable, if there is one.
    pub(super) async fn borrow_submodule(&self, folder: &Path) -> Result<Option<UserRepo>, Error> {
        let repo =
            if folder.join(".git").exists() { UserRepo::around(&self.env, folder).await? } else { None };
        repo.iter().try_for_each(|repo| self.borrow_from(&repo.objects))?;
        Ok(repo)
    }

    /// Puts each submodule's files, where they are known, in the place of its link.
    pub(super) async fn flatten(
        &self,
        tree: Tree,
        submodules: Vec<(String, Option<Tree>)>,
    ) -> Result<View, Error> {
        let mut flat = tree.clone();
        if !submodules.is_empty() {
            let temp = self.temp()?;
            let git = self.own_git().work_tree(temp.path()).index(&temp.path().join("index"));
            git.run(&["read-tree", &tree.0]).await?;
            for (path, files) in &submodules {
                git.run(&["update-index", "--force-remove", "--", path]).await?;
                if let Some(files) = files {
                    git.run(&["read-tree", &format!("--prefix={path}/"), &files.0]).await?;
                }
            }
            flat = Tree(git.line(&["write-tree"]).await?);
        }
        Ok(View { tree, flat, submodules: submodules.into_iter().map(|(path, _)| path).collect() })
    }
}

/// Untracked folders that are repositories themselves.
pub(super) async fn nested_repositories(git: &Git) -> Result<Vec<Vec<u8>>, Error> {
    let untracked = git.run(&["ls-files", "-z", "--others", "--exclude-standard"]).await?;
    Ok(fields(&untracked).filter_map(|path| path.strip_suffix(b"/")).map(<[u8]>::to_vec).collect())
}
