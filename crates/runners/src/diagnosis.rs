//! What a command that failed in a checkout may have lacked, of all that it has in the user's own folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use callboard_core::text::regex;
use callboard_core::{Network, Problem};
use regex::Regex;

use crate::error::IoContext;
use crate::network::{REFUSAL, is_served};
use crate::process::{Cell, Program, Spawner};
use crate::project::{normalized, read};
use crate::secrets::{self, Secrets};
use crate::workspace::files;
use crate::{Error, scripts};

const MAX_SUSPECTS: usize = 20;
const MAX_COPIED_BYTES: u64 = 64 << 20;

/// Folders that set-up or a build makes in each checkout.
const MADE_ANEW: &[&str] = &[".git", ".venv", "venv", "node_modules", "target", "__pycache__", ".callboard"];

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| regex(r"\b[A-Z][A-Z0-9_]{2,}\b"));
static DENIAL: LazyLock<Regex> =
    LazyLock::new(|| regex("(?i)read-only file system|permission denied|operation not permitted"));
static PORT: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?i)(?:localhost|127\.0\.0\.1|::1)\]?["')]*(?:[:/]|,? +(?:port[ =])?)(\d{2,5})\b"#)
});

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    /// A file of the user's that the sandbox hides.
    Hidden(PathBuf),
    /// A folder that the user can write, and the sandbox cannot.
    ReadOnly(PathBuf),
    /// A file in the project that git ignores, from the top.
    Ignored(PathBuf),
    Variable(String),
    /// A port on which the machine listens.
    Service(u16),
    Host(String),
}

/// Those that `output`, or the text of `command` and its scripts, points to. They have yet to be tried.
pub fn suspects(spawner: &Spawner, cell: &Cell, command: &str, output: &str) -> Vec<Lack> {
    let program = Program::shell(command);
    let scripts = scripts::scripts_run(command).into_iter().filter_map(|script| read(&cell.dir, script));
    let source = scripts.fold(command.to_owned(), |all, script| format!("{all}\n{script}"));
    let mut found = BTreeSet::new();
    for line in output.lines() {
        let is_denied = DENIAL.is_match(line);
        found.extend(
            paths_in(line, spawner, cell)
                .filter_map(|path| of_path(&path, is_denied, spawner, cell, &program)),
        );
        found.extend(
            line.split_once(REFUSAL)
                .and_then(|(_, rest)| Some(Lack::Host(rest.split_once(':')?.0.to_owned()))),
        );
    }
    // Many programs go on without a word when one of these is missing.
    let quiet = [".env", ".env.local", ".env.test", ".env.test.local"]
        .map(|name| [cell.dir.join(name), cell.checkout().join(name)]);
    let named = source.lines().flat_map(|line| paths_in(line, spawner, cell));
    found.extend(
        quiet
            .into_iter()
            .flatten()
            .chain(named)
            .filter_map(|path| of_path(&path, false, spawner, cell, &program)),
    );

    let (given, text) = (spawner.variables(cell), format!("{source}\n{output}"));
    let is_withheld = |name: &&str| {
        let is_of_the_shell =
            ["PWD", "OLDPWD", "SHLVL", "TERM"].contains(name) || name.starts_with("CALLBOARD_");
        spawner.env.get(name).is_some() && !given.contains_key(*name) && !is_of_the_shell
    };
    found.extend(
        VARIABLE
            .find_iter(&text)
            .map(|it| it.as_str())
            .filter(is_withheld)
            .map(|name| Lack::Variable(name.into())),
    );
    if let Some(sandbox) = spawner.sandbox.as_ref().filter(|sandbox| !sandbox.reaches_services(&spawner.env))
    {
        let ports =
            PORT.captures_iter(&text).filter_map(|found| found[1].parse().ok()).collect::<BTreeSet<u16>>();
        found.extend(
            (&ports - &sandbox.reach.services).into_iter().filter(|&port| is_served(port)).map(Lack::Service),
        );
    }
    found.into_iter().take(MAX_SUSPECTS).collect()
}

