//! The OpenAPI document: the routes' own descriptions, and what they all share.

use consort_protocol::{ClientFrame, ErrorResponse, ServerEvent};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, ObjectBuilder, Ref, RefOr, ResponseBuilder, Schema, Type};

use crate::routes;

#[derive(OpenApi)]
#[openapi(
    info(title = "Consort", description = "A private AI assistant. The socket sends `ServerEvent` and takes `ClientFrame`."),
    components(schemas(ClientFrame, ServerEvent, ErrorResponse, consort_protocol::SearchMode, consort_protocol::ExportFormat, consort_protocol::openai::OpenAiErrorResponse)),
    security(("bearer" = [])),
)]
struct Root;

pub fn openapi() -> utoipa::openapi::OpenApi {
    let mut document = routes::all().describe(Root::openapi());
    if let Some(components) = &mut document.components {
        components
            .add_security_scheme("bearer", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    }
    for (name, path) in &mut document.paths.paths {
        let schema = Ref::from_schema_name(if name.starts_with("/v1") {
            "OpenAiErrorResponse"
        } else {
            "ErrorResponse"
        });
        let error = ResponseBuilder::new()
            .description("A refusal or failure")
            .content("application/json", Content::new(Some(schema)))
            .build();
        for operation in
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete]
                .into_iter()
                .flatten()
        {
            if let Some(RefOr::T(success)) = operation.responses.responses.get_mut("200")
                && let Some(RefOr::T(stream)) = success.content.get_mut("text/event-stream")
            {
                stream.schema = Some(event_of(stream.schema.take()));
            }
            operation.responses.responses.insert("default".to_owned(), error.clone().into());
        }
    }
    document
}

/// A stream's schema is that of one server-sent event, whose `data` is JSON of `payload` if that is given.
fn event_of(payload: Option<RefOr<Schema>>) -> RefOr<Schema> {
    let mut data = ObjectBuilder::new().schema_type(Type::String);
    if payload.is_some() {
        data = data.content_media_type("application/json").content_schema(payload);
    }
    ObjectBuilder::new().property("data", data).into()
}
