//! The merge rules, one value at a time. `None` is an absent value throughout.

use serde_json::{Map, Value};

use super::{Clash, ClashKind, Sides, declared::Declared, order};
use crate::engine::{
    children::{self, Items},
    json::same,
    path::Trail,
    registration::SameValue,
    schema::{ObjectLayout, Shape},
};

/// A message names only the first few, and locating each costs a copy of its path.
const MAX_CLASHES: usize = 100;
const MAX_PATH_BYTES: usize = 64 << 10;

type Values<'a> = Sides<Option<&'a Value>>;

pub(super) struct Merger {
    same_value: SameValue,
    pub clashes: Vec<Clash>,
    path_bytes: usize,
}

/// Everything that is known about the place being merged.
#[derive(Clone, Copy)]
struct MergeCursor<'a> {
    shape: Shape<'a>,
    declared: Declared<'a>,
    trail: Trail<'a>,
}

impl Merger {
    pub(super) fn new(same_value: SameValue) -> Self {
        Self {
            same_value,
            clashes: Vec::new(),
            path_bytes: 0,
        }
    }

    pub(super) fn value(
        &mut self,
        sides: Values<'_>,
        shape: Shape<'_>,
        declared: Declared<'_>,
    ) -> Option<Value> {
        self.merge(
            sides,
            MergeCursor {
                shape,
                declared,
                trail: Trail::Root,
            },
        )
    }

    fn merge(&mut self, sides: Values<'_>, place: MergeCursor<'_>) -> Option<Value> {
        let Sides {
            base,
            request,
            live,
        } = sides;
        // Where only one side changed, its value is taken whole. The object and its metadata are the
        // exception: they hold fields such as resourceVersion, which must always be the live ones.
        if !place.shape.is_envelope() {
            if same(live, base) {
                return request.cloned();
            }
            let settled = if same(request, live) {
                self.accepts_same_change(&place) || place.shape.is_finalizers()
            } else {
                !place.declared.any() && same(request, base)
            };
            if settled {
                return live.cloned();
            }
        }
        if let Some(fields) = divide_object(sides, &place) {
            let merged = self.fields(fields, &place);
            return with_presence(merged.into(), sides, place.shape);
        }
        if let Some(items) = divide_list(sides, &place) {
            let merged = self.items(items.as_ref(), &place);
            return with_presence(merged.into(), sides, place.shape);
        }
        let kind = if request == live {
            ClashKind::SameChange
        } else if request == base {
            ClashKind::DeclaredChanged
        } else {
            ClashKind::BothChanged
        };
        self.clash(kind, &place);
        live.cloned()
    }

    fn fields(
        &mut self,
        sides: Sides<Option<&Map<String, Value>>>,
        place: &MergeCursor<'_>,
    ) -> Map<String, Value> {
        let mut merged = Map::with_capacity(sides.live.map_or(0, Map::len));
        for name in names(sides) {
            let values = sides.map(|fields| fields?.get(name));
            let value = if place.shape.is_fixed(name) {
                // The owners depend on the merged values, so the caller adds them afterwards.
                values.live.filter(|_| name != "managedFields").cloned()
            } else {
                let inner = MergeCursor {
                    shape: place.shape.field(name),
                    declared: place.declared.field(name, place.shape),
                    trail: Trail::Field(&place.trail, name),
                };
                self.merge(values, inner)
            };
            if let Some(value) = value {
                merged.insert(name.clone(), value);
            }
        }
        merged
    }

