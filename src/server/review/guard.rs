//! The route of the entry that fails closed. It gets an apply to an object with parked fields after the
//! ordinary route has yielded what it should, and hands back every claim that the apply still touches.
//!
//! Its URL is shown to each client whose call fails, so it has no token, and anyone may call it. It
//! therefore uses no registration and no digest, and says nothing of what it reads.

use std::sync::Arc;

use axum::{Extension, body::Body, extract::State, response::Response};
use bytes::Bytes;
use http::StatusCode;
use serde_json::json;

use crate::{
    cluster::{sweep::hand_back, transport::api::is_path_segment},
    engine::{
        admission::{self, Resource, Review},
        decision::Write,
        object::Object as _,
        parking,
        routing::GUARD_PROBE_ANSWER,
        schema::ResourceType,
    },
    server::{App, intake::Rejection, listener::Peer},
};

const DENIAL: &str = "this apply changes a field that deconflict has parked, and it cannot give the field back to \
    its owner; its log says why. `deconflict sweep --hand-back` does that with your own rights";

pub(in crate::server) async fn handle(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    body: Body,
) -> Response {
    let answer = async { app.answer_guard(app.admit(peer, body)?).await };
    app.respond(answer.await)
}

/// The entry that leads here is gone once everything is handed back, so the answer is always "not yet".
pub(in crate::server) async fn hold_uninstall(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    body: Body,
) -> Response {
    let answer = async {
        let received = app.guarded_applies.receive(app.admit(peer, body)?).await?;
        let review = Review::parse(&received.body)
            .map_err(|error| Rejection::new(StatusCode::BAD_REQUEST, error))?;
        let message = "deconflict is still handing fields back; run this again";
        let status = json!({"code": 429, "message": message, "details": {"retryAfterSeconds": 4}});
        Ok(admission::deny(&review.uid, status).into())
    };
    app.respond(answer.await)
}

impl App {
    async fn answer_guard(&self, body: Body) -> Result<Bytes, Rejection> {
        let mut received = self.guarded_applies.receive(body).await?;
        let share = &mut received.share;
        let review = share.compute(|| Review::parse(&std::mem::take(&mut received.body)));
        let review = review.map_err(|error| Rejection::new(StatusCode::BAD_REQUEST, error))?;
        let is_probe = review.is_probe();
        let Some(write) = review.write.filter(|_| !review.dry_run) else {
            return Ok(
                admission::allow(&review.uid, is_probe.then_some(GUARD_PROBE_ANSWER)).into(),
            );
        };
        let resource = resource_of(review.resource, &write).ok_or_else(|| {
            Rejection::new(StatusCode::BAD_REQUEST, "the review names no resource")
        })?;
        let contested = share.compute(|| parking::contested(&write, &write.object));
        let handed_back = async {
            match (contested?, &write.live) {
                (contested, Some(live)) if !contested.is_empty() => {
                    let superseding =
                        hand_back::supersede(&self.client, &resource, live, &contested);
                    self.hand_backs.run(superseding).await
                }
                _ => Ok(()),
            }
        };
        Ok(match handed_back.await {
            Ok(()) => admission::allow(&review.uid, None).into(),
            Err(error) => {
                let resource = resource.qualified_name();
                tracing::warn!(resource, namespace = write.namespace, name = write.name, %error, "cannot hand back");
                admission::deny(&review.uid, json!({"code": 500, "message": DENIAL})).into()
            }
        })
    }
}

/// The catalog forgets a resource with its last registration, so the review has to name it. `None` if those
/// names could lead to another URL.
fn resource_of(
    Resource {
        group,
        version,
        plural,
    }: Resource,
    write: &Write,
) -> Option<ResourceType> {
    let namespace = write.live.as_ref().and_then(|live| live.namespace());
    let named_group = Some(group.as_str()).filter(|group| !group.is_empty());
    let mut segments = [
        Some(version.as_str()),
        Some(&plural),
        named_group,
        namespace,
    ]
    .into_iter()
    .flatten();
    segments.all(is_path_segment).then(|| ResourceType {
        namespaced: namespace.is_some(),
        group: group.clone(),
        version: version.clone(),
        plural: plural.clone(),
        ..ResourceType::default()
    })
}
