//! Entries of another apiVersion than the object's.
//!
//! Such an entry may spell a field differently: what `autoscaling/v1` calls the target is a part of
//! `metrics` in `v2`. Only the API server can convert paths, so a merge cannot take such a field from
//! its owner, and has to know that it changed none.

use serde_json::Value;

use super::{Changes, Entry, FieldSet, FieldsError, entries};
use crate::engine::{path::Element, registration::OWN_NAME, schema::Shape};

/// Whether making `changes` to `live` may change a field that an entry owns under another spelling.
pub(crate) fn may_change_foreign_paths(
    request: &Value,
    live: &Value,
    changes: &Changes,
    shape: Shape<'_>,
) -> Result<bool, FieldsError> {
    let is_foreign = |entry: &Entry<'_>| {
        live["apiVersion"] != entry.api_version() && entry.manager() != OWN_NAME
    };
    for entry in entries(live).filter(is_foreign) {
        if !is_clear_of(entry, live, changes)? && !was_spared(entry, request, live, shape)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the live entries show that no changed path hides behind another spelling in `foreign`.
fn is_clear_of(foreign: Entry<'_>, live: &Value, changes: &Changes) -> Result<bool, FieldsError> {
    let mut unexplained = changes.written.clone();
    unexplained.union_with(changes.removed.clone());
    // These are the same in every version. Annotations are not: they may carry a version's fields.
    for field in ["labels", "finalizers", "ownerReferences"] {
        unexplained.subtract(&FieldSet::of_path(["metadata", field].map(Element::field)));
    }
    for entry in entries(live) {
        // A path that an entry of that version holds is spelt alike there. And since an update takes
        // what it changes, two Update entries never share a field.
        if entry.api_version() == foreign.api_version()
            || (!entry.is_apply() && !foreign.is_apply())
        {
            unexplained.subtract(&entry.fields()?);
        }
    }
    Ok(unexplained.is_empty())
}

/// The API server has converted the paths for the request, which holds all of the client's changes.
/// If the entry kept each of its foreign paths there, the client changed none.
fn was_spared(
    foreign: Entry<'_>,
    request: &Value,
    live: &Value,
    shape: Shape<'_>,
) -> Result<bool, FieldsError> {
    let mut lost = foreign.fields()?;
    lost.subtract(&Changes::paths_in(live, shape));
    for kept in entries(request).filter(|kept| kept.owner() == foreign.owner()) {
        lost.subtract(&kept.fields()?);
    }
    let is_fixed = |(element, _): (&Element, _)| matches!(element, Element::Field(name) if shape.is_fixed(name));
    Ok(lost.children().all(is_fixed))
}
