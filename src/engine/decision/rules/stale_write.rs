//! What every rule is shown.

use std::{borrow::Cow, cell::OnceCell};

use serde_json::Value;

use crate::engine::{
    decision::{
        Facts,
        classify::Verb,
        compare::{Authors, Place, leaves},
        refusal::Findings,
        update::Update,
    },
    merge::Sides,
    ownership::FieldSet,
    path::Location,
};

/// A stale write on its way through the pipeline.
pub(crate) struct StaleWrite<'a> {
    pub update: &'a Update<'a>,
    pub facts: &'a Facts,
    /// The request is stored as it is, so it also writes the old values that it carries.
    pub overwrites: bool,
    pub verb: &'a Verb<'a>,
    pub authors: &'a Authors<'a>,
    /// For a Scale, this is the base of the object that it scales.
    pub stored_base: Option<&'a Value>,
    /// The copies as they came. The live object stands in for a base that is not known.
    pub sent: Sides<&'a Value>,
    /// The same, once they are prepared for a merge.
    pub copies: Sides<&'a Value>,
    /// The request stands in for it until there is one.
    pub result: Cow<'a, Value>,
    pub edits: OnceCell<FieldSet>,
}

impl<'a> StaleWrite<'a> {
    pub(crate) fn root(&self) -> Place<'a> {
        self.update.place(self.copies.base, self.copies.request)
    }

    /// What the result changes in the live object. Only for rules that come after the merge.
    pub(crate) fn edits(&self) -> &FieldSet {
        let Update { live, shape, .. } = *self.update;
        self.edits
            .get_or_init(|| leaves::differing([live, &self.result], shape))
    }

    /// `None` if it is not known, which a write that is not merged can do without.
    pub(super) fn base(&self) -> Option<&'a Value> {
        self.stored_base.map(|_| self.sent.base)
    }

    /// Names the writer who changed `location` last.
    pub(super) fn blame(&self, location: Location) -> Findings {
        Findings::blaming([location], &self.root(), self.authors)
    }

    /// As [`Self::blame`], for places in the stored object, which the endpoint may ignore or, for a
    /// Scale, not show.
    pub(super) fn blame_stored(&self, locations: Vec<Location>) -> Findings {
        let live = self.update.write.stored().unwrap_or(self.update.live);
        let base = self.stored_base.unwrap_or(live);
        let sides = Sides {
            base,
            request: base,
            live,
        };
        Findings::blaming(
            locations,
            &Place::root(sides, self.update.stored_shape),
            self.authors,
        )
    }
}
