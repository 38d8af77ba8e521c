//! Agents that are named in a tool's own settings: Codex, OpenCode and Claude Code's plugins.

use std::path::{Path, PathBuf};

use callboard_core::agent::Format;

use super::fields::{Fields, Node, same_key};
use super::syntax::{self, ParseError};
use super::{Reading, Syntax, load};

/// Reads one agent's file, or a `config.toml` with `[agents.NAME]` tables.
pub fn read_codex(reading: &mut Reading, document: &Node, format: Option<Format>) {
    let fields = document.fields();
    let stem = reading.stem();
    let is_config = same_key(&stem, "config");
    if !is_config
        && (fields.has("developer_instructions") || (fields.has("name") && fields.has("description")))
    {
        return add_codex(reading, &fields.text("name").unwrap_or(stem), fields);
    }
    if same_key(&stem, "callboard") {
        return reading.skip("a Callboard config is not an agent file; use it with `-C` and its folder");
    }
    // The table also holds plain settings, such as `max_threads`.
    let roles = fields.table("agents").0.iter().filter(|(_, role)| matches!(role, Node::Map(_)));
    for (id, role) in roles.clone() {
        let mut merged = match role.fields().text("config_file").map(|file| included_toml(reading, &file)) {
            None => Vec::new(),
            Some(Ok(entries)) => entries,
            Some(Err(cause)) => {
                reading.skip(format!("the `config_file` of agent `{id}`: {cause}"));
                continue;
            }
        };
        let unset = role.fields().0.iter().filter(|(key, _)| !Fields(&merged).has(key));
        merged.extend(unset.cloned().collect::<Vec<_>>());
        add_codex(reading, id, Fields(&merged));
    }
    if roles.count() == 0 && !(is_config && format.is_some()) {
        reading.pass_over("no `developer_instructions`");
    }
}

fn add_codex(reading: &mut Reading, id: &str, fields: Fields<'_>) {
    reading.add(id, fields, Format::Codex, |agent| agent.persona = fields.text("developer_instructions"));
}

fn included_toml(reading: &mut Reading, file: &str) -> Result<Vec<(String, Node)>, String> {
    let path = reading.path.with_file_name(file);
    let explain = |fault: ParseError| format!("{file}:{}: {}", fault.line, fault.message);
    reading.included.push(path.clone());
    let (text, _) = load(&path, Syntax::Toml).map_err(explain)?;
    Ok(syntax::toml(&text).map_err(explain)?.fields().0.to_vec())
}

pub fn read_opencode(reading: &mut Reading, config: Fields<'_>) {
    for (id, node) in config.table("agent").0 {
        let fields = node.fields();
        let mut persona = fields.text("prompt");
        if let Some(file) = persona.as_deref().and_then(|text| text.strip_prefix("{file:")?.strip_suffix('}'))
        {
            match included_prompt(reading, file) {
                Ok(text) => persona = Some(text),
                Err(cause) => {
                    reading.skip(format!("the prompt of agent `{id}`: {file}: {cause}"));
                    continue;
                }
            }
        }
        reading.add(id, fields, Format::Opencode, |agent| agent.persona = persona);
    }
}

/// A prompt is sent to a model, so a cloned project must not be able to name the user's private files.
fn included_prompt(reading: &mut Reading, file: &str) -> Result<String, String> {
    let real = |file| reading.path.with_file_name(file).canonicalize().map_err(|error| error.to_string());
    let path = real(file)?;
    if !path.starts_with(real(".")?) {
        return Err("outside the config's folder".to_owned());
    }
    let (text, _) = load(&path, Syntax::Markdown).map_err(|fault| fault.message)?;
    reading.included.push(path);
    Ok(text.trim().to_owned())
}

/// The name and `agents` folder of each Claude Code plugin that is installed for this project
/// and not switched off.
pub fn claude_plugins(users_folder: &Path, project: &Path) -> Vec<(String, PathBuf)> {
    let json = |path: PathBuf| syntax::json(&load(&path, Syntax::Json).ok()?.0).ok();
    let Some(installed) = json(users_folder.join("plugins/installed_plugins.json")) else {
        return Vec::new();
    };
    let projects_folder = project.join(".claude");
    let settings = [
        projects_folder.join("settings.local.json"),
        projects_folder.join("settings.json"),
        users_folder.join("settings.json"),
    ];
    let settings: Vec<Node> = settings.into_iter().filter_map(json).collect();
    let folder = |(key, installs): &(String, Node)| {
        let switch =
            settings.iter().find_map(|file| file.fields().table("enabledPlugins").get(key)?.as_flag());
        let mut installs = installs.items().iter().map(Node::fields);
        let install =
            installs.find(|install| install.text("projectPath").is_none_or(|path| project == &path))?;
        let name = key.split('@').next()?.to_owned();
        (switch != Some(false)).then_some((name, Path::new(&install.text("installPath")?).join("agents")))
    };
    installed.fields().table("plugins").0.iter().filter_map(folder).collect()
}
