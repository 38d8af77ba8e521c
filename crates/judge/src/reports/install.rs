//! Writes the hooks and shims into the tools folder, and works out the variables that lead runners to them.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::collector::without_number;
use super::{Selection, Site, cargo, go};

/// Pairs each file's path in the tools folder with its text.
macro_rules! embed {
    ($($to:literal from $from:literal: $($name:literal),+;)+) => {
        &[$($((concat!($to, $name), include_str!(concat!($from, $name)))),+),+]
    };
}

const HOOKS: &[(&str, &str)] = embed! {
    "python/" from "python/": "hook.py";
    "python/path/" from "python/": "sitecustomize.py";
    "python/path/callboard_probe/" from "python/callboard_probe/":
        "__init__.py", "for_doctest.py", "for_pytest.py", "for_unittest.py", "journal.py", "names.py", "script.py";
    "node/" from "node/": "jest.cjs", "journal.cjs", "mocha.cjs", "node-test.cjs", "preload.cjs", "vitest.cjs";
    "" from "ruby/": "rspec.rb";
    "" from "shell/": "go.awk";
};

/// The programs that get a shim, and the part of it that follows `shim.sh`.
const SHIMS: &[(&[&str], &str)] = &[
    (&["python", "python3", "pytest", "py.test", "coverage"], include_str!("shell/python.sh")),
    (&["node"], include_str!("shell/node.sh")),
    (&["go"], include_str!("shell/go.sh")),
    (&["cargo"], include_str!("shell/cargo.sh")),
    (&["php", "phpunit"], include_str!("shell/phpunit.sh")),
];

/// What `/bin/sh` searches, at the least, when `PATH` is not set.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub fn install(
    site: &Site<'_>,
    checkout: &Path,
    only: Option<&Selection>,
) -> io::Result<BTreeMap<String, String>> {
    let tools = absolute(site.tools)?;
    if tools.contains(':') {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("{tools} cannot be on PATH: it has a colon"),
        ));
    }
    let results = absolute(site.results)?;
    for (path, text) in HOOKS {
        write(&format!("{tools}/{path}"), text)?;
    }
    let selected: Option<Vec<_>> = only.map(|only| {
        only.tests
            .iter()
            .map(|(name, test)| json!({ "name": without_number(name), "suite": test.suite }))
            .collect()
    });
    let settings = json!({ "checkout": absolute(checkout)?, "results": results, "only": selected });
    write(&format!("{tools}/settings.json"), &settings.to_string())?;
    install_rust(&tools, only)?;

    let preload =
        format!(r#"--require "{}/node/preload.cjs""#, tools.replace('\\', r"\\").replace('"', r#"\""#));
    let shared = assignments(&[
        ("tools", &tools),
        ("results", &results),
        ("narrowed", if only.is_some() { "yes" } else { "" }),
        ("preload", &preload),
        ("go_filter", &go::filter(only)),
    ]);
    let path = site.env.get("PATH").map_or(DEFAULT_PATH, String::as_str);
    let mut folders = install_shims(&tools, &shared, path, site.dir)?;
    folders.push(path.to_owned());

    let before = |name: &str, ours: String, separator: &str| match site.env.get(name) {
        Some(theirs) if !theirs.is_empty() => (name.to_owned(), format!("{ours}{separator}{theirs}")),
        _ => (name.to_owned(), ours),
    };
    Ok(BTreeMap::from([
        ("CALLBOARD_PROBE".to_owned(), format!("{tools}/settings.json")),
        ("CALLBOARD_PYTHON_HOOK".to_owned(), format!("{tools}/python/hook.py")),
        ("PATH".to_owned(), folders.join(":")),
        before("PYTHONPATH", format!("{tools}/python/path"), ":"),
        before("NODE_OPTIONS", preload, " "),
        before("SPEC_OPTS", format!("--require {}", quote(&format!("{tools}/rspec.rb"))), " "),
    ]))
}

/// Gives each program that is on `path` a shim in a folder of its own, and returns those folders. A program that is
/// missing gets none, so `command -v` still says that it is missing.
fn install_shims(tools: &str, shared: &str, path: &str, dir: &Path) -> io::Result<Vec<String>> {
    let mut folders = Vec::new();
    for (programs, body) in SHIMS {
        for program in *programs {
            if path.split(':').any(|entry| is_executable(&dir.join(entry).join(program))) {
                let folder = format!("{tools}/bin/{program}");
                let own = assignments(&[("program", program), ("folder", &folder)]);
                let start = include_str!("shell/shim.sh");
                write(&format!("{folder}/{program}"), &format!("#!/bin/sh\n{shared}{own}{start}{body}"))?;
                folders.push(folder);
            }
        }
    }
    Ok(folders)
}

/// Writes the scripts through which cargo starts test binaries and rustdoc, and the settings that name the first.
fn install_rust(tools: &str, only: Option<&Selection>) -> io::Result<()> {
    // Dash drops a variable whose name has a hyphen, and tests may read `CARGO_BIN_EXE_my-tool`.
    let shell = if is_executable(Path::new("/bin/bash")) { "/bin/bash --posix" } else { "/bin/sh" };
    let (binaries, doctests) = only.map(cargo::filters).unwrap_or_default();
    let suites = only
        .iter()
        .flat_map(|only| only.tests.iter())
        .filter(|(name, test)| without_number(name) == test.suite);
    let suites: String = suites.map(|(_, test)| format!("{}\n", test.suite)).collect();
    for (role, filters) in [("binary", binaries), ("rustdoc", doctests)] {
        let narrowed = if only.is_some() && cargo::fit(&filters) { "yes" } else { "" };
        let own = assignments(&[
            ("role", role),
            ("narrowed", narrowed),
            ("filters", &filters),
            ("suites", &suites),
        ]);
        write(
            &format!("{tools}/rust/{role}"),
            &format!("#!{shell}\n{own}{}", include_str!("shell/rust-test.sh")),
        )?;
    }
    let runner = toml::Value::from(vec![format!("{tools}/rust/binary")]);
    write(&format!("{tools}/rust/config.toml"), &format!("[target.'cfg(all())']\nrunner = {runner}\n"))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

/// Lines of shell that set variables.
fn assignments(variables: &[(&str, &str)]) -> String {
    variables.iter().map(|(name, value)| format!("cb_{name}={}\n", quote(value))).collect()
}

fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

fn absolute(path: &Path) -> io::Result<String> {
    let path: PathBuf = std::path::absolute(path)?.components().collect();
    path.into_os_string().into_string().map_err(|path| {
        io::Error::new(io::ErrorKind::InvalidInput, format!("{} is not valid UTF-8", path.display()))
    })
}

fn write(path: &str, text: &str) -> io::Result<()> {
    let path = Path::new(path);
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::write(path, text)?;
    let mode = if text.starts_with("#!") { 0o755 } else { 0o644 };
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
}
