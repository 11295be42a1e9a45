//! What a request shows of its verb.

use std::{cell::OnceCell, collections::HashMap};

use serde_json::Value;

use super::{apply::ApplyMarks, json_patch};
use crate::engine::{
    decision::update::Update,
    merge::Sides,
    object::Object as _,
    ownership::{Changes, FieldSet, FieldsError, entries, follow_from},
    path::Location,
};

/// Many requests could have come from any verb, so each answer here says only what is sure.
pub(crate) struct Verb<'a> {
    /// What the manifest declares now, or declared in the base. `None` unless it is surely an apply.
    pub declared: Option<FieldSet>,
    /// Whether its owners are those of a server-side apply. An apply that sets no new value can
    /// show this much, while its values cannot be told from a patch's.
    pub has_applied_owners: bool,
    sent: Sides<&'a Value>,
    update: &'a Update<'a>,
    entries: OnceCell<Entries>,
}

/// What the API server worked the request's `managedFields` out from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Entries {
    /// It does that for a patch, on a subresource, and for a PUT that holds none.
    Live,
    /// The client sent those that it read.
    Base,
    /// The client edited them, or sent those of an older copy.
    Other,
}

impl<'a> Verb<'a> {
    pub(crate) fn of(update: &'a Update<'a>, sent: Sides<&'a Value>) -> Result<Self, FieldsError> {
        let marks = ApplyMarks::of(update.write, sent, update.shape)?;
        Ok(Self {
            declared: marks.declared,
            has_applied_owners: marks.has_applied_owners,
            sent,
            update,
            entries: OnceCell::new(),
        })
    }

    /// For an apply that was recognised with no help from its base.
    pub(crate) fn known_apply(
        update: &'a Update<'a>,
        sent: Sides<&'a Value>,
        declared: FieldSet,
    ) -> Self {
        Self {
            declared: Some(declared),
            has_applied_owners: false,
            sent,
            update,
            entries: OnceCell::new(),
        }
    }

    /// Whether the client surely sent the whole object, as it does in a PUT. A patch of a few fields is
    /// laid over the live object, and so carries values that its client never sent.
    ///
    /// An old value is no proof, since such a patch can set a field back. But it has no cause to set
    /// back what the endpoint ignores, and its owners are worked out from the live ones.
    pub(crate) fn is_put(&self) -> bool {
        let Sides {
            base,
            request,
            live,
        } = self.sent;
        let is_old = |[base, request, live]: [&Value; 3]| request == base && request != live;
        let holds_old_half = ["spec", "status"].into_iter().any(|half| {
            self.update.shape.is_fixed(half)
                && is_old([base, request, live].map(|copy| &copy[half]))
        });
        !self.is_apply()
            && (is_old([base, request, live].map(|copy| copy.metadata("generation")))
                || holds_old_half
                || self.entries() == Entries::Base)
    }

    pub(crate) fn entries(&self) -> Entries {
        *self.entries.get_or_init(|| {
            if self.has_applied_owners || !self.update.write.subresource.is_empty() {
                return Entries::Live;
            }
            let Sides {
                base,
                request,
                live,
            } = self.sent;
            let shape = self.update.resource.whole_shape();
            let changes = Changes::between(live, request, shape);
            let origins = [(live, Entries::Live), (base, Entries::Base)].into_iter();
            let mut origins = origins.skip(has_an_old_entry(self.sent).into());
            let origin =
                origins.find(|(copy, _)| follow_from(request, copy, &changes, shape) == Ok(true));
            origin.map_or(Entries::Other, |(_, entries)| entries)
        })
    }

    /// The list in which an index now names another item, if the request may be a JSON patch.
    pub(crate) fn slipped_index(&self) -> Option<Location> {
        let slip =
            (!self.is_apply()).then(|| json_patch::slipped_index(self.sent, self.update.shape));
        slip.flatten().filter(|_| self.entries() != Entries::Base)
    }

    pub(crate) fn is_apply(&self) -> bool {
        self.declared.is_some() || self.has_applied_owners
    }
}

/// Whether an entry has the time that it had in the base, though its manager has written since.
fn has_an_old_entry(sent: Sides<&Value>) -> bool {
    let [base, live] = [sent.base, sent.live]
        .map(|copy| HashMap::<_, _>::from_iter(entries(copy).map(|it| (it.owner(), it.time()))));
    entries(sent.request).any(|entry| {
        let [read, stored] = [&base, &live].map(|times| times.get(&entry.owner()).copied());
        entry.names_its_writer() && read == Some(entry.time()) && read < stored
    })
}
