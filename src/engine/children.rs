//! The one step of a walk: pairs the fields or items that several copies of a value hold.
//!
//! Fields are paired by name and items by their keys. They come in the order of the first copy, and then
//! come those that only later copies hold. A walk that names items by index puts the live copy first, so
//! that an index is an item's place in the live list if it has one.

use std::{array, borrow::Cow};

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::{
    path::{Atom, Element, Trail},
    schema::{ListLayout, Shape},
};

/// One field or item, in each of `N` copies.
pub(crate) struct Child<'v, 's, const N: usize> {
    /// `None` where a copy lacks it.
    pub values: [Option<&'v Value>; N],
    pub key: Key<'v, N>,
    parent: Shape<'s>,
}

pub(crate) enum Key<'v, const N: usize> {
    Field(&'v str),
    /// With its index in each copy.
    Item(Element, [Option<usize>; N]),
}

/// The items of a list by their identity, in order.
pub(crate) type Items<'a> = IndexMap<Element, &'a Value>;

/// The [`fields`] of objects, or the [`items`] of lists that divide.
pub(crate) fn of<'v, 's, const N: usize>(
    copies: [Option<&'v Value>; N],
    shape: Shape<'s>,
) -> impl Iterator<Item = Child<'v, 's, N>> {
    fields(copies, shape).chain(items(copies, shape).into_iter().flatten())
}

/// Also those that are [fixed](Child::is_fixed). A copy that is no object has none.
pub(crate) fn fields<'v, 's, const N: usize>(
    copies: [Option<&'v Value>; N],
    shape: Shape<'s>,
) -> impl Iterator<Item = Child<'v, 's, N>> {
    let objects = copies.map(|copy| copy?.as_object());
    (0..N).flat_map(move |leader| {
        // The API server writes keys in a fixed order. So the match is nearly always a copy's next field,
        // which is cheaper to try than a hash.
        let mut rests = objects.map(|object| Some((object?, object?.iter().peekable())));
        let names = objects[leader].into_iter().flat_map(Map::keys);
        names.filter_map(move |name| {
            let values = rests.each_mut().map(|rest| {
                let (object, rest) = rest.as_mut()?;
                let next = rest.next_if(|(key, _)| *key == name);
                next.map(|(_, value)| value).or_else(|| object.get(name))
            });
            values[..leader]
                .iter()
                .all(Option::is_none)
                .then_some(Child {
                    values,
                    key: Key::Field(name),
                    parent: shape,
                })
        })
    })
}

/// `None` if the items of some copy cannot be [identified](identify).
pub(crate) fn items<'v, 's, const N: usize>(
    copies: [Option<&'v Value>; N],
    shape: Shape<'s>,
) -> Option<impl Iterator<Item = Child<'v, 's, N>>> {
    let mut indexes = IndexMap::<Element, [Option<usize>; N]>::new();
    for (copy, list) in copies.into_iter().enumerate() {
        let identified = identify_each(list, shape.list_layout())?;
        for (index, (element, _)) in identified.into_iter().enumerate() {
            let earlier = indexes.entry(element).or_insert([None; N])[copy].replace(index);
            if earlier.is_some() {
                return None;
            }
        }
    }
    let child = move |(element, indexes)| Child::item(copies, shape, element, indexes);
    Some(indexes.into_iter().map(child))
}

impl<'v, 's, const N: usize> Child<'v, 's, N> {
    /// The item that stands at `indexes` in `lists`.
    pub(crate) fn item(
        lists: [Option<&'v Value>; N],
        list_shape: Shape<'s>,
        element: Element,
        indexes: [Option<usize>; N],
    ) -> Self {
        Self {
            values: array::from_fn(|copy| lists[copy]?.get(indexes[copy]?)),
            key: Key::Item(element, indexes),
            parent: list_shape,
        }
    }

    pub(crate) fn shape(&self) -> Shape<'s> {
        match self.key {
            Key::Field(name) => self.parent.field(name),
            Key::Item(..) => self.parent.item(),
        }
    }

    /// Whether the server sets or ignores it, so that a client cannot change it.
    pub(crate) fn is_fixed(&self) -> bool {
        matches!(self.key, Key::Field(name) if self.parent.is_fixed(name))
    }

    /// Its place in the first list that holds it, and 0 for a field.
    pub(crate) fn index(&self) -> usize {
        match &self.key {
            Key::Field(_) => 0,
            Key::Item(_, indexes) => indexes.iter().find_map(|index| *index).unwrap_or_default(),
        }
    }

    /// Its name in a [`Path`](super::path::Path).
    pub(crate) fn segment(&self) -> Cow<'v, str> {
        match self.key {
            Key::Field(name) => name.into(),
            Key::Item(..) => self.index().to_string().into(),
        }
    }

    /// Its name in `managedFields`.
    pub(crate) fn element(&self) -> Element {
        match &self.key {
            Key::Field(name) => Element::field(name),
            Key::Item(element, _) => element.clone(),
        }
    }

    pub(crate) fn into_element(self) -> Element {
        match self.key {
            Key::Field(name) => Element::field(name),
            Key::Item(element, _) => element,
        }
    }

    pub(crate) fn trail<'t>(&'t self, parent: &'t Trail<'t>) -> Trail<'t> {
        match &self.key {
            Key::Field(name) => Trail::Field(parent, name),
            Key::Item(element, _) => Trail::Item(parent, element, self.index()),
        }
    }
}

/// As [`identify_each`], and `None` too if keys are duplicated.
pub(crate) fn identify<'a>(list: Option<&'a Value>, layout: ListLayout<'_>) -> Option<Items<'a>> {
    let each = identify_each(list, layout)?;
    let count = each.len();
    Some(Items::from_iter(each)).filter(|items| items.len() == count)
}

/// Identifies the items of a list; an absent one has none. `None` if the value is indivisible:
/// no list, an atomic one, or one with missing keys.
pub(crate) fn identify_each<'a>(
    list: Option<&'a Value>,
    layout: ListLayout<'_>,
) -> Option<Vec<(Element, &'a Value)>> {
    let list = match (list, layout) {
        (_, ListLayout::Atomic) => return None,
        (None, _) => return Some(Vec::new()),
        (Some(value), _) => value.as_array()?,
    };
    let identified = |item| Some((identity(item, layout)?, item));
    list.iter().map(identified).collect()
}

