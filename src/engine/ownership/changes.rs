//! The paths in which two copies of an object differ, as the API server counts them for ownership.

use serde_json::{Map, Value};

use super::FieldSet;
use crate::engine::{
    children::{self, Child, Key},
    json::same,
    path::Element,
    schema::{ObjectLayout, Shape},
};

/// Fixed fields and the order of list items are not counted: nobody owns them.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Changes {
    /// Paths that were added, or hold another value.
    pub written: FieldSet,
    /// The outermost paths that are gone.
    pub removed: FieldSet,
}

impl Changes {
    pub(crate) fn between(before: &Value, after: &Value, shape: Shape<'_>) -> Self {
        Self::of_value(Some(before), after, shape)
    }

    /// Every path in `object`.
    pub(crate) fn paths_in(object: &Value, shape: Shape<'_>) -> FieldSet {
        Self::between(&Map::new().into(), object, shape).written
    }

    fn of_value(before: Option<&Value>, after: &Value, shape: Shape<'_>) -> Self {
        let copies = [Some(after), before];
        let divided = if after.is_object() {
            let divides = before.is_none_or(Value::is_object)
                && shape.object_layout() != ObjectLayout::Atomic;
            divides.then(|| Self::of_children(children::fields(copies, shape)))
        } else {
            children::items(copies, shape).map(Self::of_children)
        };
        // A list that the schema gives no keys, as is common for conditions, has one owner in the API
        // server's eyes. So a change to any of its items also counts as a change of the whole.
        let whole =
            divided.is_none() || before.is_none() || (after.is_array() && shape.is_guessed());
        let mut changes = divided.unwrap_or_default();
        if whole {
            changes.written.union_with(FieldSet::leaf());
        }
        changes
    }

    fn of_children<'v, 's>(children: impl Iterator<Item = Child<'v, 's, 2>>) -> Self {
        let mut changes = Self::default();
        for child in children {
            match child.values {
                [after, before] if child.is_fixed() || same(after, before) => {}
                [Some(after), before] => {
                    let inner = Self::of_value(before, after, child.shape());
                    changes.add(child.into_element(), inner);
                }
                [None, Some(before)]
                    if matches!(child.key, Key::Field(_)) && is_omitted(before, child.shape()) => {}
                [None, _] => changes.removed.add(child.into_element(), FieldSet::leaf()),
            }
        }
        changes
    }

    fn add(&mut self, element: Element, inner: Self) {
        self.removed.add(element.clone(), inner.removed);
        self.written.add(element, inner.written);
    }
}

/// Whether the API server stores this as absent. An apply that declares it still comes to own it,
/// so leaving it out takes nothing from anyone.
fn is_omitted(value: &Value, shape: Shape<'_>) -> bool {
    let is_empty = match value {
        Value::Object(fields) => fields.is_empty() && shape.object_layout() == ObjectLayout::Map,
        list => list.as_array().is_some_and(Vec::is_empty),
    };
    is_empty && shape.omits_empty()
}

/// Whether two copies agree in everything that a client can change.
pub(crate) fn same_content(a: &Value, b: &Value, shape: Shape<'_>) -> bool {
    if !(a.is_object() && b.is_object() && shape.is_envelope()) {
        return same(Some(a), Some(b));
    }
    children::fields([Some(a), Some(b)], shape).all(|field| {
        field.is_fixed()
            || matches!(field.values, [Some(a), Some(b)] if same_content(a, b, field.shape()))
    })
}