    fn items(&mut self, sides: Sides<&Items<'_>>, place: &MergeCursor<'_>) -> Vec<Value> {
        let Sides {
            base,
            request,
            live,
        } = sides;
        let is_apply = place.declared.any();
        // The same change on both sides is suspect because it may be two claims of one item. A
        // finalizer belongs to one controller and claims nothing, so there the sides may agree.
        let may_agree = place.shape.is_finalizers();
        if order::differs(request, base) && order::differs(live, base) {
            let excused = self.accepts_same_change(place) || is_apply || may_agree;
            if order::differs(request, live) || !excused {
                self.clash(ClashKind::Reordered, place);
            }
        }
        let removed_by_both = base
            .keys()
            .filter(|e| !request.contains_key(*e) && !live.contains_key(*e));
        let mut merged = Vec::with_capacity(live.len());
        for element in order::weave(sides).into_iter().chain(removed_by_both) {
            let values = sides.map(|items| items.get(element).copied());
            if may_agree && values.request == values.live {
                merged.extend(values.live.cloned());
                continue;
            }
            let index = [live, request, base]
                .iter()
                .find_map(|items| items.get_index_of(element));
            let inner = MergeCursor {
                shape: place.shape.item(),
                declared: place.declared.item(element, place.shape),
                trail: Trail::Item(&place.trail, element, index.unwrap_or_default()),
            };
            merged.extend(self.merge(values, inner));
        }
        merged
    }

    /// An equal value on both sides may be two increments of one counter, or two claims of one
    /// item. It is harmless if the client says so, or did not write it.
    fn accepts_same_change(&self, place: &MergeCursor<'_>) -> bool {
        self.same_value == SameValue::Accept || matches!(place.declared, Declared::Nothing)
    }

    fn clash(&mut self, kind: ClashKind, place: &MergeCursor<'_>) {
        if self.clashes.len() < MAX_CLASHES && self.path_bytes < MAX_PATH_BYTES {
            self.path_bytes += place.trail.length();
            self.clashes.push(Clash {
                kind,
                location: place.trail.location(),
            });
        }
    }
}

/// The members of an object on each side, if it is merged member by member.
fn divide_object<'a>(
    sides: Values<'a>,
    place: &MergeCursor<'_>,
) -> Option<Sides<Option<&'a Map<String, Value>>>> {
    let divisible = match (place.shape.object_layout(), place.trail) {
        (ObjectLayout::Atomic, _) => false,
        // If both sides added an item under one key, each meant its own as a whole. A mix of their
        // fields would be an item that neither wrote.
        (_, Trail::Item(..)) => sides.try_map(|side| side).is_some(),
        (ObjectLayout::Struct, _) => sides.request.is_some() && sides.live.is_some(),
        (ObjectLayout::Map, _) => true,
    };
    if !divisible || !has_members(sides) {
        return None;
    }
    sides.try_map(|side| side.map_or(Some(None), |value| value.as_object().map(Some)))
}

fn divide_list<'a>(sides: Values<'a>, place: &MergeCursor<'_>) -> Option<Sides<Items<'a>>> {
    let items = sides.try_map(|side| children::identify(side, place.shape.list_layout()));
    items.filter(|_| has_members(sides))
}

/// If no side has a member, the sides can differ only in whether the value exists at all. There
/// is then nothing to merge member by member.
fn has_members(sides: Values<'_>) -> bool {
    [sides.base, sides.request, sides.live]
        .into_iter()
        .flatten()
        .any(|value| !is_empty(value))
}

fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}

/// Each name on any side, once, in the live object's order.
fn names(sides: Sides<Option<&Map<String, Value>>>) -> impl Iterator<Item = &String> {
    let [base, request, live] = [sides.base, sides.request, sides.live];
    let has = |fields: Option<&Map<_, _>>, name: &str| fields.is_some_and(|f| f.contains_key(name));
    let added = request
        .into_iter()
        .flat_map(Map::keys)
        .filter(move |name| !has(live, name));
    let gone = base.into_iter().flat_map(Map::keys);
    let gone = gone.filter(move |name| !has(live, name) && !has(request, name));
    live.into_iter()
        .flat_map(Map::keys)
        .chain(added)
        .chain(gone)
}

/// Two removals can leave a map or list empty that neither side emptied. It is then left out if a
/// side left it out, or if the API server would: a difference there would be stored as a change.
fn with_presence(merged: Value, sides: Values<'_>, shape: Shape<'_>) -> Option<Value> {
    if !is_empty(&merged) {
        return Some(merged);
    }
    let written = [sides.request, sides.live];
    let is_struct = merged.is_object() && shape.object_layout() == ObjectLayout::Struct;
    let omitted = !is_struct && shape.omits_empty() && !written.into_iter().flatten().any(is_empty);
    (!omitted && !written.contains(&None)).then_some(merged)
}
