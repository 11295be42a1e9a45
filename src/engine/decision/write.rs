//! A write as a mutating webhook sees it.

use std::cmp::Ordering;

use serde_json::Value;

use crate::engine::{
    object::Object as _,
    registration::{RegisteredClientSpec, StaleWrites, User},
    schema::ResourceType,
};

/// A create or an update. Every verb looks alike here: for a patch or an apply, `object` is the
/// live object with the client's change on top.
#[derive(Clone, Debug, Default)]
pub(crate) struct Write {
    pub user: User,
    pub namespace: Option<String>,
    pub name: String,
    /// Empty for the main resource.
    pub subresource: String,
    /// Known only if the client sent it as a parameter, which an apply always does.
    pub field_manager: Option<String>,
    /// The request, with `managedFields` as the API server has updated them for it.
    pub object: Value,
    /// `None` for a create.
    pub live: Option<Value>,
    /// For a Scale: the object that it scales, at the version of `live`.
    pub parent: Option<Value>,
    pub is_dry_run: bool,
    /// When the webhook got it. `None` outside a cluster.
    pub received: Option<jiff::Timestamp>,
}

/// The client's resourceVersion, compared with the live one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Age {
    Fresh,
    Unversioned,
    Stale(u64),
    /// Newer than the live object, which then came from a lagging cache; or no number at all.
    Ahead,
}

impl Write {
    pub(crate) fn is_scale(&self) -> bool {
        self.subresource == "scale"
    }

    /// Whether the API server would answer it with 409 if it were left as it is.
    pub(crate) fn has_other_version(&self) -> bool {
        matches!(self.age(), Age::Stale(_) | Age::Ahead)
    }

    /// The copy whose labels say which registrations cover the object.
    pub(crate) fn subject(&self) -> &Value {
        self.stored().unwrap_or(&self.object)
    }

    /// The live object as it is stored, which for a Scale is its parent.
    pub(crate) fn stored(&self) -> Option<&Value> {
        if self.is_scale() {
            self.parent.as_ref()
        } else {
            self.live.as_ref()
        }
    }

    /// What a registration that covers this write does if it is stale.
    pub(crate) fn rules<'s>(
        &self,
        resource: &ResourceType,
        spec: &'s RegisteredClientSpec,
    ) -> &'s StaleWrites {
        spec.stale_writes_to(resource, &self.subresource, &self.name)
    }

    pub(super) fn age(&self) -> Age {
        let Some(live) = &self.live else {
            return Age::Fresh;
        };
        let sent = self.object.metadata("resourceVersion");
        if *sent == *live.metadata("resourceVersion") {
            return Age::Fresh;
        }
        if sent.is_null() || sent == "" || sent == "0" {
            return Age::Unversioned;
        }
        match self.object.version().zip(live.version()) {
            Some((sent, live)) if sent.cmp(&live) == Ordering::Less => Age::Stale(sent),
            _ => Age::Ahead,
        }
    }
}
