//! The smallest places in which two copies of an object differ.
//!
//! [`Changes`](crate::engine::ownership::Changes) counts as the API server does for ownership: a map that
//! went is one change, and an order is none. Here each member counts by itself, whether it came or went, and
//! so does the order of a list.

use serde_json::Value;

use crate::engine::{
    children::{self, Child},
    json::same,
    merge::order,
    ownership::FieldSet,
    path::{Element, Location, Trail},
    schema::{ObjectLayout, Shape},
};

/// Stands for the order of a list, which has no fields of its own. Receipts store this name.
const ORDER: &str = "order";

type Copies<'a> = [Option<&'a Value>; 2];

/// What `shape` lets no client change is left out.
pub(crate) fn differing(copies: [&Value; 2], shape: Shape<'_>) -> FieldSet {
    compare(None, copies.map(Some), shape)
}

/// Those leaves of `places` that differ.
pub(crate) fn differing_among(
    places: &FieldSet,
    copies: [&Value; 2],
    shape: Shape<'_>,
) -> FieldSet {
    compare(Some(places), copies.map(Some), shape)
}

/// Where one of `places` lies, as far as either copy holds it.
pub(crate) fn locate(places: &FieldSet, copies: [&Value; 2], shape: Shape<'_>) -> Location {
    fn descend(set: &FieldSet, copies: Copies<'_>, shape: Shape<'_>, at: &Trail<'_>) -> Location {
        let enter = |child: Child<'_, '_, 2>| {
            let inner = set.child(&child.element())?;
            let trail = child.trail(at);
            Some(descend(inner, child.values, child.shape(), &trail))
        };
        let inner = children::of(copies, shape).find_map(enter);
        inner.unwrap_or_else(|| at.location())
    }
    descend(places, copies.map(Some), shape, &Trail::Root)
}

fn compare(places: Option<&FieldSet>, copies: Copies<'_>, shape: Shape<'_>) -> FieldSet {
    let mut found = FieldSet::default();
    if places.is_some_and(FieldSet::is_empty) || same(copies[0], copies[1]) {
        return found;
    }
    let whole = || places.cloned().unwrap_or(FieldSet::leaf());
    let present = || copies.into_iter().flatten();
    if places.is_some_and(FieldSet::is_leaf) {
        return whole();
    }
    let is_order_wanted = places.is_none_or(|it| it.child(&Element::field(ORDER)).is_some());
    let mut visit = |child: Child<'_, '_, 2>| {
        if child.is_fixed() || same(child.values[0], child.values[1]) {
            return;
        }
        let element = child.element();
        let inner = places.map(|places| places.child(&element));
        if !matches!(inner, Some(None)) {
            found.add(
                element,
                compare(inner.flatten(), child.values, child.shape()),
            );
        }
    };
    if present().all(Value::is_object) && shape.object_layout() != ObjectLayout::Atomic {
        children::fields(copies, shape).for_each(&mut visit);
    } else if let Some(items) = children::items(copies, shape) {
        items.for_each(&mut visit);
        let [first, second] = copies.map(|list| children::identify(list, shape.list_layout()));
        if is_order_wanted
            && first
                .zip(second)
                .is_some_and(|(a, b)| order::differs(&a, &b))
        {
            found.add(Element::field(ORDER), FieldSet::leaf());
        }
    } else {
        return whole();
    }
    // A value with no members can still come or go.
    if found.is_empty() && places.is_none() && !shape.is_envelope() {
        return whole();
    }
    found
}
