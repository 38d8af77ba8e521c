//! What the sandbox lets programs reach.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The setting `[sandbox] network`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Network {
    /// Any host, from a network of the program's own where there is one to be had.
    Open,
    /// The machine's own network, with all its services.
    Shared,
    /// Only the runner's API, the project's registries and the hosts that the config lists.
    Allowlist,
    Off,
}

impl From<Network> for Value {
    fn from(network: Network) -> Self {
        match network {
            Network::Open => true.into(),
            Network::Shared => "shared".into(),
            Network::Allowlist => "allowlist".into(),
            Network::Off => false.into(),
        }
    }
}

impl Network {
    const ALL: [Self; 4] = [Self::Open, Self::Off, Self::Allowlist, Self::Shared];
}

impl TryFrom<Value> for Network {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let found = Self::ALL.into_iter().find(|&network| Value::from(network) == value);
        found.ok_or(r#"`network` must be true, false, "allowlist" or "shared""#)
    }
}

impl JsonSchema for Network {
    fn schema_name() -> Cow<'static, str> {
        "Network".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "enum": Self::ALL })
    }
}
