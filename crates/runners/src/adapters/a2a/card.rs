//! A remote agent's card: what it is for, and how it is spoken to.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use a2a::{TRANSPORT_PROTOCOL_HTTP_JSON, TRANSPORT_PROTOCOL_JSONRPC};
use callboard_core::Runner;
use callboard_core::text::{count, headline};
use reqwest::{Method, StatusCode, Url};
use serde::Deserialize;
use serde_json::{Value, json};

use super::origin::Origin;
use crate::Env;
use crate::adapters::Failure;
use crate::adapters::http::{read_body, transport};

const WELL_KNOWN: &str = "/.well-known/agent-card.json";
/// The limit on what is taken from a card. It is enough for routing, and keeps one card from outweighing other agents.
const MAX_LISTED: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Binding {
    JsonRpc,
    Rest,
    /// JSON-RPC as in version 0.3.
    Legacy,
}

#[derive(Debug)]
pub struct Card {
    written: CardJson,
    pub(super) endpoint: Url,
    pub(super) binding: Binding,
    pub(super) tenant: Option<String>,
}

/// A card as an agent serves it. The SDK's own type refuses a card of version 0.3, and one whose skills lack tags.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CardJson {
    name: String,
    description: Option<String>,
    skills: Option<Vec<Skill>>,
    capabilities: Option<Capabilities>,
    security_schemes: Option<BTreeMap<String, Value>>,
    supported_interfaces: Option<Vec<Interface>>,
    // Version 0.3 has the following fields in place of the list of interfaces.
    url: Option<String>,
    preferred_transport: Option<String>,
    additional_interfaces: Option<Vec<Interface>>,
}

#[derive(Debug, Deserialize)]
struct Skill {
    name: Option<String>,
    description: Option<String>,
    tags: Option<Vec<String>>,
    examples: Option<Vec<String>>,
}

