//! The backend for Linux: bubblewrap gives a program its own view of the files, the processes and the network.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use callboard_core::Problem;

use super::policy::{Place, Policy};
use crate::Env;
use crate::log::{self, OrLog};
use crate::network::{Route, pasta};
use crate::platform::SYSTEM_PATH;
use crate::process::{Cell, Program, supervised};

#[rustfmt::skip]
const ISOLATION: &[&str] = &[
    "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL",
    "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
];

/// It is 1 where AppArmor takes all rights from the user namespaces of programs without a profile, as on Ubuntu 24.04.
const APPARMOR_RESTRICTION: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

#[derive(Clone, Debug)]
pub(super) struct Bubblewrap {
    program: PathBuf,
    pub has_overlays: bool,
    /// The program that connects a private network to the outside, or why there is none.
    pub pasta: Result<PathBuf, String>,
}

impl Bubblewrap {
    pub async fn probe(env: &Env, supervisor: &Path, work: &Path) -> Result<Self, Problem> {
        let Some(program) = env.which("bwrap", Path::new("/")) else {
            return Err(Problem::new("bubblewrap (bwrap) is not installed").hint(cure(false)));
        };
        let (overlays, pasta) =
            tokio::join!(can_overlay(&program, work), find_pasta(env, supervisor, &program));
        let has_overlays = overlays.or_log("try an overlay").unwrap_or(false);
        if !has_overlays {
            let mut command = tokio::process::Command::new(&program);
            trial(command.env_clear(), vec!["--unshare-net".into()], ":").await.map_err(|why| {
                Problem::new(format!("bubblewrap does not work here ({why})")).hint(cure(true))
            })?;
        }
        Ok(Self { program, has_overlays, pasta })
    }

    pub fn gaps(&self) -> Vec<Problem> {
        let layers = (!self.has_overlays).then(|| {
            Problem::new("it has no overlays, so most package caches start empty, and build output is copied")
                .hint("install bubblewrap 0.11 or later")
        });
        let network = self.pasta.as_ref().err().map(|why| {
            Problem::new(format!(
                "{why}, so agents reach the network only through a proxy, and checks take turns on the machine's ports"
            ))
            .hint("install the package `passt`, and allow user namespaces")
        });
        layers.into_iter().chain(network).collect()
    }

    /// The command line that goes before the program's own.
    pub fn command(&self, policy: &Policy, route: &Route, cell: &Cell, program: &Program) -> Vec<OsString> {
        let mut args = vec![self.program.clone().into()];
        args.extend(ISOLATION.iter().map(OsString::from));
        // For pasta, the supervisor has made the network already.
        if matches!(route, Route::Proxied { .. } | Route::Closed { .. }) {
            args.push("--unshare-net".into());
        }
        if program.nests_sandbox && rustix::process::geteuid().is_root() {
            // Without it, root cannot map itself into a user namespace.
            args.extend(["--cap-add", "CAP_SETFCAP"].map(OsString::from));
        }
        args.extend(mounts(policy));
        args.extend(["--chdir".into(), cell.dir.clone().into(), "--".into()]);
        args
    }
}

fn mounts(policy: &Policy) -> Vec<OsString> {
    let mut args = Vec::new();
    let mut push = |flag: &str, paths: &[&Path]| {
        args.extend([OsStr::new(flag)].into_iter().chain(paths.iter().map(OsStr::new)).map(OsString::from));
    };
    for (path, place) in &policy.places {
        match place {
            Place::Hidden if path.is_file() => push("--ro-bind", &[Path::new("/dev/null"), path]),
            Place::Hidden => push("--tmpfs", &[path]),
            Place::Private(source) | Place::Write(source) => push("--bind", &[source, path]),
            Place::Read(source) => push("--ro-bind", &[source, path]),
            Place::ReadLayers(layers) => {
                layers.iter().for_each(|layer| push("--overlay-src", &[layer]));
                push("--ro-overlay", &[path]);
            }
            Place::Layers { lower, upper, work } => {
                lower.iter().for_each(|layer| push("--overlay-src", &[layer]));
                push("--overlay", &[upper, work, path]);
            }
        }
    }
    args
}

/// What would make bubblewrap work on this machine.
fn cure(is_installed: bool) -> String {
    let is_restricted = std::fs::read_to_string(APPARMOR_RESTRICTION).is_ok_and(|value| value.trim() == "1");
    let is_container = ["/.dockerenv", "/run/.containerenv"].iter().any(|file| Path::new(file).exists());
    let apparmor = "load AppArmor's profile for it, from the package `apparmor-profiles`: \
        sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && sudo systemctl reload apparmor";
    let container = "start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
        --security-opt systempaths=unconfined`";
    let permit = match (is_container, is_restricted) {
        (true, _) => Some(container.to_owned()),
        (false, true) => Some(apparmor.to_owned()),
        (false, false) => is_installed.then(|| {
            format!("allow user namespaces (`sysctl user.max_user_namespaces`); on Ubuntu 24.04 and later, {apparmor}")
        }),
    };
    let install = (!is_installed).then(|| "install the package `bubblewrap`".to_owned());
    Vec::from_iter(install.into_iter().chain(permit)).join(", and ")
}

async fn find_pasta(env: &Env, supervisor: &Path, bwrap: &Path) -> Result<PathBuf, String> {
    let program = env.which("pasta", Path::new("/")).ok_or("pasta is not installed")?;
    let mut variables = Default::default();
    pasta::request(&program, &Default::default(), &mut variables);
    let tried = trial(supervised(supervisor).envs(variables).arg(bwrap), Vec::new(), ":").await;
    tried.map(|()| program).map_err(|why| format!("pasta does not work here ({why})"))
}

/// Tries an overlay in `folder`. Bubblewrap has overlays from 0.11, and some file systems cannot hold an upper layer.
async fn can_overlay(bwrap: &Path, folder: &Path) -> std::io::Result<bool> {
    let existing = folder.ancestors().find(|above| above.is_dir()).unwrap_or(folder);
    let temp = tempfile::Builder::new().prefix(".callboard-").tempdir_in(existing)?;
    let [lower, upper, work] = ["lower", "upper", "work"].map(|name| temp.path().join(name));
    [&lower.join("full/of"), &upper, &work].into_iter().try_for_each(std::fs::create_dir_all)?;
    let mut policy = Policy::default();
    policy.add("/tmp", Place::Layers { lower: vec![lower], upper, work });
    let args = [vec!["--unshare-net".into()], mounts(&policy)].concat();
    let script = format!("PATH={SYSTEM_PATH}; rm -r /tmp/full && mkdir /tmp/full && test ! -e /tmp/full/of");
    let tried = trial(tokio::process::Command::new(bwrap).env_clear(), args, &script).await;
    // The kernel leaves a folder there that not even its owner may read.
    Ok(crate::workspace::files::remove(temp.path()).or_log("remove a trial overlay").is_some()
        && tried.is_ok())
}

/// Runs `script` by `command`, which so far names only bubblewrap.
async fn trial(
    command: &mut tokio::process::Command,
    args: Vec<OsString>,
    script: &str,
) -> Result<(), String> {
    command.args(ISOLATION).args(args).args(["/bin/sh", "-c", script]).stdin(Stdio::null());
    let output = log::output(command, &Env::default()).await.map_err(|error| error.to_string())?;
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).trim().to_owned())
    }
}
