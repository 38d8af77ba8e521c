//! The files elsewhere that a user's settings lead to, and that the sandbox has to show with them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use walkdir::WalkDir;

use super::settings_file;
use crate::Env;
use crate::project::normalized;
use crate::sandbox::is_code;

/// Folders of other people's software, whose links are not the user's doing.
const INSTALLED: [&str; 3] = ["extensions", "node_modules", "plugins"];

/// The settings whose value names files that the CLI, or its way of signing in, has to read.
#[rustfmt::skip]
const NAMING_FILES: &[&str] = &[
    "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "instructions", "model_catalog_json",
    "model_instructions_file",
];

/// How Claude Code and Gemini import another file into their instructions.
static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|\s)@((?:\\ |[^\s#])+)").expect("the pattern is valid"));

/// What the file or folder of settings at `path` links to, imports and runs.
pub(super) fn of(path: &Path, env: &Env) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    let walk = WalkDir::new(path).max_depth(2).into_iter();
    for entry in walk.filter_entry(|it| !INSTALLED.iter().any(|name| it.file_name() == *name)).flatten() {
        let file = entry.path();
        if entry.path_is_symlink() {
            found.insert(file.to_owned());
        }
        match file.extension().and_then(|ending| ending.to_str()) {
            Some("md") if entry.depth() == 0 || path.ends_with("rules") => add_imports(file, env, &mut found),
            Some("json" | "jsonc") if entry.depth() == 0 => {
                add_named("", &settings_file::json(file), env, &mut found)
            }
            Some("toml") if entry.depth() == 0 => add_named("", &settings_file::toml(file), env, &mut found),
            _ => {}
        }
    }
    found
}

fn add_imports(file: &Path, env: &Env, found: &mut BTreeSet<PathBuf>) {
    let text = fs::read_to_string(file).unwrap_or_default();
    let prose = text.split("```").step_by(2);
    for import in prose.flat_map(|prose| IMPORT.captures_iter(prose)) {
        let name = import[1].replace("\\ ", " ");
        // Where the file is a link, a relative import may start from either of its folders.
        for from in [file.to_owned()].into_iter().chain(file.canonicalize()) {
            let path = normalized(&env.expand_home(&name).unwrap_or_else(|| from.with_file_name(&name)));
            if path.is_file() && found.insert(path.clone()) {
                add_imports(&path, env, found);
            }
        }
    }
}

/// Of a hook's or a server's command only the programs count, since it may also name a file that it writes.
fn add_named(name: &str, value: &Value, env: &Env, found: &mut BTreeSet<PathBuf>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| add_named(name, value, env, found)),
        Value::Array(items) => items.iter().for_each(|item| add_named(name, item, env, found)),
        Value::String(text) if NAMING_FILES.contains(&name) || ["command", "args"].contains(&name) => {
            let words = shlex::split(text).unwrap_or_default().into_iter().chain([text.clone()]);
            let paths = words.map(|word| env.expand_home(&word).unwrap_or_else(|| word.into()));
            let files = paths.filter(|path| path.is_absolute() && path.is_file());
            found.extend(files.filter(|file| NAMING_FILES.contains(&name) || is_code(file)));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::files;

    #[test]
    fn imports_and_scripts_are_followed_and_files_that_are_only_mentioned_are_not() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let settings = r#"{"apiKeyHelper": "cat ~/key", "hooks": [{"command": "sh $HOME/hook.sh >> ~/log"}],
            "permissions": {"deny": ["~/private"]}}"#;
        for (name, text) in [
            (".cli/NOTES.md", "See @style.md and `@~/private`.\n```\n@~/private\n```"),
            (".cli/style.md", "@~/team/rules.md @NOTES.md"),
            (".cli/settings.json", settings),
        ] {
            files::replace(&home.join(name), text.as_bytes()).unwrap();
        }
        for name in ["team/rules.md", "private", "key", "hook.sh", "log"] {
            files::replace(&home.join(name), b"").unwrap();
        }
        let env = Env::from_iter([("HOME", home.to_str().unwrap())]);
        let found = |name| Vec::from_iter(of(&home.join(name), &env));
        let imported = [".cli/NOTES.md", ".cli/style.md", "team/rules.md"];
        assert_eq!(found(".cli/NOTES.md"), imported.map(|name| home.join(name)));
        assert_eq!(found(".cli/settings.json"), ["hook.sh", "key"].map(|name| home.join(name)));
    }
}
