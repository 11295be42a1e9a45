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

use std::{hash::Hash, sync::Arc, time::Duration};

use axum::{Router, routing::post};
use moka::{policy::EvictionPolicy, sync::Cache};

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

/// A bounded map that forgets what has not been used lately.
fn recent<K, V>(capacity: u64, idle: Duration) -> Cache<K, V>
where
    K: Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    Cache::builder()
        .max_capacity(capacity)
        .eviction_policy(EvictionPolicy::lru())
        .time_to_idle(idle)
        .build()
}
