//! Downloads as responses.

use axum::http::header;
use axum::response::{IntoResponse, Redirect, Response};
use consort_knowledge::Delivery;

pub(crate) fn respond(delivery: Delivery) -> Response {
    match delivery {
        Delivery::Redirect(url) => Redirect::temporary(&url).into_response(),
        Delivery::Direct(bytes, download) => {
            let headers = [
                (header::CONTENT_TYPE, download.content_type),
                (header::CONTENT_DISPOSITION, download.disposition),
                // Without this, Lambda's HTTP library decodes text, and so drops a BOM or a stray byte.
                (header::CONTENT_ENCODING, "identity".to_owned()),
            ];
            (headers, bytes).into_response()
        }
    }
}
