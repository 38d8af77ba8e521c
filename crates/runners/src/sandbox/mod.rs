//! Confining a program with bubblewrap.
//!
//! The machine is read-only. The home folder, `/tmp` and `/run` are replaced by empty ones, and then
//! toolchains and the paths that a program asks for are put back.

mod visible;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::error::IoContext;
use crate::log::{self, OrLog};
use crate::process::{Cell, Program};
use crate::{Env, Error, python};

const ISOLATION: &[&str] = &[
    "--unshare-pid",
    "--unshare-ipc",
    "--die-with-parent",
    "--cap-drop",
    "ALL",
    "--ro-bind",
    "/",
    "/",
    "--dev",
    "/dev",
    "--proc",
    "/proc",
];

#[derive(Clone, Debug)]
pub struct Sandbox {
    bwrap: PathBuf,
    overlays: bool,
    pub network: bool,
    /// More paths that every program may read.
    pub read: Vec<PathBuf>,
    /// More paths that every program may write.
    pub write: Vec<PathBuf>,
    /// More folders to replace by empty ones.
    pub hide: Vec<PathBuf>,
}

impl Sandbox {
    /// Finds bubblewrap and tries it, with checkouts in `work`. The error says why there can be no sandbox.
    pub async fn probe(env: &Env, work: &Path) -> Result<Self, String> {
        let bwrap = env.which("bwrap", Path::new("/")).ok_or("bubblewrap (bwrap) is not installed")?;
        let overlays = can_overlay(&bwrap, work).await.or_log("try an overlay").unwrap_or(false);
        if !overlays {
            trial(&bwrap, Args(Vec::new()), ":")
                .await
                .map_err(|why| format!("bubblewrap does not work here ({why})"))?;
        }
        Ok(Self { bwrap, overlays, network: true, read: Vec::new(), write: Vec::new(), hide: Vec::new() })
    }

    /// Whether a folder can be shared under a private writable layer.
    pub fn has_overlays(&self) -> bool {
        self.overlays
    }

    /// Points programs at the folders that they can write.
    pub(crate) fn adjust(env: &mut BTreeMap<String, String>) {
        env.retain(|name, _| !visible::CACHE_VARIABLES.contains(&name.as_str()));
        env.insert("TMPDIR".into(), "/tmp".into());
    }

    /// The command line that goes before the program's own.
    pub(crate) fn wrap(&self, env: &Env, cell: &Cell, program: &Program) -> Result<Vec<OsString>, Error> {
        let mut args = Args(vec![self.bwrap.clone().into()]);
        args.0.extend(ISOLATION.iter().map(OsString::from));
        if !self.network && !program.needs_network {
            args.push("--unshare-net", &[]);
        }
        if program.nests_sandbox && rustix::process::geteuid().is_root() {
            // Without it, root cannot map itself into a user namespace.
            args.0.extend(["--cap-add", "CAP_SETFCAP"].map(OsString::from));
        }

        // `/run` holds sockets, such as Docker's and the session bus, that lead out of any sandbox.
        let mut mounts = Mounts::default();
        let home =
            env.home().and_then(|home| home.canonicalize().ok()).filter(|home| home.parent().is_some());
        for folder in self.hide.iter().map(PathBuf::as_path).chain([Path::new("/run")]) {
            mounts.cover(folder, None);
        }
        mounts.cover(Path::new("/tmp"), Some(cell.tmp()));
        if let Some(home) = &home {
            mounts.cover(home, Some(cell.home()));
        }
        for (folder, stand_in) in &program.replace {
            mounts.add(folder.clone(), Mount::Cover(Some(stand_in.clone())));
        }

        let asked = self.read.iter().chain(&cell.read).chain(&program.read).cloned();
        // The user's own PATH may lead into the user's copy of the project, which is to stay hidden.
        let in_cell = env.with(&cell.env);
        let wanted = visible::toolchains(&in_cell).chain(visible::named_by(program, env, cell)).chain(asked);
        for path in wanted.filter(|path| !visible::is_writable(path, cell)) {
            mounts.show(&path);
        }
        if let Some(home) = &home {
            if let Some(config) = visible::cargo_config(env) {
                mounts.add(home.join(".cargo/config.toml"), Mount::Read(config));
            }
            for (number, (cache, place)) in visible::package_caches(env).enumerate().filter(|_| self.overlays)
            {
                let layer = cell.caches().join("layers").join(place.replace('/', "-"));
                let work = cell.root.join("overlay").join(number.to_string());
                for folder in [&layer, &work] {
                    std::fs::create_dir_all(folder).cannot("create", folder)?;
                }
                mounts.add(home.join(place), Mount::Overlay { lower: vec![cache], upper: layer, work });
            }
        }
        for path in self.write.iter().chain(&program.write).filter(|path| path.exists()) {
            mounts.add(path.clone(), Mount::Write(path.clone()));
        }
        if program.nests_sandbox {
            // Codex learns from the mount table where `/tmp` really is, and fails if it cannot go there.
            mounts.add(cell.tmp(), Mount::Write(cell.tmp()));
        }
        mounts.add(cell.checkout(), checkout_mount(cell, program.read_only)?);
        if python::folder(cell).is_dir() {
            mounts.add(python::folder(cell), Mount::Write(python::folder(cell)));
        }
        mounts.add(cell.scratch(), Mount::Read(cell.scratch()));

        mounts.write_to(&mut args);
        args.push("--chdir", &[&cell.dir]);
        args.push("--", &[]);
        Ok(args.0)
    }
}

