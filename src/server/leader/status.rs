//! The `Ready`, `Swept`, `Hidden`, `UnknownPath` and `EarlierMutator` conditions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::{
    Client,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use super::sweep::Progress;
use crate::{
    cluster::{StoredRegistration, transport::api},
    engine::{
        mutators,
        registration::{
            Mode, OWN_NAME, Overlap, READY, ReadyReason, RegisteredClient, UNKNOWN_PATH,
        },
    },
};

/// What the leader found. It becomes a condition once the stored one has supplied the time of the
/// last transition.
#[derive(Clone, Debug)]
pub(super) struct Assessment {
    name: &'static str,
    pub holds: bool,
    reason: String,
    message: String,
}

impl Assessment {
    pub(super) fn ready() -> Self {
        let message = "the API server routes this client's writes to deconflict".to_owned();
        Self {
            name: READY,
            holds: true,
            reason: ReadyReason::Routed.to_string(),
            message,
        }
    }

    /// For a registration with ownership, all of whose resources pass through no webhook.
    pub(super) fn ready_to_sweep() -> Self {
        let message = "its resources pass through no webhook, so only the sweep acts on them";
        Self {
            message: message.to_owned(),
            ..Self::ready()
        }
    }

    pub(super) fn awaiting(cause: &str) -> Self {
        Self {
            reason: ReadyReason::AwaitingResource.to_string(),
            message: format!("{cause} yet; all else is served"),
            ..Self::ready()
        }
    }

    pub(super) fn not_ready(reason: ReadyReason, message: String) -> Self {
        Self {
            name: READY,
            holds: false,
            reason: reason.to_string(),
            message,
        }
    }

    /// `None` for a registration without ownership.
    pub(super) fn swept(registration: &RegisteredClient, progress: &Progress) -> Option<Self> {
        registration.spec.ownership.as_ref()?;
        let (reason, message) = match progress {
            Progress::Done => ("Done", "no existing object needs a takeover"),
            Progress::Unfinished if registration.spec.mode == Mode::Audit => (
                "AuditMode",
                "some objects need a takeover, which Audit mode only logs",
            ),
            Progress::Unfinished => (
                "InProgress",
                "some objects await their takeover, which follows five quiet seconds",
            ),
            Progress::Unguarded => (
                "InProgress",
                "the paths of yield and preserve keep their owners until the webhook entry that protects them is known to work",
            ),
            Progress::Listing => ("InProgress", "the objects are being listed"),
            Progress::Failing(cause) => ("Failing", cause.as_str()),
        };
        Some(Self {
            name: "Swept",
            holds: *progress == Progress::Done,
            reason: reason.to_owned(),
            message: message.to_owned(),
        })
    }

    pub(super) fn hidden(overlap: &Overlap) -> Self {
        Self {
            name: "Hidden",
            holds: true,
            reason: "EarlierRegistration".to_owned(),
            message: overlap.to_string(),
        }
    }

    pub(super) fn unknown_path(message: &str) -> Self {
        Self {
            name: UNKNOWN_PATH,
            holds: true,
            reason: "NotInSchema".to_owned(),
            message: message.to_owned(),
        }
    }

    pub(super) fn earlier_mutator(cures: &str) -> Self {
        Self {
            name: mutators::CONDITION,
            holds: true,
            reason: "NotReinvoked".to_owned(),
            message: format!(
                "stale writes keep their 409 where a merge could undo what an earlier mutator does: {cures}"
            ),
        }
    }

    fn condition(self, stored: &StoredRegistration) -> Condition {
        let status = if self.holds { "True" } else { "False" };
        let unchanged = stored
            .status
            .condition(self.name)
            .filter(|old| old.status == status);
        Condition {
            last_transition_time: unchanged.map_or_else(
                || Time(jiff::Timestamp::now()),
                |old| old.last_transition_time.clone(),
            ),
            message: self.message,
            observed_generation: stored.generation,
            reason: self.reason,
            status: status.to_owned(),
            type_: self.name.to_owned(),
        }
    }
}

/// Sends a merge patch to a registration's status, and returns the headers of the answer. kube's
/// `Api` would drop those, and the probe's answer is in one.
pub(super) async fn patch(
    client: &Client,
    registration: &str,
    params: &PatchParams,
    patch: Value,
) -> Result<http::HeaderMap, api::Error> {
    let requests = api::requests::<RegisteredClient>();
    let request =
        requests.patch_subresource("status", registration, params, &Patch::Merge(patch))?;
    // A registration holds nothing secret, so any refusal may be quoted.
    let (head, body) = api::send(client, request, |_| true).await?.into_parts();
    // A connection is used again only once its answer has been read.
    body.collect_bytes().await?;
    Ok(head.headers)
}

/// Writes the conditions if they differ from the stored ones, and returns whether it did. A failure
/// waits for the next round.
pub(super) async fn update(
    client: &Client,
    name: &str,
    stored: &StoredRegistration,
    assessments: impl Iterator<Item = Assessment>,
) -> bool {
    let conditions: Vec<_> = assessments
        .map(|assessment| assessment.condition(stored))
        .collect();
    if conditions == stored.status.conditions {
        return false;
    }
    // The registration may have been deleted and created again since it was assessed. A uid cannot
    // change, so naming the old one makes the API server refuse the patch then.
    let change = json!({"metadata": {"uid": stored.uid}, "status": {"conditions": conditions}});
    let params = PatchParams {
        field_manager: Some(OWN_NAME.to_owned()),
        ..PatchParams::default()
    };
    let written = patch(client, name, &params, change).await;
    match &written {
        Ok(_) => {
            for Condition {
                type_,
                status,
                reason,
                message,
                ..
            } in &conditions
            {
                tracing::info!(
                    client = name,
                    condition = type_,
                    status,
                    reason,
                    cause = message,
                    "wrote a status"
                );
            }
        }
        Err(error) if matches!(error.code(), Some(404 | 409)) => {}
        Err(error) => tracing::warn!(client = name, %error, "cannot write a status"),
    }
    written.is_ok()
}

/// kubectl would show the counts of an earlier spec until the next stale write. A replica may be
/// storing new ones just now, so the patch first tests that they are still the old.
pub(super) async fn set_old_counts_aside(client: &Client, name: &str, stored: &StoredRegistration) {
    let Some(old) = stored
        .counted_generation
        .filter(|counted| Some(*counted) != stored.generation)
    else {
        return;
    };
    let operations = json!([
        {"op": "test", "path": "/status/writes/observedGeneration", "value": old},
        {"op": "move", "from": "/status/writes", "path": "/status/previousWrites"},
    ]);
    let params = PatchParams {
        field_manager: Some(OWN_NAME.to_owned()),
        ..PatchParams::default()
    };
    let change = Patch::Json::<()>(serde_json::from_value(operations).unwrap_or_default());
    let request =
        api::requests::<RegisteredClient>().patch_subresource("status", name, &params, &change);
    if let Err(error) = api::fetch::<Value>(client, request).await {
        tracing::debug!(client = name, %error, "did not move the counts of an earlier spec");
    }
}
