//! The HTTPS port with the webhook and inspection, and the plain one with probes and metrics.

mod admin;
pub(crate) mod admission;
mod flips;
mod inspect;
mod intake;
mod listener;
mod metrics;
mod pacing;
mod review;
mod run;

use std::sync::Arc;

use axum::{Router, routing::post};

pub(crate) use self::run::{Options, WebhookUrl, run};
use self::{flips::Flips, intake::Intake, metrics::Metrics, pacing::Pacer};
use crate::{
    cluster::{View, bases::Bases, routing::REVIEW_PATH},
    tls::Identity,
};

/// What the handlers share.
struct App {
    /// With the server's own credentials.
    client: kube::Client,
    /// How `client` reaches the API server.
    config: kube::Config,
    own_namespace: String,
    view: View,
    bases: Bases,
    identity: Identity,
    requires_client_certificate: bool,
    intake: Intake,
    pacer: Pacer,
    flips: Flips,
    metrics: Metrics,
}

fn router(app: Arc<App>) -> Router {
    Router::new()
        .route(&format!("{REVIEW_PATH}/{{token}}"), post(review::handle))
        .route("/inspect", post(inspect::handle))
        .with_state(app)
}
