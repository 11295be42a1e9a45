//! `POST /inspect`.

pub(super) async fn handle() -> http::StatusCode {
    http::StatusCode::NOT_IMPLEMENTED
}