fn identity(item: &Value, layout: ListLayout<'_>) -> Option<Element> {
    let ListLayout::Keyed(keys) = layout else {
        return Some(Element::Value(Atom::of(item)));
    };
    let fields = item.as_object()?;
    let mut present = keys
        .iter()
        .filter_map(|key| Some((&key.name, fields.get(&key.name).or(key.default.as_ref())?)))
        .peekable();
    present.peek()?;
    Some(Element::key(present))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::decision::tests::widgets;

    /// Each child's segment, and its values.
    fn paired(field: &str, copies: [Value; 2]) -> Value {
        let widgets = widgets();
        let shape = widgets.shape("").field("spec").field(field);
        let children = of(copies.each_ref().map(Some), shape);
        children
            .map(|it| json!([it.segment(), it.values]))
            .collect()
    }

    #[test]
    fn each_field_comes_once_in_whatever_order_the_copies_hold_it() {
        assert_eq!(
            paired(
                "map",
                [json!({"a": 1, "b": 2}), json!({"c": 3, "b": 4, "a": 5})]
            ),
            json!([["a", [1, 5]], ["b", [2, 4]], ["c", [null, 3]]])
        );
    }

    #[test]
    fn an_item_has_its_index_in_the_first_list_that_holds_it() {
        assert_eq!(
            paired("set", [json!(["a", "b"]), json!(["c", "a"])]),
            json!([["0", ["a", "a"]], ["1", ["b", null]], ["0", [null, "c"]]])
        );
    }

    #[test]
    fn a_list_that_is_atomic_or_holds_a_key_twice_has_no_children() {
        assert_eq!(paired("plain", [json!(["a"]), json!(["b"])]), json!([]));
        assert_eq!(paired("set", [json!(["a"]), json!(["b", "b"])]), json!([]));
    }
}
