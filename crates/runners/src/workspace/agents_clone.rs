//! The `.git` that an agent sees: refs, an index and objects of its own, over borrowed history.
//!
//! Callboard only writes it. It reads a checkout with its own repository and index.

use std::fs;
use std::path::PathBuf;

use super::checkout::{Supplies, index_of};
use super::trees::OWN_ADDRESS;
use super::{Repo, files, git, lfs};
use crate::Error;
use crate::error::IoContext;
use crate::process::Cell;

impl Repo {
    pub(super) fn make_clone(&self, cell: &mut Cell, commit: &str, supplies: &Supplies) -> Result<(), Error> {
        let dir = cell.checkout().join(".git");
        files::remove(&dir)?;
        let (config, lenders) = (self.clone_config(supplies), self.object_folders());
        let shallow = fs::read(self.own.join("shallow")).ok();
        let contents: [(&str, &[u8]); 6] = [
            ("HEAD", b"ref: refs/heads/work\n"),
            ("refs/heads/work", commit.as_bytes()),
            ("config", config.as_bytes()),
            ("info/exclude", &supplies.ignore),
            ("packed-refs", &supplies.tags),
            ("objects/info/alternates", &git::lines_of(&lenders)),
        ];
        for (name, bytes) in contents.into_iter().chain(shallow.as_deref().map(|bytes| ("shallow", bytes))) {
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
        if let Some(source) = &supplies.source {
            set("remote.origin.url", &source.url);
            set("remote.origin.pushurl", "/dev/null");
            set("remote.origin.promisor", "true");
        }
        settings.iter().map(|(key, value)| config_entry(key, value)).collect()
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
