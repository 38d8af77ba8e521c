//! Giving Gemini an MCP server. It has no flag for one, and takes other files of settings only from root, so it
//! gets a copy of the user's settings with the server added.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::Launch;
use crate::Error;
use crate::adapters::McpServer;
use crate::adapters::side_files::entries;
use crate::error::IoContext;

const FILE: &str = "settings.json";

pub(super) fn give(launch: &mut Launch, server: &McpServer) -> Result<(), Error> {
    // If the settings cannot be parsed, Gemini reports the error itself.
    let own = fs::read_to_string(launch.folder.join(FILE)).unwrap_or_default();
    let Some(settings) = with_server(&own, server) else { return Ok(()) };
    if launch.sandboxed {
        launch.program.read.retain(|path| !path.ends_with(Path::new(".gemini").join(FILE)));
    } else {
        let home = launch.private_folder().join("home");
        launch.history = home.join(".gemini");
        mirror(&launch.folder, &launch.history).cannot("write in", &home)?;
        launch.program.env.insert("GEMINI_CLI_HOME".into(), home.to_string_lossy().into_owned());
    }
    let copy = launch.history.join(FILE);
    fs::write(&copy, settings.to_string()).cannot("write", &copy)
}

fn with_server(text: &str, server: &McpServer) -> Option<Value> {
    let mut settings: Map<String, Value> = match text.trim_start_matches('\u{feff}').trim() {
        "" => Map::new(),
        text => serde_json_lenient::from_str(text)
            .inspect_err(|_| tracing::debug!("cannot parse Gemini's settings"))
            .ok()?,
    };
    let servers = settings.entry("mcpServers").or_insert(json!({})).as_object_mut()?;
    servers.remove(McpServer::USERS_OWN);
    servers.insert(McpServer::NAME.into(), server.entry());
    let mut settings = Value::from(settings);
    if let Some(Value::Array(allowed)) = settings.pointer_mut("/mcp/allowed")
        && !allowed.is_empty()
    {
        allowed.push(McpServer::NAME.into());
    }
    // The project's settings may have that server too.
    let own = settings.as_object_mut()?.entry("mcp").or_insert(json!({})).as_object_mut()?;
    own.entry("excluded").or_insert(json!([])).as_array_mut()?.push(McpServer::USERS_OWN.into());
    Some(settings)
}

/// Links to all that Gemini reads in the home folder but its settings, so that the login stays the user's own.
fn mirror(folder: &Path, copy: &Path) -> std::io::Result<()> {
    fs::create_dir_all(copy)?;
    for entry in entries(folder).iter().filter(|entry| !entry.ends_with(FILE)) {
        symlink(entry, copy.join(entry.file_name().unwrap_or_default()))?;
    }
    let beside = [".agents", ".env"].into_iter().filter(|name| folder.with_file_name(name).exists());
    beside.into_iter().try_for_each(|name| symlink(folder.with_file_name(name), copy.with_file_name(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_settings_are_kept_and_their_own_callboard_server_is_not() {
        let env = [("CALLBOARD_TOKEN".into(), "secret".into())].into();
        let server = McpServer { program: "/bin/callboard".into(), args: vec!["mcp".into()], env };
        let own = "\u{feff}{ // mine\r\n\"mcp\": {\"allowed\": [\"a\"]}, \"mcpServers\": {\"a\": {}, \"callboard\": {}}}";
        let entry = json!({"command": "/bin/callboard", "args": ["mcp"], "env": {"CALLBOARD_TOKEN": "${CALLBOARD_TOKEN}"}});
        let expected = json!({"mcp": {"allowed": ["a", "callboard-agent"], "excluded": ["callboard"]}, "mcpServers": {"a": {}, "callboard-agent": entry}});
        assert_eq!(with_server(own, &server), Some(expected));
        assert_eq!(with_server("{", &server), None);
    }
}
