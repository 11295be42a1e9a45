//! The webhook: gathers what a decision needs, and answers inside the API server's deadline.

use std::{
    hash::{BuildHasher as _, BuildHasherDefault, DefaultHasher},
    sync::Arc,
    time::Duration,
};

use axum::{
    Extension,
    body::Body,
    extract::{Path, RawQuery, State},
    response::{IntoResponse, Response},
};
use http::{StatusCode, header};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{
    App,
    admission::{self, Resource, Review},
    flips,
    intake::{Rejection, discard},
    listener::Peer,
    pacing::Attempt,
};
use crate::{
    cluster::{
        api, bases,
        history::ObjectRef,
        routing::{PROBE_ANSWER, TIMEOUT_SECONDS},
    },
    decision::{self, Decision, Outcome, Reason, Setting, Write, content_edits, version_of},
    schema::ResourceType,
};

/// Above this size, parsing or deciding would hold up the other reviews on its thread.
const LARGE_BODY: usize = 256 << 10;

/// Why no decision could be made. The write then keeps its 409.
#[derive(Debug, thiserror::Error)]
enum Unavailable {
    #[error("the resource's schema is not loaded")]
    Type,
    #[error("cannot read the namespace: {0}")]
    Namespace(#[from] api::Error),
    #[error("cannot read an earlier version: {0}")]
    History(#[from] Arc<bases::Error>),
    #[error("cannot find the object that the Scale belongs to")]
    Parent,
    #[error("the API server's deadline is near")]
    Time,
}

pub(super) async fn handle(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    Path(token): Path<String>,
    RawQuery(query): RawQuery,
    body: Body,
) -> Response {
    let answer = if app.requires_client_certificate && !peer.certified {
        discard(body);
        Err(Rejection::new(
            StatusCode::FORBIDDEN,
            "this path needs a client certificate",
        ))
    } else if !app.identity.accepts_token(&token) {
        discard(body);
        Err(Rejection::new(
            StatusCode::NOT_FOUND,
            "the token in the path is wrong",
        ))
    } else {
        app.answer(body, allowed_time(query.as_deref())).await
    };
    match answer {
        Ok(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Err(rejection) => {
            tracing::debug!(
                status = rejection.status.as_u16(),
                cause = rejection.cause,
                "rejected a call"
            );
            app.metrics.count_rejection(rejection.status);
            rejection.into_response()
        }
    }
}

/// The API server gives its deadline as `?timeout=2s`, rounded up to whole seconds.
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
    async fn answer(&self, body: Body, allowed: Duration) -> Result<Vec<u8>, Rejection> {
        let started = Instant::now();
        let mut received = self.intake.receive(body).await?;
        let is_large = received.body.len() > LARGE_BODY;
        let review = compute(is_large, || {
            Review::parse(&std::mem::take(&mut received.body))
        });
        let review = review.map_err(|error| Rejection::new(StatusCode::BAD_REQUEST, error))?;
        let is_probe = review.is_probe();
        let Some(mut write) = review.write.filter(|_| !is_probe) else {
            return Ok(admission::allow(
                &review.uid,
                is_probe.then_some(PROBE_ANSWER),
            ));
        };

        let deciding = timeout_at(
            started + allowed * 3 / 4,
            self.decide(&review.resource, &mut write, is_large),
        );
        let mut decision = deciding.await.unwrap_or(Err(Unavailable::Time)).unwrap_or_else(|cause| {
            tracing::warn!(namespace = write.namespace, name = write.name, %cause, "cannot decide");
            Decision::new(Reason::Unavailable)
        });
        let attempt = if review.dry_run {
            None
        } else {
            self.follow_up(&write, &mut decision)
        };
        self.metrics.count_review(&decision, started.elapsed());
        log(&review.resource, &write, &decision, review.dry_run);
        let answer = admission::answer(&review.uid, &decision);

        // A waiting review holds only its answer.
        drop((write, decision, received));
        if let Some(attempt) = attempt
            && self.pacer.wait(attempt, started + allowed / 2).await
        {
            self.metrics.paced.inc();
        }
        Ok(answer)
    }

    async fn decide(
        &self,
        resource: &Resource,
        write: &mut Write,
        is_large: bool,
    ) -> Result<Decision, Unavailable> {
        let resource = self.resource_type(resource).await?;
        let namespace_labels = match write.namespace.as_deref().filter(|_| resource.namespaced) {
            Some(namespace) => self.view.namespace_labels(&self.client, namespace).await?,
            None => Arc::default(),
        };
        if write.is_scale() {
            let version = write.live.as_ref().and_then(version_of);
            write.parent = Some(
                self.read(&resource, write, version)
                    .await?
                    .ok_or(Unavailable::Parent)?,
            );
        }
        let clients = self.view.clients();
        let setting = Setting {
            resource: &resource,
            namespace_labels: &namespace_labels,
            own_namespace: &self.own_namespace,
        };
        let client = match decision::cover(write, setting, clients.iter().map(Arc::as_ref)) {
            Ok(client) => client,
            Err(reason) => return Ok(Decision::new(reason)),
        };
        if let Some(stored) = write
            .stored()
            .filter(|_| client.spec.stale_writes.needs_base())
        {
            self.bases.remember(stored).await;
        }
        let base = self
            .read(&resource, write, decision::base_version(write, client))
            .await?;
        Ok(compute(is_large, || {
            decision::decide(write, &resource, client, base)
        }))
    }

    /// Another replica may have written the route a moment before this one loaded the schema.
    async fn resource_type(&self, resource: &Resource) -> Result<Arc<ResourceType>, Unavailable> {
        let mut catalog = self.view.catalog.clone();
        loop {
            if let Some(found) = catalog.borrow_and_update().get(
                &resource.group,
                &resource.plural,
                &resource.version,
            ) {
                return Ok(found.clone());
            }
            let next = tokio::time::timeout(Duration::from_millis(500), catalog.changed()).await;
            next.ok().and_then(Result::ok).ok_or(Unavailable::Type)?;
        }
    }

    /// The stored object of `write`, as it was at `version`.
    async fn read(
        &self,
        resource: &ResourceType,
        write: &Write,
        version: Option<u64>,
    ) -> Result<Option<Value>, Unavailable> {
        let object = write
            .live
            .as_ref()
            .and_then(|live| ObjectRef::of(resource, live));
        match object.zip(version) {
            Some((object, version)) => Ok(self.bases.read(object, version).await?),
            None => Ok(None),
        }
    }

    /// Looks at a rebased write beside the earlier ones, for signs of a fight or of starvation.
    /// `None` if it does not compete to be stored.
    fn follow_up(&self, write: &Write, decision: &mut Decision) -> Option<Attempt> {
        if decision.outcome() != Outcome::Rebased || !decision.patches() {
            return None;
        }
        let live = write.live.as_ref()?;
        let (uid, version) = (live["metadata"]["uid"].as_str()?, version_of(live)?);
        let edits = content_edits(live, decision.result.as_ref()?);
        if edits.is_empty() {
            return None;
        }
        let base = version_of(&write.object).unwrap_or(version);
        if let Some(path) = self.flips.observe(uid, base, &edits) {
            self.metrics.count_fight(decision);
            flips::publish(
                self.client.clone(),
                write.stored()?,
                decision.client.as_deref()?,
                path,
            );
        }
        // Reviews do not say which request they belong to. But a merge that was stored cannot be made
        // again from the same base at the same paths, so a repeat is the API server's retry.
        let paths: Vec<_> = edits.iter().map(|edit| &edit.path).collect();
        let identity = BuildHasherDefault::<DefaultHasher>::new().hash_one((
            uid,
            &write.user.name,
            base,
            paths,
        ));
        let attempt = self.pacer.attempt(
            uid,
            version,
            (decision.reason == Reason::Merged).then_some(identity),
        );
        if attempt.is_none() {
            *decision = Decision {
                client: decision.client.take(),
                ..Decision::new(Reason::Contended)
            };
        }
        attempt
    }
}

fn compute<T>(is_large: bool, work: impl FnOnce() -> T) -> T {
    if is_large {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}

fn log(resource: &Resource, write: &Write, decision: &Decision, dry_run: bool) {
    macro_rules! at {
        ($level:ident) => {
            tracing::$level!(
                outcome = %decision.outcome(),
                reason = %decision.reason,
                mode = ?decision.mode,
                client = decision.client,
                user = write.user.name,
                group = resource.group,
                resource = resource.plural,
                subresource = write.subresource,
                namespace = write.namespace,
                name = write.name,
                dry_run,
                detail = decision.message(),
                "reviewed"
            )
        };
    }
    match decision.outcome() {
        Outcome::Skipped | Outcome::Unchanged => at!(debug),
        _ => at!(info),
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
