//! The `.git` that an agent sees: refs, an index and objects of its own, over borrowed history.
//!
//! Callboard only writes it. It reads a checkout with its own repository and index.

use std::fs;
use std::path::PathBuf;

use super::checkout::{Supplies, index_of};
use super::trees::OWN_ADDRESS;
use super::users_refs::UsersRefs;
use super::{Repo, files, git, lfs};
use crate::Error;
use crate::error::IoContext;
use crate::process::Cell;

/// The branch that a clone has checked out.
pub(super) const BRANCH: &str = "refs/heads/work";

impl Repo {
    pub(super) async fn make_clone(
        &self,
        cell: &mut Cell,
        commit: &str,
        supplies: &Supplies,
    ) -> Result<(), Error> {
        let dir = cell.checkout().join(".git");
        files::remove(&dir)?;
        // Callboard's own objects hold other tasks' work, so the clone gets a copy of only those that it needs.
        let mut lenders = match &supplies.history {
            Some(history) => vec![history.objects.clone()],
            None => self.object_folders().split_off(1),
        };
        lenders.insert(0, self.copy_own_objects(cell, commit, supplies).await?);

        let UsersRefs { direct, symbolic, .. } = &supplies.refs;
        let packed: String = direct.iter().map(|(name, id)| format!("{id} {name}\n")).collect();
        let contents: [(&str, Vec<u8>); 6] = [
            ("HEAD", format!("ref: {BRANCH}\n").into()),
            (BRANCH, commit.into()),
            ("config", self.clone_config(supplies).into()),
            ("info/exclude", supplies.ignore.clone()),
            ("packed-refs", packed.into()),
            ("objects/info/alternates", git::lines_of(&lenders)),
        ];
        let symbolic =
            symbolic.iter().map(|(name, target)| (name.as_str(), format!("ref: {target}\n").into()));
        let shallow = fs::read(self.own.join("shallow")).ok().map(|bytes| ("shallow", bytes));
        for (name, bytes) in contents.into_iter().chain(symbolic).chain(shallow) {
            let file = dir.join(name);
            files::create_parent(&file)?;
            fs::write(&file, bytes).cannot("write", file)?;
        }
        files::copy_index(&index_of(cell), &dir.join("index"))?;

        let large_files =
            lenders.iter().filter(|_| self.uses_lfs()).map(|it| it.with_file_name("lfs/objects"));
        let remote = supplies.source.iter().flat_map(|source| source.read.clone());
        let read: Vec<PathBuf> = large_files.chain(remote).chain(lenders.clone()).collect();
        let unseen: Vec<PathBuf> = read.into_iter().filter(|path| !cell.read.contains(path)).collect();
        cell.read.extend(unseen);
        Ok(())
    }

    /// Packs what `commit` needs and the clone cannot borrow, in a folder that the cell's programs can only read.
    async fn copy_own_objects(
        &self,
        cell: &Cell,
        commit: &str,
        supplies: &Supplies,
    ) -> Result<PathBuf, Error> {
        let objects = cell.scratch().join("git/objects");
        files::remove(&cell.scratch().join("git"))?;
        fs::create_dir_all(objects.join("pack")).cannot("create", &objects)?;
        let refs = supplies.refs.direct.iter();
        let others: String = match &supplies.history {
            Some(history) => {
                refs.map(|(_, id)| format!("{id}\n")).chain([format!("^{}\n", history.commit)]).collect()
            }
            None => {
                let branches = refs.filter(|(name, _)| !name.starts_with("refs/tags/"));
                branches.map(|(_, id)| format!("^{id}\n")).collect()
            }
        };
        let mut requests = vec![format!("{commit}\n{others}")];
        // What a partial clone lacked has been fetched into Callboard's repository, even if the user's history has it.
        requests.extend(supplies.is_partial.then(|| format!("{commit}^{{tree}}\n")));
        // A clone that borrows nothing from the user also needs what only their repository has.
        let options = [if supplies.history.is_some() { "--no-local" } else { "--local" }, "--window=0"];
        for request in requests {
            // Git makes a pack among its own objects and then renames it, which fails across file systems.
            let draft = self.temp()?;
            self.write_pack(draft.path(), &request, &options, supplies).await?;
            for file in fs::read_dir(&draft).cannot("read", &draft)?.flatten() {
                files::link_or_copy(&file.path(), &objects.join("pack").join(file.file_name()))?;
            }
        }
        self.lend_large_files(commit, &objects.with_file_name("lfs")).await?;
        Ok(objects)
    }

    fn clone_config(&self, supplies: &Supplies) -> String {
        let mut settings: Vec<(String, &str)> = Vec::new();
        let mut set = |key: &str, value| settings.push((key.to_owned(), value));
        let is_sha1 = self.object_format() == "sha1";
        set("core.repositoryformatversion", if is_sha1 { "0" } else { "1" });
        if !is_sha1 {
            set("extensions.objectformat", self.object_format());
        }
        set("user.name", "Callboard");
        set("user.email", OWN_ADDRESS);
        set("commit.gpgSign", "false");
        set("gc.auto", "0");
        if self.uses_lfs() {
            lfs::OFFLINE_FILTER.into_iter().for_each(|(key, value)| set(key, value));
            // Without a sandbox, the user's own setting would have the agent write to their store.
            set("lfs.storage", "lfs");
        }
        supplies.form.conversions_off.iter().for_each(|(key, value)| set(key, value));
        if let Some(url) =
            supplies.source.as_ref().map(|source| &source.url).or(supplies.refs.origin.as_ref())
        {
            set("remote.origin.url", url);
            set("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*");
            set("remote.origin.pushurl", "/dev/null");
        }
        if supplies.source.is_some() {
            set("remote.origin.promisor", "true");
        }
        settings.iter().map(|(key, value)| config_entry(key, value)).collect()
    }
}

/// A remote's address without any password or token.
pub(super) fn without_login(url: &str) -> Option<String> {
    match reqwest::Url::parse(url) {
        Ok(mut parsed) if parsed.scheme().starts_with("http") => {
            parsed.set_password(None).and(parsed.set_username("")).ok()?;
            Some(parsed.into())
        }
        _ => Some(url.to_owned()),
    }
}

/// One setting with its section's heading, in the syntax that git-config(1) gives.
fn config_entry(key: &str, value: &str) -> String {
    let quoted =
        |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
    let (heading, name) = key.rsplit_once('.').unwrap_or_default();
    let heading = heading
        .split_once('.')
        .map_or_else(|| heading.to_owned(), |(section, sub)| format!("{section} {}", quoted(sub)));
    format!("[{heading}]\n{name} = {}\n", quoted(value))
}
