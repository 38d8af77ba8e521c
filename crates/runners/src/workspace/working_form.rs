//! A round's trees as checkouts hold them: with each filtered file as the user sees it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use callboard_core::task::Base;

use super::drivers::{LFS, explain_failure};
use super::filters::{ATTRIBUTES, Filtered, Filters, written_files};
use super::git::{self, fields};
use super::settings::Settings;
use super::trees::{Entry, Files};
use super::{Edit, Repo, Tree, files};
use crate::Error;

#[derive(Clone, Debug, Default)]
pub(super) struct WorkingForm {
    /// The round's base as git stores it, and with its filtered files in their working form. `None` if no filter
    /// can make a difference.
    base: Option<(String, String)>,
    /// Settings that keep filters from running in the agent's clone, whose commit has the working form already.
    pub conversions_off: Vec<(String, &'static str)>,
}

impl Repo {
    /// Fails if a filter that `base` needs does not work. `present` are the files of `base` that checkouts get.
    pub(super) async fn working_form(
        &self,
        base: &Base,
        present: &Files,
        settings: &Settings,
    ) -> Result<WorkingForm, Error> {
        let named = self.filters_named_in(present).await?;
        if named.is_empty() && !settings.converts_any() && !self.uses_lfs() {
            return Ok(WorkingForm::default());
        }
        let plain = present.iter().filter(|(_, entry)| entry.is_file()).map(|(path, _)| path.as_path());
        let in_submodule = |path: &Path| base.submodules.iter().any(|folder| path.starts_with(folder));
        let filters = self.filters_of(settings, base, &Vec::from_iter(plain)).await?;
        let (theirs, mut own): (Filtered, Filtered) =
            filters.filtered.clone().into_iter().partition(|(path, _)| in_submodule(path));

        // A new file could come under any filter that is named. One that is not set up stops its delivery.
        let mut needed: BTreeSet<String> =
            named.into_iter().filter(|it| settings.filter_names().contains(&**it)).collect();
        needed.extend(own.values().cloned());
        for name in &needed {
            let example = own.iter().find(|(_, its)| *its == name).map(|(path, _)| path.as_path());
            self.check_filter(settings, name, example).await?;
        }
        if settings.is_lfs(LFS) && needed.iter().chain(theirs.values()).any(|name| name == LFS) {
            self.start_using_lfs(settings)?;
        }
        own.retain(|_, name| settings.converts(name));

        // A submodule has filters and keys of its own, and edits in it are left out, so its files are only copied.
        let copied = theirs.iter().filter(|(_, name)| *name != LFS).map(|(path, _)| path.as_path());
        let mut edits = self.users_own_bytes(present, copied).await?;
        edits.extend(self.as_the_user_sees(&filters, present, &own).await.map_err(explain_failure)?);
        if edits.is_empty() && !settings.converts_any() {
            return Ok(WorkingForm::default());
        }
        let working = self.edited(&base.checkout, &edits).await?;
        Ok(WorkingForm {
            base: Some((base.checkout.clone(), working.0)),
            conversions_off: settings.conversions_off(),
        })
    }

    /// The filters that the repository's own lists of attributes name.
    async fn filters_named_in(&self, files: &Files) -> Result<BTreeSet<String>, Error> {
        let lists = files.iter().filter(|(path, _)| path.ends_with(ATTRIBUTES));
        let ids: String = lists.flat_map(|(_, entry)| [&entry.id, "\n"]).collect();
        let mut bytes = if ids.is_empty() {
            Vec::new()
        } else {
            self.own_git().feed(&["cat-file", "--batch="], ids.as_bytes()).await?
        };
        let local = self.user.as_ref().map(|user| user.common_dir.join("info/attributes"));
        bytes.extend(local.and_then(|file| std::fs::read(file).ok()).unwrap_or_default());
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let named = lines.flat_map(str::split_whitespace).filter_map(|word| word.strip_prefix("filter="));
        Ok(named.map(str::to_owned).collect())
    }

