//! An owner of fields that an apply sets.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fields;
use crate::engine::{
    ownership::{BEFORE_FIRST_APPLY, Entry, FieldSet, Mark, entries},
    parking::Place,
    path::Path,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rival {
    pub manager: String,
    pub subresource: String,
    pub is_apply: bool,
    /// The fields in dispute.
    pub fields: BTreeSet<Place>,
}

impl Rival {
    /// With every value of the entry in dispute.
    pub(crate) fn of_entry(entry: Entry<'_>) -> Self {
        Self {
            manager: entry.manager().to_owned(),
            subresource: entry.subresource().to_owned(),
            is_apply: entry.is_apply(),
            fields: fields::values_in(&entry.owned_fields().unwrap_or_default()),
        }
    }

    pub(crate) fn with_fields(&self, fields: BTreeSet<Place>) -> Self {
        Self {
            manager: self.manager.clone(),
            subresource: self.subresource.clone(),
            is_apply: self.is_apply,
            fields,
        }
    }

    pub(crate) fn owner(&self) -> (&str, &str, bool) {
        (&self.manager, &self.subresource, self.is_apply)
    }

    /// An updater has one entry for each apiVersion.
    pub(crate) fn entries<'a>(&self, object: &'a Value) -> impl Iterator<Item = Entry<'a>> {
        entries(object).filter(|it| (it.manager(), it.subresource(), it.is_apply()) == self.owner())
    }

    /// Whether it still owns any of its fields in `object`.
    pub(crate) fn is_in_the_way(&self, object: &Value) -> bool {
        !self.found_in(object, false).is_empty()
    }

    /// With its fields as the entries of `object` spell them. `None` unless it claims them all there.
    pub(crate) fn confirmed_by(&self, object: &Value) -> Option<Self> {
        let claimed = self.found_in(object, true);
        (claimed.len() == self.fields.len()).then(|| self.with_fields(claimed))
    }

    fn found_in(&self, object: &Value, counts_parked: bool) -> BTreeSet<Place> {
        // The API server invents this owner during each apply, and stores it only if that succeeds.
        if self.manager == BEFORE_FIRST_APPLY && entries(object).next().is_none() {
            return self.fields.clone();
        }
        let mut owned = FieldSet::default();
        for entry in self.entries(object) {
            owned.union_with(entry.fields().unwrap_or_default());
        }
        if counts_parked {
            let parked = owned.remove(&Mark::Parked.element());
            owned.union_with(parked);
        }
        let guesses = self.fields.iter();
        guesses.filter_map(|it| fields::find(&owned, it)).collect()
    }

    /// Its fields as a registration names them. These hold no values.
    pub(crate) fn paths(&self) -> BTreeSet<Path> {
        let places = self.fields.iter();
        places.filter_map(|it| fields::pattern(it)).collect()
    }

    /// Its fields, or the first few of them, for a sentence.
    pub(crate) fn listed_fields(&self) -> String {
        fields::listed(self.fields.iter().map(|it| fields::dotted(it)))
    }
}
