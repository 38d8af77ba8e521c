//! How each vendor's CLI is pointed at the scripted server.

use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cli {
    Claude,
    Codex,
    Gemini,
    Opencode,
}

pub struct Setup {
    /// The runner's kind, and the program.
    pub name: &'static str,
    /// If it is empty, the runner names none.
    pub model: &'static str,
    /// Paths from the home folder.
    pub settings_file: &'static str,
    pub login_file: &'static str,
    pub settings: String,
    /// Set for Callboard, which has to pass them on by itself.
    pub env: Vec<(&'static str, String)>,
}

impl Cli {
    pub fn setup(self, url: &str) -> Setup {
        let env = |pairs: &[(&'static str, &str)]| {
            pairs.iter().map(|&(name, value)| (name, value.into())).collect()
        };
        match self {
            Self::Claude => Setup {
                name: "claude",
                model: "sonnet",
                settings_file: ".claude/settings.json",
                login_file: ".claude/.credentials.json",
                settings: json!({"env": {"ANTHROPIC_BASE_URL": url}}).to_string(),
                env: env(&[
                    ("ANTHROPIC_API_KEY", "dummy"),
                    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                ]),
            },
            Self::Codex => Setup {
                name: "codex",
                // Later models get one JavaScript tool in place of a shell and `apply_patch`.
                model: "gpt-5.5",
                settings_file: ".codex/config.toml",
                login_file: ".codex/auth.json",
                settings: format!(
                    "model_provider = 'scripted'\nanalytics.enabled = false\nfeatures.plugins = false\n\
                     [model_providers.scripted]\nname = 'scripted'\nbase_url = '{url}/v1'\nenv_key = 'SCRIPTED_KEY'\n"
                ),
                env: env(&[("SCRIPTED_KEY", "dummy")]),
            },
            Self::Gemini => Setup {
                name: "gemini",
                model: "flash",
                settings_file: ".gemini/settings.json",
                login_file: ".gemini/oauth_creds.json",
                settings: json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "privacy": {"usageStatisticsEnabled": false},
                })
                .to_string(),
                env: env(&[("GEMINI_API_KEY", "dummy"), ("GOOGLE_GEMINI_BASE_URL", url)]),
            },
            Self::Opencode => Setup {
                name: "opencode",
                model: "scripted/model",
                settings_file: ".config/opencode/opencode.json",
                login_file: ".local/share/opencode/auth.json",
                settings: json!({"provider": {"scripted": {
                    "npm": "@ai-sdk/openai-compatible",
                    "env": ["SCRIPTED_API_KEY"],
                    "options": {"baseURL": format!("{url}/v1")},
                    "models": {"model": {}},
                }}})
                .to_string(),
                env: env(&[
                    ("SCRIPTED_API_KEY", "dummy"),
                    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                    ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
                    ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
                ]),
            },
        }
    }
}
