//! What the server reports about a registration.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RegisteredClient, WriteCounts};

pub(crate) const READY: &str = "Ready";
pub(crate) const UNKNOWN_PATH: &str = "UnknownPath";

/// What the server reports about a registration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RegisteredClientStatus {
    /// Ready: the API server routes this client's writes to deconflict, which has the permissions
    /// it needs. Swept, with ownership: the takeover is done on every existing object. Hidden,
    /// present only while true: a registration that is earlier by name decides some of its writes.
    /// UnknownPath, present only while true: it lists a path that none of its resources has.
    /// EarlierMutator, present only while true: some stale writes keep their 409, since a merge could
    /// undo what a mutating policy or an earlier webhook does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// What became of the client's stale writes. `deconflict report` explains it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) writes: Option<WriteCounts>,
    /// The same for the last earlier spec under which anything was counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) previous_writes: Option<WriteCounts>,
}

/// The reason of the `Ready` condition. The leader stores a variant's name, and `doctor` reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum ReadyReason {
    /// The condition holds only with this reason and the next.
    Routed,
    /// Helm manages the registration, and a custom resource that it lists is not installed yet.
    AwaitingResource,
    Invalid,
    UnknownResource,
    NothingCovered,
    SchemaUnavailable,
    TooLarge,
    /// The cluster refuses a webhook for one of its resources.
    Refused,
    MissingPermission,
    /// The server lacks a right that its own ClusterRole gives, whatever is registered.
    RoleOutdated,
    /// The webhook configuration is missing, or cannot be written or tested.
    NotRouted,
    /// The configuration is in place, but the API server's calls do not arrive.
    Unreachable,
    /// Someone else keeps changing the webhook configuration.
    Contested,
    /// No webhook entry can protect some path of `yield` or `preserve`, so that is never parked.
    Unprotectable,
}

/// A stored `Ready` condition.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ready<'a> {
    pub holds: bool,
    /// `None` if the server is of another release, and gives a reason that this one lacks.
    pub reason: Option<ReadyReason>,
    pub message: &'a str,
}

impl std::fmt::Display for ReadyReason {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{self:?}")
    }
}

impl Ready<'_> {
    /// Whether the registration itself is sound, and only the route to the server is broken.
    pub(crate) fn blames_route(&self) -> bool {
        matches!(
            self.reason,
            Some(ReadyReason::NotRouted | ReadyReason::Unreachable | ReadyReason::Contested)
        )
    }
}

impl RegisteredClient {
    /// The counts, if they speak of the current spec.
    pub(crate) fn counts(&self) -> Option<&WriteCounts> {
        let stored = self.status.as_ref()?.writes.as_ref();
        stored.filter(|counts| counts.observed_generation == self.metadata.generation)
    }

    /// The last counts that speak of an earlier spec. They may not have been moved aside yet.
    pub(crate) fn previous_counts(&self) -> Option<&WriteCounts> {
        let status = self.status.as_ref()?;
        let mut periods = status.writes.iter().chain(&status.previous_writes);
        periods.find(|counts| counts.observed_generation != self.metadata.generation)
    }

    /// The `Ready` condition, if it speaks of the current spec.
    pub(crate) fn readiness(&self) -> Option<Ready<'_>> {
        let stored = self.status.as_ref()?.condition(READY)?;
        (stored.observed_generation == self.metadata.generation).then(|| Ready {
            holds: stored.status == "True",
            reason: serde_json::from_value(stored.reason.as_str().into()).ok(),
            message: &stored.message,
        })
    }
}

impl RegisteredClientStatus {
    pub(crate) fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|found| found.type_ == name)
    }
}
