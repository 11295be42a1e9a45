//! Removes what an applier declared last time and nobody owns now.

use serde_json::{Map, Value};

use super::layout::Layout;
use crate::engine::{ownership::FieldSet, path::Element};

/// `owned` holds the paths of every manager, the applier's new ones included.
pub(super) fn prune(
    merged: &Value,
    last_applied: &FieldSet,
    owned: &FieldSet,
    layout: Layout<'_>,
) -> Value {
    let last_applied = with_named_fields(last_applied, layout);
    let paths = |object: &Value| with_named_fields(&layout.declared(object), layout);
    let everything = paths(merged);
    let lost_with =
        |removed: &FieldSet| everything.difference(&paths(&remove(merged, removed, layout)));

    let at_risk = lost_with(&last_applied);
    let unowned = at_risk.difference(&with_named_fields(owned, layout));
    // What the applier never declared goes only as a part of something that it did.
    let dropped = lost_with(&unowned).intersection(&last_applied);
    remove(merged, &dropped, layout)
}

/// To own a part of a named field is to own that field. This is why an applier that drops its last
/// label can take the unowned labels with it.
fn with_named_fields(set: &FieldSet, layout: Layout<'_>) -> FieldSet {
    let mut wider = FieldSet::default();
    if set.is_member() {
        wider = FieldSet::leaf();
    }
    for (element, child) in set.children() {
        let mut inner = with_named_fields(child, layout.step(element));
        if matches!(element, Element::Field(_)) && layout.names_fields() {
            inner.union_with(FieldSet::leaf());
        }
        wider.add(element.clone(), inner);
    }
    wider
}

/// A map or list that loses all of its members becomes `null`.
fn remove(value: &Value, paths: &FieldSet, layout: Layout<'_>) -> Value {
    let left = |element: &Element, value: &Value| match paths.child(element) {
        None => Some(value.clone()),
        Some(inner) if inner.is_member() => None,
        Some(inner) => Some(remove(value, inner, layout.step(element))),
    };
    if let Some(fields) = layout.fields(value) {
        let fields: Map<_, _> = fields
            .iter()
            .filter_map(|(name, value)| Some((name.clone(), left(&Element::field(name), value)?)))
            .collect();
        (!fields.is_empty()).then_some(fields).into()
    } else if let Some(items) = layout.items(value) {
        let items: Vec<_> = items
            .iter()
            .filter_map(|(element, item)| left(element, item))
            .collect();
        (!items.is_empty()).then_some(items).into()
    } else {
        value.clone()
    }
}