    /// The working form of `filtered`. That is the user's own file wherever it still stands for the stored one, since
    /// no smudge filter can bring back what a clean filter has dropped.
    async fn as_the_user_sees(
        &self,
        filters: &Filters<'_>,
        stored: &Files,
        filtered: &Filtered,
    ) -> Result<Vec<Edit>, Error> {
        let paths: Vec<PathBuf> = filtered.keys().cloned().collect();
        let mut edits = self.users_own_bytes(stored, paths.iter().map(PathBuf::as_path)).await?;
        let users = self.users_files(filters.settings, &paths).await?;
        let is_same = |path: &Path| users.get(path).map(|it| &it.id) == stored.get(path).map(|it| &it.id);
        edits.retain(|edit| is_same(edit.path()));

        // Git runs no filter on a file that it knows to be unchanged, so each filter is tried on one.
        for name in BTreeSet::from_iter(filtered.values()) {
            if let Some(edit) = edits.iter().find(|edit| filtered.get(edit.path()) == Some(name)) {
                filters.clean(edit.path(), &self.top.join(edit.path())).await?;
            }
        }
        let done: BTreeSet<&Path> = edits.iter().map(Edit::path).collect();
        let others = paths.iter().filter(|path| !done.contains(path.as_path()));
        let others = others.map(|path| Edit::between(path, None, stored.get(path))).collect();
        Ok([filters.to_working_form(others).await?, edits].concat())
    }

    /// Edits that put the bytes of the user's files at those of `paths` that are plain files.
    async fn users_own_bytes(
        &self,
        stored: &Files,
        paths: impl Iterator<Item = &Path>,
    ) -> Result<Vec<Edit>, Error> {
        let plain: Vec<PathBuf> =
            paths.filter(|path| files::is_plain_file(&self.top, path)).map(Path::to_owned).collect();
        let blobs = self.hash_files(&self.top, &plain, true).await?;
        let edit = |(path, id): (&PathBuf, String)| {
            Edit::between(path, None, stored.get(path).map(|entry| Entry { id, ..entry.clone() }).as_ref())
        };
        Ok(plain.iter().zip(blobs).map(edit).collect())
    }

    /// The tree that a checkout of `commit` holds, if that is not the commit's own.
    pub(super) async fn working_tree(
        &self,
        form: &WorkingForm,
        base: &Base,
        commit: &str,
    ) -> Result<Option<Tree>, Error> {
        let Some((stored, working)) = &form.base else { return Ok(None) };
        let (edits, settings) = (self.edits(stored, commit).await?, self.settings().await?);
        let filters = self.filters_of(&settings, base, &written_files(&edits)).await?;
        let edits = filters.to_working_form(edits).await?;
        let tree = self.edited(working, &edits).await?;
        Ok((!self.edits(commit, &tree.0).await?.is_empty()).then_some(tree))
    }

    /// What the user has at `paths`, in its stored form. A file that a sparse checkout leaves out is as in their index.
    pub(super) async fn users_files(&self, settings: &Settings, paths: &[PathBuf]) -> Result<Files, Error> {
        if paths.is_empty() {
            return Ok(Files::new());
        }
        let temp = self.temp()?;
        let git = self.with_own_lfs_store(settings.requiring_filters(self.lending_git(), "clean"));
        let git = self.with_copy_of_index(git, self.user.as_ref(), temp.path())?;
        let left_out = super::snapshot::include_overlooked_files(&git, &self.top).await?.left_out;
        let on_disk: BTreeSet<&Path> = paths
            .iter()
            .map(PathBuf::as_path)
            .filter(|path| files::is_file_or_link(&self.top, path))
            .collect();
        let listed = git::fields_of(&on_disk);
        git.feed(&["update-index", "--add", "--replace", "-z", "--stdin"], &listed).await?;

        let wanted: BTreeSet<&Path> = paths.iter().map(PathBuf::as_path).collect();
        let listing = git.run(&["ls-files", "-z", "--stage"]).await?;
        let is_had =
            |path: &Path| on_disk.contains(path) || (wanted.contains(path) && left_out.contains(path));
        Ok(fields(&listing)
            .filter_map(|line| Entry::parse(line, 1))
            .filter(|(path, _)| is_had(path))
            .collect())
    }
}
