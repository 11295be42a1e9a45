//! What a decision needs to know beside the write. The engine does no I/O, so its caller fetches it.

use std::sync::Arc;

use serde_json::Value;

use super::{Write, write::Age};
use crate::engine::{parking::DigestKey, registration::RegisteredClient, schema::ResourceType};

#[derive(Clone, Debug)]
pub(crate) struct Facts {
    /// The stored object as the client read it. For a Scale, that is the object which it scales. A copy
    /// of another uid or version counts as none.
    pub base: Option<Value>,
    pub right_to_read: RightToRead,
    pub between: Between,
    /// A policy or webhook that may have changed the request before ours, and will not see the result.
    pub earlier_mutator: Option<String>,
    /// Whether the client has had the 409 that a receipt owes it, and has read the object since.
    pub has_had_its_409: bool,
    /// Whether the write is an apply, and nothing but parking and handing back has happened since its version.
    pub is_stale_by_marks: bool,
    pub digest_key: DigestKey,
}

/// Whether the writer may get, list or watch the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RightToRead {
    Granted,
    /// It was denied, or nobody asked.
    Missing,
    /// A prediction cannot find out, and goes on as if it were granted.
    Assumed,
}

/// The versions of the object after the base and before the live one.
#[derive(Clone, Debug)]
pub(crate) enum Between {
    /// All of them, the oldest first. They stay JSON text, since hundreds would be too large to hold parsed.
    Versions(Vec<Arc<[u8]>>),
    /// They were not read, or are gone. A decision that needs them asks by its reason, `HistoryUnavailable`.
    Missing,
    /// A prediction has no cluster that holds them. It assumes none, and takes the owners at their word.
    Assumed,
}

impl Between {
    /// One that is too deep to parse comes as `null`, and so differs from the others everywhere.
    pub(crate) fn parsed(&self, resource: &ResourceType) -> impl Iterator<Item = Value> {
        let texts = match self {
            Self::Versions(texts) => texts.as_slice(),
            Self::Missing | Self::Assumed => &[],
        };
        texts.iter().map(|text| {
            let mut version = serde_json::from_slice(text).unwrap_or_default();
            resource.stamp(&mut version);
            version
        })
    }
}

impl Facts {
    /// Nothing was fetched, which lets no stale write pass.
    pub(crate) const NONE: Self = Self {
        base: None,
        right_to_read: RightToRead::Missing,
        between: Between::Missing,
        earlier_mutator: None,
        has_had_its_409: false,
        is_stale_by_marks: false,
        digest_key: DigestKey::Missing,
    };

    /// For a prediction that has no cluster to ask.
    pub(crate) fn assumed(base: Option<Value>) -> Self {
        Self {
            base,
            right_to_read: RightToRead::Assumed,
            between: Between::Assumed,
            digest_key: DigestKey::Assumed,
            ..Self::NONE
        }
    }
}

/// Says which facts the decision on one write is sure to use.
#[derive(Clone, Copy)]
pub(crate) struct Needs<'a> {
    pub write: &'a Write,
    pub resource: &'a ResourceType,
    pub registration: &'a RegisteredClient,
}

impl Needs<'_> {
    /// If the right is not needed, no other fact is.
    pub(crate) fn right_to_read(self) -> bool {
        let rules = self.write.rules(self.resource, &self.registration.spec);
        self.base_version().is_some() || (self.write.age() == Age::Ahead && rules.ignores_version())
    }

    pub(crate) fn base_version(self) -> Option<u64> {
        let rules = self.write.rules(self.resource, &self.registration.spec);
        match self.write.age() {
            Age::Stale(version) if rules.lets_some_pass() => Some(version),
            _ => None,
        }
    }

    /// A write that is not merged can do without its base. It then keeps its 409 wherever the base
    /// would have to clear it.
    pub(crate) fn can_do_without_base(self) -> bool {
        let rules = self.write.rules(self.resource, &self.registration.spec);
        rules.can_do_without_base()
    }
}
