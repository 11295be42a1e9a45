//! Does a client make the same change again after its 409?
//!
//! No table can know every lock. But in Audit mode a client gets the 409 that Enforce would spare it,
//! and reads again. If it then drops or alters its change, it had relied on something that changed.

use serde_json::Value;

use super::{
    changes::{changed_meanwhile, visit_own},
    follower::{Field, Follower, is_alike},
};
use crate::engine::{
    decision::{
        Write,
        update::{Update, keyed_lists},
    },
    json::same,
    object::Object as _,
    path::Path,
    registration::RegisteredClientSpec,
    schema::ResourceType,
};

/// The change that one stale write asks for.
pub(crate) struct Intent {
    edits: Follower,
    /// Whether it takes the last finalizer from an object that is being deleted.
    pub ends_object: bool,
    /// What had changed since the client's read.
    pub changed: Vec<Path>,
}

/// What the first change to the fields of an [`Intent`] was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sequel {
    Repeated,
    Altered,
    /// Another writer came first, so the client is not seen in the same situation again.
    Overtaken,
}

impl Intent {
    /// `None` if the write changes nothing, or too much. Without a base, all that differs from the live
    /// object is the client's change, as it would be if it were stored.
    pub(crate) fn of(
        write: &Write,
        resource: &ResourceType,
        spec: &RegisteredClientSpec,
        stored_base: Option<&Value>,
    ) -> Option<Self> {
        let (live, lists) = (
            write.live.as_ref()?,
            keyed_lists(write.rules(resource, spec), resource),
        );
        let update = Update::new(write, live, resource, spec, &lists);
        let base = stored_base.and_then(|base| update.at_endpoint(base).ok());
        let base = base.as_deref().unwrap_or(live);
        let mut edits = Follower::new(&update, base);
        visit_own(&update, base, &mut |place, trail| {
            edits.add(&update, place, trail);
        });
        let finalizers = write.object.metadata("finalizers").as_array();
        (!edits.fields.is_empty() && edits.is_whole()).then(|| Self {
            edits,
            ends_object: !live.metadata("deletionTimestamp").is_null()
                && finalizers.is_none_or(Vec::is_empty),
            changed: stored_base
                .map_or_else(Vec::new, |base| changed_meanwhile(write, resource, base)),
        })
    }

    /// The same for each write that asks for this change, whichever version it names.
    pub(crate) fn change(&self) -> impl std::hash::Hash + '_ {
        Vec::from_iter(
            self.edits
                .fields
                .iter()
                .map(|it| (&it.elements, &it.values.request)),
        )
    }

    /// What a later version of the stored object shows. `None` until one changes any of the fields.
    pub(crate) fn after(&self, version: &Value, resource: &ResourceType) -> Option<Sequel> {
        let next = self.edits.next(version, resource, same)?;
        // A gauge of the status is worked out afresh, so any new value there counts as the same.
        let is_repeated = |(field, value): (&Field, _)| {
            (field.is_gauge() && (field.is_in_status || field.is_condition))
                || is_alike(value, field.sides().request)
        };
        Some(if next.is_overtaken {
            Sequel::Overtaken
        } else if self.edits.fields.iter().zip(next.values).all(is_repeated) {
            Sequel::Repeated
        } else {
            Sequel::Altered
        })
    }
}

#[test]
fn a_change_to_a_value_of_30_kib_is_followed() {
    use crate::engine::decision::tests::{registration, widget, widgets};
    use serde_json::json;

    let holding = |text: &str| json!({"map": {"file": text.repeat(30 << 10)}});
    let write = Write {
        object: widget(1, holding("b")),
        live: Some(widget(2, holding("a"))),
        ..Write::default()
    };
    let (resource, spec) = (widgets(), registration(json!({})).spec);
    for base in [None, Some(&widget(1, holding("a")))] {
        let intent = Intent::of(&write, &resource, &spec, base).unwrap();
        let after = |text| intent.after(&widget(3, holding(text)), &resource);
        assert_eq!(after("b"), Some(Sequel::Repeated));
        assert_eq!(after("c"), Some(Sequel::Altered));
    }
}
