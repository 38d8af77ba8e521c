//! A tool: its schemas, from the types that it takes and gives, and the function that does it.

use std::sync::Arc;

use callboard_core::Problem;
use callboard_core::text::headline;
use callboard_engine::Error;
use futures_util::future::BoxFuture;
use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Call;

/// What a call does to the world, which clients go by when they ask their user.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Reads,
    /// It only adds to the board.
    Adds,
    /// It sets agents or checks to work, which spends and may reach the network.
    Spends,
    /// It ends work, or replaces what was there.
    Ends,
}

type Function = dyn Fn(Arc<Call>, JsonObject) -> BoxFuture<'static, Result<Value, Error>> + Send + Sync;

pub(super) struct Tool {
    pub definition: rmcp::model::Tool,
    function: Box<Function>,
}

impl Tool {
    pub fn new<In, Out, Work>(
        name: &'static str,
        effect: Effect,
        description: &'static str,
        function: fn(Arc<Call>, In) -> Work,
    ) -> Self
    where
        In: DeserializeOwned + JsonSchema + Send + 'static,
        Out: Serialize + JsonSchema,
        Work: Future<Output = Result<Out, Error>> + Send + 'static,
    {
        let annotations = ToolAnnotations::new()
            .read_only(effect == Effect::Reads)
            .destructive(effect == Effect::Ends)
            .idempotent(matches!(effect, Effect::Reads | Effect::Ends))
            .open_world(effect == Effect::Spends);
        let input = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(without_null));
        let output = SchemaSettings::draft2020_12().for_serialize();
        let definition = rmcp::model::Tool::new(name, description, schema::<In>(input))
            .with_title(name[..1].to_uppercase() + &name[1..].replace('_', " "))
            .with_raw_output_schema(schema::<Out>(output))
            .with_annotations(annotations);
        let function = move |call, arguments| -> BoxFuture<'static, _> {
            Box::pin(async move {
                let result = function(call, parse(arguments)?).await?;
                Ok(serde_json::to_value(result).expect("a result has only text for keys"))
            })
        };
        Self { definition, function: Box::new(function) }
    }

    pub async fn call(&self, call: Arc<Call>, arguments: JsonObject) -> Result<Value, Error> {
        (self.function)(call, arguments).await
    }
}

/// Some models send `null` for each argument that they leave out.
fn parse<In: DeserializeOwned>(mut arguments: JsonObject) -> Result<In, Problem> {
    arguments.retain(|_, value| !value.is_null());
    serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| {
        let place =
            Some(error.path().to_string()).filter(|path| path != ".").map(|path| format!(" `{path}`"));
        Problem::new(headline(&format!("bad argument{}: {}", place.unwrap_or_default(), error.inner()), 600))
    })
}

/// With no references and no formats of Rust's own, since not every client or model knows them.
fn schema<T: JsonSchema>(settings: SchemaSettings) -> Arc<JsonObject> {
    let plain = RecursiveTransform(|schema: &mut Schema| drop(schema.remove("format")));
    let settings = settings.with_transform(plain).with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    let mut schema = std::mem::take(settings.into_generator().into_root_schema_for::<T>().ensure_object());
    schema.retain(|key, _| key != "title" && key != "description");
    Arc::new(schema)
}

/// An argument that is not required needs no second type, which some models' APIs refuse.
fn without_null(schema: &mut Schema) {
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(types) = schema.get_mut("type")
        && let Some([kept, null]) = types.as_array().map(Vec::as_slice)
        && null == "null"
    {
        *types = kept.clone();
    }
}
