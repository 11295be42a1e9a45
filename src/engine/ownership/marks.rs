//! What deconflict notes inside other managers' entries.
//!
//! A mark is a member at the top of `fieldsV1` that no object has. So it conflicts with nothing, and the
//! API server carries it along with whatever tree lies below it. An apply replaces its manager's Apply
//! entry whole, marks included. Users' objects store these names: never change one.

use super::{Entry, FieldSet, FieldsError};
use crate::engine::path::Element;

#[derive(Clone, Copy)]
pub(crate) enum Mark {
    /// The fields that the entry would own, if they were not yielded.
    Parked,
    /// A digest of what the entry's manager last declared for each yielded field.
    Declared,
    /// An apply has just had fields handed back, and the API server is starting it over.
    HandedBack,
    /// The fields that a takeover took from kubectl's client-side apply, which kubectl may yet migrate.
    Lent,
    /// What merges have stored that their clients may not know of. See [`Receipt`](super::Receipt).
    Receipt,
}

impl Mark {
    pub(crate) const ALL: [Self; 5] = [
        Self::Parked,
        Self::Declared,
        Self::HandedBack,
        Self::Lent,
        Self::Receipt,
    ];

    /// Its key in `fieldsV1`.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Parked => "f:deconflict.dev/parked",
            Self::Declared => "f:deconflict.dev/declared",
            Self::HandedBack => "f:deconflict.dev/handed-back",
            Self::Lent => "f:deconflict.dev/lent",
            Self::Receipt => "f:deconflict.dev/receipt",
        }
    }

    pub(crate) fn element(self) -> Element {
        Element::field(self.key().trim_start_matches("f:"))
    }

    /// Removes every mark from `fields`, and returns them.
    pub(crate) fn take_all(fields: &mut FieldSet) -> FieldSet {
        let mut marks = FieldSet::default();
        for element in Self::ALL.map(Self::element) {
            marks.add(element.clone(), fields.remove(&element));
        }
        marks
    }
}

impl Entry<'_> {
    pub(crate) fn has(self, mark: Mark) -> bool {
        self.0["fieldsV1"].get(mark.key()).is_some()
    }

    /// The fields that the API server holds against an apply: no mark, and nothing that is parked.
    pub(crate) fn owned_fields(self) -> Result<FieldSet, FieldsError> {
        let mut fields = self.fields()?;
        Mark::take_all(&mut fields);
        Ok(fields)
    }
}
