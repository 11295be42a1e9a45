//! What a decision needs to know beside the write. The engine does no I/O, so its caller fetches it.

use serde_json::Value;

use super::{
    Write,
    compare::Authors,
    rules::find_worked_out,
    update::{Update, keyed_lists},
    write::Age,
};
use crate::engine::{
    parking::DigestKey,
    registration::{RegisteredClient, Strategy},
    schema::ResourceType,
};

#[derive(Clone, Debug)]
pub(crate) struct Facts {
    /// The stored object as the client read it. For a Scale, that is the object which it scales. A copy
    /// of another uid or version counts as none.
    pub base: Option<Value>,
    pub right_to_read: RightToRead,
    pub between: Between,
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
    /// All of them, the oldest first.
    Versions(Vec<Value>),
    /// They were not read, are too many, or are gone. What only they can show stays unproven.
    Missing,
    /// A prediction has no cluster that holds them, and takes the owners at their word.
    Assumed,
}

impl Facts {
    /// Nothing was fetched, which lets no stale write pass.
    pub(crate) const NONE: Self = Self {
        base: None,
        right_to_read: RightToRead::Missing,
        between: Between::Missing,
        is_stale_by_marks: false,
        digest_key: DigestKey::Missing,
    };

    /// For a prediction that has no cluster to ask.
    pub(crate) fn assumed(base: Option<Value>) -> Self {
        Self {
            base,
            right_to_read: RightToRead::Assumed,
            between: Between::Assumed,
            is_stale_by_marks: false,
            digest_key: DigestKey::Assumed,
        }
    }
}

/// Says which facts the decision on one write would use.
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

    pub(crate) fn versions_between(self, base: &Value) -> bool {
        let (write, spec) = (self.write, &self.registration.spec);
        let rules = write.rules(self.resource, spec);
        let live = write.live.as_ref();
        let live = live.filter(|_| rules.strategy == Strategy::Merge && !write.is_scale());
        live.is_some_and(|live| {
            let keyed_lists = keyed_lists(rules, self.resource);
            let update = Update::new(write, live, self.resource, spec, &keyed_lists);
            let authors = Authors::new(&update, base, &Between::Missing);
            let root = update.place(base, &write.object);
            find_worked_out(&update, &root, &mut |part, _| {
                authors.need_versions_for(part)
            })
            .is_some()
        })
    }
}
