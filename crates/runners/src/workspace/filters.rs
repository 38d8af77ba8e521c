//! Git's filters, such as git-crypt's and nbstripout's, which give a file one form in git and another on the disk.
//!
//! Trees and patches hold the *stored* form, and checkouts hold the *working* form. A filter runs only in the user's own
//! folder, with their settings, and is chosen only by attributes that are theirs. So an agent needs no key, and cannot
//! have a program run by writing `.gitattributes`. Git LFS alone also runs in checkouts: see [`super::lfs`].

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use callboard_core::Problem;
use callboard_core::task::Base;

use super::git::{self, Git, fields};
use super::settings::Settings;
use super::{Edit, Repo};
use crate::Error;

pub(super) const LFS: &str = "lfs";

/// The name of the filter of each path that has one.
pub(super) type Filtered = BTreeMap<PathBuf, String>;

/// The filters that the user has set up, with the attributes that choose among them.
pub(super) struct Filters<'a> {
    repo: &'a Repo,
    pub settings: Settings,
    /// The commit whose attributes count. `None`: those in the user's folder as it is now.
    source: Option<&'a str>,
}

impl Repo {
    /// The filters as they apply in the user's folder now.
    pub(super) async fn filters_now(&self) -> Result<Filters<'_>, Error> {
        Ok(Filters { repo: self, settings: self.settings().await?, source: None })
    }

    /// The filters as they applied when a task started, even if the user has changed branches since.
    pub(super) async fn filters_of<'a>(&'a self, base: &'a Base) -> Result<Filters<'a>, Error> {
        let source = base.trusted.as_deref().unwrap_or(&base.checkout);
        Ok(Filters { source: Some(source), ..self.filters_now().await? })
    }

    /// Which of `paths` have a filter by the attributes in `tree`, and the user's own beyond it. No filter is run.
    pub(super) async fn filtered_in(&self, tree: &str, paths: &[&Path]) -> Result<Filtered, Error> {
        if paths.is_empty() || self.user.is_none() {
            return Ok(Filtered::new());
        }
        let temp = self.temp()?;
        let index = temp.path().join("index");
        self.own_git().index(&index).run(&["read-tree", tree]).await?;
        attribute(&self.lending_git().index(&index), &["--cached", "filter"], paths).await
    }
}

