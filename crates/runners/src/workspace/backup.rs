//! What only Callboard's repository holds, as a pack: the bases of tasks, and the branches that it delivered.

use std::collections::BTreeMap;
use std::path::Path;

use super::Repo;
use super::git::Git;
use crate::Error;

/// From a ref's name to its commit.
pub type Refs = BTreeMap<String, String>;

/// `refs/fetched` is left out, as the remote has it.
const KEPT: &[&str] = &["refs/bases/", "refs/posted/", "refs/heads/"];
const DELIVERED: &str = "refs/heads/callboard/";

impl Repo {
    /// Writes what Callboard's refs need to `pack`, less the history of the user's own branches, and gives those refs.
    pub async fn pack(&self, pack: &Path) -> Result<Refs, Error> {
        if !self.own.exists() {
            return Ok(Refs::new());
        }
        self.prepare().await?;
        let (git, known) = (self.own_git(), self.users_history().await?);
        let refs = whole(&git, refs(&git, KEPT).await?, &known).await;
        let args = ["pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset"];
        git.write_to(&args, &revisions(refs.values(), &known), pack).await?;
        Ok(refs)
    }

    /// Adds what [`Self::pack`] gave, and replaces nothing. Says how many refs need history that the user lacks.
    pub async fn unpack(&self, pack: &Path, mut wanted: Refs) -> Result<usize, Error> {
        if wanted.is_empty() {
            return Ok(0);
        }
        self.prepare().await?;
        let git = self.own_git();
        git.read_from(&["unpack-objects", "-q"], pack).await?;
        let present = refs(&git, KEPT).await?;
        wanted.retain(|name, _| !present.contains_key(name));
        let (absent, known) = (wanted.len(), self.users_history().await?);
        let usable = whole(&git, wanted, &known).await;
        let creations: String =
            usable.iter().map(|(name, commit)| format!("create {name}\0{commit}\0")).collect();
        git.feed(&["update-ref", "-z", "--stdin"], creations.as_bytes()).await?;
        Ok(absent - usable.len())
    }

    /// Lines that tell git to leave out all that is on the user's own branches.
    async fn users_history(&self) -> Result<String, Error> {
        if self.user.is_none() {
            return Ok(String::new());
        }
        let branches = refs(&self.project_git(), &["refs/heads/", "refs/remotes/"]).await?;
        let own = branches.iter().filter(|(name, _)| !name.starts_with(DELIVERED));
        Ok(own.map(|(_, commit)| format!("^{commit}\n")).collect())
    }
}

async fn refs(git: &Git, under: &[&str]) -> Result<Refs, Error> {
    let listed = git.line(&[&["for-each-ref", "--format=%(refname) %(objectname)"], under].concat()).await?;
    Ok(listed
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(name, id)| (name.into(), id.into()))
        .collect())
}

/// The refs whose every object is there. Callboard borrows objects, and the user's git may have dropped some.
async fn whole(git: &Git, refs: Refs, known: &str) -> Refs {
    let check = ["rev-list", "--objects", "--quiet", "--stdin"];
    if git.feed(&check, &revisions(refs.values(), known)).await.is_ok() {
        return refs;
    }
    let mut whole = Refs::new();
    for (name, commit) in refs {
        if git.feed(&check, &revisions([&commit], known)).await.is_ok() {
            whole.insert(name, commit);
        }
    }
    whole
}

fn revisions<'a>(commits: impl IntoIterator<Item = &'a String>, known: &str) -> Vec<u8> {
    commits.into_iter().flat_map(|commit| [commit, "\n"]).chain([known]).collect::<String>().into_bytes()
}
