//! The choices about stale writes. Their doc comments are what `kubectl explain` prints.
//!
//! During an upgrade, replicas of the release before still read the registrations, and refuse fields
//! that they do not know. So a field that is left out has no default in the definition.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::validation;
use crate::engine::path::Path;

/// What to do with a write from an old resourceVersion.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.strategy == 'Merge' || \
        ((!has(self.recomputed) || size(self.recomputed) == 0) && \
        (!has(self.listKeys) || size(self.listKeys) == 0))",
    "message": validation::NEEDS_MERGE,
}]))]
#[non_exhaustive]
pub struct StaleWrites {
    /// Merge keeps both writers' changes. Overwrite lets the write through as it is, which can
    /// lose the changes of others. Reject keeps every 409.
    #[serde(default)]
    pub strategy: Strategy,
    /// When both writers made the same change: Conflict, since it may be two increments of one
    /// counter, or Accept, for a client that keeps no counters or claims.
    #[serde(default)]
    pub same_value: SameValue,
    /// Paths that the client relies on. If one changed since the client read it, the 409 stays.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub guard: Vec<Path>,
    /// Paths of gauges, such as /status/readyReplicas: values that the client works out afresh on each
    /// pass, and that are no counter, claim or lock. There a write replaces the client's own earlier
    /// one. In a status, a string, a time or an atomic list is replaced only if its own path is listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub recomputed: Vec<Path>,
    /// The resourceVersion in the manifest of an apply: Check, the default, treats it like any
    /// other. Ignore stores the apply as if it had none.
    #[serde(default, skip_serializing_if = "VersionInApply::is_checked")]
    pub version_in_apply: VersionInApply,
    /// Lists that merge item by item, although their schema calls them atomic.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["path"]))]
    pub list_keys: Vec<ListKeys>,
}

/// How a stale write is handled.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[non_exhaustive]
pub enum Strategy {
    /// Merge it with what changed meanwhile.
    #[default]
    Merge,
    /// Give it the live version, and nothing more.
    Overwrite,
    /// Leave it to fail.
    Reject,
}

/// What the same change on both sides means.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[non_exhaustive]
pub enum SameValue {
    /// It may be two increments of one counter, so the 409 stays.
    #[default]
    Conflict,
    /// The writers agree.
    Accept,
}

/// What a resourceVersion in the manifest of an apply means.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[non_exhaustive]
pub enum VersionInApply {
    /// The client read that version.
    #[default]
    Check,
    /// It got there by accident, as in an exported object.
    Ignore,
}

/// The fields that identify the items of one list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ListKeys {
    /// The list, such as /status/parents. In a list on the way to it, * is each item.
    pub path: Path,
    /// Names of the items' fields. A field's value may be an object.
    #[schemars(length(min = 1, max = 8), inner(length(min = 1, max = 256)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub keys: Vec<String>,
}

impl ListKeys {
    /// Divides the list at `path` by `keys`.
    pub fn new(path: Path, keys: Vec<String>) -> Self {
        Self { path, keys }
    }
}

impl VersionInApply {
    fn is_checked(&self) -> bool {
        *self == Self::Check
    }
}

impl StaleWrites {
    /// Every stale write keeps its 409.
    pub(crate) const REJECT: &'static Self = &Self {
        strategy: Strategy::Reject,
        same_value: SameValue::Conflict,
        guard: Vec::new(),
        recomputed: Vec::new(),
        version_in_apply: VersionInApply::Check,
        list_keys: Vec::new(),
    };

    /// Whether some decisions need the object as the client read it.
    pub(crate) fn needs_base(&self) -> bool {
        match self.strategy {
            Strategy::Merge => true,
            _ => self.lets_some_pass() && !self.guard.is_empty(),
        }
    }

    /// Whether a stale write can pass although its base cannot be read.
    pub(crate) fn can_do_without_base(&self) -> bool {
        self.guard.is_empty() && (self.strategy != Strategy::Merge || self.ignores_version())
    }

    /// Whether the client is known to mean nothing by a write that stores nothing new.
    pub(crate) fn passes_no_ops(&self) -> bool {
        self.same_value == SameValue::Accept || !self.recomputed.is_empty()
    }

    pub(crate) fn lets_some_pass(&self) -> bool {
        self.strategy != Strategy::Reject || self.ignores_version()
    }

    pub(crate) fn ignores_version(&self) -> bool {
        self.version_in_apply == VersionInApply::Ignore
    }
}
