//! Recognises a request that may be a JSON patch whose index slipped.
//!
//! A JSON patch names list items by their place in the base, and the API server applies it to the
//! live list. If an item was put in front meanwhile, "remove the first" removes that one. The list
//! then equals the base, as if the client had left it alone, and a merge would report success for a
//! removal that never happened.

use serde_json::Value;

use crate::engine::{
    children::{self, Items, Key},
    json::same,
    merge::{Sides, order},
    object::Object as _,
    path::{Location, Trail},
    schema::Shape,
};

/// Only for a request that is not known to be an apply.
pub(super) fn slipped_index(sides: Sides<&Value>, shape: Shape<'_>) -> Option<Location> {
    // A patch leaves these as they are in the live object.
    let is_old = |field| sides.request.metadata(field) != sides.live.metadata(field);
    let mut search = Search {
        slip: None,
        shows_base: is_old("generation") || is_old("creationTimestamp"),
    };
    search.value(sides.map(Some), shape, &Trail::Root);
    let shorter = || shortened_list([sides.live, sides.base].map(Some), shape, &Trail::Root);
    (!search.shows_base).then(|| search.slip.or_else(shorter))?
}

/// The last index of the base is free in a list that has lost items. A patch can add an item there, and then
/// change or remove it in place of the one that it meant. The request shows nothing of that.
fn shortened_list(
    copies: [Option<&Value>; 2],
    shape: Shape<'_>,
    trail: &Trail<'_>,
) -> Option<Location> {
    let [live, base] = copies;
    // A patch cannot add to a list that is gone, unless it replaces the whole.
    if live.is_none() || same(live, base) {
        return None;
    }
    let [now, before] = copies.map(|copy| copy.and_then(Value::as_array).map_or(0, Vec::len));
    if now < before {
        return Some(trail.location());
    }
    let mut writable = children::of(copies, shape).filter(|child| !child.is_fixed());
    writable.find_map(|child| shortened_list(child.values, child.shape(), &child.trail(trail)))
}

struct Search {
    slip: Option<Location>,
    /// A JSON patch starts from the live object, and sets no field to the value that it read. So a
    /// request that holds an old value, in a place where no slip could have put it, has no indexes.
    shows_base: bool,
}

impl Search {
    fn value(&mut self, sides: Sides<Option<&Value>>, shape: Shape<'_>, trail: &Trail<'_>) {
        let Sides {
            base,
            request,
            live,
        } = sides;
        if self.shows_base || same(live, base) || same(request, live) {
            return;
        }
        if sides.try_map(|side| side?.as_object()).is_some() {
            for field in children::fields(sides.live_first(), shape) {
                let is_bookkeeping = shape.is_envelope()
                    && matches!(field.key, Key::Field("resourceVersion" | "managedFields"));
                if !is_bookkeeping {
                    let values = Sides::from_live_first(field.values);
                    self.value(values, field.shape(), &field.trail(trail));
                }
            }
        } else if let Some((before, after)) = base
            .and_then(Value::as_array)
            .zip(live.and_then(Value::as_array))
        {
            match sides.try_map(|list| children::identify(list, shape.list_layout())) {
                Some(items) => self.items(items.as_ref(), shape.item(), trail),
                None if same(request, base) && has_insertions(before, after) => self.found(trail),
                None => self.shows_base = same(request, base),
            }
        } else {
            self.shows_base = same(request, base);
        }
    }

    fn items(&mut self, sides: Sides<&Items<'_>>, shape: Shape<'_>, trail: &Trail<'_>) {
        let Sides {
            base,
            request,
            live,
        } = sides;
        let restores =
            |(element, item)| !live.contains_key(element) && request.get(element) == Some(item);
        // Only the items of the base can show its order. A slip can remove a newer one that the
        // same patch then adds in another place.
        let mut older = request.clone();
        older.retain(|element, _| base.contains_key(element));
        self.shows_base |= base.iter().any(restores)
            || (order::differs(&older, live) && !order::differs(request, base));
        let is_reordered = order::differs(request, live);
        for (index, (element, item)) in live.iter().enumerate() {
            let values = sides.map(|items| items.get(element).copied());
            let may_be_added_again = is_reordered && values.base.is_none() && index < base.len();
            if same(values.request, Some(item)) && !may_be_added_again {
                continue;
            }
            match base.get_index(index).map(|(meant, _)| meant) {
                // A patch that was written for the base has no index beyond its end.
                None => self.shows_base = true,
                Some(meant) if meant == element => {
                    self.value(values, shape, &Trail::Item(trail, element, index))
                }
                // If the item that was meant is gone and a new one has its place, the merge undoes
                // the slip, or finds a conflict.
                Some(meant) if !live.contains_key(meant) && !base.contains_key(element) => {}
                Some(_) => self.found(trail),
            }
        }
    }

    fn found(&mut self, list: &Trail<'_>) {
        self.slip.get_or_insert_with(|| list.location());
    }
}

/// Whether `after` is `before` with more items, all at indexes that `before` has too.
fn has_insertions(before: &[Value], after: &[Value]) -> bool {
    let mut unmatched = before.iter().peekable();
    let mut inserted = after
        .iter()
        .enumerate()
        .filter(|(_, item)| unmatched.next_if_eq(item).is_none());
    inserted.all(|(index, _)| index < before.len()) && unmatched.next().is_none()
}
