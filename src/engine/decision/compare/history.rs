//! The versions since the base, as the rules see them.
//!
//! Reading them can take requests, which most refusals can do without. So the first decision is often made
//! without them, and this notes whether any rule looked.

use std::{borrow::Cow, cell::Cell};

use serde_json::Value;

use crate::engine::decision::{Between, update::Update};

pub(crate) struct History<'a> {
    update: &'a Update<'a>,
    between: &'a Between,
    was_asked: Cell<bool>,
}

impl<'a> History<'a> {
    pub(crate) fn new(update: &'a Update<'a>, between: &'a Between) -> Self {
        Self {
            update,
            between,
            was_asked: Cell::new(false),
        }
    }

    /// The stored object after the base and before the live version, the oldest first.
    pub(crate) fn stored(&self) -> impl Iterator<Item = Value> + use<'a> {
        self.was_asked.set(true);
        self.between.parsed(self.update.resource)
    }

    /// The same in the form of the request. One that has no such form differs everywhere.
    pub(crate) fn at_endpoint(&self) -> impl Iterator<Item = Value> + use<'a> {
        let update = self.update;
        self.stored().map(|stored| match update.write.is_scale() {
            true => update
                .at_endpoint(&stored)
                .map(Cow::into_owned)
                .unwrap_or_default(),
            false => stored,
        })
    }

    pub(crate) fn is_assumed(&self) -> bool {
        matches!(self.between, Between::Assumed)
    }

    /// Whether a rule has asked for versions that are not known. Its answer then means nothing.
    pub(crate) fn was_missed(&self) -> bool {
        self.was_asked.get() && matches!(self.between, Between::Missing)
    }
}
