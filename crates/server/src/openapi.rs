//! The OpenAPI document: what the handlers declare, and what is true of them all.

use callboard_core::attempt::Artifact;
use callboard_core::leaderboard::By;
use callboard_engine::board::wire::Failure;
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
        for (status, description) in
            [("4XX", "The request was refused"), ("503", "The database failed, or the usher is turned off")]
        {
            let content = Content::new(Some(Ref::from_schema_name("Failure")));
            let response =
                ResponseBuilder::new().description(description).content("application/json", content);
            operation.responses.responses.insert(status.into(), response.build().into());
        }
    }
    document.to_json().expect("the document has only text for keys")
}

fn operations(document: &mut OpenApi) -> impl Iterator<Item = &mut utoipa::openapi::path::Operation> {
    let items = document.paths.paths.values_mut();
    items
        .flat_map(|item| [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete])
        .flatten()
}