#[derive(Debug, Deserialize)]
struct Capabilities {
    streaming: Option<bool>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Interface {
    url: String,
    #[serde(alias = "transport")]
    protocol_binding: Option<String>,
    protocol_version: Option<String>,
    tenant: Option<String>,
}

impl Interface {
    fn binding(&self, usual_version: &str) -> Option<Binding> {
        let major = self.protocol_version.as_deref().unwrap_or(usual_version).split('.').next()?;
        match (self.protocol_binding.as_deref().unwrap_or(TRANSPORT_PROTOCOL_JSONRPC), major) {
            (TRANSPORT_PROTOCOL_JSONRPC, "1") => Some(Binding::JsonRpc),
            (TRANSPORT_PROTOCOL_HTTP_JSON, "1") => Some(Binding::Rest),
            (TRANSPORT_PROTOCOL_JSONRPC, "0") => Some(Binding::Legacy),
            _ => None,
        }
    }
}

/// The card of a remote runner, if it comes within a few seconds.
pub async fn fetch_card(env: &Env, runner: &Runner, with_key: bool) -> Result<Card, Failure> {
    Card::fetch(&Origin::new(env, runner, with_key)?, Duration::from_secs(3)).await
}

impl Card {
    pub(super) async fn fetch(origin: &Origin, patience: Duration) -> Result<Self, Failure> {
        let text = tokio::time::timeout(patience, download(origin)).await.unwrap_or_else(|_| {
            Err(Failure::Unusable(format!("its card did not come within {}s", patience.as_secs())))
        })?;
        let written = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
            let cause = headline(&error.to_string(), 200);
            Failure::Unusable(format!("its card cannot be read: {cause}; check the runner's `url`"))
        })?;
        Self::new(written, origin)
    }

    fn new(mut written: CardJson, origin: &Origin) -> Result<Self, Failure> {
        let current = written.supported_interfaces.take().into_iter().flatten().map(|it| (it, "1"));
        let (url, protocol_binding) = (written.url.take(), written.preferred_transport.take());
        let main = url.map(|url| Interface { url, protocol_binding, protocol_version: None, tenant: None });
        let older = main.into_iter().chain(written.additional_interfaces.take().into_iter().flatten());
        let usable = current.chain(older.map(|it| (it, "0"))).filter_map(|(interface, version)| {
            Some((origin.url.join(&interface.url).ok()?, interface.binding(version)?, interface.tenant))
        });
        // Behind a proxy, a card often names an internal host. Its path is still right, so the path is used with our
        // origin.
        let chosen = usable.min_by_key(|(url, binding, _)| (!origin.holds(url), *binding == Binding::Legacy));
        let (endpoint, binding, tenant) = chosen.ok_or(Failure::Unusable(
            "its card offers neither JSON-RPC nor HTTP+JSON in A2A 1, nor JSON-RPC in 0.3".into(),
        ))?;
        Ok(Self { written, endpoint, binding, tenant: tenant.filter(|tenant| !tenant.is_empty()) })
    }

    pub(super) fn streams(&self) -> bool {
        self.written.capabilities.as_ref().is_some_and(|can| can.streaming == Some(true))
    }

    /// The header in which the agent wants its key. `None` if it takes a bearer token.
    pub(super) fn key_header(&self) -> Option<String> {
        let header = |scheme: &Value| {
            let scheme = scheme.get("apiKeySecurityScheme").unwrap_or(scheme);
            let place = scheme.get("location").or_else(|| scheme.get("in"))?;
            scheme["name"].as_str().filter(|_| place == "header").map(String::from)
        };
        self.written.security_schemes.as_ref()?.values().map(header).collect::<Option<Vec<_>>>()?.pop()
    }

    /// A card with only what routing reads, so that an agent cannot give itself a position, permissions
    /// or a runner.
    pub fn listing(&self) -> String {
        let lines = |texts: &Option<Vec<String>>| -> Vec<String> {
            texts.iter().flatten().take(MAX_LISTED).map(|text| line(text)).collect()
        };
        let skills = self.written.skills.iter().flatten().take(MAX_LISTED).map(|skill| {
            json!({
                "name": skill.name.as_deref().map(line),
                "description": skill.description.as_deref().map(line),
                "tags": lines(&skill.tags),
                "examples": lines(&skill.examples),
            })
        });
        let listing = json!({
            "name": line(&self.written.name),
            "description": self.written.description.as_deref().map(line),
            "url": self.endpoint.path(),
            "skills": skills.collect::<Vec<_>>(),
        });
        format!("{listing:#}\n")
    }
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let skills = count(self.written.skills.as_ref().map_or(0, Vec::len), "skill");
        let binding = match self.binding {
            Binding::JsonRpc => "JSON-RPC",
            Binding::Rest => "HTTP+JSON",
            Binding::Legacy => "JSON-RPC of version 0.3",
        };
        write!(f, "{} ({skills}, over {binding})", headline(&line(&self.written.name), 80))
    }
}

/// Text that is safe to show in a terminal.
fn line(text: &str) -> String {
    headline(&text.replace(char::is_control, " "), 1000)
}

/// The configured URL is the card's own, or has the card under it, or is an endpoint on the card's host.
async fn download(origin: &Origin) -> Result<String, Failure> {
    let get = |path: &str| {
        let mut url = origin.url.clone();
        url.set_path(path);
        origin.request(Method::GET, &url).send()
    };
    let path = origin.url.path().trim_end_matches('/');
    let is_card = path.ends_with(".json");
    let first = if is_card { path.to_owned() } else { format!("{path}{WELL_KNOWN}") };
    let mut response = get(&first).await.map_err(transport)?;
    if response.status() == StatusCode::NOT_FOUND && !is_card && !path.is_empty() {
        response = get(WELL_KNOWN).await.map_err(transport)?;
    }
    read_body(origin.accept(response).await?, |_| {}).await
}
