//! The webhook: checks the caller, and answers inside the API server's deadline.

mod follow_up;
mod gather;
pub(super) mod guard;
mod log;
mod own_names;
mod rounds;

use std::{sync::Arc, time::Duration};

use axum::{
    Extension,
    body::Body,
    extract::{Path, RawQuery, State},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::{StatusCode, header};
use tokio::time::{Instant, timeout_at};

pub(super) use self::{gather::Case, own_names::OwnNames};
use self::{gather::Unavailable, log::log};
use super::{
    App,
    intake::{Rejection, discard},
    listener::Peer,
};
use crate::engine::{
    admission::{self, Review},
    decision::{Decision, Reason, Write},
    registration::Mode,
    routing::{PROBE_ANSWER, TIMEOUT_SECONDS},
};

pub(super) async fn handle(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    Path(token): Path<String>,
    RawQuery(query): RawQuery,
    body: Body,
) -> Response {
    let answer = async {
        let body = app.admit(peer, body)?;
        if !app.identity.accepts_token(&token) {
            discard(body);
            return Err(Rejection::new(
                StatusCode::NOT_FOUND,
                "the token in the path is wrong",
            ));
        }
        app.answer(body, allowed_time(query.as_deref())).await
    };
    app.respond(answer.await)
}

/// The API server gives its deadline as `?timeout=2s`, rounded up to whole seconds. That is less than
/// the configured one if the client's own request is about to run out.
fn allowed_time(query: Option<&str>) -> Duration {
    let mut parameters = query.into_iter().flat_map(|query| query.split('&'));
    let seconds = parameters.find_map(|parameter| {
        parameter
            .strip_prefix("timeout=")?
            .strip_suffix('s')?
            .parse()
            .ok()
    });
    Duration::from_secs(
        seconds
            .unwrap_or(TIMEOUT_SECONDS)
            .clamp(1, TIMEOUT_SECONDS)
            .into(),
    )
}

impl App {
    fn admit(&self, peer: Peer, body: Body) -> Result<Body, Rejection> {
        if self.requires_client_certificate && !peer.certified {
            discard(body);
            return Err(Rejection::new(
                StatusCode::FORBIDDEN,
                "this path needs a client certificate",
            ));
        }
        Ok(body)
    }

    fn respond(&self, answer: Result<Bytes, Rejection>) -> Response {
        match answer {
            Ok(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
            Err(rejection) => {
                tracing::debug!(
                    status = rejection.status.as_u16(),
                    cause = rejection.cause,
                    "rejected a call"
                );
                self.metrics.count_rejection(rejection.status);
                rejection.into_response()
            }
        }
    }

    /// It is not known which registration covers the write. A user who is only observed gets no warning.
    fn undecided(&self, write: &Write) -> Decision {
        let registrations = self.view.registrations();
        let mut own = registrations
            .iter()
            .filter(|it| it.spec.names_user(&write.user))
            .peekable();
        let is_observed = own.peek().is_some() && own.all(|it| it.spec.only_observes());
        Decision {
            mode: if is_observed {
                Mode::Observe
            } else {
                Mode::Enforce
            },
            ..Decision::new(Reason::Unavailable)
        }
    }

    /// A yield goes by field manager, so it may be another registration's than the one that covers the user.
    fn note_ownership(&self, write: &Write, decision: &Decision) {
        // After a hand-back the API server starts over, and drops this answer.
        if !decision.patches() || !decision.contested.is_empty() {
            return;
        }
        let stored = |name: &Option<String>| {
            let registrations = self.view.registrations.borrow();
            registrations.items.get(name.as_ref()?)?.parsed.clone().ok()
        };
        if let Some(registration) = stored(&decision.yielder) {
            self.counts
                .note_yield(&registration, write.subject(), &decision.yielded);
        }
        if let Some(registration) = stored(&decision.registration) {
            self.counts.note_takeover(&registration, write, decision);
        }
    }

    async fn answer(self: &Arc<Self>, body: Body, allowed: Duration) -> Result<Bytes, Rejection> {
        let started = Instant::now();
        let mut received = self.reviews.receive(body).await?;
        let (bytes, share) = (received.body.len(), &mut received.share);
        let review = share.compute(|| Review::parse(&std::mem::take(&mut received.body)));
        let review = review.map_err(|error| Rejection::new(StatusCode::BAD_REQUEST, error))?;
        let is_probe = review.is_probe();
        let Some(mut write) = review.write.filter(|_| !is_probe) else {
            return Ok(admission::allow(&review.uid, is_probe.then_some(PROBE_ANSWER)).into());
        };

        write.received = Some(jiff::Timestamp::now());
        let mut case = None;
        let deciding = timeout_at(
            started + allowed * 3 / 4,
            self.decide(&review.resource, &mut write, &mut case, share),
        );
        let mut decision = deciding.await.unwrap_or(Err(Unavailable::Time)).unwrap_or_else(|cause| {
            tracing::warn!(namespace = write.namespace, name = write.name, %cause, "cannot decide");
            let pending = case.as_mut().and_then(|case| case.pending.take());
            let note = Some("deconflict could not find out".to_owned());
            pending.map_or_else(|| self.undecided(&write), |pending| Decision { note, ..pending })
        });
        let is_nearly_late = allowed.as_secs() < TIMEOUT_SECONDS.into();
        let (answer, attempt, sampled) = share.compute(|| {
            self.own_names.mark_own_conflicts(&write, &mut decision);
            self.repeats.second_tries.note_refusal(&write, &decision);
            let follow_up = if review.dry_run {
                None
            } else {
                self.follow_up(&write, &mut decision, bytes, is_nearly_late)
            };
            self.metrics.count_review(&decision, started.elapsed());
            log(
                &review.resource,
                &write,
                case.as_ref(),
                &decision,
                review.dry_run,
            );
            if !review.dry_run {
                self.note_ownership(&write, &decision);
            }
            let answer = admission::answer(&review.uid, &decision);
            let (sighting, attempt) = follow_up.map(|it| (it.sighting, it.attempt)).unzip();
            let attempt = attempt.flatten();
            let sampled = case.filter(|case| {
                sighting.is_some_and(|sighting| self.count(&write, case, &decision, sighting))
            });
            (answer, attempt, sampled.map(|case| (write, case, decision)))
        });

        // A waiting review holds only its answer.
        let answer = share.for_answer(answer);
        if let Some((write, case, decision)) = sampled {
            self.sample(write, case, decision, share.split(usize::MAX));
        }
        drop(received);
        if let Some(attempt) = attempt
            && self.pacer.wait(attempt, started + allowed / 2).await
        {
            self.metrics.paced.inc();
        }
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deadline_comes_from_the_url() {
        for (query, seconds) in [
            (Some("timeout=1s"), 1),
            (Some("a=b&timeout=30s"), 2),
            (Some("timeout=x"), 2),
            (None, 2),
        ] {
            assert_eq!(
                allowed_time(query),
                Duration::from_secs(seconds),
                "{query:?}"
            );
        }
    }
}
