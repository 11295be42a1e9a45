//! A guess at what an update takes from the entries of another apiVersion.
//!
//! The API server converts the object to each entry's version, which the model cannot. But a stored
//! field that no entry spells is likely owned under another name, and such a name is a path of a
//! foreign entry that the object does not have.

use serde_json::Value;

use super::layout::Layout;
use crate::engine::{
    ownership::{Changes, Entry, FieldSet, FieldsError, entries},
    path::Element,
    registration::OWN_NAME,
};

pub(super) fn take_respelt_paths(
    owners: &mut Vec<Value>,
    live: &Value,
    changes: &Changes,
    layout: Layout<'_>,
) -> Result<(), FieldsError> {
    let is_foreign =
        |entry: Entry<'_>| live["apiVersion"] != entry.api_version() && entry.manager() != OWN_NAME;
    if !owners.iter().map(Entry).any(is_foreign) {
        return Ok(());
    }
    let stored = Changes::paths_in(live, layout.shape);
    let mut unspelt = changes.written.intersection(&stored);
    unspelt.union_with(changes.removed.clone());
    unspelt.subtract(&FieldSet::of_path([Element::field("metadata")]));
    for entry in entries(live) {
        unspelt.subtract(&entry.fields()?);
    }
    if unspelt.is_empty() {
        return Ok(());
    }
    let mut kept = Vec::new();
    for mut owner in owners.drain(..) {
        if is_foreign(Entry(&owner)) {
            let fields = Entry(&owner).fields()?;
            let mut respelt = FieldSet::default();
            // The endpoint cannot have changed what it ignores, such as the status.
            for (element, below) in fields.children() {
                if !matches!(element, Element::Field(name) if layout.shape.is_fixed(name)) {
                    respelt.add(element.clone(), below.clone());
                }
            }
            respelt.subtract(&stored);
            let rest = fields.difference(&respelt);
            if rest.is_empty() {
                continue;
            }
            if let Some(members) = owner.as_object_mut() {
                members.insert("fieldsV1".to_owned(), rest.to_fields_v1());
            }
        }
        kept.push(owner);
    }
    *owners = kept;
    Ok(())
}
