//! How a user sets up each preset's CLI for the scripted model, and what the CLI calls its tools.

use callboard_testkit::{Reply, Tool};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cli {
    Copilot,
    Qwen,
    Cline,
    Droid,
    Vibe,
}

/// The model that the user's settings choose, and another that they know.
pub const USUAL: &str = "usual-model";
pub const OTHER: &str = "other-model";
pub const KEY: &str = "dummy-scripted-key";
/// The variable that holds the key, for a CLI whose settings can name one.
const KEY_VARIABLE: &str = "SCRIPTED_KEY";

pub struct Setup {
    /// Paths from the home folder.
    pub settings_file: &'static str,
    pub instructions_file: &'static str,
    pub settings: String,
    pub env: Vec<(&'static str, String)>,
}

impl Cli {
    /// The name of its runner.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn program(self) -> String {
        if self == Self::Vibe { "vibe-acp".into() } else { self.name() }
    }

    /// What the CLI calls a model of the scripted server.
    pub fn model(self, name: &str) -> String {
        if self == Self::Droid { format!("custom:{name}") } else { name.into() }
    }

    pub fn setup(self, url: &str) -> Setup {
        let (url, both) = (format!("{url}/v1"), [USUAL, OTHER]);
        let key = (KEY_VARIABLE, KEY.to_owned());
        match self {
            Self::Copilot => Setup {
                settings_file: ".copilot/settings.json",
                instructions_file: ".copilot/copilot-instructions.md",
                settings: json!({"model": USUAL}).to_string(),
                env: vec![("COPILOT_PROVIDER_BASE_URL", url), ("COPILOT_PROVIDER_API_KEY", KEY.into())],
            },
            Self::Qwen => Setup {
                settings_file: ".qwen/settings.json",
                instructions_file: ".qwen/QWEN.md",
                settings: json!({
                    "$version": 4,
                    "security": {"auth": {"selectedType": "openai"}},
                    "model": {"name": USUAL},
                    "modelProviders": {
                        "openai": both.map(|id| json!({"id": id, "baseUrl": url, "envKey": KEY_VARIABLE})),
                    },
                    "privacy": {"usageStatisticsEnabled": false},
                })
                .to_string(),
                env: vec![key],
            },
            Self::Cline => {
                let chosen =
                    json!({"provider": "openai-compatible", "apiKey": KEY, "model": USUAL, "baseUrl": url});
                // Left to itself, Cline's ACP agent would use this account.
                let account =
                    json!({"provider": "cline", "auth": {"accessToken": "workos:a", "refreshToken": "r"}});
                Setup {
                    settings_file: ".cline/data/settings/providers.json",
                    instructions_file: "Documents/Cline/Rules/mine.md",
                    settings: cline_providers(&[chosen, account]),
                    env: Vec::new(),
                }
            }
            Self::Droid => {
                let custom = both.map(|name| {
                    json!({
                        "id": self.model(name), "model": name, "displayName": name, "baseUrl": url,
                        "apiKey": format!("${{{KEY_VARIABLE}}}"), "provider": "generic-chat-completion-api",
                    })
                });
                let usual = json!({"model": self.model(USUAL), "autonomyLevel": "high"});
                Setup {
                    settings_file: ".factory/settings.json",
                    instructions_file: ".factory/AGENTS.md",
                    settings: json!({"sessionDefaultSettings": usual, "customModels": custom}).to_string(),
                    env: vec![key, ("FACTORY_API_KEY", "dummy".into())],
                }
            }
            Self::Vibe => {
                let models = both
                    .map(|name| format!("{{ name = '{name}', alias = '{name}', provider = 'scripted' }}"));
                Setup {
                    settings_file: ".vibe/config.toml",
                    instructions_file: ".vibe/AGENTS.md",
                    settings: format!(
                        "active_model = '{USUAL}'\nmodels = [{}]\n\
                         providers = [{{ name = 'scripted', api_base = '{url}', \
                         api_key_env_var = '{KEY_VARIABLE}' }}]\n",
                        models.join(", ")
                    ),
                    env: vec![key],
                }
            }
        }
    }

    pub fn shell(self, command: &str) -> Reply {
        match self {
            Self::Copilot => call("bash", json!({"command": command, "description": "Run it"})),
            Self::Qwen => call("run_shell_command", json!({"command": command})),
            Self::Cline => call("run_commands", json!({"commands": [command]})),
            Self::Droid => call(
                "Execute",
                json!({"command": command, "summary": "Run it", "riskLevel": "low", "riskLevelReason": "A test"}),
            ),
            Self::Vibe => call("bash", json!({"command": command})),
        }
    }

    pub fn read(self, path: &str) -> Reply {
        match self {
            Self::Copilot => call("view", json!({"path": path})),
            Self::Qwen => call("read_file", json!({"file_path": path})),
            Self::Cline => call("read_files", json!({"files": [{"path": path}]})),
            Self::Droid => call("Read", json!({"file_path": path})),
            Self::Vibe => call("read_file", json!({"path": path})),
        }
    }

    pub fn edit(self, path: &str, old: &str, new: &str) -> Reply {
        match self {
            Self::Copilot => call("edit", json!({"path": path, "old_str": old, "new_str": new})),
            Self::Qwen | Self::Vibe => {
                call("edit", json!({"file_path": path, "old_string": old, "new_string": new}))
            }
            Self::Cline => call("editor", json!({"path": path, "old_text": old, "new_text": new})),
            Self::Droid => call("Edit", json!({"file_path": path, "old_str": old, "new_str": new})),
        }
    }

    /// The calls by which it uses a tool of an MCP server. Most have to load the tool first.
    pub fn mcp(self, server: &str, tool: &str, arguments: Value) -> Vec<Reply> {
        match self {
            Self::Copilot => vec![call(&format!("{server}-{tool}"), arguments)],
            Self::Qwen => {
                vec![call(
                    "tool_call",
                    json!({"name": format!("mcp__{server}__{tool}"), "arguments": arguments}),
                )]
            }
            Self::Cline => vec![call(&format!("{server}__{tool}"), arguments)],
            Self::Droid => {
                let name = format!("{server}___{tool}");
                vec![call("ToolSearch", json!({"query": format!("select:{name}")})), call(&name, arguments)]
            }
            Self::Vibe => {
                let function = format!("tools.mcp_{}.{tool}", server.replace('-', "_"));
                let code = format!("async function main() {{ return await {function}({arguments}); }}");
                vec![call("run_typescript", json!({"code": code}))]
            }
        }
    }
}

/// Cline's file of providers. The first was used last.
pub fn cline_providers(all: &[Value]) -> String {
    let entry = |settings: &Value| {
        let entry =
            json!({"settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"});
        (settings["provider"].as_str().unwrap().to_owned(), entry)
    };
    json!({"version": 1, "lastUsedProvider": all[0]["provider"], "providers": Value::from_iter(all.iter().map(entry))})
        .to_string()
}

fn call(name: &str, arguments: Value) -> Reply {
    Reply::tool(Tool::Own { name: name.into(), arguments })
}
