//! Probes and metrics, on plain HTTP.

use std::sync::Arc;

use axum::{Router, routing::get};
use http::{StatusCode, header};
use tokio_util::sync::CancellationToken;

use super::App;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// `/readyz` fails from `terminating` on. It does not follow the API server's health: the view
/// stays useful without it.
pub(super) fn router(app: Arc<App>, terminating: CancellationToken) -> Router {
    let view = app.view.clone();
    let ready = async move || match (terminating.is_cancelled(), view.is_synced()) {
        (true, _) => (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n"),
        (_, false) => (
            StatusCode::SERVICE_UNAVAILABLE,
            "loading registrations, namespaces and schemas\n",
        ),
        _ => (StatusCode::OK, "ok\n"),
    };
    let metrics = async move || {
        app.metrics
            .certificate_expiry
            .set(app.identity.expires_at());
        ([(header::CONTENT_TYPE, OPEN_METRICS)], app.metrics.encode())
    };
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
}
