//! What `deconflict serve` runs.
//!
//! | Module | Holds |
//! |---|---|
//! | [`run`](mod@run) | Starts every part, and drains them on a signal. |
//! | [`listener`], [`tls`], [`intake`] | Connections, certificates, and the limits on bodies. |
//! | [`review`] | The webhook, with [`pacing`] for rival writes and the [`fight_alarm`]. |
//! | [`repeats`] | Which reviews belong to one write. |
//! | [`counts`] | Rescued and refused writes, and the client's retries, in each registration's status. |
//! | [`events`] | What was done to an object, as Events on it. |
//! | [`inspect`] | `POST /inspect`. |
//! | [`admin`], [`metrics`] | Probes and metrics, on a plain port of their own. |
//! | [`leader`] | What one replica does for all: the webhook configuration, statuses and the sweep. |

mod admin;
mod counts;
mod events;
mod fight_alarm;
mod inspect;
mod intake;
mod leader;
mod listener;
mod metrics;
mod pacing;
mod repeats;
mod review;
mod run;
pub(crate) mod tls;

use std::{
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use axum::{Router, routing::post};
use moka::{policy::EvictionPolicy, sync::Cache};

pub(crate) use self::run::{Options, WebhookUrl, run};
use self::{
    counts::Counts, fight_alarm::FightAlarm, intake::Intake, metrics::Metrics, pacing::Pacer,
    repeats::Repeats,
};
use crate::{
    cluster::{
        View,
        cache::{bases::Bases, readers::Readers},
        limits::turns::Turns,
    },
    engine::routing::{GUARD_PATH, REVIEW_PATH, UNINSTALL_PATH},
    server::tls::Identity,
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
    readers: Readers,
    identity: Identity,
    requires_client_certificate: bool,
    reviews: Intake,
    guarded_applies: Intake,
    hand_backs: Turns,
    questions: Intake,
    repeats: Repeats,
    pacer: Pacer,
    fight_alarm: FightAlarm,
    own_names: review::OwnNames,
    counts: Arc<Counts>,
    metrics: Metrics,
}

fn router(app: Arc<App>) -> Router {
    Router::new()
        .route(&format!("{REVIEW_PATH}/{{token}}"), post(review::handle))
        .route(GUARD_PATH, post(review::guard::handle))
        .route(UNINSTALL_PATH, post(review::guard::hold_uninstall))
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

/// These locks guard tallies and queues, which are still of use after a holder has panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
