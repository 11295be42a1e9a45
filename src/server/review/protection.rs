//! The route of the entries that fail closed.
//!
//! Its URL is shown to each client whose call fails, so it has no token, and anyone may call it. It
//! therefore reads nothing from the cluster, and answers only with values from the review itself.

use std::sync::Arc;

use axum::{Extension, body::Body, extract::State, response::Response};
use bytes::Bytes;
use http::StatusCode;
use tokio::time::Instant;

use super::log::log;
use crate::{
    engine::{
        admission::{self, Resource, Review},
        decision::{self, Decision, Environment, Facts, Outcome, Reason, Write},
        object::Object as _,
        policy::Policy,
        registration::Mode,
        routing::PROTECTION_PROBE_ANSWER,
    },
    server::{App, intake::Rejection, listener::Peer},
};

pub(in crate::server) async fn handle(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    body: Body,
) -> Response {
    let answer = async { app.answer_protection(app.admit(peer, body)?).await };
    app.respond(answer.await)
}

impl App {
    async fn answer_protection(&self, body: Body) -> Result<Bytes, Rejection> {
        let started = Instant::now();
        let mut received = self.protected_applies.receive(body).await?;
        let share = &mut received.share;
        let review = share.compute(|| Review::parse(&std::mem::take(&mut received.body)));
        let review = review.map_err(|error| Rejection::new(StatusCode::BAD_REQUEST, error))?;
        let is_probe = review.is_probe();
        let Some(write) = review.write.filter(|_| !is_probe) else {
            return Ok(
                admission::allow(&review.uid, is_probe.then_some(PROTECTION_PROBE_ANSWER)).into(),
            );
        };
        // The API server sends only what needs protection. If this replica cannot tell what that is, the
        // apply has to fail.
        let mut decision = share
            .compute(|| self.protect(&review.resource, &write))
            .ok_or_else(|| {
                let cause =
                    "deconflict cannot protect this object's released fields just now; try again";
                Rejection::new(StatusCode::SERVICE_UNAVAILABLE, cause)
            })?;
        self.metrics.count_review(&decision, started.elapsed());
        log(&review.resource, &write, None, &decision, review.dry_run);
        // Coverage goes by the request's namespace, and an Event by the object's.
        let namespace = write.subject().namespace();
        if !review.dry_run && namespace.is_none_or(|own| write.namespace.as_deref() == Some(own)) {
            self.note_ownership(&write, &decision);
        }
        decision.registration = None;
        Ok(share.for_answer(admission::answer(&review.uid, &decision)))
    }

    fn protect(&self, resource: &Resource, write: &Write) -> Option<Decision> {
        let key = [&resource.group, &resource.plural, &resource.version].map(String::as_str);
        // Nothing is merged here, so the last schema will do.
        let resource = self.view.last_known_type(key)?;
        let namespace = write.namespace.as_ref().filter(|_| resource.namespaced);
        let labels =
            namespace.and_then(|name| self.view.namespaces.borrow().items.get(name).cloned());
        let environment = Environment {
            resource: &resource,
            namespace_labels: &labels.unwrap_or_default(),
            own_namespace: &self.own_namespace,
        };
        let registrations = self.view.registrations();
        let enforced = registrations
            .iter()
            .filter(|found| found.spec.mode == Mode::Enforce);
        let policy = Policy::of(write.subject(), environment, enforced.map(Arc::as_ref));
        if policy.protectors(write).is_empty() {
            return decision::is_exempt(write, environment)
                .then(|| Decision::new(Reason::NeverTouched));
        }
        let decision = policy.decide(write, Err(Reason::NothingToDo), &Facts::NONE);
        (decision.outcome() != Outcome::Conflict).then_some(decision)
    }
}
