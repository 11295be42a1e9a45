//! Finds the guarded paths that any version has changed since the client read the object.

use serde_json::Value;

use super::StaleWrite;
use crate::engine::{
    children::{self, Child},
    decision::refusal::Findings,
    path::{Element, Location, Path, Segment, Trail},
    schema::Shape,
};

pub(super) fn has_changed(stale: &StaleWrite<'_>) -> Option<Findings> {
    let update = stale.update;
    let (base, live) = (stale.stored_base?, update.write.stored()?);
    let guard = &update.rules.guard;
    if guard.is_empty() {
        return None;
    }
    let changes_in = |version: &Value| {
        Some(changed(guard, base, version, update.stored_shape)).filter(|it| !it.is_empty())
    };
    let earlier = || {
        stale
            .authors
            .history
            .stored()
            .find_map(|it| changes_in(&it))
    };
    Some(stale.blame_stored(changes_in(live).or_else(earlier)?))
}

pub(super) fn changed(
    guard: &[Path],
    base: &Value,
    live: &Value,
    shape: Shape<'_>,
) -> Vec<Location> {
    let first_change = |path: &Path| {
        find(
            path.segments(),
            [Some(live), Some(base)],
            shape,
            &Trail::Root,
        )
    };
    guard.iter().filter_map(first_change).collect()
}

fn find(
    segments: &[Segment],
    copies: [Option<&Value>; 2],
    shape: Shape<'_>,
    trail: &Trail<'_>,
) -> Option<Location> {
    let [live, base] = copies;
    if base == live {
        return None;
    }
    let Some((segment, rest)) = segments.split_first() else {
        return Some(trail.location());
    };
    let inside = |child: Child<'_, '_, 2>| {
        let is_named = segment.matches(&child.segment());
        is_named.then(|| find(rest, child.values, child.shape(), &child.trail(trail)))?
    };
    if let Some(location) = children::fields(copies, shape).find_map(inside) {
        return Some(location);
    }
    // Two items can swap places and leave the same values at each index. So `*` pairs items by
    // their keys, where they have any.
    if let (Segment::Any, Some(mut items)) = (segment, children::items(copies, shape)) {
        return items.find_map(inside);
    }
    let lists = copies.into_iter().flatten().filter_map(Value::as_array);
    let at = |index: usize| {
        Child::item(
            copies,
            shape,
            Element::Index(index as u64),
            [Some(index); 2],
        )
    };
    (0..lists.map(Vec::len).max()?).map(at).find_map(inside)
}
