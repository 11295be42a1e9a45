//! The webhook: checks the caller, and answers inside the API server's deadline.

mod follow_up;
mod gather;
pub(super) mod guard;
mod log;
mod own_names;
mod record;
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
use self::{gather::Unavailable, record::Reviewed};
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
        let mut decision = deciding.await.unwrap_or(Err(Unavailable::DeadlineNear)).unwrap_or_else(|cause| {
            tracing::warn!(namespace = write.namespace, name = write.name, %cause, "cannot decide");
            let pending = case.as_mut().and_then(|case| case.pending.take());
            let note = Some("deconflict could not find out".to_owned());
            pending.map_or_else(|| self.undecided(&write), |pending| Decision { note, ..pending })
        });
        let is_nearly_late = allowed.as_secs() < TIMEOUT_SECONDS.into();
        let (answer, follow_up) = share.compute(|| {
            self.own_names.mark_own_conflicts(&write, &mut decision);
            self.repeats.second_tries.note_refusal(&write, &decision);
            let follow_up = (!review.dry_run)
                .then(|| self.follow_up(&write, &mut decision, bytes, is_nearly_late));
            self.metrics.count_review(&decision, started.elapsed());
            (
                admission::answer(&review.uid, &decision),
                follow_up.flatten(),
            )
        });
        let (sighting, attempt) = follow_up.map(|it| (it.sighting, it.attempt)).unzip();

        // A waiting review holds only its answer.
        let (answer, share) = (share.for_answer(answer), share.split(usize::MAX));
        drop(received);
        let reviewed = Reviewed {
            resource: review.resource,
            is_dry_run: review.dry_run,
            write,
            case,
            decision,
            sighting,
        };
        let app = self.clone();
        tokio::spawn(async move { app.record(reviewed, share) });
        if let Some(attempt) = attempt.flatten()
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