impl Filters<'_> {
    /// The filters that have a command.
    pub fn names(&self) -> BTreeSet<&str> {
        let keys = ["clean", "smudge", "process"].into_iter();
        keys.flat_map(|key| self.settings.subsections("filter", key)).collect()
    }

    fn commands(&self, name: &str) -> Vec<&str> {
        let command = |key: &str| self.settings.get(&format!("filter.{name}.{key}"));
        // Git uses the other two only if there is no long-running process.
        let single = || ["clean", "smudge"].into_iter().filter_map(command).collect();
        command("process").map_or_else(single, |process| vec![process])
    }

    pub fn is_lfs(&self, name: &str) -> bool {
        name == LFS && self.commands(name).iter().any(|command| command.contains(LFS))
    }

    /// Whether Callboard has to run the filter of this name for checkouts.
    pub fn converts(&self, name: &str) -> bool {
        !self.commands(name).is_empty() && !self.is_lfs(name)
    }

    pub async fn is_converted(&self, path: &Path) -> Result<bool, Error> {
        Ok(self.converts_any() && self.filtered(&[path]).await?.values().any(|name| self.converts(name)))
    }

    pub fn converts_any(&self) -> bool {
        self.names().iter().any(|name| self.converts(name))
    }

    /// Which of `paths` have a filter.
    pub async fn filtered(&self, paths: &[&Path]) -> Result<Filtered, Error> {
        match self.source {
            Some(source) => self.repo.filtered_in(source, paths).await,
            None => self.attribute("filter", paths).await,
        }
    }

    /// The value of an attribute for each of `paths` that has one.
    pub async fn attribute(&self, name: &str, paths: &[&Path]) -> Result<BTreeMap<PathBuf, String>, Error> {
        attribute(&self.git(None), &[name], paths).await
    }

    /// Git, for which a filter that fails is an error. Unless told so, it goes on with the unfiltered file.
    fn git(&self, direction: Option<&str>) -> Git {
        let has = |name: &str, key: &str| self.settings.get(&format!("filter.{name}.{key}")).is_some();
        let names = self.names().into_iter();
        let runs = names.filter(|name| direction.is_some_and(|key| has(name, key) || has(name, "process")));
        let git = runs
            .fold(self.repo.lending_git(), |git, name| git.set(&format!("filter.{name}.required"), "true"));
        self.source.into_iter().fold(git, |git, source| git.env("GIT_ATTR_SOURCE", source))
    }

    /// Git for turning files into their stored form.
    pub fn cleaning_git(&self) -> Git {
        self.repo.with_own_lfs_store(self.git(Some("clean")))
    }

    /// Writes the working form of `blob`, as it would be at `path`, to `file`.
    pub async fn smudge(&self, path: &Path, blob: &str, file: &Path) -> Result<(), Error> {
        let git = self.git(Some("smudge")).then(path_option(path)).then(blob);
        git.write_to(&["cat-file", "--filters"], &[], file).await
    }

    /// Stores `file` as git would if it were at `path`, and gives the blob.
    pub async fn clean(&self, path: &Path, file: &Path) -> Result<String, Error> {
        let git = self.cleaning_git().then(path_option(path));
        git.read_from(&["hash-object", "-w", "--stdin"], file).await.map(git::text)
    }

    /// `edits` with the working form of each filtered file in place of the stored one.
    pub async fn to_working_form(&self, mut edits: Vec<Edit>) -> Result<Vec<Edit>, Error> {
        for (number, blob) in self.blobs_to_convert(&edits).await? {
            let temp = self.repo.temp()?;
            let file = temp.path().join("file");
            self.smudge(edits[number].path(), &blob, &file).await?;
            edits[number].new = Some(self.repo.store_bytes(&file).await?);
        }
        Ok(edits)
    }

    /// `edits` with the stored form of each filtered file in place of the working one.
    pub async fn to_stored_form(&self, mut edits: Vec<Edit>) -> Result<Vec<Edit>, Error> {
        for (number, blob) in self.blobs_to_convert(&edits).await? {
            let temp = self.repo.temp()?;
            let file = temp.path().join("file");
            self.repo.write_blob(&blob, &file).await?;
            edits[number].new = Some(self.clean(edits[number].path(), &file).await?);
        }
        Ok(edits)
    }

    /// The place in `edits` of each that leaves a filtered file, with that file's blob.
    async fn blobs_to_convert(&self, edits: &[Edit]) -> Result<Vec<(usize, String)>, Error> {
        if !self.converts_any() {
            return Ok(Vec::new());
        }
        let mut filtered = self.filtered(&written_files(edits)).await?;
        filtered.retain(|_, name| self.converts(name));
        self.check_attributes_hold(&filtered).await?;
        let converted = edits.iter().enumerate().filter(|(_, edit)| filtered.contains_key(edit.path()));
        Ok(converted.filter_map(|(number, edit)| Some((number, edit.new.clone()?))).collect())
    }

    /// Git before 2.40 goes by the attributes in the user's folder, whatever `GIT_ATTR_SOURCE` says.
    async fn check_attributes_hold(&self, filtered: &Filtered) -> Result<(), Error> {
        let now = self.attribute("filter", &Vec::from_iter(filtered.keys().map(PathBuf::as_path))).await?;
        let Some((path, name)) = filtered.iter().find(|(path, name)| now.get(*path) != Some(name)) else {
            return Ok(());
        };
        let message =
            format!("{} had the filter `{name}` when the task started, and has not now", path.display());
        Err(Problem::new(message).hint("go back to the branch that the task started from").into())
    }

    /// Fails unless the filter is set up and its programs are there. `file` is one that has it.
    pub async fn check_installed(&self, name: &str, file: Option<&Path>) -> Result<(), Error> {
        let user = file.map_or_else(|| "this repository".into(), |file| file.display().to_string());
        let commands = self.commands(name);
        if commands.is_empty() {
            let cure = match name {
                LFS => "install Git LFS and run `git lfs install`".to_owned(),
                _ if name.starts_with("git-crypt") => "run `git-crypt unlock`".to_owned(),
                _ => format!(
                    "unlock the repository or install the filter, so that git has `filter.{name}.clean`"
                ),
            };
            let problem = Problem::new(format!(
                "{user} needs the git filter `{name}`, which is not set up: the repository is locked, or the filter is not installed"
            ));
            let waiver =
                format!("to commit such files as they are, run `git config filter.{name}.clean cat`");
            return Err(problem.hint(format!("{cure}; {waiver}")).into());
        }
        // The first word of a command is a program's name only if the shell has nothing to expand in it.
        let is_plain = |word: &String| !word.contains(['$', '`', '=', '(', '{', '~']);
        for program in
            commands.iter().filter_map(|command| shlex::Shlex::new(command).next()).filter(is_plain)
        {
            if !self.repo.is_command(&program).await {
                let problem = Problem::new(format!(
                    "{user} needs the git filter `{name}`, and `{program}` is not installed"
                ));
                return Err(problem
                    .hint(format!("install it, or mend `filter.{name}` in git's config"))
                    .into());
            }
        }
        Ok(())
    }
}

impl Repo {
    /// Whether the shell, which runs filters, knows `name` as a program or as a word of its own.
    async fn is_command(&self, name: &str) -> bool {
        let mut shell = tokio::process::Command::new("/bin/sh");
        shell
            .args(["-c", r#"command -v "$0""#, name])
            .current_dir(&self.top)
            .env_clear()
            .envs(self.env.iter());
        shell.output().await.is_ok_and(|output| output.status.success())
    }
}

/// Makes git's complaint about a filter a problem that the user can put right.
pub(super) fn explain_failure(error: Error) -> Error {
    match &error {
        Error::Git { stderr, .. } if stderr.contains("filter") && !error.is_disk_full() => {
            let problem =
                Problem::new(format!("one of this repository's git filters does not work\n{stderr}"));
            problem.hint("unlock the repository, or install or mend the filter").into()
        }
        _ => error,
    }
}

/// The paths at which `edits` leave a plain file.
pub(super) fn written_files(edits: &[Edit]) -> Vec<&Path> {
    edits.iter().filter(|edit| edit.new.is_some() && edit.is_file()).map(Edit::path).collect()
}

fn path_option(path: &Path) -> std::ffi::OsString {
    [OsStr::new("--path"), path.as_os_str()].join(OsStr::new("="))
}

async fn attribute(git: &Git, args: &[&str], paths: &[&Path]) -> Result<BTreeMap<PathBuf, String>, Error> {
    if paths.is_empty() {
        return Ok(BTreeMap::new());
    }
    let output = git.feed(&[&["check-attr", "-z", "--stdin"], args].concat(), &git::fields_of(paths)).await?;
    let (mut fields, mut values) = (fields(&output), BTreeMap::new());
    while let (Some(path), Some(_), Some(value)) = (fields.next(), fields.next(), fields.next()) {
        let value = String::from_utf8_lossy(value);
        if !["unspecified", "unset", "set", ""].contains(&&*value) {
            values.insert(git::path(path).to_owned(), value.into_owned());
        }
    }
    Ok(values)
}