fn checkout_mount(cell: &Cell, read_only: bool) -> Result<Mount, Error> {
    Ok(match (cell.layers.as_slice(), read_only) {
        ([], true) => Mount::Read(cell.checkout()),
        ([], false) => Mount::Write(cell.checkout()),
        (lower, true) => Mount::ReadOverlay([lower, &[cell.checkout()]].concat()),
        (lower, false) => {
            let work = cell.root.join("overlay").join("checkout");
            std::fs::create_dir_all(&work).cannot("create", &work)?;
            Mount::Overlay { lower: lower.to_vec(), upper: cell.checkout(), work }
        }
    })
}

/// Tries an overlay in `folder`. Bubblewrap has overlays from 0.11, and some file systems cannot hold an upper layer.
async fn can_overlay(bwrap: &Path, folder: &Path) -> std::io::Result<bool> {
    let existing = folder.ancestors().find(|above| above.is_dir()).unwrap_or(folder);
    let temp = tempfile::Builder::new().prefix(".callboard-").tempdir_in(existing)?;
    let [lower, upper, work] = ["lower", "upper", "work"].map(|name| temp.path().join(name));
    [&lower.join("full/of"), &upper, &work].into_iter().try_for_each(std::fs::create_dir_all)?;
    let mut mounts = Mounts::default();
    mounts.add("/tmp".into(), Mount::Overlay { lower: vec![lower], upper, work });
    let mut args = Args(Vec::new());
    mounts.write_to(&mut args);
    let tried = trial(bwrap, args, "rm -r /tmp/full && mkdir /tmp/full && test ! -e /tmp/full/of").await;
    // The kernel leaves a folder there that not even its owner may read.
    Ok(crate::workspace::files::remove(temp.path()).or_log("remove a trial overlay").is_some()
        && tried.is_ok())
}

async fn trial(bwrap: &Path, mounts: Args, script: &str) -> Result<(), String> {
    let mut command = tokio::process::Command::new(bwrap);
    command.args(ISOLATION).args(mounts.0).args(["/bin/sh", "-c", script]).env_clear().stdin(Stdio::null());
    let output = log::output(&mut command, &Env::default()).await.map_err(|error| error.to_string())?;
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).trim().to_owned())
    }
}

struct Args(Vec<OsString>);

impl Args {
    fn push(&mut self, flag: &str, paths: &[&Path]) {
        self.0.push(flag.into());
        self.0.extend(paths.iter().map(OsStr::new).map(OsString::from));
    }
}

enum Mount {
    /// Hides a folder behind a private one, or else an empty one in memory.
    Cover(Option<PathBuf>),
    Read(PathBuf),
    Write(PathBuf),
    /// Layers, from the bottom up.
    ReadOverlay(Vec<PathBuf>),
    Overlay {
        lower: Vec<PathBuf>,
        upper: PathBuf,
        work: PathBuf,
    },
}

/// Mounts by their place. Paths sort with parents first, which is the order they must be made in.
#[derive(Default)]
struct Mounts {
    by_place: BTreeMap<PathBuf, Mount>,
    shown: Vec<PathBuf>,
}

impl Mounts {
    fn add(&mut self, place: PathBuf, mount: Mount) {
        self.by_place.insert(place, mount);
    }

    fn cover(&mut self, folder: &Path, with: Option<PathBuf>) {
        if let Ok(folder) = folder.canonicalize() {
            self.add(folder, Mount::Cover(with));
        }
    }

    /// Makes a path readable under its own name and, if it is a link, under its target's.
    fn show(&mut self, path: &Path) {
        if let Ok(target) = path.canonicalize() {
            self.shown.extend([path.components().collect(), target]);
        }
    }

    fn write_to(mut self, args: &mut Args) {
        self.shown.sort();
        for path in std::mem::take(&mut self.shown) {
            // A covered folder is never shown whole, and what is not covered needs no mount.
            let nearest = path.ancestors().find_map(|place| Some((place, self.by_place.get(place)?)));
            if matches!(nearest, Some((place, Mount::Cover(_))) if place != path) {
                self.add(path.clone(), Mount::Read(path));
            }
        }
        for (place, mount) in &self.by_place {
            match mount {
                Mount::Cover(None) => args.push("--tmpfs", &[place]),
                Mount::Cover(Some(source)) | Mount::Write(source) => args.push("--bind", &[source, place]),
                Mount::Read(source) => args.push("--ro-bind", &[source, place]),
                Mount::ReadOverlay(layers) => {
                    layers.iter().for_each(|layer| args.push("--overlay-src", &[layer]));
                    args.push("--ro-overlay", &[place]);
                }
                Mount::Overlay { lower, upper, work } => {
                    lower.iter().for_each(|layer| args.push("--overlay-src", &[layer]));
                    args.push("--overlay", &[upper, work, place]);
                }
            }
        }
    }
}
