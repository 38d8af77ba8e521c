//! What OpenCode's providers need: the variables of their keys, and the hosts of their APIs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::config;
use crate::Env;
use crate::log::parse_private_json;

/// The providers whose variables are not just `NAME_API_KEY`, by the start of their names, from the catalog in OpenCode
/// 1.19.5. It serves until OpenCode has fetched a catalog of its own.
const VARIABLES: &[(&str, &str)] = &[
    ("alibaba-coding-plan", "ALIBABA_CODING_PLAN_API_KEY"),
    ("alibaba-token-plan", "ALIBABA_TOKEN_PLAN_API_KEY"),
    ("alibaba", "DASHSCOPE_API_KEY"),
    ("amazon-bedrock", "AWS_ACCESS_KEY_ID AWS_BEARER_TOKEN_BEDROCK AWS_REGION"),
    ("azure-cognitive", "AZURE_COGNITIVE_SERVICES_RESOURCE_NAME AZURE_COGNITIVE_SERVICES_API_KEY"),
    ("azure", "AZURE_RESOURCE_NAME AZURE_API_KEY"),
    ("cloudflare-ai-gateway", "CLOUDFLARE_API_TOKEN CLOUDFLARE_ACCOUNT_ID CLOUDFLARE_GATEWAY_ID"),
    ("cloudflare-workers-ai", "CLOUDFLARE_ACCOUNT_ID CLOUDFLARE_API_KEY"),
    ("databricks", "DATABRICKS_HOST DATABRICKS_TOKEN"),
    ("fireworks-ai", "FIREWORKS_API_KEY"),
    ("github-copilot", "GITHUB_TOKEN"),
    ("gitlab", "GITLAB_TOKEN"),
    ("google-vertex", "GOOGLE_VERTEX_PROJECT GOOGLE_VERTEX_LOCATION GOOGLE_APPLICATION_CREDENTIALS"),
    ("google", "GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_API_KEY GEMINI_API_KEY"),
    ("huggingface", "HF_TOKEN"),
    ("kimi", "KIMI_API_KEY"),
    ("minimax", "MINIMAX_API_KEY"),
    ("moonshotai", "MOONSHOT_API_KEY"),
    ("ollama-cloud", "OLLAMA_API_KEY"),
    ("opencode", "OPENCODE_API_KEY"),
    ("togetherai", "TOGETHER_API_KEY"),
    ("vercel", "AI_GATEWAY_API_KEY"),
    ("zai", "ZHIPU_API_KEY"),
    ("zhipuai", "ZHIPU_API_KEY"),
];

/// The hosts of the providers whose address neither the catalog nor the user's config has to give.
const HOSTS: &[(&str, &str)] = &[
    ("anthropic", "api.anthropic.com"),
    ("deepseek", "api.deepseek.com"),
    ("github-copilot", "*.githubcopilot.com"),
    ("google", "generativelanguage.googleapis.com"),
    ("groq", "api.groq.com"),
    ("mistral", "api.mistral.ai"),
    ("openai", "api.openai.com auth.openai.com chatgpt.com"),
    ("opencode", "opencode.ai"),
    ("openrouter", "openrouter.ai"),
    ("xai", "api.x.ai"),
];

/// The list of providers and models that OpenCode has fetched.
#[derive(Default, Deserialize)]
pub(super) struct Catalog(BTreeMap<String, Entry>);

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    env: Vec<String>,
    api: Option<String>,
}

impl Catalog {
    pub fn file(env: &Env) -> Option<PathBuf> {
        let cached = || Some(config::folder(env, "XDG_CACHE_HOME", ".cache")?.join("models.json"));
        env.path("OPENCODE_MODELS_PATH").or_else(cached).filter(|file| file.is_file())
    }

    pub fn of(env: &Env) -> Self {
        Self::file(env).and_then(|file| parse_private_json(&file)).unwrap_or_default()
    }

    pub fn variables(&self, provider: &str) -> Vec<String> {
        match (self.0.get(provider), VARIABLES.iter().find(|(start, _)| provider.starts_with(start))) {
            (Some(entry), _) => entry.env.clone(),
            (None, Some((_, variables))) => variables.split(' ').map(str::to_owned).collect(),
            (None, None) => vec![format!("{}_API_KEY", provider.to_uppercase().replace(['-', '.'], "_"))],
        }
    }

    pub fn url(&self, provider: &str) -> Option<&str> {
        self.0.get(provider)?.api.as_deref()
    }
}

pub(super) fn hosts(provider: &str) -> Vec<&'static str> {
    HOSTS.iter().filter(|(name, _)| *name == provider).flat_map(|(_, hosts)| hosts.split(' ')).collect()
}
