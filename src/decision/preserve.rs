//! Gives preserved paths their live values.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::{
    ownership::Element,
    policy::{Path, Segment},
    schema::Shape,
};

/// `object` with the live value at each of `paths`. Borrowed if it has them already.
pub(super) fn restore<'a>(
    paths: &[Path],
    object: &'a Value,
    live: &Value,
    shape: Shape<'_>,
) -> Cow<'a, Value> {
    if paths.is_empty() {
        return Cow::Borrowed(object);
    }
    let step = |own, path: &Path| restored(path.segments(), own, Some(live), shape);
    let result = paths.iter().fold(Some(object.clone()), step);
    result
        .filter(|result| result != object)
        .map_or(Cow::Borrowed(object), Cow::Owned)
}

fn restored(
    segments: &[Segment],
    own: Option<Value>,
    live: Option<&Value>,
    shape: Shape<'_>,
) -> Option<Value> {
    const EVERY_MEMBER: &[Segment] = &[Segment::Any];
    // The envelope is restored field by field, since the client's version must stay.
    let segments = if segments.is_empty() && shape.is_envelope() {
        EVERY_MEMBER
    } else {
        segments
    };
    let Some((segment, rest)) = segments.split_first() else {
        return live.cloned();
    };
    let is_list = own.as_ref().or(live).is_some_and(Value::is_array);
    match own {
        _ if own.as_ref() == live => own,
        _ if is_list && segments == EVERY_MEMBER => live.cloned(),
        Some(list @ Value::Array(_)) => Some(in_items(segment, rest, list, live, shape)),
        Some(Value::Object(fields)) => {
            let was_empty = fields.is_empty();
            let fields = in_fields(segment, rest, fields, live, shape);
            (was_empty || live.is_some() || !fields.is_empty()).then(|| fields.into())
        }
        None | Some(Value::Null) => {
            let fields = in_fields(segment, rest, Map::new(), live, shape);
            if fields.is_empty() {
                own
            } else {
                Some(fields.into())
            }
        }
        Some(scalar) => Some(scalar),
    }
}

fn in_fields(
    segment: &Segment,
    rest: &[Segment],
    own: Map<String, Value>,
    live: Option<&Value>,
    shape: Shape<'_>,
) -> Map<String, Value> {
    let live = live.and_then(Value::as_object);
    let live_names = live.into_iter().flat_map(Map::keys);
    let dropped: Vec<_> = live_names
        .filter(|name| !own.contains_key(*name))
        .map(|name| (name.clone(), None))
        .collect();
    let field = |(name, mut value): (String, Option<Value>)| {
        if segment.matches(&name) && !shape.is_fixed(&name) {
            value = restored(
                rest,
                value,
                live.and_then(|live| live.get(&name)),
                shape.field(&name),
            );
        }
        Some((name, value?))
    };
    own.into_iter()
        .map(|(name, value)| (name, Some(value)))
        .chain(dropped)
        .filter_map(field)
        .collect()
}

/// Items that the client adds or removes are left to it: half an item is no use to anyone.
fn in_items(
    segment: &Segment,
    rest: &[Segment],
    mut own: Value,
    live: Option<&Value>,
    shape: Shape<'_>,
) -> Value {
    let live_items = live
        .and_then(Value::as_array)
        .map_or(&[][..], Vec::as_slice);
    let keyed = [Some(&own), live].map(|list| Element::of_items(list, shape.list_layout()));
    let counterparts: Vec<Option<usize>> = match keyed {
        [Some(own), Some(live)] => own
            .keys()
            .map(|element| live.get_index_of(element))
            .collect(),
        _ => (0..live_items.len()).map(Some).collect(),
    };
    for (item, index) in own.as_array_mut().into_iter().flatten().zip(counterparts) {
        let index = index.filter(|index| segment.matches(&index.to_string()));
        if let Some(counterpart) = index.and_then(|index| live_items.get(index)) {
            *item = restored(rest, Some(item.take()), Some(counterpart), shape.item())
                .unwrap_or_default();
        }
    }
    own
}
