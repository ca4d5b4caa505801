//! OpenAI's Chat Completions API over Consort's runs, so that its clients need only a base URL and a key.

mod reply;
mod request;

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use consort_domain::error::Result;
use consort_protocol::openai::{
    Completion, CompletionRequest, ModelCard, ModelList, OpenAiError, OpenAiErrorResponse,
};
use consort_protocol::{ErrorCode, Mode, Problem};

use self::reply::Writer;
use crate::body::{Body, HISTORY_BYTES};
use crate::error::Reply;
use crate::extract::{Id, User};
use crate::router::{Routes, routes};
use crate::{Api, ApiError, Trace};

const MODELS: [(&str, Mode); 3] =
    [("consort", Mode::Auto), ("consort-deep", Mode::Deep), ("consort-agent", Mode::Agent)];
const NO_MODEL: &str = "There is no such model.";

pub(crate) fn routes() -> Routes {
    let unknown = any(async || {
        ApiError(
            Problem::not_found("route")
                .fix("Consort has only /v1/chat/completions and /v1/models."),
        )
    });
    (Routes::new().routes(routes!(complete)))
        .routes(routes!(list_models))
        .routes(routes!(get_model))
        .with(|router| router.route("/v1/{*unknown}", unknown).layer(map_response(reshape)))
}

/// Answers the last message, with the agents and the caller's documents and memories. The conversation is not kept.
#[utoipa::path(post, path = "/v1/chat/completions", request_body = CompletionRequest, responses(
    (status = 200, description = "In a stream, each event is a `Completion` but the last, which is `[DONE]`", content((Completion = "application/json"), ("text/event-stream"))),
))]
async fn complete(
    State(api): State<Arc<Api>>,
    User(caller): User,
    Trace(trace_id): Trace,
    Body(request): Body<CompletionRequest, HISTORY_BYTES>,
) -> Reply<Response> {
    let most_tokens = request.max_completion_tokens.or(request.max_tokens);
    let (streams, model) = (request.stream == Some(true), request.model.clone());
    let with_usage =
        request.stream_options.as_ref().is_some_and(|options| options.include_usage == Some(true));
    let (asked, created) =
        (request::read(request, mode(&model)?)?, api.app.deployment.now() / 1_000);
    let (run, events) = api.ask_ephemeral(caller, asked, trace_id).await?;
    let writer = Writer::new(format!("chatcmpl-{run}"), created, model, events, most_tokens);
    if streams { writer.stream(with_usage).await } else { writer.whole().await }
}

/// The three ways of answering, as models.
#[utoipa::path(get, path = "/v1/models", responses((status = 200, body = ModelList)))]
async fn list_models(_: User) -> Json<ModelList> {
    Json(ModelList { object: "list".to_owned(), data: MODELS.map(|(id, _)| card(id)).into() })
}

/// One of those models.
#[utoipa::path(get, path = "/v1/models/{id}", params(("id" = String, Path)), responses((status = 200, body = ModelCard)))]
async fn get_model(_: User, Id(id): Id) -> Reply<Json<ModelCard>> {
    Ok(Json(mode(&id).map(|_| card(&id))?))
}

fn card(id: &str) -> ModelCard {
    ModelCard {
        id: id.to_owned(),
        object: "model".to_owned(),
        created: 0,
        owned_by: "consort".to_owned(),
    }
}

fn mode(model: &str) -> Result<Mode, Problem> {
    let unknown = || {
        Problem::new(ErrorCode::NotFound, NO_MODEL)
            .fix("Use consort, consort-deep or consort-agent.")
    };
    MODELS.into_iter().find(|(id, _)| *id == model).map(|(_, mode)| mode).ok_or_else(unknown)
}

fn error(problem: &Problem) -> OpenAiErrorResponse {
    let (kind, code) = match problem.code {
        ErrorCode::Unauthorized => ("authentication_error", "invalid_api_key"),
        ErrorCode::NotFound if problem.message == NO_MODEL => {
            ("invalid_request_error", "model_not_found")
        }
        ErrorCode::RateLimited => ("rate_limit_error", "rate_limit_exceeded"),
        ErrorCode::BudgetExceeded => ("insufficient_quota", "insufficient_quota"),
        ErrorCode::RunFailed | ErrorCode::Internal => ("server_error", "server_error"),
        _ => ("invalid_request_error", "invalid_request"),
    };
    OpenAiErrorResponse {
        error: OpenAiError {
            message: problem.with_fix(),
            kind: kind.to_owned(),
            param: None,
            code: code.to_owned(),
        },
    }
}

/// Rewrites any of the API's own errors in OpenAI's shape.
async fn reshape(response: Response) -> Response {
    let Some(problem) = response.extensions().get::<Problem>().cloned() else { return response };
    // OpenAI's clients would repeat these, and Consort has already tried all that could help.
    let hopeless =
        problem.code == ErrorCode::BudgetExceeded || response.status() == StatusCode::BAD_GATEWAY;
    (
        response.into_parts().0,
        hopeless.then_some([("x-should-retry", "false")]),
        Json(error(&problem)),
    )
        .into_response()
}