/// The paths that a line may name, as the user's own folders have them.
fn paths_in(line: &str, spawner: &Spawner, cell: &Cell) -> impl Iterator<Item = PathBuf> {
    let home = spawner.env.home().unwrap_or_default().to_string_lossy().into_owned();
    let spellings = [&*cell.home().to_string_lossy(), "${HOME}", "$HOME"].map(str::to_owned);
    let line =
        spellings.iter().fold(line.replace("~/", "$HOME/"), |line, spelling| line.replace(spelling, &home));
    // A path with a space in it is found between quotes, or as the end of a clause.
    let is_end = |c: char| "\"'`‘’()<>[],;:=".contains(c);
    let clauses = line.split(is_end).flat_map(|it| [Some(it), it.find('/').map(|at| &it[at..])]).flatten();
    let words = clauses.chain(line.split(|c: char| is_end(c) || c.is_whitespace()));
    let words = words.map(|word| word.trim().trim_end_matches('.')).filter(|word| word.contains(['/', '.']));
    Vec::from_iter(words.map(|word| normalized(&cell.dir.join(word)))).into_iter()
}

fn of_path(path: &Path, is_denied: bool, spawner: &Spawner, cell: &Cell, program: &Program) -> Option<Lack> {
    if let Ok(inside) = path.strip_prefix(cell.checkout()) {
        let is_made_anew = inside.iter().any(|name| MADE_ANEW.iter().any(|made| name == *made));
        let is_only_users = cell.copy_of.as_ref()?.join(inside).is_file() && cell.find(inside).is_none();
        return (is_only_users && !is_made_anew).then(|| Lack::Ignored(inside.to_owned()));
    }
    // The cell's own folders, and those of its task.
    let sandbox =
        spawner.sandbox.as_ref().filter(|_| !cell.root.ancestors().take(3).any(|it| path.starts_with(it)))?;
    let is_shown = |path: &Path| sandbox.shows(spawner, cell, program, path);
    let is_above_the_cell =
        |path: &Path| cell.root.starts_with(path) || cell.copy_of.iter().any(|top| top.starts_with(path));
    if path.exists() && !is_shown(path) {
        return (!is_above_the_cell(path)).then(|| Lack::Hidden(path.to_owned()));
    }
    // The first word of a path with a space in it names nothing.
    let is_cut = cell.root.to_string_lossy().starts_with(&*path.to_string_lossy());
    let folder = path.ancestors().skip(1).find(|above| above.is_dir()).filter(|_| is_denied && !is_cut)?;
    let can_write = rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok();
    let is_users = folder.starts_with("/tmp")
        || spawner.env.home().is_some_and(|home| folder.starts_with(&home) && folder != home);
    (can_write && is_users).then(|| Lack::ReadOnly(folder.to_owned()))
}

impl Lack {
    /// How often `text` names it. `process.env` does not name `.env`.
    pub fn mentions_in(&self, text: &str) -> usize {
        let mention = self.mention();
        text.match_indices(&mention).filter(|(at, _)| !text[..*at].ends_with(char::is_alphanumeric)).count()
    }

    /// The text by which a command's output would complain of it.
    fn mention(&self) -> String {
        match self {
            Self::Hidden(path) | Self::Ignored(path) => {
                path.file_name().unwrap_or_default().to_string_lossy().into_owned()
            }
            Self::ReadOnly(folder) => format!("{}/", folder.file_name().unwrap_or_default().display()),
            Self::Variable(name) => name.clone(),
            Self::Service(port) => port.to_string(),
            Self::Host(host) => format!("{REFUSAL}{host}"),
        }
    }

    fn supply(&self, spawner: &mut Spawner, cell: &mut Cell) -> Result<(), Error> {
        match (self, &mut spawner.sandbox) {
            (Self::Hidden(path), Some(sandbox)) => {
                // The project's code is shown a file that it was not meant to see, so it must not be able to send that away.
                if sandbox.network != Network::Allowlist {
                    sandbox.network = Network::Off;
                }
                cell.read.push(worth_showing(path, spawner));
            }
            (Self::ReadOnly(folder), Some(sandbox)) if sandbox.has_mounts() => {
                sandbox.read.retain(|shown| shown != folder);
                sandbox.hide.push(folder.clone());
            }
            (Self::ReadOnly(folder), Some(sandbox)) => sandbox.write.push(folder.clone()),
            (Self::Service(port), Some(sandbox)) => drop(sandbox.reach.services.insert(*port)),
            (Self::Host(host), Some(sandbox)) => drop(sandbox.reach.hosts.insert(host.clone())),
            (Self::Variable(name), _) => {
                let value = spawner.env.get(name).unwrap_or_default();
                let value =
                    if secrets::is_secret(name, value) { secrets::dummy_for(value) } else { value.into() };
                cell.env.insert(name.clone(), value);
            }
            (Self::Ignored(path), _) => {
                let source = cell.copy_of.clone().unwrap_or_default().join(path);
                if files::has_real_parents(&cell.checkout(), path)
                    && source.metadata().is_ok_and(|file| file.len() <= MAX_COPIED_BYTES)
                {
                    let mut bytes = fs::read(&source).cannot("read", &source)?;
                    if self.mention().starts_with(".env") {
                        bytes = Secrets::with_dummies(&String::from_utf8_lossy(&bytes)).into();
                    }
                    files::replace(&cell.checkout().join(path), &bytes)?;
                }
            }
            (_, None) => {}
        }
        Ok(())
    }

