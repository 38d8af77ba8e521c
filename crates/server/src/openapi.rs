//! The OpenAPI document: what the handlers declare, and what is true of them all.

use callboard_core::attempt::Artifact;
use callboard_core::leaderboard::By;
use callboard_engine::board::wire::Failure;
use serde_json::{Value, json};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};

pub const PATH: &str = "/api/v1/openapi.json";

/// The schemas are those that no body refers to.
#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Callboard", description = "A shared board of tasks for AI agents."),
    components(schemas(Artifact, By, Failure))
)]
struct Outline;

pub fn document(public: OpenApi, mut private: OpenApi) -> String {
    let mut document = <Outline as utoipa::OpenApi>::openapi();
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", scheme);
    for operation in operations(&mut private) {
        operation.security = Some(vec![SecurityRequirement::new("token", Vec::<String>::new())]);
    }
    document.merge(public);
    document.merge(private);
    for operation in operations(&mut document) {
        for (status, description) in [("4XX", "The request was refused"), ("503", "The database failed")] {
            let content = Content::new(Some(Ref::from_schema_name("Failure")));
            let response =
                ResponseBuilder::new().description(description).content("application/json", content);
            operation.responses.responses.insert(status.into(), response.build().into());
        }
    }
    let mut document = serde_json::to_value(document).expect("the document has only text for keys");
    widen_unsigned(&mut document);
    close_sources(&mut document);
    limit_checks_to_one_test(&mut document);
    document.to_string()
}

/// A criterion's source has one key, which names its kind, and so has a test in it. Utoipa leaves both open.
fn close_sources(document: &mut Value) {
    for source in document["components"]["schemas"]["Source"]["oneOf"].as_array_mut().into_iter().flatten() {
        source["maxProperties"] = 1.into();
        if let Some(test) = source.pointer_mut("/properties/test") {
            test["maxProperties"] = 1.into();
        }
    }
}

/// Utoipa allows the key of a second test beside the first, as long as its value has the wrong type.
fn limit_checks_to_one_test(document: &mut Value) {
    let schemas = &mut document["components"]["schemas"];
    let tests = schemas["Test"]["oneOf"].as_array().into_iter().flatten();
    let keys: Value = tests.map(|test| json!({ "required": test["required"] })).collect();
    schemas["Check"]["oneOf"] = keys;
}

/// Utoipa describes an unsigned number by the signed format of its size, which leaves out half of its values.
fn widen_unsigned(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(widen_unsigned),
        Value::Object(fields) => {
            if fields.get("minimum").is_some_and(Value::is_u64) && !fields.contains_key("maximum") {
                let unsigned = match fields.get("format").and_then(Value::as_str) {
                    Some("int32") => Some(("uint32", u32::MAX.into())),
                    Some("int64") => Some(("uint64", u64::MAX)),
                    _ => None,
                };
                if let Some((format, most)) = unsigned {
                    fields.extend([("format".into(), format.into()), ("maximum".into(), most.into())]);
                }
            }
            fields.values_mut().for_each(widen_unsigned);
        }
        _ => {}
    }
}

fn operations(document: &mut OpenApi) -> impl Iterator<Item = &mut utoipa::openapi::path::Operation> {
    let items = document.paths.paths.values_mut();
    items
        .flat_map(|item| [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete])
        .flatten()
}
