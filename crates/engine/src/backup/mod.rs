//! One file that holds a board as it was at one moment, and what its project keeps beside it.

mod file;
mod restore;

use std::path::{Path, PathBuf};

use callboard_core::{Error, Problem};
use callboard_runners::workspace::Refs;
use callboard_store::Store;
use serde::Serialize;

use self::file::{Manifest, Parts};
pub use self::restore::Restored;
pub(crate) use self::restore::{restore, restore_into};
use crate::connection::{Connection, URL_VARIABLE};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BackedUp {
    pub path: PathBuf,
    pub bytes: u64,
    #[serde(flatten)]
    pub contents: Contents,
}

/// Enough for a person to know a board by.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Contents {
    pub tasks: u64,
    pub notes: u64,
    pub members: u64,
}

impl Contents {
    async fn of(store: &Store) -> Result<Self, Error> {
        let sizes = store.sizes().await?;
        let rows = |name| sizes.iter().find(|(table, _)| *table == name).map_or(0, |(_, rows)| *rows);
        Ok(Self { tasks: rows("tasks"), notes: rows("notes"), members: rows("members") })
    }
}

pub(crate) async fn back_up(
    connection: &Connection,
    file: &Path,
    database: Option<&str>,
    overwrite: bool,
) -> Result<BackedUp, Error> {
    check_not_remote(connection, database)?;
    let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    check_destination(connection, file, folder, overwrite)?;
    let source = match database {
        Some(url) => Some(Store::connect_to_copy(url).await?),
        None => connection.existing_store().await?.cloned(),
    };
    let source = match source {
        Some(source) if !source.is_empty().await? => source,
        _ => return Err(Problem::new("nothing is stored yet, so there is nothing to back up").into()),
    };

    let (parts, made_at) = (Parts::new_in(folder)?, connection.now());
    let copy = Store::open(&parts.board()).await?;
    let copied = source.copy_into(&copy).await;
    let contents = Contents::of(&copy).await;
    let closed = parts.close(copy).await;
    if database.is_some() {
        source.close().await;
    }
    let contents = copied.map_err(Error::from).and(closed).and(contents)?;
    // A base is kept before its task is stored, so the pack, which is made second, lacks none.
    let (topic, refs) = match database {
        Some(_) => (None, Refs::new()),
        None => (
            std::fs::read_to_string(connection.project.topic_file()).ok(),
            connection.project.repo.pack(&parts.pack()).await?,
        ),
    };
    let manifest = Manifest { made_at, version: env!("CARGO_PKG_VERSION").into(), topic, refs };
    let bytes = parts.write(manifest, file, overwrite).map_err(Error::io("write", file))?;
    Ok(BackedUp { path: file.to_owned(), bytes, contents })
}

fn check_destination(
    connection: &Connection,
    file: &Path,
    folder: &Path,
    overwrite: bool,
) -> Result<(), Problem> {
    let name = file.display();
    match folder.canonicalize() {
        Err(_) => Err(Problem::new(format!("there is no folder {}", folder.display()))),
        Ok(folder) if folder.starts_with(connection.project.state()) => {
            Err(Problem::new(format!("{name} is among the files that it would back up"))
                .hint("put it elsewhere"))
        }
        // A device, such as /dev/stdout, would be replaced and not written to.
        _ if file.symlink_metadata().is_ok_and(|found| !found.is_file()) => {
            Err(Problem::new(format!("{name} is not a plain file")).hint("give the name of a new file"))
        }
        _ if file.exists() && !overwrite => {
            Err(Problem::new(format!("{name} exists already")).hint("--force replaces it"))
        }
        _ => Ok(()),
    }
}

/// With a server, the project's own store is not the board that the user has in mind.
fn check_not_remote(connection: &Connection, database: Option<&str>) -> Result<(), Problem> {
    if connection.is_shared() && database.is_none() {
        return Err(Problem::new(format!("{URL_VARIABLE} is set, and backups do not go through a server"))
            .hint(format!("run this in the server's folder without {URL_VARIABLE}, or give --database")));
    }
    Ok(())
}