    fn cure(&self, spawner: &Spawner, cell: &Cell) -> Cure {
        let shown = |path: &Path| match spawner
            .env
            .home()
            .and_then(|home| Some(path.strip_prefix(home).ok()?.to_owned()))
        {
            Some(in_home) => format!("~/{}", in_home.display()),
            None => path.display().to_string(),
        };
        match self {
            Self::Hidden(path) => Cure {
                what: format!("{}, which the sandbox hides", shown(path)),
                setting: ("sandbox", "read"),
                value: shown(&worth_showing(path, spawner)).into(),
            },
            Self::ReadOnly(folder) => Cure {
                what: format!("to write in {}, which the sandbox forbids", shown(folder)),
                setting: ("sandbox", "write"),
                value: shown(folder).into(),
            },
            Self::Ignored(path) => Cure {
                what: format!("{}, which git ignores", path.display()),
                setting: ("workspace", "copy"),
                value: crate::project::relative(&cell.dir, &cell.checkout().join(path))
                    .to_string_lossy()
                    .as_ref()
                    .into(),
            },
            Self::Variable(name) => Cure {
                what: format!("the variable {name}, which is not passed on"),
                setting: ("sandbox", "pass_env"),
                value: name.as_str().into(),
            },
            Self::Service(port) => Cure {
                what: format!("the service on port {port} of this machine, which the sandbox does not reach"),
                setting: ("sandbox", "services"),
                value: i64::from(*port).into(),
            },
            Self::Host(host) => Cure {
                what: format!("{host}, which is not on the allowlist"),
                setting: ("sandbox", "hosts"),
                value: host.as_str().into(),
            },
        }
    }
}

/// What is missing, and what to add to the config for it.
struct Cure {
    what: String,
    /// The table and the key.
    setting: (&'static str, &'static str),
    value: toml::Value,
}

/// Gives the `lacks` to the programs of `spawner` in `cell`, for a trial on the user's own code.
pub fn supply(lacks: &[Lack], spawner: &mut Spawner, cell: &mut Cell) -> Result<(), Error> {
    // A trial that is shown a hidden file gets no new way to send it.
    let shows_hidden = lacks.iter().any(|lack| matches!(lack, Lack::Hidden(_)));
    let is_given = |lack: &&Lack| !(shows_hidden && matches!(lack, Lack::Service(_) | Lack::Host(_)));
    lacks.iter().filter(is_given).try_for_each(|lack| lack.supply(spawner, cell))
}

/// Names the `lacks`, with the lines of the config that mend them as the hint.
pub fn explain(lacks: &[Lack], spawner: &Spawner, cell: &Cell) -> Problem {
    let (mut needs, mut settings) = (Vec::new(), BTreeMap::<_, Vec<toml::Value>>::new());
    for Cure { what, setting, value } in lacks.iter().map(|lack| lack.cure(spawner, cell)) {
        needs.push(what);
        let values = settings.entry(setting).or_default();
        if !values.contains(&value) {
            values.push(value);
        }
    }
    let lines = settings
        .into_iter()
        .map(|((table, key), values)| format!("`{key} = {}` under [{table}]", toml::Value::from(values)));
    let config = cell.dir.strip_prefix(cell.checkout()).unwrap_or(Path::new("")).join("callboard.toml");
    let is_built = |lack: &Lack| matches!(lack, Lack::Ignored(_)) && !lack.mention().starts_with(".env");
    let built = if lacks.iter().any(is_built) {
        " (if a build makes that file, run the build in `setup` instead)"
    } else {
        ""
    };
    Problem::new(needs.join("; and ")).hint(format!(
        "add {} in {}{built}",
        Vec::from_iter(lines).join(" and "),
        config.display()
    ))
}

/// The whole of a tool's cache or data that `path` is in, or else `path` alone.
fn worth_showing(path: &Path, spawner: &Spawner) -> PathBuf {
    let holders =
        [".cache", ".local/share", "Library/Caches"].map(|folder| spawner.env.in_home(folder.as_ref()));
    let is_held = |above: &&Path| holders.iter().flatten().any(|holder| above.parent() == Some(holder));
    path.ancestors().find(is_held).unwrap_or(path).to_owned()
}
